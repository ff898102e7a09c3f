"""Loads a range of files, or of a cursor's values, again, in place of what it gave before."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

from shared.common.errors import ConfigError, LakeloadError
from shared.config.timezones import moment_in, zone
from shared.control.runs import Run, RunStatus
from shared.control.successes import Successes
from shared.engine.lifecycle import begin_run
from shared.engine.proposals import Proposal, between_runs, listing, under_way
from shared.engine.runner import execute_run
from shared.engine.units import Unit
from shared.engine.workspace import Workspace
from shared.operations.arguments import lake_path
from shared.operations.ledgers import ledger_of, reads_files, route_of
from shared.operations.state import row_loader
from shared.sinks.table.backfill import source_with_range
from shared.sinks.table.files.ledger import TableLedger
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sinks.table.row_target import RowLoader
from shared.sources.files.entries import Entry, Status, was_read
from shared.sources.files.ledger import FileLedger
from shared.storage.base import LakeFile
from shared.triggers.local_run import run_pipeline


def backfill(
    workspace: Workspace, name: str, start: str | None, end: str | None, paths: Sequence[str] = ()
) -> Proposal:
    """Both ends are included. For files, they are modified times."""
    workspace.pipeline(name)
    if reads_files(workspace, name):
        return _of_files(workspace, name, start, end, paths)
    if paths:
        raise ConfigError(f"{name} loads no files; give the range of its cursor with --from and --to")
    return _of_rows(workspace, name, start, end)


def _of_rows(workspace: Workspace, name: str, start: str | None, end: str | None) -> Proposal:
    loader = row_loader(workspace, name)
    cursor = source_with_range(loader.source).relation.source.cursor
    if not isinstance(loader, RowLoader):
        raise ConfigError(
            f"{name} writes to a lake, where a range of rows cannot be taken out of its files. Delete the "
            f"files from some point on, and go back to it with `lakeload state {name} --set VALUE`"
        )
    table = loader.stream.table
    effects = [
        f"Copy again the rows with {cursor} from {start or 'the first'} to {end or 'the watermark'}.",
        f"They are merged into table {table}."
        if loader.stream.sink.traits.merges
        else f"The rows of that range in table {table} are deleted, in the same transaction.",
    ]

    def apply() -> Run:
        # It brings nothing newer, so the lag stays what it was.
        last = Successes(workspace.store).last(name)
        plan = {"unit": asdict(Unit(f"a range of {cursor}", {"backfill": [start, end]}))}
        until = last.window_end if last else None
        run = begin_run(workspace, name, "backfill", until=until, log_skip=False, details=plan)
        if run.status is RunStatus.SKIPPED:
            raise under_way(name, run.details["under_way"])
        return execute_run(workspace, run)

    return Proposal(effects, apply)


def _of_files(
    workspace: Workspace, name: str, start: str | None, end: str | None, paths: Sequence[str]
) -> Proposal:
    ledger = ledger_of(workspace, name)
    files = _chosen(ledger, [lake_path(workspace, name, path) for path in paths], start, end)
    entries = ledger.entries([file.path for file in files])
    known = [(file, entries[file.path]) for file in files if file.path in entries]
    if not paths:
        known = [(file, entry) for file, entry in known if not (entry.is_given_up or entry.is_copy)]
    if not known:
        raise LakeloadError(f"No run of {name} has seen a file in that range; `lakeload run` loads new files")
    if isinstance(ledger, TableLedger):
        _require_findable(route_of(workspace, name), [entry for _, entry in known])
    rows = sum(content.row_count for _, entry in known if (content := was_read(entry)))
    effects = [
        f"Load these files ({len(known):,}) in place of the rows that they gave before ({rows:,}):",
        *listing([file.path for file, _ in known]),
    ]
    if skipped := sum(
        entry.status is Status.SKIPPED and not (was_read(entry) or entry.is_copy) for _, entry in known
    ):
        effects.append(
            f"Some were skipped ({skipped:,}); rows of theirs that were loaded by other means may be doubled."
        )
    if copies := sum(entry.is_copy for _, entry in known):
        effects.append(f"Some repeat a loaded file ({copies:,}); their rows are loaded a second time.")
    if (mode := ledger.discovery.pipeline.sink.traits).replaces:
        effects.append("The sink's mode is replace, so all the other files are loaded again too.")
    if (
        mode.merges
        and isinstance(ledger, TableLedger)
        and (rivals := _rivals(route_of(workspace, name), known))
    ):
        effects.append(f"Merge again the files that may hold newer rows for their keys ({len(rivals):,}).")
        known += rivals

    def apply() -> Run:
        with between_runs(workspace, name):
            ledger.load_again(known)
        return run_pipeline(workspace, name)  # skipped if another run has come in between, and loads them

    return Proposal(effects, apply)


def _rivals(route: FilePipeline, chosen: Sequence[tuple[LakeFile, Entry]]) -> list[tuple[LakeFile, Entry]]:
    """Where a key's row was deleted by hand, an old file by itself would bring back an old row."""
    ledger, paths = route.ledger, {file.path for file, _ in chosen}
    files = [file for file in ledger.discovery.files() if file.path not in paths]
    entries = ledger.entries([file.path for file in files])
    others = [(file, entries[file.path]) for file in files if file.path in entries]
    others = [(file, entry) for file, entry in others if entry.status is Status.LOADED]
    ids = {entry.path: (entry.content and entry.content.rows_id) or 0 for _, entry in (*chosen, *others)}
    loads = ledger.precedences(set(ids.values()))
    place = {path: loads[id] for path, id in ids.items() if id in loads}
    oldest = b"" if route.evolution.sink.order_by else min(place.get(path, b"") for path in paths)
    return [(file, entry) for file, entry in others if place.get(file.path, oldest) >= oldest]


def _chosen(ledger: FileLedger, paths: Sequence[str], start: str | None, end: str | None) -> list[LakeFile]:
    discovery = ledger.discovery
    timezone = discovery.pipeline.timezone
    first, last = start and _moment(start, timezone), end and _moment(end, timezone, last=True)
    if first and last and last < first:
        raise ConfigError(f"The range ends at {end}, before its start at {start}")
    files = discovery.found(sorted(discovery.current(paths))) if paths else list(discovery.files())
    if absent := set(paths) - {file.path for file in files}:
        raise ConfigError(f"The source has no {min(absent)}; `lakeload explain PATH` tells why")
    within = (file for file in files if (first or file.modified) <= file.modified <= (last or file.modified))
    return sorted(within, key=lambda file: file.path)


def _moment(text: str, timezone: str, *, last: bool = False) -> datetime:
    """With `last`, a day stands for its end."""
    moment = moment_in(text, zone(timezone))
    is_day = len(text) <= len("2026-01-31")
    return datetime.combine(moment, datetime.max.time(), moment.tzinfo) if last and is_day else moment


def _require_findable(route: FilePipeline, entries: Sequence[Entry]) -> None:
    shape = route.sink.shape()
    if not route.evolution.sink.traits.adds or shape.has_file_column:
        return
    for entry in entries:
        content = was_read(entry)
        if content and content.row_count and not (route.path_column(shape) and content.rows_path):
            raise LakeloadError(
                f"The rows of {entry.path} cannot be told from the others in table {route.stream.table}, so "
                f"they would be there twice. Delete them and run `lakeload state {route.name} --forget PATH`"
            )
