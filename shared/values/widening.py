"""How a column's type grows to hold more, without changing what it holds already."""

from dataclasses import replace

from shared.common.columns import INTEGER, ColumnType, Kind
from shared.values.numbers import integer_range

ROOMY = 38  # digits: the most that every database's decimals hold
FEWEST_WHOLE = 18  # digits before the point that a growing scale always leaves
_CLOCKS = (Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)
_EXACT = (Kind.INTEGER, Kind.DECIMAL)


def widen(current: ColumnType, seen: ColumnType) -> ColumnType:
    """Give a type that also holds values of `seen`; `current` if it does, or if no wider type would."""
    if seen.kind is Kind.UNKNOWN:
        return current
    if current.kind is Kind.UNKNOWN:
        return seen
    kinds = current.kind, seen.kind
    if kinds == (Kind.INTEGER, Kind.INTEGER):
        (low, high), (least, most) = integer_range(current), integer_range(seen)
        if low <= least and most <= high:
            return current
        return INTEGER if max(high, most) < 2**63 else ColumnType(Kind.DECIMAL, precision=20, scale=0)
    if current.kind in _EXACT and seen.kind in _EXACT:
        return _widen_decimal(current, seen)
    if kinds == (Kind.FLOAT, Kind.FLOAT):
        return replace(current, bits=max(current.bits, seen.bits))
    if kinds == (Kind.DATE, Kind.TIMESTAMP):
        return seen
    if current.kind in _CLOCKS and current.kind is seen.kind:
        held, needed = (6 if type.scale is None else type.scale for type in (current, seen))
        current = replace(current, keeps_offset=current.keeps_offset or seen.keeps_offset)
        return replace(current, scale=seen.scale, tick=None, bounds=None) if needed > held else current
    if current.kind is seen.kind and current.length is not None:
        return replace(current, length=seen.length and max(current.length, seen.length))
    return current


def _widen_decimal(current: ColumnType, seen: ColumnType) -> ColumnType:
    held, needed = _digits(current), _digits(seen)
    if held is None:
        return current
    if needed is None:
        return seen
    scale = max(held[1], needed[1])
    # At 38 digits the scale grows at the cost of headroom, which a database refuses if a value needs it.
    room = max(ROOMY - scale, FEWEST_WHOLE)
    precision = scale + max(each[0] if sum(each) > ROOMY else min(each[0], room) for each in (held, needed))
    if current.kind is Kind.DECIMAL and (precision, scale) == (sum(held), held[1]):
        return current
    return ColumnType(Kind.DECIMAL, precision=precision, scale=scale)


def _digits(type: ColumnType) -> tuple[int, int] | None:
    """Before the point and after it; None if unbounded."""
    if type.kind is Kind.INTEGER:
        return len(str(integer_range(type)[1])), 0
    return None if type.precision is None else (type.precision - (type.scale or 0), type.scale or 0)
