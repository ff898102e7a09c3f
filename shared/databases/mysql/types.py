"""The types of MySQL and MariaDB. Where they lack one, a column's comment says what it holds."""

import re
from dataclasses import replace

from shared.common.columns import TEXT, Column, ColumnType, Kind, parse_type

KEY_LENGTH = 255  # three such columns fit an index
_INDEX_CHARACTERS = 768  # 3,072 bytes
_LONGEST_VARCHAR = 4000
MARK = "lakeload: "
# Each server skips the other's comment. Both collations tell apart letter case and trailing spaces.
EXACT = "/*!80017 COLLATE utf8mb4_0900_bin */ /*M! COLLATE utf8mb4_nopad_bin */"
UNICODE = "CHARACTER SET utf8mb4"

INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
_TEMPORAL = {"time": Kind.TIME, "datetime": Kind.TIMESTAMP, "timestamp": Kind.TIMESTAMPTZ}
_LARGE_OBJECT_BYTES = {"tiny": 2**8 - 1, "": 2**16 - 1, "medium": 2**24 - 1, "long": None}
_SHAPES = re.compile("geometry|geomcollection|point|linestring|polygon|vector")
_CODECS = {"latin1": "cp1252", "ascii": "ascii"}
_PLAIN = {
    "date": ColumnType(Kind.DATE),
    "uuid": ColumnType(Kind.UUID),
    "json": ColumnType(Kind.JSON),
    "year": ColumnType(Kind.INTEGER, bits=16, bounds=("1901", "2155")),
}
_DECLARATION = re.compile(r"(\w+)(?:\((\d+)(?:,(\d+))?\))?")


def column_type(declaration: str, charset: str | None = None, comment: str = "") -> ColumnType:
    """Parse a type as the catalogue spells it, such as `decimal(10,2) unsigned`."""
    type = _declared(declaration.lower())
    if comment.startswith(MARK):
        meant = parse_type(comment.removeprefix(MARK))
        if type.kind is Kind.TIMESTAMP and meant.kind is Kind.TIMESTAMPTZ:
            return replace(type, kind=meant.kind)
        if type.kind in (Kind.TEXT, Kind.BINARY):
            return meant
    return replace(type, codec=_CODECS.get(charset or "")) if type.kind is Kind.TEXT else type


def _declared(declaration: str) -> ColumnType:
    match = _DECLARATION.match(declaration)
    assert match
    name, size, scale = match[1], int(match[2]) if match[2] else None, int(match[3] or 0)
    if name in ("bit", "tinyint") and size == 1:
        return ColumnType(Kind.BOOLEAN)
    if name in INTEGER_BITS:
        return ColumnType(Kind.INTEGER, bits=INTEGER_BITS[name], unsigned="unsigned" in declaration)
    if name == "bit":
        return ColumnType(Kind.INTEGER, bits=size or 1, unsigned=True)
    if name == "decimal" or (name in ("float", "double") and match[3]):  # FLOAT(7,2) rounds as a decimal does
        return ColumnType(Kind.DECIMAL, precision=size, scale=scale)
    if name in ("float", "double"):
        return ColumnType(Kind.FLOAT, bits=32 if name == "float" else 64, holds_nan=False)
    if name in _TEMPORAL:
        bounds = ("1970-01-01 00:00:01", "2038-01-19 03:14:07") if name == "timestamp" else None
        return ColumnType(_TEMPORAL[name], scale=size or 0, bounds=bounds)
    if name.endswith(("char", "binary")):
        return ColumnType(Kind.TEXT if name.endswith("char") else Kind.BINARY, length=size)
    if name.endswith("blob") or _SHAPES.search(name):
        return ColumnType(Kind.BINARY, length=_LARGE_OBJECT_BYTES.get(name.removesuffix("blob")))
    if name.endswith("text") and (length := _LARGE_OBJECT_BYTES[name.removesuffix("text")]):
        return ColumnType(Kind.TEXT, length=length, length_unit="bytes")
    return _PLAIN.get(name, TEXT)


def storable(type: ColumnType, key: bool) -> ColumnType:
    """Give the type of a new column that holds such values without loss."""
    kind, scale = type.kind, type.scale or 0
    if kind is Kind.INTEGER:
        bits = next(bits for bits in INTEGER_BITS.values() if bits >= type.bits)
        return ColumnType(kind, bits=bits, unsigned=type.unsigned)
    if (
        kind is Kind.DECIMAL
        and type.precision
        and 0 <= scale <= min(type.precision, 30)
        and type.precision <= 65
    ):
        return ColumnType(kind, precision=type.precision, scale=scale)
    if kind is Kind.FLOAT:
        return ColumnType(kind, holds_nan=False)  # a FLOAT would show only six digits
    if kind in _TEMPORAL.values() and scale <= 6:
        return ColumnType(kind, scale=6 if type.scale is None else scale)
    if kind in (Kind.BOOLEAN, Kind.DECIMAL, Kind.DATE, Kind.UUID) or (kind is Kind.JSON and not key):
        return ColumnType(kind)
    kind, length = Kind.BINARY if kind is Kind.BINARY else Kind.TEXT, type.length
    if key:
        return ColumnType(kind, length=min(length or KEY_LENGTH, _INDEX_CHARACTERS))
    return ColumnType(kind, length=length if length and length <= _LONGEST_VARCHAR else None)


def type_sql(type: ColumnType, key: bool) -> str:
    """Spell, for DDL, a type that `storable` gave."""
    kind = type.kind
    if kind is Kind.INTEGER:
        name = next(name for name, bits in INTEGER_BITS.items() if bits == type.bits)
        return name.upper() + (" UNSIGNED" if type.unsigned else "")
    if kind is Kind.DECIMAL and type.precision:
        return f"DECIMAL({type.precision},{type.scale})"
    if kind is Kind.BINARY:
        return f"VARBINARY({type.length})" if type.length else "LONGBLOB"
    if kind is Kind.TIMESTAMPTZ:  # a TIMESTAMP ends in 2038
        return f"DATETIME({type.scale}) COMMENT '{MARK}timestamptz'"
    if kind in (Kind.TIME, Kind.TIMESTAMP):
        return f"{'TIME' if kind is Kind.TIME else 'DATETIME'}({type.scale})"
    if name := {Kind.BOOLEAN: "BOOLEAN", Kind.FLOAT: "DOUBLE", Kind.DATE: "DATE"}.get(kind, ""):
        return name
    length = 36 if kind is Kind.UUID else type.length or (KEY_LENGTH if key else None)
    text = f"{f'VARCHAR({length})' if length else 'LONGTEXT'} {UNICODE}{f' {EXACT}' if key else ''}"
    return text if kind is Kind.TEXT else f"{text} COMMENT '{MARK}{type}'"


def bytes_in_row(type: ColumnType) -> int:
    """Count what a bounded column takes of the 65,535 bytes that a row may declare."""
    length = 36 if type.kind is Kind.UUID else type.length or 0
    return length * (1 if type.kind is Kind.BINARY else 4)


def out_of_row(column: Column) -> Column:
    """Give the same column as a large object, which takes next to nothing of the row."""
    stored = "BLOB" if column.type.kind is Kind.BINARY else f"TEXT {UNICODE}"
    return replace(column, native=f"{stored} COMMENT '{MARK}{column.type}'")
