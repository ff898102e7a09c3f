"""The table that a pipeline would create, found without creating it."""

from shared.common.columns import Column
from shared.control.clock import utc_now
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sinks.table.files.rows import FileRows
from shared.sinks.table.row_typing import RowTyping
from shared.sinks.table.schema import TableSchema
from shared.sinks.table.sink_table import SinkTable
from shared.sinks.table.streams import Stream
from shared.sources.database.cursor_source import CursorSource
from shared.sources.database.source import RowSource
from shared.sources.files.contents import FileBytes
from shared.sources.files.discovery import oldest_first
from shared.sources.files.entries import BY_HAND, Action

SAMPLED = 20  # files, the newest


class _Unchanging(SinkTable):
    def shape(self) -> TableSchema:
        return TableSchema()

    def alter(self, before: TableSchema, after: TableSchema) -> TableSchema:
        return after


def infer_from_files(file_pipeline: FilePipeline) -> TableSchema:
    """Work out the table from the newest files; there is none if no file has a row."""
    shape, reading = TableSchema(), file_pipeline.reading(BY_HAND)
    for file in oldest_first(file_pipeline.discovery.files())[-SAMPLED:]:
        source = FileBytes(file_pipeline.lake, file)
        rows = FileRows(
            file_pipeline.detector(shape).load(source, None, Action.LOADED), source, reading, shape
        )
        if not rows.is_empty:
            rows.survey(whole=True)
            shape = rows.fit(shape)
    return shape


def infer_from_rows(source: RowSource, stream: Stream) -> TableSchema:
    """Work out the table from the source's columns; there is none if it does not tell them."""
    columns: tuple[Column, ...]
    if isinstance(source, CursorSource):
        columns = source.relation.chosen(source.reader(None).table)
    else:
        with source.read(None, source.bound(utc_now())) as part:
            columns = part.columns
    return (
        RowTyping(source.relation, _Unchanging(stream), columns, BY_HAND).shape if columns else TableSchema()
    )
