"""Counts a table's rows against what the ledger says was loaded from files."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from shared.common.presentation import counted
from shared.engine.audit import Audit, Discrepancy, Fault
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sinks.table.own_tables import FILE_COLUMN, HISTORY
from shared.sinks.table.verify.sink import TableSide
from shared.sources.files.entries import LOADS, Status


@dataclass(frozen=True, slots=True)
class Load:
    """Describes a version of a file, and how many of its rows should be in the table."""

    path: str
    rows_id: int | None
    rows_path: str | None
    rows: int


def loads_of(file_pipeline: FilePipeline) -> list[Load]:
    """List the loads of the whole stream. A version that was replaced has no rows."""
    replaces = file_pipeline.evolution.sink.traits.replaces
    left_out = (Status.SKIPPED, Status.GONE) if replaces else ()
    loads = [
        Load(each.path, content.rows_id, content.rows_path, content.row_count)
        for each in file_pipeline.ledger.all_entries()
        if (content := each.content) and content.rows_id is not None and each.status not in left_out
    ]
    if replaces or not file_pipeline.stream.own.exist():
        return loads
    # With on_overwrite: append, the rows of a file's earlier versions stay, and only history has them.
    current = {load.rows_id for load in loads}
    earlier: dict[int, Load] = {}
    replaced = set()
    select = (
        f"SELECT path, action, rows_id, replaced_id, row_count FROM {file_pipeline.stream.own.name(HISTORY)}"
    )
    with file_pipeline.database.read(f"{select} WHERE stream = ?", [file_pipeline.stream.id]) as result:
        for batch in result.batches:
            for path, action, rows_id, replaced_id, rows in zip(*batch.to_pydict().values(), strict=True):
                replaced.add(replaced_id)
                if action in LOADS and rows_id not in current:
                    so_far = earlier.get(rows_id, Load(path, rows_id, path, 0))
                    # One that grew after a rename has rows under two paths.
                    rows_path = path if path == so_far.rows_path else None
                    earlier[rows_id] = Load(path, rows_id, rows_path, so_far.rows + rows)
    return loads + [Load(each.path, id, None, 0) if id in replaced else each for id, each in earlier.items()]


def rows_by_load(file_pipeline: FilePipeline) -> dict[int | None, int]:
    """Count the rows of each load, in a table with our file column."""
    table = file_pipeline.database.quote(file_pipeline.stream.table)
    with file_pipeline.database.transaction(read_only=True) as session:
        return dict(session.query(f"SELECT {FILE_COLUMN}, COUNT(*) FROM {table} GROUP BY {FILE_COLUMN}"))


def _rows_by_path(file_pipeline: FilePipeline, column: str) -> Counter[str | None]:
    # Counted here, since the column's collation may take two paths for one.
    counts: Counter[str | None] = Counter()
    quote = file_pipeline.database.quote
    with file_pipeline.database.read(
        f"SELECT {quote(column)} FROM {quote(file_pipeline.stream.table)}"
    ) as result:
        for batch in result.batches:
            for each in pc.value_counts(batch.column(0)).to_pylist():
                counts[each["values"] and each["values"].rstrip(" ")] += each["counts"]
    return counts


def miscounts(
    file_pipeline: FilePipeline, sink: TableSide, loads: list[Load], audit: Audit
) -> Iterator[Discrepancy]:
    """Find the files of an append or a replace whose number of rows is not the ledger's."""
    stream, shape, shared, cause = file_pipeline.stream, sink.shape, sink.is_shared, sink.cause
    column = file_pipeline.path_column(shape)
    with file_pipeline.database.transaction(read_only=True) as session:
        whole = None
        if not shape.has_file_column and not column:
            whole = session.query(f"SELECT COUNT(*) FROM {file_pipeline.database.quote(stream.table)}")[0][0]
    held: dict[Any, int]
    marks: list[tuple[Any, Load]]
    if shape.has_file_column:
        held, marks = rows_by_load(file_pipeline), [(load.rows_id, load) for load in loads]
    elif column:
        held, marks = _rows_by_path(file_pipeline, column), [(load.rows_path, load) for load in loads]
    else:
        held, marks = {None: whole or 0}, [(None, load) for load in loads]
    expected: Counter[Any] = Counter()
    for mark, load in marks:
        expected[mark] += load.rows
    for mark, load in dict(marks).items():
        if mark is None:
            continue
        there = held.pop(mark, 0)
        # Rows that no path identifies may lie under any.
        exact = shape.has_file_column or not (shared or expected[None])
        counts = f"the ledger counts {expected[mark]:,} of its rows, and table {stream.table} has {there:,}"
        if there < expected[mark] and file_pipeline.discovery.matches(load.path):
            fix = f"`lakeload backfill {file_pipeline.name} --path PATH` loads it again"
            yield Discrepancy(Fault.ROWS_MISSING, load.path, f"{counts}{cause}; {fix}")
        elif there > expected[mark] and exact and file_pipeline.discovery.matches(load.path):
            yield Discrepancy(Fault.ROWS_EXTRA, load.path, counts + cause)
        elif there > expected[mark] and not exact:
            held[None] = held.get(None, 0) + there - expected[mark]
    if (surplus := sum(held.values()) - expected[None]) < 0:
        message = f"table {stream.table} lacks {-surplus:,} of the rows that were loaded{cause}"
        yield Discrepancy(Fault.ROWS_MISSING, None, message)
    elif surplus and sink.is_all_ours:
        message = f"no loaded file accounts for {surplus:,} of the rows in table {stream.table}{cause}"
        yield Discrepancy(Fault.ROWS_EXTRA, None, message)
    elif surplus and not audit.deep:
        audit.not_checked(f"{counted(surplus, 'row')} of {sink.label} that no loaded file accounts for")
