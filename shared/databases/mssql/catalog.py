"""Tables and indexes, as the system views describe them."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from shared.common.columns import Column
from shared.databases.base import Session
from shared.databases.mssql.types import column_type, native_type
from shared.databases.names import closest
from shared.databases.tables import Table, TableName

_TABLES = """
    SELECT name, SCHEMA_NAME(schema_id) FROM sys.tables WHERE is_ms_shipped = 0
    UNION ALL SELECT name, SCHEMA_NAME(schema_id) FROM sys.views WHERE is_ms_shipped = 0"""
_SPELLING = """
    SELECT OBJECT_NAME(id), OBJECT_SCHEMA_NAME(id), SCHEMA_NAME()
    FROM (SELECT COALESCE(OBJECT_ID(?, 'U'), OBJECT_ID(?, 'V')) AS id) AS found"""
# A type's id from 256 up is an alias, which a temporary table could not use.
_COLUMNS = """
    SELECT CAST(name AS nvarchar(128)),
        TYPE_NAME(CASE WHEN user_type_id < 256 THEN user_type_id ELSE system_type_id END),
        max_length, precision, scale, collation_name,
        CAST(COLLATIONPROPERTY(collation_name, 'CodePage') AS int),
        is_nullable, is_identity, default_object_id, is_computed, generated_always_type
    FROM sys.columns WHERE object_id = OBJECT_ID(?) ORDER BY column_id"""
_INDEXES = """
    SELECT i.name, i.type_desc, i.is_primary_key, i.is_unique_constraint, i.is_unique, i.filter_definition,
        CAST(c.name AS nvarchar(128)), k.key_ordinal, k.is_descending_key, k.is_included_column
    FROM sys.indexes AS i
    JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id
    JOIN sys.columns AS c ON c.object_id = k.object_id AND c.column_id = k.column_id
    WHERE i.object_id = OBJECT_ID(?) AND k.object_id = OBJECT_ID(?) AND c.object_id = OBJECT_ID(?)
        AND i.type IN (1, 2)
    ORDER BY i.index_id, k.key_ordinal"""


@dataclass(frozen=True)
class Index:
    """Describes one index of a table."""

    name: str
    layout: str  # CLUSTERED or NONCLUSTERED
    primary: bool
    constraint: bool
    unique: bool
    filter: str | None
    key: tuple[str, ...]
    descending: frozenset[str]
    included: tuple[str, ...]


def table_names(session: Session) -> list[TableName]:
    """List the tables and views that this user sees."""
    return sorted((TableName(*row) for row in session.query(_TABLES)), key=str)


def find(session: Session, name: TableName) -> TableName | None:
    """Find the table that a statement would reach by this name or else, if case matters here, its like."""
    [(spelt, schema, default_schema)] = session.query(_SPELLING, [session.database.quote(name)] * 2)
    if spelt is not None:
        return TableName(spelt, schema)
    return closest(TableName(name.name, name.schema or default_schema), table_names(session))


def describe(session: Session, name: TableName) -> Table | None:
    """Describe a table, whose `name` is as `find` gave it."""
    columns = tuple(_column(*row) for row in session.query(_COLUMNS, [session.database.quote(name)]))
    key = next((index.key for index in indexes(session, name) if index.primary), ())
    return Table(name, columns, key) if columns else None


def indexes(session: Session, table: TableName) -> list[Index]:
    """List the row-store indexes, the clustered one first."""
    found = []
    rows = session.query(_INDEXES, [session.database.quote(table)] * 3)
    for (name, layout, primary, constraint, unique, filter), group in groupby(rows, lambda row: row[:6]):
        parts = [row[6:] for row in group]
        key = tuple(column for column, position, _, _ in parts if position)
        descending = frozenset(column for column, _, descends, _ in parts if descends)
        included = tuple(column for column, _, _, is_included in parts if is_included)
        found.append(
            Index(name, layout, primary, primary or constraint, unique, filter, key, descending, included)
        )
    return found


def _column(name: str, type: str, size: int, precision: int, scale: int, *rest: Any) -> Column:
    collation, code_page, nullable, identity, default, computed, generated_always = rest
    type = "rowversion" if type == "timestamp" else type or "varbinary"  # a CLR type has no system name
    length = None if size < 0 else size // 2 if type in ("nchar", "nvarchar") else size
    return Column(
        name,
        column_type(type, length, precision, scale, code_page),
        nullable=bool(nullable),
        has_default=bool(identity or default),
        generated=bool(computed or generated_always or type == "rowversion"),
        identity=bool(identity),
        native=native_type(type, length, precision, scale, collation),
    )
