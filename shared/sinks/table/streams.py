"""A stream is one source with one sink table. Its row holds its state, and each of its commits is counted."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from shared.common.errors import BadRow, ConfigError, LakeloadError, LostRace
from shared.common.identifiers import new_id, number_hash, text_hash, timestamp
from shared.config.table_sink import TableSink
from shared.databases.base import Session
from shared.engine.units import Totals
from shared.engine.workspace import Workspace
from shared.sinks.provenance.origin import origin_of
from shared.sinks.shrink_guard import ShrinkGuard
from shared.sinks.table.own_tables import COMMITS, REJECTS, STREAMS, own_tables, table_key

_LONGEST_RAW_TEXT = 10_000


@dataclass(frozen=True)
class StreamState:
    """Holds a stream's state as it was read, for a compare-and-swap."""

    generation: int
    state: dict[str, Any]
    table_lost: bool = False  # the table was dropped, and another stream has made a new one


def seen_rows_name(stream: str) -> str:
    """Gives the name of the records in lakeload_tables that hold a cursor's chunks."""
    return f"seen rows of {stream}"


def _debt(sink: TableSink) -> int:
    """What a commit holds in `owed` until this post_sql has run; 0 is nothing."""
    return number_hash(sink.post_sql) | 1 if sink.post_sql else 0


class Stream:
    """Reads and writes one pipeline's state, commits and rejects in its sink's database."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        pipeline = workspace.pipeline(name)
        assert isinstance(pipeline.sink, TableSink)
        origin = origin_of(workspace, name)
        self.id, self.sink, self.timezone = origin.stream, pipeline.sink, pipeline.timezone
        self.own = own_tables(workspace, self.sink.connection)
        self.database = self.own.database
        self.pipeline = name  # for messages only: a renamed pipeline keeps its stream
        self.guard = ShrinkGuard(name, self.sink.max_shrink)
        self.table = table = self.database.table_name(self.sink.table)
        # Pipelines that differ only in their pattern share a stream, but each has its own post_sql.
        self.debts_of_others = {
            _debt(other.sink)
            for other in workspace.config.loads.values()
            if isinstance(other.sink, TableSink)
            and (other.id, other.source.connection) == (pipeline.id, pipeline.source.connection)
            and other.sink.connection == self.sink.connection
            and self.database.table_name(other.sink.table).name.casefold() == table.name.casefold()
        } - {0, _debt(self.sink)}
        self.table_key = table_key(table, self.own.default_schema)
        self.description = origin.registry.own.description
        if self.sink.retain:
            self._refuse_other_retention(workspace)

    def _refuse_other_retention(self, workspace: Workspace) -> None:
        """`retain` removes rows whoever loaded them, so the shortest would overrule the others."""
        ours = (self.sink.partition_by, self.sink.retain, self.timezone)
        for name, other in workspace.config.loads.items():
            sink = other.sink
            if (
                isinstance(sink, TableSink)
                and sink.connection == self.sink.connection
                and table_key(self.database.table_name(sink.table), self.own.default_schema) == self.table_key
                and (sink.partition_by, sink.retain, other.timezone) != ours
            ):
                raise ConfigError(
                    f"sink.retain would also remove the rows that {name} loads into {self.table}; "
                    "give both pipelines the same partition_by, retain and timezone"
                )

    @cached_property
    def keys_home(self) -> tuple[str, str | None]:
        """Find the table key and schema of an upsert's keys, which stay when the sink is renamed."""
        moved = None
        if self.own.exist():
            with self.database.transaction(read_only=True) as session:
                moved = self.own.read_record(session, text_hash(self.table_key, "keys"))
        return (moved["table_key"], moved["schema"]) if moved else (self.table_key, self.own.schema)

    def read(self) -> StreamState | None:
        """Read the state, which is None before the first run."""
        if not self.own.exist():
            return None
        with self.database.transaction(read_only=True) as session:
            rows = self.own.select(session, STREAMS, "stream = ?", [self.id])
        if not rows:
            return None
        return StreamState(rows[0]["generation"], json.loads(rows[0]["state"]), bool(rows[0]["table_lost"]))

    def swap(self, session: Session, seen: StreamState | None, state: dict[str, Any]) -> None:
        """Store the state, unless it has changed since it was `seen`."""
        # Never a count from 1: a worker that read its state before a reset must not match again after it.
        values = {"generation": new_id(), "state": json.dumps(state), "recorded_at": timestamp()}
        if seen is None:
            fixed = {"stream": self.id, "table_key": self.table_key, "description": self.description}
            self.own.insert(session, STREAMS, [{**fixed, **values, "table_lost": 0}])
        elif not self.own.update(session, STREAMS, values, stream=self.id, generation=seen.generation):
            raise LostRace(f"another load moved {self.pipeline} on first")

    def record_commit(self, session: Session, run_id: str, totals: Totals, *, removed: bool = False) -> None:
        """Count a commit. It is owed post_sql if it wrote rows, or `removed` some."""
        changed = totals.rows or removed or self.sink.traits.replaces
        counts = {"file_count": totals.files, "row_count": totals.rows, "bad_rows": totals.bad_rows}
        row = {"commit_id": new_id(), "stream": self.id, "run_id": run_id, "recorded_at": timestamp()}
        self.own.insert(session, COMMITS, [{**row, **counts, "owed": _debt(self.sink) if changed else 0}])

    def record_table(self, session: Session, key: str, state: dict[str, Any]) -> None:
        """Store a record about the sink's table."""
        self.own.write_record(session, key, str(self.table), state)

    def record_rejects(
        self, session: Session, run_id: str, rejects: Sequence[tuple[str, int | None, BadRow]]
    ) -> None:
        """Store bad rows, each with its path and the id that the file's good rows carry."""
        common = {"stream": self.id, "run_id": run_id, "recorded_at": timestamp()}
        rows = [
            {
                **common,
                "reject_id": new_id(),
                "path": path,
                "rows_id": rows_id,
                "line_number": bad.line,
                "column_name": bad.column,
                "raw_text": bad.raw and bad.raw[:_LONGEST_RAW_TEXT],
                "reason": bad.reason,
            }
            for path, rows_id, bad in rejects
        ]
        self.own.insert(session, REJECTS, rows)

    def totals(self, run_id: str) -> Totals:
        """Add up a run's commits."""
        if not self.own.exist():
            return Totals()
        with self.database.transaction(read_only=True) as session:
            (sums,) = session.query(
                f"SELECT SUM(file_count), SUM(row_count), SUM(bad_rows) FROM {self.own.name(COMMITS)} "
                "WHERE run_id = ? AND stream = ?",
                [run_id, self.id],
            )
        return Totals(*(int(total or 0) for total in sums))

    def rows_that_stay(self) -> str | None:
        """Warn of the rows that an append would hold twice after a reset."""
        with self.database.transaction(read_only=True) as session:
            if session.describe(self.table) is None:
                return None
            rows = session.query(f"SELECT COUNT(*) FROM {self.database.quote(self.table)}")[0][0]
        warning = (
            f"The rows in table {self.table} ({rows:,}) stay, so any that it loaded are then there twice"
        )
        return warning if rows else None

    def require_table(self, session: Session, *, exists: bool) -> None:
        """Stop if rows that the ledger counts as loaded have gone with their table."""
        lost = f"SELECT 1 FROM {self.own.name(STREAMS)} WHERE stream = ? AND table_lost = 1"
        loaded = f"SELECT 1 FROM {self.own.name(COMMITS)} WHERE stream = ? AND row_count > 0"
        if session.query(lost if exists else self.database.first_rows(loaded, 1), [self.id]):
            raise LakeloadError(
                f"table {self.table} was dropped after {self.pipeline} had loaded rows into it. Restore it, "
                f"or run `lakeload state {self.pipeline} --reset` to load everything again"
            )

    def note_new_table(self, session: Session) -> None:
        """Keep the streams that loaded an earlier table of this name from taking the new one."""
        loaded = (
            f"SELECT stream FROM {self.own.name(STREAMS)} WHERE table_key = ? AND stream IN "
            f"(SELECT stream FROM {self.own.name(COMMITS)} WHERE row_count > 0)"
        )
        # One UPDATE would wait, on SQL Server, at the row of every stream that is loading.
        for (stream,) in session.query(loaded, [self.table_key]):
            self.own.update(session, STREAMS, {"table_lost": 1}, stream=stream)
