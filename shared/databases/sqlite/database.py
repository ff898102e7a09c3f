"""SQLite, the embedded default."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Any, override

from shared.common.columns import Column, ColumnType, Kind
from shared.common.errors import ConfigError, DuplicateKey, LakeloadError, RowsRefused, TransientError
from shared.databases.base import Database, Result, Session
from shared.databases.decimals import decimal_text
from shared.databases.placeholders import as_subquery
from shared.databases.sqlite import functions, types
from shared.databases.sqlite.partitions import DatePartitions
from shared.databases.sqlite.session import TOKENS, SqliteSession, flattened
from shared.databases.tables import Table, TableName
from shared.databases.transactions import Transaction
lazy from shared.databases.reading import fetch_batches
lazy from shared.databases.sqlite.rows import to_array

_DUPLICATES = (
    sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY,
    sqlite3.SQLITE_CONSTRAINT_UNIQUE,
    sqlite3.SQLITE_CONSTRAINT_ROWID,
)
_CONDITIONS: dict[int, type[LakeloadError]] = {
    **dict.fromkeys([sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL], TransientError),
    **dict.fromkeys([sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG], RowsRefused),
}
_FILE_FAULTS = (
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CORRUPT,
)
_STORAGE_CLASSES = {"text": "TEXT", "blob": "BLOB", "real": "REAL", "integer": "INTEGER"}


class Sqlite(Database):
    """Opens a SQLite file, and writes its SQL."""

    dialect = "sqlite"
    default_schema_sql = "SELECT 'main'"
    max_writers = 1
    enforces_types = False
    stores_times_as_text = True
    # Under a savepoint, SQLite copies each page to temporary disk for each statement that changes it.
    has_cheap_savepoints = False
    partitions_class = DatePartitions
    session_class = SqliteSession
    cascading_keys_sql = """
        SELECT NULL, m.name, k.id, k."from",
            coalesce(k."to", (SELECT name FROM pragma_table_info(k."table") WHERE pk = k.seq + 1))
        FROM sqlite_master m, pragma_foreign_key_list(m.name) k
        WHERE m.type = 'table' AND k."table" = ? || ? COLLATE NOCASE
            AND k.on_delete NOT IN ('RESTRICT', 'NO ACTION')"""
    driver_errors = (sqlite3.Error,)

    def __init__(self, location: str, directory: Path) -> None:
        """`location` is what follows sqlite:// in the URL."""
        if not location.startswith("/") or location[1:] in ("", ":memory:"):
            raise ConfigError(
                "name a SQLite file, as in sqlite:///warehouse.db or sqlite:////data/warehouse.db"
            )
        home = directory.resolve()
        self.path = (home / location[1:]).resolve()
        # A file that is named from the project, or lies in it, moves with it.
        moves = self.path.is_relative_to(home) or not Path(location[1:]).is_absolute()
        super().__init__(
            f"sqlite:///{Path(os.path.relpath(self.path, home) if moves else self.path).as_posix()}"
        )

    @override
    def connect(self) -> sqlite3.Connection:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise LakeloadError(f"cannot make the folder for {self.path}: {error.strerror}") from None
        connection = sqlite3.connect(self.path, timeout=5, isolation_level=None, check_same_thread=False)
        connection.executescript(
            "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA cache_size = -32768"
        )
        connection.create_function("lakeload_decimal", 2, decimal_text, deterministic=True)
        connection.create_function("lakeload_number", 1, functions.number_order, deterministic=True)
        connection.create_function("lakeload_instant", 1, functions.instant_order, deterministic=True)
        return connection

    @override
    def classify(self, error: Exception) -> tuple[type[LakeloadError], str]:
        code = getattr(error, "sqlite_errorcode", 0)
        condition = DuplicateKey if code in _DUPLICATES else _CONDITIONS.get(code & 0xFF, LakeloadError)
        return condition, f"{self.path}: {error}" if code & 0xFF in _FILE_FAULTS else str(error)

    @override
    def bind(self, sql: str, parameters: Sequence[Any]) -> tuple[str, Sequence[Any]]:
        return sql, list(map(functions.parameter, parameters))

    @override
    @contextmanager
    def read(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Result]:
        with self.transaction(read_only=True) as session:
            declared = _declarations(session, as_subquery(sql, TOKENS), parameters)
            with session.cursor(sql, parameters) as cursor:
                columns = tuple(
                    Column(name, types.declared_type(text) if text else ColumnType(Kind.UNKNOWN))
                    for (name, *_), text in zip(cursor.description, declared, strict=True)
                )
                yield Result(columns, self.translated(fetch_batches(cursor.fetchmany, columns, to_array)))

    @override
    def table_names(self) -> list[TableName]:
        with self.transaction(read_only=True) as session:
            assert isinstance(session, SqliteSession)
            return session.names()

    @override
    def schemas_with(self, table: str) -> list[str | None]:
        names = (each.name.rpartition(".") for each in self.table_names())
        return [schema or None for schema, _, name in names if name == table]

    @override
    def quote(self, name: str | TableName) -> str:
        return super().quote(flattened(name) if isinstance(name, TableName) else name)

    @override
    def index_name(self, table: TableName, names: Sequence[str]) -> str:
        return super().index_name(flattened(table), names)

    @override
    def name_fits(self, name: str) -> bool:
        return True

    @override
    def storable(self, type: ColumnType, *, key: bool = False) -> ColumnType:
        return types.storable(type)

    @override
    def type_sql(self, type: ColumnType, *, key: bool = False) -> str:
        return types.type_sql(type)

    @override
    def call_sql(self, procedure: str, arguments: int) -> str:
        raise LakeloadError("source.procedure: SQLite has no procedures; use a table or a query")

    @override
    def equals_exactly(self, column: str) -> str:
        return f"{self.quote(column)} = ? COLLATE BINARY"

    @override
    def sort_expression(self, column_sql: str, type: ColumnType) -> str:
        if type.kind is Kind.DECIMAL:
            return f"lakeload_number({column_sql})"
        return f"lakeload_instant({column_sql})" if type.keeps_offset else column_sql

    @override
    def cursor_order(self, column_sql: str, type: ColumnType, *, is_time: bool) -> list[str]:
        if is_time:  # what julianday cannot read counts as the greatest, and so comes to light
            return [f"coalesce(julianday({column_sql}), 1e9)", column_sql]
        if type.kind is not Kind.DECIMAL:
            return [column_sql]
        exact = f"CASE WHEN length({column_sql}) > 18 THEN lakeload_number({column_sql}) END"
        return [f"CAST({column_sql} AS INTEGER)", exact]

    @override
    def compare_id(self, column_sql: str, type: ColumnType, operator: str, id: Any) -> tuple[str, list[Any]]:
        if type.kind is not Kind.DECIMAL:
            return super().compare_id(column_sql, type, operator, id)
        if abs(id) < 10**18:  # a decimal is text, and the quick cast stops at 64 bits
            return f"CAST({column_sql} AS INTEGER) {operator} ?", [id]
        return f"lakeload_number({column_sql}) {operator} lakeload_number(?)", [id]

    @override
    def compare_time(
        self, column_sql: str, type: ColumnType, operator: str, moment: datetime
    ) -> tuple[str, list[Any]]:
        # Times are text in several spellings. The day can use an index, and julianday is quick.
        name, wall = column_sql, moment.replace(tzinfo=None)
        day = date.fromordinal(
            min(max(wall.toordinal() + (-1 if operator == ">=" else 2), 1), date.max.toordinal())
        )
        return (
            f"{name} {operator} ? AND CASE WHEN abs(julianday({name}) - julianday(?)) > 3e-8 "
            f"THEN julianday({name}) {operator} julianday(?) "
            f"ELSE lakeload_instant({name}) {operator} lakeload_instant(?) END",
            [f"{day}" if operator == ">=" else f"{day}~", wall, wall, wall],
        )

    @override
    def open_transactions(self, table: Table | None) -> tuple[int, list[Transaction] | None]:
        return time.time_ns() // 1000, []  # one writer at a time, so rows commit in the order of their ids


def _declarations(session: Session, select: str, parameters: Sequence[Any]) -> list[str]:
    """The driver hides a query's declared types, but a view shows them. An expression's values decide its."""
    unbound = TOKENS.sub(lambda token: "NULL" if token[0] == "?" else token[0], select)
    session.execute(f"CREATE TEMP VIEW lakeload_query AS {unbound}")
    declared = [text for (text,) in session.query("SELECT type FROM pragma_table_info('lakeload_query')")]
    session.execute("DROP VIEW temp.lakeload_query")
    # Newer versions call a column without a type BLOB.
    if untyped := [place for place, text in enumerate(declared) if text in ("", "BLOB", "ANY")]:
        aliases = ", ".join(f"c{place}" for place in range(len(declared)))
        classes = ", ".join(f"group_concat(DISTINCT typeof(c{place}))" for place in untyped)
        sql = f"WITH lakeload_rows ({aliases}) AS ({select}) SELECT {classes} FROM lakeload_rows"
        for place, found in zip(untyped, session.query(sql, parameters)[0], strict=True):
            seen = (text for name, text in _STORAGE_CLASSES.items() if name in (found or ""))
            declared[place] = next(seen, declared[place])
    return declared
