"""The timer's tick. What is due comes from stored state, so ticks may repeat, overlap or be missed."""

import contextvars
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

from shared.common.errors import LostRace
from shared.common.redaction import describe_error
from shared.common.run_logging import PIPELINE_STALE, log_marked
from shared.control.clock import utc_now
from shared.control.pauses import Pauses
from shared.control.runs import new_run_id
from shared.control.store import ABSENT, Document, Value
from shared.control.successes import Successes
from shared.engine.webhooks import deliver_pending
from shared.engine.workspace import Workspace
from shared.triggers.messages import Prune, encode
from shared.triggers.pings import MAINTENANCE
from shared.triggers.queues import RUNS, open_queue
from shared.triggers.scheduler.timetables import SWEEP, Timetable, timetables
from shared.triggers.start import enqueue_run, silent_runs, start

log = logging.getLogger("lakeload")

_PARTITION = "schedules"
_STATE, _SWEEP_OWED = "state.", "sweep."  # each is followed by a name, and one request reads them all
_TICK = timedelta(minutes=1)
_STALE_CHECKS = timedelta(minutes=10)
_PRUNING = timedelta(days=1)
_AT_ONCE = 8


def request_sweep(workspace: Workspace, name: str) -> None:
    """Have the timer look at the whole source, as soon as the pipeline is neither paused nor running."""
    workspace.store.put(_PARTITION, _SWEEP_OWED + name, {})


def dispatch(workspace: Workspace, now: datetime | None = None) -> None:
    """Start what is due, queue silent runs again, and do the maintenance that is due."""
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        for what, job in _jobs(workspace, threads, now).items():
            threads.submit(contextvars.copy_context().run, _attempt, what, job)


def _jobs(
    workspace: Workspace, threads: ThreadPoolExecutor, now: datetime | None
) -> dict[str, Callable[[], object]]:
    config, store = workspace.config, workspace.store
    silent = threads.submit(silent_runs, workspace, now or utc_now())
    pauses = threads.submit(Pauses(store).paused)
    stored, paused = {found.key: found for found in store.scan(_PARTITION)}, pauses.result()
    now = now or utc_now()  # after the reads, so that a sweep's window takes in whatever asked for it
    active = {name: each for name, each in timetables(config).items() if name not in paused}
    jobs: dict[str, Callable[[], object]] = {
        f"start {name}": partial(_start_due, workspace, name, each, stored, now)
        for name, each in active.items()
    }
    for run in silent.result():
        jobs[f"revive run {run.id}"] = partial(enqueue_run, workspace, run)
    if config.on_failure or any(each.on_failure for each in config.startable.values()):
        jobs["tell of earlier failures"] = partial(deliver_pending, workspace)
    for task, interval, do in (
        ("prune the run log", _PRUNING, lambda: open_queue(workspace, RUNS).send(encode(Prune()))),
        ("look for stale pipelines", _STALE_CHECKS, lambda: _report_stale(workspace, active, stored, now)),
    ):
        jobs[task] = partial(_maintain, workspace, task, interval, do, now)
    return jobs


def _attempt(what: str, job: Callable[[], object]) -> None:
    try:
        with suppress(LostRace):  # another tick has it in hand
            job()
    except Exception as error:
        log.error("Could not %s; the next tick tries again: %s", what, describe_error(error))


def _start_due(
    workspace: Workspace,
    name: str,
    timetable: Timetable,
    documents: dict[str, Document],
    now: datetime,
) -> None:
    store, stored = workspace.store, documents.get(_STATE + name)
    state = stored.value if stored else {}
    version = stored.version if stored else ABSENT
    if not (is_repeat := "pending" in state):
        state = _advanced(state, timetable, now)
        if stored is None or state != stored.value:
            version = store.replace(_PARTITION, _STATE + name, state, version).version
    # The run is promised in the state before it is begun, so a crash between the two loses nothing.
    if pending := state.get("pending"):
        until = datetime.fromisoformat(pending["until"])
        start(workspace, name, pending["trigger"], until=until, run_id=pending["run"], is_repeat=is_repeat)
        store.replace(
            _PARTITION, _STATE + name, {key: state[key] for key in state if key != "pending"}, version
        )
    elif owed := documents.get(_SWEEP_OWED + name):
        run_id = new_run_id(now)
        # A run that is under way may have listed the source too early.
        if start(workspace, name, SWEEP, until=now, run_id=run_id, is_repeat=False).id == run_id:
            store.delete(_PARTITION, owed.key, owed.version)


def _advanced(state: Value, timetable: Timetable, now: datetime) -> Value:
    schedule = timetable.schedule
    times = [schedule.cron, schedule.timezone] if schedule else None
    if not state or state["schedule"] != times:  # a new schedule owes nothing for the past
        checked = max(now - _TICK, datetime.fromisoformat(state["checked"])) if state else now - _TICK
        state = state | {"schedule": times, "since": now.isoformat(), "checked": checked.isoformat()}
    started = datetime.fromisoformat(state["started"]) if "started" in state else None
    if (due := timetable.due(datetime.fromisoformat(state["checked"]), started, now)) is None:
        return state
    trigger, until = due
    return state | {
        "checked": now.isoformat(),
        # Ticks come a moment after the minute, and a longer moment must not put a sweep off by a tick.
        "started": until.replace(second=0, microsecond=0).isoformat(),
        "pending": {"run": new_run_id(now), "trigger": trigger, "until": until.isoformat()},
    }


def _maintain(
    workspace: Workspace, task: str, interval: timedelta, do: Callable[[], None], now: datetime
) -> None:
    # The stored time only moves on, so there is no need to read it again before the task could be due.
    known: dict[str, datetime] = workspace.once("maintenance done", dict)
    if (task not in known or known[task] + interval <= now) and (
        found := workspace.store.get(MAINTENANCE, task)
    ):
        known[task] = datetime.fromisoformat(found.value["done"])
    if task in known and now < known[task] + interval:
        return
    do()
    workspace.store.put(MAINTENANCE, task, {"done": now.replace(second=0, microsecond=0).isoformat()})


def _report_stale(
    workspace: Workspace, active: dict[str, Timetable], stored: dict[str, Document], now: datetime
) -> None:
    successes = Successes(workspace.store).by_name()
    for name in sorted(name for name in active if _STATE + name in stored):
        last = successes[name].started if name in successes else None
        since = datetime.fromisoformat(stored[_STATE + name].value["since"])
        if active[name].stale_from(max(last or since, since)) <= now:
            log_marked(logging.ERROR, PIPELINE_STALE, pipeline=name, last_success=last and last.isoformat())
