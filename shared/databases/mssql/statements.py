"""Statements, locks and savepoints in one transaction on SQL Server."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, override

from shared.common.errors import BadData, LakeloadError, RowsRefused, TransientError
from shared.databases.base import LOCK_WAIT_SECONDS, Database, Session
from shared.databases.mssql.address import Address
from shared.databases.mssql.parameters import run
from shared.databases.names import digest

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
_CHANGES_ROWS = re.compile(r"\s*(INSERT|UPDATE|DELETE|MERGE|WITH)\b", re.IGNORECASE)


def lock_resource(name: str) -> str:
    """Name a lock by a digest, since the server would cut a long name and so join two locks."""
    return f"lakeload_{digest(name, 64)}"


def next_result(cursor: Any) -> bool:
    """Move to a batch's next result, and tell whether there is one."""
    more = cursor.nextset()
    if isinstance(more, Exception):  # pyodbc returns one kind of error in place of raising it
        raise more
    return more


def drain(cursor: Any) -> None:
    """Run what is left of a batch: a later statement's error arrives with its result."""
    while next_result(cursor):
        while cursor.description and cursor.fetchmany(1000):
            pass


class AddressedDatabase(Database):
    """Knows its server's address, with which bulk copy opens a connection of its own."""

    address: Address


class StatementSession(Session):
    """Runs statements, and notices when the server has ended their transaction."""

    database: AddressedDatabase
    _lost: str | None = None  # why the server gave up the transaction
    can_bulk_copy: bool | None = None  # until it has been tried
    cancelled = False  # a statement was stopped before its end

    @override
    def begin(self, *, read_only: bool) -> None:
        self._run(_BEGIN)

    @override
    def commit(self) -> None:
        # Cancelling a procedure leaves its own transaction open or, under XACT_ABORT, ends ours.
        if self.cancelled:
            self.rollback()
        else:
            self.query(_COMMIT)

    @override
    def rollback(self) -> None:
        self._run("IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION")

    @override
    def tidy(self) -> None:
        if self.staged:
            self._run("; ".join(f"DROP TABLE IF EXISTS {self.database.quote(name)}" for name in self.staged))

    def _run(self, sql: str) -> None:
        with closing(self.connection.execute(sql)) as cursor:
            drain(cursor)

    @contextmanager
    def blank_cursor(self) -> Iterator[Any]:
        """Open a cursor, unless the server has rolled back: a statement would then commit by itself."""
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

    @override
    @contextmanager
    def cursor(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Any]:
        with self.blank_cursor() as cursor:
            run(cursor, sql, parameters)
            yield cursor

    @override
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

    @override
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        with self.cursor(sql, parameters) as cursor:
            while not cursor.description:
                if not next_result(cursor):
                    return []
            rows = [tuple(row) for row in cursor.fetchall()]
            drain(cursor)
            return rows

    @override
    def lock(self, name: str, mode: str = "Exclusive") -> None:
        [(result,)] = self.query(_LOCK, [lock_resource(name), mode, int(LOCK_WAIT_SECONDS * 1000)])
        if result in (-1, -2, -3):
            cause = "it would deadlock" if result == -3 else "another load held it for too long"
            raise TransientError(f"SQL Server did not grant the lock {name!r}: {cause}")
        if result < 0:
            raise LakeloadError(f"SQL Server refused the lock {name!r} (sp_getapplock returned {result})")

    @override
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
