"""Dates and times as people write them, read as numbers."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import ColumnType, Kind
from shared.values.arrays import (
    Faults,
    among,
    any_true,
    as_integers,
    distinct,
    extract,
    extremes,
    joined,
    lost,
    matching,
    only,
    shapes_of,
)
from shared.values.date_patterns import MONTH_NUMBERS, any_of, date_patterns, time_patterns
from shared.values.spelling import UNFORESEEN, Spelling

SECOND = 1_000_000
DAY = 86_400 * SECOND
_FIRST_MICRO = -719_162 * DAY  # 0001-01-01
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.(\d{1,9}))?)?(Z|[-+]\d\d:\d\d)?)?")


@dataclass(frozen=True)
class Moments:
    """Holds a column of parsed dates or times. A row that could not be read is null in `micros`."""

    micros: pa.Array  # on the writer's clock, since 1970 or, for a time of day, since midnight
    nanos: pa.Array | None = None  # 0 to 999 more
    offset: pa.Array | None = None  # microseconds ahead of UTC; null in a row that names no zone
    timed: pa.Array | bool = True  # a time was written
    month_first: pa.Array | None = None  # `micros` with day and month swapped, in spellings that allow it
    vague: pa.Array | None = None  # the year lacks its century


def read_dates(text: pa.Array, spelling: Spelling, faults: Faults) -> Moments:
    """Read dates by the column's order of day and month, and refuse those unreadable or ambiguous."""
    moments = parse_dates(text, spelling.date_formats, compact=True)
    micros, swapped = moments.micros, moments.month_first
    readable = micros if swapped is None else pc.coalesce(micros, swapped)
    if readable.null_count > text.null_count:
        faults.add(
            lost(text, readable), "is not a date that lakeload can read; set `date_format` or `null_values`"
        )
    if moments.vague is not None:
        fix = 'set `date_format`, as in "%d/%m/%y", or make the column text under `columns`'
        faults.add(pc.and_(moments.vague, readable.is_valid()), f"has a two-digit year; {fix}")
    if swapped is None:
        return moments
    if spelling.order is None:
        micros = only(micros, pc.equal(micros, swapped))
    elif spelling.order == "month first":
        micros = swapped
    reason = (
        'is in a column that does not settle day and month; set `date_format`, as in "%d/%m/%Y" or "%m/%d/%Y"'
    )
    faults.add(lost(readable, micros), reason)
    return replace(moments, micros=micros)


def check_foreseen(moments: Moments, type: ColumnType, spelling: Spelling, faults: Faults) -> None:
    """Refuse a time or an offset that an inferred column would drop and that no profile has seen."""
    if type.kind is Kind.DATE and not spelling.time_seen and moments.timed is not False:
        faults.add(pc.and_(moments.micros.is_valid(), moments.timed), UNFORESEEN)
    drops_offset = type.kind is Kind.TIMESTAMPTZ and not type.keeps_offset
    if drops_offset and not spelling.offset_seen and moments.offset is not None:
        faults.add(pc.not_equal(moments.offset, 0), UNFORESEEN)


def read_times(text: pa.Array, spelling: Spelling, faults: Faults) -> Moments:
    """Read times of day, and refuse each value that is not one."""
    moments = parse_times(text, spelling.date_formats)
    faults.add(
        lost(text, moments.micros), "is not a time of day without a zone; set `date_format` or `null_values`"
    )
    return moments


def parse_dates(text: pa.Array, formats: tuple[str, ...], compact: bool = False) -> Moments:
    """Parse dates by the given formats and the usual ones, keeping both orders of day and month."""
    # A format such as %Y-%d-%m gives ISO dates another meaning.
    iso_as_usual = not any(
        format.startswith("%Y-") and not format.startswith("%Y-%m-%d") for format in formats
    )
    return (_parse_iso(text) if iso_as_usual else None) or _parse(
        text, date_patterns(formats, compact), formats
    )


def parse_times(text: pa.Array, formats: tuple[str, ...]) -> Moments:
    """Parse times of day by the given formats and the usual one, with null for any other value."""
    return _parse(text, time_patterns(formats), formats)


def _parse_iso(text: pa.Array) -> Moments | None:
    """Arrow's own parser, for a column that is ISO throughout."""
    first = _ISO.fullmatch(text[pc.index(text.is_valid(), True).as_py()].as_py() or "")
    if not first:
        return None
    shortest, longest = extremes(pc.binary_length(text))
    nanos = offset = None
    if first[2] or len(first[1] or "") > 6:
        # These are cut at fixed places, so all values must be laid out as the first is.
        layout = re.sub(r"\d", r"\\d", re.sub(r"[-+](?=\d\d:\d\d$)", "[-+]", first[0].replace(".", r"\.")))
        present = distinct(shapes_of(text))
        if len(matching(present, layout.replace(r"\d", "[0-9]"))) < len(present):
            return None
        end = len(first[0]) - len(first[2] or "")
        if first[2]:
            offset = _offsets(_cut(text, end, len(first[0])))
            if offset.null_count > text.null_count:
                return None
        if end > 26:
            nanos = as_integers(pc.ascii_rpad(_cut(text, 26, end), 3, "0"))
        text = _cut(text, 0, min(end, 26))
    elif shortest < 16 and longest > 10:
        return None
    with suppress(pa.ArrowInvalid):
        micros = text.cast(pa.timestamp("us")).view(pa.int64())
        if pc.min(micros).as_py() >= _FIRST_MICRO:
            return Moments(micros, nanos, offset, timed=longest > 10)
    return None


def _cut(text: pa.Array, start: int, stop: int) -> pa.Array:
    return pc.binary_slice(text.view(pa.binary()), start, stop).view(pa.string())


def _parse(text: pa.Array, patterns: tuple[str, ...], formats: tuple[str, ...]) -> Moments:
    encoded = text.dictionary_encode()
    parts = _parts(encoded.dictionary, patterns, by_shape=not re.search("[0-9]", "".join(formats)))
    if not parts:
        return Moments(pa.nulls(len(text), pa.int64()))
    found = vars(_assemble(parts))
    return Moments(
        **{
            name: part.take(encoded.indices) if isinstance(part, pa.Array) else part
            for name, part in found.items()
        }
    )


def _parts(text: pa.Array, patterns: tuple[str, ...], by_shape: bool) -> dict[str, pa.Array]:
    """The parts that some value has: empty in a value without that part, null in one that matches nothing."""
    left = text
    if by_shape:
        shapes = pa.array(matching(distinct(shapes_of(text)), any_of(patterns)), pa.string())
        patterns = tuple(pattern for pattern in patterns if matching(shapes, pattern))
    parts: dict[str, pa.Array] = {}
    for pattern in patterns:
        groups = extract(left, pattern)
        left = only(left, next(iter(groups.values())).is_null())
        for name, part in groups.items():
            if any_true(pc.not_equal(part, "")):
                parts[name] = pc.coalesce(parts[name], part) if name in parts else part
    matched = lost(text, left)
    return {name: only(part.fill_null(""), matched) for name, part in parts.items()}


def _assemble(parts: dict[str, pa.Array]) -> Moments:
    def has(name: str) -> pa.Array:
        return pc.not_equal(parts[name], "")

    def number(name: str) -> pa.Array | pa.Scalar:
        return as_integers(parts[name]) if name in parts else pa.scalar(0, pa.int64())

    hour, minute, second = number("hour"), number("minute"), number("second")
    if "half" in parts:
        twelve = only(pc.if_else(pc.equal(hour, 12), 0, hour), pc.less_equal(hour, 12))
        afternoon = pc.if_else(among(parts["half"], "pP"), 12, 0)
        hour = pc.if_else(has("half"), pc.add(twelve, afternoon), hour)
    clock = pc.multiply(pc.add(pc.multiply(pc.add(pc.multiply(hour, 60), minute), 60), second), SECOND)
    clock = only(clock, pc.and_(pc.less(hour, 24), pc.less(pc.max_element_wise(minute, second), 60)))
    nanos = offset = swapped = None
    if "fraction" in parts:
        fraction = pc.ascii_rpad(parts["fraction"], 9, "0")
        clock, nanos = pc.add(clock, as_integers(_cut(fraction, 0, 6))), as_integers(_cut(fraction, 6, 9))
    if "zone" in parts:
        offset = _offsets(only(parts["zone"], has("zone")))
        clock = only(clock, pc.equal(has("zone"), offset.is_valid()))
    if "year" not in parts and "short_year" not in parts:
        return Moments(clock, nanos)
    year, month, day = number("year"), number("month"), number("day")
    if "short_year" in parts:
        short = number("short_year")
        year = pc.if_else(has("short_year"), pc.add(short, pc.if_else(pc.less(short, 69), 2000, 1900)), year)
    if "month_name" in parts:
        place = pc.index_in(pc.utf8_lower(parts["month_name"]), value_set=pa.array(list(MONTH_NUMBERS)))
        month = pc.if_else(has("month_name"), pa.array(list(MONTH_NUMBERS.values())).take(place), month)
    day = pc.if_else(has("day"), day, 1) if "day" in parts else pa.scalar(1)
    micros = pc.add(_midnights(year, month, day), clock)
    if "either" in parts:
        swapped = pc.if_else(has("either"), pc.add(_midnights(year, day, month), clock), micros)
    timed = has("hour") if "hour" in parts else False
    return Moments(micros, nanos, offset, timed, swapped, has("vague") if "vague" in parts else None)


def _midnights(year: pa.Array, month: pa.Array, day: pa.Array) -> pa.Array:
    """Null where the calendar has no such day."""
    real = pc.and_(
        pc.greater(pc.min_element_wise(year, month, skip_nulls=False), 0), pc.less_equal(month, 12)
    )
    padded = pc.ascii_lpad(year.cast(pa.string()), 4, "0"), pc.ascii_lpad(month.cast(pa.string()), 2, "0")
    firsts = only(joined(padded[0], "-", padded[1], "-01"), real).cast(pa.timestamp("us"))
    micros = pc.add(firsts.view(pa.int64()), pc.multiply(pc.subtract(day, 1), DAY))
    return only(micros, pc.equal(pc.day(micros.view(pa.timestamp("us"))), day))


def _offsets(zones: pa.Array) -> pa.Array:
    """Null for an offset that no place has."""
    encoded = zones.dictionary_encode()
    offsets: list[int | None] = []
    for zone in encoded.dictionary.to_pylist():
        digits = re.sub(r"\D", "", zone).ljust(4, "0")
        minutes = int(digits[:2]) * 60 + int(digits[2:])
        real = minutes <= 14 * 60 and int(digits[2:]) < 60
        offsets.append(minutes * (-60 if zone[0] == "-" else 60) * SECOND if real else None)
    return pa.array(offsets, pa.int64()).take(encoded.indices)
