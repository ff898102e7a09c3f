"""Columns between Arrow and the four kinds of value that SQLite stores."""

import builtins
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from types import NoneType
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import Column, ColumnType, Kind
from shared.common.errors import RowsRefused
from shared.databases.decimals import decimal_texts
from shared.databases.sqlite.types import REAL_DIGITS, converts_numbers

_NUMERIC = r"^\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*$"
_PLAIN_INTEGER = r"^(0|-?[1-9]\d{0,17})$"


def stored_values(array: pa.Array, column: Column) -> list[Any]:
    """Convert a column to the values that SQLite stores, and refuse any that it would change."""
    if column.type.kind is Kind.DECIMAL:
        array = decimal_texts(array, column.type)
    elif pa.types.is_temporal(array.type):
        array = _temporal_text(array)
    elif pa.types.is_floating(array.type) and pc.any(pc.is_nan(array)).as_py():
        raise RowsRefused(f"column {column.name!r}: SQLite would store NaN as null")
    if column.type.kind is Kind.DECIMAL and converts_numbers(column.native):
        return _as_numbers(array, column)
    if column.type.kind in (Kind.TEXT, Kind.JSON) and converts_numbers(column.native):
        numeric, plain = (pc.match_substring_regex(array, form) for form in (_NUMERIC, _PLAIN_INTEGER))
        _refuse_changed(array, pc.and_not(numeric, plain), column, "TEXT")
    return array.to_pylist()


def _temporal_text(array: pa.Array) -> pa.Array:
    """As Python's isoformat writes it, so that a parameter equals a stored value."""
    zoned = pa.types.is_timestamp(array.type) and array.type.tz
    text = (array.cast(pa.timestamp("us")) if zoned else array).cast(pa.string())
    text = text if pa.types.is_date(array.type) else pc.replace_substring(text, ".000000", "")
    return pc.binary_join_element_wise(text, "+00:00", "") if zoned else text


def _as_numbers(text: pa.Array, column: Column) -> list[Any]:
    plain = pc.replace_substring_regex(text, r"\.0+$|(\.\d*[1-9])0+$", r"\1")
    whole = pc.match_substring_regex(plain, _PLAIN_INTEGER)
    digits = pc.binary_length(pc.ascii_ltrim(pc.replace_substring(plain, ".", ""), "-0"))
    _refuse_changed(text, pc.and_not(pc.greater(digits, REAL_DIGITS), whole), column, "DECIMAL_TEXT")
    # SQLite's own reading of a fraction can be off in the last place.
    return [value and (float(value) if "." in value else int(value)) for value in plain.to_pylist()]


def _refuse_changed(text: pa.Array, changed: pa.Array, column: Column, better: str) -> None:
    if len(harmed := text.filter(changed)):
        raise RowsRefused(
            f"column {column.name!r}: SQLite would change {harmed[0].as_py()!r} in a column declared "
            f"{column.native}; declare it as {better}"
        )


def to_array(values: Sequence[Any], type: ColumnType) -> pa.Array:
    """Convert SQLite's values to an array.

    Any column may hold any kind of value, and Arrow would quietly convert some of them.
    """
    found = set(map(builtins.type, values)) - {NoneType}
    if type.kind is Kind.DECIMAL and found <= {int, float, str}:
        return pa.array(values, pa.string()) if found <= {str} else _number_texts(values)
    if type.kind in (Kind.TEXT, Kind.JSON) and found == {int} | (found & {str}):
        # Numeric affinity makes an integer of text such as 12, and its digits are not in doubt.
        return pa.array([value if value is None else str(value) for value in values], pa.string())
    allowed, target = _STORED_AS.get(type.kind, ({str}, pa.string()))
    if not found <= allowed:
        raise TypeError("mixed types")
    return pa.array(values, target)


def _number_texts(values: Sequence[Any]) -> pa.Array:
    """Arrow prints the same shortest digits as Python. It refuses text, and integers past a float's reach."""
    with suppress(pa.ArrowInvalid, pa.ArrowTypeError):
        texts = pa.array(values, pa.float64()).cast(pa.string())
        if not pc.any(pc.match_substring_regex(texts, "[a-z]")).as_py():  # an exponent, or infinity
            return texts
    return pa.array(list(map(_number_text, values)), pa.string())


def _number_text(value: Any) -> str | None:
    return f"{Decimal(repr(value).removesuffix('.0')):f}" if isinstance(value, int | float) else value


_STORED_AS: dict[Kind, tuple[set[type], pa.DataType]] = {
    Kind.BOOLEAN: ({int}, pa.int64()),
    Kind.INTEGER: ({int}, pa.int64()),
    Kind.FLOAT: ({int, float}, pa.float64()),
    Kind.BINARY: ({bytes}, pa.binary()),
}
