"""Rows from a database into a table: each job's rows and the source's state commit together."""

import itertools
import json
from collections.abc import Callable

from shared.common.errors import DuplicateKey, LakeloadError
from shared.databases.base import Session
from shared.databases.tables import Table
from shared.engine.units import Outcome, Problem, RunContext, Totals, Unit
from shared.engine.workspace import Workspace
from shared.sinks.table.cursor_memory import TableMemory
from shared.sinks.table.deletes import delete_all
from shared.sinks.table.own_tables import COMMITS, STREAMS
from shared.sinks.table.post_sql import finish_table
from shared.sinks.table.row_typing import RowTyping
from shared.sinks.table.sink_table import SinkTable
from shared.sinks.table.streams import Stream, StreamState
from shared.sinks.table.writer import TableWriter
from shared.sources.database.cursors import Cursor
from shared.sources.database.source import Part, State, open_row_source
lazy from shared.sinks.table.backfill import backfill


class RowLoader:
    parallel = 1

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.stream = Stream(workspace, name)
        self.sink = SinkTable(self.stream)
        self.memory = TableMemory(self.sink)
        self.source = open_row_source(workspace, name, self.memory)
        self.relation = self.source.relation

    def plan(self, run: RunContext) -> list[Unit]:
        description = f"rows of {self.relation.label}"
        if run.dry_run:
            state = self.state()
            if not self.source.has_new_rows(state) and not self.stream.sink.traits.replaces:
                return []
            watermark = self.source.describe_state(state)["watermark"]
            description += f" after {watermark}" if watermark else ""
        return [Unit(description, {"bound": self.source.bound(run.until, run.duty)})]

    def load(self, unit: Unit, run: RunContext) -> Outcome:
        if "backfill" in unit.work:
            start, end = unit.work["backfill"]
            return Outcome(self.backfill(start, end, run))
        self.stream.own.ensure()
        seen = self.stream.read()
        with self.source.read((seen and seen.state) or None, unit.work["bound"]) as part:
            return Outcome(self.commit(part, seen, run), part.more)

    def commit(
        self,
        part: Part,
        seen: StreamState | None,
        run: RunContext,
        make_way: Callable[[Session], Callable[[int], None]] | None = None,
    ) -> Totals:
        """`make_way` removes rows beforehand, and gives what checks the number that were then written."""
        stream, database = self.stream, self.stream.database
        first = list(itertools.islice(part.batches, 1))
        replaces = stream.sink.traits.replaces
        if not part.columns or not (first or replaces or make_way or not (seen and seen.state)):
            self._note(part, seen)
            return Totals()
        fitting = RowTyping(self.relation, self.sink, part.columns, run.run_id)
        writer = TableWriter(self.sink, fitting.evolution, fitting.shape)
        with database.transaction() as session:
            writer.begin(session)
            # Claimed first, so that a rival waits here and then gives way before it has written a row.
            stream.swap(session, seen, seen.state if seen else {})
            removed = delete_all(session, writer.table) if replaces else 0
            check = make_way and make_way(session)
            batches = fitting.typed(run.watching(itertools.chain(first, part.batches)))
            try:
                totals = Totals(rows=writer.write(session, batches))
            except DuplicateKey as error:
                fix = (
                    "" if writer.merge else "; to update the rows that it has, set the sink's mode to upsert"
                )
                raise LakeloadError(f"table {stream.table} refused a row: {error}{fix}") from None
            stream.guard.check(run, removed, totals.rows)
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

    def finish(self, run: RunContext) -> list[Problem]:
        finish_table(self.sink, run)
        return self.source.problems(self.state())

    def totals(self, run_id: str) -> Totals:
        return self.stream.totals(run_id)

    def state(self) -> State | None:
        return self.memory.state()

    def set_state(self, state: State | None) -> None:
        """None resets: the next run copies everything. The table's rows stay."""
        stream = self.stream
        stream.own.ensure()
        seen = stream.read()
        with stream.database.transaction() as session:
            stream.swap(session, seen, state or {})
            self.memory.write(session, seen.state if seen else None, state, {})
            if state is None:  # so that a table which was dropped is made again
                stream.own.update(session, STREAMS, {"table_lost": 0}, stream=stream.id)
                session.execute(f"DELETE FROM {stream.own.name(COMMITS)} WHERE stream = ?", [stream.id])

    def backfill(self, start: str | None, end: str | None, run: RunContext) -> Totals:
        """Load again the rows whose cursor is from `start` to `end`, both included."""
        return backfill(self, start, end, run)

    def copy_of(self, cursor: Cursor, table: Table) -> Cursor | None:
        """The table's column for the cursor, if its values have the same positions."""
        return self.memory.copy_of(cursor, table)

    def shares_table(self) -> bool:
        return self.memory.shares_table()
