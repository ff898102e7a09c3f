"""The table that a pipeline would create, found without creating it."""

from shared.columns import Column
from shared.control.clock import utc_now
from shared.loads.files.contents import FileBytes
from shared.loads.files.discovery import oldest_first
from shared.loads.files.ledger import BY_HAND, Action
from shared.loads.files.route import Route
from shared.loads.files.rows import FileRows
from shared.loads.rows.cursor_source import CursorSource
from shared.loads.rows.fitting import Fitting
from shared.loads.rows.loader import RowLoader
from shared.loads.tables.shapes import Shape
from shared.loads.tables.sink_table import SinkTable

SAMPLED = 20  # files, the newest


class _Unchanging(SinkTable):
    def shape(self) -> Shape:
        return Shape()

    def alter(self, before: Shape, after: Shape) -> Shape:
        return after


def sketch_files(route: Route) -> Shape:
    """Without a table if no file has a row."""
    shape, reading = Shape(), route.reading(BY_HAND)
    for file in oldest_first(route.discovery.files())[-SAMPLED:]:
        source = FileBytes(route.lake, file)
        rows = FileRows(route.detector(shape).load(source, None, Action.LOADED), source, reading, shape)
        if not rows.is_empty:
            rows.survey(whole=True)
            shape = rows.fit(shape)
    return shape


def sketch_rows(loader: RowLoader) -> Shape:
    """Without a table if the source does not tell its columns."""
    source = loader.source
    columns: tuple[Column, ...]
    if isinstance(source, CursorSource):
        columns = loader.relation.chosen(source.reader(None).table)
    else:
        with source.read(None, source.bound(utc_now())) as part:
            columns = part.columns
    return (
        Fitting(loader.relation, _Unchanging(loader.stream), columns, BY_HAND).shape if columns else Shape()
    )
