"""The parts that one pipeline's files pass through on their way to its table."""

from collections.abc import Sequence

from shared.common.errors import BadRow
from shared.common.identifiers import text_hash
from shared.common.version import VERSION
from shared.config.file_source import FileSource
from shared.config.table_sink import TableSink
from shared.databases.base import Session
from shared.engine.units import RunContext, Totals
from shared.engine.workspace import Workspace
from shared.sinks.table.files.ledger import TableLedger
from shared.sinks.table.files.reading import Reading
from shared.sinks.table.schema import SchemaEvolution, TableSchema
from shared.sinks.table.sink_table import SinkTable
from shared.sinks.table.streams import Stream
from shared.sources.files.change_detector import ChangeDetector
from shared.sources.files.discovery import discover
from shared.sources.files.entries import LOADS, Change
from shared.transform.extra_columns import Extras


class FilePipeline:
    """Holds the source, ledger, table and typing rules of one pipeline of files."""

    def __init__(self, workspace: Workspace, stream: Stream) -> None:
        self.workspace, self.stream, name = workspace, stream, stream.pipeline
        pipeline = workspace.pipeline(name)
        assert isinstance(pipeline.source, FileSource) and isinstance(pipeline.sink, TableSink)
        self.name, self.pipeline, self.source = name, pipeline, pipeline.source
        self.lake = workspace.lake(self.source.connection)
        self.discovery = discover(workspace, name)
        self.database = self.stream.database
        self.ledger = TableLedger(self.stream, self.discovery)
        self.sink = SinkTable(self.stream)
        self.extras = Extras(pipeline.extra_columns)
        declared = {**self.source.declared_types(), **self.extras.declared}
        self.evolution = SchemaEvolution(
            self.database, self.stream.table, pipeline.sink, declared, from_files=True
        )
        self._options = pipeline.model_dump_json(include={"source", "sink", "extra_columns"})

    def context(self, shape: TableSchema) -> str:
        """Hash what a file is tried against. When that changes, one set aside is tried again."""
        return text_hash(VERSION, self._options, shape.table)

    def path_column(self, shape: TableSchema) -> str | None:
        """Name the table's column that holds each row's path, if it has one."""
        column = self.extras.path_column and self.evolution.column(shape.table, self.extras.path_column)
        return column.name if column else None

    def detector(self, shape: TableSchema) -> ChangeDetector:
        """Make the change detector for the table as it is, or as it will be created."""
        to_be_ours, upsert = shape.table is None, self.evolution.sink.traits.merges
        return ChangeDetector(
            self.name,
            self.stream.id,
            self.source,
            self.context(shape),
            upsert=upsert,
            can_extend=not upsert,
            finds_rows_by_id=to_be_ours or shape.has_file_column,
            finds_rows_by_path=bool(self.extras.path_column if to_be_ours else self.path_column(shape)),
        )

    def reading(self, run_id: str) -> Reading:
        """Make what the files of one run share while they are read."""
        return Reading(self.source, self.evolution, self.extras, run_id)

    def guard(self, run: RunContext, change: Change) -> None:
        """Raise TooFewRows if the file's new version takes the place of too many rows."""
        if change.replaced and (content := change.after.content):
            self.stream.guard.check(run, change.replaced.row_count, content.row_count, change.file.path)

    def record(
        self,
        session: Session,
        run_id: str,
        changes: Sequence[Change],
        rejects: Sequence[tuple[Change, BadRow]],
    ) -> Totals:
        """End a transaction with its bad rows and its totals."""
        loads = [change for change in changes if change.action in LOADS]
        totals = Totals(len(loads), sum(each.row_count for each in loads), len(rejects))
        self.stream.record_rejects(
            session,
            run_id,
            [
                (each.file.path, each.after.content.rows_id if each.after.content else None, bad)
                for each, bad in rejects
            ],
        )
        removed = any(change.replaced for change in changes)
        if loads or removed:
            self.stream.record_commit(session, run_id, totals, removed=removed)
        return totals
