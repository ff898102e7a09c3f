"""Advances a pipeline's run by one time slice: a test of what it waits for, or jobs until the time is up."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from shared.common.errors import ConfigError, LakeloadError, TimedOut, TransientError
from shared.common.presentation import spoken
from shared.common.redaction import describe_error
from shared.config.until import Until
from shared.control.clock import utc_now
from shared.control.runs import Run, RunStatus
from shared.engine.lifecycle import end_run, extend_run
from shared.engine.runner import Limits, execute_run
from shared.engine.thread_runner import Progress
from shared.engine.workspace import Workspace
from shared.triggers.orchestration.conditions import holds
from shared.triggers.start import WAIT

log = logging.getLogger("lakeload")

LOAD = "load"


@dataclass(frozen=True)
class TimeSlice:
    """Limits how long one call of `advance` may work."""

    began: datetime  # by the driver's clock
    seconds: float  # after which it begins no new job
    lease: timedelta  # how long a run stays alive between two time slices, besides any wait
    local: bool = False  # the run ends with this process
    progress: Progress | None = None
    _clock: float = field(default_factory=time.monotonic)

    @property
    def now(self) -> datetime:
        """Return the current time by the driver's clock."""
        return self.began + timedelta(seconds=time.monotonic() - self._clock)

    @property
    def is_up(self) -> bool:
        """Tell whether it is too late to begin a new job."""
        return time.monotonic() - self._clock >= self.seconds


def advance_pipeline(
    workspace: Workspace,
    run: Run,
    time_slice: TimeSlice,
    check: Callable[[], None] = lambda: None,
    is_enough: Callable[[], bool] = lambda: False,
) -> tuple[Run, timedelta]:
    """Test or load for one time slice, and return the run and its wait. Raises faults of the run log."""
    try:
        if run.step and run.step.endswith(WAIT):
            until = workspace.runnable(run.name).until
            if until and (pause := _test(workspace, run, until, time_slice)) is not None:
                return extend_run(workspace, run, time_slice.lease + pause), pause
            loading = {"step": run.step.removesuffix(WAIT) + LOAD, "window_end": utc_now()}
            run = _changed(workspace, run, status=RunStatus.RUNNING, **loading)
        # An activity counts as one load among those that an instance has memory for.
        parallel = None if time_slice.local and not run.parent else 1
        limits = Limits(time_slice.lease, check, lambda: time_slice.is_up, is_enough, parallel)
        return execute_run(workspace, run, time_slice.progress, limits), timedelta()
    except TransientError:
        raise
    except Exception as error:
        ended = end_run(workspace, run, error)
        if isinstance(error, ConfigError) and time_slice.local and not run.parent:
            raise
        return ended, timedelta()


def _test(workspace: Workspace, run: Run, until: Until, time_slice: TimeSlice) -> timedelta | None:
    """The time until the next test, or None if the condition holds."""
    notes: dict[str, Any] = {"waiting_since": time_slice.began.isoformat(), "tests": 0} | run.details
    notes["tests"] += 1
    try:
        if holds(workspace, run.name, until, run.window_end or run.started):
            return None
        notes.pop("last_fault", None)
    except TransientError as error:
        notes["last_fault"] = describe_error(error)[:500]
        log.warning("The wait of %s goes on after a fault: %s", run.name, error)
    except LakeloadError as error:
        raise type(error)(f"until: {error}") from None
    left = datetime.fromisoformat(notes["waiting_since"]) + until.timeout - time_slice.now
    if left <= timedelta():
        fault = f"; the last test failed: {notes['last_fault']}" if "last_fault" in notes else ""
        summary = f"What it waits for did not come in {spoken(until.timeout)}"
        raise TimedOut(summary + fault, summary=summary)
    _changed(workspace, run, status=RunStatus.WAITING, details=notes)
    return min(until.every, left)


def _changed(workspace: Workspace, run: Run, **fields: Any) -> Run:
    return workspace.runs.update(run.id, lambda it: it if it.finished else replace(it, **fields))
