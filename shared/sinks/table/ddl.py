"""A table's part of `lakeload ddl`."""

from shared.common.errors import LakeloadError
from shared.common.redaction import describe_error
from shared.config.file_source import FileSource
from shared.config.table_sink import TableSink
from shared.databases.ddl_script import Script
from shared.drivers.rows import open_row_source
from shared.engine.workspace import Workspace
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sinks.table.infer_table import SAMPLED, infer_from_files, infer_from_rows
from shared.sinks.table.modes.upsert import Merge
from shared.sinks.table.own_tables import FILE_COLUMN
from shared.sinks.table.permissions import ALL_RIGHTS, sink_rights
from shared.sinks.table.schema import TableSchema
from shared.sinks.table.streams import Stream


def write_table_ddl(script: Script, workspace: Workspace, name: str, sink: TableSink) -> None:
    """Add a pipeline's table, if it is missing, and the grants on it."""
    stream, reads_files = Stream(workspace, name), isinstance(workspace.pipeline(name).source, FileSource)
    file_pipeline = FilePipeline(workspace, stream) if reads_files else None
    wanted = script.database.table_name(sink.table)
    if (table := script.find(wanted)) is None and not script.creates(wanted):
        try:
            shape = (
                infer_from_files(file_pipeline)
                if file_pipeline
                else infer_from_rows(open_row_source(workspace, name), stream)
            )
            trouble = "its source has no rows yet"
        except LakeloadError as error:
            shape, trouble = TableSchema(), describe_error(error)
        if shape.table is None:
            script.comment(f"Create table {wanted}, then run this command again. It is left out: {trouble}")
            return
        basis = f"up to {SAMPLED} of its newest files" if file_pipeline else "its source"
        script.comment(f"The types of {wanted} fit {basis}. Leave room: lakeload cannot widen them.")
        script.create(shape.table, [[FILE_COLUMN]] if shape.has_file_column else [])
    # A backfill deletes, in every mode.
    script.grant(table.name if table else wanted, [*sink_rights(workspace.pipeline(name)), "DELETE"])
    if (right := script.database.identity_right) and table and any(each.identity for each in table.columns):
        script.comment(f"If {name} fills the identity column of {wanted}, grant also {right} on that table.")
    if sink.traits.merges:
        script.grant_staging()
        if (
            table
            and file_pipeline
            and (keys := Merge(file_pipeline.sink, file_pipeline.evolution, TableSchema(table)).keys_table)
        ):
            if script.find(keys.name) is None:
                script.create(keys)
            script.grant(keys.name, ALL_RIGHTS)
    if sink.partition_by:
        script.comment(f"lakeload adds no partition to {wanted} unless it created that table itself.")
    if sink.post_sql:
        script.comment(f"Grant also what the post_sql of {name} needs.")
