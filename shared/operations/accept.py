"""Lets one replace or correction through that the guard on removing rows has refused."""

from collections.abc import Sequence

from shared.common.errors import ConfigError
from shared.control.runs import Run, RunStatus
from shared.engine.driver import Proposal
from shared.engine.lifecycle import begin_run
from shared.engine.proposals import under_way
from shared.engine.runner import execute_run
from shared.engine.units import ACCEPTED
from shared.engine.workspace import Workspace
from shared.operations.arguments import lake_path, ledger_of, reads_files
from shared.operations.run_control import retry
from shared.sinks.shrink_guard import ACCEPT_COMMAND


def accept(workspace: Workspace, name: str, paths: Sequence[str] = ()) -> Proposal:
    """Proposes a run in which the guard lets these files through; by default, all that it has refused."""
    workspace.pipeline(name)
    if reads_files(workspace, name):
        entries = ledger_of(workspace, name).all_entries()
        refused = {each.path: each.reason or "" for each in entries}
        if paths:
            refused = {path: refused.get(path, "") for path in (lake_path(workspace, name, p) for p in paths)}
    elif paths:
        raise ConfigError(f"{name} loads no files; leave out the path")
    else:
        last = workspace.runs.last(name)
        refused = {name: (last and last.error) or ""}
    refused = {path: why for path, why in refused.items() if f"`{ACCEPT_COMMAND} {name}`" in why}
    if not refused:
        raise ConfigError(f"No commit of {name} is waiting to be accepted; `lakeload run {name}` tries it")
    effects = [f"Run {name} once, and let it remove these rows:"]
    effects += [f"  {path}: {why.partition(', so ')[0]}" for path, why in refused.items()]

    def apply() -> Run:
        run = begin_run(workspace, name, "command", log_skip=False, details={ACCEPTED: list(refused)})
        if run.status is RunStatus.SKIPPED:
            raise under_way(name, run.details["under_way"])
        retry(workspace, [name], list(refused))
        return execute_run(workspace, run)

    return Proposal(effects, apply)
