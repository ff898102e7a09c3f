"""Keeps a cursor's chunks in lakeload_tables, where they commit with the rows and the state."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import override

from shared.common.columns import Kind
from shared.common.identifiers import text_hash
from shared.databases.base import Result, Session
from shared.databases.tables import Table
from shared.sinks.table.own_tables import STREAMS, TABLES, chunks, marks
from shared.sinks.table.sink_table import SinkTable
from shared.sinks.table.streams import seen_rows_name
from shared.sources.database.chunks import SinkMemory, chunk_names
from shared.sources.database.cursors import Cursor
from shared.sources.database.ranges import Ranges, coarse, within
from shared.sources.database.source import State


class TableMemory(SinkMemory):
    """Answers for a table sink."""

    def __init__(self, sink: SinkTable) -> None:
        self.sink, self.stream, self.database = sink, sink.stream, sink.database

    @override
    def state(self) -> State | None:
        seen = self.stream.read()
        return (seen and seen.state) or None

    def _key(self, name: str) -> str:
        return text_hash(self.stream.id, "chunk", name)

    @override
    def chunk(self, name: str) -> str | None:
        with self.database.transaction(read_only=True) as session:
            record = self.stream.own.read_record(session, self._key(name))
        return record["data"] if record else None

    def write(self, session: Session, old: State | None, new: State | None, added: Mapping[str, str]) -> None:
        """Adds the new state's chunks, and deletes those that only the old one needs."""
        own, label = self.stream.own, seen_rows_name(self.stream.id)
        for name, data in added.items():
            own.write_record(session, self._key(name), label, {"data": data})
        for keys in chunks([self._key(name) for name in chunk_names(old) - chunk_names(new)]):
            session.execute(f"DELETE FROM {own.name(TABLES)} WHERE table_key IN ({marks(keys)})", keys)

    def copy_of(self, cursor: Cursor, table: Table) -> Cursor | None:
        """Gives the table's column for the cursor, if its values have the same positions."""
        column = table.column(self.database.column_name(cursor.name))
        if column is None:
            return None
        copy = Cursor(column.name, column.type)
        shifted = {copy.type.kind, cursor.type.kind} == {Kind.TIMESTAMP, Kind.TIMESTAMPTZ}
        return copy if copy.is_time == cursor.is_time and not shifted else None

    def searchable_copy_of(self, cursor: Cursor, table: Table | None) -> Cursor | None:
        """Gives that column, if the database can also pick ranges of it."""
        copy = self.copy_of(cursor, table) if table else None
        return copy if copy and copy.is_usable_in(self.database) else None

    def shares_table(self) -> bool:
        """Tells whether another stream loads the table."""
        stream = self.stream
        with self.database.transaction(read_only=True) as session:
            others = "table_key = ? AND stream <> ?"
            return bool(stream.own.select(session, STREAMS, others, [stream.table_key, stream.id]))

    @contextmanager
    @override
    def copied_rows(
        self, cursor: Cursor, ranges: Ranges, nulls: bool
    ) -> Iterator[tuple[Cursor, Result] | None]:
        table = self.sink.shape().table
        copy = self.searchable_copy_of(cursor, table)
        if table is None or copy is None or self.shares_table():
            yield None
            return
        condition, parameters = copy.condition(self.database, coarse(ranges), nulls=nulls)
        select = f"SELECT * FROM {self.database.quote(table.name)} WHERE {condition}"
        with self.database.read(select, parameters) as result:
            batches = (
                batch.filter(within(copy.positions(batch.column(copy.name)), ranges, nulls=nulls))
                for batch in result.batches
            )
            yield copy, replace(result, batches=batches)
