"""Keeps the windows of an appended query to whole periods of its format, such as days for `%Y-%m-%d`."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from shared.config.database_source import SQL_FIELD
from shared.sources.database.relation import Relation

_LONGEST_DAYS = 366


@dataclass(frozen=True)
class FormattedWindows:
    """Ends windows where the text of a field changes, since a part of a period would be read again."""

    formats: tuple[str, ...]
    zone: tzinfo
    names_a_period: bool  # as in `day = {window_start:%Y-%m-%d}`, rather than a range from start to end

    @classmethod
    def of(cls, relation: Relation) -> FormattedWindows | None:
        """Gives them for a query that could otherwise append a row twice."""
        query = relation.source.query or ""
        fields = [each for each in SQL_FIELD.finditer(query) if each[1].startswith("window_")]
        names = {each[1] for each in fields}
        starts = [each for each in fields if each[1] == "window_start"] or fields
        if not relation.pipeline.sink.traits.adds or not fields or not all(each[2] for each in starts):
            return None
        if len(names) > 1 and len({each[2] for each in fields}) == 1:  # one ends where the next starts
            return None
        # With only `day >= {window_start:…}`, a window for each period would read the later ones each time.
        is_open = all(query[: each.start()].rstrip("N' \n\t").endswith((">", ">=")) for each in fields)
        return cls(tuple(each[2] for each in starts), relation.zone, len(names) == 1 and not is_open)

    def end(self, start: datetime, last: datetime, *, is_first: bool = False) -> datetime:
        """Gives where the window from `start` ends, which is `start` itself until its period is over."""
        if self.names_a_period and not is_first:
            return end if (end := self.next_period(start)) <= last else start
        return max(start, self._edge(last, -1))

    def next_period(self, moment: datetime) -> datetime:
        """Gives the start of the period after the one that holds this moment."""
        return self._edge(moment, 1)

    def _edge(self, moment: datetime, direction: int) -> datetime:
        wall = moment.astimezone(self.zone)
        for edge in _edges(wall, direction):
            beyond = edge if direction > 0 else edge - timedelta(seconds=1)
            if any(beyond.strftime(each) != wall.strftime(each) for each in self.formats):
                return edge.astimezone(UTC)
        return moment


def _edges(wall: datetime, direction: int) -> Iterator[datetime]:
    """The nearest whole second, minute, hour and days."""
    for field, step in [
        ("microsecond", "seconds"),
        ("second", "minutes"),
        ("minute", "hours"),
        ("hour", "days"),
    ]:
        wall = wall.replace(**{field: 0})  # type: ignore[arg-type]
        yield wall + timedelta(**{step: max(direction, 0)})
    yield from (wall + timedelta(days=direction * days) for days in range(1, _LONGEST_DAYS + 1))
