"""A table sink's records of its streams, which are kept in lakeload_tables."""

import copy
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import override

from shared.common.identifiers import text_hash
from shared.config.database_source import DatabaseSource
from shared.config.table_sink import TableSink
from shared.config.timezones import zone
from shared.databases.base import Session
from shared.databases.tables import Table
from shared.engine.workspace import Workspace
from shared.sinks.provenance.registry import Progress, Registry, StreamRecord
from shared.sinks.table.own_tables import (
    COMMITS,
    FILE_COLUMN,
    FILES,
    HISTORY,
    REJECTS,
    STREAMS,
    TABLES,
    OwnTables,
    own_tables,
    table_key,
)
lazy from shared.sinks.table.streams import seen_rows_name
lazy from shared.sources.database.cursors import Cursor
lazy from shared.sources.database.ranges import span

_RECORD = "a stream's origin"  # in the column `name`


class TableRegistry(Registry):
    """Answers for a table sink."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__(workspace, name)
        assert isinstance(self.pipeline.sink, TableSink)
        self.sink, self.ledger = self.pipeline.sink, own_tables(workspace, self.pipeline.sink.connection)
        self.database = self.ledger.database
        self.table = self.database.table_name(self.sink.table)
        place = table_key(self.table, self.ledger.default_schema)
        whole = text_hash(self.source, place, self.pipeline.id or "")
        self.own = self._describe(whole, place, f"{self.source} to {self.table}")
        self.label = f"table {self.table}"
        self.location = f"{self.database.identity} {self.ledger.schema or self.ledger.default_schema}"

    @override
    def get(self, identity: str) -> StreamRecord | None:
        if not self.ledger.exist():
            return None
        with self.database.transaction(read_only=True) as session:
            if stored := self.ledger.read_record(session, text_hash("origin", identity)):
                return StreamRecord.of(stored)
            return next(iter(self._unrecorded(session, self.ledger, "stream = ?", identity)), None)

    @override
    def records(self) -> list[StreamRecord]:
        return self._records(self.ledger) if self.ledger.exist() else []

    def _records(self, ledger: OwnTables) -> list[StreamRecord]:
        with self.database.transaction(read_only=True) as session:
            rows = ledger.select(session, TABLES, "name = ?", [_RECORD])
            saved = [StreamRecord.of(json.loads(row["state"])) for row in rows]
            known = {each.stream for each in saved}
            older = self._unrecorded(session, ledger, "stream <> ?", "")
        return saved + [each for each in older if each.stream not in known]

    @staticmethod
    def _unrecorded(session: Session, ledger: OwnTables, condition: str, value: str) -> list[StreamRecord]:
        select = f"SELECT stream, table_key, description FROM {ledger.name(STREAMS)} WHERE {condition}"
        return [
            StreamRecord(id, id, id, description.rpartition(" to ")[0], place, description, is_saved=False)
            for id, place, description in session.query(select, [value])
        ]

    @override
    def records_elsewhere(self) -> list[StreamRecord]:
        table = self._described()
        places = {self.own.place, table_key(table.name if table else self.table, self.ledger.default_schema)}
        return [
            replace(record, ledger_schema=schema or "main")
            for schema in self.database.schemas_with(STREAMS.name)
            if (schema or "main") != self._home
            for record in self._records(self._ledger_in(schema or "main"))
            if record.place in places
        ]

    @cached_property
    def _home(self) -> str | None:
        """The schema of this connection's ledger, which a search path may find outside the default one."""
        with self.database.transaction(read_only=True) as session:
            found = session.describe(self.ledger.table(STREAMS).name)
        return self.ledger.schema or (found and found.name.schema) or self.ledger.default_schema

    def _ledger_in(self, schema: str | None) -> OwnTables:
        if schema is None:
            return self.ledger
        database = copy.copy(self.database)
        database.ledger_schema = schema
        return OwnTables(database)

    @override
    def progress(self, record: StreamRecord) -> Progress:
        ledger, stream = self._ledger_in(record.ledger_schema), [record.stream]
        with self.database.transaction(read_only=True) as session:
            ((rows, last),) = session.query(
                f"SELECT SUM(row_count), MAX(recorded_at) FROM {ledger.name(COMMITS)} WHERE stream = ?",
                stream,
            )
            found = ledger.select(session, STREAMS, "stream = ?", stream)
        state = json.loads(found[0]["state"]) if found else {}
        return Progress(
            int(rows or 0), last and datetime.fromisoformat(last), state if "format" in state else None
        )

    @override
    def loaded_paths(self, record: StreamRecord) -> Iterable[str]:
        select = f"SELECT path FROM {self.ledger.name(FILES)} WHERE stream = ? AND row_count > 0"
        with self.database.transaction(read_only=True) as session:
            return [path for (path,) in session.query(select, [record.stream])]

    def _described(self) -> Table | None:
        with self.database.transaction(read_only=True) as session:
            return session.describe(self.table)

    @override
    def has_rows(self) -> bool:
        with self.database.transaction(read_only=True) as session:
            table = session.describe(self.table)
            # A staging table is empty because post_sql has moved its rows on.
            return table is not None and (self.sink.post_sql is not None or session.holds(table.name))

    @override
    def has_other_rows(self, known: Sequence[StreamRecord]) -> bool:
        if (table := self._described()) is None:
            return False
        # The table first: whatever commits in between then only adds to what is known.
        with self.database.transaction(read_only=True) as session:
            if not known:
                return session.holds(table.name)
            select = f"SELECT COUNT(*) FROM {self.database.quote(table.name)}"
            rows = session.query(select)[0][0]
        return rows > sum(self.progress(each).rows for each in known)

    @override
    def is_cut_over(self, *, alone: bool) -> bool:
        source, table = self.pipeline.source, self._described()
        if not alone or table is None:
            return True
        with self.database.transaction(read_only=True) as session:
            if not isinstance(source, DatabaseSource):
                # With our column filled, the rows are from a ledger that is lost, and start_from is old.
                return not (
                    table.column(FILE_COLUMN) and session.holds(table.name, f"{FILE_COLUMN} IS NOT NULL")
                )
            if not (column := table.column(source.cursor or "")) or not source.start_from:
                return not source.takes_last_value  # which needs a start_from in any case
            cursor = Cursor.of(column, self.database, zone(self.pipeline.timezone))
            later, parameters = cursor.condition(self.database, span(cursor.parse(source.start_from)))
            return not session.holds(table.name, later, parameters)

    @override
    def save(self, records: Sequence[StreamRecord], carried: StreamRecord | None) -> None:
        self.ledger.ensure()
        with self.database.transaction() as session:
            if carried and carried.ledger_schema:
                self._move_here(session, carried)
            if carried:
                self._take_over(session, carried)
            for record in sorted(records, key=lambda each: each.identity):
                self._ledger_in(record.ledger_schema).write_record(
                    session, text_hash("origin", record.identity), _RECORD, record.stored()
                )

    def _move_here(self, session: Session, carried: StreamRecord) -> None:
        """Nothing stays behind, since going back to that ledger would load again all that came since."""
        theirs = self._ledger_in(carried.ledger_schema)
        # An update, so that a second worker waits, and then finds that the stream has been moved.
        is_there = theirs.update(session, STREAMS, {"table_key": carried.place}, stream=carried.stream)
        owned = [(each, "stream", carried.stream) for each in (STREAMS, FILES, HISTORY, COMMITS, REJECTS)]
        for definition, column, value in [*owned, (TABLES, "name", seen_rows_name(carried.stream))]:
            names, rows = list(definition.columns), f"FROM {theirs.name(definition)} WHERE {column} = ?"
            target = f"{self.ledger.name(definition)} ({', '.join(names)})"
            if is_there:  # this ledger may have an outdated stream of the same id
                session.execute(f"DELETE FROM {self.ledger.name(definition)} WHERE {column} = ?", [value])
            session.execute(f"INSERT INTO {target} SELECT {', '.join(names)} {rows}", [value])
            session.execute(f"DELETE {rows}", [value])
        theirs.write_record(
            session, text_hash("origin", carried.identity), _RECORD, carried.vacated().stored()
        )

    def _take_over(self, session: Session, carried: StreamRecord) -> None:
        ledger, theirs, place = self.ledger, self._ledger_in(carried.ledger_schema), self.own.place
        ledger.update(
            session, STREAMS, {"table_key": place, "description": self.own.description}, stream=carried.stream
        )
        if carried.place == place and theirs is ledger:
            return
        ledger.update(session, STREAMS, {"table_lost": 0}, stream=carried.stream)
        # What is known of the table goes with it: its columns, `retain`, and where an upsert's keys are.
        keys = {"table_key": carried.place, "schema": theirs.schema}
        for old, new, default in [
            (carried.place, place, None),
            (text_hash(carried.place, "retain"), text_hash(place, "retain"), None),
            (text_hash(carried.place, "keys"), text_hash(place, "keys"), keys),
        ]:
            if state := theirs.read_record(session, old) or default:
                ledger.write_record(session, new, str(self.table), state)
