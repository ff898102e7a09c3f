"""A table's part of `lakeload check`."""

from shared.common.errors import LakeloadError
from shared.config.file_source import FileSource
from shared.config.table_sink import TableSink
from shared.databases.base import Database
from shared.databases.tables import Table, TableName
from shared.engine.checks import created_database, has_no_file_yet
from shared.engine.workspace import Workspace
from shared.sinks.provenance.origin import origin_of
from shared.sinks.table import permissions
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sinks.table.permissions import sink_rights
from shared.sinks.table.schema import SchemaEvolution, TableSchema
from shared.sinks.table.streams import Stream
from shared.sources.database.source import relation_of


def check_table(workspace: Workspace, name: str, sink: TableSink) -> str:
    """Try what a pipeline's loads do in its table, and say what worked."""
    database = workspace.database(sink.connection)
    wanted = database.table_name(sink.table)
    is_new = has_no_file_yet(database)
    table = None if is_new else _described(database, wanted)
    if sink.traits.merges and not sink.key and _lacks_source_key(workspace, name):
        SchemaEvolution(database, wanted, sink).key(TableSchema(table))
    if is_new:
        return f"table {wanted} will be created"
    origin_of(workspace, name).check()
    stream = Stream(workspace, name)  # it refuses a sink at odds with another pipeline's
    if isinstance(workspace.pipeline(name).source, FileSource):
        file_pipeline = FilePipeline(workspace, stream)
        if (shape := file_pipeline.sink.shape()).table and sink.traits.merges:
            file_pipeline.evolution.key(shape)
            file_pipeline.evolution.order_by(shape)
    if sink.traits.merges:
        permissions.try_staging(database)
    if table is None:
        permissions.try_creating(database, wanted.schema, f"table {wanted}")
        return f"table {wanted} can be created"
    permissions.try_rights(database, table, sink_rights(workspace.pipeline(name)))
    return f"table {table.name} can be written"


def _described(database: Database, name: TableName) -> Table | None:
    with database.transaction(read_only=True) as session:
        return session.describe(name)


def _lacks_source_key(workspace: Workspace, name: str) -> bool:
    source = workspace.pipeline(name).source
    if isinstance(source, FileSource):
        return True
    try:
        created_database(workspace, source.connection)
        return not relation_of(workspace, name).key
    except LakeloadError:  # the source has a finding of its own
        return False
