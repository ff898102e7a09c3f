"""Where a table's partitions begin, and where `retain` ends, in the pipeline's time zone. No I/O."""

from datetime import date, datetime, time, timedelta

from shared.common.columns import Column, Kind
from shared.config.table_sink import TableSink
from shared.config.timezones import zone
from shared.control.clock import utc_now

DATE_KINDS = (Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)

_AHEAD = {"day": 7, "month": 3, "year": 1}  # partitions after the present one
_BEHIND = {"day": 366, "month": 120, "year": 30}  # so that a stray 1900-01-01 makes no thousands of them


class Periods:
    """Works out the bounds of a table's partitions, and the cutoff of `retain`, as of today."""

    def __init__(self, sink: TableSink, timezone: str, column: Column) -> None:
        assert sink.partition_by is not None
        self._period, local = sink.partition_by.period, zone(timezone)
        self._zone = local if column.type.kind is Kind.TIMESTAMPTZ else None
        today = utc_now().astimezone(local).date()
        # A period leaves whole, once its last moment is older than `retain`.
        self.cutoff = self._start(today - sink.retain) if sink.retain else None
        starts = [
            self._start(today, step) for step in range(-_BEHIND[self._period], _AHEAD[self._period] + 2)
        ]
        self.bounds = [start for start in starts if self.cutoff is None or start >= self.cutoff]
        # Without `retain` nothing says how far back the data goes, so the past waits for its rows.
        self.first_bounds = [start for start in self.bounds if self.cutoff or start >= self._start(today)]

    def _start(self, day: date, step: int = 0) -> datetime:
        """Of the period that is `step` after this day's."""
        if self._period == "day":
            first = day + timedelta(days=step)
        elif self._period == "month":
            year, month = divmod(day.year * 12 + day.month - 1 + step, 12)
            first = date(year, month + 1, 1)
        else:
            first = date(day.year + step, 1, 1)
        start = datetime.combine(first, time(), self._zone)
        # With a fixed offset: a midnight that the clocks skip or repeat would equal no other zone's time.
        return datetime.fromisoformat(start.isoformat())
