"""Finds rows that came later than `lookback`, by comparing counts, and reports any that cannot load."""

from datetime import timedelta

import pyarrow as pa

from shared.control.clock import utc_now
from shared.engine.units import Problem
from shared.sources.database.chunks import SinkMemory
from shared.sources.database.cursors import DAY, MICROSECOND, Cursor, microseconds
from shared.sources.database.fingerprints import Recipe
from shared.sources.database.matching import Match, match
from shared.sources.database.progress import Progress
from shared.sources.database.range_counts import RangeCounts
from shared.sources.database.ranges import Ranges, common, union
from shared.sources.database.readers import Reader
from shared.sources.database.relation import Relation
from shared.sources.database.spill import Partitions

WEEK = 7 * DAY
COMPARE_EVERY = timedelta(hours=12)  # so that a daily schedule that starts a little early skips no day
_MOST_REPORTS = 20


def is_due(progress: Progress) -> bool:
    """Tells whether it is time to compare counts."""
    last = progress.compared[-1][0] if progress.compared else None
    return last is not None and abs(microseconds(utc_now()) - last) >= COMPARE_EVERY // MICROSECOND


def note_comparison(progress: Progress) -> None:
    """Records that the counts are right now, and moves their start up to a week ago."""
    now = microseconds(utc_now())
    # Nothing tells the age of an id but the floor's past values.
    old = [floor for at, floor in progress.compared if at <= now - WEEK]
    assert progress.counted_from is not None
    progress.counted_from = max(
        [progress.counted_from, *([progress.floor - WEEK] if progress.is_time else old)]
    )
    progress.compared = [*(each for each in progress.compared if each[0] > now - WEEK), [now, progress.floor]]


def recount(reader: Reader, ranges: Ranges, counts: RangeCounts) -> tuple[RangeCounts, Ranges, Ranges]:
    """Counts the source's rows again, and gives the new counts with their `gains`."""
    cursor, now = reader.cursor, RangeCounts(counts.digits)
    with reader.rows(ranges, only_cursor=True) as result:
        for batch in result.batches:
            now.add(cursor.positions(batch.column(cursor.name)))
    first, others = now.gains(counts)
    now.add(counts.table["position"], counted=False)
    return now, common(first, ranges), common(others, ranges)


def match_with_sink(
    sink: SinkMemory,
    cursor: Cursor,
    recipe: Recipe,
    present: Partitions,
    place: tuple[Ranges, bool],
    least: int,
) -> Match | None:
    """Matches the source's rows with the sink's own, unless it cannot tell them or has lost some.

    `place` is their ranges, and whether rows without a cursor value count. At `least` so many were copied.
    """
    with sink.copied_rows(cursor, *place) as found:
        if found is None:
            return None
        copy, result = found
        copied = Partitions(recipe.fingerprints(batch, copy) for batch in result.batches)
    if copied.rows < least:
        return None
    by_key = recipe.has_integer_key_in(result.columns)
    return match(present.beside(copied), present, lambda rows: pa.repeat(True, len(rows)), by_key=by_key)


def report(progress: Progress, cursor: Cursor, ranges: Ranges) -> None:
    """Adds ranges that may hold rows which were not loaded."""
    ranges = union(ranges, ([start, end] for start, end, *_ in progress.reported))
    if len(ranges) > _MOST_REPORTS:
        ranges[_MOST_REPORTS - 1 :] = [[ranges[_MOST_REPORTS - 1][0], ranges[-1][1]]]
    progress.reported = [[start, end, cursor.text(start), cursor.text(end - 1)] for start, end in ranges]


def problems(relation: Relation, progress: Progress) -> list[Problem]:
    """Describes the ranges of late rows that were not loaded, and what to do about them."""
    shown = (first if first == last else f"{first} to {last}" for *_, first, last in progress.reported[:5])
    places = ", ".join(shown) + (
        f", and more up to {progress.reported[-1][3]}" if progress.reported[5:] else ""
    )
    reason = (
        f"rows have appeared among those already copied, with {progress.cursor} {places}. They were not "
        f"loaded, since lakeload cannot tell which of them the sink lacks. Copy those by hand or do "
        f"without them, then add `ignore_late_until: {progress.reported[-1][3]}` to the source, which ends "
        "this report. If rows are often this late, raise `lookback`"
    )
    return [Problem(relation.label, reason)]
