"""A transaction on MySQL or MariaDB, where DDL commits whatever came before it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import override

lazy import pyarrow as pa

from shared.common.columns import Column, Kind
from shared.common.errors import LakeloadError, TransientError
from shared.databases import base
from shared.databases.mysql import types
from shared.databases.names import closest, digest
from shared.databases.tables import Table, TableName
lazy from shared.databases.mysql.loading import load_rows

_SQL_MODE = (
    "STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION,"
    "NO_AUTO_VALUE_ON_ZERO"
)
_OF_TABLE = "WHERE table_schema = ? AND table_name = ?"
_COLUMNS = f"""
SELECT column_name, column_type, character_set_name, collation_name, column_comment, is_nullable,
       column_default, extra
FROM information_schema.columns {_OF_TABLE} ORDER BY ordinal_position
"""
_INDEXED = f"SELECT index_name, column_name FROM information_schema.statistics {_OF_TABLE}"
_WITHOUT_ROLLBACK = ("myisam", "aria", "memory", "csv", "archive", "mrg_myisam", "blackhole")


class MySqlSession(base.Session):
    """Runs one transaction on MySQL or MariaDB."""

    abandoned = False  # a read that stopped early has closed the connection
    _holds_locks = False

    @property
    def _home(self) -> str:
        name = self.connection.db
        return name.decode() if isinstance(name, bytes) else name

    @override
    def begin(self, *, read_only: bool) -> None:
        # Set each time, since a user's SQL may have changed them on this connection.
        wait, idle = max(1, int(base.LOCK_WAIT_SECONDS)), base.IDLE_TRANSACTION_SECONDS
        self.execute(
            f"SET SESSION sql_mode = '{_SQL_MODE}', time_zone = '+00:00', autocommit = 0, sql_notes = 1, "
            f"foreign_key_checks = 1, unique_checks = 1, sql_safe_updates = 0, lock_wait_timeout = {wait}, "
            f"innodb_lock_wait_timeout = {wait}, wait_timeout = {idle}, net_write_timeout = {idle}; "
            f"USE {self.database.quote(self._home)}; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; "
            f"START TRANSACTION{' READ ONLY' if read_only else ''}"
        )

    @override
    def commit(self) -> None:
        if not self.abandoned:
            super().commit()

    @override
    def tidy(self) -> None:
        for name in self.staged:
            self.execute(f"DROP TEMPORARY TABLE IF EXISTS {self.database.quote(name)}")
        if self._holds_locks:
            self.execute("DO RELEASE_ALL_LOCKS()")
        if self.staged or self.abandoned:
            self.connection.rollback()

    def _place(self, name: TableName) -> list[str]:
        return [name.schema or self._home, name.name]

    def _find(self, name: TableName) -> TableName | None:
        schema, table = self._place(name)
        # The exact name is a look-up; any other spelling is a scan of the catalogue.
        for condition in (_OF_TABLE, "WHERE lower(table_schema) = lower(?) AND lower(table_name) = lower(?)"):
            sql = f"SELECT table_name, table_schema FROM information_schema.tables {condition}"
            rows = self.query(sql, [schema, table])
            if found := closest(TableName(table, schema), (TableName(*row) for row in rows)):
                return TableName(found.name) if found.schema == self._home else found
        return None

    def _describe(self, name: TableName) -> Table:
        columns = tuple(
            Column(
                column,
                types.column_type(declared, charset, comment),
                nullable=nullable == "YES",
                has_default=default not in (None, "NULL") or "auto_increment" in extra,
                generated=any(word in extra for word in ("VIRTUAL", "STORED", "PERSISTENT")),
                identity="auto_increment" in extra,
                native=declared
                + (f" CHARACTER SET {charset} COLLATE {collation}" if collation else "")
                + (f" COMMENT {self.connection.escape(comment)}" if comment.startswith(types.MARK) else ""),
            )
            for column, declared, charset, collation, comment, nullable, default, extra in self.query(
                _COLUMNS, self._place(name)
            )
        )
        key = self.query(f"{_INDEXED} AND index_name = 'PRIMARY' ORDER BY seq_in_index", self._place(name))
        return Table(name, columns, tuple(column for _, column in key))

    @override
    def describe(self, name: TableName) -> Table | None:
        found = self._find(name)
        return self._describe(found) if found else None

    @override
    def pin(self, name: TableName) -> Table | None:
        if not (found := self._find(name)):
            return None
        self.execute(f"SELECT 1 FROM {self.database.quote(found)} LIMIT 0")  # takes the metadata lock
        ((engine,),) = self.query(
            f"SELECT engine FROM information_schema.tables {_OF_TABLE}", self._place(found)
        )
        if (engine or "").lower() in _WITHOUT_ROLLBACK:
            raise LakeloadError(
                f"{found} uses {engine}, which cannot undo a failed load; "
                f"run ALTER TABLE {found} ENGINE = InnoDB"
            )
        return self._describe(found)

    @override
    def lock(self, name: str) -> None:
        # These locks belong to the whole server, and to the connection, so they outlast DDL.
        self._holds_locks = True
        server_wide = f"lakeload {digest(repr([self._home, name]), 40)}"
        if self.query("SELECT GET_LOCK(?, ?)", [server_wide, base.LOCK_WAIT_SECONDS]) != [(1,)]:
            raise TransientError(f"gave up waiting for the lock {name!r}, which another load holds")

    @override
    def insert(self, table: Table, batches: Iterable[pa.RecordBatch]) -> int:
        return load_rows(self, table, batches)

    @override
    def create_staging(self, table: Table) -> TableName:
        (create,) = self.database.create_table_sql(table)
        self.execute(create.replace("CREATE", "CREATE TEMPORARY", 1))
        return table.name

    @override
    def update_from(self, table: Table, staged: TableName, key: Sequence[str], names: Sequence[str]) -> int:
        quote = self.database.quote
        changes = ", ".join(f"t.{quote(name)} = s.{quote(name)}" for name in names)
        joined = f"{quote(table.name)} t JOIN {quote(staged)} s USING ({self.database.quote_all(key)})"
        return self.execute(f"UPDATE {joined} SET {changes}")

    @override
    def retype_column(self, table: TableName, column: Column, *, empty: bool) -> None:
        # MODIFY restates the whole column.
        described = self._describe(table)
        base.refuse_respelt_key(described, column, empty=empty)
        old = described.column(column.name) or column
        new = replace(column, native=None, nullable=old.nullable)
        quote, key = self.database.quote, column.name in described.key
        self.execute(f"ALTER TABLE {quote(table)} MODIFY {self.database.column_sql(new, key=key)}")
        if old.type.kind is Kind.TIMESTAMPTZ and self.database.storable(new.type).kind is Kind.TEXT:
            name = quote(column.name)
            self.execute(f"UPDATE {quote(table)} SET {name} = CONCAT({name}, '+00:00')")

    @override
    def ensure_index(self, table: TableName, names: Sequence[str]) -> None:
        indexed = self.query(f"{_INDEXED} ORDER BY index_name, seq_in_index", self._place(table))
        if not base.is_indexed(names, indexed):
            index = index_sql(self.database, self._describe(table), names)
            self.execute(f"ALTER TABLE {self.database.quote(table)} ADD {index}")


def index_sql(database: base.Database, table: Table, names: Sequence[str]) -> str:
    """Write an index's definition, in which long text is indexed by its start."""
    prefix, parts = min(types.KEY_LENGTH, 750 // len(names)), []
    for name in names:
        column = next(column for column in table.columns if column.name == name)
        spelt = database.column_type_sql(column, key=name in table.key).split()[0].lower()
        long = spelt.endswith(("text", "blob")) or (column.type.length or 0) > prefix
        size = min(prefix, 63) if spelt.startswith("tiny") else prefix
        parts.append(database.quote(name) + (f"({size})" if long else ""))
    return f"INDEX {database.quote(database.index_name(table.name, names))} ({', '.join(parts)})"
