"""Reads the memory of rows in a state of format 1, once, so that a job can convert it.

A few rows were a list of fingerprints. More were an invertible Bloom lookup table: each fingerprint is added
to four cells, and the difference of two such tables gives back up to 1,300 that only one of them has.
"""

import base64
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shared.databases.names import digest
from shared.sources.database.fingerprints import MIXER, Recipe, joined, mixed, text_hashes, unsigned
from shared.sources.database.matching import Wanted, split
from shared.sources.database.ranges import Ranges
from shared.sources.database.readers import Reader
from shared.sources.database.seen_rows import Comparison

_WIDTH, _PARTS = 512, 4
_CELLS = _WIDTH * _PARTS
_LAYOUT = struct.Struct(f"<{_CELLS}I{_CELLS}Q{_CELLS}I")  # counts, sums and checks
_MODULI = (2**32, 2**64, 2**32)
_NAME_DIGITS = 6


def compare_with_released(
    memory: dict[str, Any], reader: Reader, place: tuple[Ranges, bool], recipe: Recipe
) -> Comparison:
    """Finds the rows that the stored memory does not hold."""
    cursor, (columns, by_count) = reader.cursor, memory["recipe"]
    tables, olds, is_higher = [], [], []
    with reader.rows(place[0], nulls=place[1]) as result:
        for batch in result.batches:
            tables.append(recipe.fingerprints(batch, cursor))
            olds.append(_fingerprints(batch, cursor.positions(batch.column(cursor.name)), columns, by_count))
            is_higher.append(_has_higher_key(batch, memory["top_key"] or {}))
    present, old = joined(tables), pa.chunked_array(olds, pa.uint64()).combine_chunks()
    new = pa.chunked_array(is_higher, pa.bool_()).combine_chunks()
    nulls, copied, is_sure = present["position"].is_null().combine_chunks(), 0, True
    for name, rows in [("recent", pc.and_not(pc.invert(nulls), new)), ("nulls", pc.and_not(nulls, new))]:
        count, changes = _changes(memory[name], old.filter(rows))
        copied += count
        if changes is None:
            new, is_sure = pc.or_(new, rows), is_sure and not rows.true_count
            continue
        # If no row is as it was, a column such as NOW() may have changed, and only their number tells.
        only_count = by_count and (not cursor.is_time or (-changes).total() == count)
        arrived = _arrivals(changes, by_count=only_count and name == "recent")
        wanted = Wanted(pa.array(list(arrived.elements()), pa.uint64()), [old])
        new = pc.or_(new, pc.and_(wanted.take(old), rows))
    late, stayed = split(present, new)
    return Comparison(late, lambda: [stayed], (), copied, is_sure)


def _fingerprints(batch: pa.RecordBatch, positions: pa.Array, columns: str, by_count: bool) -> pa.Array:
    """Under `by_count`, the upper half depends on the cursor alone."""
    named = {digest(name, _NAME_DIGITS): batch.column(name) for name in batch.schema.names}
    wanted = (columns[at : at + _NAME_DIGITS] for at in range(0, len(columns), _NAME_DIGITS))
    values = [positions, *(named[each] for each in wanted if each in named)]
    whole = text_hashes(
        [each.view(pa.int64()) if pa.types.is_timestamp(each.type) else each for each in values]
    )
    if not by_count:
        return whole
    place = pc.bit_wise_and(mixed(positions.cast(pa.uint64(), safe=False)), unsigned(2**64 - 2**32))
    return pc.coalesce(pc.bit_wise_or(place, pc.shift_right(whole, unsigned(32))), whole)


def _has_higher_key(batch: pa.RecordBatch, top_key: dict[str, int]) -> pa.Array:
    """A row whose key is above all that were remembered is new."""
    for name in top_key.keys() & batch.schema.names:
        return pc.greater(batch.column(name), top_key[name]).fill_null(False)
    return pa.repeat(False, len(batch))


def _changes(stored: dict[str, str] | None, present: pa.Array) -> tuple[int, Counter[int] | None]:
    """How many rows were remembered, and how many more or fewer now have each fingerprint."""
    data = base64.b64decode(next(iter(stored.values()))) if stored else b""
    if stored and "tally" in stored:
        then, now = Tally(_LAYOUT.unpack(data)), Tally()
        now.add(present)
        return sum(then.fields[0]) // _PARTS, now.minus(then)
    changes = Counter(present.to_pylist())
    changes.subtract(struct.unpack(f"<{len(data) // 8}Q", data))
    return len(data) // 8, changes


def _mixed(number: int) -> int:
    for _ in range(2):
        number = (number ^ number >> 32) * MIXER % 2**64
    return number ^ number >> 32


def _cells(fingerprint: int) -> list[int]:
    other = _mixed(fingerprint)
    bits = (fingerprint >> 32, other >> 32, other >> 41, other >> 50)
    return [part * _WIDTH + each % _WIDTH for part, each in enumerate(bits)]


class Tally:
    """Sums fingerprints in an invertible Bloom lookup table, as format 1 stored them."""

    def __init__(self, numbers: Sequence[int] = (0,) * 3 * _CELLS) -> None:
        self.fields = [list(numbers[at : at + _CELLS]) for at in range(0, 3 * _CELLS, _CELLS)]

    def add(self, fingerprints: pa.Array) -> None:
        """Adds each fingerprint to its four cells."""
        scattered = mixed(fingerprints)
        counts, sums, checks = self.fields
        for part, (source, shift) in enumerate(
            [(fingerprints, 32), (scattered, 32), (scattered, 41), (scattered, 50)]
        ):
            cells = pc.bit_wise_and(pc.shift_right(source, unsigned(shift)), unsigned(_WIDTH - 1))
            grouped = pa.table({"cell": cells, "a": fingerprints, "b": scattered}).group_by(
                "cell", use_threads=False
            )
            totals = grouped.aggregate([("a", "count"), ("a", "sum"), ("b", "sum")]).to_pydict()
            for cell, count, total, check in zip(
                *(totals[name] for name in ("cell", "a_count", "a_sum", "b_sum")), strict=True
            ):
                at = part * _WIDTH + cell
                counts[at], sums[at], checks[at] = counts[at] + count, sums[at] + total, checks[at] + check

    def minus(self, other: Tally) -> Counter[int] | None:
        """Counts how many more or fewer rows have each fingerprint; None if too many differ to tell."""
        counts, sums, checks = (
            [(a - b + m // 2) % m - m // 2 for a, b in zip(mine, theirs, strict=True)]
            for mine, theirs, m in zip(self.fields, other.fields, _MODULI, strict=True)
        )
        found: Counter[int] = Counter()
        waiting = set(range(_CELLS))
        while waiting:
            cell = waiting.pop()
            count = counts[cell]
            for fingerprint in _quotients(sums[cell], count):
                check = _mixed(fingerprint)
                if (check * count - checks[cell]) % 2**32 == 0 and cell in (cells := _cells(fingerprint)):
                    found[fingerprint] += count
                    for at in cells:
                        counts[at] -= count
                        sums[at] -= fingerprint * count
                        checks[at] -= check * count
                    waiting.update(cells)
                    break
        complete = not any(counts) and not any(total % 2**64 for total in sums)
        return found if complete else None


def _quotients(total: int, count: int) -> Iterator[int]:
    """The numbers of which `count` copies add up to `total` in 64 bits."""
    twos = count & -count
    if 0 < twos <= 256 and total % twos == 0:
        step = 2**64 // twos
        yield from range(total // twos * pow(count // twos, -1, step) % step, 2**64, step)


def _arrivals(changes: Counter[int], *, by_count: bool) -> Counter[int]:
    arrived, gone = +changes, Counter[int]()
    if by_count:
        for fingerprint, count in (-changes).items():
            gone[fingerprint >> 32] += count
    for fingerprint in arrived if gone else ():
        changed = min(arrived[fingerprint], gone[fingerprint >> 32])
        arrived[fingerprint] -= changed
        gone[fingerprint >> 32] -= changed
    return +arrived
