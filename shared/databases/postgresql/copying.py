"""Rows into PostgreSQL by COPY."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pgpq import ArrowToPostgresBinaryEncoder

from shared.databases.postgresql import types
from shared.databases.text_rows import pieces, tab_separated
from shared.values.arrow_types import arrow_type

PIECE_BYTES = 1 << 20
_LONG_ROW = 500  # bytes on average, from which some rows pass the 2 KB at which the server compresses
# Several times quicker than pglz. A method that was set for the server or the column still holds.
_PREFER_LZ4 = (
    "SELECT set_config(name, 'lz4', true) FROM pg_settings "
    "WHERE name = 'default_toast_compression' AND source = 'default' AND 'lz4' = ANY (enumvals)"
)


def copy_rows(
    cursor: Any, target: str, oids: Sequence[int], schema: pa.Schema, batches: Iterable[Any]
) -> int:
    """Copy one or more batches of one schema into `target`, whose columns really have the types `oids`."""
    binary = all(map(_encodes_exactly, schema.types, oids, strict=True))
    encode = _binary if binary else _text
    total, rest = 0, iter(batches)
    first = next(rest)
    if first.get_total_buffer_size() > _LONG_ROW * first.num_rows:
        cursor.execute(_PREFER_LZ4)

    def slices() -> Iterator[pa.RecordBatch]:
        nonlocal total
        for batch in chain([first], rest):
            total += batch.num_rows
            yield from pieces(batch, PIECE_BYTES)

    with cursor.copy(f"COPY {target} FROM STDIN{' (FORMAT binary)' if binary else ''}") as copy:
        for data in encode(schema, oids, slices()):
            copy.write(data)
    return total


def _encodes_exactly(type: pa.DataType, oid: int) -> bool:
    """The binary format names no types: the server would read a bigint's bytes as a timestamp."""
    if oid == types.NUMERIC:
        return pa.types.is_decimal128(type) and type.scale >= 0
    return types.is_modelled(oid) and oid != types.UUID and type == arrow_type(types.column_type(oid))


def _binary(schema: pa.Schema, oids: Sequence[int], batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    encoder = ArrowToPostgresBinaryEncoder(schema)
    yield encoder.write_header()
    for batch in batches:
        for place in (place for place, oid in enumerate(oids) if oid == types.JSONB):
            versioned = pc.binary_join_element_wise("\x01", batch.column(place), "")
            batch = batch.set_column(place, schema.field(place), versioned)
        yield encoder.write_batch(batch)
    yield encoder.finish()


def _text(schema: pa.Schema, oids: Sequence[int], batches: Iterable[pa.RecordBatch]) -> Iterator[memoryview]:
    for batch in batches:
        yield tab_separated(batch.columns)
