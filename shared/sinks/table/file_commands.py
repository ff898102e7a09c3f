"""What the commands ask of a table's ledger of files."""

from collections.abc import Sequence

from shared.common.errors import LakeloadError
from shared.control.runs import Run, RunStatus
from shared.drivers.sink import LISTED
from shared.engine.driver import RunFile, SinkStatus
from shared.engine.units import Problem
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sinks.table.own_tables import FILE_COLUMN, FILES, HISTORY
from shared.sinks.table.verify.file_counts import loads_of, rows_by_load
from shared.sources.files.entries import Entry, Status, was_read
from shared.storage.base import LakeFile

_SET_ASIDE, _LOADED = "('set_aside', 'held')", "('loaded', 'replaced', 'extended')"
_SAMPLE = 2000


def files_of_run(pipeline: FilePipeline, run: Run, limit: int) -> list[RunFile]:
    """List up to `limit` of the files that a run set aside or loaded, in that order."""
    if not pipeline.stream.own.exist():
        return []
    # Without ORDER BY, which would sort all that a large run loaded.
    select = (
        f"SELECT path, action, row_count, bad_rows, reason FROM {pipeline.stream.own.name(HISTORY)} "
        "WHERE run_id = ? AND action IN "
    )
    # A run that succeeded set nothing aside, and to look for that would read all its files.
    groups = [_LOADED] if run.status is RunStatus.SUCCEEDED else [_SET_ASIDE, _LOADED]
    found: list[RunFile] = []
    with pipeline.database.transaction(read_only=True) as session:
        for actions in groups:
            rows = session.query(pipeline.database.first_rows(select + actions, limit), [run.id])
            found += [RunFile(*row) for row in sorted(rows, key=lambda row: row[0])]
    return found[:limit]


def ledger_status(pipeline: FilePipeline) -> SinkStatus:
    """Count the files that are set aside without reading them all, and list the first."""
    if not pipeline.stream.own.exist():
        return SinkStatus()
    # Without ORDER BY, which would draw the database from the index on status to the whole ledger.
    rows = f"FROM {pipeline.stream.own.name(FILES)} WHERE stream = ? AND status IN (?, ?)"
    values = [pipeline.stream.id, str(Status.SET_ASIDE), str(Status.HELD)]
    with pipeline.database.transaction(read_only=True) as session:
        select = f"SELECT path, reason {rows}"
        found = session.query(pipeline.database.first_rows(select, _SAMPLE), values)
        if len(found) == _SAMPLE and not all(pipeline.discovery.matches(path) for path, _ in found):
            found = session.query(select, values)  # another pipeline shares the stream
        own = sorted((path, reason) for path, reason in found if pipeline.discovery.matches(path))
        is_sample = len(found) == len(own) == _SAMPLE
        count = session.query(f"SELECT COUNT(*) {rows}", values)[0][0] if is_sample else len(own)
    return SinkStatus(None, count, [Problem(path, reason or "") for path, reason in own[:LISTED]])


def refuse_duplicates(pipeline: FilePipeline, paths: Sequence[str] | None) -> None:
    """Raise where the table shows that rows would be doubled."""
    with pipeline.database.transaction(read_only=True) as session:
        table = session.describe(pipeline.stream.table)
    if not pipeline.evolution.sink.traits.adds or table is None or table.column(FILE_COLUMN) is None:
        return
    held = rows_by_load(pipeline)
    loads = (load for load in loads_of(pipeline) if paths is None or load.path in paths)
    if rows := sum(held.get(load.rows_id, 0) for load in loads):
        raise LakeloadError(
            f"Table {pipeline.stream.table} still has rows from those files ({rows:,}), which would be "
            f"loaded twice. `lakeload backfill {pipeline.name}` loads files in place of their rows; or "
            "delete them"
        )


def rivals(pipeline: FilePipeline, chosen: Sequence[tuple[LakeFile, Entry]]) -> list[tuple[LakeFile, Entry]]:
    """List the files that may hold newer rows, without which an old file could bring back an old one."""
    ledger, paths = pipeline.ledger, {file.path for file, _ in chosen}
    files = [file for file in ledger.discovery.files() if file.path not in paths]
    entries = ledger.entries([file.path for file in files])
    others = [(file, entries[file.path]) for file in files if file.path in entries]
    others = [(file, entry) for file, entry in others if entry.status is Status.LOADED]
    ids = {entry.path: (entry.content and entry.content.rows_id) or 0 for _, entry in (*chosen, *others)}
    loads = ledger.precedences(set(ids.values()))
    place = {path: loads[id] for path, id in ids.items() if id in loads}
    oldest = b"" if pipeline.stream.sink.order_by else min(place.get(path, b"") for path in paths)
    return [(file, entry) for file, entry in others if place.get(file.path, oldest) >= oldest]


def require_findable(pipeline: FilePipeline, entries: Sequence[Entry]) -> None:
    """Raise if the rows of these files cannot be told from the others in the table."""
    shape = pipeline.sink.shape()
    if not pipeline.evolution.sink.traits.adds or shape.has_file_column:
        return
    for entry in entries:
        content = was_read(entry)
        if content and content.row_count and not (pipeline.path_column(shape) and content.rows_path):
            raise LakeloadError(
                f"The rows of {entry.path} cannot be told from the others in table {pipeline.stream.table}, "
                "so they would be there twice. Delete them and run "
                f"`lakeload state {pipeline.name} --forget PATH`"
            )
