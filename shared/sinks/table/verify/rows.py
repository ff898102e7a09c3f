"""Compares a table with the database that its rows came from."""

from collections.abc import Iterator
from dataclasses import replace

from shared.common.errors import BadData
from shared.engine.audit import Audit
from shared.engine.workspace import Workspace
from shared.sinks.table.cursor_memory import TableMemory
from shared.sinks.table.row_typing import RowTyping
from shared.sinks.table.schema import TableSchema
from shared.sinks.table.sink_table import SinkTable
from shared.sinks.table.verify.sink import TableSide
from shared.transform.extra_columns import Extras
from shared.verify.causes import Causes, Written
from shared.verify.comparer import Rows, Rules, compare
from shared.verify.database_source import DatabaseSide, appended_layout
from shared.verify.hashing import Layout
from shared.verify.messages import LAST_WINDOW, NEEDS_DEEP


class _Unaltered(SinkTable):
    """Lets rows be typed for the table that a load would make of this one, without making it."""

    def alter(self, before: TableSchema, after: TableSchema) -> TableSchema:
        return after


def check_rows_in_table(
    workspace: Workspace, memory: TableMemory, source: DatabaseSide, audit: Audit
) -> None:
    """Compare the keys and cursors in the table with the source's and, with `deep`, the values too."""
    if memory.sink.shape().table is None:
        audit.not_checked("it has loaded no row yet")
        return
    try:
        _compare(TableSide(workspace, memory.sink), memory, source, audit)
    except BadData:
        what = f"the rows: one in the source does not fit table {memory.stream.table} now"
        audit.not_checked(what, in_doubt=True)


def _compare(sink: TableSide, memory: TableMemory, source: DatabaseSide, audit: Audit) -> None:
    mode = sink.options.traits
    fitting = RowTyping(source.relation, _Unaltered(memory.stream), source.columns, "")
    evolution, spelt = (
        fitting.evolution,
        {each.source.casefold(): each.column.name for each in fitting.targets},
    )
    upsert, copy = mode.merges, spelt.get((source.options.cursor or "").casefold())
    own_key = [spelt.get(name.casefold(), name) for name in source.relation.key]
    key, order = (
        (evolution.key(sink.shape), evolution.order_by(sink.shape)) if upsert else (own_key or sink.key, ())
    )
    extras = Extras(source.relation.pipeline.extra_columns)
    filled = [
        each.column.name for each in fitting.targets if each.source in {*fitting.types, *extras.columns}
    ]
    left_out = sink.unconfirmed(extras, audit) | sink.respelt(audit, source.columns)
    left_out |= sink.no_longer_filled(filled, audit)
    needed = {*key, *order, copy, sink.removed and sink.removed.column}
    columns = {}
    for column in (target.column for target in fitting.targets):
        if sink.table.column(column.name) is None:
            audit.not_checked(f"column {column.name}: the next load adds it to {sink.label}")
        elif (column.name in needed or audit.deep) and (
            column.name not in left_out or (upsert and column.name in needed)
        ):
            columns[column.name] = column
    if upsert:
        layout = Layout(columns, tuple(key), order, tuple(key), sink.collations(key, order))
    else:
        layout = appended_layout(columns, key, source, copy)
    has_range = source.cursor and memory.searchable_copy_of(source.cursor, sink.table)
    written = _written(sink, source, is_unique={*key} == {*own_key})
    written = replace(written, can_backfill=upsert or bool(has_range and not sink.is_shared))
    causes = Causes(source, sink, layout, written, audit)
    if source.options.is_dated and (mode.replaces or not audit.deep):
        causes.check_count(sink.count())
        audit.not_checked(LAST_WINDOW if mode.replaces else NEEDS_DEEP)
        return
    cursor_copy = source.cursor and memory.copy_of(source.cursor, sink.table)

    def both() -> Iterator[Rows]:
        for rows in source.rows():
            for batch in fitting.typed([rows.batch] * bool(rows.batch.num_rows)):
                yield from sink.retained(Rows(batch, rows.role, rows.origin))
        for batch in sink.batches(columns):
            yield from source.held(batch, cursor_copy)

    causes.report(compare(layout, Rules(upsert, repeats=mode.adds and not source.is_incremental), both))


def _written(sink: TableSide, source: DatabaseSide, *, is_unique: bool) -> Written:
    mode = sink.options.traits
    total = sink.last_commit() if mode.replaces else sink.committed()
    # A backfill writes a cursor's rows again, and its commit counts them again.
    least = 0 if sink.removed or source.cursor else total
    if mode.merges:
        least = sink.last_commit() if is_unique and not sink.removed and not source.is_incremental else 0
    return Written(least, total, is_sum=not mode.merges)
