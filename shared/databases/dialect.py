"""The text of statements, where databases differ little. Nothing here touches a connection."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, ClassVar

from shared.common.columns import Column, ColumnType
from shared.databases.names import parse_table_name, with_digest
from shared.databases.tables import Table, TableName


class Dialect(ABC):
    """Writes SQL and names types as one database wants them."""

    dialect: ClassVar[str]  # sqlite, postgresql, mysql or mssql
    max_writers: ClassVar[int | None] = None
    # The most by which a procedure's parameter, of the coarsest type, moves a time forwards.
    parameter_rounding: ClassVar[timedelta] = timedelta(seconds=1)
    quotes: ClassVar[tuple[str, str]] = ('"', '"')
    enforces_types: ClassVar[bool] = True  # whether a stored value always fits its column's declared type
    stores_times_as_text: ClassVar[bool] = False
    has_cheap_savepoints: ClassVar[bool] = True
    identity_right: ClassVar[str | None] = None  # what it takes, on a table, to fill its identity column
    bulk_rights_advice: ClassVar[str | None] = None  # with a place for the schema of lakeload's own tables

    @abstractmethod
    def storable(self, type: ColumnType, *, key: bool = False) -> ColumnType:
        """Give the type, as `describe` will report it, of a new column that holds such values whole."""

    @abstractmethod
    def type_sql(self, type: ColumnType, *, key: bool = False) -> str:
        """Spell, for DDL, a type that `storable` gave. Text in a key must compare exactly."""

    @abstractmethod
    def name_fits(self, name: str) -> bool:
        """Tell whether the database keeps an identifier of this length whole."""

    @abstractmethod
    def equals_exactly(self, column: str) -> str:
        """Write a condition with one parameter: this text column equals it, whatever the collation.

        `column` is the column's name, not yet quoted.
        """

    def table_name(self, text: str) -> TableName:
        """Parse `orders`, `dbo.orders` or `[my schema].[order lines]`."""
        return parse_table_name(text)

    def quote(self, name: str | TableName) -> str:
        """Quote an identifier, or each part of a table's name."""
        if isinstance(name, TableName):
            return ".".join(self.quote(part) for part in (name.schema, name.name) if part)
        opener, closer = self.quotes
        return opener + name.replace(closer, closer * 2) + closer

    def quote_all(self, names: Iterable[str]) -> str:
        """Quote names, and join them with commas."""
        return ", ".join(map(self.quote, names))

    def column_name(self, header: str) -> str:
        """Give the name that a new column gets: the header, or a stable short form where it is too long."""
        if self.name_fits(header) and "\0" not in header:
            return header
        return with_digest(header.replace("\0", "_"), header, self.name_fits)

    def index_name(self, table: TableName, names: Sequence[str]) -> str:
        """Name the index on these columns, within the database's limit on length."""
        return with_digest("_".join(["ix", table.name, *names]), repr([table.name, *names]), self.name_fits)

    def column_type_sql(self, column: Column, *, key: bool = False) -> str:
        """Spell a column's type, which is its `native` one if it has that."""
        return column.native or self.type_sql(self.storable(column.type, key=key), key=key)

    def column_sql(self, column: Column, *, key: bool = False) -> str:
        """Write a column's definition."""
        nulls = "NULL" if column.nullable and not key else "NOT NULL"
        return f"{self.quote(column.name)} {self.column_type_sql(column, key=key)} {nulls}"

    def definition_sql(self, table: Table) -> str:
        """Write a table's name, columns and key. A `native` type wins. Text in a key compares exactly."""
        parts = [self.column_sql(column, key=column.name in table.key) for column in table.columns]
        if table.key:
            parts.append(f"PRIMARY KEY ({self.quote_all(table.key)})")
        return f"{self.quote(table.name)} ({', '.join(parts)})"

    def create_schema_sql(self, table: TableName) -> list[str]:
        """List what must come before the table's own statement."""
        return []

    def storage_sql(self, table: Table) -> str:
        """Write what follows the columns of a table that holds rows."""
        return ""

    def create_table_sql(self, table: Table, indexes: Sequence[Sequence[str]] = ()) -> list[str]:
        """List the statements that create a table and its indexes."""
        return [
            *self.create_schema_sql(table.name),
            f"CREATE TABLE {self.definition_sql(table)}{self.storage_sql(table)}",
            *(self.create_index_sql(table.name, names) for names in indexes),
        ]

    def create_index_sql(self, table: TableName, names: Sequence[str]) -> str:
        """Write the statement that creates an index."""
        index = self.quote(self.index_name(table, names))
        return f"CREATE INDEX {index} ON {self.quote(table)} ({self.quote_all(names)})"

    def add_column_sql(self, table: TableName, column: Column) -> str:
        """Write the statement that adds a column."""
        return f"ALTER TABLE {self.quote(table)} ADD {self.column_sql(column)}"

    def first_rows(self, select: str, count: int) -> str:
        """Limit a SELECT, which may end in ORDER BY."""
        return f"{select} LIMIT {count:d}"

    def nth_row(self, select: str, skipped: int) -> str:
        """Limit a SELECT that ends in ORDER BY to the one row that follows so many others."""
        return f"{select} LIMIT 1 OFFSET {skipped:d}"

    def derived_table(self, query: str) -> tuple[str, str]:
        """Split a query into what must start the statement, and what can go in brackets after FROM."""
        return "", query

    @abstractmethod
    def call_sql(self, procedure: str, arguments: int) -> str:
        """Write the statement that gives a procedure's rows, with so many parameters."""

    def time_parameter(self, local: datetime) -> Any:
        """Convert a time with a zone to the parameter for a field of a user's query."""
        return local.replace(tzinfo=None)

    def time_argument(self, moment: datetime) -> Any:
        """Convert a cursor's time, which has no zone, to a value for a parameter of any date or time type."""
        return moment

    def same_key(self, key: Sequence[str], left: str, right: str) -> str:
        """Write the condition that two aliases have equal keys."""
        return " AND ".join(f"{left}.{name} = {right}.{name}" for name in map(self.quote, key))

    def finds(self, table: Table, key: Sequence[str], alias: str, staged: str) -> str:
        """Write the condition that joins each staged row to the rows of `table` with its key."""
        return self.same_key(key, alias, staged)

    def sort_expression(self, column_sql: str, type: ColumnType) -> str:
        """Write what to order and compare by, so that values of this type sort by their meaning."""
        return column_sql

    def cursor_order(self, column_sql: str, type: ColumnType, *, is_time: bool) -> list[str]:
        """Lists what to order a cursor by."""
        return [column_sql]

    def compare_id(self, column_sql: str, type: ColumnType, operator: str, id: Any) -> tuple[str, list[Any]]:
        """Gives a condition on an id or a rowversion, with its parameters."""
        return f"{column_sql} {operator} ?", [id]

    def compare_time(
        self, column_sql: str, type: ColumnType, operator: str, moment: datetime
    ) -> tuple[str, list[Any]]:
        """Gives a condition on a timestamp that is exact to the microsecond. `operator` is >= or <."""
        return f"{column_sql} {operator} ?", [moment]
