"""Rows from a database into a table: each job's rows and the source's state commit together."""

import itertools
import json
from collections.abc import Callable
from typing import override

from shared.common.errors import DuplicateKey, LakeloadError
from shared.databases.base import Session
from shared.drivers.sink import RowTarget
from shared.engine.audit import Audit
from shared.engine.units import Outcome, RunContext, Totals
from shared.engine.workspace import Workspace
from shared.sinks.table.cursor_memory import TableMemory
from shared.sinks.table.own_tables import COMMITS, STREAMS
from shared.sinks.table.row_typing import RowTyping
from shared.sinks.table.sink_table import SinkTable
from shared.sinks.table.streams import Stream, StreamState
from shared.sinks.table.writer import TableWriter
from shared.sources.database.cursor_source import CursorSource
from shared.sources.database.ranges import common
from shared.sources.database.relation import Relation
from shared.sources.database.source import Bound, Part, RowSource, State
lazy from shared.sinks.table.backfill import asked_range, removal
lazy from shared.sinks.table.verify.rows import check_rows_in_table
lazy from shared.verify.database_source import DatabaseSide


class TableRowTarget(RowTarget):
    """Commits a job's rows with the state in lakeload_streams."""

    memory: TableMemory
    can_backfill = True

    def __init__(self, workspace: Workspace, stream: Stream) -> None:
        self.workspace, self.stream, self.sink = workspace, stream, SinkTable(stream)
        self.memory = TableMemory(self.sink)

    @override
    def load(self, source: RowSource, bound: Bound, run: RunContext) -> Outcome:
        self.stream.own.ensure()
        seen = self.stream.read()
        with source.read((seen and seen.state) or None, bound) as part:
            return Outcome(self.commit(source.relation, part, seen, run), part.more)

    def commit(
        self,
        relation: Relation,
        part: Part,
        seen: StreamState | None,
        run: RunContext,
        make_way: Callable[[Session], Callable[[int], None]] | None = None,
    ) -> Totals:
        """Commit a part. `make_way` removes rows first, and gives what checks how many were then written."""
        stream, database = self.stream, self.stream.database
        first = list(itertools.islice(part.batches, 1))
        replaces = stream.sink.traits.replaces
        if not part.columns or not (first or replaces or make_way or not (seen and seen.state)):
            self._note(part, seen)
            return Totals()
        fitting = RowTyping(relation, self.sink, part.columns, run.run_id)
        writer = TableWriter(self.sink, fitting.evolution, fitting.shape)
        with database.transaction() as session:
            writer.begin(session)
            # Claimed first, so that a rival waits here and then gives way before it has written a row.
            stream.swap(session, seen, seen.state if seen else {})
            writer.clear(session)
            check = make_way and make_way(session)
            batches = fitting.typed(run.watching(itertools.chain(first, part.batches)))
            try:
                totals = Totals(rows=writer.write(session, batches))
            except DuplicateKey as error:
                fix = (
                    "" if writer.merge else "; to update the rows that it has, set the sink's mode to upsert"
                )
                raise LakeloadError(f"table {stream.table} refused a row: {error}{fix}") from None
            writer.guard(run, totals.rows)
            if check:
                check(totals.rows)
            stream.own.update(session, STREAMS, {"state": json.dumps(part.state)}, stream=stream.id)
            self.memory.write(session, seen.state if seen else None, part.state, part.chunks)
            stream.record_commit(session, run.run_id, totals)
        return totals

    def _note(self, part: Part, seen: StreamState | None) -> None:
        self.sink.shape()  # an idle run, too, tells of a table that was dropped
        if part.state != (seen.state if seen else {}):
            with self.stream.database.transaction() as session:
                self.stream.swap(session, seen, part.state)
                self.memory.write(session, seen.state if seen else None, part.state, part.chunks)

    @override
    def set_state(self, state: State | None) -> None:
        stream = self.stream
        stream.own.ensure()
        seen = stream.read()
        with stream.database.transaction() as session:
            stream.swap(session, seen, state or {})
            self.memory.write(session, seen.state if seen else None, state, {})
            if state is None:  # so that a table which was dropped is made again
                stream.own.update(session, STREAMS, {"table_lost": 0}, stream=stream.id)
                session.execute(f"DELETE FROM {stream.own.name(COMMITS)} WHERE stream = ?", [stream.id])

    @override
    def verify(self, source: DatabaseSide, audit: Audit) -> None:
        check_rows_in_table(self.workspace, self.memory, source, audit)

    @override
    def rows_that_stay(self) -> str | None:
        return self.stream.rows_that_stay()

    @override
    def describe_backfill(self) -> str:
        if self.stream.sink.traits.merges:
            return f"They are merged into table {self.stream.table}."
        return f"The rows of that range in table {self.stream.table} are deleted, in the same transaction."

    @override
    def backfill(self, source: RowSource, start: str | None, end: str | None, run: RunContext) -> Totals:
        assert isinstance(source, CursorSource)
        if not ((seen := self.stream.read()) and seen.state):
            raise LakeloadError(f"{self.stream.pipeline} has loaded nothing yet; run it first")
        reader = source.reader(seen.state)
        covered = source.progress(seen.state, reader.cursor).covered
        ranges = common(asked_range(reader.cursor, start, end), covered)  # the next run brings the rest
        make_way = None if self.stream.sink.traits.merges else removal(self.memory, reader.cursor, ranges)
        with source.read_again(seen.state, reader, ranges) as part:
            return self.commit(source.relation, part, seen, run, make_way)
