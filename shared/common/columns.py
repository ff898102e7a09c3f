"""Column types, in terms that every format and database shares."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class Kind(StrEnum):
    """Names a family of column types, without its size."""

    UNKNOWN = "unknown"  # no value seen yet; stored as text
    BOOLEAN = "boolean"
    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    TEXT = "text"
    BINARY = "binary"
    DATE = "date"
    TIME = "time"
    TIMESTAMP = "timestamp"
    TIMESTAMPTZ = "timestamptz"
    UUID = "uuid"
    JSON = "json"


@dataclass(frozen=True)
class ColumnType:
    """Describes a kind of value, with every limit past which a database would round, cut or refuse it."""

    kind: Kind
    precision: int | None = None  # of a decimal: digits in all; None is unbounded
    scale: int | None = None  # digits after the point, of a decimal or of a second (None: 6)
    bits: int = 64  # of an integer or a float
    unsigned: bool = False
    length: int | None = None  # of text or binary; None is unbounded
    length_unit: Literal["characters", "utf-16", "bytes"] = "characters"
    codec: str | None = None  # of text that cannot hold all of Unicode, by its Python name
    holds_nul: bool = True  # of text: PostgreSQL's cannot
    holds_nan: bool = True  # of a float: NaN and infinity
    keeps_offset: bool = False  # of a timestamptz that stores the offset beside the instant
    tick: Literal["1/300 s", "minute"] | None = None  # SQL Server's datetime and smalldatetime
    bounds: tuple[str, str] | None = None  # least and greatest value, where narrower than the rest implies

    def __str__(self) -> str:
        if self.kind is Kind.DECIMAL and self.precision is not None:
            return f"decimal({self.precision},{self.scale})"
        size = self.length if self.kind in (Kind.TEXT, Kind.BINARY) else self.scale
        return self.kind.value if size is None else f"{self.kind.value}({size})"


@dataclass(frozen=True)
class Column:
    """Describes a table's column: its name, its type and whether it needs a value."""

    name: str
    type: ColumnType
    nullable: bool = True
    has_default: bool = False  # identity and auto-increment columns too
    generated: bool = False  # computed or rowversion: it takes no value from us
    identity: bool = False
    native: str | None = None  # the database's own type, with its collation, as DDL spells it


TEXT = ColumnType(Kind.TEXT)
INTEGER = ColumnType(Kind.INTEGER)

_ALIASES = {
    **dict.fromkeys(["string", "str", "varchar", "nvarchar", "char", "nchar"], "text"),
    **dict.fromkeys(["int", "bigint"], "integer"),
    **dict.fromkeys(["bool", "bit"], "boolean"),
    **dict.fromkeys(["datetime", "datetime2"], "timestamp"),
    "datetimeoffset": "timestamptz",
    "numeric": "decimal",
    "double": "float",
    "varbinary": "binary",
    "uniqueidentifier": "uuid",
}
_DECLARATION = re.compile(r"(\w+)(?:\((?:max|(\d+)(?:,(\d+))?)\))?")


def parse_type(declaration: str) -> ColumnType:
    """Parse a type that a user wrote, such as `text(10)` or `decimal(19,4)`. Raises ValueError."""
    match = _DECLARATION.fullmatch(declaration.lower().replace(" ", ""))
    known = [kind.value for kind in Kind if kind is not Kind.UNKNOWN]
    if match and match[1] == "money":
        return ColumnType(Kind.DECIMAL, precision=19, scale=4)
    if not match or (name := _ALIASES.get(match[1], match[1])) not in known:
        raise ValueError(f"{declaration!r} is not a type; use one of {', '.join(known)}")
    kind, size = Kind(name), int(match[2]) if match[2] else None
    if size is None:
        return ColumnType(kind)
    if kind is Kind.DECIMAL and int(match[3] or 0) <= size <= 76 and size > 0:
        return ColumnType(kind, precision=size, scale=int(match[3] or 0))
    if kind in (Kind.TEXT, Kind.BINARY) and not match[3] and size > 0:
        return ColumnType(kind, length=size)
    if kind in (Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ) and not match[3] and size <= 9:
        return ColumnType(kind, scale=size)
    raise ValueError(f"{declaration!r} has an impossible size; write it as in text(10) or decimal(19,4)")


def fold_name(name: str) -> str:
    """Normalise a column name for comparing: ignore letter case, and treat spaces as underscores."""
    return "_".join(name.casefold().split())
