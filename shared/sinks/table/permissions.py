"""Tries what loads do in a database, with statements that match no row."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from shared.common.columns import INTEGER, Column
from shared.common.errors import LakeloadError, TransientError
from shared.config.pipelines import Pipeline
from shared.config.table_sink import TableSink
from shared.databases.base import Database, Session
from shared.databases.tables import Table, TableName
from shared.sinks.table.own_tables import DEFINITIONS, FORMAT, Definition, OwnTables

_FIX = "`lakeload ddl` prints what to create and grant"


class _Undo(Exception):
    pass


@contextmanager
def _trying(database: Database, what: str) -> Iterator[Session]:
    """A transaction that is rolled back, since a trigger may fire even for no rows."""
    try:
        with suppress(_Undo), database.transaction() as session:
            yield session
            raise _Undo
    except TransientError:
        raise
    except LakeloadError as error:
        raise LakeloadError(f"this user cannot {what} ({error}); {_FIX}") from None


def try_rights(database: Database, table: Table, rights: Sequence[str]) -> None:
    """Raise unless this user has these rights on the table."""
    name = database.quote(table.name)
    writable = [each.name for each in table.columns if not each.generated and not each.identity]
    writable = writable or [table.columns[0].name]
    column, nulls = database.quote(writable[0]), ", ".join(["NULL"] * len(writable))
    statements = {
        "SELECT": f"SELECT {column} FROM {name}",
        "INSERT": f"INSERT INTO {name} ({database.quote_all(writable)}) SELECT {nulls} FROM {name}",
        "UPDATE": f"UPDATE {name} SET {column} = {column}",
        "DELETE": f"DELETE FROM {name}",
    }
    for right in rights:
        with _trying(database, f"{right} on {table.name}") as session:
            session.execute(f"{statements[right]} WHERE 1 = 0")


def try_creating(database: Database, schema: str | None, what: str) -> None:
    """Raise unless this user may create a table in the schema."""
    name = TableName(f"lakeload_check_{secrets.token_hex(8)}", schema)
    with _trying(database, f"create {what}") as session:
        for statement in database.create_table_sql(Table(name, (Column("one", database.storable(INTEGER)),))):
            session.execute(statement)
        session.execute(f"DROP TABLE {database.quote(name)}")  # MySQL's DDL is not rolled back


def try_staging(database: Database) -> None:
    """Raise unless this user may create a temporary table."""
    with _trying(database, "create the temporary tables that an upsert needs") as session:
        session.stage([Column("one", database.storable(INTEGER))], [])


def try_own_tables(own: OwnTables) -> str:
    """Try the lakeload_* tables, or creating them, and say what worked."""
    if not own.exist():
        try_creating(own.database, own.schema, "lakeload's own tables")
        return "lakeload's own tables can be created"
    for definition in DEFINITIONS:
        with own.database.transaction(read_only=True) as session:
            table = session.describe(TableName(definition.name, own.schema))
        if table is None:
            raise LakeloadError(f"table {definition.name} is missing, or hidden from this user; {_FIX}")
        try_rights(own.database, table, own_table_rights(definition))
    return "lakeload's own tables can be read and written"


ALL_RIGHTS = ("SELECT", "INSERT", "UPDATE", "DELETE")


def own_table_rights(definition: Definition) -> Sequence[str]:
    """List the rights that loads need on one of the lakeload_* tables."""
    return ["SELECT"] if definition is FORMAT else ALL_RIGHTS


def sink_rights(pipeline: Pipeline) -> list[str]:
    """List the rights that a pipeline's loads need on its table."""
    assert isinstance(pipeline.sink, TableSink)
    mode = pipeline.sink.traits
    replaces = getattr(pipeline.source, "on_overwrite", None) == "replace"
    deletes = not mode.adds or replaces or pipeline.sink.retain is not None
    return ["SELECT", "INSERT", *["UPDATE"] * (mode.merges), *["DELETE"] * deletes]
