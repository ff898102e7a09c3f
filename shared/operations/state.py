"""Shows, sets and resets what a pipeline remembers: its watermark, or its ledger of files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from shared.common.errors import ConfigError, LakeloadError
from shared.config.pipelines import Pipeline
from shared.engine.drivers import loader_for
from shared.engine.proposals import Proposal, listing, proposal_between_runs
from shared.engine.workspace import Workspace
from shared.operations.arguments import lake_path
from shared.operations.ledgers import ledger_of, reads_files, route_of
from shared.sinks.lake.row_target import LakeRowLoader
from shared.sinks.provenance.origin import origin_of, sharing
from shared.sinks.table.files.ledger import TableLedger
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sinks.table.own_tables import FILE_COLUMN
from shared.sinks.table.row_target import RowLoader
from shared.sinks.table.streams import Stream
from shared.sinks.table.verify.file_counts import loads_of, rows_by_load
from shared.sources.files.entries import Status, was_read


@dataclass(frozen=True)
class State:
    name: str
    cursor: str | None = None
    watermark: str | None = None
    files: dict[str, int] | None = None  # how many have each status


def row_loader(workspace: Workspace, name: str) -> RowLoader | LakeRowLoader:
    loader = loader_for(workspace, name)
    assert isinstance(loader, RowLoader | LakeRowLoader)
    return loader


def state_of(workspace: Workspace, name: str) -> State:
    if not isinstance(workspace.runnable(name), Pipeline):
        return State(name)
    if reads_files(workspace, name):
        ledger = ledger_of(workspace, name)
        counts = Counter(
            str(each.status) for each in ledger.all_entries() if ledger.discovery.matches(each.path)
        )
        return State(name, files=dict(sorted(counts.items())))
    loader = row_loader(workspace, name)
    described = loader.source.describe_state(loader.state())
    return State(name, described["cursor"], described["watermark"])


def set_watermark(workspace: Workspace, name: str, value: str) -> Proposal:
    """Everything up to the value, itself included, then counts as copied."""
    workspace.pipeline(name)
    if reads_files(workspace, name):
        raise ConfigError(
            f"{name} loads files, so it has a ledger and no watermark. To leave out the files that were "
            "loaded by other means, set source.start_from before the first run"
        )
    loader = row_loader(workspace, name)
    state = loader.source.state_at(value)
    old, new = (loader.source.describe_state(each)["watermark"] for each in (loader.state(), state))
    effects = [
        f"Move the watermark of {name} from {old or 'nothing'} to {new}.",
        "No run copies a row at or below it, and the next run copies every row above it.",
    ]
    if old and workspace.pipeline(name).sink.traits.adds:
        effects.append(f"A row above it that was copied before is then there twice{_instead(loader)}.")
    return proposal_between_runs(workspace, [name], effects, partial(_set_state, workspace, name, state))


def _set_state(workspace: Workspace, name: str, state: dict[str, Any] | None) -> None:
    # The state first: with only the answer stored, a run would copy everything.
    row_loader(workspace, name).set_state(state)
    origin_of(workspace, name).settle(by_hand=True)


def _instead(loader: RowLoader | LakeRowLoader) -> str:
    has_backfill = isinstance(loader, RowLoader) and loader.relation.source.cursor
    return "; `lakeload backfill` reloads a range without that" if has_backfill else ""


def reset(workspace: Workspace, name: str) -> Proposal:
    """As before the first run. No row is deleted."""
    appends = workspace.pipeline(name).sink.traits.adds
    if not reads_files(workspace, name):
        loader = row_loader(workspace, name)
        old = loader.source.describe_state(loader.state())["watermark"]
        effects = [f"Forget the watermark of {name}, {old or 'none'}. The next run copies everything."]
        if appends and isinstance(loader, LakeRowLoader):
            effects.append("The files that it wrote stay, so the lake then has their rows twice.")
        elif appends and isinstance(loader, RowLoader) and (warning := _rows_stay(loader.stream)):
            effects.append(f"{warning}{_instead(loader)}.")
        return proposal_between_runs(workspace, [name], effects, partial(_set_state, workspace, name, None))
    ledger = ledger_of(workspace, name)
    # Marked before anything is looked at, so that what is shown and checked holds for the reset.
    start_again = partial(ledger.reset, ledger.mark())
    names, count = sharing(workspace, name), sum(1 for _ in ledger.all_entries())
    effects = [
        f"Forget every file in the ledger of {' and '.join(names)} ({count:,}), and its history.",
        "The next run loads every file in the source, and applies start_from again if there is one.",
    ]
    if not isinstance(ledger, TableLedger):
        effects.append("The files that it wrote stay; one of the same name is written over.")
        return proposal_between_runs(
            workspace, names, effects, partial(origin_of(workspace, name).settle, by_hand=True), start_again
        )
    if appends and (warning := _rows_stay(route_of(workspace, name).stream)):
        effects.append(f"{warning}.")
    _refuse_duplicates(route_of(workspace, name), None)
    return proposal_between_runs(
        workspace, names, effects, partial(origin_of(workspace, name).settle, by_hand=True), start_again
    )


def _rows_stay(stream: Stream) -> str | None:
    with stream.database.transaction(read_only=True) as session:
        if session.describe(stream.table) is None:
            return None
        rows = session.query(f"SELECT COUNT(*) FROM {stream.database.quote(stream.table)}")[0][0]
    warning = f"The rows in table {stream.table} ({rows:,}) stay, so any that it loaded are then there twice"
    return warning if rows else None


def _refuse_duplicates(route: FilePipeline, paths: Sequence[str] | None) -> None:
    """Where the table shows that rows would be doubled."""
    with route.database.transaction(read_only=True) as session:
        table = session.describe(route.stream.table)
    if not route.evolution.sink.traits.adds or table is None or table.column(FILE_COLUMN) is None:
        return
    held = rows_by_load(route)
    loads = (load for load in loads_of(route) if paths is None or load.path in paths)
    if rows := sum(held.get(load.rows_id, 0) for load in loads):
        raise LakeloadError(
            f"Table {route.stream.table} still has rows from those files ({rows:,}), which would be loaded "
            f"twice. `lakeload backfill {route.name}` loads files in place of their rows; or delete them"
        )


def forget(workspace: Workspace, name: str, paths: Sequence[str]) -> Proposal:
    """For files whose rows the user has deleted."""
    ledger = ledger_of(workspace, name)
    paths = list(dict.fromkeys(lake_path(workspace, name, path) for path in paths))
    entries = ledger.entries(paths)
    if unknown := [path for path in paths if path not in entries]:
        raise ConfigError(f"The ledger of {name} has no {unknown[0]}; `lakeload explain PATH` tells why")
    effects = [f"Forget these files, so that the next run of {name} loads them as new:", *listing(paths)]
    if any(entry.content for entry in entries.values()) and ledger.discovery.pipeline.sink.traits.adds:
        effects.append("Nothing is deleted: whatever is left of what they gave is then there twice.")
    if isinstance(ledger, TableLedger):
        _refuse_duplicates(route_of(workspace, name), paths)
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
