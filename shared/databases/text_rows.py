"""Batches as text for a database, such as the tab-separated rows that PostgreSQL's COPY reads."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

PIECE_BYTES = 2 << 20
_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


def pieces(batch: pa.RecordBatch, size: int = PIECE_BYTES) -> Iterator[pa.RecordBatch]:
    """Cut slices of about `size` bytes, so that an encoded copy of one stays small."""
    rows = max(1, batch.num_rows * size // max(batch.nbytes, 1))
    for start in range(0, batch.num_rows, rows):
        yield batch.slice(start, rows)


def tab_separated(columns: Sequence[pa.Array]) -> memoryview:
    """Write columns as tab-separated rows."""
    fields = [_as_text(column).fill_null("\\N") for column in columns]
    fields[-1] = pc.binary_join_element_wise(fields[-1], "\n", "")
    return contents(pc.binary_join_element_wise(*fields, "\t"))


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_binary(column.type):
        return pc.binary_join_element_wise("\\\\x", hexadecimal(column), "")
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.int8())
    if pa.types.is_string(column.type):
        present = bytes(contents(column))
        for character, escape in _ESCAPES.items():
            if character.encode() in present:
                column = pc.replace_substring(column, character, escape)
    return column.cast(pa.string())


def _offsets(column: pa.Array) -> pa.Array:
    return pa.Array.from_buffers(
        pa.int32(), len(column) + 1, [None, column.buffers()[1]], offset=column.offset
    )


def contents(column: pa.Array) -> memoryview:
    """Give the values of a text or binary column, end to end."""
    offsets = _offsets(column)
    return memoryview(column.buffers()[2] or b"")[offsets[0].as_py() : offsets[-1].as_py()].cast("B")


def hexadecimal(column: pa.Array) -> pa.Array:
    """Spell each binary value as hexadecimal digits."""
    offsets = _offsets(column)
    doubled = pc.multiply(pc.subtract(offsets, offsets[0]), pa.scalar(2, pa.int32()))
    digits = pa.py_buffer(contents(column).hex().encode())
    text = pa.Array.from_buffers(pa.string(), len(column), [None, doubled.buffers()[1], digits])
    return pc.if_else(column.is_valid(), text, None)
