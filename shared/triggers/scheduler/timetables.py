"""When the timer starts something: by its schedule, or to sweep for files whose events never came."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from shared.config.project import Config
from shared.config.runnable import Runnable
from shared.config.sequences import Sequence
from shared.triggers.scheduler.schedules import Schedule
from shared.triggers.start import SCHEDULE

SWEEP = "sweep"  # the trigger of a sweep's run
STALE_MARGIN = timedelta(minutes=30)
_LONG_SEQUENCE = timedelta(hours=12)


@dataclass(frozen=True)
class Timetable:
    """Decides when a pipeline or sequence is due, and when it is stale."""

    schedule: Schedule | None
    sweep: timedelta | None = None
    margin: timedelta = STALE_MARGIN  # how long after it is due a run may take to succeed

    def due(self, checked: datetime, started: datetime | None, now: datetime) -> tuple[str, datetime] | None:
        """Return the trigger and the trigger time of the one run that makes up for all since `checked`."""
        if self.schedule and (firing := self.schedule.last_due(checked, now)):
            return SCHEDULE, firing
        if self.sweep is not None and (started is None or started + self.sweep <= now):
            return SWEEP, now
        return None

    def stale_from(self, succeeded: datetime) -> datetime:
        """Return when it becomes stale if it does not succeed again."""
        times = [self.schedule.next_after(succeeded)] if self.schedule else []
        times += [] if self.sweep is None else [succeeded + self.sweep]
        return min(times) + self.margin


def timetables(config: Config) -> dict[str, Timetable]:
    """Return the timetable of everything that the timer starts, by name."""
    sweeps = {name: pipeline.sweep for name, pipeline in config.loads.items() if pipeline.on_arrival}
    return {
        name: Timetable(
            Schedule(each.schedule, each.timezone) if each.schedule else None, sweeps.get(name), _margin(each)
        )
        for name, each in config.startable.items()
        if each.schedule or name in sweeps
    }


def _margin(each: Runnable) -> timedelta:
    if isinstance(each, Sequence):
        return STALE_MARGIN + (each.timeout or _LONG_SEQUENCE)
    until = getattr(each, "until", None)
    return STALE_MARGIN + (until.timeout if until else timedelta())
