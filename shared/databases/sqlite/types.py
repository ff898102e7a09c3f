"""SQLite's declared types. A declaration sets only an affinity, so the rest of it is ours to honour."""

import re
from dataclasses import replace

from shared.common.columns import INTEGER, TEXT, ColumnType, Kind

REAL_DIGITS = 15  # what survives a column that stores numbers as floats
_DECLARATION = re.compile(r"([^(]*?)\s*(?:\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\).*)?")
_FLOAT = ColumnType(Kind.FLOAT, holds_nan=False)  # SQLite turns NaN into NULL
_TEMPORAL = (Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)
# TEXT in a name gives text affinity, under which digits stay as written. BIGINT, unlike INTEGER, is
# never the rowid, which would number a null key.
_NAMES = {
    Kind.BOOLEAN: "BOOLEAN",
    Kind.INTEGER: "BIGINT",
    Kind.DECIMAL: "DECIMAL_TEXT",
    Kind.FLOAT: "REAL",
    Kind.TEXT: "TEXT",
    Kind.BINARY: "BLOB",
    Kind.DATE: "DATE",
    Kind.TIME: "TIME",
    Kind.TIMESTAMP: "TIMESTAMP",
    Kind.TIMESTAMPTZ: "TIMESTAMPTZ",
    Kind.UUID: "UUID",
    Kind.JSON: "JSON_TEXT",
}
_KINDS = {
    **{name: kind for kind, name in _NAMES.items()},
    **dict.fromkeys(["DECIMAL", "NUMERIC", "NUMBER", "NUM", "DEC", "MONEY", "SMALLMONEY"], Kind.DECIMAL),
    **dict.fromkeys(["DATETIME", "DATETIME2", "SMALLDATETIME"], Kind.TIMESTAMP),
    **dict.fromkeys(["DATETIMEOFFSET", "TIMESTAMP WITH TIME ZONE"], Kind.TIMESTAMPTZ),
    **dict.fromkeys(["BOOL", "BIT"], Kind.BOOLEAN),
    **dict.fromkeys(["BINARY", "VARBINARY", "BYTEA"], Kind.BINARY),
    **dict.fromkeys(["UNIQUEIDENTIFIER", "GUID"], Kind.UUID),
    "JSON": Kind.JSON,
}
_AFFINITIES = {
    "INT": Kind.INTEGER,
    "CHAR|CLOB|TEXT": Kind.TEXT,
    "BLOB": Kind.BINARY,
    "REAL|FLOA|DOUB": Kind.FLOAT,
}


def _affinity(declaration: str) -> Kind | None:
    return next((kind for words, kind in _AFFINITIES.items() if re.search(words, declaration.upper())), None)


def converts_numbers(declaration: str | None) -> bool:
    """Tell whether such a column turns text that looks like a number into one."""
    return bool(declaration) and _affinity(declaration or "") not in (Kind.TEXT, Kind.BINARY)


def declared_type(declaration: str) -> ColumnType:
    """Parse a column's declared type."""
    match = _DECLARATION.fullmatch(declaration.upper())
    name, size, scale = match.groups() if match else (declaration, None, None)
    kind = _KINDS.get(name) or _affinity(name) or Kind.TEXT
    number = int(size) if size else None
    if kind is Kind.DECIMAL and number:
        return ColumnType(kind, precision=number, scale=int(scale or 0))
    if kind in _TEMPORAL:
        return ColumnType(kind, scale=number, keeps_offset=name == "DATETIMEOFFSET")
    if kind in (Kind.TEXT, Kind.BINARY):
        return ColumnType(kind, length=number or None)
    return _FLOAT if kind is Kind.FLOAT else ColumnType(kind)


def writable_type(declaration: str) -> ColumnType:
    """Give the declared type, less the digits that its affinity would lose."""
    type = declared_type(declaration)
    if type.precision is None or not converts_numbers(declaration):
        return type
    if not type.scale:
        return replace(type, precision=min(type.precision, 18))  # whole numbers are kept in 64 bits
    # Under a longer scale this would leave no room before the point; `insert` checks each value as well.
    return replace(type, precision=min(type.precision, REAL_DIGITS)) if type.scale <= 6 else type


def storable(type: ColumnType) -> ColumnType:
    """Give the type of a new column that holds such values without loss."""
    if type.kind is Kind.INTEGER:
        return (
            ColumnType(Kind.DECIMAL, precision=20, scale=0) if type.unsigned and type.bits == 64 else INTEGER
        )
    if type.kind is Kind.DECIMAL and not 0 <= (type.scale or 0) <= (type.precision or 0):
        return ColumnType(Kind.DECIMAL)
    return TEXT if type.kind is Kind.UNKNOWN else declared_type(type_sql(type))


def type_sql(type: ColumnType) -> str:
    """Spell, for DDL, a type that `storable` gave."""
    name = "DATETIMEOFFSET" if type.keeps_offset else _NAMES[type.kind]
    if type.kind is Kind.DECIMAL and type.precision:
        return f"{name}({type.precision},{type.scale or 0})"
    size = type.scale if type.kind in _TEMPORAL else type.length
    return name if size is None else f"{name}({size})"
