"""Changes a column's type in place, with the indexes that hold it."""

import logging

from shared.common.columns import Column, ColumnType, Kind
from shared.common.errors import LakeloadError
from shared.databases.base import Session
from shared.databases.mssql import catalog
from shared.databases.tables import TableName

log = logging.getLogger("lakeload")

_ASIDE = "[lakeload_retyping]"


def retype(session: Session, table: TableName, column: Column, *, empty: bool) -> None:
    """Change a column's type."""
    database = session.database
    described = session.describe(table)
    if not described or not (old := described.column(column.name)):
        raise LakeloadError(f"{table} has no column {column.name!r} to change")
    target, name = database.quote(table), database.quote(old.name)
    indexes = [index for index in catalog.indexes(session, table) if old.name in index.key + index.included]
    type = database.storable(column.type, key=old.name in described.key)
    new = database.type_sql(type, key=old.name in described.key)
    if type.kind is Kind.TEXT and old.native and "COLLATE" in old.native:
        new = new.partition(" COLLATE")[0] + old.native[old.native.index(" COLLATE") :]
    text = _as_text(name, old.type) if type.kind is Kind.TEXT and not empty else None

    for index in reversed(indexes):
        drop = f"ALTER TABLE {target} DROP CONSTRAINT {database.quote(index.name)}"
        session.execute(drop if index.constraint else f"DROP INDEX {database.quote(index.name)} ON {target}")
    if text:  # ALTER's own conversion would cut a float to six digits, and a datetime to the minute
        session.execute(f"ALTER TABLE {target} ADD {_ASIDE} nvarchar(max) NULL")
        session.execute(f"UPDATE {target} SET {_ASIDE} = {text}")
    steps = [new]
    if empty and Kind.TEXT not in (old.type.kind, type.kind):
        steps.insert(0, "nvarchar(100)")  # the one type that all others convert to and from
    if empty and type.kind is Kind.BINARY:
        steps.insert(-1, "int")  # except that text does not convert to binary
    for step in steps:
        session.execute(
            f"ALTER TABLE {target} ALTER COLUMN {name} {step}{'' if old.nullable else ' NOT NULL'}"
        )
    if text:
        session.execute(f"UPDATE {target} SET {name} = {_ASIDE}")
        session.execute(f"ALTER TABLE {target} DROP COLUMN {_ASIDE}")
    for index in indexes:
        # An unbounded column cannot be in an index's key, and a plain index is only an aid.
        if index.unique or "(max)" not in new or old.name not in index.key:
            session.execute(_create_index(session, target, index))
        else:
            log.warning("Dropped index %s of %s: %s is now too long to index", index.name, table, old.name)


def _as_text(name: str, type: ColumnType) -> str | None:
    """The canonical text of a value, where the server's conversion gives another."""
    if type.kind is Kind.BOOLEAN:
        return f"CASE {name} WHEN 1 THEN N'true' WHEN 0 THEN N'false' END"
    if type.kind is Kind.UUID:
        return f"LOWER(CAST({name} AS nvarchar(36)))"
    if type.kind is Kind.BINARY:
        return f"LOWER(CONVERT(nvarchar(max), {name}, 2))"
    if type.kind is Kind.DECIMAL and type.bounds:  # money converts with two of its four places
        return f"CAST(CAST({name} AS decimal(19,4)) AS nvarchar(40))"
    if type.kind is Kind.FLOAT:
        native, digits = ("real", (7, 8, 9)) if type.bits == 32 else ("float", (15, 16, 17))
        *short, full = (f"FORMAT({name}, 'G{count}', 'en-US')" for count in digits)
        cases = " ".join(f"WHEN TRY_CAST({text} AS {native}) = {name} THEN {text}" for text in short)
        return f"LOWER(CASE {cases} ELSE {full} END)"
    if type.kind in (Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ):
        return _temporal_text(name, type)
    return None


def _temporal_text(name: str, type: ColumnType) -> str:
    native, whole = ("time", 8) if type.kind is Kind.TIME else ("datetime2", 19)
    text = f"CAST(CAST({name} AS {native}({type.scale})) AS nvarchar(40))"
    # Trailing zeros go, and so does a point with nothing after them.
    fraction = f"REPLACE(RTRIM(REPLACE(SUBSTRING({text}, {whole + 2}, 7), '0', ' ')), ' ', '0')"
    local = f"LEFT({text}, {whole}) + COALESCE('.' + NULLIF({fraction}, ''), '')"
    return f"{local} + RIGHT(CAST({name} AS nvarchar(40)), 6)" if type.keeps_offset else local


def _create_index(session: Session, target: str, index: catalog.Index) -> str:
    quote = session.database.quote
    key = ", ".join(quote(name) + " DESC" * (name in index.descending) for name in index.key)
    if index.constraint:
        kind = "PRIMARY KEY" if index.primary else "UNIQUE"
        return f"ALTER TABLE {target} ADD CONSTRAINT {quote(index.name)} {kind} {index.layout} ({key})"
    sql = f"CREATE {'UNIQUE ' * index.unique}{index.layout} INDEX {quote(index.name)} ON {target} ({key})"
    if index.included:
        sql += f" INCLUDE ({session.database.quote_all(index.included)})"
    return f"{sql} WHERE {index.filter}" if index.filter else sql
