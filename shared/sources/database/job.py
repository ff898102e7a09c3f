"""One job's rows: those never read, and those that have appeared among rows that were."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from functools import cached_property
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.errors import LostRace
from shared.sources.database import chunks, late_rows
from shared.sources.database.fingerprints import FINGERPRINTS, Recipe, identities, joined
from shared.sources.database.matching import Tables, Wanted, split
from shared.sources.database.progress import Progress
from shared.sources.database.range_counts import COUNTS, RangeCounts
from shared.sources.database.ranges import (
    LEAST,
    Ranges,
    coarse,
    common,
    extent,
    rows_in,
    span,
    union,
    within,
    without,
)
from shared.sources.database.readers import Reader
from shared.sources.database.relation import Relation
from shared.sources.database.seen_rows import (
    SEEN_ROWS,
    Comparison,
    as_seen,
    compare,
    read_fingerprints,
    without_volatile,
)
from shared.sources.database.spill import Partitions
lazy from shared.sources.database.released_memory import compare_with_released


def _checksum(seen: Iterable[pa.Table]) -> list[int]:
    sums = [
        [len(rows), *(pc.sum(rows[name]).as_py() or 0 for name in ("key", "content", "gone"))]
        for rows in seen
    ]
    return [sum(each) % 2**64 for each in zip([0] * 4, *sums, strict=True)]


class Job:
    """Takes the state from `before` to `after`, whose floor and spans are set already."""

    def __init__(
        self,
        relation: Relation,
        reader: Reader,
        sink: chunks.SinkMemory,
        before: Progress,
        after: Progress,
        whole: Ranges,
    ) -> None:
        self.relation, self.reader, self.sink, self.before, self.after = relation, reader, sink, before, after
        self.cursor, self.upserts, self._has_key = reader.cursor, relation.upserts, bool(relation.key)
        self.whole = whole  # where every row is copied
        self.whole_nulls = before.at is None and before.watermark is None
        self.recipe = Recipe.of(relation, reader, (before.recipe or {}).get("volatile", ()))
        self.old_recipe = Recipe(**before.recipe) if before.recipe else self.recipe
        self.new_chunks = chunks.NewChunks()
        self.late = FINGERPRINTS.empty_table()  # rows to pick from among others
        self._beside_late: list[Tables] = []
        self._stored = stored = Partitions(chunks.load(before.seen_rows, sink, relation.name), SEEN_ROWS)
        self._seen: Tables = lambda: stored
        self._stored_checksum = _checksum(stored)
        self._has_counted = False

    @cached_property
    def _counts(self) -> RangeCounts:
        self._has_counted = True
        table = joined(chunks.load(self.before.counts, self.sink, self.relation.name), COUNTS)
        return RangeCounts(self.before.count_digits, table)

    def _count(self, positions: pa.Array, *, is_present: bool = True) -> None:
        """Rows are counted once, when the floor passes them."""
        before, after = self.before, self.after
        if after.counted_from is None:
            return
        positions = positions.filter(within(positions, span(after.counted_from, after.floor)))
        if len(positions):
            passed = within(positions, span(before.floor) if is_present else [])
            self._counts.add(positions.filter(passed))
            self._counts.add(positions.filter(pc.invert(passed)), counted=False)

    def find_late_rows(self) -> bool:
        """Reads again what was read above the floor, and tells whether all of its rows have changed."""
        column = self.reader.table.column(self.cursor.name)
        ranges = common(self.before.spans, self.after.covered)
        place = ranges, not self.whole_nulls and (column is None or column.nullable)
        found = self._compare(place)
        self._stored = Partitions()  # frees its file
        late, stayed = found.new, found.stayed
        if not found.is_sure:
            doubted = common(ranges, extent(late["position"])) or ranges or span(0, 1)
            late, stayed = self._ask_sink(chain([late], stayed()), place, found.copied, doubted)
        others = without(ranges, self.whole)

        def seen() -> Iterator[pa.Table]:
            yield from (as_seen(rows_in(rows, others, nulls=True)) for rows in stayed())
            # Rows pass through a null cursor for ever, so those that have gone from there are forgotten.
            yield from (as_seen(rows_in(rows, others), gone=True) for rows in found.gone)

        self._want(
            rows_in(late, others, nulls=True),
            lambda: (rows_in(rows, others, nulls=True) for rows in stayed()),
        )
        if self.after.counted_from is not None and common(
            others, span(self.after.counted_from, self.after.floor)
        ):
            for rows in seen():
                gone, present = split(rows, rows["gone"].combine_chunks())
                self._count(present["position"])
                self._count(gone["position"], is_present=False)
        self._seen = seen
        return found.is_all_changed

    def _compare(self, place: tuple[Ranges, bool]) -> Comparison:
        reader = self.reader
        if self.before.released:
            found = compare_with_released(self.before.released, reader, place, self.recipe)
            if self.upserts and not found.is_sure:
                return replace(found, new=joined([found.new, *found.stayed()]), stayed=tuple, is_sure=True)
            return found
        seen = self._stored
        found = compare(reader, place, seen, self.old_recipe, self.recipe, upserts=self.upserts)
        if found.is_all_changed and not self._has_key:
            recipe = without_volatile(self.relation, reader, place, self.recipe)
            if recipe != self.recipe:
                self.recipe = recipe
                return compare(reader, place, seen, self.old_recipe, recipe, upserts=self.upserts)
        return found

    def _ask_sink(
        self, rows: Iterable[pa.Table], place: tuple[Ranges, bool], copied: int, doubted: Ranges
    ) -> tuple[pa.Table, Tables]:
        """Gives the rows that the sink lacks, and the others. Any in doubt are reported, not copied."""
        present = Partitions(rows)
        found = late_rows.match_with_sink(self.sink, self.cursor, self.recipe, present, place, copied)
        if found is None:
            late_rows.report(self.after, self.cursor, doubted)
            return FINGERPRINTS.empty_table(), lambda: present
        unsure, new = split(found.new, found.unsure)
        if len(unsure):
            late_rows.report(self.after, self.cursor, common(doubted, extent(unsure["position"])) or doubted)
        return new, lambda: chain(found.stayed(), [unsure])

    def _want(self, late: pa.Table, others: Tables) -> None:
        if len(late):
            self.late = joined([self.late, late])
            self._beside_late.append(others)

    def compare_counts(self) -> None:
        """Finds what has come below the floor, and loads it where no row can be doubled."""
        assert self.before.counted_from is not None
        if ranges := span(self.before.counted_from, self.before.floor):
            old = self._counts
            self._counts, first, others = late_rows.recount(self.reader, ranges, old)
            if self.upserts:
                self.whole = union(self.whole, coarse(union(first, others)))
            elif first or others:
                self._load_gains(first, others, old)
        late_rows.note_comparison(self.after)

    def _load_gains(self, first: Ranges, others: Ranges, old: RangeCounts) -> None:
        present = Partitions(read_fingerprints(self.reader, coarse(union(first, others)), False, self.recipe))
        self.late = joined([self.late, *(rows_in(rows, first) for rows in present)])
        if others:
            doubted = (rows_in(rows, others) for rows in present)
            self._want(*self._ask_sink(doubted, (others, False), old.rows_in(others), others))

    @property
    def wanted(self) -> tuple[Ranges, bool]:
        """Gives the ranges to read, and whether rows without a cursor value too."""
        floor, late = self.before.floor, self.late
        ranges = (extent(rows_in(late, each)["position"]) for each in (span(LEAST, floor), span(floor)))
        return union(self.whole, *ranges), self.whole_nulls or late["position"].null_count > 0

    def _hashes(self, rows: pa.Table) -> pa.Array:
        """A primary key finds a late row even if it changes between the two readings."""
        return identities(rows) if self._has_key else rows["content"]

    def pick(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Yields the rows to copy, and then completes `after`."""
        beside = (self._hashes(rows) for tables in self._beside_late for rows in tables())
        wanted = Wanted(self._hashes(self.late), beside)
        self._beside_late, picked = [], Partitions(schema=SEEN_ROWS)
        for batch in batches:
            positions = self.cursor.positions(batch.column(self.cursor.name))
            new = within(positions, self.whole, nulls=self.whole_nulls)
            if len(self.late):
                new = pc.or_(new, wanted.take(self._hashes(self.recipe.fingerprints(batch, self.cursor))))
            if new.true_count < len(batch):
                batch, positions = batch.filter(new), positions.filter(new)
            if (recent := within(positions, self.after.spans, nulls=True)).true_count:
                picked.add(as_seen(self.recipe.fingerprints(batch.filter(recent), self.cursor)))
            self._count(positions)
            if len(batch):
                yield batch
        if not self._has_key and not wanted.is_complete:
            raise LostRace(f"a late row of {self.relation.label} changed while it was being copied")
        self._store(picked)

    def _still_seen(self) -> Iterator[pa.Table]:
        return (rows_in(rows, self.after.spans, nulls=True) for rows in self._seen())

    def _store(self, seen: Partitions) -> None:
        """Stores the rows that were just copied, with those that stay remembered."""
        before, after = self.before, self.after
        after.recipe, after.released = asdict(self.recipe), None
        if _checksum(chain(seen, self._still_seen())) != self._stored_checksum:
            for rows in self._still_seen():
                seen.add(rows)
            self._seen, self._stored = tuple, Partitions()  # frees their files
            after.seen_rows = chunks.save(seen, seen.rows, "content", before.seen_rows, self.new_chunks)
        if self._has_counted and after.counted_from is not None:
            self._counts.keep(after.counted_from, after.floor)
            counts = self._counts.table
            after.counts = chunks.save([counts], len(counts), "sum", before.counts, self.new_chunks)
            after.count_digits = self._counts.digits
