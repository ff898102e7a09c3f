"""Runs a pipeline or a sequence in this process, with the decisions that the app's orchestrator follows."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from shared.control.runs import Run, RunStatus
from shared.engine.drivers import with_retries
from shared.engine.lifecycle import begin_run
from shared.engine.runner import execute_run
from shared.engine.thread_runner import Progress
from shared.engine.workspace import Workspace
from shared.triggers.start import NO_WAIT, orchestration_fields
lazy from shared.triggers.orchestration.driver import orchestrate_locally


def run_pipeline(
    workspace: Workspace,
    name: str,
    trigger: str = "command",
    *,
    until: datetime | None = None,
    progress: Progress | None = None,
) -> Run:
    """Run a pipeline, and return the finished run, failed or not. A ConfigError is logged and raised."""
    workspace.runnable(name)
    run = begin_local_run(workspace, name, trigger, waits=False, until=until)
    return next(run_to_end(workspace, run, progress))


def begin_local_run(
    workspace: Workspace, name: str, trigger: str = "command", *, waits: bool = True, **options: Any
) -> Run:
    """Begin a run in this process. Unless it `waits`, it ignores `until`. `options` go to `begin_run`."""
    fields = orchestration_fields(workspace, name)
    if not waits and name in workspace.config.sequences:
        fields |= {"details": {NO_WAIT: True}}
    elif not waits:
        fields = {}
    return with_retries(workspace, lambda: begin_run(workspace, name, trigger, **options, **fields))


def run_to_end(workspace: Workspace, run: Run, progress: Progress | None = None) -> Iterator[Run]:
    """Execute a run and yield it; then, if its pipeline keeps watching, each that follows."""
    if run.status is RunStatus.SKIPPED:
        yield run
    elif run.is_orchestrated:
        yield from orchestrate_locally(workspace, run, progress)
    else:
        yield execute_run(workspace, run, progress)
