"""Begins a run and puts it on the queue: the one way in for the timer and for HTTP."""

import logging
import time
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from shared.common.errors import Cancelled, LakeloadError, TransientError
from shared.common.identifiers import new_id
from shared.common.redaction import describe_error
from shared.control.clock import utc_now
from shared.control.runs import Run, RunStatus
from shared.engine.lifecycle import begin_run, extend_run
from shared.engine.workspace import Workspace
from shared.triggers.messages import OrchestrateRun, WorkOnRun, encode
from shared.triggers.queues import FLOWS, RUNS, open_queue

log = logging.getLogger("lakeload")

SCHEDULE = "schedule"  # the trigger of a scheduled run
WAIT = "wait"  # the step of a run whose `until` does not hold yet
NO_WAIT = "no_wait"  # in the details of a sequence's run whose steps ignore their `until`
QUEUED_LEASE = timedelta(minutes=15)  # outlasts the ten minutes for which a dead worker's message is hidden
_SILENCE = timedelta(minutes=2)  # outlasts a dead worker's slot
_VIA_QUEUE = {"via": "queue"}


def orchestration_fields(workspace: Workspace, name: str) -> dict[str, Any]:
    """Return the fields that make a new Run a sequence's or a wait's; none for a plain load."""
    if name in workspace.config.sequences:
        return {"kind": "sequence"}
    return {"step": WAIT} if workspace.runnable(name).until else {}


def start(
    workspace: Workspace,
    name: str,
    trigger: str,
    *,
    until: datetime | None = None,
    run_id: str | None = None,
    **fields: Any,
) -> Run:
    """Queue a run, and return it or the one under way. Given a `run_id`, it is safe to repeat.

    `fields` go to `begin_run`.
    """
    fields |= orchestration_fields(workspace, name)
    open_queue(workspace, RUNS)
    fields |= {"status": RunStatus.QUEUED, "details": fields.get("details", {}) | _VIA_QUEUE}
    for attempt in range(6):
        run = begin_run(
            workspace,
            name,
            trigger,
            until=until,
            run_id=run_id,
            lease=QUEUED_LEASE,
            local=False,
            log_skip=trigger == SCHEDULE,
            **fields,
        )
        if run.status is RunStatus.QUEUED:
            try:
                _send_first(workspace, run)
            except TransientError as error:
                log.warning("Run %s is left for the timer to send: %s", run.id, describe_error(error))
        if run.status is not RunStatus.SKIPPED:
            return run
        if under_way := workspace.runs.get(run.details["under_way"] or ""):
            return under_way
        if trigger == SCHEDULE:
            return run
        time.sleep(0.05 * 2**attempt)  # the other run has its lease, and is about to be logged
    raise TransientError(f"Another run of {name} is being started; try again in a minute")


def enqueue_run(workspace: Workspace, run: Run, delay: timedelta = timedelta(), waits: int = 0) -> None:
    """Send a message for the run, then extend its lease: if the send fails, the run stays silent."""
    _send(workspace, run, delay, waits)
    with suppress(Cancelled):  # whoever gets the message ends it
        extend_run(workspace, run, QUEUED_LEASE + delay)


def _send_first(workspace: Workspace, run: Run) -> None:
    """It began with the long lease. Without its message it loses a part, so the next tick finds it silent."""
    try:
        _send(workspace, run)
    except LakeloadError:
        with suppress(LakeloadError):
            extend_run(workspace, run, QUEUED_LEASE - _SILENCE)
        raise


def _send(workspace: Workspace, run: Run, delay: timedelta = timedelta(), waits: int = 0) -> None:
    queue, message = (
        (FLOWS, OrchestrateRun(run.id, new_id())) if run.is_orchestrated else (RUNS, WorkOnRun(run.id, waits))
    )
    open_queue(workspace, queue).send(encode(message), delay)


def is_fresh(run: Run) -> bool:
    """Tell whether the run goes on, and was kept alive so lately that a worker need not do so first."""
    lately = utc_now() + QUEUED_LEASE - _SILENCE / 4
    return not (run.finished or run.cancel_requested) and run.expires is not None and run.expires > lately


def silent_runs(workspace: Workspace, now: datetime) -> list[Run]:
    """List the queue's runs that nobody has worked on lately: their message or worker may be lost."""
    return [
        run
        for run in workspace.runs.unfinished(abandoned=True)
        if _VIA_QUEUE.items() <= run.details.items()
        and run.expires
        and run.expires < now + QUEUED_LEASE - _SILENCE
    ]
