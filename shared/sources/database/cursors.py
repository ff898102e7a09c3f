"""A cursor's values as positions: an id is itself, a rowversion its number, a time its microseconds."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import Column, ColumnType, Kind
from shared.common.errors import BadData, BadRow, ConfigError
from shared.databases.base import Database
from shared.sources.database.ranges import INT64, LEAST, MOST, WIDE, Ranges

MICROSECOND = timedelta(microseconds=1)
SECOND = 1_000_000
DAY = 86_400 * SECOND
_EPOCH = datetime(1970, 1, 1)
_TIMES = (Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ, Kind.TEXT)
_KINDS = "an id, a date, a timestamp or a rowversion"

type Sql = tuple[str, list[Any]]  # a piece of a statement, with its parameters


def microseconds(moment: datetime) -> int:
    """Count the microseconds since 1970: of the instant if it has a zone, and of the wall clock if not."""
    return (moment.replace(tzinfo=None) - _EPOCH - (moment.utcoffset() or timedelta())) // MICROSECOND


_FIRST, _LAST = microseconds(datetime.min), microseconds(datetime.max)


def wall_clock(position: int) -> datetime:
    """Convert a position to a time without a zone."""
    return _EPOCH + min(max(position, _FIRST), _LAST) * MICROSECOND


def _is_wide(value: Any) -> bool:
    return isinstance(value, int) and value not in INT64


def _whole_numbers(values: pa.Array) -> pa.Array:
    try:
        return values.cast(pa.int64())
    except pa.ArrowInvalid:
        return values.cast(WIDE)


def id_parameter(position: int, type: ColumnType) -> Any:
    """Gives an id or a rowversion as every driver takes it."""
    if type.kind is Kind.BINARY:
        return max(position, 0).to_bytes(8)
    return Decimal(position) if _is_wide(position) else position


@dataclass(frozen=True)
class Cursor:
    """Converts a cursor column's values to positions, and positions to SQL."""

    name: str
    type: ColumnType
    zone: tzinfo = UTC  # of a time that a person writes without one

    @classmethod
    def of(cls, column: Column, database: Database, zone: tzinfo) -> Cursor:
        """Make the cursor of a column, and refuse a type that cannot be one."""
        cursor = cls(column.name, column.type, zone)
        if not cursor.is_usable_in(database):
            raise ConfigError(f"source.cursor: {column.name!r} holds {column.type}; a cursor is {_KINDS}")
        return cursor

    @classmethod
    def like(cls, name: str, example: str, zone: tzinfo) -> Cursor:
        """Guess a cursor from an example, for a source that tells its types only when it is given a value."""
        kind = Kind.INTEGER if re.fullmatch(r"-?\d+", example) else Kind.TIMESTAMP
        return cls(name, ColumnType(Kind.BINARY if example.startswith("0x") else kind), zone)

    @property
    def is_time(self) -> bool:
        """Tell whether the cursor is a date or a time."""
        return self.type.kind in _TIMES

    def is_usable_in(self, database: Database) -> bool:
        """Tells whether the database can pick ranges of a column of this type."""
        usable = {
            Kind.DECIMAL: not self.type.scale,
            Kind.BINARY: self.type.length == 8,
            Kind.TEXT: database.stores_times_as_text,
        }
        return usable.get(self.type.kind, self.type.kind in (*_TIMES, Kind.INTEGER, Kind.UNKNOWN))

    def parse(self, text: str, *, last: bool = False) -> int:
        """Convert what a person wrote to a position. With `last`, a day stands for its end."""
        try:
            if not self.is_time:
                return int(text, 16 if text.startswith("0x") else 10)
            moment = datetime.fromisoformat(text)
        except ValueError:
            example = "2026-01-31 or 2026-01-31T09:30:00" if self.is_time else "1000"
            raise ConfigError(f"{text!r} is not a value of cursor {self.name}, such as {example}") from None
        if last and len(text) <= len("2026-01-31"):
            moment = datetime.combine(moment, datetime.max.time())
        if self.type.kind is Kind.TIMESTAMPTZ:
            moment = moment.replace(tzinfo=moment.tzinfo or self.zone)
        elif moment.tzinfo and self.type.kind is not Kind.TEXT:
            moment = moment.astimezone(self.zone).replace(tzinfo=None)
        return microseconds(moment)

    def text(self, position: int) -> str:
        """Write a position as a person would."""
        if not self.is_time:
            return f"0x{position:016X}" if self.type.kind is Kind.BINARY else str(position)
        moment = wall_clock(position)
        if self.type.kind is Kind.DATE:
            return moment.date().isoformat()
        return moment.replace(tzinfo=UTC if self.type.kind is Kind.TIMESTAMPTZ else None).isoformat()

    def position(self, value: Any) -> int:
        """Give the position of one value, as a driver gives it."""
        if isinstance(value, datetime):
            return microseconds(value)
        return int(self.positions(pa.array([Decimal(value) if _is_wide(value) else value]))[0].as_py())

    def positions(self, values: pa.Array) -> pa.Array:
        """Gives the positions as int64 or, if one of them does not fit that, as WIDE."""
        types = pa.types
        try:
            if values.null_count == len(values):
                return pa.nulls(len(values), pa.int64())
            if self.type.kind is Kind.BINARY:
                numbers = pc.binary_reverse(values.fill_null(bytes(8))).cast(pa.binary(8)).view(pa.uint64())
                return _whole_numbers(pc.if_else(values.is_valid(), numbers, None))
            if types.is_temporal(values.type) != self.is_time and not types.is_string(values.type):
                raise ValueError
            if types.is_date(values.type):
                values = values.cast(pa.timestamp("us"))
            elif self.is_time and types.is_string(values.type):
                values = pc.replace_substring_regex(values, r"(\.\d{6})\d+", r"\1")
                values = pc.replace_substring_regex(values, r"^([\d-]{10})$", r"\1 00:00")
                values = pc.replace_substring_regex(values, r"([ T][\d:.]+)$", r"\1Z")
                values = values.cast(pa.timestamp("us", "UTC"))
            return _whole_numbers(values)
        except ValueError, pa.ArrowException:
            wanted = "a time such as 2026-01-31 09:30:00" if self.is_time else "a whole number"
            reason = f"each value of this cursor must be {wanted}; a cursor is {_KINDS}, like its start_from"
            raise BadData(BadRow(reason, column=self.name)) from None

    def ordered(self, database: Database, direction: str) -> str:
        """Write the ORDER BY terms that sort by the cursor."""
        keys = database.cursor_order(database.quote(self.name), self.type, is_time=self.is_time)
        return ", ".join(f"{key} {direction}" for key in keys)

    def condition(self, database: Database, ranges: Ranges, *, nulls: bool = False) -> Sql:
        """Write the condition that is true of just the rows whose positions lie in the ranges."""
        name, parameters = database.quote(self.name), []
        least, most = self._bounds
        choices = [f"{name} IS NULL"] if nulls else []
        for start, end in ranges:
            if not self.is_time and (start > most or end <= least):
                continue
            limits = [self._limit(database, ">=", min(start, most))] if start > least else []
            limits += [self._limit(database, "<", end)] if end <= most else []
            choices.append(" AND ".join(sql for sql, _ in limits) or f"{name} IS NOT NULL")
            parameters += [value for _, values in limits for value in values]
        return " OR ".join(f"({choice})" for choice in choices) or "1 = 0", parameters

    @property
    def _grain(self) -> int:
        return DAY - 1 if self.type.kind is Kind.DATE else 2999 if self.type.tick else 0

    @property
    def _bounds(self) -> tuple[int, int]:
        if self.is_time:
            return _FIRST, _LAST - self._grain
        if self.type.kind is Kind.BINARY or (self.type.unsigned and self.type.bits == 64):
            return 0, 2**64 - 1
        return (LEAST, MOST - 1) if self.type.kind is Kind.DECIMAL else (INT64[0], INT64[-1])

    def _limit(self, database: Database, operator: str, position: int) -> Sql:
        name, kind = database.quote(self.name), self.type.kind
        if not self.is_time:
            return database.compare_id(name, self.type, operator, id_parameter(position, self.type))
        if kind is Kind.DATE:
            return f"{name} {operator} ?", [wall_clock(position + DAY - 1).date()]
        moment = wall_clock(position).replace(tzinfo=UTC if kind is Kind.TIMESTAMPTZ else None)
        return database.compare_time(name, self.type, operator, moment)
