"""SQL Server's types, to and from ColumnType."""

from shared.common.columns import ColumnType, Kind

EXACT_COLLATION = "Latin1_General_100_BIN2"
MAX_BYTES = 8000  # past this a column is (max)
_KEY_BYTES = 900  # of a clustered index
_UTF8 = 65001

_FIXED = {
    "bit": ColumnType(Kind.BOOLEAN),
    "tinyint": ColumnType(Kind.INTEGER, bits=8, unsigned=True),
    "smallint": ColumnType(Kind.INTEGER, bits=16),
    "int": ColumnType(Kind.INTEGER, bits=32),
    "bigint": ColumnType(Kind.INTEGER),
    "real": ColumnType(Kind.FLOAT, bits=32, holds_nan=False),
    "float": ColumnType(Kind.FLOAT, holds_nan=False),
    "date": ColumnType(Kind.DATE),
    "uniqueidentifier": ColumnType(Kind.UUID),
    "money": ColumnType(Kind.DECIMAL, 19, 4, bounds=("-922337203685477.5808", "922337203685477.5807")),
    "smallmoney": ColumnType(Kind.DECIMAL, 10, 4, bounds=("-214748.3648", "214748.3647")),
    "datetime": ColumnType(
        Kind.TIMESTAMP, scale=3, tick="1/300 s", bounds=("1753-01-01 00:00:00", "9999-12-31 23:59:59.997")
    ),
    "smalldatetime": ColumnType(
        Kind.TIMESTAMP, scale=0, tick="minute", bounds=("1900-01-01 00:00:00", "2079-06-06 23:59:00")
    ),
    "rowversion": ColumnType(Kind.BINARY, length=8),
    "json": ColumnType(Kind.JSON),
}
_FIXED_NAMES = {type: name for name, type in _FIXED.items()}
_TEMPORAL = {"time": Kind.TIME, "datetime2": Kind.TIMESTAMP, "datetimeoffset": Kind.TIMESTAMPTZ}
_TEMPORAL_NAMES = {kind: name for name, kind in _TEMPORAL.items()}
_SIZED = ("char", "varchar", "nchar", "nvarchar", "binary", "varbinary")
_OPAQUE = ("image", "udt", "hierarchyid", "geography", "geometry")  # these convert to and from varbinary


def column_type(
    name: str, length: int | None, precision: int, scale: int, code_page: int | None = None
) -> ColumnType:
    """Convert a type from the catalogue. `length` is as DDL spells it, and None for (max)."""
    if name in _FIXED:
        return _FIXED[name]
    if name in ("decimal", "numeric"):
        return ColumnType(Kind.DECIMAL, precision, scale)
    if name in _TEMPORAL:
        return ColumnType(_TEMPORAL[name], scale=scale, keeps_offset=name == "datetimeoffset")
    length = length if name in _SIZED else None
    if name in ("binary", "varbinary", *_OPAQUE):
        return ColumnType(Kind.BINARY, length=length)
    if name in ("char", "varchar", "text") and code_page:
        codec = None if code_page == _UTF8 else f"cp{code_page}"
        return ColumnType(Kind.TEXT, length=length, length_unit="bytes", codec=codec)
    return _text(MAX_BYTES // 2 if name == "sql_variant" else length)


def native_type(name: str, length: int | None, precision: int, scale: int, collation: str | None) -> str:
    """Spell a type from the catalogue as DDL does."""
    if name in _SIZED:
        name += f"({length or 'max'})"
    elif name in ("decimal", "numeric"):
        name += f"({precision},{scale})"
    elif name in _TEMPORAL:
        name += f"({scale})"
    return f"{name} COLLATE {collation}" if collation else name


def storable(type: ColumnType, *, key: bool = False) -> ColumnType:
    """Give the type of a new column that holds such values without loss."""
    kind = type.kind
    if kind in (Kind.BOOLEAN, Kind.DATE, Kind.UUID):
        return ColumnType(kind)
    if kind is Kind.INTEGER:
        return _integer(type)
    if kind is Kind.FLOAT:
        return _FIXED["real" if type.bits == 32 else "float"]
    if kind is Kind.DECIMAL and type.precision is not None and type.precision <= 38:
        return ColumnType(kind, type.precision, type.scale or 0)
    if kind in _TEMPORAL_NAMES and (type.scale or 0) <= 7:
        return column_type(_TEMPORAL_NAMES[kind], None, 0, max(type.scale or 0, 6))
    if kind is Kind.BINARY:
        return ColumnType(kind, length=_bounded(type.length, 1, key))
    length = type.length if kind is Kind.TEXT else None
    if length and type.length_unit == "characters":
        length *= 2  # an emoji takes two units
    return _text(_bounded(length, 2, key))


def type_sql(type: ColumnType, *, key: bool = False) -> str:
    """Spell, for DDL, a type that `storable` gave."""
    if type.kind is Kind.TEXT:
        return native_type("nvarchar", type.length, 0, 0, EXACT_COLLATION if key else None)
    if type.kind is Kind.BINARY:
        return native_type("varbinary", type.length, 0, 0, None)
    name = _FIXED_NAMES.get(type) or _TEMPORAL_NAMES.get(type.kind, "decimal")
    return native_type(name, None, type.precision or 0, type.scale or 0, None)


def _text(length: int | None) -> ColumnType:
    return ColumnType(Kind.TEXT, length=length, length_unit="utf-16")


def _bounded(length: int | None, unit_bytes: int, key: bool) -> int | None:
    if length and length * unit_bytes <= MAX_BYTES:
        return length
    return _KEY_BYTES // unit_bytes if key else None


def _integer(type: ColumnType) -> ColumnType:
    if type.unsigned and type.bits == 8:
        return _FIXED["tinyint"]
    bits = type.bits + type.unsigned
    if bits > 64:
        return ColumnType(Kind.DECIMAL, 20, 0)
    return _FIXED["smallint" if bits <= 16 else "int" if bits <= 32 else "bigint"]
