"""Sets of cursor positions, as sorted ranges that include their start and leave out their end."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

LEAST, MOST = -(10**38) + 1, 10**38 - 1  # these stand for no limit
INT64 = range(-(2**63), 2**63)
WIDE = pa.decimal128(38, 0)  # the type of positions that do not all fit int64
_MOST_CONDITIONS = 50

type Ranges = list[list[int]]  # lists, which come back from JSON as they went


def span(start: int = LEAST, end: int = MOST) -> Ranges:
    """Makes a set of the one range from `start` up to `end`, which is empty if that holds nothing."""
    return [[start, end]] if start < end else []


def union(*sets: Iterable[Sequence[int]]) -> Ranges:
    """Merges sets of ranges into one, joining those that touch or overlap."""
    merged: Ranges = []
    for start, end in sorted((start, end) for ranges in sets for start, end in ranges):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return merged


def common(first: Ranges, second: Ranges) -> Ranges:
    """Gives the intersection of two sets of ranges."""
    return union(*(span(max(a, c), min(b, d)) for a, b in first for c, d in second))


def coarse(ranges: Ranges) -> Ranges:
    """Covers the ranges with few enough for one statement, by closing the smallest gaps."""
    gaps = sorted(([a[1], b[0]] for a, b in pairwise(ranges)), key=lambda gap: gap[0] - gap[1])
    return union(ranges, gaps[_MOST_CONDITIONS:])


def extent(positions: pa.Array) -> Ranges:
    """Gives the one range that holds all the positions."""
    least, greatest = pc.min_max(positions).as_py().values()
    return [] if least is None else span(int(least), int(greatest) + 1)


def without(ranges: Ranges, removed: Ranges) -> Ranges:
    """Subtracts one set of ranges from another."""
    edges = [LEAST, *(edge for pair in removed for edge in pair), MOST]
    return common(ranges, union(*map(span, edges[::2], edges[1::2], strict=False)))


def within(positions: pa.Array, ranges: Ranges, *, nulls: bool = False) -> pa.Array:
    """Marks the positions that lie in the ranges. A null gives `nulls`."""
    is_wide = positions.type == WIDE
    limits = ranges if is_wide else common(ranges, span(INT64.start, INT64.stop))
    found = pc.and_(positions.is_valid(), False)
    for start, end in limits:
        first, last = (pa.scalar(Decimal(each), WIDE) if is_wide else each for each in (start, end - 1))
        found = pc.or_(found, pc.and_(pc.greater_equal(positions, first), pc.less_equal(positions, last)))
    return pc.or_(found.fill_null(False), positions.is_null()) if nulls else found.fill_null(False)


def rows_in(rows: pa.Table, ranges: Ranges, *, nulls: bool = False) -> pa.Table:
    """Keeps the rows whose `position` lies in the ranges."""
    wanted = within(rows["position"], ranges, nulls=nulls)
    return rows if pc.all(wanted).as_py() else rows.filter(wanted)
