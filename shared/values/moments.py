"""Dates and times into columns that hold them exactly."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import ColumnType, Kind
from shared.config import timezones
from shared.values.arrays import Faults, any_true, extremes, joined, lost, map_distinct, only, remainder
from shared.values.arrow_types import arrow_type, travels_as_text
from shared.values.date_spelling import DAY, SECOND, Moments

_EPOCH = datetime(1970, 1, 1)
_MICRO = timedelta(microseconds=1)
_MINUTE = 60 * SECOND
_CALENDAR = ("0001-01-01", "9999-12-31 23:59:59.999999")
_ISO_DATE = re.compile(rb"\d{4}-\d\d-\d\d(?![ T])")


def second_digits(moments: Moments) -> int:
    """Count the digits that the fractions of a second need, from six to nine."""
    if moments.nanos is None:
        return 6
    needs = (
        digits
        for digits in (9, 8, 7)
        if any_true(pc.not_equal(remainder(moments.nanos, 10 ** (10 - digits)), 0))
    )
    return next(needs, 6)


def bare_dates(text: pa.Array, type: ColumnType) -> pa.Array | None:
    """Cast a column of ISO dates that all fit, or give None. This shortcut counts in wide files."""
    # A cast that fails is slow, so the first value is looked at beforehand.
    if (data := text.buffers()[2]) and _ISO_DATE.match(memoryview(data)):
        with suppress(pa.ArrowInvalid):
            dates = text.cast(pa.date32())
            low, high = extremes(dates.view(pa.int32()))
            least, most = _range(*(type.bounds or _CALENDAR))
            if low is not None and least <= low * DAY <= high * DAY <= most:
                return dates
    return None


def fit_moments(moments: Moments, type: ColumnType, zone: str | None, faults: Faults) -> pa.Array:
    """Convert dates or times to a column's type and zone, and refuse those that it would change."""
    if type.kind is Kind.TIME:
        micros = _within(moments.micros, 0, DAY - 1, "is not a time of day", faults)
    else:
        moments = (
            _with_zone(moments, zone, faults)
            if type.kind is Kind.TIMESTAMPTZ
            else _without_zone(moments, zone, faults)
        )
        first, last = type.bounds or _CALENDAR
        reason = f"is outside the column's range, {first} to {last}; correct it, or widen the column"
        instants = moments.micros if moments.offset is None else pc.subtract(moments.micros, moments.offset)
        micros = _within(instants, *_range(first, last), reason, faults)
    _check_digits(micros, moments.nanos, type, faults)
    if travels_as_text(type):
        return _as_iso(micros, moments, type)
    if type.kind is Kind.DATE:
        return pc.divide(micros, DAY).cast(pa.int32()).view(pa.date32())
    return micros.view(arrow_type(type))


@lru_cache(maxsize=64)
def _range(first: str, last: str) -> tuple[int, int]:
    low, high = (
        (datetime.fromisoformat(end).replace(tzinfo=None) - _EPOCH) // _MICRO for end in (first, last)
    )
    return low, high + (DAY - 1 if len(last) == 10 else 0)


def _within(micros: pa.Array, least: int, most: int, reason: str, faults: Faults) -> pa.Array:
    low, high = extremes(micros)
    if low is None or least <= low <= high <= most:
        return micros
    return faults.drop(micros, pc.or_(pc.less(micros, least), pc.greater(micros, most)), reason)


def _with_zone(moments: Moments, zone: str | None, faults: Faults) -> Moments:
    offset = pa.nulls(len(moments.micros), pa.int64()) if moments.offset is None else moments.offset
    naive = lost(moments.micros, offset)
    if zone is None:
        faults.add(naive, "has no time zone, which this column needs; set `assume_timezone`")
    elif any_true(naive):
        offset = pc.coalesce(offset, _zone_offsets(only(moments.micros, naive), zone, local=True))
        faults.add(
            lost(moments.micros, offset),
            f"is not one instant in {zone}, where the clocks changed; write its offset",
        )
    return replace(moments, offset=offset)


def _without_zone(moments: Moments, zone: str | None, faults: Faults) -> Moments:
    if moments.offset is None:
        return moments
    zoned = moments.offset.is_valid()
    if zone is None:
        faults.add(
            zoned, "has a time zone, which this column would drop; set `assume_timezone` to the column's zone"
        )
        return replace(moments, offset=None)
    instants = pc.subtract(moments.micros, moments.offset)
    local = pc.add(instants, _zone_offsets(instants, zone, local=False))
    faults.add(lost(instants, local), f"is too early or too late to be told in {zone}")
    return replace(moments, micros=pc.if_else(zoned, local, moments.micros), offset=None)


def _zone_offsets(micros: pa.Array, name: str, local: bool) -> pa.Array:
    """By Python's zone data, since Arrow's knows no summer time after 2037."""
    zone = timezones.zone(name)

    def at(micros: int) -> timedelta | None:
        moment = _EPOCH + micros * _MICRO
        if not local:
            return moment.replace(tzinfo=UTC).astimezone(zone).utcoffset()
        early, late = (moment.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1))
        return early if early == late else None

    def throughout(start: int, span: int) -> int | None:
        try:
            offset, later = at(start), at(start + span - 1)
        except OverflowError:
            return None
        return offset // _MICRO if offset is not None and offset == later else None

    def by(span: int, micros: pa.Array) -> pa.Array:
        starts = pc.subtract(micros, remainder(micros, span))
        return map_distinct(starts, lambda start: throughout(start, span), pa.int64())

    # Only the days on which the clocks change need a closer look.
    offsets = by(DAY, micros)
    offsets = pc.coalesce(offsets, by(_MINUTE, only(micros, offsets.is_null())))
    return only(offsets, pc.equal(remainder(offsets, _MINUTE), 0))


def _check_digits(micros: pa.Array, nanos: pa.Array | None, type: ColumnType, faults: Faults) -> None:
    digits = 6 if type.scale is None else type.scale
    step, reason = 10 ** max(6 - digits, 0), f"has more than the column's {digits} digits of a second"
    if type.kind is Kind.DATE:
        step, reason = DAY, "has a time of day, which a date column would drop"
    elif type.tick == "minute":
        step, reason = _MINUTE, "has seconds, which this column would round to a minute"
    elif type.tick:
        step, reason = 10_000, "would be rounded to this column's steps of .000, .003 and .007 seconds"
    reason += "; correct it, or widen the column"
    if step > 1:
        rest = pc.subtract(micros, pc.multiply(pc.divide(micros, step), step))
        exact = pa.array([0, 3000, 7000, -3000, -7000] if type.tick == "1/300 s" else [0])
        if extremes(rest) != (0, 0):
            faults.add(pc.and_not(rest.is_valid(), pc.is_in(rest, value_set=exact)), reason)
    if nanos is not None:
        faults.add(pc.not_equal(remainder(nanos, 10 ** min(9 - digits, 3)), 0), reason)


def _as_iso(micros: pa.Array, moments: Moments, type: ColumnType) -> pa.Array:
    zone: pa.Array | str = "+00:00" if type.kind is Kind.TIMESTAMPTZ else ""
    if type.keeps_offset and moments.offset is not None:
        micros, zone = pc.add(micros, moments.offset), map_distinct(moments.offset, _offset_text, pa.string())
    is_time = type.kind is Kind.TIME
    text = micros.view(pa.time64("us") if is_time else pa.timestamp("us")).cast(pa.string())
    digits = 6 if type.scale is None else type.scale
    if digits > 6:
        text = joined(
            text, "000" if moments.nanos is None else pc.ascii_lpad(moments.nanos.cast(pa.string()), 3, "0")
        )
    length = (8 if is_time else 19) + (digits + 1 if digits else 0)
    return joined(pc.utf8_slice_codeunits(text, 0, length), zone)


def _offset_text(micros: int) -> str:
    hours, minutes = divmod(abs(micros) // _MINUTE, 60)
    return f"{'-' if micros < 0 else '+'}{hours:02}:{minutes:02}"
