"""PostgreSQL's types, by the numbers that its catalogue and protocol use."""

from dataclasses import replace

from shared.common.columns import ColumnType, Kind
from shared.databases.tables import Table

NUMERIC, JSONB, UUID = 1700, 3802, 2950
TEXTS = (25, 1042, 1043)  # text, char and varchar
TEXT = ColumnType(Kind.TEXT, holds_nul=False)
_LONGEST_VARCHAR = 10_485_760
_MOST_DIGITS = 1000
_MANY_COLUMNS = 50  # whose short values can make a row of 2 KB
_TYPES = {
    16: ("boolean", ColumnType(Kind.BOOLEAN)),
    21: ("smallint", ColumnType(Kind.INTEGER, bits=16)),
    23: ("integer", ColumnType(Kind.INTEGER, bits=32)),
    20: ("bigint", ColumnType(Kind.INTEGER)),
    700: ("real", ColumnType(Kind.FLOAT, bits=32)),
    701: ("double precision", ColumnType(Kind.FLOAT)),
    NUMERIC: ("numeric", ColumnType(Kind.DECIMAL)),
    25: ("text", TEXT),
    17: ("bytea", ColumnType(Kind.BINARY)),
    1082: ("date", ColumnType(Kind.DATE)),
    1083: ("time", ColumnType(Kind.TIME)),
    1114: ("timestamp", ColumnType(Kind.TIMESTAMP)),
    1184: ("timestamptz", ColumnType(Kind.TIMESTAMPTZ)),
    UUID: ("uuid", ColumnType(Kind.UUID)),
    114: ("json", ColumnType(Kind.JSON)),  # jsonb would reorder keys and drop repeated ones
}
_NAMES = {type: name for name, type in _TYPES.values()}
_TEMPORAL = (Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)


def is_modelled(oid: int) -> bool:
    """Tell whether lakeload has a type for this one. Every other type travels as its text."""
    return oid in _TYPES or oid in TEXTS or oid == JSONB


def column_type(oid: int, modifier: int = -1) -> ColumnType:
    """Convert a type's OID and modifier to a column type."""
    type = ColumnType(Kind.JSON) if oid == JSONB else _TYPES[oid][1] if oid in _TYPES else TEXT
    if modifier < 0:
        return type
    if oid == NUMERIC:
        # The scale is an 11-bit signed number under the precision.
        return replace(type, precision=(modifier - 4) >> 16, scale=((modifier - 4) & 0x7FF ^ 1024) - 1024)
    if oid in TEXTS:
        return replace(type, length=modifier - 4)
    return replace(type, scale=modifier) if type.kind in _TEMPORAL else type


def storable(type: ColumnType, key: bool) -> ColumnType:
    """Give the type of a new column that holds such values without loss."""
    kind = type.kind
    if kind is Kind.INTEGER:
        bits = max(16, 1 << (type.bits + type.unsigned - 1).bit_length())
        return ColumnType(kind, bits=bits) if bits <= 64 else ColumnType(Kind.DECIMAL, precision=20, scale=0)
    if kind is Kind.DECIMAL and type.precision and 0 <= (type.scale or 0) <= type.precision <= _MOST_DIGITS:
        return ColumnType(kind, precision=type.precision, scale=type.scale or 0)
    if kind is Kind.FLOAT:
        return ColumnType(kind, bits=32 if type.bits <= 32 else 64)
    if kind in _TEMPORAL:
        return TEXT if (type.scale or 0) > 6 else ColumnType(kind, scale=type.scale)
    if kind is Kind.TEXT and type.length and type.length <= _LONGEST_VARCHAR:
        return replace(TEXT, length=type.length)  # in any unit, it is at most so many characters
    return TEXT if kind in (Kind.TEXT, Kind.UNKNOWN) or (kind is Kind.JSON and key) else ColumnType(kind)


def storage_sql(table: Table) -> str:
    """Write a table's storage options, so that wide rows fill a page before any value is moved out.

    By default a row is cut down to 2 KB, a value at a time, and each step looks at every column.
    """
    return " WITH (toast_tuple_target = 8160)" if len(table.columns) >= _MANY_COLUMNS else ""


def type_sql(type: ColumnType, key: bool) -> str:
    """Spell, for DDL, a type that `storable` gave."""
    if type.kind is Kind.TEXT:
        return (f"varchar({type.length})" if type.length else "text") + (' COLLATE "C"' if key else "")
    if type.precision:
        return f"numeric({type.precision},{type.scale})"
    return _NAMES[replace(type, scale=None)] + ("" if type.scale is None else f"({type.scale})")
