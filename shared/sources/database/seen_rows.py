"""Compares the rows that a cursor remembers with those that the source now has in the same stretch."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from shared.control.clock import utc_now
from shared.sources.database.fingerprints import FINGERPRINTS, Recipe
from shared.sources.database.matching import Tables, match, split
from shared.sources.database.ranges import Ranges, rows_in
from shared.sources.database.readers import Reader
from shared.sources.database.relation import Relation
from shared.sources.database.spill import Partitions

# A row that has gone from the source is remembered too, so that it is not copied again if it comes back.
SEEN_ROWS = FINGERPRINTS.append(pa.field("gone", pa.bool_()))
_CLOCK_TICK_SECONDS = 1.05


def as_seen(fingerprints: pa.Table, *, gone: bool = False) -> pa.Table:
    """Turns fingerprints into rows of SEEN_ROWS, marked as present or as gone."""
    return fingerprints.select(FINGERPRINTS.names).append_column("gone", pa.repeat(gone, len(fingerprints)))


def read_fingerprints(
    reader: Reader, ranges: Ranges, nulls: bool, recipe: Recipe, later: Recipe | None = None
) -> Iterator[pa.Table]:
    """Yields the source's fingerprints. Those by a `later` recipe that differs are two more columns."""
    if ranges or nulls:
        with reader.rows(ranges, nulls=nulls) as result:
            for batch in result.batches:
                rows = recipe.fingerprints(batch, reader.cursor)
                if later and later != recipe:
                    more = later.fingerprints(batch, reader.cursor)
                    rows = rows.append_column("later_key", more["key"])
                    rows = rows.append_column("later_content", more["content"])
                yield rows


def _by_later_recipe(rows: pa.Table) -> pa.Table:
    return pa.table([rows["position"], *rows.columns[-2:]], names=FINGERPRINTS.names)


@dataclass(frozen=True)
class Comparison:
    """Holds what a stretch of the source has gained and lost. Its rows are by the present recipe."""

    new: pa.Table
    stayed: Tables
    gone: Iterable[pa.Table]
    copied: int  # the rows that were remembered
    is_sure: bool = True  # if not, the new rows cannot be told from changed ones
    is_all_changed: bool = False  # it has rows, and none is as it was copied


def compare(
    reader: Reader,
    place: tuple[Ranges, bool],
    seen: Partitions,
    old: Recipe,
    recipe: Recipe,
    *,
    upserts: bool,
) -> Comparison:
    """Finds the rows to copy. For an upsert those are all that differ; for an append, only other rows."""
    present = Partitions(read_fingerprints(reader, *place, old, recipe))
    is_keyed, is_comparable = recipe.keeps_key_of(old), recipe.keeps_content_of(old)
    by_content = is_comparable and not is_keyed
    none_changes = upserts or (by_content and reader.cursor.is_time)
    copied = 0

    def remembered(rows: pa.Table) -> pa.Table:
        nonlocal copied
        rows = rows_in(rows, place[0], nulls=place[1])
        is_gone = rows["gone"].combine_chunks()
        copied += is_gone.false_count
        return split(rows, is_gone)[1] if upserts else rows

    found = match(
        ((now, remembered(then)) for now, then in present.beside(seen)),
        present,
        lambda rows: pc.and_not(not none_changes, rows["gone"]),
        by_key=is_keyed,
        only_alone=by_content,  # an id that only one row has is its key
    )
    return Comparison(
        _by_later_recipe(found.new),
        lambda: map(_by_later_recipe, found.stayed()),
        () if upserts else found.gone,
        copied,
        is_sure=not found.unsure.true_count,
        is_all_changed=bool(is_comparable and copied and present.rows and not found.kept),
    )


def without_volatile(
    relation: Relation, reader: Reader, place: tuple[Ranges, bool], recipe: Recipe
) -> Recipe:
    """Leaves out of the recipe each column that gets new values whenever it is read, such as NOW()."""
    ranges, nulls = place
    with reader.rows(ranges, nulls=nulls) as result:
        sample = next((batch for batch in result.batches if len(batch)), None)
    if sample is None:
        return recipe
    time.sleep(_CLOCK_TICK_SECONDS)
    names = {name for name in sample.schema.names if name.casefold() in recipe.columns}
    with reader.at(utc_now()).rows(ranges, nulls=nulls) as result:
        for batch in result.batches:
            names -= {name for name in names if pc.is_in(batch.column(name), sample.column(name)).true_count}
            if not names:
                break
    if not names or reader.cursor.name in names:  # the rows themselves have gone meanwhile
        return recipe
    volatile = sorted({*recipe.volatile, *map(str.casefold, names)} - {*recipe.key})
    return Recipe.of(relation, reader, volatile)
