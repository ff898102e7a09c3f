"""Whether a table holds the rows that the ledger says were loaded from files."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from shared.errors import BadData, FileChanged, FileUnavailable
from shared.loads.files.contents import fetch
from shared.loads.files.discovery import packed
from shared.loads.files.ledger import BY_HAND, LOADS, Action, Status
from shared.loads.files.route import Route
from shared.loads.files.rows import FileRows, Misfit
from shared.loads.tables.own_tables import FILE_COLUMN, HISTORY, STREAMS
from shared.loads.tables.partitions import removed_by_retain
from shared.loads.tables.shapes import Shape
from shared.loads.tables.streams import Stream
from shared.operations.verify.report import Audit, Discrepancy, Fault


@dataclass(frozen=True, slots=True)
class Load:
    """A version of a file, and how many of its rows should be in the table."""

    path: str
    rows_id: int | None
    rows_path: str | None
    rows: int


def audit_table(route: Route, audit: Audit, *, deep: bool) -> None:
    shape, upserts = route.sink.shape(), route.fitter.sink.mode == "upsert"
    if shape.table is None or route.stream.read() is None:
        return
    table = f"table {route.stream.table}"
    if upserts and not deep:
        audit.unchecked.append(f"the rows of {table}: an upsert needs --deep, which looks for each key")
        return
    if removed := retained(route.stream):
        audit.unchecked.append(f"whether {table} lacks rows: {removed}")
        if upserts:
            return
    compare = _missing_keys if upserts else _miscounts
    # A load that commits between the reading of the ledger and of the table shows only once.
    if first := {each for each in compare(route, shape) if not (removed and each.kind is Fault.ROWS_MISSING)}:
        for each in sorted(first.intersection(compare(route, shape)), key=lambda each: each.path or ""):
            audit.found(each.kind, each.path, each.message)
    if upserts:
        audit.checked.append(f"each key of each loaded file that is still in the source, in {table}")
    elif shape.has_file_column or route.path_column(shape):
        audit.checked.append(f"the number of rows of each loaded file, in {table}")
    else:
        audit.checked.append(f"the number of rows in {table}")
        audit.unchecked.append('which file a row came from; add extra_columns: {source_file: "{path}"}')
    audit.unchecked.append("the values in the rows")


def retained(stream: Stream) -> str | None:
    """Why the table may rightly lack rows, if it may."""
    with stream.database.transaction(read_only=True) as session:
        gone = removed_by_retain(stream, session)
    return f"rows with {gone.column} before {gone.before.date()} have left through retain" if gone else None


def loads_of(route: Route) -> list[Load]:
    """Of the whole stream. A version that was replaced has no rows."""
    replaces = route.fitter.sink.mode == "replace"
    left_out = (Status.SKIPPED, Status.GONE) if replaces else ()
    loads = [
        Load(each.path, content.rows_id, content.rows_path, content.row_count)
        for each in route.ledger.all_entries()
        if (content := each.content) and content.rows_id is not None and each.status not in left_out
    ]
    if replaces or not route.stream.own.exist():
        return loads
    # With on_overwrite: append, the rows of a file's earlier versions stay, and only history has them.
    current = {load.rows_id for load in loads}
    earlier: dict[int, Load] = {}
    replaced = set()
    select = f"SELECT path, action, rows_id, replaced_id, row_count FROM {route.stream.own.name(HISTORY)}"
    with route.database.read(f"{select} WHERE stream = ?", [route.stream.id]) as result:
        for batch in result.batches:
            for path, action, rows_id, replaced_id, rows in zip(*batch.to_pydict().values(), strict=True):
                replaced.add(replaced_id)
                if action in LOADS and rows_id not in current:
                    so_far = earlier.get(rows_id, Load(path, rows_id, path, 0))
                    # One that grew after a rename has rows under two paths.
                    rows_path = path if path == so_far.rows_path else None
                    earlier[rows_id] = Load(path, rows_id, rows_path, so_far.rows + rows)
    return loads + [Load(each.path, id, None, 0) if id in replaced else each for id, each in earlier.items()]


def rows_by_load(route: Route) -> dict[int | None, int]:
    """For a table with our file column."""
    table = route.database.quote(route.stream.table)
    with route.database.transaction(read_only=True) as session:
        return dict(session.query(f"SELECT {FILE_COLUMN}, COUNT(*) FROM {table} GROUP BY {FILE_COLUMN}"))


def _rows_by_path(route: Route, column: str) -> Counter[str | None]:
    # Counted here, since the column's collation may take two paths for one.
    counts: Counter[str | None] = Counter()
    quote = route.database.quote
    with route.database.read(f"SELECT {quote(column)} FROM {quote(route.stream.table)}") as result:
        for batch in result.batches:
            for each in pc.value_counts(batch.column(0)).to_pylist():
                counts[each["values"] and each["values"].rstrip(" ")] += each["counts"]
    return counts


def _miscounts(route: Route, shape: Shape) -> Iterator[Discrepancy]:
    loads, stream = loads_of(route), route.stream
    column = route.path_column(shape)
    with route.database.transaction(read_only=True) as session:
        shared = len(stream.own.select(session, STREAMS, "table_key = ?", [stream.table_key])) > 1
        whole = None
        if not shape.has_file_column and not column:
            whole = session.query(f"SELECT COUNT(*) FROM {route.database.quote(stream.table)}")[0][0]
    held: dict[Any, int]
    marks: list[tuple[Any, Load]]
    if shape.has_file_column:
        held, marks = rows_by_load(route), [(load.rows_id, load) for load in loads]
    elif column:
        held, marks = _rows_by_path(route, column), [(load.rows_path, load) for load in loads]
    else:
        held, marks = {None: whole or 0}, [(None, load) for load in loads]
    expected: Counter[Any] = Counter()
    for mark, load in marks:
        expected[mark] += load.rows
    # Only of these two kinds of table is every row known to come from this stream.
    is_all_ours = not shared and (shape.created or route.fitter.sink.mode == "replace")
    cause = " (post_sql may have changed them)" if stream.sink.post_sql else ""
    for mark, load in dict(marks).items():
        if mark is None:
            continue
        there = held.pop(mark, 0)
        # Rows that no path identifies may lie under any.
        exact = shape.has_file_column or not (shared or expected[None])
        counts = f"the ledger counts {expected[mark]:,} of its rows, and table {stream.table} has {there:,}"
        if there < expected[mark] and route.discovery.matches(load.path):
            fix = f"`lakeload backfill {route.name} --path PATH` loads it again"
            yield Discrepancy(Fault.ROWS_MISSING, load.path, f"{counts}{cause}; {fix}")
        elif there > expected[mark] and exact and route.discovery.matches(load.path):
            yield Discrepancy(Fault.ROWS_EXTRA, load.path, counts + cause)
        elif there > expected[mark] and not exact:
            held[None] = held.get(None, 0) + there - expected[mark]
    if (surplus := sum(held.values()) - expected[None]) < 0:
        message = f"table {stream.table} lacks {-surplus:,} of the rows that were loaded{cause}"
        yield Discrepancy(Fault.ROWS_MISSING, None, message)
    elif surplus and is_all_ours:
        message = f"no loaded file accounts for {surplus:,} of the rows in table {stream.table}{cause}"
        yield Discrepancy(Fault.ROWS_EXTRA, None, message)


def _missing_keys(route: Route, shape: Shape) -> Iterator[Discrepancy]:
    assert shape.table is not None
    database, detector, key = route.database, route.detector(shape), route.fitter.key(shape)
    columns = [column for column in shape.table.columns if column.name in key]
    names = [column.name for column in columns]
    same_key = database.same_key(key, "t", "s")
    absent = f"NOT EXISTS (SELECT 1 FROM {database.quote(shape.table.name)} t WHERE {same_key})"
    for pack in packed(route.discovery.files()):
        entries = route.ledger.entries([file.path for file in pack])
        versions = {(each.path, each.etag) for each in entries.values() if each.status is Status.LOADED}
        for source in fetch(route.lake, [file for file in pack if (file.path, file.etag) in versions]):
            if isinstance(source, Exception):
                continue  # the audit of the source has met it
            path = source.file.path
            try:
                rows = FileRows(
                    detector.load(source, None, Action.LOADED), source, route.reading(BY_HAND), shape
                )
                batches = (each.batch.select(names) for each in rows.typed(shape) if each.batch.num_rows)
                with database.transaction() as session:
                    staged = database.quote(session.stage(columns, batches))
                    read = session.query(f"SELECT COUNT(*) FROM {staged}")[0][0]
                    distinct = f"SELECT DISTINCT {database.quote_all(key)} FROM {staged} s WHERE {absent}"
                    lacking = session.query(f"SELECT COUNT(*) FROM ({distinct}) k")[0][0]
            except (BadData, Misfit, FileChanged, FileUnavailable) as error:
                yield Discrepancy(Fault.FAILED, path, f"its keys could not be read again: {error}")
                continue
            # A row that the database refused was read, but not counted as loaded.
            loaded = entries[path].content
            if lacking > max(read - (loaded.row_count if loaded else 0), 0):
                fix = f"`lakeload backfill {route.name} --path PATH` loads it again"
                message = f"table {route.stream.table} lacks {lacking:,} of its keys; {fix}"
                yield Discrepancy(Fault.ROWS_MISSING, path, message)
