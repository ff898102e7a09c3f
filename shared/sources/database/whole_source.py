"""A source with no cursor: all of it for each run, or what its query picks for each window."""

import itertools
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from shared.common.errors import ConfigError
from shared.config.timezones import moment_in
from shared.control.clock import utc_now
from shared.databases.base import Result
from shared.engine.units import IdempotencyKey, Problem
from shared.sources.database.formatted_windows import FormattedWindows
from shared.sources.database.relation import Relation
from shared.sources.database.source import Bound, Part, State, require_format

_FORMAT = 1
_BEGINNING = datetime(1900, 1, 1, tzinfo=UTC)
_EMPTY_WINDOWS = 200  # passed over in one job
_KEYS_KEPT = 20  # more than the last, since a worker that was paused may come back rounds later


class WholeSource:
    """Reads a source that has no cursor: all its rows for each run, or its query's for each window."""

    def __init__(self, relation: Relation) -> None:
        self.relation, self.source = relation, relation.source
        self._formatted = FormattedWindows.of(relation)

    def bound(self, until: datetime, idempotency_key: IdempotencyKey | None = None) -> Bound:
        """Fixes the time at which a run stops, with the key that keeps a repeat from copying again."""
        # Whole seconds, which every type of column compares exactly.
        end = until.replace(microsecond=0) if self.source.is_dated else utc_now()
        return {
            "until": until.isoformat(),
            "end": end.isoformat(),
            "duty": idempotency_key and list(idempotency_key),
        }

    def has_new_rows(self, state: State | None) -> bool:
        """Tells whether a run would copy a row, by reading until it finds one."""
        bound = self.bound(utc_now())
        while True:
            with self.read(state, bound) as part:
                if any(len(batch) for batch in part.batches):
                    return True
            if not part.more:
                return False
            state = part.state

    @contextmanager
    def read(self, state: State | None, bound: Bound) -> Iterator[Part]:
        """Reads all rows or the next window that has any; nothing if this run has already done so."""
        until, last = (datetime.fromisoformat(bound[name]) for name in ("until", "end"))
        start = self._start(state)
        done = (state or {}).get("done", {})  # each owner's latest idempotency keys
        owner, key = bound["duty"] or ("", None)
        # This run has been here, or one that it resumes, or a later one.
        if key in done.get(owner, ()) or not self._precedes(start, last):
            yield Part((), iter(()), until, until, state or {})
            return
        for left in reversed(range(_EMPTY_WINDOWS)):
            end = self._end(start, last)
            more = self._precedes(end, last)
            with self._rows({"window_start": start, "window_end": end, "run_time": until}) as result:
                first = list(itertools.islice((batch for batch in result.batches if len(batch)), 1))
                if first or not more or not left:
                    window = (start, end) if self.source.is_dated else (until, until)
                    batches = itertools.chain(first, result.batches)
                    if key and not more:
                        done = done | {owner: [key, *done.get(owner, ())][:_KEYS_KEPT]}
                    after = {"format": _FORMAT, "end": end.isoformat(), "done": done}
                    yield Part(result.columns, batches, *window, after, more=more)
                    return
            start = end

    def _start(self, state: State | None) -> datetime:
        if state and "end" in state:
            require_format(state)
            return datetime.fromisoformat(state["end"])
        return self._moment(self.source.start_from) if self.source.start_from else _BEGINNING

    def _end(self, start: datetime, last: datetime) -> datetime:
        window, formatted = self.source.window, self._formatted
        if not window:
            return formatted.end(start, last, is_first=start == _BEGINNING) if formatted else last
        # On the wall clock, so that a day's window keeps to midnight when the clocks change.
        end = (start.astimezone(self.relation.zone) + window).astimezone(UTC)
        if formatted and formatted.names_a_period:
            end = max(end, formatted.next_period(start))
        if end <= last:
            return end
        # A query that names its window by a format, such as a day's, would give a part of one twice.
        return start if self._whole_windows else formatted.end(start, last) if formatted else last

    @property
    def _whole_windows(self) -> bool:
        return bool(self.source.window) and "{window_end}" not in (self.source.query or "")

    def _precedes(self, start: datetime, last: datetime) -> bool:
        """A window never goes back on the wall clock, which does so itself once a year."""
        end = self._end(start, last)
        walls = [each.astimezone(self.relation.zone).replace(tzinfo=None) for each in (start, end)]
        return start < end and (not self.source.is_dated or walls[1] - walls[0] > timedelta())

    def _rows(self, values: dict[str, Any]) -> AbstractContextManager[Result]:
        relation = self.relation
        if not self.source.table and not self.source.columns:
            return relation.read(relation.statement(values))
        names = relation.database.quote_all(each.name for each in relation.chosen(relation.describe(values)))
        return relation.read(relation.select(names, ("1 = 1", []), values))

    def _moment(self, text: str) -> datetime:
        return moment_in(text, self.relation.zone).astimezone(UTC)

    def describe_state(self, state: State | None) -> dict[str, Any]:
        """Gives the end of the last window as the watermark, if the query has windows."""
        return {"cursor": None, "watermark": (state or {}).get("end") if self.source.is_dated else None}

    def problems(self, state: State | None) -> list[Problem]:
        """Lists nothing, since only a cursor finds late rows."""
        return []

    def state_at(self, value: str) -> State:
        """Makes the state whose last window ends at this time. Refuses a source without windows."""
        if not self.source.is_dated:
            raise ConfigError(f"{self.relation.name} has no cursor or window, so it has no watermark to set")
        return {"format": _FORMAT, "end": self._moment(value).isoformat()}
