"""How every pipeline is doing. Whatever cannot be reached is named, and the rest is still given."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import StrEnum
from functools import partial
from typing import Any

from shared.common.redaction import describe_error
from shared.control.clock import utc_now
from shared.control.pauses import Pauses
from shared.control.runs import Run, RunStatus
from shared.engine.driver import SinkStatus
from shared.engine.drivers import driver_for
from shared.engine.units import Problem
from shared.engine.workspace import Workspace
from shared.operations.parallel_calls import ParallelCalls
from shared.sources.files.latest_folder import future_folders, latest_folder_source
from shared.triggers.orchestration.flags import Flags
from shared.triggers.poison import PoisonMessage, list_poison
from shared.triggers.queues import queue_depth
from shared.triggers.scheduler.schedules import Schedule

PATIENCE = 8.0  # seconds
GRACE = timedelta(minutes=15)  # after which a scheduled run that has not begun is late

_POISON_LISTED = 10
_RESULTS = [status for status in RunStatus if status.is_final and status is not RunStatus.SKIPPED]
_SUCCESSES = (RunStatus.SUCCEEDED, RunStatus.PARTIAL)
_FAILURES = (RunStatus.FAILED, RunStatus.TIMED_OUT)
_STORE, _QUEUES, _FOLDERS = "the run log", "the queues", "the dated folders"


class Health(StrEnum):
    """Sums up a pipeline, by the first of these that applies."""

    FAILED = "failed"
    SET_ASIDE = "set_aside"
    UNKNOWN = "unknown"  # its ledger or the run log could not be reached
    PAUSED = "paused"
    LATE = "late"
    NEW = "new"  # no run has succeeded yet
    OK = "ok"


@dataclass(frozen=True)
class SequenceProgress:
    """Tells how far a sequence has come."""

    datasets: int
    done: int
    next: str | None  # the first dataset whose flag is raised


@dataclass(frozen=True)
class PipelineStatus:
    """Tells how one pipeline or sequence is doing."""

    name: str
    health: Health
    paused: bool
    running: Run | None
    last_run: Run | None  # the newest result, with its error; a cancel does not displace a failure
    last_success: Run | None
    lag: timedelta | None  # since the end of the last success's window
    watermark: str | None
    next_run: datetime | None
    set_aside_count: int | None  # None if the ledger could not be reached
    set_aside: list[Problem]  # the first hundred
    progress: SequenceProgress | None  # of a sequence


@dataclass(frozen=True)
class Status:
    """Holds all that `lakeload status` shows."""

    at: datetime
    pipelines: list[PipelineStatus]
    queues: dict[str, int] = field(default_factory=dict)  # messages in each; empty when embedded
    poison_count: int = 0
    poison: list[PoisonMessage] = field(default_factory=list)  # the first few messages
    unreachable: dict[str, str] = field(default_factory=dict)  # what, and why

    @property
    def needs_attention(self) -> bool:
        """Tell whether anything has failed, is set aside or is out of reach."""
        troubled = any(each.health in (Health.FAILED, Health.SET_ASIDE) for each in self.pipelines)
        return troubled or bool(self.poison_count or self.unreachable)


@dataclass(frozen=True)
class _Log:
    paused: bool = False
    running: Run | None = None
    last_run: Run | None = None
    last_success: Run | None = None
    progress: SequenceProgress | None = None


def status(workspace: Workspace, names: Sequence[str] = (), *, patience: float = PATIENCE) -> Status:
    """Gather the status of the named pipelines, or of all. Nothing is tried twice."""
    names = list(names or workspace.config.startable)
    by_connection: dict[str | None, dict[str, Callable[[], SinkStatus]]] = defaultdict(dict)
    sequences = [name for name in names if name in workspace.config.sequences]
    for name in set(names) - set(sequences):
        by_connection[_state_connection(workspace, name)][name] = partial(_sink_status, workspace, name)
    now, deadline = utc_now(), time.monotonic() + patience
    ledgers = {
        f"connection {connection}" if connection else _STORE: ParallelCalls(
            asked, partial(_reach, workspace, connection)
        )
        for connection, asked in by_connection.items()
    }
    dated = [name for name in names if latest_folder_source(workspace, name)]
    folders = ParallelCalls({name: partial(future_folders, workspace, name) for name in dated}, lambda: None)
    logs = _ask_run_log(workspace, names)
    queues = ParallelCalls({"depth": partial(queue_depth, workspace)}, lambda: None)
    poisoned = ParallelCalls({"all": partial(list_poison, workspace)}, lambda: None)
    unreachable: dict[str, str] = {}

    def answered(service: str, questions: ParallelCalls[str, Any]) -> dict[str, Any]:
        answers = questions.answers(max(deadline - time.monotonic(), patience / 8))
        for answer in answers.values():
            if isinstance(answer, BaseException):
                unreachable.setdefault(service, describe_error(answer))
        return {key: answer for key, answer in answers.items() if not isinstance(answer, BaseException)}

    logged, queued = answered(_STORE, logs), answered(_QUEUES, queues)
    standings = {name: each for pair in ledgers.items() for name, each in answered(*pair).items()}
    standings |= dict.fromkeys(sequences, SinkStatus())
    for name, future in answered(_FOLDERS, folders).items():
        if stands := standings.get(name):
            count = stands.set_aside_count + len(future)
            standings[name] = replace(stands, set_aside_count=count, set_aside=[*future, *stands.set_aside])
    poison = answered(_STORE, poisoned).get("all", [])
    pipelines = [_status_of(workspace, name, logged.get(name), standings.get(name), now) for name in names]
    return Status(now, pipelines, queued.get("depth", {}), len(poison), poison[:_POISON_LISTED], unreachable)


def _ask_run_log(workspace: Workspace, names: Sequence[str]) -> ParallelCalls[str, _Log]:
    paused: set[str] = set()
    running: dict[str, Run] = {}

    def of_all() -> None:
        paused.update(Pauses(workspace.store).paused())
        running.update((run.name, run) for run in workspace.runs.unfinished())

    def of_one(name: str) -> _Log:
        last = success = workspace.runs.last(name, _RESULTS)
        if last and last.status not in _SUCCESSES:
            success = workspace.runs.last(name, _SUCCESSES)
        if last and last.status is RunStatus.CANCELLED:  # it has cured nothing
            before = workspace.runs.last(name, [*_SUCCESSES, *_FAILURES])
            last = before if before and before.status in _FAILURES else last
        return _Log(name in paused, running.get(name), last, success, _progress(workspace, name))

    return ParallelCalls({name: partial(of_one, name) for name in names}, of_all)


def _progress(workspace: Workspace, name: str) -> SequenceProgress | None:
    if name not in workspace.config.sequences:
        return None
    flags = Flags(workspace, name).all()
    raised = [flag.dataset for flag in flags if flag.raised]
    return SequenceProgress(len(flags), len(flags) - len(raised), raised[0] if raised else None)


def _status_of(
    workspace: Workspace, name: str, found: _Log | None, stands: SinkStatus | None, now: datetime
) -> PipelineStatus:
    pipeline, log = workspace.startable(name), found or _Log()
    schedule = Schedule(pipeline.schedule, pipeline.timezone) if pipeline.schedule else None
    last, success = log.last_run, log.last_success
    # Where the ledger is out of reach, the last run still knows what it left.
    set_aside = stands.set_aside_count if stands else last and last.set_aside
    missed = schedule and last and schedule.next_after(last.finished or last.started) + GRACE < now
    applies = {
        Health.FAILED: last and last.status in _FAILURES,
        Health.SET_ASIDE: set_aside,
        Health.UNKNOWN: found is None or stands is None,
        Health.PAUSED: log.paused,
        Health.LATE: missed and not log.running,
        Health.NEW: success is None,
    }
    return PipelineStatus(
        name,
        next((health for health, holds in applies.items() if holds), Health.OK),
        log.paused,
        log.running,
        last,
        success,
        lag=max(now - (success.window_end or success.started), timedelta()) if success else None,
        watermark=stands.watermark if stands else None,
        next_run=schedule.next_after(now) if schedule and not log.paused else None,
        set_aside_count=stands.set_aside_count if stands else None,
        set_aside=stands.set_aside if stands else [],
        progress=log.progress,
    )


def _sink_status(workspace: Workspace, name: str) -> SinkStatus:
    return driver_for(workspace, name).status()


def _state_connection(workspace: Workspace, name: str) -> str | None:
    """The database that keeps the pipeline's state; None if the control store does."""
    sink = getattr(workspace.runnable(name), "sink", None)
    return sink.connection if sink and workspace.config.connections[sink.connection].database else None


def _reach(workspace: Workspace, connection: str | None) -> None:
    if connection:
        with workspace.database(connection).transaction(read_only=True):
            pass
