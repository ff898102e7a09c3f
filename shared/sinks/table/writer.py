"""Typed batches into a sink table, by the sink's mode."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from shared.common.errors import RowsRefused
from shared.databases.base import Session
from shared.sinks.table.modes.upsert import Merge
from shared.sinks.table.schema import SchemaEvolution, TableSchema
from shared.sinks.table.sink_table import SinkTable


class TableWriter:
    """For one transaction. Make it beforehand: it may need a schema change of its own."""

    def __init__(self, sink: SinkTable, evolution: SchemaEvolution, shape: TableSchema) -> None:
        assert shape.table is not None
        self.sink, self.shape, self.table, self.traits = sink, shape, shape.table, evolution.sink.traits
        self.merge = Merge(sink, evolution, shape) if self.traits.merges else None
        self.superseded: Sequence[int] = ()
        if self.merge:
            self.merge.prepare()

    def begin(self, session: Session) -> None:
        self.sink.pin(session, self.shape, alone=not self.traits.adds)

    def write(self, session: Session, batches: Iterable[pa.RecordBatch]) -> int:
        """Return how many rows were given. The batches may differ in their columns."""
        filled = (batch for batch in batches if batch.num_rows)
        count = 0
        for _, alike in itertools.groupby(filled, lambda batch: batch.schema.names):
            if self.merge:
                count += self.merge.write(session, alike, self.superseded)
            else:
                count += session.insert(self.table, alike)
        return count

    def refusals(self, session: Session, batch: pa.RecordBatch, offset: int = 0) -> Iterator[tuple[int, str]]:
        """Write what the database takes of a batch, and yield each other row's index with the reason."""
        try:
            with session.savepoint():
                self.write(session, [batch])
            return
        except RowsRefused as error:
            reason = str(error)
        if batch.num_rows == 1:
            yield offset, reason
            return
        half = batch.num_rows // 2
        yield from self.refusals(session, batch.slice(0, half), offset)
        yield from self.refusals(session, batch.slice(half), offset + half)
