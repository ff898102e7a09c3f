"""Typed batches into drafts."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import ColumnType, Kind
from shared.databases.text_rows import hexadecimal
from shared.formats.writing import ROW_GROUP_BYTES, FileWriter
from shared.storage.writer import Draft, Sealed
from shared.transform.extra_columns import Constants, refuse_taken_names
from shared.transform.stage import Transform, Typed, add_columns
from shared.values.arrays import Faults
from shared.values.arrow_types import arrow_type
from shared.values.native import as_text


def stored_type(type: ColumnType) -> pa.DataType:
    """Give the Arrow type in which a lake's file holds a column."""
    # Not text, which would clash with the later file that shows the column's type.
    return pa.null() if type.kind is Kind.UNKNOWN else arrow_type(type)


class Encoder:
    """Writes one file of the lake."""

    def __init__(
        self, draft: Draft, format: str, schema: pa.Schema, constants: Constants, group: int = ROW_GROUP_BYTES
    ) -> None:
        self.draft, self._is_csv = draft, format == "csv"
        refuse_taken_names([name for name, _ in constants], schema.names, str.casefold)
        self.transform = Transform(steps=[add_columns(constants)])
        empty = self.transform.keep_types(pa.RecordBatch.from_pylist([], schema)).batch
        self._source_names, self._schema = schema.names, empty.schema
        stored = self._prepared(empty).schema
        self.writer = FileWriter(draft, "csv" if self._is_csv else "parquet", stored, group)

    def write(self, batch: pa.RecordBatch) -> None:
        """Transform and write rows that their source has typed."""
        self.encode(self.transform.keep_types(batch.select(self._source_names)))

    def encode(self, rows: Typed) -> None:
        """Write rows that have been through the transform."""
        self.writer.write(self._prepared(rows.batch))

    def seal(self) -> Sealed:
        """Finish the file, so that it can be published."""
        self.writer.close()
        return self.draft.seal()

    def _prepared(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = [_as(batch.column(field.name), field.type) for field in self._schema]
        return pa.record_batch(list(map(_for_csv, columns)) if self._is_csv else columns, self._schema.names)


@contextmanager
def encoding(
    draft: Draft, format: str, schema: pa.Schema, constants: Constants, group: int = ROW_GROUP_BYTES
) -> Iterator[Encoder]:
    """Open an encoder, whose draft is discarded if the block fails."""
    with discarding(draft):
        encoder = Encoder(draft, format, schema, constants, group)
        try:
            yield encoder
        except BaseException:
            encoder.writer.abandon()
            raise


@contextmanager
def discarding(draft: Draft) -> Iterator[None]:
    """Discard the draft if the block fails."""
    try:
        yield
    except BaseException:
        draft.discard()
        raise


def _as(column: pa.Array, type: pa.DataType) -> pa.Array:
    if column.type == type:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), type)
    return as_text(column, Faults()) if pa.types.is_string(type) else column.cast(type)


def _for_csv(column: pa.Array) -> pa.Array:
    if pa.types.is_binary(column.type):
        return pc.binary_join_element_wise("0x", hexadecimal(column), "")
    if pa.types.is_decimal(column.type) and column.type.scale > 6:  # Arrow would write 1E-7
        return as_text(column, Faults())
    return column
