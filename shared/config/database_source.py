"""A table, query or stored procedure as a source."""

import re
from datetime import date, timedelta
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PositiveInt, model_validator

from shared.config.base import Duration, Model, OneOrMore
from shared.config.timezones import TimeZone

WINDOW_FIELDS = ("window_start", "window_end", "run_time")
SQL_FIELD = re.compile(rf"\{{({'|'.join([*WINDOW_FIELDS, 'last_value'])})(?::([^{{}}]+))?\}}")
DEFAULT_LOOKBACK = timedelta(minutes=15)

_NEEDS_CURSOR = ("max_rows", "lookback", "probe", "ignore_late_until")


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int or isinstance(value, date) else value


_CursorValue = Annotated[str | None, BeforeValidator(_as_text, json_schema_input_type=str | int | None)]


class DatabaseSource(Model):
    """Reads rows from a table, a query or a stored procedure."""

    connection: str
    table: str | None = None
    """A table or view."""
    query: str | None = None
    """One SELECT. {window_start}, {window_end} and {run_time} become bound parameters."""
    procedure: str | None = None
    """A stored procedure. With a cursor, its one argument is the value after which rows are wanted."""
    columns: OneOrMore = ()
    """The columns to copy from a table or query; by default, all."""
    cursor: str | None = None
    """The column that grows with each new or changed row: an id, a timestamp or a rowversion."""
    start_from: _CursorValue = None
    """On the first run only, the least cursor value to copy, or the start of a dated query's first window."""
    probe: str | None = None
    """For a procedure: a cheap query that gives the cursor's greatest value, for polling."""
    lookback: Duration | None = None
    """How long after its stamp, or after a higher id, a row may be inserted. The default is 15m."""
    ignore_late_until: _CursorValue = None
    """Ends the report of late rows that could not be loaded, up to this cursor value."""
    window: Duration | None = None
    """The longest stretch of time that one job, which is one commit, may copy."""
    max_rows: PositiveInt | None = None
    """The most rows that one job may copy. Rows that share a cursor value stay in one job."""
    assume_timezone: TimeZone | None = None
    """The zone of the source's times that name none."""

    @property
    def is_dated(self) -> bool:
        """Tell whether the query picks its rows by the window."""
        return any(name.startswith("window_") for name, _ in SQL_FIELD.findall(self.query or ""))

    @property
    def takes_last_value(self) -> bool:
        """Tell whether the source itself picks the rows after a cursor value."""
        return bool(self.cursor and (self.procedure or "{last_value" in (self.query or "")))

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if sum(bool(each and each.strip()) for each in (self.table, self.query, self.procedure)) != 1:
            raise ValueError("give exactly one of table, query and procedure")
        if self.procedure and self.columns:
            raise ValueError("a procedure picks its own columns; remove `columns`")
        if self.probe and not self.procedure:
            raise ValueError("`probe` is for a procedure; a table or query is polled by its cursor")
        if self.window is not None and self.window < timedelta(seconds=1):
            raise ValueError("`window` must be at least 1s")
        if self.procedure and self.window:
            raise ValueError("a procedure takes no window; cap its jobs with `max_rows`")
        if self.cursor and self.is_dated:
            raise ValueError(
                "with a cursor, lakeload adds the window's condition itself, and finds late rows; "
                "remove {window_start} and {window_end} from the query"
            )
        if self.takes_last_value and self.start_from is None:
            raise ValueError(
                "a source that takes the last value needs a first one: set `start_from` to the least "
                "cursor value to copy, such as 0 or 1900-01-01"
            )
        if not self.cursor:
            self._needs_no_cursor()
        return self

    def _needs_no_cursor(self) -> None:
        unusable = [*_NEEDS_CURSOR, *(() if self.is_dated else ("window", "start_from"))]
        for option in unusable:
            if getattr(self, option) is not None:
                raise ValueError(f"`{option}` needs a `cursor`: an id, timestamp or rowversion column")
        if "{last_value" in (self.query or ""):
            raise ValueError("{last_value} needs a `cursor`: an id, timestamp or rowversion column")
        if self.window and not self.start_from:
            raise ValueError("`window` needs `start_from`, where the first window begins")
