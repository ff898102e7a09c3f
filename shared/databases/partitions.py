"""A table that is split by a date column. Each database's `partitions` module holds its SQL.

A bound is where one partition ends and the next begins; it has a zone if the column has. Rows before
the first bound, from the last one on, or with no date always have a place.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import UTC, datetime

from shared.common.columns import Column, Kind
from shared.databases.base import Session
from shared.databases.tables import Table


class Partitions(ABC):
    """Creates, extends and drops the date partitions of one table."""

    def __init__(self, session: Session, table: Table, column: Column) -> None:
        self.session, self.database, self.table, self.column = session, session.database, table, column
        self.table_sql, self.column_sql = self.database.quote(table.name), self.database.quote(column.name)
        self.zoned = column.type.kind is Kind.TIMESTAMPTZ

    @abstractmethod
    def create(self, bounds: Sequence[datetime]) -> None:
        """Create the table."""

    @abstractmethod
    def bounds(self) -> list[datetime]:
        """List the bounds in order; there are none unless `create` partitioned the table."""

    @abstractmethod
    def extend(self, bounds: Sequence[datetime]) -> None:
        """Add bounds that all lie before the first, or all after the last. Rows move to their partitions."""

    @abstractmethod
    def drop(self, bounds: Sequence[datetime]) -> None:
        """Drop the rows between these, the first few bounds. The last of them becomes the first."""

    def literal(self, bound: datetime) -> str:
        """Write a bound as a SQL literal."""
        return f"'{bound.date() if self.column.type.kind is Kind.DATE else bound.isoformat()}'"

    def parse(self, text: str) -> datetime:
        """Parse a bound from the catalogue, which is in UTC if it leaves out the column's zone."""
        bound = datetime.fromisoformat(text)
        return bound.replace(tzinfo=bound.tzinfo or UTC) if self.zoned else bound

    def before(self, bound: datetime) -> str:
        """Write the condition that a row has a date, and an earlier one than this."""
        return f"{self.column_sql} < {self.literal(bound)}"

    def between(self, start: datetime, end: datetime) -> str:
        """Write the condition that a row's date is from `start` on, and before `end`."""
        return f"{self.column_sql} >= {self.literal(start)} AND {self.before(end)}"

    def holds(self, condition: str) -> bool:
        """Tell whether any row of the table meets the condition."""
        return self.session.holds(self.table.name, condition)


def partitions_of(session: Session, table: Table, column: Column) -> Partitions:
    """Give the partitions of a table, as its database keeps them."""
    return session.database.partitions_class(session, table, column)
