"""One job's rows: those never read, and those that have appeared among rows that were."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from shared.errors import LostRace
from shared.loads.rows import chunks, late_rows
from shared.loads.rows.fingerprints import FINGERPRINTS, Recipe, identities, joined
from shared.loads.rows.matching import Wanted
from shared.loads.rows.progress import Progress
from shared.loads.rows.range_counts import COUNTS, RangeCounts
from shared.loads.rows.ranges import LEAST, Ranges, coarse, common, extent, span, union, within, without
from shared.loads.rows.readers import Reader
from shared.loads.rows.relation import Relation
from shared.loads.rows.seen_rows import (
    SEEN_ROWS,
    Comparison,
    as_seen,
    compare,
    read_fingerprints,
    without_volatile,
)
lazy from shared.loads.rows.released_memory import compare_with_released


def _rows_in(rows: pa.Table, ranges: Ranges, *, nulls: bool = False) -> pa.Table:
    wanted = within(rows["position"], ranges, nulls=nulls)
    return rows if pc.all(wanted).as_py() else rows.filter(wanted)


def _split(rows: pa.Table, mask: pa.Array) -> tuple[pa.Table, pa.Table]:
    return rows.filter(mask), rows.filter(pc.invert(mask)) if mask.true_count else rows


def _checksum(seen: pa.Table) -> list[int]:
    return [len(seen), *(pc.sum(seen[name]).as_py() for name in ("key", "content", "gone"))]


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
        self.new_chunks: dict[str, str] = {}
        self.late = FINGERPRINTS.empty_table()  # rows to pick from among others
        self._beside_late: list[pa.Table] = []
        self._seen = chunks.load(before.seen_rows, sink, SEEN_ROWS, relation.name)
        self._stored_checksum = _checksum(self._seen)
        self._has_counted = False

    @cached_property
    def _counts(self) -> RangeCounts:
        self._has_counted = True
        table = chunks.load(self.before.counts, self.sink, COUNTS, self.relation.name)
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
        if not found.is_sure:
            doubted = common(ranges, extent(found.present["position"].filter(found.new)))
            new = self._ask_sink(found.present, place, found.copied, doubted or ranges or span(0, 1))
            found = replace(found, new=new)
        others = without(ranges, self.whole)
        late, stayed = (_rows_in(each, others, nulls=True) for each in _split(found.present, found.new))
        self._want(late, stayed)
        # Rows pass through a null cursor for ever, so those that have gone from there are forgotten.
        gone = _rows_in(found.gone, others)
        self._count(stayed["position"])
        self._count(gone["position"], is_present=False)
        self._seen = joined([as_seen(stayed), gone], SEEN_ROWS)
        return found.is_all_changed

    def _compare(self, place: tuple[Ranges, bool]) -> Comparison:
        reader = self.reader
        if self.before.released:
            found = compare_with_released(self.before.released, reader, place, self.recipe)
            redone = replace(found, new=pa.repeat(True, len(found.present)), is_sure=True)
            return redone if self.upserts and not found.is_sure else found
        seen = _rows_in(self._seen, place[0], nulls=place[1])
        found = compare(reader, place, seen, self.old_recipe, self.recipe, upserts=self.upserts)
        if found.is_all_changed and not self._has_key:
            recipe = without_volatile(self.relation, reader, place, self.recipe)
            if recipe != self.recipe:
                self.recipe = recipe
                return compare(reader, place, seen, self.old_recipe, recipe, upserts=self.upserts)
        return found

    def _ask_sink(
        self, present: pa.Table, place: tuple[Ranges, bool], copied: int, doubted: Ranges
    ) -> pa.Array:
        """Marks the rows that the sink lacks. What it cannot settle is reported, and counts as copied."""
        found = late_rows.match_with_sink(self.sink, self.cursor, self.recipe, present, place, copied)
        if found is None or found.unsure.true_count:
            narrowed = common(doubted, extent(present["position"].filter(found.unsure))) if found else []
            late_rows.report(self.after, self.cursor, narrowed or doubted)
        return pc.and_not(found.new, found.unsure) if found else pa.repeat(False, len(present))

    def _want(self, late: pa.Table, others: pa.Table) -> None:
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
        (present,) = read_fingerprints(self.reader, coarse(union(first, others)), False, self.recipe)
        self.late = joined([self.late, _rows_in(present, first)])
        if others:
            present = _rows_in(present, others)
            self._want(
                *_split(present, self._ask_sink(present, (others, False), old.rows_in(others), others))
            )

    @property
    def wanted(self) -> tuple[Ranges, bool]:
        """Gives the ranges to read, and whether rows without a cursor value too."""
        floor, late = self.before.floor, self.late
        ranges = (extent(_rows_in(late, each)["position"]) for each in (span(LEAST, floor), span(floor)))
        return union(self.whole, *ranges), self.whole_nulls or late["position"].null_count > 0

    def _hashes(self, rows: pa.Table) -> pa.Array:
        """A primary key finds a late row even if it changes between the two readings."""
        return identities(rows) if self._has_key else rows["content"]

    def pick(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Yields the rows to copy, and then completes `after`."""
        wanted = Wanted(self._hashes(self.late), self._hashes(joined(self._beside_late)))
        self._beside_late, picked = [], []
        for batch in batches:
            positions = self.cursor.positions(batch.column(self.cursor.name))
            new = within(positions, self.whole, nulls=self.whole_nulls)
            if len(self.late):
                new = pc.or_(new, wanted.take(self._hashes(self.recipe.fingerprints(batch, self.cursor))))
            if new.true_count < len(batch):
                batch, positions = batch.filter(new), positions.filter(new)
            if (recent := within(positions, self.after.spans, nulls=True)).true_count:
                picked.append(as_seen(self.recipe.fingerprints(batch.filter(recent), self.cursor)))
            self._count(positions)
            if len(batch):
                yield batch
        if not self._has_key and not wanted.is_complete:
            raise LostRace(f"a late row of {self.relation.label} changed while it was being copied")
        self._store(joined([_rows_in(self._seen, self.after.spans, nulls=True), *picked], SEEN_ROWS))

    def _store(self, seen: pa.Table) -> None:
        before, after = self.before, self.after
        after.recipe, after.released = asdict(self.recipe), None
        if _checksum(seen) != self._stored_checksum:
            after.seen_rows = chunks.save(seen, "content", before.seen_rows, self.new_chunks)
        if self._has_counted and after.counted_from is not None:
            self._counts.keep(after.counted_from, after.floor)
            after.counts = chunks.save(self._counts.table, "sum", before.counts, self.new_chunks)
            after.count_digits = self._counts.digits
