"""SQLite has no partitions: an index finds the old rows."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import override

from shared.databases.partitions import Partitions


class DatePartitions(Partitions):
    """Stands in for date partitions, which SQLite lacks."""

    @override
    def create(self, bounds: Sequence[datetime]) -> None:
        for statement in self.database.create_table_sql(self.table, [[self.column.name]]):
            self.session.execute(statement)

    @override
    def bounds(self) -> list[datetime]:
        return []

    @override
    def extend(self, bounds: Sequence[datetime]) -> None:
        raise AssertionError("there is no bound to extend from")

    @override
    def drop(self, bounds: Sequence[datetime]) -> None:
        raise AssertionError("there is no bound to drop")

    @override
    def before(self, bound: datetime) -> str:
        # Any column can hold a number or other text, which would sort before every date.
        name = self.column_sql
        is_date = f"{name} GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*'"
        if not self.zoned:
            return f"{is_date} AND {name} < '{bound.date()}'"
        near = f"{name} < '{bound.date() + timedelta(days=3)}'"  # under any offset; this can use the index
        return f"{is_date} AND {near} AND julianday({name}) < julianday({self.literal(bound)})"
