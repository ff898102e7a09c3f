"""Reads and changes a sink table's schema in its database."""

from dataclasses import replace

from shared.common.errors import LakeloadError, LostRace
from shared.databases.base import Session
from shared.databases.partitions import partitions_of
from shared.databases.tables import Table
from shared.sinks.table.own_tables import FILE_COLUMN
from shared.sinks.table.periods import Periods
from shared.sinks.table.schema import TableSchema
from shared.sinks.table.streams import Stream


class SinkTable:
    """Creates, describes, alters and locks a stream's table."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.own = stream.own
        self.database = stream.database

    def shape(self) -> TableSchema:
        """Describe the table as it is now. Stops the run if it was dropped with loaded rows in it."""
        recorded = self.own.exist()
        with self.database.transaction(read_only=True) as session:
            table = session.describe(self.stream.table)
            if not recorded:
                return TableSchema(table)
            try:
                self.stream.require_table(session, exists=table is not None)
            except LakeloadError:
                # Another load may have made the table and committed between those two reads.
                if table is not None or (table := session.describe(self.stream.table)) is None:
                    raise
            return self._schema(session, table)

    def _schema(self, session: Session, table: Table | None) -> TableSchema:
        state = self.own.read_record(session, self.stream.table_key) if table else None
        if not table or not state:
            return TableSchema(table)
        if state["file_column"] and table.column(FILE_COLUMN) is None:
            return TableSchema(table)  # the user has put a table of their own in the place of ours
        present = {column.name for column in table.columns}
        ours, unsettled = (frozenset(present.intersection(state[name])) for name in ("ours", "unsettled"))
        return TableSchema(table, state["created"], ours, unsettled, partitioned_by=state["partitioned_by"])

    def lock(self, session: Session) -> None:
        """Take the table's lock until the transaction ends."""
        session.lock(f"lakeload {self.stream.table_key}")

    def alter(self, before: TableSchema, after: TableSchema) -> TableSchema:
        """Change the table, in a transaction before the load's, and return it as the database now has it."""
        if before.table == after.table and before.ours == after.ours:
            return after
        assert after.table is not None
        with self.database.transaction() as session:
            self.lock(session)
            self._expect(before, self._schema(session, session.describe(self.stream.table)))
            # First, because on MySQL the DDL commits it.
            self._record(session, replace(after, unsettled=after.unsettled | after.settling), before)
            if before.table is None:
                self.stream.note_new_table(session)
                self._create(session, after)
            elif self._layout_changes(before, after.table) and not session.holds(before.table.name):
                session.execute(f"DROP TABLE {self.database.quote(before.table.name)}")
                self._create(session, after)
            else:
                self._change_columns(session, before, after.table)
            return replace(after, table=session.describe(self.stream.table))

    def _create(self, session: Session, schema: TableSchema) -> None:
        assert schema.table is not None
        if schema.partitioned_by and self.stream.sink.partition_by:
            column = schema.table.column(schema.partitioned_by)
            assert column is not None
            bounds = Periods(self.stream.sink, self.stream.timezone, column).first_bounds
            partitions_of(session, schema.table, column).create(bounds)
            return
        for statement in self.database.create_table_sql(schema.table):
            session.execute(statement)

    @staticmethod
    def _layout_changes(before: TableSchema, after: Table) -> bool:
        assert before.table is not None
        fixed = filter(None, [*before.table.key, before.partitioned_by])
        return any(before.table.column(name) != after.column(name) for name in fixed)

    def _change_columns(self, session: Session, before: TableSchema, after: Table) -> None:
        assert before.table is not None
        existing = {column.name: column for column in before.table.columns}
        for column in after.columns:
            if column.name not in existing:
                session.execute(self.database.add_column_sql(after.name, column))
            elif column.type != existing[column.name].type:
                # Someone may have filled a waiting column by hand.
                filled = f"{self.database.quote(column.name)} IS NOT NULL"
                empty = column.name in before.unsettled and not session.holds(after.name, filled)
                if empty or column.name not in before.unsettled:
                    session.retype_column(after.name, column, empty=empty)

    def _record(self, session: Session, schema: TableSchema, present: TableSchema) -> None:
        # A column that an ALTER has yet to add cannot be the sign that the table is ours.
        marked = schema.has_file_column if present.table is None else present.has_file_column
        state = {
            "created": schema.created,
            "file_column": schema.created and marked,
            "ours": sorted(schema.ours),
            "unsettled": sorted(schema.unsettled),
            "partitioned_by": schema.partitioned_by,
        }
        self.stream.record_table(session, self.stream.table_key, state)

    def pin(self, session: Session, schema: TableSchema, *, alone: bool) -> None:
        """Begin a load whose rows were typed for `schema`. One that fixes types goes `alone` too."""
        if alone or schema.settling:
            self.lock(session)
        table = session.pin(self.stream.table)
        if table != schema.table:
            raise LostRace(f"table {self.stream.table} changed during the load")
        if schema.settling:
            self._expect(schema, self._schema(session, table))
            self._record(session, schema, schema)

    def _expect(self, expected: TableSchema, found: TableSchema) -> None:
        if (found.table, found.unsettled) != (expected.table, expected.unsettled | expected.settling):
            raise LostRace(f"another load changed table {self.stream.table} first")
