"""Runs a pipeline or a sequence in this process, with the decisions that the app's orchestrator follows."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from shared.control.runs import Run, RunStatus
from shared.flows.starting import NO_WAIT, conducted_fields
from shared.loads.crew import Progress
from shared.loads.engine import carry_out
from shared.loads.lifecycle import begin_run
from shared.loads.loaders import persist
from shared.workspace import Workspace
lazy from shared.flows.conducting import conduct


def run_pipeline(
    workspace: Workspace,
    name: str,
    trigger: str = "command",
    *,
    until: datetime | None = None,
    progress: Progress | None = None,
) -> Run:
    """Return the finished run, failed or not. A ConfigError is logged like any failure, and raised too."""
    workspace.runnable(name)
    run = begin_here(workspace, name, trigger, waits=False, until=until)
    return next(see_through(workspace, run, progress))


def begin_here(
    workspace: Workspace, name: str, trigger: str = "command", *, waits: bool = True, **options: Any
) -> Run:
    """Unless it `waits`, a pipeline loads whatever its `until` says. `options` go to `begin_run`."""
    fields = conducted_fields(workspace, name)
    if not waits and name in workspace.config.sequences:
        fields |= {"details": {NO_WAIT: True}}
    elif not waits:
        fields = {}
    return persist(workspace, lambda: begin_run(workspace, name, trigger, **options, **fields))


def see_through(workspace: Workspace, run: Run, progress: Progress | None = None) -> Iterator[Run]:
    """The run once it has ended and, if its pipeline keeps watching, each that follows."""
    if run.status is RunStatus.SKIPPED:
        yield run
    elif run.is_conducted:
        yield from conduct(workspace, run, progress)
    else:
        yield carry_out(workspace, run, progress)
