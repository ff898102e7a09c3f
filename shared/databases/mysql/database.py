"""MySQL 8 and MariaDB."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, override

import pymysql

from shared.common.columns import ColumnType, Kind
from shared.common.errors import LakeloadError
from shared.databases.addresses import Address
from shared.databases.base import Database, Result
from shared.databases.mysql import transactions, types
from shared.databases.mysql.connection import open_connection, tls_mode
from shared.databases.mysql.errors import LOCAL_INFILE_IS_OFF, condition_of
from shared.databases.mysql.partitions import DatePartitions
from shared.databases.mysql.session import MySqlSession, index_sql
from shared.databases.names import with_digest
from shared.databases.placeholders import as_subquery, scanner, to_format_style
from shared.databases.tables import Table, TableName
from shared.databases.transactions import Transaction
lazy from shared.databases.mysql.streaming import stream

_TOKENS = scanner(r"'(?:[^'\\]|\\.)*'", r'"(?:[^"\\]|\\.)*"', "`[^`]*`", r"--(?=\s|$)[^\n]*", r"#[^\n]*")
_FORBIDDEN_IN_NAMES = re.compile(r"[\0\U00010000-\U0010ffff]|\s$")
_ROW_BUDGET = 40_000  # bytes; the rest of a row's 65,535 is for other columns, and for those added later


class MySql(Database):
    """Connects to MySQL or MariaDB, and writes their SQL."""

    dialect = "mysql"
    default_schema_sql = "SELECT DATABASE()"
    quotes = ("`", "`")
    transactions_privilege = transactions.PRIVILEGE
    partitions_class = DatePartitions
    session_class = MySqlSession
    cascading_keys_sql = """
        SELECT c.table_schema, c.table_name, c.constraint_name, c.column_name, c.referenced_column_name
        FROM information_schema.key_column_usage c JOIN information_schema.referential_constraints k
            ON k.constraint_schema = c.constraint_schema AND k.constraint_name = c.constraint_name
        WHERE c.referenced_table_schema = COALESCE(NULLIF(?, ''), DATABASE()) AND c.referenced_table_name = ?
            AND k.delete_rule NOT IN ('RESTRICT', 'NO ACTION')"""
    driver_errors = (pymysql.Error,)

    def __init__(self, address: Address) -> None:
        super().__init__(address.identity("mysql", address.port or 3306))
        tls_mode(address)  # a wrong setting is refused now, not at the first load
        self._address = address

    @override
    def connect(self) -> pymysql.Connection:
        connection = open_connection(self._address)
        # A strict InnoDB refuses a wide table because its longest conceivable row would not fit a page.
        # Without that, it still refuses any real row that does not. MySQL asks a privilege for the change.
        with suppress(pymysql.OperationalError):
            connection.query("SET SESSION innodb_strict_mode = OFF")
        return connection

    @override
    def classify(self, error: Exception) -> tuple[type[LakeloadError], str]:
        code, message = error.args if len(error.args) == 2 else (-1, str(error))
        if code in LOCAL_INFILE_IS_OFF:
            message = "LOAD DATA LOCAL needs a local file, and lakeload sends none"
        return condition_of(code, message), message or "the connection to MySQL was lost"

    @override
    def bind(self, sql: str, parameters: Sequence[Any]) -> tuple[str, Sequence[Any]]:
        # The driver would drop an offset.
        values = (
            value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value
            for value in parameters
        )
        return to_format_style(sql, _TOKENS, len(parameters)), tuple(values)

    @override
    def read(self, sql: str, parameters: Sequence[Any] = ()) -> AbstractContextManager[Result]:
        wrappable = re.match(r"[\s(]*(SELECT|WITH)\b", _TOKENS.sub(" ", sql), re.IGNORECASE)
        return stream(self, as_subquery(sql, _TOKENS), parameters, wrappable=bool(wrappable))

    @override
    def open_transactions(self, table: Table | None) -> tuple[int, list[Transaction] | None]:
        return transactions.open_transactions(self, table)

    @override
    def table_names(self) -> list[TableName]:
        sql = "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() ORDER BY 1"
        with self.transaction(read_only=True) as session:
            return [TableName(name) for (name,) in session.query(sql)]

    @override
    def name_fits(self, name: str) -> bool:
        return len(name) <= 64 and not _FORBIDDEN_IN_NAMES.search(name)

    @override
    def column_name(self, header: str) -> str:
        if self.name_fits(header):
            return header
        return with_digest(_FORBIDDEN_IN_NAMES.sub("_", header), header, self.name_fits)

    @override
    def storable(self, type: ColumnType, *, key: bool = False) -> ColumnType:
        return types.storable(type, key)

    @override
    def type_sql(self, type: ColumnType, *, key: bool = False) -> str:
        return types.type_sql(type, key)

    @override
    def create_table_sql(self, table: Table, indexes: Sequence[Sequence[str]] = ()) -> list[str]:
        columns, used = [], 0
        for column in table.columns:
            if not column.native and column.name not in table.key:
                column = replace(column, type=self.storable(column.type))
                size = types.bytes_in_row(column.type)
                used += size
                column = types.out_of_row(column) if size and used > _ROW_BUDGET else column
            columns.append(column)
        table = replace(table, columns=tuple(columns))
        # One statement, since each would commit by itself.
        parts = "".join(f", {index_sql(self, table, names)}" for names in indexes)
        return [f"{super().create_table_sql(table)[0][:-1]}{parts}) ENGINE = InnoDB ROW_FORMAT = DYNAMIC"]

    @override
    def call_sql(self, procedure: str, arguments: int) -> str:
        return f"CALL {self.quote(self.table_name(procedure))}({', '.join('?' * arguments)})"

    @override
    def equals_exactly(self, column: str) -> str:
        return f"{self.quote(column)} = ? {types.EXACT}"

    @override
    def sort_expression(self, column_sql: str, type: ColumnType) -> str:
        as_text = type.kind is Kind.DECIMAL and type.precision is None
        return f"CAST({column_sql} AS DECIMAL(65,30))" if as_text else column_sql
