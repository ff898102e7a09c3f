"""A source's rows, typed for the table that takes them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa

from shared.common.columns import Column, ColumnType, Kind, parse_type
from shared.common.errors import BadData, BadRow
from shared.config.reading import ReadOptions
from shared.sinks.table.schema import SchemaEvolution, TableSchema
from shared.sinks.table.sink_table import SinkTable
from shared.sources.database.relation import Relation
from shared.storage.base import LakeFile
from shared.transform.extra_columns import Extras
from shared.transform.stage import Transform, database_records


class RowTyping:
    """Changes the table where a database source's columns need it, and types the rows for it."""

    def __init__(self, relation: Relation, sink: SinkTable, columns: Sequence[Column], run_id: str) -> None:
        self.relation, extras = relation, Extras(relation.pipeline.extra_columns)
        self.types = {column.name: column.type for column in columns if column.name not in extras.columns}
        before = sink.shape()
        existing = {
            name: column.type
            for name in extras.columns
            if before.table and (column := before.table.column(name))
        }
        constants = extras.values(LakeFile("", 0, datetime.now(UTC), ""), run_id, existing)
        types = self.types | {
            field.name: extras.declared.get(field.name)
            or parse_type("timestamptz" if pa.types.is_timestamp(field.type) else "text")
            for field, _ in constants
        }
        self.evolution = self._evolution(sink, before, types)
        wanted = self.evolution.fit(before, types)
        self.evolution.targets(wanted, types)  # rows that cannot go in must not change the table
        self.shape = sink.alter(before, wanted)
        self.targets = self.evolution.targets(self.shape, types)
        self.transform = Transform(
            ReadOptions(assume_timezone=relation.source.assume_timezone),
            constants,
            enforced=self.types if relation.database.enforces_types else {},
        )

    def _evolution(
        self, sink: SinkTable, schema: TableSchema, types: dict[str, ColumnType]
    ) -> SchemaEvolution:
        options, key = sink.stream.sink, self.relation.key
        cursor = (self.relation.source.cursor or "").casefold()
        # An append keeps each version of a row, unless a row has only one place in the cursor's order.
        keyed = not options.traits.adds or cursor in map(str.casefold, key)
        declared = {name: type for name, type in types.items() if type.kind is not Kind.UNKNOWN}
        evolution = SchemaEvolution(sink.database, sink.stream.table, options, declared, key if keyed else ())
        copied = next((name for name in self.types if name.casefold() == cursor), None)
        if options.traits.merges and not options.order_by and copied:
            matched = options.key or (schema.table and schema.table.key) or key
            repeats = not key or set(map(str.casefold, matched)) != set(map(str.casefold, key))
            if repeats and (schema.table is None or evolution.column(schema.table, copied)):
                return replace(evolution, sink=options.model_copy(update={"order_by": (copied,)}))
        return evolution

    def typed(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Transform the batches, and raise BadData at the first row that does not fit."""
        for batch in batches:
            records = self.transform.extend(database_records(batch, self.types))
            typed = self.transform.convert(records, self.targets)
            if typed.bad:
                raise self._refusal(batch, typed.bad[0])
            yield typed.batch

    def _refusal(self, batch: pa.RecordBatch, bad: BadRow) -> BadData:
        wanted = [name.casefold() for name in (*self.relation.key, self.relation.source.cursor or "")]
        copied = {target.source for target in self.targets}  # a key may have been left out
        names = [name for name in batch.schema.names if name.casefold() in wanted and name in copied]
        place = ", ".join(f"{name} {batch.column(name)[bad.line or 0]}" for name in names)
        return BadData(
            f"{f'the row with {place}' if place else 'a row'} of {self.relation.label} does not fit "
            f"{self.evolution.name}: {replace(bad, line=None)}. Correct the row or the table's column",
            summary=f"a row does not fit column {bad.column!r} of {self.evolution.name}",
        )
