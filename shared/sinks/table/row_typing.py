"""A source's rows, typed for the table that takes them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import pyarrow as pa

from shared.common.columns import Column, ColumnType, Kind, parse_type
from shared.common.errors import BadData, BadRow
from shared.config.reading import ReadOptions
from shared.formats import records
from shared.sinks.table.schema import SchemaEvolution, TableSchema
from shared.sinks.table.sink_table import SinkTable
from shared.sources.database.relation import Relation
from shared.storage.base import LakeFile
from shared.transform.extra_columns import Extras
from shared.values.convert import Target, convert

_ORIGINS = {Kind.TEXT: records.LITERAL, Kind.JSON: records.JSON}


class RowTyping:
    """Making one changes the table where the columns need it."""

    def __init__(self, relation: Relation, sink: SinkTable, columns: Sequence[Column], run_id: str) -> None:
        self.relation, extras = relation, Extras(relation.pipeline.extra_columns)
        self.types = {column.name: column.type for column in columns if column.name not in extras.columns}
        before = sink.shape()
        existing = {
            name: column.type
            for name in extras.columns
            if before.table and (column := before.table.column(name))
        }
        self.extras = extras.values(LakeFile("", 0, datetime.now(UTC), ""), run_id, existing)
        types = self.types | {
            field.name: extras.declared.get(field.name)
            or parse_type("timestamptz" if pa.types.is_timestamp(field.type) else "text")
            for field, _ in self.extras
        }
        self.evolution = self._fitter(sink, before, types)
        wanted = self.evolution.fit(before, types)
        self.evolution.targets(wanted, types)  # rows that cannot go in must not change the table
        self.shape = sink.alter(before, wanted)
        self.targets = self.evolution.targets(self.shape, types)

    def _fitter(self, sink: SinkTable, shape: TableSchema, types: dict[str, ColumnType]) -> SchemaEvolution:
        options, key = sink.stream.sink, self.relation.key
        cursor = (self.relation.source.cursor or "").casefold()
        # An append keeps each version of a row, unless a row has only one place in the cursor's order.
        keyed = not options.traits.adds or cursor in map(str.casefold, key)
        declared = {name: type for name, type in types.items() if type.kind is not Kind.UNKNOWN}
        evolution = SchemaEvolution(sink.database, sink.stream.table, options, declared, key if keyed else ())
        copied = next((name for name in self.types if name.casefold() == cursor), None)
        if options.traits.merges and not options.order_by and copied:
            matched = options.key or (shape.table and shape.table.key) or key
            repeats = not key or set(map(str.casefold, matched)) != set(map(str.casefold, key))
            if repeats and (shape.table is None or evolution.column(shape.table, copied)):
                return replace(evolution, sink=options.model_copy(update={"order_by": (copied,)}))
        return evolution

    def typed(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        options = ReadOptions(assume_timezone=self.relation.source.assume_timezone)
        for batch in batches:
            same = {
                each.column.name: batch.column(each.source)
                for each in self.targets
                if self._fits(each, batch)
            }
            if rest := [target for target in self.targets if target.column.name not in same]:
                rows = records.Records(self._labelled(batch), list)
                converted = convert(rows, rest, None, options, most_bad=1)
                if converted.bad:
                    raise self._refusal(batch, converted.bad[0])
                same |= dict(zip(converted.batch.schema.names, converted.batch.columns, strict=True))
            yield pa.record_batch({target.column.name: same[target.column.name] for target in self.targets})

    def _fits(self, target: Target, batch: pa.RecordBatch) -> bool:
        """Whether the source has held these values to the very same type already."""
        type = target.column.type
        return (
            self.types.get(target.source) == type
            and self.relation.database.dialect != "sqlite"
            and (type.kind is not Kind.DECIMAL or type.precision is not None)
            and (target.column.nullable or not batch.column(target.source).null_count)
        )

    def _labelled(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        batch = batch.select(list(self.types))
        fields = [
            field.with_metadata(_ORIGINS.get(self.types[field.name].kind, records.PLAIN))
            for field in batch.schema
        ]
        constants = [pa.repeat(value, len(batch)) for _, value in self.extras]
        schema = pa.schema([*fields, *(field for field, _ in self.extras)])
        return pa.RecordBatch.from_arrays([*batch.columns, *constants], schema=schema)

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
