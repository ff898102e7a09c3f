"""One pass over a file's values, to learn each column's type and spelling."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import TEXT, ColumnType, Kind
from shared.config.reading import ReadOptions
from shared.formats.records import DELIMITER_KEY, Records
from shared.formats.skipped_columns import SkippedColumns
from shared.values.arrays import (
    Faults,
    any_true,
    distinct,
    greatest,
    lost,
    matching,
    only,
    shapes_of,
    trimmed,
)
from shared.values.date_patterns import any_of, date_patterns, time_patterns
from shared.values.date_spelling import Moments, parse_dates, parse_times
from shared.values.moments import second_digits
from shared.values.native import as_text, native_type, source_parts
from shared.values.number_tally import NumberTally
from shared.values.numbers import NOT_FINITE
from shared.values.spelling import DateOrder, Spelling
from shared.values.texts import lengths
from shared.values.widening import widen

__all__ = ["Profile", "profile", "widen"]

_UNKNOWN = ColumnType(Kind.UNKNOWN)
_NOT_FINITE = f"(?i:{'|'.join(NOT_FINITE).replace('+', '[+]')})"
# Only its name tells a column of 1.1 and 1.10 from one of amounts.
_VERSION = re.compile(r"(?:(?<![A-Za-z])(?i:version|ver|release|revision|firmware)|Version)(?![a-z])")


@dataclass
class _Tally:
    """What one column has shown so far. Each field only grows, so the cuts between batches leave no trace."""

    versions: bool = False
    # The families that every text value belongs to, in order of preference; None before the first value.
    families: list[str] | None = None
    has_text: bool = False
    native: set[ColumnType] = field(default_factory=set)
    moments: set[ColumnType] = field(default_factory=set)
    orders: set[DateOrder] = field(default_factory=set)
    numbers: NumberTally = field(default_factory=NumberTally)
    not_finite: bool = False
    longest: dict[str, int] = field(default_factory=dict)

    def add(self, values: pa.Array, origin: bytes | None, spelling: Spelling) -> None:
        if values.null_count == len(values):
            return
        if not pa.types.is_string(values.type):
            self.native.add(native_type(values))
            if pa.types.is_floating(values.type):
                # For an integer or decimal column that these floats must go into.
                text = as_text(values, Faults())
                shapes = shapes_of(text)
                self.numbers.add(text, shapes, distinct(shapes), spelling.by_machine())
            return
        self.has_text = True
        for unit in ("characters", "utf-16", "bytes"):
            self.longest[unit] = max(self.longest.get(unit, 0), greatest(lengths(values, unit)))
        text = trimmed(values)
        if origin == b"json":
            families = ["json"]
        elif text.null_count == len(text):
            if origin != b"literal":
                return
            families = []
        else:
            families = self._add_text(text, spelling.by_machine() if origin == b"plain" else spelling)
            if origin in (b"literal", b"string"):
                families = [name for name in families if origin == b"string" and name in ("date", "time")]
        self.families = (
            families if self.families is None else [name for name in self.families if name in families]
        )

    def _add_text(self, text: pa.Array, spelling: Spelling) -> list[str]:
        shapes = shapes_of(text)
        present = distinct(shapes)
        formats, families = spelling.date_formats, []
        if formats or matching(present, any_of(date_patterns(formats, False))):
            families += ["date"] * self._add_dates(text, parse_dates(text, formats))
        if formats or matching(present, any_of(time_patterns(formats))):
            times = parse_times(text, formats)
            if times.micros.null_count < len(text):
                self._add_moment(Kind.TIME, times)
            # 3:16 is as likely a score, a ratio or a verse.
            doubtful = not any(format.startswith("%H") for format in formats) and matching(present, "[09]:99")
            if times.micros.null_count == text.null_count and not doubtful:
                families.append("time")
        if spelling.machine and (words := matching(present, _NOT_FINITE)):
            self.not_finite = True
            present = pa.array(set(present.to_pylist()) - set(words), pa.string())
        if self.numbers.add(text, shapes, present, spelling):
            families.append("number")
        elif len(matching(present, "(?i:true|false)")) == len(present):
            families.append("boolean")
        return families

    def _add_dates(self, text: pa.Array, dates: Moments) -> bool:
        readable = dates.micros
        if dates.month_first is not None:
            readable = pc.coalesce(readable, dates.month_first)
            sure = pa.scalar(True) if dates.vague is None else pc.invert(dates.vague)
            if any_true(pc.and_(lost(readable, dates.month_first), sure)):
                self.orders.add("day first")
            if any_true(pc.and_(lost(readable, dates.micros), sure)):
                self.orders.add("month first")
        read = readable.is_valid()
        zoned = pa.scalar(False) if dates.offset is None else dates.offset.is_valid()
        timed = pc.and_(read, dates.timed)
        rows = {
            Kind.DATE: pc.and_not(read, dates.timed),
            Kind.TIMESTAMP: pc.and_not(timed, zoned),
            Kind.TIMESTAMPTZ: pc.and_(timed, zoned),
        }
        for kind, these in rows.items():
            if any_true(these):
                nanos = None if dates.nanos is None else only(dates.nanos, these)
                self._add_moment(kind, Moments(readable, nanos, dates.offset))
        return readable.null_count == text.null_count

    def _add_moment(self, kind: Kind, moments: Moments) -> None:
        digits = second_digits(moments)
        offsets = moments.offset if kind is Kind.TIMESTAMPTZ else None
        keeps_offset = offsets is not None and any_true(
            pc.not_equal(only(offsets, moments.micros.is_valid()), 0)
        )
        self.moments.add(ColumnType(kind, scale=digits if digits > 6 else None, keeps_offset=keeps_offset))

    def _has_dotted_versions(self) -> bool:
        return self.versions and any("." in shape for shape in self.numbers.shapes)

    def type(self, spelling: Spelling) -> ColumnType:
        types = set(self.native)
        family = self.families[0] if self.families else None
        if self._has_dotted_versions():
            return TEXT
        if family == "number":
            types.add(self.numbers.new_type(spelling, self.not_finite))
        elif family in ("date", "time"):
            types |= {type for type in self.moments if (type.kind is Kind.TIME) == (family == "time")}
        elif family in ("boolean", "json"):
            types.add(ColumnType(Kind(family)))
        elif self.families is not None or (self.has_text and not types):
            return TEXT
        kinds = {type.kind for type in types}
        if len(kinds) > 1 and kinds not in ({Kind.DATE, Kind.TIMESTAMP}, {Kind.INTEGER, Kind.DECIMAL}):
            return TEXT
        return reduce(widen, sorted(types, key=repr), _UNKNOWN)

    def widened(self, current: ColumnType, spelling: Spelling) -> ColumnType:
        codes = self.numbers.has_padded_codes(spelling) or self._has_dotted_versions()
        if current.kind is Kind.INTEGER and codes:
            return TEXT
        if current.kind is Kind.TEXT:
            too_long = (
                current.length is not None and self.longest.get(current.length_unit, 0) > current.length
            )
            return replace(current, length=None) if too_long else current
        seen = self.native | self.moments
        if current.kind in (Kind.INTEGER, Kind.DECIMAL) and self.numbers.has_numbers(spelling):
            seen.add(self.numbers.exact_type(spelling))
        return reduce(widen, sorted(seen, key=repr), current)


class Profile:
    """Tells the type and spelling of each column, from one pass over a file's values."""

    def __init__(
        self, tallies: dict[str, _Tally], fixed: Spelling, semicolons: bool, skipped: SkippedColumns
    ) -> None:
        self.skipped = skipped
        self._tallies = tallies
        self._fixed = fixed
        self._spellings: dict[str, Spelling] = {}  # asked for with each batch, and slow to work out
        # 1.500 is one and a half, unless something in the file hints at a country that writes 1,5.
        numeric = (tally for tally in tallies.values() if "number" in (tally.families or ()))
        commas = any(tally.numbers.shows_decimal_commas(fixed) for tally in numeric)
        self._point_is_usual = not semicolons and not commas

    @cached_property
    def types(self) -> dict[str, ColumnType]:
        """Give, for each column in the order first seen, the type of a new column that loses nothing."""
        return {name: tally.type(self.spelling(name)) for name, tally in self._tallies.items()}

    def widened(self, name: str, current: ColumnType) -> ColumnType:
        """Give the type that an existing column needs for this file. Other kinds of value widen nothing."""
        if name not in self._tallies:
            return current
        if current.kind is Kind.UNKNOWN:
            return self.types[name] if self.types[name].kind is not Kind.UNKNOWN else current
        return self._tallies[name].widened(current, self.spelling(name))

    def spelling(self, name: str) -> Spelling:
        """Work out how a column writes its numbers and dates."""
        if name not in self._spellings:
            self._spellings[name] = self._settle(self._tallies.get(name) or _Tally())
        return self._spellings[name]

    def _settle(self, tally: _Tally) -> Spelling:
        return replace(
            tally.numbers.settle(self._fixed, self._point_is_usual),
            order=min(tally.orders) if len(tally.orders) == 1 else None,
            time_seen=any(type.kind in (Kind.TIMESTAMP, Kind.TIMESTAMPTZ) for type in tally.moments),
            offset_seen=any(type.keeps_offset for type in tally.moments),
        )


def profile(records: Iterable[Records], options: ReadOptions) -> Profile:
    """Read all of a file's records, to learn each column's type and spelling."""
    fixed, semicolons = Spelling.of(options), False
    tallies: dict[str, _Tally] = {}
    skipped = SkippedColumns(options)
    for part in records:
        skipped.note(part)
        schema = part.batch.schema
        semicolons |= (schema.metadata or {}).get(DELIMITER_KEY) == b";"
        for index, name in enumerate(schema.names):
            if name not in tallies:
                tallies[name] = _Tally(versions=bool(_VERSION.search(name)))
            for values, origin in source_parts(part.batch, index, options.null_values):
                tallies[name].add(values, origin, fixed)
    return Profile(tallies, fixed, semicolons, skipped)
