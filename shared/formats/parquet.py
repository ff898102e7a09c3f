"""Parquet, in its own types. Nested values become JSON text."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shared.common.errors import BadData
from shared.config.reading import ReadOptions
from shared.formats.limits import BATCH_BYTES, MAX_NESTING, MB
from shared.formats.naming import choose_columns, lacking_skipped
from shared.formats.records import JSON, LITERAL, PLAIN, Records, lines_from

_FIRST_ROWS = 1024  # the size of these sets the size of the next batch
_MOST_ROWS = 65_536
_BUFFERED_BYTES = 32 * MB  # over all columns, whatever the size of a row group

_encode = msgspec.json.Encoder(decimal_format="number").encode


def read_parquet(stream: BinaryIO, options: ReadOptions) -> Iterator[Records]:
    """Read Parquet as batches in its own types, with nested values as JSON text."""
    if not stream.seek(0, io.SEEK_END):
        return
    try:
        yield from _read(pa.py_buffer(stream.getvalue()) if type(stream) is io.BytesIO else stream, options)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
            raise  # the stream's; Arrow's own have no number
        cause = str(error).strip().splitlines()[0]
        raise BadData(f"the file is cut short, damaged or not Parquet; check `format` ({cause})") from None


def _open(source: Any, int96_unit: str, metadata: pq.FileMetaData) -> pq.ParquetFile:
    large = any(
        metadata.row_group(n).total_byte_size > _BUFFERED_BYTES for n in range(metadata.num_row_groups)
    )
    return pq.ParquetFile(
        source,
        metadata=metadata,
        buffer_size=_BUFFERED_BYTES // max(metadata.num_columns, 8) if large else 0,
        pre_buffer=False,  # it reads on other threads, and keeps every row group
        coerce_int96_timestamp_unit=int96_unit,
        page_checksum_verification=True,
    )


def _read(source: Any, options: ReadOptions) -> Iterator[Records]:
    metadata = pq.ParquetFile(source).metadata
    file = _open(source, "us", metadata)
    schema = file.schema_arrow
    chosen = {schema.names[one.position]: one.name for one in choose_columns(schema.names, options)}
    int96 = [leaf.path for leaf in file.schema if leaf.physical_type == "INT96" and leaf.path in chosen]
    files = [(file, list(chosen))] + ([(_open(source, "ns", metadata), int96)] if int96 else [])
    readers = [one.iter_batches(_FIRST_ROWS, columns=names, use_threads=False) for one, names in files]
    batches = zip(*readers, strict=True) if metadata.num_rows else [(pa.RecordBatch.from_pylist([], schema),)]
    row, facts = 1, {"row groups": str(metadata.num_row_groups)}
    lacks = lacking_skipped(schema.names, options)
    for batch, *nanoseconds in batches:
        fields, columns = [], []
        for source_name, name in chosen.items():
            if nanoseconds and source_name in int96:
                column, meaning = _exact_int96(batch[source_name], nanoseconds[0][source_name])
            else:
                column, meaning = _flat(batch[source_name], name)
            fields.append(pa.field(name, column.type, metadata=meaning))
            columns.append(column)
        flat = pa.RecordBatch.from_arrays(columns, schema=pa.schema(fields))
        yield Records(flat, lines_from(range(row, row + len(batch))), (), facts, lacks=lacks)
        row += len(batch)
        for one, _ in files:
            one.reader.set_batch_size(min(_MOST_ROWS, 1 + len(batch) * BATCH_BYTES // max(flat.nbytes, 1)))


def _flat(column: pa.Array, name: str) -> tuple[pa.Array, dict[bytes, bytes] | None]:
    type = column.type
    if pa.types.is_dictionary(type):
        return _flat(column.dictionary_decode(), name)
    if isinstance(type, pa.UuidType):
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string()), LITERAL
    if isinstance(type, pa.BaseExtensionType):
        storage, meaning = _flat(column.storage, name)
        return storage, JSON if isinstance(type, pa.JsonType) else meaning
    if pa.types.is_nested(type):
        return _json_text(column, name), JSON
    if type in (pa.string(), pa.large_string(), pa.string_view()):
        column.validate(full=True)  # a writer may have stored any bytes
        return column.cast(pa.string()), LITERAL
    if type in (pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(type):
        return column.cast(pa.binary()), None
    return column, None


def _exact_int96(micro: pa.Array, nano: pa.Array) -> tuple[pa.Array, dict[bytes, bytes] | None]:
    """Data Factory's and Spark's timestamps. Microseconds lose digits; nanoseconds wrap round after 2262."""
    rest = pc.subtract(nano.cast(pa.int64()), pc.multiply(micro.cast(pa.int64()), 1000))
    if not pc.max(rest).as_py():
        return micro, None
    digits = pc.utf8_rtrim(pc.utf8_lpad(rest.cast(pa.string()), 3, "0"), "0")
    return pc.binary_join_element_wise(micro.cast(pa.string()), digits, ""), PLAIN


def _json_text(column: pa.Array, name: str) -> pa.Array:
    try:
        values = column.cast(_spelled(column.type, name, 1)).to_pylist(maps_as_pydicts="strict")
        return pa.array([None if value is None else _encode(value) for value in values], pa.string())
    except (KeyError, TypeError, ValueError) as error:
        reason = f"column {name!r} cannot be written as JSON ({error}); leave it out with `columns`"
        raise BadData(reason) from None


def _spelled(type: pa.DataType, name: str, depth: int) -> pa.DataType:
    """The type with text for its times, which Python cannot hold to the nanosecond, and for a map's keys."""
    if pa.types.is_nested(type) and depth > MAX_NESTING:
        raise BadData(f"column {name!r} is nested deeper than the limit of {MAX_NESTING}")
    if pa.types.is_struct(type):
        return pa.struct([field.with_type(_spelled(field.type, name, depth + 1)) for field in type])
    if pa.types.is_map(type):
        return pa.map_(pa.string(), _spelled(type.item_type, name, depth + 1))
    if pa.types.is_nested(type):
        return pa.large_list(_spelled(type.value_type, name, depth + 1))
    return pa.string() if pa.types.is_timestamp(type) or pa.types.is_time(type) else type
