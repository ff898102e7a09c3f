"""Vectorised steps that the readers of values share."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_DIGITS_AS_NINES = bytes.maketrans(b"012345678", b"999999999")
_CAPITALS_AS_SMALL = bytes(range(256)).lower()
_ASCII_SPACES = bytes(code for code in range(128) if chr(code).isspace())
_SIGNS = "+-(−"
_LONGEST_SHAPE = 400  # bytes: any float, written out in full, is shorter
_FEW = 64  # below this, Python is done before Arrow has compiled its pattern


class Faults:
    """Collects which rows of one column do not fit, and why. A row's first reason is the one reported."""

    def __init__(self) -> None:
        self.found: list[tuple[pa.Array, str]] = []

    def add(self, rows: pa.Array, reason: str) -> bool:
        """Record a reason for the rows that the mask marks, and tell whether it marks any."""
        if found := any_true(rows):
            self.found.append((rows.fill_null(False), reason))
        return found

    def drop(self, values: pa.Array, rows: pa.Array, reason: str) -> pa.Array:
        """Record a fault, and give the values with null in its rows, so that later steps skip them."""
        return only(values, pc.invert(self.found[-1][0])) if self.add(rows, reason) else values


def any_true(rows: pa.Array) -> bool:
    """Tell whether a mask marks at least one row."""
    return rows.true_count > 0


def only(values: pa.Array, rows: pa.Array) -> pa.Array:
    """Keep the values that the mask marks, and make the others null."""
    return pc.if_else(rows, values, pa.scalar(None, values.type))


def among(values: pa.Array, wanted: Iterable[str]) -> pa.Array:
    """Mark the values that are one of the wanted texts."""
    return pc.is_in(values, value_set=pa.array(list(wanted), pa.string()))


def lost(before: pa.Array, after: pa.Array) -> pa.Array:
    """Mark the rows that held a value before and are null after."""
    return pc.and_(before.is_valid(), after.is_null())


def extremes(values: pa.Array) -> tuple[Any, Any]:
    """Give the least and the greatest value, which are None if all are null."""
    found = pc.min_max(values)
    return found[0].as_py(), found[1].as_py()


def greatest(numbers: pa.Array) -> int:
    """Give the greatest number, or 0 if all are null."""
    return pc.max(numbers).as_py() or 0


def remainder(numbers: pa.Array, divisor: int) -> pa.Array:
    """Compute each number modulo the divisor, never negative, as Python's `%` does."""
    rest = pc.subtract(numbers, pc.multiply(pc.divide(numbers, divisor), divisor))
    return pc.if_else(pc.less(rest, 0), pc.add(rest, divisor), rest)


def map_distinct(values: pa.Array, function: Callable[[Any], Any], type: pa.DataType) -> pa.Array:
    """Call a Python function once for each distinct value, where Arrow has no kernel.

    Callers first narrow `values` to the rows in doubt.
    """
    encoded = values.dictionary_encode()
    return pa.array([function(value) for value in encoded.dictionary.to_pylist()], type).take(encoded.indices)


def without_blanks(text: pa.Array) -> pa.Array:
    """Turn empty texts into nulls."""
    return only(text, pc.not_equal(text, "")) if pc.min(pc.binary_length(text)).as_py() == 0 else text


def trimmed(text: pa.Array) -> pa.Array:
    """Trim the spaces around each value, as a typed column reads it. Spaces alone become null."""
    data = buffer_bytes(text)
    may_have_spaces = not data.isascii() or any(space in data for space in _ASCII_SPACES)
    return without_blanks(pc.utf8_trim_whitespace(text) if may_have_spaces else text)


def buffer_bytes(text: pa.Array) -> bytes:
    """Copy the values' bytes end to end, and perhaps more. What these lack, no value has."""
    return data.to_pybytes() if (data := text.buffers()[2]) else b""


def translate(text: pa.Array, table: bytes) -> pa.Array:
    """Swap ASCII characters in the whole buffer at once, many times faster than Arrow's replace."""
    validity, offsets, _ = text.buffers()
    swapped = pa.py_buffer(buffer_bytes(text).translate(table))
    return pa.Array.from_buffers(text.type, len(text), [validity, offsets, swapped], offset=text.offset)


def lowered(text: pa.Array) -> pa.Array:
    """Lower the case of ASCII letters. Arrow's ascii_lower garbles text that starts later in its buffer."""
    return translate(text, _CAPITALS_AS_SMALL)


def shapes_of(text: pa.Array) -> pa.Array:
    """Give each value's shape: 9 for every digit, but 0 for a leading zero, so `-0.25` is `-0.99`.

    A million numbers or dates have a handful of shapes, which can then be judged one by one.
    """
    shapes = translate(text, _DIGITS_AS_NINES)
    data = buffer_bytes(text)
    unsigned = pc.ascii_ltrim(text, _SIGNS) if any(sign in data for sign in _SIGNS.encode()) else text
    zero_led = pc.starts_with(unsigned, "0")
    if any_true(zero_led):
        marked = pc.replace_substring(shapes.filter(zero_led), "9", "0", max_replacements=1)
        return pc.replace_with_mask(shapes, zero_led, marked)
    return shapes


def distinct(values: pa.Array) -> pa.Array:
    """Give each value once, without null."""
    found = pc.unique(values)
    return found.drop_null() if found.null_count else found


def matching(shapes: pa.Array, pattern: str) -> list[str]:
    """List the shapes that match in full. The pattern must mean the same to Python and to RE2."""
    if len(shapes) <= _FEW:
        matches = re.compile(pattern).fullmatch
        return [
            shape for shape in shapes.to_pylist() if len(shape.encode()) <= _LONGEST_SHAPE and matches(shape)
        ]
    short = shapes.filter(pc.less_equal(pc.binary_length(shapes), _LONGEST_SHAPE))
    return short.filter(pc.match_substring_regex(short, f"^(?:{pattern})$")).to_pylist()


def extract(text: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Give a column for each named group: null where a row does not match, empty where it is unused."""
    found = pc.extract_regex(text, f"^(?:{pattern})$")
    return dict(zip((field.name for field in found.type), found.flatten(), strict=True))


def as_integers(digits: pa.Array) -> pa.Array:
    """Parse digits as 64-bit integers, with empty text as zero."""
    return pc.ascii_lpad(digits, 1, "0").cast(pa.int64())


def joined(*parts: pa.Array | str) -> pa.Array:
    """Concatenate columns and fixed texts, row by row."""
    return pc.binary_join_element_wise(*parts, "")
