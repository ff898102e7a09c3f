"""Range partitions, with a default one for every other row."""

import re
import uuid
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import override

from shared.databases.partitions import Partitions
from shared.databases.postgresql.types import storage_sql
from shared.databases.tables import TableName

_PARTITIONS = """
SELECT c.oid::regclass::text, pg_get_expr(c.relpartbound, c.oid)
FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid
WHERE i.inhparent = to_regclass(?) AND c.relispartition
"""
_RANGE = re.compile(r"FOR VALUES FROM \('(\d[^']*)'\) TO \('(\d[^']*)'\)")
_OUR_DEFAULT = re.compile(r'_rest_[0-9a-f]{8}"?$')


class DatePartitions(Partitions):
    """Partitions a PostgreSQL table by date."""

    @override
    def create(self, bounds: Sequence[datetime]) -> None:
        create = (
            f"CREATE TABLE {self.database.definition_sql(self.table)} PARTITION BY RANGE ({self.column_sql})"
        )
        for statement in [*self.database.create_schema_sql(self.table.name), create]:
            self.session.execute(statement)
        self._add_ranges(bounds)
        self._add("rest", "DEFAULT")

    @override
    def bounds(self) -> list[datetime]:
        default, ranges = self._read()
        return sorted({bound for pair in ranges.values() for bound in pair}) if default else []

    @override
    def extend(self, bounds: Sequence[datetime]) -> None:
        self._lock()
        (default, _), present = self._read(), self.bounds()
        bounds = [*bounds, present[0]] if bounds[0] < present[0] else [present[-1], *bounds]
        theirs = self.between(bounds[0], bounds[-1])
        if not self.holds(theirs):
            self._add_ranges(bounds)
            return
        # No partition can be added while the default one has rows that belong in it.
        self.session.execute(f"ALTER TABLE {self.table_sql} DETACH PARTITION {default}")
        self._add_ranges(bounds)
        names = [column.name for column in self.table.columns if not column.generated]
        self.session.insert_select(
            self.table, names, f"SELECT {self.database.quote_all(names)} FROM {default} WHERE {theirs}"
        )
        self.session.execute(f"DELETE FROM {default} WHERE {theirs}")
        self.session.execute(f"ALTER TABLE {self.table_sql} ATTACH PARTITION {default} DEFAULT")

    @override
    def drop(self, bounds: Sequence[datetime]) -> None:
        self._lock()
        for name, (_, end) in self._read()[1].items():
            if end <= bounds[-1]:
                self.session.execute(f"DROP TABLE {name}")

    def _lock(self) -> None:
        """The table before its partitions, as a load does."""
        self.session.execute(f"LOCK TABLE ONLY {self.table_sql} IN ACCESS EXCLUSIVE MODE")

    def _read(self) -> tuple[str | None, dict[str, tuple[datetime, datetime]]]:
        """Our default partition, and the range of each other one."""
        default, ranges = None, {}
        for name, values in self.session.query(_PARTITIONS, [self.table_sql]):
            if match := _RANGE.fullmatch(values or ""):
                ranges[name] = (self.parse(match[1]), self.parse(match[2]))
            elif values == "DEFAULT" and _OUR_DEFAULT.search(name):
                default = name
        return default, ranges

    def _add_ranges(self, bounds: Sequence[datetime]) -> None:
        for start, end in pairwise(bounds):
            self._add(f"{start:%Y%m%d}", f"FOR VALUES FROM ({self.literal(start)}) TO ({self.literal(end)})")

    def _add(self, label: str, values: str) -> None:
        # A table that was renamed keeps its partitions' names, so the new table needs others.
        tail, fits = f"_{label}_{uuid.uuid4().hex[:8]}", self.database.name_fits
        stem = self.table.name.name
        while not fits(stem + tail):
            stem = stem[:-1]
        name = self.database.quote(TableName(stem + tail, self.table.name.schema))
        self.session.execute(
            f"CREATE TABLE {name} PARTITION OF {self.table_sql} {values}{storage_sql(self.table)}"
        )
