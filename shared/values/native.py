"""Columns that a format or a database has typed already."""

from contextlib import suppress
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import INTEGER, TEXT, ColumnType, Kind
from shared.common.errors import BadData
from shared.formats.records import TEXT_KEY
from shared.values.arrays import Faults, among, any_true, lost, map_distinct, only, remainder
from shared.values.date_spelling import DAY, SECOND, Moments
from shared.values.moments import second_digits
from shared.values.texts import to_uuid

_UNIT_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_types = pa.types


def source_column(
    batch: pa.RecordBatch, index: int, null_values: tuple[str, ...]
) -> tuple[pa.Array, bytes | None]:
    """Give a column in Arrow's ordinary layout, and what its format says of it if it is text."""
    values, field = batch.column(index), batch.schema.field(index)
    origin = (field.metadata or {}).get(TEXT_KEY)
    if _types.is_union(values.type):
        return pc.coalesce(*(part for part, _ in source_parts(batch, index, null_values))), b"string"
    return _ordinary(values, field.name, origin, null_values)


def source_parts(
    batch: pa.RecordBatch, index: int, null_values: tuple[str, ...]
) -> list[tuple[pa.Array, bytes | None]]:
    """Give a column as `source_column` does, but in two parts if it mixes numbers and texts."""
    values, name = batch.column(index), batch.schema.field(index).name
    if not _types.is_union(values.type):
        return [source_column(batch, index, null_values)]
    origins = (part.name.encode() or None for part in values.type)
    return [_ordinary(values.field(place), name, origin, null_values) for place, origin in enumerate(origins)]


def _ordinary(
    values: pa.Array, name: str, origin: bytes | None, null_values: tuple[str, ...]
) -> tuple[pa.Array, bytes | None]:
    if _types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if isinstance(values.type, pa.BaseExtensionType) and not isinstance(values.type, pa.UuidType):
        origin = b"json" if isinstance(values.type, pa.JsonType) else origin
        values = values.cast(pa.bool_()) if isinstance(values.type, pa.Bool8Type) else values.storage
    type = values.type
    if _types.is_string(type) or _types.is_large_string(type) or _types.is_string_view(type):
        values = values if _types.is_string(type) else values.cast(pa.string())
        if null_values and origin != b"json":
            values = only(values, pc.invert(among(values, null_values)))
    elif _types.is_large_binary(type) or _types.is_binary_view(type) or _types.is_fixed_size_binary(type):
        values = values.cast(pa.binary())
    elif _types.is_float16(type):
        values = values.cast(pa.float32())
    elif _types.is_decimal(type) and type.bit_width < 128:
        values = values.cast(pa.decimal128(type.precision, type.scale))
    elif _types.is_nested(type) or _types.is_interval(type):
        raise BadData(
            f"column {name!r} has the type {type}, which no table holds; leave it out with `columns`"
        )
    return values, origin


def is_moment(type: pa.DataType) -> bool:
    """Tell whether an Arrow type is a date or a timestamp."""
    return _types.is_timestamp(type) or _types.is_date(type)


def native_type(values: pa.Array) -> ColumnType:
    """Choose the type of a new column for values that are already typed."""
    type = values.type
    if type == pa.uint64():
        return ColumnType(Kind.DECIMAL, precision=20, scale=0)
    if _types.is_integer(type):
        return INTEGER
    if _types.is_floating(type):
        return ColumnType(Kind.FLOAT, bits=type.bit_width)
    if _types.is_decimal(type):
        scale = max(type.scale, 0)
        return ColumnType(Kind.DECIMAL, precision=max(type.precision - type.scale, 0) + scale, scale=scale)
    if _types.is_duration(type):
        return ColumnType(Kind.DECIMAL, precision=38, scale=_UNIT_DIGITS[type.unit])
    if _types.is_timestamp(type) or _types.is_time(type):
        kind = Kind.TIME if _types.is_time(type) else Kind.TIMESTAMPTZ if type.tz else Kind.TIMESTAMP
        digits = second_digits(native_moments(values)) if type.unit == "ns" else 6
        return ColumnType(kind, scale=digits if digits > 6 else None)
    if _types.is_date(type):
        return ColumnType(Kind.DATE)
    kinds = {pa.bool_(): Kind.BOOLEAN, pa.binary(): Kind.BINARY}
    return ColumnType(Kind.UUID) if isinstance(type, pa.UuidType) else ColumnType(kinds.get(type, TEXT.kind))


def native_moments(values: pa.Array) -> Moments:
    """Convert Arrow's dates, times, timestamps or durations to microseconds and spare nanoseconds."""
    type = values.type
    ticks = values.view(pa.int64()) if type.bit_width == 64 else values.view(pa.int32()).cast(pa.int64())
    unit = "ms" if _types.is_date(type) else type.unit
    nanos = None
    if unit == "ns":
        nanos = remainder(ticks, 1000)
        ticks = pc.divide(pc.subtract(ticks, nanos), 1000)
    elif unit != "us":
        factor = DAY if _types.is_date32(type) else SECOND // 10 ** _UNIT_DIGITS[unit]
        # Held short of overflow, but still far past the year 9999, so that the range check refuses it.
        limit = 2**62 // factor
        ticks = pc.min_element_wise(
            pc.max_element_wise(ticks, -limit, skip_nulls=False), limit, skip_nulls=False
        )
        ticks = pc.multiply(ticks, factor)
    zoned = _types.is_timestamp(type) and type.tz is not None
    return Moments(ticks, nanos, pc.multiply(ticks, 0) if zoned else None)


def as_text(values: pa.Array, faults: Faults) -> pa.Array:
    """Spell typed values as text: a float by its shortest digits, a duration in seconds, instants in UTC."""
    type = values.type
    if isinstance(type, pa.UuidType):
        storage = pa.concat_arrays([values.storage])  # copied, to start at its buffer's first byte
        validity, data = storage.buffers()
        digits = [validity, pa.py_buffer(data.to_pybytes().hex().encode())]
        hexed = pa.Array.from_buffers(pa.binary(32), len(storage), digits)
        return to_uuid(hexed.cast(pa.binary()).cast(pa.string()), faults)
    if _types.is_binary(type):
        with suppress(pa.ArrowInvalid):
            return values.cast(pa.string())
        text = map_distinct(values, _decoded, pa.string())
        faults.add(lost(values, text), "is binary data, not UTF-8 text; use a binary column")
        return text
    if _types.is_duration(type):
        seconds = pa.decimal128(38, _UNIT_DIGITS[type.unit])
        values = values.view(pa.int64()).cast(pa.decimal128(38, 0)).view(seconds)
    elif _types.is_timestamp(type) and type.tz:
        naive = values.view(pa.timestamp(type.unit)).cast(pa.string())
        return pc.binary_join_element_wise(naive, "+00:00", "")
    text = values.cast(pa.string())
    if _types.is_decimal(values.type) and any_true(scientific := pc.match_substring(text, "E")):
        return pc.coalesce(
            map_distinct(only(text, scientific), lambda number: f"{Decimal(number):f}", pa.string()), text
        )
    return text


def shown(values: pa.Array) -> list[str | None]:
    """Spell values for a message, with binary ones in hexadecimal."""
    if _types.is_binary(values.type):
        return [None if value is None else f"0x{value.hex()}" for value in values.to_pylist()]
    return as_text(values, Faults()).to_pylist()


def _decoded(value: bytes) -> str | None:
    with suppress(UnicodeDecodeError):
        return value.decode()
    return None
