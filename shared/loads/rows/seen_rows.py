"""Compares the rows that a cursor remembers with those that the source now has in the same stretch."""

import time
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from shared.control.clock import utc_now
from shared.loads.rows.fingerprints import FINGERPRINTS, Recipe, joined
from shared.loads.rows.matching import alone, match, without_keys
from shared.loads.rows.ranges import Ranges
from shared.loads.rows.readers import Reader
from shared.loads.rows.relation import Relation

# A row that has gone from the source is remembered too, so that it is not copied again if it comes back.
SEEN_ROWS = FINGERPRINTS.append(pa.field("gone", pa.bool_()))
_CLOCK_TICK_SECONDS = 1.05


def as_seen(fingerprints: pa.Table, *, gone: bool = False) -> pa.Table:
    """Makes rows of SEEN_ROWS."""
    return fingerprints.select(FINGERPRINTS.names).append_column("gone", pa.repeat(gone, len(fingerprints)))


def read_fingerprints(reader: Reader, ranges: Ranges, nulls: bool, *recipes: Recipe) -> list[pa.Table]:
    """Reads the source once, and gives its fingerprints by each recipe."""
    distinct = [each for at, each in enumerate(recipes) if each not in recipes[:at]]
    found: list[list[pa.Table]] = [[] for _ in distinct]
    if ranges or nulls:
        with reader.rows(ranges, nulls=nulls) as result:
            for batch in result.batches:
                for tables, recipe in zip(found, distinct, strict=True):
                    tables.append(recipe.fingerprints(batch, reader.cursor))
    return [joined(found[distinct.index(recipe)]) for recipe in recipes]


@dataclass(frozen=True)
class Comparison:
    """Holds what a stretch of the source has gained and lost."""

    present: pa.Table  # by the present recipe
    new: pa.Array  # a mask of those
    gone: pa.Table
    copied: int  # the rows that were remembered
    is_sure: bool = True  # if not, the new rows cannot be told from changed ones
    is_all_changed: bool = False  # it has rows, and none is as it was copied


def compare(
    reader: Reader, place: tuple[Ranges, bool], seen: pa.Table, old: Recipe, recipe: Recipe, *, upserts: bool
) -> Comparison:
    """Finds the rows to copy. For an upsert those are all that differ; for an append, only other rows."""
    as_before, present = read_fingerprints(reader, *place, old, recipe)
    seen = seen.filter(pc.invert(seen["gone"])) if upserts else seen
    is_keyed, is_comparable = recipe.keeps_key_of(old), recipe.keeps_content_of(old)
    if old.key and not is_keyed:
        as_before, seen = without_keys(as_before), without_keys(seen)
    was_there = may_change = pc.invert(seen["gone"])
    if upserts or (is_comparable and not is_keyed and reader.cursor.is_time):
        may_change = pa.repeat(False, len(seen))
    elif is_comparable and not is_keyed:  # an id that only one row has is its key
        may_change = pc.and_(was_there, alone(seen, as_before))
    found = match(as_before, seen, may_change)
    had_rows = pc.any(was_there).as_py() and len(present) > 0
    return Comparison(
        present,
        found.new,
        as_seen(seen.slice(0, 0) if upserts else seen.filter(found.gone), gone=True),
        pc.sum(was_there).as_py() or 0,
        is_sure=not found.unsure.true_count,
        is_all_changed=bool(is_comparable and had_rows and not found.kept.true_count),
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
