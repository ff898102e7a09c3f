"""Tables as a database describes them."""

from dataclasses import dataclass
from functools import cached_property

from shared.common.columns import Column, fold_name


@dataclass(frozen=True)
class TableName:
    """Names a table, with its schema if one was given."""

    name: str
    schema: str | None = None  # None is the connection's default

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


@dataclass(frozen=True)
class Table:
    """Describes a table's name, columns and primary key."""

    name: TableName
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()  # the primary key

    def column(self, name: str) -> Column | None:
        """Find the column of exactly this name, or else the one that differs only in case or spaces."""
        return self._by_name.get(name) or self._by_name.get(fold_name(name))

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        folded = {fold_name(column.name): column for column in reversed(self.columns)}
        return folded | {column.name: column for column in self.columns}


@dataclass(frozen=True)
class ForeignKey:
    """Names a referring table, and pairs its columns with those that they refer to."""

    table: TableName  # that holds it
    columns: tuple[tuple[str, str], ...]  # each of its columns, with the one that it refers to
