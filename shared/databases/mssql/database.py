"""A SQL Server or Azure SQL database."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, cast, override

from shared.common.columns import Column, ColumnType
from shared.common.errors import LakeloadError
from shared.databases.base import Result
from shared.databases.mssql import catalog, errors, transactions, types
from shared.databases.mssql.address import parse_address
from shared.databases.mssql.driver import odbc, open_connection
from shared.databases.mssql.parameters import QUOTED, SAME_VALUE
from shared.databases.mssql.partitions import DatePartitions
from shared.databases.mssql.session import SqlServerSession
from shared.databases.mssql.statements import AddressedDatabase
from shared.databases.placeholders import scanner
from shared.databases.tables import Table, TableName
from shared.databases.transactions import Transaction
lazy from shared.databases.mssql.reading import read

_TOKENS = scanner(*QUOTED)
_CLAUSES = scanner(*QUOTED, "[()]", r"(?i:\b(?:SELECT|TOP|ORDER|OFFSET)\b)")
_STRUCTURE = scanner(*QUOTED, r"[()]", r"(?i:\bSELECT\b(?:\s+DISTINCT\b)?)")


class SqlServer(AddressedDatabase):
    """Connects to SQL Server or Azure SQL, and writes T-SQL."""

    dialect = "mssql"
    default_schema_sql = "SELECT SCHEMA_NAME()"
    quotes = ("[", "]")
    transactions_privilege = transactions.PRIVILEGE
    parameter_rounding = timedelta(seconds=31)  # smalldatetime
    identity_right = "ALTER"
    bulk_rights_advice = (
        "Large loads are faster with CREATE TABLE, and ALTER, SELECT and INSERT on schema {}, "
        "where bulk copy then stages them. They work without."
    )
    partitions_class = DatePartitions
    session_class = SqlServerSession
    cascading_keys_sql = """
        SELECT OBJECT_SCHEMA_NAME(k.parent_object_id), OBJECT_NAME(k.parent_object_id), k.object_id,
            COL_NAME(c.parent_object_id, c.parent_column_id),
            COL_NAME(c.referenced_object_id, c.referenced_column_id)
        FROM sys.foreign_keys AS k JOIN sys.foreign_key_columns AS c ON c.constraint_object_id = k.object_id
        WHERE k.delete_referential_action <> 0 AND k.is_disabled = 0
            AND k.referenced_object_id = OBJECT_ID(QUOTENAME(?) + '.' + QUOTENAME(?))"""
    savepoint_sql = ("SAVE TRANSACTION {}", "ROLLBACK TRANSACTION {}", None)

    def __init__(self, url: str) -> None:
        self.address = parse_address(url)
        self.driver_errors = ()  # until the driver is first needed
        super().__init__(self.address.identity)

    @override
    def connect(self) -> Any:
        self.driver_errors = (odbc().Error,)
        return open_connection(self.address)

    @override
    def classify(self, error: Exception) -> tuple[type[LakeloadError], str]:
        return errors.classify(error)

    @override
    @contextmanager
    def read(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Result]:
        with self.transaction() as session, read(cast(SqlServerSession, session), sql, parameters) as result:
            yield result

    @override
    def open_transactions(self, table: Table | None) -> tuple[int, list[Transaction] | None]:
        return transactions.open_transactions(self)

    @override
    def table_names(self) -> list[TableName]:
        with self.transaction(read_only=True) as session:
            return catalog.table_names(session)

    @override
    def storable(self, type: ColumnType, *, key: bool = False) -> ColumnType:
        return types.storable(type, key=key)

    @override
    def type_sql(self, type: ColumnType, *, key: bool = False) -> str:
        return types.type_sql(type, key=key)

    @override
    def column_type_sql(self, column: Column, *, key: bool = False) -> str:
        # A copy of a rowversion holds the source's values, and makes none of its own.
        return "binary(8)" if column.native == "rowversion" else super().column_type_sql(column, key=key)

    @override
    def create_schema_sql(self, table: TableName) -> list[str]:
        if not (schema := table.schema):
            return []
        create = _literal(f"CREATE SCHEMA {self.quote(schema)}")  # which must be a batch of its own
        return [f"IF SCHEMA_ID({_literal(schema)}) IS NULL EXEC({create})"]

    @override
    def quote(self, name: str | TableName) -> str:
        if isinstance(name, str) and "]" in name:  # not every T-SQL parser knows the escape `]]`
            return '"' + name.replace('"', '""') + '"'
        return super().quote(name)

    @override
    def name_fits(self, name: str) -> bool:
        return len(name.encode("utf-16-le")) <= 256

    @override
    def nth_row(self, select: str, skipped: int) -> str:
        return f"{select} OFFSET {skipped:d} ROWS FETCH NEXT 1 ROWS ONLY"

    @override
    def derived_table(self, query: str) -> tuple[str, str]:
        # T-SQL takes neither a WITH clause nor a bare ORDER BY in brackets.
        depth, first = 0, dict[str, int]()
        for token in _CLAUSES.finditer(query):
            depth += (token[0] == "(") - (token[0] == ")")
            if not depth:
                first.setdefault(token[0].upper(), token.start())
        has_with = re.match(r"[\s;]*WITH\b", _TOKENS.sub(" ", query), re.IGNORECASE)
        start = first.get("SELECT", 0) if has_with else 0
        end = None if first.keys() & {"TOP", "OFFSET"} else first.get("ORDER")
        return query[:start], query[start:end]

    @override
    def call_sql(self, procedure: str, arguments: int) -> str:
        return f"EXEC {self.quote(self.table_name(procedure))} {', '.join('?' * arguments)}"

    @override
    def time_argument(self, moment: datetime) -> Any:
        return moment.isoformat(timespec="milliseconds")

    @override
    def equals_exactly(self, column: str) -> str:
        name, exact = self.quote(column), f"COLLATE {types.EXACT_COLLATION}"
        # COLLATE would turn a varchar into its own code page, and other letters into question marks.
        wide = f"CAST({name} AS nvarchar(max))"
        # No collation minds trailing spaces, so a dot does, except in a char(n), which pads even ''.
        is_padded = f"DATALENGTH(ISNULL(NULLIF({name}, {name}), '')) > 0"
        return (
            f"({name} = ? AND {wide} {exact} = {SAME_VALUE} "  # the first of these can seek an index
            f"AND (({wide} + N'.') {exact} = {SAME_VALUE} + N'.' OR {is_padded}))"
        )

    @override
    def compare_time(
        self, column_sql: str, type: ColumnType, operator: str, moment: datetime
    ) -> tuple[str, list[Any]]:
        if type.tick:
            # A datetime's milliseconds end in 0, 3 or 7, and compare as thirds with any other type.
            milliseconds = -(-moment.microsecond // 1000)
            milliseconds += min((digit - milliseconds) % 10 for digit in (0, 3, 7))
            moment = moment.replace(microsecond=0) + timedelta(milliseconds=milliseconds)
            return f"{column_sql} {operator} CAST(? AS datetime)", [moment.isoformat(timespec="milliseconds")]
        cast = "datetimeoffset" if moment.tzinfo else "datetime2"
        return f"{column_sql} {operator} CAST(? AS {cast})", [moment.isoformat(" ")]

    @override
    def first_rows(self, select: str, count: int) -> str:
        depth = 0
        for token in _STRUCTURE.finditer(select):
            depth += (token[0] == "(") - (token[0] == ")")
            if not depth and token[0].upper().startswith("SELECT"):  # the first outside a WITH clause
                return f"{select[: token.end()]} TOP ({count:d}){select[token.end() :]}"
        raise ValueError(f"not a SELECT: {select}")


def _literal(text: str) -> str:
    return "N'" + text.replace("'", "''") + "'"
