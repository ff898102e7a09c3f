"""A table as a sink."""

from typing import override

from shared.config.table_sink import TableSink
from shared.engine.driver import Scripts
from shared.engine.units import RunContext, Totals
from shared.engine.workspace import Workspace
from shared.sinks.provenance.sink import RecordingSink
from shared.sinks.table.partitions import keep_partitions
from shared.sinks.table.post_sql import run_post_sql
from shared.sinks.table.registry import TableRegistry
from shared.sinks.table.sink_table import SinkTable
from shared.sinks.table.streams import Stream
lazy from shared.sinks.table.check import check_table
lazy from shared.sinks.table.ddl import write_table_ddl
lazy from shared.sinks.table.file_target import TableFileTarget
lazy from shared.sinks.table.files.pipeline import FilePipeline
lazy from shared.sinks.table.row_target import TableRowTarget


class Table(RecordingSink):
    """Commits rows and their record in one transaction of the table's database."""

    registry = TableRegistry

    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__(workspace, name)
        self.stream = Stream(workspace, name)

    @override
    def file_target(self) -> TableFileTarget:
        return TableFileTarget(FilePipeline(self.workspace, self.stream))

    @override
    def row_target(self) -> TableRowTarget:
        return TableRowTarget(self.workspace, self.stream)

    @override
    def totals(self, run_id: str) -> Totals:
        return self.stream.totals(run_id)

    @override
    def finish(self, run: RunContext) -> None:
        run_post_sql(self.stream, run)
        keep_partitions(SinkTable(self.stream), run)  # last, so that post_sql sees every row that was loaded

    @classmethod
    @override
    def check(cls, workspace: Workspace, name: str) -> str:
        return check_table(workspace, name, _options(workspace, name))

    @classmethod
    @override
    def write_ddl(cls, workspace: Workspace, name: str, scripts: Scripts) -> None:
        if script := scripts((options := _options(workspace, name)).connection):
            write_table_ddl(script, workspace, name, options)


def _options(workspace: Workspace, name: str) -> TableSink:
    options = workspace.pipeline(name).sink
    assert isinstance(options, TableSink)
    return options
