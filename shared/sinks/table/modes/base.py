"""The interface of a write mode."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import pyarrow as pa

from shared.databases.base import Session
from shared.engine.units import RunContext
from shared.sinks.table.schema import SchemaEvolution, TableSchema
from shared.sinks.table.sink_table import SinkTable


class Mode(ABC):
    """Writes one transaction's rows to a table. Its methods are called in the order in which they stand."""

    exclusive = True  # whether other loads of the table must wait for it

    def __init__(self, sink: SinkTable, evolution: SchemaEvolution, schema: TableSchema) -> None:
        assert schema.table is not None
        self.sink, self.schema, self.table = sink, schema, schema.table

    def prepare(self) -> None:
        """Create what the mode needs, before the load's transaction."""

    def clear(self, session: Session) -> None:
        """Remove the rows whose place this commit takes, whatever it holds."""

    def supersede(self, session: Session, loads: Sequence[int]) -> None:
        """Make way for the corrected rows of the files that had these load ids."""

    @abstractmethod
    def write(self, session: Session, batches: Iterable[pa.RecordBatch]) -> int:
        """Write batches that have the same columns, and return how many rows were given."""

    def remove_superseded(self, session: Session) -> bool:
        """Delete what is left of the superseded loads, and tell whether the other files must load again."""
        return False

    def guard(self, run: RunContext, written: int) -> None:
        """Raise TooFewRows if too few rows take the place of those that `clear` removed."""
