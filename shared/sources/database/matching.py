"""Matches the rows that a source has now with those that were copied, by their fingerprints."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from shared.sources.database.fingerprints import identities, joined, mixed, unsigned
from shared.sources.database.spill import Partitions

type Tables = Callable[[], Iterable[pa.Table]]  # gives rows, a partition at a time, whenever it is called

_SORTED_AT_ONCE = 1 << 20


def _flat(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _counts(ordered: pa.Array, values: pa.Array) -> pa.Array:
    return pc.subtract(pc.search_sorted(ordered, values, side="right"), pc.search_sorted(ordered, values))


def _holds(ordered: pa.Array, values: pa.Array) -> pa.Array:
    return pc.greater(_counts(ordered, values), 0)


def _mask(places: pa.Array, length: int) -> pa.Array:
    if not len(places):
        return pa.repeat(False, length)
    return pc.inverse_permutation(places.cast(pa.int64()), max_index=length - 1).is_valid()


def unmatched(left: pa.Array, right: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Pairs off equal hashes, one for one, and gives the places of those that are left on each side."""
    sides = _flat(left), _flat(right)
    if len(left) == len(right) and pc.sum(mixed(sides[0])) == pc.sum(mixed(sides[1])):  # spares an idle run
        return pa.array([], pa.uint64()), pa.array([], pa.uint64())
    spare: tuple[list[pa.Array], list[pa.Array]] = [], []
    parts = 1 << (max(map(len, sides)) // _SORTED_AT_ONCE).bit_length()
    part_of = [pc.bit_wise_and(side, unsigned(parts - 1)).cast(pa.uint16()) for side in sides]
    for part in range(parts):
        places = [pc.indices_nonzero(pc.equal(each, part)) for each in part_of]
        places = [at.take(pc.sort_indices(side.take(at))) for side, at in zip(sides, places, strict=True)]
        ordered = [side.take(at) for side, at in zip(sides, places, strict=True)]
        for found, at, own, other in zip(spare, places, ordered, reversed(ordered), strict=True):
            earlier = pc.subtract(pa.arange(0, len(own)).cast(pa.uint64()), pc.search_sorted(own, own))
            found.append(at.filter(pc.greater_equal(earlier, _counts(other, own))))
    return pa.concat_arrays(spare[0]), pa.concat_arrays(spare[1])


def split(rows: pa.Table, mask: pa.Array) -> tuple[pa.Table, pa.Table]:
    """Gives the rows that are marked, and the others."""
    return rows.filter(mask), rows.filter(pc.invert(mask)) if mask.true_count else rows


@dataclass(frozen=True)
class Match:
    """Holds how the present rows compare with the copied ones."""

    new: pa.Table
    unsure: pa.Array  # a mask of new rows that may be changed ones, with other changed ones being new
    stayed: Tables  # the other present rows
    gone: Partitions
    kept: int  # the copied rows that are there unchanged


def match(
    pairs: Iterable[tuple[pa.Table, pa.Table]],
    present: Partitions,
    may_change: Callable[[pa.Table], pa.Array],
    *,
    by_key: bool,
    only_alone: bool = False,
) -> Match:
    """Pairs rows by their content, and then, where `may_change` marks a copied one, by cursor and key.

    `pairs` are the partitions of `present`, each with its copied rows.
    Under `only_alone`, a row can change only if its cursor value belongs to one row on each side.
    Only the rows that differ are in memory together.
    """

    def hashes(rows: pa.Table) -> pa.Array:
        return _flat(
            identities(rows if by_key else rows.set_column(1, "key", pa.repeat(unsigned(0), len(rows))))
        )

    masks, arrived, left, gone, kept = [], [], [], Partitions(), 0
    for now, then in pairs:
        spare, missing = unmatched(now["content"], then["content"])
        masks.append(_mask(spare, len(now)))
        arrived.append(now.filter(masks[-1]))
        kept += len(now) - len(spare)
        then = then.filter(_mask(missing, len(then)))
        changeable, lost = split(then, _flat(may_change(then)))
        left.append(changeable)
        gone.add(lost)

    def unchanged() -> Iterator[pa.Table]:
        return (split(rows, mask)[1] for rows, mask in zip(present, masks, strict=True))

    new, candidates = joined(arrived), joined(left)
    if only_alone and len(candidates):
        theirs = hashes(candidates)
        ordered = theirs.sort()
        shared = (pc.unique(each.filter(_holds(ordered, each))) for each in map(hashes, unchanged()))
        alone = pc.and_not(candidates["position"].is_valid(), pc.is_in(theirs, pa.chunked_array(shared)))
        for side in (ordered, hashes(new).sort()):
            alone = pc.and_(alone, pc.equal(_counts(side, theirs), 1))
        candidates, lost = split(candidates, _flat(alone))
        gone.add(lost)
    if not len(candidates):
        return Match(new, pa.repeat(False, len(new)), unchanged, gone, kept)
    theirs = hashes(candidates)
    spare, missing = unmatched(hashes(new), theirs)
    new, changed = split(new, _mask(spare, len(new)))
    gone.add(candidates.take(missing))
    return Match(new, pc.is_in(hashes(new), theirs), lambda: chain(unchanged(), [changed]), gone, kept)


class Wanted:
    """Picks given rows out of a second reading. Of rows that are alike, it takes only as many as are new."""

    def __init__(self, wanted: pa.Array, others: Iterable[pa.Array]) -> None:
        self._wanted, self._taken = _flat(wanted).sort(), [pa.array([], pa.uint64())]
        found = [pc.unique(each.filter(_holds(self._wanted, each))) for each in map(_flat, others)]
        twins = pa.chunked_array(found, pa.uint64())
        self._twins = Counter(self._wanted.filter(pc.is_in(self._wanted, twins)).to_pylist())

    def take(self, hashes: pa.Array) -> pa.Array:
        """Marks the wanted rows of one batch."""
        hashes = _flat(hashes)
        taken = _holds(self._wanted, hashes)
        if self._twins:
            places, spare = pc.indices_nonzero(pc.is_in(hashes, pa.array(self._twins, pa.uint64()))), []
            for place, each in zip(places.to_pylist(), hashes.take(places).to_pylist(), strict=True):
                self._twins[each] -= 1
                spare += [place] * (self._twins[each] < 0)
            taken = pc.and_not(taken, _mask(pa.array(spare, pa.int64()), len(hashes)))
        self._taken.append(hashes.filter(taken))
        return taken

    @property
    def is_complete(self) -> bool:
        """Tells whether every wanted row has been taken."""
        return not len(unmatched(self._wanted, pa.chunked_array(self._taken))[0])
