"""A source with a cursor: each row is copied once, even one that appears behind those copied before it."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from shared.control.clock import utc_now
from shared.databases.base import Result
from shared.databases.tables import Table
from shared.errors import LakeloadError
from shared.loads.rows.cursors import MICROSECOND, Cursor, wall_clock
from shared.loads.rows.overlap import Job
from shared.loads.rows.progress import Progress, Survey, require_forwards, survey, take_aim
from shared.loads.rows.ranges import LEAST, MOST, Ranges, common, span, union, without
from shared.loads.rows.readers import Calls, Reader, open_reader
from shared.loads.rows.relation import Relation
from shared.loads.rows.source import Bound, Part, State, require_format
from shared.loads.rows.transactions import Transaction
from shared.loads.units import Duty

log = logging.getLogger("lakeload")


class CursorSource:
    def __init__(self, relation: Relation) -> None:
        self.relation, self.source = relation, relation.source
        self._last: tuple[Bound, Reader, Survey] | None = None  # spares each job of a run a new look

    def bound(self, until: datetime, duty: Duty | None = None) -> Bound:
        bound: Bound = {"until": until.isoformat(), "planned": utc_now().isoformat()}
        # A procedure can be asked only from a known value, so its first job takes the survey.
        if not self.source.takes_last_value:
            reader = open_reader(self.relation, until)
            found = survey(self.relation, reader)
            bound["survey"] = asdict(found)
            self._last = bound, reader, found
        return bound

    def reader(self, state: State | None, until: datetime | None = None) -> Reader:
        reader = open_reader(self.relation, until or utc_now())
        if isinstance(reader, Calls):
            seen = (state or {}).get("seen")
            reader.learn(LEAST if seen is None else seen)
        return reader

    def progress(self, state: State | None, cursor: Cursor) -> Progress:
        if state is None:
            start = self.source.start_from
            return Progress(cursor.name, cursor.is_time, cursor.parse(start) if start else LEAST)
        require_format(state)
        name, untyped = self.relation.name, state.get("floor") == LEAST and not state.get("spans")
        if state.get("cursor", "").casefold() != cursor.name.casefold() or (
            state["is_time"] != cursor.is_time and not untyped
        ):
            raise LakeloadError(
                f"{name} was loaded by another cursor than {cursor.name}. Say where it stands with "
                f"`lakeload state {name} --set VALUE`, or start again with `lakeload state {name} --reset`"
            )
        return replace(Progress.of(state), is_time=cursor.is_time)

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
            if found.near_top is None and progress.seen is not None:  # emptied, or gone backwards
                found = survey(self.relation, reader)
        self._last = bound, reader, found
        return reader, found

    def _probe(self, cursor: Cursor) -> int | None:
        assert self.source.probe
        with self.relation.database.transaction(read_only=True) as session:
            rows = session.query(self.source.probe)
        return cursor.position(rows[0][0]) if rows and rows[0][0] is not None else None

    def has_new_rows(self, state: State | None) -> bool:
        if self.source.probe:
            cursor = open_reader(self.relation, utc_now()).cursor
            progress, top = self.progress(state, cursor), self._probe(cursor)
            if top is not None and without(span(top, top + 1), progress.covered):
                return True
            if not progress.marks and not progress.spans:  # no row can be late
                return False
        job, _ = self._job(state, self.bound(utc_now()))
        if job.late_ranges or job.late_nulls:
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
        after = replace(before)
        if before.at != found.at:
            checked = replace(found, near_top=self._probe(cursor)) if self.source.probe else found
            require_forwards(self.relation, cursor, before, checked)
            take_aim(self.relation, reader, after, found)
        floor, limit = after.aim
        unread = without(common(found.bands, span(before.floor, limit)), before.spans)
        stop = self._stop(reader, unread)
        more = stop is not None
        if stop is None:
            stop = limit
            if limit < MOST:
                log.warning("Rows from %s on wait for a transaction that is open", cursor.text(limit))
        after.floor = max(before.floor, min(floor, stop))
        read = union(common(found.bands, span(LEAST, stop)), common(before.spans, span(stop)))
        # The stretch of deleted rows stays read while it lies behind the watermark.
        kept = common(before.spans, span(LEAST, LEAST if before.seen is None else before.seen + 1))
        after.spans = common(union(read, kept), span(after.floor))
        if found.top is not None and (unread or before.seen is None):
            top = found.top if found.top < stop else reader.nth(span(before.floor, stop), descending=True)
            if top is not None and top >= max(before.floor, before.seen or LEAST):
                after.seen, after.watermark = top, cursor.text(top)
        job = Job(self.relation, reader, before, after, common(unread, span(LEAST, stop)))
        if (before.at, before.floor, job.old_recipe) != (after.at, after.floor, job.recipe):
            job.find_late_rows()
        return job, more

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
        job, more = self._job(state, bound)
        with self._part(job, state, datetime.fromisoformat(bound["until"]), more) as part:
            yield part

    @contextmanager
    def read_again(self, state: State, reader: Reader, ranges: Ranges) -> Iterator[Part]:
        """All that is now in these ranges, which the state covers, and any late rows beside them."""
        before = self.progress(state, reader.cursor)
        job = Job(self.relation, reader, before, replace(before), ranges)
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
                before = job.before
                idle = replace(job.after, at=before.at, aim=before.aim, hidden=before.hidden) == before
                part.state, part.more = state if idle and state else job.after.stored(), more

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
        return {"cursor": self.source.cursor, "watermark": (state or {}).get("watermark")}

    def state_at(self, value: str) -> State:
        cursor = self.reader(None).cursor
        position = cursor.parse(value, last=True)
        return Progress(cursor.name, cursor.is_time, position + 1, watermark=cursor.text(position)).stored()
