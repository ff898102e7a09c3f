"""Typed batches into drafts."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import Column, ColumnType, Kind
from shared.common.errors import BadData, BadRow
from shared.config.reading import ReadOptions
from shared.databases.text_rows import hexadecimal
from shared.formats.records import Records, lines_from
from shared.formats.writing import ROW_GROUP_BYTES, FileWriter
from shared.storage.base import LakeFile
from shared.storage.writer import Draft, Sealed
from shared.transform.extra_columns import Extras
from shared.values.arrays import Faults
from shared.values.arrow_types import arrow_type
from shared.values.convert import Target, convert
from shared.values.native import as_text

type Constants = list[tuple[str, pa.Scalar]]


def stored_type(type: ColumnType) -> pa.DataType:
    # Not text, which would clash with the later file that shows the column's type.
    return pa.null() if type.kind is Kind.UNKNOWN else arrow_type(type)


def constants_of(extras: Extras, file: LakeFile, run_id: str) -> Constants:
    """The values of `extra_columns`, in their declared types."""
    constants = []
    for field, value in extras.values(file, run_id, {}):
        if type := extras.declared.get(field.name):
            one = Records(pa.record_batch([pa.repeat(value, 1)], pa.schema([field])), lines_from([1]))
            typed = convert(one, [Target(Column(field.name, type), field.name, False)], None, ReadOptions())
            if typed.bad:
                raise BadData(BadRow(typed.bad[0].reason, column=field.name))
            value = typed.batch.column(0)[0]
        constants.append((field.name, value))
    return constants


class Encoder:
    """One file of the lake, while it is written."""

    def __init__(
        self, draft: Draft, format: str, schema: pa.Schema, constants: Constants, group: int = ROW_GROUP_BYTES
    ) -> None:
        self.draft, self._schema, self._constants, self._is_csv = draft, schema, constants, format == "csv"
        for name, _ in constants:
            if name.casefold() in map(str.casefold, schema.names):
                raise BadData(BadRow("extra_columns has this name too; rename one of them", column=name))
        stored = self._prepared(pa.RecordBatch.from_pylist([], schema)).schema
        self.writer = FileWriter(draft, "csv" if self._is_csv else "parquet", stored, group)

    def write(self, batch: pa.RecordBatch) -> None:
        self.writer.write(self._prepared(batch))

    def seal(self) -> Sealed:
        self.writer.close()
        return self.draft.seal()

    def _prepared(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = [_as(batch.column(field.name), field.type) for field in self._schema]
        columns += [pa.repeat(value, batch.num_rows) for _, value in self._constants]
        names = [*self._schema.names, *(name for name, _ in self._constants)]
        return pa.record_batch(list(map(_for_csv, columns)) if self._is_csv else columns, names)


@contextmanager
def encoding(
    draft: Draft, format: str, schema: pa.Schema, constants: Constants, group: int = ROW_GROUP_BYTES
) -> Iterator[Encoder]:
    """A fault within the block discards the draft."""
    with discarding(draft):
        encoder = Encoder(draft, format, schema, constants, group)
        try:
            yield encoder
        except BaseException:
            encoder.writer.abandon()
            raise


@contextmanager
def discarding(draft: Draft) -> Iterator[None]:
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
