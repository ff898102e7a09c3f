"""Checking a table against its source, and loading a range of it again."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from shared.columns import Kind
from shared.control.clock import utc_now
from shared.databases.base import Result, Session
from shared.databases.tables import Table, TableName
from shared.errors import ConfigError, LakeloadError
from shared.loads.rows.cursor_source import CursorSource
from shared.loads.rows.cursors import Cursor, microseconds
from shared.loads.rows.memory import Tally
from shared.loads.rows.ranges import LEAST, MOST, Ranges, common, span, within
from shared.loads.tables.own_tables import STREAMS
from shared.loads.tables.partitions import Removed, removed_by_retain
from shared.loads.units import RunContext, Totals

if TYPE_CHECKING:
    from shared.loads.rows.loader import RowLoader

_SCATTER = 0x9E3779B97F4A7C15  # odd, so a product gives its position back
_SHOWN = 5


def source_with_range(loader: "RowLoader") -> CursorSource:
    if not isinstance(loader.source, CursorSource):
        name = loader.relation.name
        raise ConfigError(
            f"{name} has no cursor, so it has no range to reload; run it, or move a dated query back with "
            f"`lakeload state {name} --set TIME`"
        )
    return loader.source


def backfill(loader: "RowLoader", start: str | None, end: str | None, run: RunContext) -> Totals:
    source, name, seen = source_with_range(loader), loader.relation.name, loader.stream.read()
    if not (seen and seen.state):
        raise LakeloadError(f"{name} has loaded nothing yet; run it first")
    reader = source.reader(seen.state)
    cursor = reader.cursor
    asked = span(cursor.parse(start) if start else LEAST, cursor.parse(end, last=True) + 1 if end else MOST)
    if not asked:
        raise ConfigError(f"the range ends at {end}, before its start at {start}")
    ranges = common(asked, source.progress(seen.state, cursor).covered)  # the next run brings the rest
    make_way = None if loader.stream.sink.mode == "upsert" else _removal(loader, cursor, ranges)
    with source.read_again(seen.state, reader, ranges) as part:
        return loader.commit(part, seen, run, make_way)


def _removal(
    loader: "RowLoader", cursor: Cursor, ranges: Ranges
) -> Callable[[Session], Callable[[int], None]]:
    stream, table = loader.stream, loader.sink.shape().table
    refusal = f"{stream.pipeline} appends, so a backfill must first remove the range from {stream.table}, but"
    copy = _copy_of(loader, cursor, table) if table else None
    if table is None or copy is None or (copy.type.kind is Kind.TEXT and stream.database.dialect != "sqlite"):
        raise LakeloadError(f"{refusal} it has no {cursor.name} of the source's type; use mode: upsert")
    if _is_shared(loader):
        raise LakeloadError(f"{refusal} other pipelines load that table too; use mode: upsert")

    def remove(session: Session) -> Callable[[int], None]:
        condition, parameters = copy.condition(stream.database, ranges)
        removed = session.execute(
            f"DELETE FROM {stream.database.quote(table.name)} WHERE {condition}", parameters
        )

        def check(written: int) -> None:
            if written < removed:
                raise LakeloadError(
                    f"{refusal} it has {removed:,} rows there, and the source only {written:,}. Nothing was "
                    "changed; if those rows may go, delete them yourself and backfill again"
                )

        return check

    return remove


def _copy_of(loader: "RowLoader", cursor: Cursor, table: Table) -> Cursor | None:
    """The table's column for the cursor, if its values have the same positions."""
    column = table.column(loader.stream.database.column_name(cursor.name))
    if column is None:
        return None
    copy = Cursor(column.name, column.type)
    shifted = {copy.type.kind, cursor.type.kind} == {Kind.TIMESTAMP, Kind.TIMESTAMPTZ}
    return copy if copy.is_time == cursor.is_time and not shifted else None


def _is_shared(loader: "RowLoader") -> bool:
    stream = loader.stream
    with stream.database.transaction(read_only=True) as session:
        others = "table_key = ? AND stream <> ?"
        return bool(stream.own.select(session, STREAMS, others, [stream.table_key, stream.id]))


def audit(loader: "RowLoader") -> list[str]:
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
    if (copy := _copy_of(loader, cursor, table)) is None:
        return [f"table {stream.table} has no {cursor.name} of the source's type, so it cannot be compared"]
    first = source.progress(None, cursor).floor
    ranges = common(source.progress(state, cursor).covered, span(first))
    with reader.rows(ranges) as result:
        wanted, there = _tally(cursor, _retained(result, removed), ranges)
    names = database.quote_all({copy.name, removed.column if removed else copy.name})
    with database.read(f"SELECT {names} FROM {database.quote(table.name)}") as result:
        held, here = _tally(copy, _retained(result, removed), ranges)
    # An upsert holds a changed row under its old value until the next run; and others may load the table.
    extras_count = stream.sink.mode == "append" and not _is_shared(loader)
    if (counts := there.minus(here)) is None:
        same_rows = wanted == held or (wanted < held and not extras_count)
        sizes = f"up to the watermark, the source has {wanted:,} rows and table {stream.table} has {held:,}"
        return [f"{sizes}, and they differ in many values of {cursor.name}" if same_rows else sizes]
    differences = [(+counts, f"of the source's rows up to the watermark, table {stream.table} lacks")]
    if extras_count:
        differences.append(
            (-counts, f"of the rows in table {stream.table}, the source no longer has, or has once,")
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


def _tally(cursor: Cursor, batches: Iterable[pa.RecordBatch], ranges: Ranges) -> tuple[int, Tally]:
    count, tally = 0, Tally()
    for batch in batches:
        positions = cursor.positions(batch.column(cursor.name))
        positions = positions.filter(within(positions, ranges)).cast(pa.uint64(), safe=False)
        tally.add(pc.multiply(positions, pa.scalar(_SCATTER, pa.uint64())))
        count += len(positions)
    return count, tally


def _listed(cursor: Cursor, found: Counter[int]) -> str:
    positions = sorted((each * pow(_SCATTER, -1, 2**64) + 2**63) % 2**64 - 2**63 for each in found)
    values = ", ".join(map(cursor.text, positions[:_SHOWN])) + (", …" if len(positions) > _SHOWN else "")
    return f"{found.total():,}, with {cursor.name} {values}"


def _audit_whole(loader: "RowLoader", table: Table, removed: Removed | None) -> list[str]:
    stream = loader.stream
    with loader.source.read(None, loader.source.bound(utc_now())) as part:
        wanted = sum(map(len, _retained(Result(part.columns, part.batches), removed)))
    with stream.database.transaction(read_only=True) as session:
        held = session.query(f"SELECT COUNT(*) FROM {stream.database.quote(table.name)}")[0][0]
    differs = held != wanted if stream.sink.mode == "replace" and not removed else held < wanted
    return [f"the source has {wanted:,} rows now, and table {stream.table} has {held:,}"] if differs else []
