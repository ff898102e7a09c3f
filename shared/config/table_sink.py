"""A table as a sink."""

from datetime import timedelta
from typing import Annotated, Any, Literal, Self, override

from pydantic import AfterValidator, BeforeValidator, model_validator

from shared.config.base import Duration, Model, OneOrMore, Sql
from shared.config.sink import SinkOptions


class PartitionBy(Model):
    """Partitions a table by the day, month or year of a column."""

    column: str
    """A date or timestamp column."""
    period: Literal["day", "month", "year"] = "month"
    """What one partition holds."""


def _from_column(value: Any) -> Any:
    return {"column": value} if isinstance(value, str) else value


def _whole_days(retain: timedelta) -> timedelta:
    """6m is six minutes, and would empty a table that was to keep six months."""
    if not retain or retain % timedelta(days=1):
        raise ValueError("write a number of days or weeks, such as 90d or 52w; m stands for minutes")
    return retain


class TableSink(SinkOptions):
    """Writes rows to a database table."""

    table: str
    mode: Literal["append", "upsert", "replace"] = "append"
    key: OneOrMore = ()
    """The columns that identify a row, for upsert; by default, the table's primary key."""
    order_by: OneOrMore = ()
    """For upsert: of two rows with one key, the one that is greater in these columns stays."""
    new_columns: Literal["add", "ignore", "fail"] | None = None
    """What a column that the table lacks does. The default is add in lakeload's tables, and fail in yours."""
    post_sql: Sql | None = None
    """SQL to run once after each run that changed the table, such as EXEC dbo.Refresh."""
    partition_by: (
        Annotated[PartitionBy, BeforeValidator(_from_column, json_schema_input_type=str | PartitionBy)] | None
    ) = None
    """The date column that partitions a table which lakeload creates, and that `retain` goes by."""
    retain: Annotated[Duration, AfterValidator(_whole_days)] | None = None
    """How long rows stay, such as 400d. A period leaves once all of it is older. By default, all stay."""

    @property
    @override
    def place(self) -> str:
        return self.table

    @model_validator(mode="after")
    def _orders_only_upserts(self) -> Self:
        if self.order_by and not self.traits.merges:
            raise ValueError("order_by applies to upsert only; add mode: upsert, or remove it")
        return self

    @model_validator(mode="after")
    def _retains_by_a_column(self) -> Self:
        if self.retain and not self.partition_by:
            raise ValueError("retain needs partition_by, to name the date column that it goes by")
        return self
