"""A run's record from its beginning to its end. Any process may take any of these steps."""

import contextvars
import logging
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from shared.common.errors import Cancelled, LakeloadError, TimedOut, ValueFreeError
from shared.common.redaction import describe_error
from shared.common.run_logging import RUN_ENDED, log_marked, logging_for
from shared.control.clock import utc_now
from shared.control.runs import SUMMARY, WORKER_STOPPED, Run, RunStatus, new_run_id
from shared.control.successes import Successes
from shared.engine.drivers import driver_for
from shared.engine.units import ACCEPTED, IDEMPOTENCY_KEY, Problem, RunContext, Totals
from shared.engine.webhooks import notify
from shared.engine.workspace import Workspace

log = logging.getLogger("lakeload")

LEASE = timedelta(minutes=1)
_POLL_SECONDS = 2.0
_PROBLEMS_LOGGED = 20


def lease_name(name: str) -> str:
    """Return the name of the lease that keeps two runs of this name from overlapping."""
    return f"run {name}"


def begin_run(
    workspace: Workspace,
    name: str,
    trigger: str,
    *,
    until: datetime | None = None,
    run_id: str | None = None,
    lease: timedelta = LEASE,
    local: bool = True,
    log_skip: bool = True,
    is_repeat: bool = True,
    **fields: Any,
) -> Run:
    """Take the name's lease and log the run; or, while another run has it, log this one as skipped.

    A run that moves between instances is not `local`. Given a `run_id`, this is safe to repeat,
    and a caller that has just made the id saves a request by denying `is_repeat`.
    `fields` are further fields of the Run, such as its `parent`, `kind` or first `status`.
    """
    now, runs = utc_now(), workspace.runs
    if run_id and is_repeat and (begun := runs.get(run_id)):
        return begun
    run = Run(
        run_id or new_run_id(now), name, "pipeline", trigger, RunStatus.RUNNING, now, window_end=until or now
    )
    run = replace(run, **fields)
    if not workspace.leases.acquire(lease_name(name), run.id, lease, local=local):
        other = workspace.leases.holder(lease_name(name))
        log.info("Skipped %s: run %s is under way", name, other)
        skipped = replace(run, status=RunStatus.SKIPPED, finished=now, details={"under_way": other})
        return runs.add(skipped) if log_skip else skipped
    for stopped in runs.unfinished(name, abandoned=True):
        if stopped.id != run.id:
            end_run(workspace, stopped, ValueFreeError(WORKER_STOPPED))
    last = Successes(workspace.store).last(name)
    run = runs.add(replace(run, window_start=last.window_end if last else None, expires=now + lease))
    if run.status.is_final:  # another caller with this id came between, and has seen it to its end
        workspace.leases.release(lease_name(name), run.id)
    return run


def extend_run(workspace: Workspace, run: Run, lease: timedelta = LEASE) -> Run:
    """Keep the run alive for this long from now. Raises Cancelled if it must stop."""
    if not workspace.leases.renew(lease_name(run.name), run.id, lease):
        raise Cancelled("Another run took over after this one's lease had expired")
    expires = utc_now() + lease
    return _going_on(
        workspace.runs.update(run.id, lambda it: it if it.finished else replace(it, expires=expires))
    )


def _going_on(run: Run) -> Run:
    if run.cancel_requested or run.status is RunStatus.CANCELLED:
        raise Cancelled("It was cancelled")
    return run


def request_cancel(workspace: Workspace, run_id: str) -> Run:
    """Ask a run to stop before its next commit. It keeps what it has committed."""
    return workspace.runs.update(
        run_id, lambda run: run if run.finished else replace(run, cancel_requested=True)
    )


def concluded(run: Run, totals: Totals, problems: Sequence[Problem], error: BaseException | None) -> Run:
    """Return the run's record as it ends now."""
    if error is None:
        status = RunStatus.PARTIAL if problems else RunStatus.SUCCEEDED
    elif isinstance(error, TimedOut):
        status = RunStatus.TIMED_OUT
    else:
        status = RunStatus.CANCELLED if isinstance(error, Cancelled | KeyboardInterrupt) else RunStatus.FAILED
    listed = [{"path": each.path, "reason": each.reason[:1000]} for each in problems[:_PROBLEMS_LOGGED]]
    text = describe_error(error) if error else None
    notes: dict[str, Any] = {"set_aside": listed} if listed else {}
    if text is not None:
        notes[SUMMARY] = text.summary[:1000]
    return replace(
        run,
        status=status,
        finished=utc_now(),
        files=totals.files,
        rows=totals.rows,
        bad_rows=totals.bad_rows,
        set_aside=len(problems),
        error=text and str(text),
        details=run.details | notes,
    )


def end_run(
    workspace: Workspace,
    run: Run,
    error: BaseException | None = None,
    problems: Sequence[Problem] = (),
    counted: Totals | None = None,
    details: Mapping[str, Any] | None = None,
) -> Run:
    """Log the result and free the name. The first ending stands. `counted` serves if the sink is down."""
    totals = counted or Totals()
    if run.kind == "pipeline":
        with suppress(Exception):  # whatever failed the run must not keep it out of the log
            totals = driver_for(workspace, run.name).totals(run.id)
        if error is None:
            with suppress(LakeloadError):  # the run itself has reached the lake; the next will tell
                problems = [*problems, *driver_for(workspace, run.name).passed_over()]
    was_open = False

    def end(stored: Run) -> Run:
        nonlocal was_open
        was_open = stored.finished is None
        noted = replace(stored, details={**stored.details, **(details or {})})
        return concluded(noted, totals, problems, error) if was_open else stored

    ended = workspace.runs.update(run.id, end)
    if was_open:
        log_ending(ended)
    # A backfill of rows brings nothing newer, so it must not quiet the alert on a stale pipeline.
    if ended.status in (RunStatus.SUCCEEDED, RunStatus.PARTIAL) and ended.trigger != "backfill":
        Successes(workspace.store).record(ended)
    workspace.leases.release(lease_name(run.name), run.id)
    notify(workspace, ended)
    return ended


def log_ending(run: Run) -> None:
    """Write the log line of a run that has ended."""
    shown = ("trigger", "status", "files", "rows", "set_aside", "bad_rows", "duration_seconds")
    fields = {name: value for name, value in run.as_json().items() if name in shown}
    with logging_for(run.id, run.name):
        log_marked(logging.INFO, RUN_ENDED, run=run.id, pipeline=run.name, **fields, error=run.error_summary)


class Heartbeat:
    """Keeps a run alive, and watches for a cancel, while this process works on it."""

    def __init__(self, workspace: Workspace, run: Run, lease: timedelta = LEASE) -> None:
        self._workspace, self._run, self._lease = workspace, run, lease
        self._reason: Cancelled | None = None
        self._ending = threading.Event()
        self._logging = ExitStack()

    def __enter__(self) -> RunContext:
        self._logging.enter_context(logging_for(self._run.id, self._run.name))
        context = contextvars.copy_context()
        self._thread = threading.Thread(target=context.run, args=[self._keep_alive], daemon=True)
        self._thread.start()
        until, by_hand = self._run.window_end or self._run.started, self._run.trigger == "command"
        step_key, accepted = self._run.details.get(IDEMPOTENCY_KEY), self._run.details.get(ACCEPTED, ())
        return RunContext(
            self._run.id, until, by_hand=by_hand, check=self._check, step_key=step_key, accepted=accepted
        )

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._thread.join(_POLL_SECONDS)  # so that a last renewal does not cut short the caller's own
        self._logging.close()

    def _check(self) -> None:
        if self._reason:
            raise self._reason

    def _keep_alive(self) -> None:
        extended = time.monotonic()
        while not self._ending.wait(min(_POLL_SECONDS, self._lease.total_seconds() / 4)):
            try:
                if time.monotonic() - extended < min(self._lease, LEASE).total_seconds() / 4:
                    _going_on(self._workspace.runs.get(self._run.id) or self._run)
                else:
                    extend_run(self._workspace, self._run, self._lease)
                    extended = time.monotonic()
            except Cancelled as reason:
                self._reason = reason
            except LakeloadError as error:
                # The ledger, not the lease, keeps a load from happening twice, so the work can go on.
                log.warning("Run %s could not be kept alive: %s", self._run.id, describe_error(error))
