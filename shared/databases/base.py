"""What the engine asks of a database, and what all of them do alike. A package each holds what differs.

Statements mark parameters with `?`. Driver errors leave as TransientError, DuplicateKey, RowsRefused or
LakeloadError, without secrets.
"""

import itertools
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar

lazy import pyarrow as pa

from shared.common.columns import Column, Kind
from shared.common.errors import LakeloadError, RowsRefused, TransientError
from shared.common.redaction import redact
from shared.databases.dialect import Dialect
from shared.databases.error_summaries import summarize_driver_error
from shared.databases.pool import Pool, discard
from shared.databases.tables import ForeignKey, Table, TableName
from shared.databases.transactions import Transaction

LOCK_WAIT_SECONDS = 600
IDLE_TRANSACTION_SECONDS = 1800  # after this, a server frees the locks of a worker that hangs

# A dataclass evaluates its annotations, which would import Arrow; an alias waits.
type Batches = Iterator[pa.RecordBatch]


@dataclass(frozen=True)
class Result:
    """Holds the rows that stream from a query, each column as `arrow_type` gives it."""

    columns: tuple[Column, ...]
    batches: Batches


def is_indexed(names: Sequence[str], indexed: Iterable[tuple[Any, ...]]) -> bool:
    """Tell whether an index starts with these columns, given rows of index and column in order."""
    indexes = itertools.groupby(indexed, key=lambda row: row[0])
    return any({column for _, column in list(rows)[: len(names)]} == set(names) for _, rows in indexes)


def refuse_respelt_key(table: Table, column: Column, *, empty: bool) -> None:
    """Refuse to change a key column of times into text while it holds rows.

    Moments with a seventh digit are stored as text, in which an old key would not equal its repeat.
    """
    if column.name in table.key and not empty and _becomes_text(table, column):
        raise RowsRefused(
            f"column {column.name!r} is in the key of {table.name}, and cannot take more digits of a second; "
            "load into a new table, and give the column's type in `columns`"
        )


def _becomes_text(table: Table, column: Column) -> bool:
    old = table.column(column.name)
    clock = old is not None and old.type.kind in (Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)
    return clock and (column.type.kind is Kind.TEXT or (column.type.scale or 0) > 6)


class Session(ABC):
    """Runs one open transaction, on one thread."""

    def __init__(self, database: Database, connection: Any) -> None:
        self.database = database
        self.connection = connection
        self.staged: list[TableName] = []
        self.spent = False  # a user's SQL may have left temporary tables or settings on the connection
        self._savepoints = itertools.count()

    @abstractmethod
    def begin(self, *, read_only: bool) -> None:
        """Start the transaction. This must reach the server: it is how a stale connection is found."""

    def commit(self) -> None:
        """Commit the transaction."""
        self.connection.commit()

    def rollback(self) -> None:
        """Undo the transaction."""
        self.connection.rollback()

    def tidy(self) -> None:
        """Free what outlives the commit or rollback. If this raises, the connection is closed."""
        for name in self.staged:
            self.execute(f"DROP TABLE IF EXISTS {self.database.quote(name)}")

    @contextmanager
    def cursor(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Any]:
        """Give a driver's cursor that has run the statement."""
        with self.database.translating(), closing(self.connection.cursor()) as cursor:
            cursor.execute(*(self.database.bind(sql, parameters) if parameters else (sql,)))
            yield cursor

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """Run a statement to its end, and return the number of rows that it matched."""
        with self.cursor(sql, parameters) as cursor:
            count = cursor.rowcount
            while cursor.nextset():  # a later statement's error arrives with its result
                pass
            return max(count, 0)

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        """Run a statement, and return all its rows."""
        with self.cursor(sql, parameters) as cursor:
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def holds(self, table: TableName, condition: str = "1 = 1", parameters: Sequence[Any] = ()) -> bool:
        """Tell whether any row meets the condition."""
        select = f"SELECT 1 AS found FROM {self.database.quote(table)} WHERE {condition}"
        return bool(self.query(self.database.first_rows(select, 1), parameters))

    def default_schema(self) -> str:
        """Find where a table goes whose name has no schema."""
        return self.query(self.database.default_schema_sql)[0][0]

    @abstractmethod
    def describe(self, name: TableName) -> Table | None:
        """Describe a table or view, under the name that the database spells it with."""

    @abstractmethod
    def pin(self, name: TableName) -> Table | None:
        """Describe a table, and keep others from altering it, but not from loading it, until the end."""

    @abstractmethod
    def lock(self, name: str) -> None:
        """Wait for the named lock, and hold it to the end. Later reads see what its last holder committed."""

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undo the block if it raises, and keep the transaction usable. Deferred constraints count."""
        name = f"lakeload_{next(self._savepoints)}"
        start, undo, release = self.database.savepoint_sql
        self.execute(start.format(name))
        try:
            yield
            self.check_deferred()
        except BaseException as error:
            try:
                self.execute(undo.format(name))
            except LakeloadError as failure:
                # The whole transaction is gone, so the caller must not take this for a refusal and go on.
                lost = error if isinstance(error, TransientError) else failure
                raise TransientError(f"the transaction was lost: {lost}") from error
            raise
        if release:
            self.execute(release.format(name))

    def check_deferred(self) -> None:
        """Raise now what a deferred constraint would raise at the commit."""

    @abstractmethod
    def insert(self, table: Table, batches: Iterable[pa.RecordBatch]) -> int:
        """Add rows on the bulk path, inside this transaction, and return how many.

        The batches all hold the same columns of `table`, by exact name. An error from the iterator
        propagates unchanged. The iterator must not use this session.
        """

    def stage(
        self, columns: Sequence[Column], batches: Iterable[pa.RecordBatch], reused: TableName | None = None
    ) -> TableName:
        """Put rows in a table of these columns, collations too, which goes when the session ends.

        A `reused` one loses its rows first, so that space and locks do not grow with a load.
        """
        plain = tuple(Column(column.name, column.type, native=column.native) for column in columns)
        table = Table(reused or TableName(f"lakeload_stage_{uuid.uuid4().hex}"), plain)
        if reused:
            self.clear_staging(reused)
        else:
            table = replace(table, name=self.create_staging(table))
            self.staged.append(table.name)
        self.insert(table, batches)
        return table.name

    def create_staging(self, table: Table) -> TableName:
        """Create an empty temporary table, and return the name that finds it."""
        self.execute(f"CREATE TEMPORARY TABLE {self.database.definition_sql(table)}")
        return table.name

    def clear_staging(self, name: TableName) -> None:
        """Empty a staging table."""
        self.clear(name)

    def insert_select(self, table: Table, names: Sequence[str], select: str) -> int:
        """INSERT the rows of a SELECT, into identity columns too."""
        database = self.database
        return self.execute(
            f"INSERT INTO {database.quote(table.name)} ({database.quote_all(names)}) {select}"
        )

    def update_from(self, table: Table, staged: TableName, key: Sequence[str], names: Sequence[str]) -> int:
        """Set the named columns of each row whose key is in `staged`."""
        quote = self.database.quote
        changes = ", ".join(f"{quote(name)} = s.{quote(name)}" for name in names)
        same_key = self.database.finds(table, key, "t", "s")
        return self.execute(
            f"UPDATE {quote(table.name)} AS t SET {changes} FROM {quote(staged)} AS s WHERE {same_key}"
        )

    def cascading_keys(self, table: Table) -> list[ForeignKey]:
        """List the foreign keys whose rows go, or change, when a row of this table is deleted."""
        rows = self.query(self.database.cascading_keys_sql, [table.name.schema or "", table.name.name])
        keys = itertools.groupby(sorted(rows, key=lambda row: str(row[:3])), key=lambda row: row[:3])
        return [
            ForeignKey(TableName(name, schema), tuple((theirs, ours) for *_, theirs, ours in pairs))
            for (schema, name, _), pairs in keys
        ]

    def clear(self, table: TableName) -> int:
        """Remove every row and return how many; a reader sees the old rows or the new ones."""
        return self.execute(f"DELETE FROM {self.database.quote(table)}")

    @abstractmethod
    def retype_column(self, table: TableName, column: Column, *, empty: bool) -> None:
        """Widen a column to `column.type`; one that is `empty` (all null) may become any type."""

    @abstractmethod
    def ensure_index(self, table: TableName, names: Sequence[str]) -> None:
        """Create an index on these columns, unless one starts with them."""


class Database(Dialect):
    """Pools the connections to one database, and shares them between threads."""

    session_class: ClassVar[type[Session]]
    partitions_class: ClassVar[type[Any]]  # a Partitions, which imports this module
    driver_errors: tuple[type[Exception], ...]
    ledger_schema: str | None = None  # where lakeload's own tables go
    transactions_privilege: ClassVar[str | None] = None  # what it takes to see other sessions' transactions
    default_schema_sql: ClassVar[str] = "SELECT current_schema()"
    # Given a schema and a table: each referring schema, table, key, column, and the column referred to.
    cascading_keys_sql: ClassVar[str]
    # Start, undo and release, each with a place for the name.
    savepoint_sql: ClassVar[tuple[str, str, str | None]] = (
        "SAVEPOINT {}",
        "ROLLBACK TO SAVEPOINT {}",
        "RELEASE SAVEPOINT {}",
    )

    def __init__(self, identity: str) -> None:
        self.identity = identity  # server and database, without credentials
        self.pool = Pool()

    @abstractmethod
    def connect(self) -> Any:
        """Open a DB-API connection, with its session's settings made."""

    @abstractmethod
    def classify(self, error: Exception) -> tuple[type[LakeloadError], str]:
        """Give the condition that one of `driver_errors` stands for, and what to tell the user."""

    def bind(self, sql: str, parameters: Sequence[Any]) -> tuple[str, Sequence[Any]]:
        """Give a statement with `?` marks, and its values, as the driver takes them."""
        return sql, tuple(parameters)

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Raise a driver's error in the block as one of lakeload's, without secrets."""
        try:
            yield
        except self.driver_errors as error:
            condition, message = self.classify(error)
            raise condition(redact(message), summary=summarize_driver_error(condition, error)) from None

    def translated(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Pass batches on, and raise a driver's error among them as one of lakeload's."""
        with self.translating():
            yield from batches

    @contextmanager
    def transaction(self, *, read_only: bool = False) -> Iterator[Session]:
        """Commit when the block ends, or roll back if it raises. Isolation is read committed."""
        session, ended = self._begin(read_only), False
        try:
            yield session
            with self.translating():
                session.commit()
            ended = True
        finally:
            self._release(session, ended)

    def _begin(self, read_only: bool) -> Session:
        while True:
            pooled = self.pool.take()
            with self.translating():
                session = self.session_class(self, pooled or self.connect())
            try:
                with self.translating():
                    session.begin(read_only=read_only)
                return session
            except BaseException as error:
                discard(session.connection)
                if pooled is None or not isinstance(error, LakeloadError):
                    raise
                self.pool.close()  # what ended one idle connection has ended the others

    def _release(self, session: Session, ended: bool) -> None:
        reusable = False
        try:
            # Closing the connection undoes and frees whatever these could not.
            with suppress(LakeloadError, *self.driver_errors):
                if not ended:
                    session.rollback()
                session.tidy()
                reusable = not session.spent
        finally:
            (self.pool.give if reusable else discard)(session.connection)

    @abstractmethod
    def read(self, sql: str, parameters: Sequence[Any] = ()) -> AbstractContextManager[Result]:
        """Stream a query's rows exactly, in bounded memory, on a connection of their own."""

    @abstractmethod
    def table_names(self) -> list[TableName]:
        """List the tables and views that this user sees."""

    @abstractmethod
    def open_transactions(self, table: Table | None) -> tuple[int, list[Transaction] | None]:
        """Gives the server's clock in microseconds, and the open transactions that may add to the table.

        They are None without `transactions_privilege`.
        """

    def schemas_with(self, table: str) -> list[str | None]:
        """List the schemas in which this user sees a table of this name."""
        select = "SELECT table_schema FROM information_schema.tables WHERE table_name = ?"
        with self.transaction(read_only=True) as session:
            return [schema for (schema,) in session.query(select, [table])]

    def close(self) -> None:
        """Close idle connections, so that a serverless database can pause. The pool stays usable."""
        self.pool.close()
