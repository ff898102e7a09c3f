"""RANGE COLUMNS partitions. The first one holds the nulls too, so it is never emptied.

Each statement commits by itself, and leaves a table that the next run can go on from.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import override

from shared.databases.partitions import Partitions

_LAST = "lakeload_later"
_PARTITIONS = """
SELECT partition_name, partition_description FROM information_schema.partitions
WHERE table_schema = COALESCE(?, DATABASE()) AND table_name = ? ORDER BY partition_ordinal_position
"""


class DatePartitions(Partitions):
    """Partitions a MySQL table by date."""

    @override
    def create(self, bounds: Sequence[datetime]) -> None:
        (create,) = self.database.create_table_sql(self.table)
        parts = self._definitions([*bounds, None])
        self.session.execute(f"{create} PARTITION BY RANGE COLUMNS ({self.column_sql}) ({parts})")

    @override
    def bounds(self) -> list[datetime]:
        return list(self._names())

    @override
    def extend(self, bounds: Sequence[datetime]) -> None:
        first, name = next(iter(self._names().items()))
        if bounds[0] < first:
            self._reorganize([name], [*bounds, first])
        else:
            self._reorganize([_LAST], [*bounds, None])

    @override
    def drop(self, bounds: Sequence[datetime]) -> None:
        names = [name for bound, name in self._names().items() if bound <= bounds[-1]]
        old = self.database.quote_all(names[1:])
        self.session.execute(f"ALTER TABLE {self.table_sql} TRUNCATE PARTITION {old}")
        # After DROP PARTITION their range would pass to a full partition, which each run would then scan.
        self._reorganize(names, bounds[-1:])

    @override
    def literal(self, bound: datetime) -> str:
        return super().literal(_stored(bound)).replace("T", " ")

    @override
    def before(self, bound: datetime) -> str:
        return f"{super().before(bound)} AND {self.column_sql} >= '0001-01-01'"  # a zero date is no date

    def _names(self) -> dict[datetime, str]:
        """Each partition but the last, by the bound that ends it."""
        rows = self.session.query(_PARTITIONS, [self.table.name.schema, self.table.name.name])
        if not rows or rows[-1][0] != _LAST:
            return {}
        return {self.parse(end.strip("'")): name for name, end in rows[:-1]}

    def _reorganize(self, names: Sequence[str], ends: Sequence[datetime | None]) -> None:
        self.session.execute(
            f"ALTER TABLE {self.table_sql} REORGANIZE PARTITION {self.database.quote_all(names)} "
            f"INTO ({self._definitions(ends)})"
        )

    def _definitions(self, ends: Sequence[datetime | None]) -> str:
        return ", ".join(
            f"PARTITION before_{_stored(end):%Y%m%d_%H%M} VALUES LESS THAN ({self.literal(end)})"
            if end
            else f"PARTITION {_LAST} VALUES LESS THAN (MAXVALUE)"
            for end in ends
        )


def _stored(bound: datetime) -> datetime:
    return bound.astimezone(UTC).replace(tzinfo=None) if bound.tzinfo else bound
