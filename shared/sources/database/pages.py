"""One answer of a procedure, which may have a limit that cuts through the rows at its greatest value."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from shared.sources.database.cursors import Cursor
from shared.sources.database.ranges import LEAST, MOST, extent, span, within

_MOST_HELD_BYTES = 64 << 20


class Page:
    """Counts the rows of one call of a procedure, and holds back those at its greatest cursor value."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.count = self.ties = 0  # of the rows with a position, and of those at `last`
        self.first = MOST
        self.last = self.previous = LEAST  # the two greatest positions
        self.held: list[pa.RecordBatch] = []
        self.holds_all_ties = True

    def read(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Yields all rows but those at the greatest position, which stay in `held` while there is room."""
        for batch in batches:
            positions = self.cursor.positions(batch.column(self.cursor.name))
            self.count += len(positions) - positions.null_count
            least, end = next(iter(extent(positions)), (MOST, LEAST))
            self.first = min(self.first, least)
            if end - 1 > self.last:
                yield from self.held
                self.previous, self.last = self.last, end - 1
                self.held, self.ties, self.holds_all_ties = [], 0, True
            ties = within(positions, span(self.last, self.last + 1))
            others = pc.invert(ties)
            if (below := pc.max(positions.filter(others)).as_py()) is not None:
                self.previous = max(self.previous, int(below))
            yield batch.filter(others)
            if ties.true_count:
                self.ties += ties.true_count
                self.held.append(batch.filter(ties))
            if sum(each.nbytes for each in self.held) > _MOST_HELD_BYTES:
                yield from self.held
                self.held, self.holds_all_ties = [], False
