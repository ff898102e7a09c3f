"""Loads a range of a cursor again."""

from collections.abc import Callable

from shared.common.errors import ConfigError, LakeloadError
from shared.databases.base import Session
from shared.sinks.table.cursor_memory import TableMemory
from shared.sinks.table.deletes import delete_rows
from shared.sources.database.cursors import Cursor
from shared.sources.database.ranges import LEAST, MOST, Ranges, span


def asked_range(cursor: Cursor, start: str | None, end: str | None) -> Ranges:
    """Parse the ends of a backfill, both of which are included."""
    asked = span(cursor.parse(start) if start else LEAST, cursor.parse(end, last=True) + 1 if end else MOST)
    if not asked:
        raise ConfigError(f"the range ends at {end}, before its start at {start}")
    return asked


def removal(
    memory: TableMemory, cursor: Cursor, ranges: Ranges
) -> Callable[[Session], Callable[[int], None]]:
    """Give what deletes the range from an append's table, and then checks that no row was lost."""
    stream, table = memory.stream, memory.sink.shape().table
    refusal = f"{stream.pipeline} appends, so a backfill must first remove the range from {stream.table}, but"
    copy = memory.searchable_copy_of(cursor, table)
    if table is None or copy is None:
        raise LakeloadError(f"{refusal} it has no {cursor.name} of the source's type; use mode: upsert")
    if memory.shares_table():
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
