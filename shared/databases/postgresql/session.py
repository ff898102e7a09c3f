"""A transaction on PostgreSQL."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, override

from psycopg.pq import TransactionStatus
lazy import pyarrow as pa

from shared.common.columns import Column
from shared.common.errors import LakeloadError
from shared.databases import base
from shared.databases.names import closest, digest
from shared.databases.postgresql.types import column_type
from shared.databases.tables import Table, TableName
lazy from shared.databases.postgresql.copying import copy_rows

RELATIONS = (
    "SELECT c.relname, n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace "
    "WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')"
)
# A domain is described by the type under it.
_COLUMNS = """
SELECT a.attname, coalesce(nullif(t.typbasetype, 0), t.oid)::bigint, greatest(a.atttypmod, t.typtypmod),
       NOT (a.attnotnull OR t.typnotnull), a.atthasdef OR a.attidentity != '' OR t.typdefault IS NOT NULL,
       a.attgenerated != '', a.attidentity != '',
       format_type(a.atttypid, a.atttypmod) || CASE WHEN a.attcollation = t.typcollation THEN ''
           ELSE ' COLLATE ' || a.attcollation::regcollation::text END,
       array_position((i.indkey::int2[])[0:i.indnkeyatts - 1], a.attnum)
FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_index i ON i.indrelid = a.attrelid AND i.indisprimary
WHERE a.attrelid = to_regclass(?) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum
"""
_COPY_TARGET = """
SELECT a.attname, coalesce(nullif(t.typbasetype, 0), t.oid)::bigint,
       c.relkind = 'v' OR row_security_active(c.oid)
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid JOIN pg_type t ON t.oid = a.atttypid
WHERE c.oid = ?::regclass
"""
_INDEXED = """
SELECT i.indexrelid, a.attname
FROM pg_index i CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k (number, place)
LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.number
WHERE i.indrelid = to_regclass(?) AND i.indisvalid AND i.indpred IS NULL ORDER BY i.indexrelid, k.place
"""


def local_settings() -> list[str]:
    """List the SET statements for each transaction, since a pooler may give each another connection."""
    settings = {
        "lock_timeout": int(base.LOCK_WAIT_SECONDS * 1000),
        "tcp_keepalives_idle": 60,
        "tcp_keepalives_interval": 10,
        "standard_conforming_strings": "on",
        "extra_float_digits": 3,
        "DateStyle": "ISO",
    }
    return [f"SET LOCAL {name} = {value}" for name, value in settings.items()]


class PostgresSession(base.Session):
    """Runs one transaction on PostgreSQL."""

    @override
    def begin(self, *, read_only: bool) -> None:
        start = f"BEGIN ISOLATION LEVEL READ COMMITTED{' READ ONLY' if read_only else ''}"
        idle = f"SET LOCAL idle_in_transaction_session_timeout = '{base.IDLE_TRANSACTION_SECONDS}s'"
        # RESET undoes whatever a user's SQL set on this connection.
        self.connection.execute("; ".join([start, "RESET ALL", idle, *local_settings()]))

    @override
    def commit(self) -> None:
        # The server would answer COMMIT with a rollback, and no error.
        if self.connection.info.transaction_status == TransactionStatus.INERROR:
            raise LakeloadError("the transaction cannot commit, because one of its statements failed")
        super().commit()

    @override
    def tidy(self) -> None:
        """Do nothing, since locks and staging tables end with the transaction."""

    def _find(self, name: TableName) -> TableName | None:
        scope = "" if name.schema else "AND pg_table_is_visible(c.oid)"
        # The exact name is an index look-up; any other spelling is a scan of the catalogue.
        for condition in ("c.relname = ?", 'lower(c.relname::text COLLATE "default") = lower(?)'):
            rows = self.query(f"{RELATIONS} AND {condition} {scope}", [name.name])
            if found := closest(name, (TableName(*row) for row in rows)):
                return found
        return None

    def _describe(self, name: TableName) -> Table | None:
        rows = self.query(_COLUMNS, [self.database.quote(name)])
        columns = tuple(Column(row[0], column_type(row[1], row[2]), *row[3:8]) for row in rows)
        key = sorted((row[8], row[0]) for row in rows if row[8] is not None)
        return Table(name, columns, tuple(column for _, column in key)) if rows else None

    @override
    def describe(self, name: TableName) -> Table | None:
        found = self._find(name)
        return self._describe(found) if found else None

    @override
    def pin(self, name: TableName) -> Table | None:
        if found := self._find(name):
            self.execute(f"LOCK TABLE {self.database.quote(found)} IN ROW EXCLUSIVE MODE")
        return self._describe(found) if found else None

    @override
    def lock(self, name: str) -> None:
        self.execute("SELECT pg_advisory_xact_lock(?)", [int(digest(f"lakeload {name}", 15), 16)])

    @override
    def check_deferred(self) -> None:
        self.execute("SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED")

    @override
    def insert(self, table: Table, batches: Iterable[pa.RecordBatch]) -> int:
        database, total = self.database, 0
        actual = self.query(_COPY_TARGET, [database.quote(table.name)])
        oids, refuses_copy = {name: oid for name, oid, _ in actual}, actual[0][2]
        run: Any
        # An unbounded decimal's Arrow type may change from batch to batch.
        for schema, run in groupby(batches, key=lambda batch: batch.schema):
            names = database.quote_all(schema.names)
            if refuses_copy:  # a view, or a table under row-level security
                staged = self.stage([column for column in table.columns if column.name in schema.names], run)
                total += self.insert_select(
                    table, schema.names, f"SELECT {names} FROM {database.quote(staged)}"
                )
                continue
            with database.translating(), self.connection.cursor() as cursor:
                target = f"{database.quote(table.name)} ({names})"
                total += copy_rows(cursor, target, [oids.get(name, 0) for name in schema.names], schema, run)
        return total

    @override
    def create_staging(self, table: Table) -> TableName:
        definition = self.database.definition_sql(table) + self.database.storage_sql(table)
        self.execute(f"CREATE TEMPORARY TABLE {definition} ON COMMIT DROP")
        return table.name

    @override
    def clear_staging(self, name: TableName) -> None:
        self.execute(f"TRUNCATE {self.database.quote(name)}")

    @override
    def stage(
        self, columns: Sequence[Column], batches: Iterable[pa.RecordBatch], reused: TableName | None = None
    ) -> TableName:
        name = super().stage(columns, batches, reused)
        # Nothing else analyses a temporary table. A small sample is enough to choose a join.
        # Compiling that join would take longer than running it.
        settings = "SET LOCAL default_statistics_target = 10; SET LOCAL jit = off"
        self.execute(f"{settings}; ANALYZE {self.database.quote(name)}")
        return name

    @override
    def insert_select(self, table: Table, names: Sequence[str], select: str) -> int:
        return super().insert_select(table, names, f"OVERRIDING SYSTEM VALUE {select}")

    @override
    def retype_column(self, table: TableName, column: Column, *, empty: bool) -> None:
        database = self.database
        described = self.describe(table) or Table(table, ())
        base.refuse_respelt_key(described, column, empty=empty)
        key = column.name in described.key
        name, type = database.quote(column.name), database.storable(column.type, key=key)
        # Without USING, a value that would be cut is an error, and a longer varchar rewrites nothing.
        using = " USING NULL" if empty else ""
        self.execute(
            f"ALTER TABLE {database.quote(table)} ALTER {name} TYPE {database.type_sql(type, key=key)}{using}"
        )

    @override
    def ensure_index(self, table: TableName, names: Sequence[str]) -> None:
        if not base.is_indexed(names, self.query(_INDEXED, [self.database.quote(table)])):
            self.execute(self.database.create_index_sql(table, names))
