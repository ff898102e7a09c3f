"""Counts rows by ranges of their cursor. The ranges widen tenfold whenever there are too many."""

import pyarrow as pa
import pyarrow.compute as pc

from shared.sources.database.fingerprints import bits, joined, mixed, unsigned
from shared.sources.database.ranges import WIDE, Ranges, extent, span, union, within

# The start of a range, its rows, and a sum of hashes of their positions. Without rows, it has had some.
COUNTS = pa.schema([("position", pa.int64()), ("rows", pa.int64()), ("sum", pa.uint64())])
_MOST_RANGES = 20_000
_INT64_DIGITS = 17


class RangeCounts:
    """Counts rows in ranges that are `10 ** digits` positions wide."""

    def __init__(self, digits: int, table: pa.Table | None = None) -> None:
        self.digits, self.table = digits, COUNTS.empty_table() if table is None else table

    def add(self, positions: pa.Array, *, counted: bool = True) -> None:
        """Counts rows, or only notes that their ranges have had some."""
        if size := len(positions):
            if size > _MOST_RANGES:  # which spares many rounds of grouping
                ((start, end),) = extent(positions)
                self.widen(len(str((end - start) // _MOST_RANGES)) - 1)
            sums = mixed(bits(positions), rounds=1) if counted else pa.repeat(unsigned(0), size)
            rows = pa.table([positions, pa.repeat(int(counted), size), sums], names=COUNTS.names)
            self._group(joined([self.table, rows]))

    def widen(self, digits: int) -> None:
        """Merges ranges, so that they are at least this wide."""
        if digits > self.digits:
            self.digits = digits
            self._group(self.table)

    def _group(self, table: pa.Table) -> None:
        while True:
            starts = table["position"].cast(WIDE) if self.digits > _INT64_DIGITS else table["position"]
            table = table.set_column(0, "position", pc.round(starts, -self.digits, round_mode="down"))
            sums = table.group_by("position", use_threads=False).aggregate([("rows", "sum"), ("sum", "sum")])
            self.table = table = sums.select(["position", "rows_sum", "sum_sum"]).rename_columns(COUNTS.names)
            if len(table) <= _MOST_RANGES:
                return
            self.digits += 1

    def keep(self, start: int, end: int) -> None:
        """Forgets the ranges that lie outside these positions."""
        self.table = self.table.filter(within(self.table["position"], span(start - 10**self.digits + 1, end)))

    def rows_in(self, ranges: Ranges) -> int:
        """Adds up the rows of the ranges that start within these."""
        return pc.sum(self.table.filter(within(self.table["position"], ranges))["rows"]).as_py() or 0

    def gains(self, before: RangeCounts) -> tuple[Ranges, Ranges]:
        """Gives the ranges that have had their first rows since `before`, and the others that gained any.

        Updates and deletes only lower a count, so they are never taken for a gain.
        """
        before.widen(self.digits)
        self.widen(before.digits)
        old = {start: (rows, total) for start, rows, total in before._listed()}
        first: Ranges = []
        others: Ranges = []
        for start, rows, total in self._listed():
            if start not in old:
                first += span(start, start + 10**self.digits)
            elif rows > old[start][0] or (rows == old[start][0] and total != old[start][1]):
                others += span(start, start + 10**self.digits)
        return union(first), union(others)

    def _listed(self) -> list[tuple[int, int, int]]:
        return [
            (int(start), rows, total)
            for start, rows, total in zip(*self.table.to_pydict().values(), strict=True)
        ]
