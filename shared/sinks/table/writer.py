"""Typed batches into a sink table, by the sink's mode."""

import itertools
from collections.abc import Iterable, Iterator

import pyarrow as pa

from shared.common.errors import RowsRefused
from shared.databases.base import Session
from shared.engine.units import RunContext
from shared.sinks.table.modes.append import Append
from shared.sinks.table.modes.base import Mode
from shared.sinks.table.modes.replace import Replace
from shared.sinks.table.modes.upsert import Merge
from shared.sinks.table.schema import SchemaEvolution, TableSchema
from shared.sinks.table.sink_table import SinkTable

MODES: frozendict[str, type[Mode]] = frozendict(append=Append, upsert=Merge, replace=Replace)


class TableWriter:
    """Writes one transaction's rows. Make it beforehand: its mode may need a schema change of its own."""

    def __init__(self, sink: SinkTable, evolution: SchemaEvolution, schema: TableSchema) -> None:
        self.mode = MODES[evolution.sink.mode](sink, evolution, schema)
        self.sink, self.schema, self.table = sink, schema, self.mode.table
        self.merge = evolution.sink.traits.merges
        self.mode.prepare()

    def begin(self, session: Session) -> None:
        """Lock the table as the mode needs, and raise LostRace if its columns have changed."""
        self.sink.pin(session, self.schema, alone=self.mode.exclusive)

    def clear(self, session: Session) -> None:
        """Empty the table, if the mode replaces it. Call `guard` once the new rows are written."""
        self.mode.clear(session)

    def write(self, session: Session, batches: Iterable[pa.RecordBatch]) -> int:
        """Write batches, which may differ in their columns, and return how many rows were given."""
        filled = (batch for batch in batches if batch.num_rows)
        runs = itertools.groupby(filled, lambda batch: batch.schema.names)
        return sum(self.mode.write(session, alike) for _, alike in runs)

    def guard(self, run: RunContext, written: int) -> None:
        """Raise TooFewRows if too few rows take the place of those that `clear` removed."""
        self.mode.guard(run, written)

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
