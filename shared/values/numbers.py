"""Plain numbers into integer, decimal and float columns, where they fit exactly."""

from contextlib import suppress
from decimal import ROUND_HALF_DOWN, ROUND_HALF_UP, Context, Decimal
from itertools import starmap

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import INTEGER, ColumnType, Kind
from shared.values.arrays import (
    Faults,
    among,
    any_true,
    buffer_bytes,
    extremes,
    greatest,
    lowered,
    map_distinct,
    only,
)
from shared.values.arrow_types import arrow_type
from shared.values.number_spelling import Digits, Numbers, read_numbers
from shared.values.spelling import Spelling

NOT_FINITE = [sign + word for sign in ("", "+", "-") for word in ("nan", "inf", "infinity")]
_WIDEN = "correct it, or widen the column"


def to_number(
    text: pa.Array, type: ColumnType, spelling: Spelling, inferred: bool, faults: Faults
) -> pa.Array:
    """Convert text to an integer, decimal or float column, and refuse what it cannot hold exactly."""
    if type.kind is Kind.FLOAT:
        words = among(lowered(text), NOT_FINITE)
        numbers = read_numbers(only(text, pc.invert(words)), type, spelling, inferred, faults)
        floats = _to_float(numbers, type, faults)
        if any_true(words):
            floats = pc.if_else(words, only(text, words).cast(floats.type), floats)
        return check_floats(floats, type, faults)
    numbers = read_numbers(text, type, spelling, inferred, faults)
    if type.kind is Kind.DECIMAL:
        return check_decimals(_to_decimal(numbers, type, faults), type, faults)
    if not numbers.exponent and not numbers.scale and numbers.whole <= 18:
        return fit_integers(numbers.text.cast(pa.int64()), type, faults)
    digits = Digits.of(numbers.text)
    text = faults.drop(digits.text, pc.greater(digits.scale, 0), f"is not a whole number; {_WIDEN}")
    text = faults.drop(text, pc.greater(digits.whole, 20), _out_of_range(*integer_range(type)))
    return fit_integers(text.cast(pa.decimal128(38, 0)), type, faults)


def bare_integers(text: pa.Array) -> pa.Array | None:
    """Cast a column of digits with no leading zero, which read alike in every spelling; else give None."""
    if buffer_bytes(text).isdigit():
        with suppress(pa.ArrowInvalid):
            values = text.cast(pa.int64())
            zero_led = pc.starts_with(text, "0").true_count
            if not zero_led or zero_led == pc.equal(text, "0").true_count:
                return values
    return None


def integer_range(type: ColumnType) -> tuple[int, int]:
    """Give the least and the greatest value that an integer column holds."""
    if type.bounds:
        return int(type.bounds[0]), int(type.bounds[1])
    return (0, 2**type.bits - 1) if type.unsigned else (-(2 ** (type.bits - 1)), 2 ** (type.bits - 1) - 1)


def fit_integers(values: pa.Array, type: ColumnType, faults: Faults) -> pa.Array:
    """Cast whole numbers to an integer column's type, and refuse those outside its range."""
    if values.type == pa.int64() and integer_range(type) == integer_range(INTEGER):
        return values
    return _within(values, *integer_range(type), faults).cast(arrow_type(type))


def check_decimals(values: pa.Array, type: ColumnType, faults: Faults) -> pa.Array:
    """Refuse decimals outside the column's bounds, where it has any."""
    if type.bounds and pa.types.is_decimal(values.type):
        return _within(values, Decimal(type.bounds[0]), Decimal(type.bounds[1]), faults)
    return values


def check_floats(values: pa.Array, type: ColumnType, faults: Faults) -> pa.Array:
    """Refuse floats outside the column's bounds, and NaN or infinity where it cannot hold them."""
    if not type.holds_nan:
        reason = "is not a finite number, which this column needs; `null_values` can turn such text to null"
        values = faults.drop(values, pc.invert(pc.is_finite(values)), reason)
    return _within(values, float(type.bounds[0]), float(type.bounds[1]), faults) if type.bounds else values


def _out_of_range(least: object, most: object) -> str:
    return f"is outside the column's range, {least} to {most}; {_WIDEN}"


def _within(values: pa.Array, least: float | Decimal, most: float | Decimal, faults: Faults) -> pa.Array:
    low, high = extremes(values)
    if low is not None and (high < least or low > most):
        return faults.drop(values, values.is_valid(), _out_of_range(least, most))
    # A limit that lies between two values also fits the values' own type.
    if low is not None and low < least:
        values = faults.drop(
            values, pc.less(values, pa.scalar(least, values.type)), _out_of_range(least, most)
        )
    if high is not None and high > most:
        values = faults.drop(
            values, pc.greater(values, pa.scalar(most, values.type)), _out_of_range(least, most)
        )
    return values


def _to_decimal(numbers: Numbers, type: ColumnType, faults: Faults) -> pa.Array:
    # Arrow's cast wraps around or gives zero when there are too many digits, so they are counted first.
    if type.precision is None:
        text, whole, scale = numbers.text, numbers.whole, numbers.scale
        if numbers.exponent:
            digits = Digits.of(text)
            text, whole, scale = digits.text, greatest(digits.whole), greatest(digits.scale)
        if whole + scale > 76:
            return _written_out(text)
        return text.cast(pa.decimal128(38, scale) if whole + scale <= 38 else pa.decimal256(76, scale))
    text, scale = numbers.text, type.scale or 0
    if numbers.exponent or numbers.scale > scale or numbers.whole > type.precision - scale:
        digits = Digits.of(text)
        text = faults.drop(
            digits.text, pc.greater(digits.scale, scale), f"would be rounded in {type}; {_WIDEN}"
        )
        too_large = pc.greater(digits.whole, type.precision - scale)
        text = faults.drop(text, too_large, f"is too large for {type}; {_WIDEN}")
    return _written_out(text) if type.precision > 76 else text.cast(arrow_type(type))


def _written_out(text: pa.Array) -> pa.Array:
    return map_distinct(text, lambda number: f"{Decimal(number):f}", pa.string())


def _to_float(numbers: Numbers, type: ColumnType, faults: Faults) -> pa.Array:
    """A float holds a number if, printed to as many digits, it gives that number back."""
    floats = numbers.text.cast(arrow_type(type))
    safe_digits = 6 if type.bits == 32 else 15
    if not numbers.exponent and numbers.whole + numbers.scale <= safe_digits:
        return floats
    doubtful = only(numbers.text, pc.not_equal(numbers.text, floats.cast(pa.string())))
    if doubtful.null_count == len(doubtful):
        return floats
    digits = Digits.of(doubtful)
    extreme = pc.greater(pc.add(digits.whole, digits.scale), 30)
    doubtful = only(
        doubtful, pc.or_(extreme, pc.greater(digits.significant, safe_digits))
    ).dictionary_encode()
    written = doubtful.dictionary
    stored = written.cast(floats.type)
    each = zip(
        map(Decimal, written.to_pylist()),
        stored.to_pylist(),
        stored.cast(pa.string()).to_pylist(),
        strict=True,
    )
    changed = pa.array(starmap(_changed, each), pa.bool_())
    reason = f"has more digits than a {type.bits}-bit float keeps; use a decimal column"
    return faults.drop(floats, changed.take(doubtful.indices), reason)


def _changed(written: Decimal, stored: float, shortest: str) -> bool:
    digits = "".join(map(str, written.as_tuple().digits)).rstrip("0")
    # Programs differ in how they print a tie, and the shortest digits are not always the nearest.
    contexts = (Context(len(digits) or 1, rounding) for rounding in (ROUND_HALF_UP, ROUND_HALF_DOWN))
    return written != Decimal(shortest) and all(
        each.create_decimal_from_float(stored) != written for each in contexts
    )
