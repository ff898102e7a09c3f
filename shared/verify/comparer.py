"""Compares the rows that a source gives with those that a sink holds. It knows no kind of either."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from functools import cache
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc

from shared.databases.text_rows import pieces
from shared.verify.hashing import Layout
from shared.verify.partitions import PARTITIONS, Partitions

SHOWN = 5
_ORIGIN = 2**40  # a place is a row's origin times this, plus its number there
_IN_SOURCE = 2**62  # added to the place of a source's row


class Role(StrEnum):
    """Says what a row is to the comparison."""

    EXPECTED = "expected"  # the source has it, and it should have been loaded
    OPTIONAL = "optional"  # the source has it, and the sink may rightly have let it go
    PENDING = "pending"  # the source has it, and no run has come so far
    NEXT = "next"  # the next run would load it; it may have been given as expected too
    HELD = "held"  # the sink has it
    FOREIGN = "foreign"  # the sink has it from elsewhere, so an upsert's key cannot be judged


class Mismatch(Enum):
    """Says how rows fail to match."""

    MISSING = auto()
    EXTRA = auto()
    DOUBLED = auto()
    ALTERED = auto()
    OUTDATED = auto()  # the source has a newer row for the key, which the next run loads
    WAITING = auto()  # for the next run


@dataclass(frozen=True)
class Rows:
    """Holds a batch of either side. An origin numbers a file or window from 1, oldest first; 0 is unknown."""

    batch: pa.RecordBatch
    role: Role
    origin: int | pa.Array = 0
    numbers: pa.Array | None = None  # within the origin; by default, the rows are counted as they come

    def where(self, mask: pa.Array, role: Role | None = None) -> Rows:
        """Keep some of the rows, in this role or another."""
        origin = self.origin if isinstance(self.origin, int) else self.origin.filter(mask)
        numbers = None if self.numbers is None else self.numbers.filter(mask)
        return Rows(self.batch.filter(mask), role or self.role, origin, numbers)


@dataclass(frozen=True)
class Rules:
    """Says which of the source's rows a sink should hold."""

    upsert: bool = False  # only the newest of each key
    from_files: bool = False  # a later line is newer, and no row leaves its file
    has_others: bool = False  # a row that no known file wrote may rightly outrank the files' rows
    repeats: bool = False  # each run has added a copy of them all


@dataclass
class Finding:
    """Counts the rows of one origin that have one mismatch, and keeps the first by number and label."""

    count: int = 0
    first: list[tuple[int, str]] = field(default_factory=list)


@dataclass
class Comparison:
    """Holds the result."""

    findings: dict[tuple[Mismatch, int], Finding] = field(default_factory=dict)
    rows: Counter[Role] = field(default_factory=Counter)
    copies: int = 1  # of the source's rows, in the sink

    def of(self, mismatch: Mismatch) -> Finding:
        """Sum one mismatch over all origins."""
        found = [each for (kind, _), each in self._by_origin() if kind is mismatch]
        return Finding(sum(each.count for each in found), [it for each in found for it in each.first][:SHOWN])

    def _by_origin(self) -> list[tuple[tuple[Mismatch, int], Finding]]:
        return sorted(self.findings.items(), key=lambda item: item[0][1])


def compare(layout: Layout, rules: Rules, read: Callable[[], Iterable[Rows]]) -> Comparison:
    """Compare both sides. They are `read` once more for each share of the keys that fills the disk."""
    result, start = Comparison(), 0
    with ExitStack() as stack:
        folder = cache(lambda: stack.enter_context(TemporaryDirectory(prefix="lakeload-verify-")))
        while start < PARTITIONS:
            partitions, result.rows = Partitions(start, folder, _merged), Counter()
            for rows in read():
                for batch in _hashed(layout, rows, result.rows):
                    partitions.add(batch)
            if rules.repeats and result.rows[Role.EXPECTED]:
                result.copies = max(round(result.rows[Role.HELD] / result.rows[Role.EXPECTED]), 1)
            for table in map(_merged, partitions.tables()):
                for mismatch, counts in _mismatches(table, rules, result.copies):
                    _keep(result, mismatch, table, counts)
            start = partitions.end
    return result


def sequence(start: int, count: int) -> pa.Array:
    """Count from `start`."""
    return pc.cumulative_sum(pa.repeat(1, count), start=start - 1)


def _hashed(layout: Layout, rows: Rows, counted: Counter[Role]) -> Iterator[pa.RecordBatch]:
    count = rows.batch.num_rows
    numbers = sequence(counted[rows.role], count) if rows.numbers is None else rows.numbers
    side = 0 if rows.role in (Role.HELD, Role.FOREIGN) else _IN_SOURCE
    places = pc.add(pc.add(pc.multiply(rows.origin, _ORIGIN), side), numbers)
    counted[rows.role] += count
    done = 0
    for piece in pieces(rows.batch) if count else ():
        size = piece.num_rows
        roles = {role.value: pa.repeat(pa.scalar(int(role is rows.role), pa.int32()), size) for role in Role}
        yield pa.record_batch({**layout.hashes(piece), "place": places.slice(done, size), **roles})
        done += size


def _merged(table: pa.Table) -> pa.Table:
    """One row for all that are alike, with their number in each role and the source's last place."""
    table = table.append_column("index", sequence(0, table.num_rows))
    roles = [role.value for role in Role]
    sums = [("index", "min"), ("place", "max"), *((role, "sum") for role in roles)]
    groups = table.group_by(["key", "row"], use_threads=False).aggregate(sums)
    merged = table.drop_columns(["index", "place", *roles]).take(groups["index_min"])
    merged = merged.append_column("place", groups["place_max"])
    for role in roles:
        merged = merged.append_column(role, groups[f"{role}_sum"].cast(pa.int32()))
    return merged.combine_chunks()


def _excess(first: pa.Array, *others: pa.Array) -> pa.Array:
    for other in others:
        first = pc.subtract(first, other)
    return pc.max_element_wise(first, 0)


def _some(counts: pa.Array) -> pa.Array:
    return pc.greater(counts, 0)


def _mismatches(table: pa.Table, rules: Rules, copies: int) -> Iterator[tuple[Mismatch, pa.Array]]:
    """Each with the number of rows that have it, for each row of the table."""
    keys, held, optional = table["key"], table[Role.HELD], table[Role.OPTIONAL]

    def key_has(rows: pa.Array) -> pa.Array:
        return pc.is_in(keys, keys.filter(rows).combine_chunks())

    def where(rows: pa.Array, counts: pa.Array) -> pa.Array:
        return pc.if_else(rows, counts, 0)

    coming = pc.max_element_wise(table[Role.PENDING], table[Role.NEXT])
    wanted = pc.multiply(
        _excess(table[Role.EXPECTED], _excess(table[Role.NEXT], table[Role.PENDING])), copies
    )
    yield Mismatch.WAITING, _excess(coming, _excess(held, wanted))
    if rules.upsert:
        wins = _newest(table, pc.or_(_some(wanted), _some(optional)), coming, rules)
        totals = table.group_by("key", use_threads=False).aggregate([(Role.HELD.value, "sum")])
        repeated = pc.is_in(keys, totals["key"].filter(pc.greater(totals["held_sum"], 1)).combine_chunks())
        copied = where(pc.and_(repeated, pc.or_(pc.invert(wins), pc.greater(held, 1))), held)
        yield Mismatch.DOUBLED, _excess(copied, wins.cast(pa.int32()))
        unknown = key_has(pc.or_(_some(table[Role.FOREIGN]), pc.and_(wins, _some(optional))))
        judged = pc.invert(pc.or_(repeated, unknown))
        changed = key_has(_some(coming))
        wanted = pc.and_(pc.and_(wins, judged), _some(wanted)).cast(pa.int32())
        stray = where(judged, _excess(held, wanted, coming))
        yield Mismatch.OUTDATED, where(changed, stray)
        stray = where(pc.invert(changed), stray)
        lacking = where(pc.invert(pc.and_(changed, key_has(_some(held)))), _excess(wanted, held))
    else:
        allowed = pc.add(pc.add(wanted, coming), optional)
        surplus, lacking = _excess(held, allowed), _excess(wanted, held)
        yield Mismatch.DOUBLED, where(_some(allowed), surplus)
        stray = where(pc.invert(_some(allowed)), surplus)
    altered = pc.and_(key_has(_some(lacking)), key_has(_some(stray)))
    yield Mismatch.ALTERED, where(altered, lacking)
    yield Mismatch.MISSING, where(pc.invert(altered), lacking)
    yield Mismatch.EXTRA, where(pc.invert(altered), stray)


def _newest(table: pa.Table, in_source: pa.Array, coming: pa.Array, rules: Rules) -> pa.Array:
    """Which row of each key an upsert keeps."""
    order = [name for name in table.schema.names if name.startswith("order_")]
    # A database may have deleted its newest row, which the sink then rightly keeps.
    only_held = pc.and_not(_some(table[Role.HELD]), _some(coming))
    if rules.from_files:
        only_held = pc.and_(pc.and_(only_held, pc.less(table["place"], _ORIGIN)), rules.has_others)
    contends = pc.or_(in_source, only_held) if order else in_source
    # A database gives rows in no set order, so of those that tie the sink may hold any.
    ties = {"place": table["place"] if rules.from_files else pc.divide(table["place"], _ORIGIN)}
    ties |= {"held": table[Role.HELD], "index": sequence(0, table.num_rows)}
    ranked = pa.table({name: table[name] for name in ("key", *order)} | ties).filter(contends)
    if pc.count_distinct(ranked["key"]).as_py() == ranked.num_rows:
        return contends
    ranked = ranked.sort_by([(name, "descending") for name in (*order, "place", "held")])
    winners = ranked.group_by("key", use_threads=False).aggregate([("index", "first")])["index_first"]
    return pa.chunked_array([pc.is_in(ties["index"], winners.combine_chunks())])


def _keep(result: Comparison, mismatch: Mismatch, table: pa.Table, counts: pa.Array) -> None:
    if not pc.any(_some(counts)).as_py():
        return
    places = pc.bit_wise_and(table["place"], _IN_SOURCE - 1)
    found = pa.table({"place": places, "label": table["label"], "count": counts}).filter(_some(counts))
    found = found.sort_by("place")
    offset = 0
    for each in pc.value_counts(pc.divide(found["place"], _ORIGIN)).to_pylist():
        rows, offset = found.slice(offset, each["counts"]), offset + each["counts"]
        finding = result.findings.setdefault((mismatch, each["values"]), Finding())
        finding.count += pc.sum(rows["count"]).as_py()
        first = [(row["place"] % _ORIGIN, row["label"]) for row in rows.slice(0, SHOWN).to_pylist()]
        finding.first = sorted(finding.first + first)[:SHOWN]
