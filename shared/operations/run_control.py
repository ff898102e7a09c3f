"""Pauses, resumes, cancels and retries runs, and discards poison messages. None of it changes a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from shared.common.errors import ConfigError
from shared.control.pauses import Pauses
from shared.control.runs import Run
from shared.engine.driver import Proposal, RunFile
from shared.engine.drivers import driver_for, with_retries
from shared.engine.proposals import listing
from shared.engine.workspace import Workspace
from shared.operations.arguments import ledger_of, pipeline_names, reads_files
from shared.triggers.orchestration import driver
from shared.triggers.poison import drop_poison, list_poison, retry_poison


def discard(workspace: Workspace, ids: Sequence[str] = ()) -> Proposal:
    """Propose to delete the poison messages with these ids, or all that are there now."""
    found = {each.id: each for each in list_poison(workspace)}
    if unknown := set(ids) - found.keys():
        raise ConfigError(f"There is no poison message {min(unknown)!r}; `lakeload status` lists them")
    chosen = list(dict.fromkeys(ids or found))
    lines = [f"{id}: {found[id].subject}: {found[id].reason}" for id in chosen]

    def apply() -> None:
        drop_poison(workspace, chosen)

    return Proposal([f"Delete these poison messages for good ({len(chosen):,}):", *listing(lines)], apply)


@dataclass(frozen=True)
class Retried:
    """Holds what a retry has set going again."""

    files: dict[str, list[str]]  # by pipeline, for those that have any
    messages: int = 0  # poison messages that are back on their queues


def pause(workspace: Workspace, name: str) -> None:
    """Stop a pipeline's triggers until it is resumed. A run under way goes on."""
    workspace.startable(name)
    Pauses(workspace.store).pause(name)


def resume(workspace: Workspace, name: str) -> None:
    """Let a paused pipeline's or sequence's triggers start it again."""
    workspace.startable(name)
    Pauses(workspace.store).resume(name)


def find_run(workspace: Workspace, run_id: str) -> Run:
    """Find a run in the log, or raise."""
    if (run := workspace.runs.get(run_id)) is None:
        raise ConfigError(f"There is no run {run_id!r}; `lakeload runs` lists them")
    return run


def cancel(workspace: Workspace, run_id: str) -> Run:
    """Stop a run before its next commit. One that has ended is returned as it is."""
    run = find_run(workspace, run_id)
    return run if run.status.is_final else driver.cancel(workspace, run_id)


def retry(workspace: Workspace, names: Sequence[str] = (), paths: Sequence[str] = ()) -> Retried:
    """Have the next run try the files that are set aside or held, or just `paths`. It starts no run."""
    of_files = [name for name in workspace.config.loads if reads_files(workspace, name)]
    covered = pipeline_names(workspace, names, tables=False)
    files = {
        name: with_retries(workspace, partial(_retry_files, workspace, name, paths), patience=0)
        for name in of_files
        if name in covered
    }
    poison = [each.id for each in list_poison(workspace) if not names or each.pipeline in names]
    sent = [] if paths else retry_poison(workspace, poison)
    return Retried({name: found for name, found in files.items() if found}, len(sent))


def _retry_files(workspace: Workspace, name: str, paths: Sequence[str]) -> list[str]:
    ledger = ledger_of(workspace, name)
    entries = [entry for entry in ledger.set_aside() if not paths or entry.path in paths]
    ledger.retry(entries)
    return [entry.path for entry in entries]


def files_of_run(workspace: Workspace, run: Run, limit: int = 100) -> list[RunFile]:
    """List up to `limit` of the files that a run set aside or loaded, in that order."""
    return (
        driver_for(workspace, run.name).files_of_run(run, limit) if run.name in workspace.config.loads else []
    )
