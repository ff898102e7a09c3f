"""Numbers as people write them, rewritten as plain ones."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import ColumnType, Kind
from shared.values.arrays import (
    Faults,
    among,
    as_integers,
    distinct,
    extract,
    joined,
    matching,
    only,
    shapes_of,
    translate,
)
from shared.values.spelling import UNFORESEEN, Spelling

_SPACES = " \u00a0\u202f\u2009"
_APOSTROPHES = "'’"
_GROUPERS = {None: ".," + _SPACES + _APOSTROPHES, " ": _SPACES, "'": _APOSTROPHES}
_COMMA_AS_POINT = bytes.maketrans(b",", b".")
_MAYBE_NUMBER = f"[-+−(]?[.,]?[09][9.,{_SPACES}{_APOSTROPHES}]*(?:[eE][-+]?9{{1,4}})?[-)]?"
_PARTS = re.compile(r"([-+−(]?)(.*?)([eE][-+]?9+)?([-)]?)")
_GROUPED = re.compile(r"9{1,3}([^09])999(?:\1[9]{3})*|9{1,2}(,)(?:99,)+999")  # the second is India's


@dataclass(frozen=True)
class Reading:
    """Describes one way to read the numbers that share a pattern of digits and marks."""

    mark: str | None  # the decimal mark that it takes for granted
    grouper: str
    whole: int  # digits before the mark
    scale: int
    exponent: bool
    odd_sign: bool  # any but a leading hyphen
    code: bool  # as a number it would lose something: 08123, +4420, 1e5
    padded: bool  # digits alone, led by a zero


@dataclass(frozen=True)
class Numbers:
    """Holds a column of numbers as plain text, with the most digits that any has."""

    text: pa.Array  # as in -12.5 or 1.5e-3
    whole: int  # the most digits before the point, and after it, unless there are exponents
    scale: int
    exponent: bool = False


def number_shapes(shapes: pa.Array, spelling: Spelling) -> dict[str, tuple[Reading, ...]]:
    """Find the shapes (see `shapes_of`) that are numbers, each with its one or two readings."""
    fixed = spelling.decimal, spelling.thousands, spelling.machine
    return {shape: found for shape in matching(shapes, _MAYBE_NUMBER) if (found := _readings(shape, *fixed))}


@lru_cache(maxsize=4096)
def _readings(shape: str, decimal: str | None, thousands: str | None, machine: bool) -> tuple[Reading, ...]:
    found = (_reading(shape, mark, thousands, machine) for mark in decimal or ".,")  # the point first
    return tuple(dict.fromkeys(reading for reading in found if reading))


def _reading(shape: str, mark: str, thousands: str | None, machine: bool) -> Reading | None:
    parts = _PARTS.fullmatch(shape)
    assert parts
    before, body, exponent, after = parts.groups("")
    whole, point, fraction = body.partition(mark)
    if before + after not in ("", "-", "+", "−", "()"):
        return None
    if fraction.strip("09"):
        return None
    grouper = ""
    if whole.strip("09"):
        grouped = _GROUPED.fullmatch(whole)
        grouper = grouped[1] or grouped[2] if grouped else ""
        if not grouper or exponent or grouper not in _GROUPERS.get(thousands, thousands or ""):
            return None
    zero_led = len(whole) > 1 and whole[0] == "0"
    scientific = point or (len(whole) == 1 and exponent[1:2] in ("+", "-"))
    bare_exponent = bool(exponent) and not (scientific or machine)
    return Reading(
        mark=mark if point or grouper in (".", ",") else None,
        grouper=grouper,
        whole=0 if whole == "0" else whole.count("9") + whole.count("0"),
        scale=len(fraction),
        exponent=bool(exponent),
        odd_sign=bool(after) or before in ("+", "−"),
        code=zero_led or bare_exponent or before == "+" or (bool(point or after) and not fraction),
        padded=zero_led and shape.isdigit(),
    )


def settled(readings: tuple[Reading, ...], spelling: Spelling) -> Reading | None:
    """Pick the reading that the column's spelling allows, if there is one."""
    if len(readings) > 1:
        if spelling.usual_point and not readings[0].grouper:
            return readings[0]
        return next((reading for reading in readings if reading.mark == spelling.mark), None)
    allowed = spelling.decimal or readings[0].mark is None or readings[0].mark in spelling.marks
    return readings[0] if allowed else None


def read_numbers(
    text: pa.Array, type: ColumnType, spelling: Spelling, inferred: bool, faults: Faults
) -> Numbers:
    """Rewrite numbers in plain spelling, and refuse values that are ambiguous, codes or no numbers."""
    shapes = shapes_of(text)
    present = distinct(shapes)
    numbers = number_shapes(present, spelling)
    if len(numbers) < len(present):
        written = f" with {spelling.decimal!r} as its decimal mark" if spelling.decimal else ""
        reason = f"is not a number{written}; if it stands for no value, list it under `null_values`"
        text = faults.drop(text, pc.and_not(text.is_valid(), among(shapes, numbers)), reason)
    chosen: dict[str, Reading] = {}
    refused: dict[str, list[str]] = defaultdict(list)
    for shape, readings in numbers.items():
        reading = settled(readings, spelling)
        if reading is None:
            refused[_AMBIGUOUS if len(readings) > 1 else _CONTRARY].append(shape)
        elif reading.code and inferred:
            refused[_CODE].append(shape)
        elif inferred and _is_unforeseen(reading, type, spelling):
            refused[UNFORESEEN].append(shape)
        else:
            chosen[shape] = reading
    for reason, these in refused.items():
        text = faults.drop(text, among(shapes, these), reason)
    return Numbers(
        _rewrite(text, shapes, chosen),
        whole=max((reading.whole for reading in chosen.values()), default=0),
        scale=max((reading.scale + (shape[-1] in ".,") for shape, reading in chosen.items()), default=0),
        exponent=any(reading.exponent for reading in chosen.values()),
    )


def _is_unforeseen(reading: Reading, type: ColumnType, spelling: Spelling) -> bool:
    has_scale = type.kind is Kind.INTEGER or type.precision is not None
    return has_scale and not reading.exponent and reading.scale > max(type.scale or 0, spelling.scale_seen)


_AMBIGUOUS = 'has either a decimal mark or a thousands separator; set `decimal` to "." or ","'
_CONTRARY = 'has another decimal mark than the rest of its column; set `decimal` to "." or ","'
_CODE = "looks like a code that a number would not keep as written; set the column's type under `columns`"


def _rewrite(text: pa.Array, shapes: pa.Array, chosen: dict[str, Reading]) -> pa.Array:
    for grouper in {reading.grouper for reading in chosen.values()} - {""}:
        rows = among(shapes, (shape for shape, reading in chosen.items() if reading.grouper == grouper))
        text = pc.if_else(rows, pc.replace_substring(text, grouper, ""), text)
    if any(reading.mark == "," for reading in chosen.values()):
        text = translate(text, _COMMA_AS_POINT)
    if any(reading.odd_sign for reading in chosen.values()):
        negative = among(shapes, (shape for shape in chosen if shape[0] in "-−(" or shape[-1] == "-"))
        text = joined(pc.if_else(negative, "-", ""), pc.utf8_trim(text, "+-−()"))
    return text


@dataclass(frozen=True)
class Digits:
    """Holds plain numbers without the zeros that only pad them, and counts each one's digits."""

    text: pa.Array  # as in -125e-1
    significant: pa.Array
    whole: pa.Array
    scale: pa.Array

    @staticmethod
    def of(plain: pa.Array) -> Digits:
        """Count the significant, whole and fractional digits of each plain number."""
        parts = extract(plain, r"(?P<sign>-?)(?P<whole>\d*)\.?(?P<fraction>\d*)(?:[eE]\+?(?P<power>-?\d+))?")
        padded = pc.ascii_ltrim(joined(parts["whole"], parts["fraction"]), "0")
        digits = pc.ascii_rtrim(padded, "0")
        count = pc.binary_length(digits)
        shift = pc.subtract(pc.subtract(pc.binary_length(padded), count), pc.binary_length(parts["fraction"]))
        power = pc.if_else(pc.equal(count, 0), 0, pc.add(as_integers(parts["power"]), shift))
        return Digits(
            joined(parts["sign"], pc.ascii_lpad(digits, 1, "0"), "e", power.cast(pa.string())),
            significant=count,
            whole=pc.max_element_wise(pc.add(count, power), 0, skip_nulls=False),
            scale=pc.max_element_wise(pc.negate(power), 0, skip_nulls=False),
        )


def digits_where(text: pa.Array, shapes: pa.Array, chosen: dict[str, Reading]) -> Digits:
    """Count the digits of the numbers that have the chosen shapes."""
    return Digits.of(_rewrite(only(text, among(shapes, chosen)), shapes, chosen))
