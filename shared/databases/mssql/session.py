"""One transaction on SQL Server."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

lazy import pyarrow as pa

from shared.common.columns import Column, Kind
from shared.common.errors import BadData, LakeloadError, RowsRefused, TransientError
from shared.databases.base import LOCK_WAIT_SECONDS, Session
from shared.databases.mssql import catalog, retyping
from shared.databases.mssql.errors import writing_rows
from shared.databases.mssql.parameters import run
from shared.databases.names import digest
from shared.databases.tables import Table, TableName
lazy from shared.databases.mssql.database import SqlServer
lazy from shared.databases.mssql.loading import insert

# Set for each transaction, because a server's defaults or a user's SQL may have changed them.
# Without ANSI_WARNINGS the server cuts long text in silence.
_BEGIN = f"""
    SET ANSI_WARNINGS ON; SET ANSI_NULLS ON; SET QUOTED_IDENTIFIER ON; SET XACT_ABORT OFF; SET NOCOUNT OFF;
    SET ROWCOUNT 0; SET IMPLICIT_TRANSACTIONS OFF; SET LOCK_TIMEOUT {LOCK_WAIT_SECONDS * 1000};
    SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN TRANSACTION"""
_UNBALANCED = "a statement ended the transaction or left one open; pair BEGIN with COMMIT"
# A COMMIT inside a nested transaction succeeds without committing.
_COMMIT = f"IF @@TRANCOUNT = 1 COMMIT TRANSACTION ELSE RAISERROR('{_UNBALANCED}', 16, 1)"
_IS_INTACT = "SELECT CASE WHEN @@TRANCOUNT = 1 AND XACT_STATE() = 1 THEN 1 ELSE 0 END"
_LOCK = """
    DECLARE @result int;
    EXEC @result = sp_getapplock @Resource = ?, @LockMode = ?, @LockOwner = 'Transaction', @LockTimeout = ?;
    SELECT @result"""
_MAY_END_TRANSACTION = re.compile(r"\b(COMMIT|ROLLBACK|BEGIN\s+TRAN\w*)\b", re.IGNORECASE)
_MAY_CHANGE_DATABASE = re.compile(r"(^|[\s;])USE[\s\[]", re.IGNORECASE)
_WITHOUT_COLLATION = re.compile(r"n?(var)?char\(\w+\)", re.IGNORECASE)
_CHANGES_ROWS = re.compile(r"\s*(INSERT|UPDATE|DELETE|MERGE|WITH)\b", re.IGNORECASE)


def lock_resource(name: str) -> str:
    """The server would cut a long name, and so join two locks."""
    return f"lakeload_{digest(name, 64)}"


def next_result(cursor: Any) -> bool:
    more = cursor.nextset()
    if isinstance(more, Exception):  # pyodbc returns one kind of error in place of raising it
        raise more
    return more


def drain(cursor: Any) -> None:
    """Run what is left of a batch: a later statement's error arrives with its result."""
    while next_result(cursor):
        while cursor.description and cursor.fetchmany(1000):
            pass


class SqlServerSession(Session):
    database: SqlServer
    _lost: str | None = None  # why the server gave up the transaction
    can_bulk_copy: bool | None = None  # until it has been tried
    cancelled = False  # a statement was stopped before its end

    def begin(self, *, read_only: bool) -> None:
        self._run(_BEGIN)

    def commit(self) -> None:
        # Cancelling a procedure leaves its own transaction open or, under XACT_ABORT, ends ours.
        if self.cancelled:
            self.rollback()
        else:
            self.query(_COMMIT)

    def rollback(self) -> None:
        self._run("IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION")

    def tidy(self) -> None:
        if self.staged:
            self._run("; ".join(f"DROP TABLE IF EXISTS {self.database.quote(name)}" for name in self.staged))

    def _run(self, sql: str) -> None:
        with closing(self.connection.execute(sql)) as cursor:
            drain(cursor)

    @contextmanager
    def blank_cursor(self) -> Iterator[Any]:
        """Once the server has rolled back, a statement would commit by itself, so none is let through."""
        if self._lost is not None:
            raise TransientError(f"SQL Server rolled the transaction back. {self._lost}")
        try:
            with self.database.translating(), closing(self.connection.cursor()) as cursor:
                yield cursor
        except LakeloadError as error:
            self._lost = str(error)
            with suppress(*self.database.driver_errors):
                if self.connection.execute(_IS_INTACT).fetchall()[0][0]:
                    self._lost = None
            raise

    @contextmanager
    def cursor(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Any]:
        with self.blank_cursor() as cursor:
            run(cursor, sql, parameters)
            yield cursor

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        # The driver's counts include those of triggers, and NOCOUNT hides them.
        asks_count = bool(_CHANGES_ROWS.match(sql))
        count = 0
        with self.cursor(f"{sql}\n;SELECT ROWCOUNT_BIG()" if asks_count else sql, parameters) as cursor:
            while True:
                rows = []
                while cursor.description and (more := cursor.fetchmany(1000)):
                    rows = more
                if asks_count and rows:
                    count = rows[0][0]
                elif cursor.rowcount >= 0 and not cursor.description:
                    count = cursor.rowcount
                if not next_result(cursor):
                    break
        self._check_after(sql)
        return count

    def _check_after(self, sql: str) -> None:
        """A user's SQL can move to another database, or end the transaction, without an error."""
        if _MAY_CHANGE_DATABASE.search(sql):
            self.query(f"USE {self.database.quote(self.database.address.keywords['database'])}")
        if _MAY_END_TRANSACTION.search(sql) and self.query("SELECT @@TRANCOUNT") != [(1,)]:
            self._lost = _UNBALANCED
            raise LakeloadError(_UNBALANCED)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        with self.cursor(sql, parameters) as cursor:
            while not cursor.description:
                if not next_result(cursor):
                    return []
            rows = [tuple(row) for row in cursor.fetchall()]
            drain(cursor)
            return rows

    def describe(self, name: TableName) -> Table | None:
        found = catalog.find(self, name)
        return catalog.describe(self, found) if found else None

    def pin(self, name: TableName) -> Table | None:
        if not (found := catalog.find(self, name)):
            return None
        self._lock_types(found, "Shared")
        # Against other people's changes: an intent lock on the table and none on a row. TOP (0) would be
        # optimised away, and SERIALIZABLE may lock all of a heap.
        table = self.database.quote(found)
        self.execute(
            "DECLARE @none int = 0; IF HAS_PERMS_BY_NAME(?, 'OBJECT', 'SELECT') = 1 "
            f"SELECT TOP (@none) 1 FROM {table} WITH (REPEATABLEREAD)",
            [table],
        )
        return catalog.describe(self, found)

    def _lock_types(self, table: TableName, mode: str) -> None:
        """The server does not promise to keep the lock of a statement that reads no row."""
        self.lock(f"lakeload types of {table}", mode)

    def lock(self, name: str, mode: str = "Exclusive") -> None:
        [(result,)] = self.query(_LOCK, [lock_resource(name), mode, int(LOCK_WAIT_SECONDS * 1000)])
        if result in (-1, -2, -3):
            cause = "it would deadlock" if result == -3 else "another load held it for too long"
            raise TransientError(f"SQL Server did not grant the lock {name!r}: {cause}")
        if result < 0:
            raise LakeloadError(f"SQL Server refused the lock {name!r} (sp_getapplock returned {result})")

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        try:
            with super().savepoint():
                yield
        except TransientError as error:
            # A trigger's refusal takes the whole transaction with it, and would do so on every try.
            if isinstance(error.__cause__, RowsRefused) and self._lost == str(error.__cause__):
                raise BadData(str(error.__cause__)) from None
            raise

    def insert(self, table: Table, batches: Iterable[pa.RecordBatch]) -> int:
        return insert(self, table, batches)

    def create_staging(self, table: Table) -> TableName:
        name, columns = TableName(f"#{table.name.name}"), []
        for column in table.columns:
            type = self.database.column_type_sql(column)
            if _WITHOUT_COLLATION.fullmatch(type):
                type += " COLLATE DATABASE_DEFAULT"  # in place of tempdb's
            columns.append(f"{self.database.quote(column.name)} {type} NULL")
        # With no parameters, or the table would last only as long as the call.
        self.execute(f"CREATE TABLE {self.database.quote(name)} ({', '.join(columns)})")
        return name

    @writing_rows()
    def insert_select(self, table: Table, names: Sequence[str], select: str) -> int:
        if not any(column.identity and column.name in names for column in table.columns):
            return super().insert_select(table, names, select)
        switch = f"SET IDENTITY_INSERT {self.database.quote(table.name)}"
        self.execute(f"{switch} ON")
        try:
            return super().insert_select(table, names, select)
        finally:
            # The setting outlives a rollback; a connection that cannot undo it is broken, and is closed.
            with suppress(*self.database.driver_errors):
                self._run(f"{switch} OFF")

    @writing_rows()
    def update_from(self, table: Table, staged: TableName, key: Sequence[str], names: Sequence[str]) -> int:
        quote = self.database.quote
        changes = ", ".join(f"t.{name} = s.{name}" for name in map(quote, names))
        same_key = self.database.same_key(key, "t", "s")
        return self.execute(
            f"UPDATE t SET {changes} FROM {quote(table.name)} AS t JOIN {quote(staged)} AS s ON {same_key}"
        )

    def clear(self, table: TableName) -> int:
        # TRUNCATE shows a snapshot reader an empty table; row locks would show a locking reader a mix.
        return self.execute(f"DELETE FROM {self.database.quote(table)} WITH (TABLOCKX)")

    def retype_column(self, table: TableName, column: Column, *, empty: bool) -> None:
        self._lock_types(catalog.find(self, table) or table, "Exclusive")
        retyping.retype(self, table, column, empty=empty)

    def ensure_index(self, table: TableName, names: Sequence[str]) -> None:
        described = self.describe(table)
        unbounded = described and any(
            column.name in names and column.type.kind in (Kind.TEXT, Kind.BINARY) and not column.type.length
            for column in described.columns
        )
        served = any(
            index.key[: len(names)] == tuple(names) and not index.filter
            for index in catalog.indexes(self, table)
        )
        if not served and not unbounded:  # (max) cannot be indexed
            self.execute(self.database.create_index_sql(table, names))
