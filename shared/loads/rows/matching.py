"""Matches the rows that a source has now with those that were copied, by their fingerprints."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from shared.loads.rows.fingerprints import identities, mixed, unsigned

_SORTED_AT_ONCE = 1 << 20


def _flat(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def _counts(ordered: pa.Array, values: pa.Array) -> pa.Array:
    return pc.subtract(pc.search_sorted(ordered, values, side="right"), pc.search_sorted(ordered, values))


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


def without_keys(rows: pa.Table) -> pa.Table:
    """Gives the fingerprints that these rows would have without a key."""
    return rows.set_column(1, "key", pa.repeat(unsigned(0), len(rows)))


@dataclass(frozen=True)
class Match:
    """Holds how the present rows compare with the copied ones."""

    new: pa.Array  # a mask of the present rows
    gone: pa.Array  # a mask of the copied rows
    kept: pa.Array  # a mask of the copied rows that are there unchanged
    unsure: pa.Array  # a mask of new rows that may be changed ones, with other changed ones being new


def match(present: pa.Table, copied: pa.Table, may_change: pa.Array) -> Match:
    """Pairs rows by their content, and then, where `may_change` marks a copied one, by cursor and key."""
    new, missing = unmatched(present["content"], copied["content"])
    is_missing, changeable = _mask(missing, len(copied)), _flat(may_change.take(missing))
    candidates = missing.filter(changeable)
    theirs = _flat(identities(copied.take(candidates)))
    still_new, still_missing = unmatched(identities(present.take(new)), theirs)
    new = new.take(still_new)
    gone = pa.concat_arrays([missing.filter(pc.invert(changeable)), candidates.take(still_missing)])
    unsure = new.filter(pc.is_in(_flat(identities(present.take(new))), theirs))
    return Match(
        _mask(new, len(present)), _mask(gone, len(copied)), pc.invert(is_missing), _mask(unsure, len(present))
    )


def alone(copied: pa.Table, present: pa.Table) -> pa.Array:
    """Marks the copied rows whose cursor value belongs to one row on each side."""
    ours, theirs = _flat(identities(copied)), _flat(identities(present))
    once = (pc.equal(_counts(each.sort(), ours), 1) for each in (ours, theirs))
    return pc.and_(pc.and_(*once), copied["position"].is_valid())


class Wanted:
    """Picks given rows out of a second reading. Of rows that are alike, it takes only as many as are new."""

    def __init__(self, wanted: pa.Array, others: pa.Array) -> None:
        self._wanted, self._taken = _flat(wanted).sort(), [pa.array([], pa.uint64())]
        twins = pc.unique(others.filter(self._holds(_flat(others))))
        self._twins = Counter(self._wanted.filter(pc.is_in(self._wanted, twins)).to_pylist())

    def _holds(self, hashes: pa.Array) -> pa.Array:
        return pc.greater(_counts(self._wanted, hashes), 0)

    def take(self, hashes: pa.Array) -> pa.Array:
        """Marks the wanted rows of one batch."""
        hashes = _flat(hashes)
        taken = self._holds(hashes)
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
