"""Rows in chunks that fit in memory, each in the order of its key, which an index takes much faster."""

from collections.abc import Generator, Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

_MOST_BYTES, _MOST_ROWS = 8 << 20, 200_000
_TAKEN_AT_ONCE = 20_000  # rows


class SortedChunk:
    """Sorts rows by their key. A row's number is its place in `rows`, which are as they came."""

    def __init__(self, rows: pa.RecordBatch, key: Sequence[str]) -> None:
        self.rows = rows
        self.numbers = pc.sort_indices(rows, [(name, "ascending") for name in key]).cast(pa.int64())
        self.span = _span(rows.column(key[0]).take(self.numbers))

    def take(self, names: Sequence[str], numbers: pa.Array) -> Iterator[pa.RecordBatch]:
        """Give these columns of the rows with these numbers, a batch at a time."""
        rows = self.rows.select(names)
        for start in range(0, len(numbers), _TAKEN_AT_ONCE):
            yield rows.take(numbers.slice(start, _TAKEN_AT_ONCE))


def _span(ordered: pa.Array) -> tuple[int, int] | None:
    """The least and the greatest, of integers that all differ. Only the database knows which texts do."""
    if not pa.types.is_integer(ordered.type) or ordered.null_count:
        return None
    return (
        None if pc.equal(ordered[:-1], ordered[1:]).true_count else (ordered[0].as_py(), ordered[-1].as_py())
    )


def sorted_chunks(batches: Iterable[pa.RecordBatch], key: Sequence[str]) -> Generator[SortedChunk]:
    """Gather batches into sorted chunks, the first of which are small."""
    held: list[pa.RecordBatch] = []
    size = rows = 0
    share = 1 / 8  # of a full chunk; the database waits for the first, and works during the others

    def emptied() -> SortedChunk:
        nonlocal size, rows, share
        joined = pa.concat_batches(held)
        held.clear()
        size, rows, share = 0, 0, min(1, share * 3)
        return SortedChunk(joined, key)

    for batch in batches:
        if held and batch.schema != held[0].schema:  # an unbounded decimal's type changes by the batch
            yield emptied()
        held.append(batch)
        size, rows = size + batch.nbytes, rows + batch.num_rows
        if size >= share * _MOST_BYTES or rows >= share * _MOST_ROWS:
            yield emptied()
    if held:
        yield emptied()
