"""Runs a pipeline from start to end in this process."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import timedelta

from shared.common.errors import ConfigError, LakeloadError
from shared.control.clock import utc_now
from shared.control.runs import Run
from shared.engine.drivers import loader_for_run, with_retries
from shared.engine.lifecycle import LEASE, Heartbeat, end_run
from shared.engine.thread_runner import Progress, ThreadRunner
from shared.engine.units import Problem, RunContext, Unit
from shared.engine.workspace import Workspace

log = logging.getLogger("lakeload")


@dataclass(frozen=True)
class Limits:
    """What a sequence or an orchestrator puts on a run."""

    lease: timedelta = LEASE
    check: Callable[[], None] = lambda: None  # raises when the run must stop
    is_out_of_time: Callable[[], bool] = lambda: False
    is_enough: Callable[[], bool] = lambda: False  # the run ends as though it were drained
    parallel: int | None = None


_UNLIMITED = Limits()


def plan(workspace: Workspace, name: str, run: RunContext) -> list[Unit]:
    return with_retries(workspace, lambda: loader_for_run(workspace, name, run).plan(run))


def finish(workspace: Workspace, name: str, run: RunContext) -> list[Problem]:
    return with_retries(workspace, lambda: loader_for_run(workspace, name, run).finish(run))


def dry_run(workspace: Workspace, name: str) -> list[Unit]:
    """What a run would do now. Nothing is written."""
    workspace.runnable(name)
    return plan(workspace, name, RunContext("dry-run", utc_now(), dry_run=True))


def execute_run(
    workspace: Workspace, run: Run, progress: Progress | None = None, limits: Limits = _UNLIMITED
) -> Run:
    """Plan, load and end a run that has begun. Out of time, it is returned unfinished, for another call."""
    problems: list[Problem] = []
    failure: BaseException | None = None
    is_enough = False

    def breaks_off() -> bool:
        nonlocal is_enough
        is_enough = limits.is_enough()
        return is_enough or limits.is_out_of_time()

    with Heartbeat(workspace, run, limits.lease) as attended:

        def check() -> None:
            attended.check()
            limits.check()

        context = replace(attended, check=check)
        crew = ThreadRunner(workspace, run.name, context, progress, breaks_off)
        try:
            units = _kept_plan(run) or plan(workspace, run.name, context)
            crew.load(units, limits.parallel)
            if crew.has_broken_off and not is_enough:
                return _keep_plan(workspace, run, units)
            problems = finish(workspace, run.name, context)
        except (Exception, KeyboardInterrupt) as error:
            failure = error
            if not isinstance(error, LakeloadError | KeyboardInterrupt):
                log.debug("Run %s met a fault in lakeload", run.id, exc_info=True)
    ended = with_retries(workspace, lambda: end_run(workspace, run, failure, problems, crew.totals))
    if isinstance(failure, ConfigError | KeyboardInterrupt):
        raise failure
    return ended


def _keep_plan(workspace: Workspace, run: Run, units: list[Unit]) -> Run:
    """A source of rows has one unit, which says where the run stops. Files are bounded by the window."""
    kept = {"unit": asdict(units[0])} if len(units) == 1 else {}
    return workspace.runs.update(run.id, lambda it: replace(it, details=it.details | kept))


def _kept_plan(run: Run) -> list[Unit]:
    return [Unit(**run.details["unit"])] if "unit" in run.details else []
