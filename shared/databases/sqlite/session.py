"""A transaction on SQLite."""

import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched, chain, islice
from typing import Any, override

lazy import pyarrow as pa

from shared.common.columns import Column, Kind
from shared.common.errors import LakeloadError, RowsRefused
from shared.databases import base
from shared.databases.names import closest
from shared.databases.placeholders import scanner
from shared.databases.sqlite.types import writable_type
from shared.databases.tables import Table, TableName
lazy from shared.databases.sqlite.rows import stored_values
lazy from shared.databases.text_rows import pieces

TOKENS = scanner("'[^']*'", '(?:"[^"]*")+', "`[^`]*`", r"\[[^\]]*\]", r"--[^\n]*")
_VALUES_PER_INSERT = 500  # several rows to a statement spread the cost of running it


def flattened(name: TableName) -> TableName:
    """Join schema and table into one name, such as dbo.orders, since SQLite has no schemas."""
    return TableName(name.name if (name.schema or "main").lower() == "main" else str(name))


class SqliteSession(base.Session):
    """Runs one transaction on SQLite."""

    @override
    def begin(self, *, read_only: bool) -> None:
        if read_only:
            self.connection.execute("BEGIN")
            return
        # Waiting in short spells lets Ctrl+C through, and a change of journal mode does not wait at all.
        deadline = time.monotonic() + base.LOCK_WAIT_SECONDS
        while True:
            try:
                self.connection.execute("PRAGMA journal_mode = WAL").fetchall()
                self.connection.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @override
    def commit(self) -> None:
        self._require_transaction()
        super().commit()

    def _require_transaction(self) -> None:
        # Otherwise each later statement would commit by itself.
        if not self.connection.in_transaction:
            raise LakeloadError(
                "SQLite ended the transaction early; remove COMMIT and ROLLBACK from your SQL"
            )

    @override
    def tidy(self) -> None:
        for name in self.staged:
            self.connection.execute(f"DROP TABLE IF EXISTS temp.{self.database.quote(name)}")

    @override
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        counts, remaining = [], iter(parameters)
        for statement in _statements(sql):
            self._require_transaction()
            values = parameters
            if statement != sql:
                values = list(islice(remaining, TOKENS.findall(statement).count("?")))
            before = self.connection.total_changes
            with self.cursor(statement, values) as cursor:
                cursor.fetchall()
                # The driver counts nothing for a statement that starts with WITH or a comment.
                counts.append(
                    cursor.rowcount if cursor.rowcount >= 0 else self.connection.total_changes - before
                )
        return counts[0] if counts else 0

    def names(self) -> list[TableName]:
        """List the tables and views."""
        sql = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        return [TableName(name) for (name,) in self.query(f"{sql} ORDER BY name")]

    @override
    def describe(self, name: TableName) -> Table | None:
        found = name if name in self.staged else closest(flattened(name), self.names())
        if found is None:
            return None
        rows = self.query(
            'SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(?) '
            "WHERE hidden != 1",
            [found.name],
        )
        # Only an index shows a column's collation, and it matters where it decides what is a repeat.
        indexed = self.query(
            "SELECT c.name, c.coll, i.origin FROM pragma_index_list(?) i, pragma_index_xinfo(i.name) c "
            'WHERE i."unique" AND c.key',
            [found.name],
        )
        collations = {name: f" COLLATE {rule}" for name, rule, _ in indexed if rule.upper() != "BINARY"}
        key_is_rowid = all(origin != "pk" for *_, origin in indexed)
        columns = tuple(
            Column(
                name,
                writable_type(declared),
                nullable=not required and not place,
                has_default=default is not None or bool(place and key_is_rowid),
                generated=bool(hidden),
                identity=bool(place and key_is_rowid),
                native=declared + collations.get(name, "") if declared not in ("", "ANY") else None,
            )
            for name, declared, required, default, place, hidden in rows
        )
        return Table(found, columns, tuple(row[0] for row in sorted(rows, key=lambda row: row[4]) if row[4]))

    @override
    def pin(self, name: TableName) -> Table | None:
        return self.describe(name)

    @override
    def lock(self, name: str) -> None:
        """Do nothing, since a writer already has the whole database to itself."""

    @override
    @contextmanager
    def savepoint(self) -> Iterator[None]:
        before = self._orphans()
        with super().savepoint():
            yield
            if self._orphans() > before:
                raise RowsRefused("FOREIGN KEY constraint failed")

    def _orphans(self) -> int:
        """Rows that break a deferred foreign key."""
        return self.query(
            "SELECT count(*) FROM (SELECT name FROM sqlite_master WHERE type = 'table' "
            "AND sql LIKE '%INITIALLY%DEFERRED%' LIMIT -1) t, pragma_foreign_key_check(t.name)"
        )[0][0]

    @override
    def insert(self, table: Table, batches: Iterable[pa.RecordBatch]) -> int:
        self._require_transaction()
        columns, total = {column.name: column for column in table.columns}, 0
        for batch in chain.from_iterable(map(pieces, batches)):
            names, width = batch.schema.names, batch.num_columns
            values: list[Any] = [None] * (width * batch.num_rows)
            for place, name in enumerate(names):
                values[place::width] = stored_values(batch.column(place), columns[name])
            head = f"INSERT INTO {self.database.quote(table.name)} ({self.database.quote_all(names)}) VALUES "
            row, together = f"({','.join('?' * width)})", max(1, _VALUES_PER_INSERT // width)
            split = len(values) - len(values) % (together * width)
            for part, rows in ((values[:split], together), (values[split:], 1)):
                step = rows * width
                if part:
                    with self.database.translating():
                        groups = batched(part, step)
                        self.connection.executemany(head + ",".join([row] * rows), groups)
            total += batch.num_rows
        return total

    @override
    def retype_column(self, table: TableName, column: Column, *, empty: bool) -> None:
        # SQLite cannot alter a type. Editing the declaration, as its manual allows, keeps indexes, triggers
        # and the rows of tables that refer to this one, which dropping a rebuilt table would not.
        base.refuse_respelt_key(self.describe(table) or Table(table, ()), column, empty=empty)
        quote, type = self.database.quote, self.database.storable(column.type)
        where, name = "WHERE type = 'table' AND name = ? COLLATE NOCASE", flattened(table).name
        ((sql,),) = self.query(f"SELECT sql FROM sqlite_master {where}", [name])
        start = next((token.end() for token in TOKENS.finditer(sql) if token[0] == quote(column.name)), None)
        old = re.match(r" (\w+(?:\([\d,]+\))?)", sql[start:]) if start else None
        if not start or not old:
            raise LakeloadError(f"column {column.name!r} of {table} must become {type}; alter the table")
        ((version,),) = self.query("PRAGMA schema_version")
        self.execute("PRAGMA writable_schema = ON")
        try:
            changed = f"{sql[:start]} {self.database.type_sql(type)}{sql[start + old.end() :]}"
            self.execute(f"UPDATE sqlite_master SET sql = ? {where}", [changed, name])
            self.execute(f"PRAGMA schema_version = {version + 1}")
        finally:
            self.connection.execute("PRAGMA writable_schema = RESET")
        was = writable_type(old[1]).kind
        if not empty and (was is not type.kind or was is Kind.DECIMAL):
            self._respell(table, Column(column.name, type), was)

    def _respell(self, table: TableName, column: Column, was: Kind) -> None:
        """Write a widened column's old values as its new ones will be written."""
        quote, type = self.database.quote, column.type
        value = quote(column.name)
        if type.precision is not None:
            whole_digits = f"instr(ltrim({value}, '-0') || '.', '.') - 1"
            room = type.precision - (type.scale or 0)
            if self.query(f"SELECT 1 FROM {quote(table)} WHERE {whole_digits} > ? LIMIT 1", [room]):
                raise RowsRefused(f"column {column.name!r} of {table} holds a value too large for {type}")
        if type.kind is Kind.DECIMAL:
            value = f"lakeload_decimal({value}, {'NULL' if type.scale is None else type.scale})"
        elif was is Kind.DATE and type.kind is Kind.TIMESTAMP:
            value += " || ' 00:00:00'"
        elif was is Kind.BOOLEAN and type.kind is Kind.TEXT:
            value = f"CASE {value} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END"
        self.execute(f"UPDATE {quote(table)} SET {quote(column.name)} = {value}")

    @override
    def ensure_index(self, table: TableName, names: Sequence[str]) -> None:
        sql = (
            "SELECT i.name, c.name FROM pragma_index_list(?) i, pragma_index_info(i.name) c "
            "WHERE NOT i.partial ORDER BY i.name, c.seqno"
        )
        if not base.is_indexed(names, self.query(sql, [flattened(table).name])):
            self.execute(self.database.create_index_sql(table, names))


def _statements(script: str) -> Iterator[str]:
    """The driver runs one statement at a time, and its executescript would commit."""
    start = 0
    for semicolon in re.finditer(";", script):
        if sqlite3.complete_statement(script[start : semicolon.end()]):
            yield script[start : semicolon.end()]
            start = semicolon.end()
    if script[start:].strip():
        yield script[start:]
