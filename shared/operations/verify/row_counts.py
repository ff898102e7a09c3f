"""Compares a table with its source's rows."""

from collections import Counter
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from shared.control.clock import utc_now
from shared.databases.base import Result
from shared.databases.tables import Table, TableName
from shared.loads.rows.cursor_source import CursorSource
from shared.loads.rows.cursors import Cursor, microseconds
from shared.loads.rows.ranges import Ranges, common, span, within
from shared.loads.tables.partitions import Removed, removed_by_retain
lazy from shared.loads.rows.loader import RowLoader

_SHOWN = 5


def row_differences(loader: RowLoader) -> list[str]:
    source, stream, state = loader.source, loader.stream, loader.state()
    table, database = loader.sink.shape().table, stream.database
    if state is None or table is None:
        return []
    with database.transaction(read_only=True) as session:
        removed = removed_by_retain(stream, session)
    if not isinstance(source, CursorSource):
        return [] if loader.relation.source.is_dated else _audit_whole(loader, table, removed)
    reader = source.reader(state)
    cursor = reader.cursor
    if (copy := loader.copy_of(cursor, table)) is None:
        return [f"table {stream.table} has no {cursor.name} of the source's type, so it cannot be compared"]
    first = source.progress(None, cursor).floor
    ranges = common(source.progress(state, cursor).covered, span(first))
    with reader.rows(ranges) as result:
        there = _tally(cursor, _retained(result, removed), ranges)
    names = database.quote_all({copy.name, removed.column if removed else copy.name})
    with database.read(f"SELECT {names} FROM {database.quote(table.name)}") as result:
        here = _tally(copy, _retained(result, removed), ranges)
    # An upsert holds a changed row under its old value until the next run; and others may load the table.
    extras_count = stream.sink.mode == "append" and not loader.shares_table()
    differences = [(there - here, f"of the source's rows up to the watermark, table {stream.table} lacks")]
    if extras_count:
        differences.append(
            (here - there, f"of the rows in table {stream.table}, the source no longer has, or has once,")
        )
    return [f"{words} {_listed(cursor, found)}" for found, words in differences if found]


def _retained(result: Result, removed: Removed | None) -> Iterator[pa.RecordBatch]:
    """Without the rows that are old enough to have left the table through `retain`."""
    column = removed and Table(TableName(""), result.columns).column(removed.column)
    for batch in result.batches:
        if removed and column:
            dates = Cursor(column.name, column.type).positions(batch.column(column.name))
            batch = batch.filter(pc.greater_equal(dates, microseconds(removed.before)).fill_null(True))
        yield batch


def _tally(cursor: Cursor, batches: Iterable[pa.RecordBatch], ranges: Ranges) -> Counter[int]:
    counts: Counter[int] = Counter()
    for batch in batches:
        positions = cursor.positions(batch.column(cursor.name))
        counts.update(positions.filter(within(positions, ranges)).to_pylist())
    return counts


def _listed(cursor: Cursor, found: Counter[int]) -> str:
    positions = sorted(found)
    values = ", ".join(map(cursor.text, positions[:_SHOWN])) + (", …" if len(positions) > _SHOWN else "")
    return f"{found.total():,}, with {cursor.name} {values}"


def _audit_whole(loader: RowLoader, table: Table, removed: Removed | None) -> list[str]:
    stream = loader.stream
    with loader.source.read(None, loader.source.bound(utc_now())) as part:
        wanted = sum(map(len, _retained(Result(part.columns, part.batches), removed)))
    with stream.database.transaction(read_only=True) as session:
        held = session.query(f"SELECT COUNT(*) FROM {stream.database.quote(table.name)}")[0][0]
    differs = held != wanted if stream.sink.mode == "replace" and not removed else held < wanted
    return [f"the source has {wanted:,} rows now, and table {stream.table} has {held:,}"] if differs else []
