"""One job's rows: those never read, and those that have appeared among rows that were."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple

import pyarrow as pa
import pyarrow.compute as pc

from shared.columns import Kind
from shared.errors import LakeloadError, LostRace
from shared.loads.rows.memory import LISTED, TOLD_APART, Comparison, Memory, Recipe, arrivals
from shared.loads.rows.progress import Progress
from shared.loads.rows.ranges import LEAST, MOST, Ranges, common, union, within, without
from shared.loads.rows.readers import Reader
from shared.loads.rows.relation import Relation


class Job:
    """Takes the state from `before` to `after`, whose floor and spans are set already."""

    def __init__(
        self, relation: Relation, reader: Reader, before: Progress, after: Progress, whole: Ranges
    ) -> None:
        self.relation, self.reader, self.before, self.after = relation, reader, before, after
        self.upserts = getattr(relation.pipeline.sink, "mode", None) == "upsert"
        self.whole = whole  # where every row is copied
        self.whole_nulls = before.at is None and before.watermark is None
        self.recipe = self._recipe()
        self.old_recipe = Recipe(*before.recipe) if before.recipe else self.recipe
        self.recent, self.nulls = Memory(before.recent), Memory(before.nulls)
        self.late: Counter[int] = Counter()
        self.late_ranges: Ranges = []
        self.late_nulls = False
        # A row whose key is above all that are remembered is new, so any number of them can be told apart.
        self.key = self._integer_key()
        unknown = MOST - 1 if before.recent or before.nulls else LEAST
        self.known_keys = self.top_key = before.top_key.get(self.key or "", unknown)

    def _integer_key(self) -> str | None:
        key, table = self.relation.key, self.reader.table
        column = table.column(key[0]) if len(key) == 1 else None
        if column is None or column.name == self.reader.cursor.name:
            return None
        fits = column.type.kind is Kind.INTEGER and column.type.bits + column.type.unsigned <= 64
        return column.name if fits else None

    def _plainly_new(self, batch: pa.RecordBatch) -> pa.Array:
        if self.key is None:
            return pa.repeat(False, len(batch))
        return pc.greater(batch.column(self.key), self.known_keys).fill_null(False)

    def _note_keys(self, batch: pa.RecordBatch) -> None:
        if self.key and (top := pc.max(batch.column(self.key)).as_py()) is not None:
            self.top_key = max(self.top_key, top)

    def _recipe(self) -> Recipe:
        table, cursor = self.reader.table, self.reader.cursor
        names = [column.name for column in self.relation.chosen(table) if column.name != cursor.name]
        if self.upserts and cursor.is_time:  # a row may change again within one tick of its stamp
            return Recipe.of(names, by_count=False)
        named = [table.column(name) for name in getattr(self.relation.pipeline.sink, "key", ())]
        key = self.relation.key or [column.name for column in named if column and all(named)]
        return Recipe.of([name for name in names if name in key] if key else names, by_count=not key)

    def find_late_rows(self) -> None:
        """Read again what was read above the floor, and remember afresh what stays above it."""
        cursor = self.reader.cursor
        column = self.reader.table.column(cursor.name)
        nulls = not self.whole_nulls and (column is None or column.nullable)
        ranges = common(self.before.spans, self.after.covered)
        recent, without_value = Comparison(self.recent), Comparison(self.nulls)
        self.recent, self.nulls, self.top_key = Memory(), Memory(), LEAST
        if ranges or nulls:
            with self.reader.rows(ranges, nulls=nulls) as result:
                for batch in self._without_plainly_new(result.batches, ranges):
                    self._note_keys(batch)
                    positions = cursor.positions(batch.column(cursor.name))
                    prints = self.old_recipe.fingerprints(batch, positions)
                    recent.add(prints.filter(positions.is_valid()))
                    without_value.add(prints.filter(positions.is_null()))
                    if self.recipe != self.old_recipe:
                        prints = self.recipe.fingerprints(batch, positions)
                    self.recent.add(prints.filter(within(positions, without(self.after.spans, self.whole))))
                    self.nulls.add(prints.filter(positions.is_null()))
        if without(ranges, self.whole):
            if (late := self._arrivals(recent, nulls=False)) is None:
                self.whole, self.recent = union(self.whole, ranges), Memory()
            elif late:
                self.late, self.late_ranges = late, ranges
        if (late := self._arrivals(without_value, nulls=True)) is None:
            self.whole_nulls, self.nulls = True, Memory()
        elif late:
            self.late, self.late_nulls = self.late + late, True

    def _without_plainly_new(
        self, batches: Iterator[pa.RecordBatch], ranges: Ranges
    ) -> Iterator[pa.RecordBatch]:
        """Those are left for `pick`, which is told where to look."""
        for batch in batches:
            new = self._plainly_new(batch)
            if new.true_count:
                values = batch.column(self.reader.cursor.name).filter(new)
                self.late_nulls |= values.null_count > 0
                self.late_ranges = ranges if values.null_count < len(values) else self.late_ranges
            yield batch.filter(pc.invert(new)) if new.true_count else batch

    def _arrivals(self, comparison: Comparison, *, nulls: bool) -> Counter[int] | None:
        """None if all of these rows must be copied again."""
        changes, cursor = comparison.changes(), self.reader.cursor
        if changes is not None:
            return arrivals(changes, by_count=self.old_recipe.by_count and not nulls)
        if not comparison.rows:
            return Counter()
        if self.upserts:
            return None
        rows = f"without a {cursor.name}" if nulls else f"inside the lookback of {cursor.name}"
        trouble = (
            f"{self.relation.label} has over {LISTED:,} rows {rows}, and over {TOLD_APART:,} of them came, "
            "went or changed since the last run"
        )
        name = self.relation.name
        fix = (
            f"read a query that fills the cursor, as in COALESCE({cursor.name}, created_at)"
            if nulls
            else f"reload them with `lakeload backfill {name}` from {cursor.text(self.before.spans[0][0])}, "
            f"or, if none can be late, go on with `lakeload state {name} --set '{self.before.watermark}'`"
        )
        raise LakeloadError(f"{trouble}, so a late one cannot be told apart. Use mode: upsert, or {fix}")

    @property
    def wanted(self) -> tuple[Ranges, bool]:
        """The ranges to read, and whether rows without a cursor value too."""
        return union(self.whole, self.late_ranges), self.whole_nulls or self.late_nulls

    def pick(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        cursor = self.reader.cursor
        late = pa.array(list(self.late), pa.uint64())
        for batch in batches:
            positions = cursor.positions(batch.column(cursor.name))
            new, plainly_new = within(positions, self.whole), self._plainly_new(batch)
            if self.late_ranges:
                new = pc.or_(new, pc.and_(plainly_new, within(positions, self.late_ranges)))
            self._remember(self.recent, batch, positions, pc.and_(new, within(positions, self.after.spans)))
            if positions.null_count:
                nulls = positions.is_null() if self.whole_nulls else pc.and_(positions.is_null(), plainly_new)
                self._remember(self.nulls, batch, positions, nulls)
                new = pc.or_(new, nulls)
            if len(late):
                new = self._with_late(new, self.old_recipe.fingerprints(batch, positions), late)
            if new.true_count:
                yield batch if new.true_count == len(batch) else batch.filter(new)
        if +self.late:
            raise LostRace(f"a late row of {self.relation.label} changed while it was being copied")
        self.after.recent, self.after.nulls = self.recent.stored(), self.nulls.stored()
        self.after.top_key = {self.key: self.top_key} if self.key else {}
        self.after.recipe = list(astuple(self.recipe))

    def _remember(self, memory: Memory, batch: pa.RecordBatch, positions: pa.Array, rows: pa.Array) -> None:
        if rows.true_count:
            batch = batch.filter(rows)
            self._note_keys(batch)
            memory.add(self.recipe.fingerprints(batch, positions.filter(rows)))

    def _with_late(self, new: pa.Array, prints: pa.Array, late: pa.Array) -> pa.Array:
        """Of rows that are alike, only as many are taken as have arrived."""
        places, taken = pc.indices_nonzero(pc.is_in(prints, late)), new.to_pylist()
        for place, fingerprint in zip(places.to_pylist(), prints.take(places).to_pylist(), strict=True):
            if self.late[fingerprint] > 0:
                self.late[fingerprint] -= 1
                taken[place] = True
        return pa.array(taken, pa.bool_())
