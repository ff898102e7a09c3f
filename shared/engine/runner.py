"""Runs a pipeline from start to end in this process."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import timedelta

from shared.common.errors import ConfigError, LakeloadError
from shared.control.clock import utc_now
from shared.control.runs import Run
from shared.engine.drivers import driver_for_run, with_retries
from shared.engine.lifecycle import LEASE, Heartbeat, end_run
from shared.engine.thread_runner import Progress, ThreadRunner
from shared.engine.units import Problem, RunContext, Unit
from shared.engine.workspace import Workspace

log = logging.getLogger("lakeload")


@dataclass(frozen=True)
class Limits:
    """Holds the limits that a sequence or an orchestrator puts on a run."""

    lease: timedelta = LEASE
    check: Callable[[], None] = lambda: None  # raises when the run must stop
    is_out_of_time: Callable[[], bool] = lambda: False
    is_enough: Callable[[], bool] = lambda: False  # the run ends as though it were drained
    parallel: int | None = None


_UNLIMITED = Limits()


def plan(workspace: Workspace, name: str, run: RunContext) -> list[Unit]:
    """Split the run's work into units, with retries."""
    return with_retries(workspace, lambda: driver_for_run(workspace, name, run).plan(run))


def finish(workspace: Workspace, name: str, run: RunContext) -> list[Problem]:
    """Do what follows a run's units, with retries, and return what is set aside."""
    return with_retries(workspace, lambda: driver_for_run(workspace, name, run).finish(run))


def dry_run(workspace: Workspace, name: str) -> list[Unit]:
    """List the units that a run would load now. Nothing is written."""
    workspace.runnable(name)
    return plan(workspace, name, RunContext("dry-run", utc_now(), dry_run=True))


def execute_run(
    workspace: Workspace, run: Run, progress: Progress | None = None, limits: Limits = _UNLIMITED
) -> Run:
    """Plan, load and end a run that has begun. Out of time, it is returned unfinished, for another call."""
    problems: list[Problem] = []
    failure: BaseException | None = None
    is_enough = False

    def should_stop() -> bool:
        nonlocal is_enough
        is_enough = limits.is_enough()
        return is_enough or limits.is_out_of_time()

    with Heartbeat(workspace, run, limits.lease) as watched:

        def check() -> None:
            watched.check()
            limits.check()

        context = replace(watched, check=check)
        runner = ThreadRunner(workspace, run.name, context, progress, should_stop)
        try:
            units = _kept_plan(run) or plan(workspace, run.name, context)
            runner.load(units, limits.parallel)
            if runner.has_stopped and not is_enough:
                return _keep_plan(workspace, run, units)
            problems = finish(workspace, run.name, context)
        except (Exception, KeyboardInterrupt) as error:
            failure = error
            if not isinstance(error, LakeloadError | KeyboardInterrupt):
                log.debug("Run %s met a fault in lakeload", run.id, exc_info=True)
    ended = with_retries(workspace, lambda: end_run(workspace, run, failure, problems, runner.totals))
    if isinstance(failure, ConfigError | KeyboardInterrupt):
        raise failure
    return ended


def _keep_plan(workspace: Workspace, run: Run, units: list[Unit]) -> Run:
    """A source of rows has one unit, which says where the run stops. Files are bounded by the window."""
    kept = {"unit": asdict(units[0])} if len(units) == 1 else {}
    return workspace.runs.update(run.id, lambda it: replace(it, details=it.details | kept))


def _kept_plan(run: Run) -> list[Unit]:
    return [Unit(**run.details["unit"])] if "unit" in run.details else []
