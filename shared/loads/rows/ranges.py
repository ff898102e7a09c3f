"""Sets of cursor positions, as sorted ranges that include their start and leave out their end."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

LEAST, MOST = -(2**63), 2**63  # these stand for no limit

type Ranges = list[list[int]]  # lists, which come back from JSON as they went


def span(start: int = LEAST, end: int = MOST) -> Ranges:
    return [[start, end]] if start < end else []


def union(*sets: Iterable[Sequence[int]]) -> Ranges:
    merged: Ranges = []
    for start, end in sorted((start, end) for ranges in sets for start, end in ranges):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return merged


def common(first: Ranges, second: Ranges) -> Ranges:
    return union(*(span(max(a, c), min(b, d)) for a, b in first for c, d in second))


def without(ranges: Ranges, removed: Ranges) -> Ranges:
    edges = [LEAST, *(edge for pair in removed for edge in pair), MOST]
    return common(ranges, union(*map(span, edges[::2], edges[1::2], strict=False)))


def within(positions: pa.Array, ranges: Ranges) -> pa.Array:
    """False for a null."""
    found = pa.repeat(False, len(positions))
    for start, end in ranges:
        found = pc.or_(found, pc.and_(pc.greater_equal(positions, start), pc.less_equal(positions, end - 1)))
    return found.fill_null(False)
