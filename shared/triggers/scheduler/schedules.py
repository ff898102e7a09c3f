"""When a schedule comes due."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from shared.config.cron import check_cron, clock_times
from shared.config.timezones import zone


@dataclass(frozen=True)
class Schedule:
    """Finds when a cron expression fires in a time zone. It takes aware instants, and returns UTC.

    When the clocks change, a schedule for every hour keeps its pace. Any other fires once for each time
    that it names: at the first of two that read alike, and straight after the gap for a skipped one.
    """

    cron: str
    timezone: str = "UTC"

    def __post_init__(self) -> None:
        check_cron(self.cron)
        zone(self.timezone)

    def next_after(self, instant: datetime) -> datetime:
        """Return the first firing after this instant."""
        local_zone = zone(self.timezone)
        local = instant.astimezone(local_zone)
        times = clock_times(self.cron, local)
        if len(times.hours) == 24:
            firings = (time.astimezone(UTC) for time in times)
        else:
            readings = clock_times(self.cron, local.replace(tzinfo=None))
            firings = (_first_reached(reading, local_zone) for reading in readings)
        # In UTC, since Python compares two times of one zone by their clock readings.
        start = instant.astimezone(UTC)
        return next(firing for firing in firings if firing > start)

    def last_due(self, after: datetime, until: datetime) -> datetime | None:
        """Return the latest firing in (after, until]."""
        latest = None
        end = until.astimezone(UTC)
        # Each pass halves what is left to search, so a long downtime costs a few dozen steps.
        while (firing := self.next_after(latest or after)) <= end:
            middle = firing + (end - firing) / 2
            if (later := self.next_after(middle)) <= end:
                latest = later
            else:
                latest, end = firing, middle
        return latest


def _first_reached(reading: datetime, local_zone: ZoneInfo) -> datetime:
    """The first instant at which the zone's clocks show this reading or a later one."""
    while True:
        instant = reading.replace(tzinfo=local_zone, fold=0).astimezone(UTC)
        if instant.astimezone(local_zone).replace(tzinfo=None) == reading:
            return instant
        reading = reading.replace(second=0) + timedelta(minutes=1)
