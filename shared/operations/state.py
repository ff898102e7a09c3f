"""Shows, sets and resets what a pipeline remembers: its watermark, or its ledger of files."""

from collections.abc import Sequence
from functools import partial

from shared.common.errors import ConfigError
from shared.engine.driver import Proposal, StateSummary
from shared.engine.drivers import driver_for
from shared.engine.proposals import listing, proposal_between_runs
from shared.engine.workspace import Workspace
from shared.operations.arguments import file_driver, lake_path, ledger_of, reads_files
from shared.sources.files.entries import Status, was_read


def state_of(workspace: Workspace, name: str) -> StateSummary:
    """Sum up a pipeline's ledger or watermark."""
    return driver_for(workspace, name).summary()


def set_watermark(workspace: Workspace, name: str, value: str) -> Proposal:
    """Propose that everything up to the value, itself included, counts as copied."""
    return driver_for(workspace, name).set_watermark(value)


def reset(workspace: Workspace, name: str) -> Proposal:
    """Propose to start as before the first run. No row is deleted."""
    return driver_for(workspace, name).reset()


def backfill(
    workspace: Workspace, name: str, start: str | None, end: str | None, paths: Sequence[str] = ()
) -> Proposal:
    """Propose to load a range again. Both ends are included; for files, they are modified times."""
    paths = [lake_path(workspace, name, path) for path in paths] if reads_files(workspace, name) else paths
    return driver_for(workspace, name).backfill(start, end, paths)


def forget(workspace: Workspace, name: str, paths: Sequence[str]) -> Proposal:
    """Propose to forget files whose rows the user has deleted."""
    ledger = ledger_of(workspace, name)
    paths = list(dict.fromkeys(lake_path(workspace, name, path) for path in paths))
    entries = ledger.entries(paths)
    if unknown := [path for path in paths if path not in entries]:
        raise ConfigError(f"The ledger of {name} has no {unknown[0]}; `lakeload explain PATH` tells why")
    effects = [f"Forget these files, so that the next run of {name} loads them as new:", *listing(paths)]
    if any(entry.content for entry in entries.values()) and ledger.discovery.pipeline.sink.traits.adds:
        effects.append("Nothing is deleted: whatever is left of what they gave is then there twice.")
    effects += file_driver(workspace, name).target.before_forgetting(paths)
    return proposal_between_runs(workspace, [name], effects, partial(ledger.forget, list(entries.values())))


def skip(workspace: Workspace, name: str, paths: Sequence[str]) -> Proposal:
    """Give up on the present version of files that are set aside or waiting."""
    ledger = ledger_of(workspace, name)
    paths = list(dict.fromkeys(lake_path(workspace, name, path) for path in paths))
    if not ledger.has_begun():
        raise ConfigError(f"{name} has not run yet; to leave files out from the start, use source.exclude")
    files, entries = {file.path: file for file in ledger.discovery.found(paths)}, ledger.entries(paths)
    for path in paths:
        if path not in files:
            raise ConfigError(f"The source of {name} has no {path}; `lakeload explain PATH` tells why")
        entry = entries.get(path)
        if entry and (entry.status, entry.etag) == (Status.LOADED, files[path].etag):
            raise ConfigError(f"{path} is loaded, so there is nothing to skip")
    effects = [f"Give up on these files of {name}; a new version of one is loaded as usual:", *listing(paths)]
    if ledger.discovery.pipeline.sink.traits.replaces:
        effects.append("The next snapshot is without them.")
    elif any(map(was_read, entries.values())):
        effects.append("What was loaded from their earlier versions stays.")
    return proposal_between_runs(
        workspace, [name], effects, *(partial(ledger.skip, files[path], entries.get(path)) for path in paths)
    )
