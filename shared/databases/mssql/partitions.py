"""A RANGE RIGHT partition function and a scheme of one name. Partition 1 holds the nulls too."""

import uuid
from collections.abc import Sequence
from datetime import datetime
from typing import override

from shared.databases.partitions import Partitions

_FUNCTION = """
    SELECT f.name, f.function_id FROM sys.indexes AS i
    JOIN sys.partition_schemes AS s ON s.data_space_id = i.data_space_id
    JOIN sys.partition_functions AS f ON f.function_id = s.function_id
    WHERE i.object_id = OBJECT_ID(?) AND i.type IN (0, 1, 5) AND f.name = s.name
        AND f.name LIKE 'lakeload[_]%'"""
_BOUNDS = """
    SELECT CAST(CAST(value AS {}) AS nvarchar(40)) FROM sys.partition_range_values
    WHERE function_id = ? ORDER BY boundary_id"""


class DatePartitions(Partitions):
    """Partitions a SQL Server table by date."""

    @override
    def create(self, bounds: Sequence[datetime]) -> None:
        # A function outlives its table, and stays with one that is renamed, so each table gets a new name.
        name, type = f"lakeload_{uuid.uuid4().hex}", self.database.column_type_sql(self.column)
        values = ", ".join(map(self.literal, bounds))
        *schema, create = self.database.create_table_sql(self.table)
        for statement in [
            *schema,
            f"CREATE PARTITION FUNCTION {name} ({type}) AS RANGE RIGHT FOR VALUES ({values})",
            f"CREATE PARTITION SCHEME {name} AS PARTITION {name} ALL TO ([PRIMARY])",
            f"{create} ON {name} ({self.column_sql})",
        ]:
            self.session.execute(statement)

    @override
    def bounds(self) -> list[datetime]:
        if not (found := self.session.query(_FUNCTION, [self.table_sql])):
            return []
        select = _BOUNDS.format("datetimeoffset(0)" if self.zoned else "datetime2(0)")
        return [
            self.parse(text[:19] + text[19:].strip()) for (text,) in self.session.query(select, found[0][1:])
        ]

    @override
    def extend(self, bounds: Sequence[datetime]) -> None:
        name = self._function()
        for bound in reversed(bounds):  # rows from the bound on are the ones that move, so each moves once
            self.session.execute(f"ALTER PARTITION SCHEME {name} NEXT USED [PRIMARY]")
            self.session.execute(f"ALTER PARTITION FUNCTION {name}() SPLIT RANGE ({self.literal(bound)})")

    @override
    def drop(self, bounds: Sequence[datetime]) -> None:
        name, numbers = self._function(), ", ".join(map(str, range(2, len(bounds) + 1)))
        self.session.execute(f"TRUNCATE TABLE {self.table_sql} WITH (PARTITIONS ({numbers}))")
        for bound in bounds[:-1]:
            self.session.execute(f"ALTER PARTITION FUNCTION {name}() MERGE RANGE ({self.literal(bound)})")

    def _function(self) -> str:
        return self.database.quote(self.session.query(_FUNCTION, [self.table_sql])[0][0])
