"""Bulk copy, which runs on a connection of its own and so can fill only a committed table.

The loading transaction holds a lock named after that table from before it exists. A table whose lock is
free has therefore lost its owner, and anyone may drop it.
"""

import itertools
import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace

import pyarrow as pa
lazy import mssql_python

from shared.common.credentials import azure_credential
from shared.common.errors import LakeloadError
from shared.common.redaction import describe_error
from shared.databases.base import Database
from shared.databases.mssql.address import Address, connection_string
from shared.databases.mssql.errors import bulk_copy_fault
from shared.databases.mssql.statements import StatementSession, lock_resource
from shared.databases.pool import discard
from shared.databases.tables import Table, TableName

log = logging.getLogger("lakeload")
_copying = ContextVar("copying", default=False)

# Azure SQL's gateway ends a connection after 30 minutes without a query, TCP keep-alives or not.
QUIET_SECONDS = 60.0
# A side connection gives up quickly: the lock in its way may be the loading transaction's own.
_IMPATIENT = "SET LOCK_TIMEOUT 5000"
_STAGING_TABLES = f"""
    SELECT name FROM sys.tables
    WHERE schema_id = SCHEMA_ID(COALESCE(?, SCHEMA_NAME())) AND name LIKE 'lakeload[_]bulk[_]{"_" * 32}'"""
# mssql-python refuses any keyword that it does not know.
_KEYWORDS = {
    *("server", "database", "uid", "pwd", "authentication", "trusted_connection", "serverspn"),
    *("encrypt", "trustservercertificate", "hostnameincertificate", "servercertificate"),
    *("multisubnetfailover", "ipaddresspreference", "keepalive", "keepaliveinterval", "packetsize"),
}


class _Feed:
    """Hands batches to the driver, and keeps their error, which the driver would turn into text."""

    def __init__(self, session: StatementSession, batches: Iterator[pa.RecordBatch]) -> None:
        self._session, self._batches = session, batches
        self.rows = 0
        self.error: BaseException | None = None

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        last_query = time.monotonic()
        try:
            for batch in self._batches:
                if time.monotonic() - last_query >= QUIET_SECONDS:
                    self._session.query("SELECT 1")
                    last_query = time.monotonic()
                self.rows += batch.num_rows
                yield batch
        except GeneratorExit:
            raise
        except BaseException as error:
            self.error = error


def bulk_copy(
    session: StatementSession, table: Table, head: list[pa.RecordBatch], rest: Iterator[pa.RecordBatch]
) -> tuple[TableName, int] | None:
    """Fill a table, and return its name and row count; or None, with `rest` untouched, if it cannot start."""
    # The batches of one copy may be loading other rows, and the driver cannot nest.
    if _copying.get() or session.can_bulk_copy is False:
        return None
    database, feed = session.database, _Feed(session, itertools.chain(head, rest))
    name = replace(table.name, schema=database.ledger_schema)
    session.lock(name.name)
    if session.can_bulk_copy is None:
        with suppress(LakeloadError):  # a later load sweeps again
            _sweep(database)
    session.can_bulk_copy = True
    try:
        _create(database, replace(table, name=name))
        session.staged.append(name)
        _copy(database.address, database.quote(name), pa.RecordBatchReader.from_batches(head[0].schema, feed))
    except Exception as error:  # the driver raises built-in classes
        if feed.error is None and not feed.rows:
            log.warning("Loading without bulk copy, which is slower: %s", describe_error(error))
            session.can_bulk_copy = False
            return None
        if feed.error is None:
            raise bulk_copy_fault(error) from None
    if feed.error is not None:
        raise feed.error
    return name, feed.rows


def _sweep(database: Database) -> None:
    with database.transaction() as side:
        side.execute(_IMPATIENT)
        for (name,) in side.query(_STAGING_TABLES, [database.ledger_schema]):
            is_free = "SELECT APPLOCK_TEST('public', ?, 'Exclusive', 'Transaction')"
            if side.query(is_free, [lock_resource(name)]) == [(1,)]:
                side.execute(
                    f"DROP TABLE IF EXISTS {database.quote(TableName(name, database.ledger_schema))}"
                )


def _create(database: Database, table: Table) -> None:
    with database.transaction() as side:
        side.execute(_IMPATIENT)
        for statement in database.create_table_sql(table):
            side.execute(statement)
        # The right to create a table does not bring the rights to fill and read it.
        side.execute(f"INSERT INTO {database.quote(table.name)} SELECT * FROM {database.quote(table.name)}")


def _copy(address: Address, table: str, rows: pa.RecordBatchReader) -> None:
    mssql_python.pooling(enabled=False)  # an idle connection would keep a serverless database awake
    keywords = {name: value for name, value in address.keywords.items() if name in _KEYWORDS}
    connection = mssql_python.connect(
        connection_string(keywords),
        autocommit=True,
        timeout=address.login_seconds,
        token_provider=azure_credential() if address.uses_token else None,
    )
    _copying.set(True)
    try:
        connection.cursor().bulkcopy_arrow(table, rows, timeout=0, table_lock=True, keep_nulls=True)
    finally:
        _copying.set(False)
        discard(connection)
