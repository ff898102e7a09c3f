"""Tables in one transaction on SQL Server."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import override

lazy import pyarrow as pa

from shared.common.columns import Column, Kind
from shared.databases.mssql import catalog, retyping
from shared.databases.mssql.errors import writing_rows
from shared.databases.mssql.statements import StatementSession
from shared.databases.tables import Table, TableName
lazy from shared.databases.mssql.loading import insert

_WITHOUT_COLLATION = re.compile(r"n?(var)?char\(\w+\)", re.IGNORECASE)


class SqlServerSession(StatementSession):
    """Describes, loads and alters tables in one transaction."""

    @override
    def describe(self, name: TableName) -> Table | None:
        found = catalog.find(self, name)
        return catalog.describe(self, found) if found else None

    @override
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

    @override
    def insert(self, table: Table, batches: Iterable[pa.RecordBatch]) -> int:
        return insert(self, table, batches)

    @override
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

    @override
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

    @override
    @writing_rows()
    def update_from(self, table: Table, staged: TableName, key: Sequence[str], names: Sequence[str]) -> int:
        quote = self.database.quote
        changes = ", ".join(f"t.{name} = s.{name}" for name in map(quote, names))
        same_key = self.database.same_key(key, "t", "s")
        return self.execute(
            f"UPDATE t SET {changes} FROM {quote(table.name)} AS t JOIN {quote(staged)} AS s ON {same_key}"
        )

    @override
    def clear(self, table: TableName) -> int:
        # TRUNCATE shows a snapshot reader an empty table; row locks would show a locking reader a mix.
        return self.execute(f"DELETE FROM {self.database.quote(table)} WITH (TABLOCKX)")

    @override
    def retype_column(self, table: TableName, column: Column, *, empty: bool) -> None:
        self._lock_types(catalog.find(self, table) or table, "Exclusive")
        retyping.retype(self, table, column, empty=empty)

    @override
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
