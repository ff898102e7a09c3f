"""Loads a range of a cursor again."""

from collections.abc import Callable

from shared.common.errors import ConfigError, LakeloadError
from shared.databases.base import Session
from shared.engine.units import RunContext, Totals
from shared.sinks.table.deletes import delete_rows
from shared.sources.database.cursor_source import CursorSource
from shared.sources.database.cursors import Cursor
from shared.sources.database.ranges import LEAST, MOST, Ranges, common, span
from shared.sources.database.source import RowSource
lazy from shared.sinks.table.row_target import RowLoader


def source_with_range(source: RowSource) -> CursorSource:
    if isinstance(source, CursorSource):
        return source
    name = source.relation.name
    instead = (
        f"move its window back with `lakeload state {name} --set TIME`"
        if source.relation.source.is_dated
        else f"`lakeload run {name}` copies all of it"
    )
    raise ConfigError(f"{name} has no cursor, so it has no range; {instead}")


def backfill(loader: RowLoader, start: str | None, end: str | None, run: RunContext) -> Totals:
    source, name, seen = source_with_range(loader.source), loader.relation.name, loader.stream.read()
    if not (seen and seen.state):
        raise LakeloadError(f"{name} has loaded nothing yet; run it first")
    reader = source.reader(seen.state)
    cursor = reader.cursor
    asked = span(cursor.parse(start) if start else LEAST, cursor.parse(end, last=True) + 1 if end else MOST)
    if not asked:
        raise ConfigError(f"the range ends at {end}, before its start at {start}")
    ranges = common(asked, source.progress(seen.state, cursor).covered)  # the next run brings the rest
    make_way = None if loader.stream.sink.traits.merges else _removal(loader, cursor, ranges)
    with source.read_again(seen.state, reader, ranges) as part:
        return loader.commit(part, seen, run, make_way)


def _removal(loader: RowLoader, cursor: Cursor, ranges: Ranges) -> Callable[[Session], Callable[[int], None]]:
    stream, table = loader.stream, loader.sink.shape().table
    refusal = f"{stream.pipeline} appends, so a backfill must first remove the range from {stream.table}, but"
    copy = loader.memory.searchable_copy_of(cursor, table)
    if table is None or copy is None:
        raise LakeloadError(f"{refusal} it has no {cursor.name} of the source's type; use mode: upsert")
    if loader.shares_table():
        raise LakeloadError(f"{refusal} other pipelines load that table too; use mode: upsert")

    def remove(session: Session) -> Callable[[int], None]:
        removed = delete_rows(session, table, *copy.condition(stream.database, ranges))

        def check(written: int) -> None:
            if written < removed:
                raise LakeloadError(
                    f"{refusal} it has {removed:,} rows there, and the source only {written:,}. Nothing was "
                    "changed; if those rows may go, delete them yourself and backfill again"
                )

        return check

    return remove
