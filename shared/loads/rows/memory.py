"""Remembers any number of rows in 32 KB, well enough to tell later which rows have joined them.

A few rows are a list of fingerprints. More are an invertible Bloom lookup table: each fingerprint is added
to four cells, and the difference of two such tables gives back the fingerprints that only one of them has.
"""

import base64
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from shared.databases.names import digest

LISTED = 4000  # rows
TOLD_APART = 1300  # changes among more rows than that
_WIDTH, _PARTS = 512, 4
_CELLS = _WIDTH * _PARTS
_LAYOUT = struct.Struct(f"<{_CELLS}I{_CELLS}Q{_CELLS}I")  # counts, sums and checks
_MODULI = (2**32, 2**64, 2**32)
_MIXER = 0x9E3779B97F4A7C15
_NAME_DIGITS = 6


def _unsigned(number: int) -> pa.Scalar:
    return pa.scalar(number, pa.uint64())


def _hashes(columns: Sequence[pa.Array]) -> pa.Array:
    texts = [each if pa.types.is_binary(each.type) else _as_bytes(each) for each in columns]
    joined = pc.binary_join_element_wise(*texts, b"\x1f", null_handling="replace", null_replacement="\x00")
    return pa.array(map(xxh3_64_intdigest, joined.to_pylist()), pa.uint64(), size=len(joined))


def _as_bytes(values: pa.Array) -> pa.Array:
    plain = values.view(pa.int64()) if pa.types.is_timestamp(values.type) else values
    return plain.cast(pa.string()).cast(pa.binary())


@dataclass(frozen=True)
class Recipe:
    """What a fingerprint is made of. It is stored, since the source's columns may change."""

    columns: str  # a short digest of each one's name
    by_count: bool  # without a key, only more rows at one cursor value mean new rows, and not changed ones

    @classmethod
    def of(cls, names: Sequence[str], *, by_count: bool) -> Recipe:
        return cls("".join(sorted(digest(name, _NAME_DIGITS) for name in names)), by_count)

    def fingerprints(self, batch: pa.RecordBatch, positions: pa.Array) -> pa.Array:
        """Under `by_count`, the upper half depends on the cursor alone."""
        named = {digest(name, _NAME_DIGITS): name for name in batch.schema.names}
        wanted = (self.columns[at : at + _NAME_DIGITS] for at in range(0, len(self.columns), _NAME_DIGITS))
        whole = _hashes([positions, *(batch.column(named[each]) for each in wanted if each in named)])
        if not self.by_count:
            return whole
        place = pc.bit_wise_and(_mixed_all(positions.cast(pa.uint64(), safe=False)), _unsigned(2**64 - 2**32))
        return pc.coalesce(pc.bit_wise_or(place, pc.shift_right(whole, _unsigned(32))), whole)


def _mixed(number: int) -> int:
    for _ in range(2):
        number = (number ^ number >> 32) * _MIXER % 2**64
    return number ^ number >> 32


def _mixed_all(numbers: pa.Array) -> pa.Array:
    def folded(values: pa.Array) -> pa.Array:
        return pc.bit_wise_xor(values, pc.shift_right(values, _unsigned(32)))

    for _ in range(2):
        numbers = pc.multiply(folded(numbers), _unsigned(_MIXER))
    return folded(numbers)


def _cells(fingerprint: int) -> list[int]:
    mixed = _mixed(fingerprint)
    bits = (fingerprint >> 32, mixed >> 32, mixed >> 41, mixed >> 50)
    return [part * _WIDTH + each % _WIDTH for part, each in enumerate(bits)]


class Tally:
    """The invertible Bloom lookup table."""

    def __init__(self, numbers: Sequence[int] = (0,) * 3 * _CELLS) -> None:
        self.fields = [list(numbers[at : at + _CELLS]) for at in range(0, 3 * _CELLS, _CELLS)]

    def add(self, fingerprints: pa.Array) -> None:
        mixed = _mixed_all(fingerprints)
        counts, sums, checks = self.fields
        for part, (source, shift) in enumerate([(fingerprints, 32), (mixed, 32), (mixed, 41), (mixed, 50)]):
            cells = pc.bit_wise_and(pc.shift_right(source, _unsigned(shift)), _unsigned(_WIDTH - 1))
            grouped = pa.table({"cell": cells, "a": fingerprints, "b": mixed}).group_by(
                "cell", use_threads=False
            )
            totals = grouped.aggregate([("a", "count"), ("a", "sum"), ("b", "sum")]).to_pydict()
            for cell, count, total, check in zip(
                *(totals[name] for name in ("cell", "a_count", "a_sum", "b_sum")), strict=True
            ):
                at = part * _WIDTH + cell
                counts[at], sums[at], checks[at] = counts[at] + count, sums[at] + total, checks[at] + check

    def packed(self) -> bytes:
        return _LAYOUT.pack(*(n % m for field, m in zip(self.fields, _MODULI, strict=True) for n in field))

    def minus(self, other: Tally) -> Counter[int] | None:
        """How many more rows, or fewer, have each fingerprint; None if too many differ to tell apart."""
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


def arrivals(changes: Counter[int], *, by_count: bool) -> Counter[int]:
    arrived, gone = +changes, Counter[int]()
    if by_count:
        for fingerprint, count in (-changes).items():
            gone[fingerprint >> 32] += count
    for fingerprint in arrived if gone else ():
        changed = min(arrived[fingerprint], gone[fingerprint >> 32])
        arrived[fingerprint] -= changed
        gone[fingerprint >> 32] -= changed
    return +arrived


class Memory:
    def __init__(self, stored: dict[str, str] | None = None) -> None:
        data = base64.b64decode(next(iter(stored.values()))) if stored else b""
        self.tally = Tally(_LAYOUT.unpack(data)) if stored and "tally" in stored else None
        self.listed = [] if self.tally else list(struct.unpack(f"<{len(data) // 8}Q", data))

    def add(self, fingerprints: pa.Array) -> None:
        if self.tally is None and len(self.listed) + len(fingerprints) <= LISTED:
            self.listed += fingerprints.to_pylist()
            return
        if self.tally is None:
            self.tally = Tally()
            self.tally.add(pa.array(self.listed, pa.uint64()))
        self.tally.add(fingerprints)

    def stored(self) -> dict[str, str] | None:
        if self.tally:
            return {"tally": base64.b64encode(self.tally.packed()).decode()}
        data = struct.pack(f"<{len(self.listed)}Q", *sorted(self.listed))
        return {"list": base64.b64encode(data).decode()} if data else None


class Comparison:
    """The rows that are there now, against those that are remembered."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self.rows = memory, 0
        self._present: Any = Tally() if memory.tally else Counter()

    def add(self, fingerprints: pa.Array) -> None:
        self.rows += len(fingerprints)
        if self._memory.tally:
            self._present.add(fingerprints)
        else:
            self._present.update(fingerprints.to_pylist())

    def changes(self) -> Counter[int] | None:
        if self._memory.tally:
            return self._present.minus(self._memory.tally)
        self._present.subtract(self._memory.listed)
        return self._present
