"""Sequences and waits. `advance` holds every decision, and its drivers only call it again when it says.

All state is in the control store, so a time slice may be repeated, and a new driver may take over.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from math import inf
from typing import Any

from shared.common.errors import Cancelled, ConfigError, LakeloadError, TransientError, ValueFreeError
from shared.common.identifiers import new_id
from shared.control.clock import utc_now
from shared.control.pauses import Pauses
from shared.control.runs import Run, RunStatus, new_run_id
from shared.control.store import EXPENDABLE, Value
from shared.engine.drivers import with_retries
from shared.engine.lifecycle import LEASE, Heartbeat, begin_run, end_run, extend_run, request_cancel
from shared.engine.thread_runner import Progress
from shared.engine.units import Totals
from shared.engine.workspace import Workspace
from shared.triggers.orchestration.flags import Flags
from shared.triggers.orchestration.sequences import SequenceRunner
from shared.triggers.orchestration.steps import TimeSlice, advance_pipeline
from shared.triggers.start import WAIT
from shared.triggers.task_store import DIED_TOO_OFTEN, MOST_DEATHS

WATCH = "watch"  # the trigger of a wait that follows a load
_DRIVERS = f"{EXPENDABLE}drivers"
_WAIT_FOR_OTHER_DRIVER = timedelta(seconds=10)
_CANCEL_POLL_SECONDS = 2.0
_FAILURES_LOGGED = 20


@dataclass(frozen=True)
class Next:
    """Says which run to advance next, and after what wait."""

    run_id: str  # another's, once a load has ended and the pipeline keeps watching
    after: timedelta


def advance(workspace: Workspace, run_id: str, time_slice: TimeSlice, driver: int | None = 0) -> Next | None:
    """Run one time slice; None when this driver is done. Of two drivers, the greater number stays."""
    if (run := workspace.runs.get(run_id)) is None:
        return None
    # The lease keeps its stored name, so that it also excludes a worker of the last deployment.
    if (mine := workspace.leases.acquire(f"turn {run_id}", str(new_id()), LEASE)) is None:
        return Next(run_id, _WAIT_FOR_OTHER_DRIVER)
    with mine, _counting_deaths(workspace, run_id, driver) as deaths:
        if deaths is None:
            return None
        try:
            run = _begin_time_slice(workspace, run, time_slice)
            if deaths >= MOST_DEATHS:
                raise ValueFreeError(DIED_TOO_OFTEN)
            if not run.finished and (pause := _run_time_slice(workspace, run, time_slice)) is not None:
                return Next(run_id, pause)
            ended = _end(workspace, run, None)
        except TransientError:
            raise
        except (Exception, KeyboardInterrupt) as error:
            ended = _end(workspace, run, error)
            if time_slice.local and isinstance(error, ConfigError | KeyboardInterrupt):
                raise
    workspace.store.delete(_DRIVERS, run_id)
    return _successor(workspace, ended, time_slice)


def orchestrate_locally(workspace: Workspace, run: Run, progress: Progress | None = None) -> Iterator[Run]:
    """Drive a run in this process, and yield it once it has ended; then each that follows it."""
    run_id = run.id
    while True:
        time_slice = TimeSlice(utc_now(), inf, LEASE, local=True, progress=progress)
        coming = with_retries(workspace, partial(advance, workspace, run_id, time_slice))
        if coming is None or coming.run_id != run_id:
            yield workspace.runs.get(run_id) or run
        if coming is None:
            return
        run_id = coming.run_id
        try:
            _sleep(workspace, coming)
        except KeyboardInterrupt:
            cancel(workspace, run_id)
            raise


def cancel(workspace: Workspace, run_id: str) -> Run:
    """Cancel a run. One that is between two time slices ends at once, however long it meant to wait."""
    run = request_cancel(workspace, run_id)
    if run.is_orchestrated:
        advance(workspace, run_id, TimeSlice(utc_now(), 0, LEASE), driver=None)
    return workspace.runs.get(run_id) or run


def _sleep(workspace: Workspace, coming: Next) -> None:
    end = time.monotonic() + coming.after.total_seconds()
    while (left := end - time.monotonic()) > 0:
        time.sleep(min(left, _CANCEL_POLL_SECONDS))
        with suppress(TransientError):
            if (run := workspace.runs.get(coming.run_id)) and run.cancel_requested:
                return


@contextmanager
def _counting_deaths(workspace: Workspace, run_id: str, driver: int | None) -> Iterator[int | None]:
    """Gives how many time slices in a row died with their worker; None if a newer driver has taken over."""
    found = workspace.store.get(_DRIVERS, run_id)
    known: Value = found.value if found else {"driver": 0, "deaths": 0}
    if driver is None or driver < known["driver"]:
        yield 0 if driver is None else None
        return
    # Counted beforehand, since a worker that dies can count nothing.
    workspace.store.put(_DRIVERS, run_id, {"driver": driver, "deaths": known["deaths"] + 1})
    try:
        yield known["deaths"]
    finally:
        workspace.store.put(_DRIVERS, run_id, {"driver": driver, "deaths": 0})


def _begin_time_slice(workspace: Workspace, run: Run, time_slice: TimeSlice) -> Run:
    run = extend_run(workspace, run, time_slice.lease)
    if run.finished or "driven_since" in run.details:
        return run
    notes = {"driven_since": time_slice.began.isoformat()}
    return workspace.runs.update(
        run.id,
        lambda it: it if it.finished else replace(it, status=RunStatus.RUNNING, details=it.details | notes),
    )


def _run_time_slice(workspace: Workspace, run: Run, time_slice: TimeSlice) -> timedelta | None:
    if run.kind == "pipeline":
        if (run.trigger, run.step) == (WATCH, WAIT) and Pauses(workspace.store).is_paused(run.name):
            raise Cancelled("Its pipeline was paused")
        run, pause = advance_pipeline(workspace, run, time_slice)
        return None if run.finished else pause
    with Heartbeat(workspace, run, time_slice.lease) as context:
        waits = SequenceRunner(workspace, run, time_slice, context.check).advance()
    if waits:
        extend_run(workspace, run, time_slice.lease + waits)
    return waits


def _end(workspace: Workspace, run: Run, error: BaseException | None) -> Run:
    """The one place where whatever failed, in whichever step, becomes the run's result."""
    if run.kind == "pipeline":
        return end_run(workspace, run, error)
    steps = [
        step if step.finished else end_run(workspace, step, error or Cancelled("Its sequence has ended"))
        for step in workspace.runs.children(run.id)
    ]
    # A dataset whose flag was raised again in mid-run counts by its last run.
    last = {step.name: step for step in steps}.values()
    cleared = {flag.dataset for flag in Flags(workspace, run.name).all() if flag.result == "cleared"}
    failed = [_failure(it) for it in last if it.status is not RunStatus.SUCCEEDED and it.name not in cleared]
    if error is None and failed:
        others = f" (and {len(failed) - 1:,} more failed)" if len(failed) > 1 else ""
        first = failed[0]
        place = f"{first['pipeline']} failed at step {first['step']}"
        error = LakeloadError(
            f"{place}: {first['error']}{others}", summary=f"{place}: {first['summary']}{others}"
        )
    totals = sum((Totals(step.files, step.rows, step.bad_rows) for step in steps), Totals())
    notes = {"failed": failed[:_FAILURES_LOGGED]} if failed else {}
    return end_run(workspace, run, error, counted=totals, details=notes)


def _failure(step: Run) -> dict[str, Any]:
    error, summary = step.error or step.status.value, step.error_summary or step.status.value
    if not step.error and (aside := step.details.get("set_aside")):
        summary = f"{aside[0]['path']} is set aside"
        error = f"{summary}: {aside[0]['reason']}"
    texts = {"error": error[:1000], "summary": summary[:200]}
    return {"pipeline": step.name, "run": step.id, "step": step.step, **texts}


def _successor(workspace: Workspace, ended: Run, time_slice: TimeSlice) -> Next | None:
    pipeline = workspace.config.pipelines.get(ended.name)
    if not (pipeline and pipeline.until and pipeline.until.keep_watching):
        return None
    if ended.status not in (RunStatus.SUCCEEDED, RunStatus.PARTIAL) or ended.cancel_requested:
        return None
    every, promise = pipeline.until.every, {"next": new_run_id(utc_now())}
    ended = workspace.runs.update(ended.id, lambda it: replace(it, details=promise | it.details))
    run = begin_run(
        workspace,
        ended.name,
        WATCH,
        run_id=ended.details["next"],
        lease=time_slice.lease + every,
        local=time_slice.local,
        log_skip=False,
        details={key: value for key, value in ended.details.items() if key == "via"},
        status=RunStatus.WAITING,
        step=WAIT,
    )
    return None if run.status is RunStatus.SKIPPED else Next(run.id, every)
