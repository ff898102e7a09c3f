"""A source with a cursor: each row is copied once, even one that appears behind those copied before it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from shared.common.errors import LakeloadError, ValueFreeError
from shared.control.clock import utc_now
from shared.databases.base import Result
from shared.databases.tables import Table
from shared.databases.transactions import Transaction
from shared.engine.units import IdempotencyKey, Problem
from shared.sources.database import late_rows
from shared.sources.database.chunks import SinkMemory
from shared.sources.database.cursors import MICROSECOND, Cursor, wall_clock
from shared.sources.database.job import Job
from shared.sources.database.progress import NEWEST_IDS, Progress, Survey, survey, take_aim
from shared.sources.database.ranges import LEAST, MOST, Ranges, common, span, union, without
from shared.sources.database.readers import Calls, Reader, open_reader
from shared.sources.database.relation import Relation
from shared.sources.database.source import Bound, Part, State, require_format

log = logging.getLogger("lakeload")


class CursorSource:
    """Reads the rows that a stored state does not cover yet, by a cursor column, late rows included."""

    def __init__(self, relation: Relation, sink: SinkMemory) -> None:
        self.relation, self.source, self.sink = relation, relation.source, sink
        self._last: tuple[Bound, Reader, Survey] | None = None  # spares each job of a run a new look

    def bound(self, until: datetime, idempotency_key: IdempotencyKey | None = None) -> Bound:
        """Fixes where a run stops, by surveying the source now."""
        bound: Bound = {"until": until.isoformat(), "planned": utc_now().isoformat()}
        # A procedure can be asked only from a known value, so its first job takes the survey.
        if not self.source.takes_last_value:
            reader = open_reader(self.relation, until)
            found = survey(self.relation, reader)
            bound["survey"] = asdict(found)
            self._last = bound, reader, found
        return bound

    def reader(self, state: State | None, until: datetime | None = None) -> Reader:
        """Opens a reader of the source. That of a procedure learns its columns from the last value."""
        reader = open_reader(self.relation, until or utc_now())
        if isinstance(reader, Calls):
            seen = (state or {}).get("seen")
            reader.learn(LEAST if seen is None else seen)
        return reader

    def progress(self, state: State | None, cursor: Cursor) -> Progress:
        """Loads a stored state, or starts one. Refuses a state that another cursor made."""
        first = cursor.parse(self.source.start_from) if self.source.start_from else LEAST
        # A state without a cursor is of a full load, whose rows only an upsert can take again.
        if state is None or ("cursor" not in state and self.relation.upserts):
            return Progress(cursor.name, cursor.is_time, first, start=first)
        require_format(state)
        name = self.relation.name
        progress = Progress.of(state) if "cursor" in state else Progress("", False, LEAST)
        untyped = progress.floor == LEAST and not progress.spans
        if progress.cursor.casefold() != cursor.name.casefold() or (
            progress.is_time != cursor.is_time and not untyped
        ):
            raise ValueFreeError(
                f"{name} was not loaded by the cursor {cursor.name}. Say where it stands with "
                f"`lakeload state {name} --set VALUE`, or start again with `lakeload state {name} --reset`"
            )
        start = min(first, progress.floor) if progress.start is None else progress.start
        return replace(progress, is_time=cursor.is_time, start=start)

    def _look(self, state: State | None, bound: Bound) -> tuple[Reader, Survey]:
        last, at = self._last, (state or {}).get("at") or LEAST
        if last and last[0]["planned"] == bound["planned"] and last[2].at >= at:
            return last[1:]
        reader = self.reader(state, datetime.fromisoformat(bound["until"]))
        if (given := bound.get("survey")) and given["at"] >= at:
            transactions = [Transaction(*each) for each in given["transactions"]]
            found = Survey(**{**given, "transactions": transactions})
        else:  # also where a later run has been here, and knows of rows that this one's survey does not
            progress = self.progress(state, reader.cursor)
            start = min(progress.floor, MOST if progress.seen is None else progress.seen)
            found = survey(self.relation, reader, start if isinstance(reader, Calls) else LEAST)
            for earlier in (max(start - NEWEST_IDS, LEAST), LEAST):
                if found.near_top is None and progress.seen is not None:  # its newest rows were deleted
                    found = survey(self.relation, reader, earlier)
        self._last = bound, reader, found
        return reader, found

    def _probe(self, cursor: Cursor) -> int | None:
        assert self.source.probe
        with self.relation.database.transaction(read_only=True) as session:
            rows = session.query(self.source.probe)
        return cursor.position(rows[0][0]) if rows and rows[0][0] is not None else None

    def has_new_rows(self, state: State | None) -> bool:
        """Tells whether a run would copy a new or a late row, asking the `probe` first if there is one."""
        if self.source.probe:
            cursor = open_reader(self.relation, utc_now()).cursor
            progress, top = self.progress(state, cursor), self._probe(cursor)
            if top is not None and without(span(top, top + 1), progress.covered):
                return True
            if not progress.marks and not progress.spans:  # no row can be late
                return False
        job, _ = self._job(state, self.bound(utc_now()))
        if len(job.late):
            return True
        with job.reader.rows(
            job.whole if self.source.takes_last_value else [], nulls=job.whole_nulls
        ) as rows:
            if any(len(batch) for batch in rows.batches):
                return True
        return not self.source.takes_last_value and job.reader.nth(job.whole) is not None

    def _job(self, state: State | None, bound: Bound) -> tuple[Job, bool]:
        """The next job, and whether another follows it."""
        reader, found = self._look(state, bound)
        before, cursor = self.progress(state, reader.cursor), reader.cursor
        is_new_look = before.at != found.at
        top = self._probe(cursor) if is_new_look and self.source.probe else found.near_top
        fallen_to = (
            top
            if is_new_look and not cursor.is_time and top is not None and top < (before.seen or top)
            else None
        )
        if fallen_to is not None and fallen_to + 1 < before.floor:
            before = self._gone_back(cursor, before, fallen_to, is_final=found.final)
        after = replace(before)
        if is_new_look:
            take_aim(self.relation, reader, after, found)
        floor, limit = after.aim
        unread = without(common(found.bands, span(before.floor, limit)), before.spans)
        stop = self._stop(reader, unread)
        more = stop is not None
        if stop is None:
            stop = limit
            if limit < MOST:
                log.warning("The newest rows of %s wait for a transaction that is open", self.relation.name)
        after.floor = max(before.floor, min(floor, stop))
        read = union(common(found.bands, span(LEAST, stop)), common(before.spans, span(stop)))
        # The stretch of deleted rows stays read while it lies behind the watermark.
        kept = common(before.spans, span(LEAST, LEAST if before.seen is None else before.seen + 1))
        after.spans = common(union(read, kept), span(after.floor))
        if found.top is not None and (unread or before.seen is None):
            top = found.top if found.top < stop else reader.nth(span(before.floor, stop), descending=True)
            if top is not None and top >= max(before.floor, before.seen or LEAST):
                after.seen, after.watermark = top, cursor.text(top)
        job = Job(self.relation, reader, self.sink, before, after, common(unread, span(LEAST, stop)))
        if before.counted_from is None and found.top is not None and not found.final:
            after.counted_from = max(before.floor, floor - late_rows.WEEK if cursor.is_time else floor)
            late_rows.note_comparison(after)
        elif late_rows.is_due(before):
            job.compare_counts()
        must_look = (
            is_new_look or before.released or before.floor != after.floor or job.old_recipe != job.recipe
        )
        if must_look and job.find_late_rows() and not cursor.is_time:
            self._ids_are_reused(job, fallen_to)
        if ignored := self.source.ignore_late_until:
            after.reported = [
                each for each in after.reported if each[1] > cursor.parse(ignored, last=True) + 1
            ]
        return job, more

    def _gone_back(self, cursor: Cursor, before: Progress, top: int, *, is_final: bool) -> Progress:
        """Reopens the ids above the source's greatest, which lies below the floor."""
        assert before.seen is not None and before.start is not None
        if before.seen - top <= NEWEST_IDS and not is_final:
            floor = max(top + 1, before.start)
            spans = union(before.spans, span(floor, before.floor))
            return replace(before, floor=floor, spans=spans, marks=[], aim=[])
        if not self.relation.upserts:
            raise self._backwards(cursor, top, before.seen)
        return Progress(cursor.name, False, before.start, start=before.start)

    def _ids_are_reused(self, job: Job, fallen_to: int | None) -> None:
        """None of the newest rows is as it was copied, so older ones may have been replaced too."""
        before = job.before
        assert before.start is not None
        if self.relation.upserts:
            job.whole = union(job.whole, span(before.start, before.floor))
        elif fallen_to is not None and before.seen is not None and not len(job.late):
            raise self._backwards(job.cursor, fallen_to, before.seen)

    def _backwards(self, cursor: Cursor, top: int, seen: int) -> LakeloadError:
        return LakeloadError(
            f"cursor {cursor.name} has gone backwards: {self.relation.label} ends at {cursor.text(top)}, but "
            f"{cursor.text(seen)} was copied. If the source was restored or reseeded, use mode: upsert, or "
            f"run `lakeload state {self.relation.name} --set VALUE` with the last value whose row was copied"
        )

    def _stop(self, reader: Reader, unread: Ranges) -> int | None:
        """Where a cap ends the job. It counts from the first row, so an empty stretch costs nothing."""
        most, window = self.source.max_rows, self.source.window
        if window and not reader.cursor.is_time:
            raise LakeloadError(f"source.window needs a time, and {reader.cursor.name} is not; use max_rows")
        if not (most or window) or (first := reader.nth(unread)) is None:
            return None
        stop = first + window // MICROSECOND if window else MOST
        if most and (beyond := reader.nth(common(unread, span(first, stop)), most)) is not None:
            stop = max(beyond, first + 1)
        return stop if stop < unread[-1][1] else None

    @contextmanager
    def read(self, state: State | None, bound: Bound) -> Iterator[Part]:
        """Reads the next job's rows: new ones up to the bound or a cap, and any late ones."""
        job, more = self._job(state, bound)
        with self._part(job, state, datetime.fromisoformat(bound["until"]), more) as part:
            yield part

    @contextmanager
    def read_again(self, state: State, reader: Reader, ranges: Ranges) -> Iterator[Part]:
        """Reads all that is now in these ranges, which the state covers, and any late rows beside them."""
        before = self.progress(state, reader.cursor)
        reported = [each for each in before.reported if without([each[:2]], ranges)]
        job = Job(self.relation, reader, self.sink, before, replace(before, reported=reported), ranges)
        job.find_late_rows()
        with self._part(job, state, utc_now(), more=False) as part:
            yield part

    @contextmanager
    def _part(self, job: Job, state: State | None, until: datetime, more: bool) -> Iterator[Part]:
        (ranges, nulls), reader = job.wanted, job.reader
        with ExitStack() as stack:
            result = Result((), iter(()))
            if ranges or nulls:
                result = stack.enter_context(reader.rows(ranges, nulls=nulls))
            chosen = self.relation.chosen(Table(reader.table.name, result.columns)) if result.columns else ()

            def batches() -> Iterator[pa.RecordBatch]:
                for batch in job.pick(result.batches):
                    yield batch.select([column.name for column in chosen])
                before = self.progress(state, reader.cursor)
                idle = replace(job.after, at=before.at, aim=before.aim, hidden=before.hidden) == before
                part.state, part.more = state if idle and state else job.after.stored(), more
                part.chunks = job.new_chunks

            part = Part(chosen, batches(), *self._window(job, until))
            yield part

    def _window(self, job: Job, until: datetime) -> tuple[datetime, datetime]:
        cursor, seen = job.reader.cursor, job.after.seen
        if not cursor.is_time or seen is None or not job.whole:
            return until, until
        first = job.reader.nth(job.whole) if self.source.window else job.before.seen
        zone = UTC if cursor.text(seen).endswith("+00:00") else cursor.zone
        start, end = (wall_clock(each).replace(tzinfo=zone) for each in (first or seen, seen))
        return min(start, end), end

    def describe_state(self, state: State | None) -> dict[str, Any]:
        """Gives the cursor's name and its watermark, for people."""
        return {"cursor": self.source.cursor, "watermark": (state or {}).get("watermark")}

    def problems(self, state: State | None) -> list[Problem]:
        """Lists the late rows that were found and could not be loaded."""
        return (
            late_rows.problems(self.relation, Progress.of(state)) if state and state.get("reported") else []
        )

    def state_at(self, value: str) -> State:
        """Makes the state in which all rows up to this cursor value, itself included, count as copied."""
        cursor = self.reader(None).cursor
        position = cursor.parse(value, last=True)
        floor = position + 1
        return Progress(
            cursor.name, cursor.is_time, floor, watermark=cursor.text(position), start=floor
        ).stored()
