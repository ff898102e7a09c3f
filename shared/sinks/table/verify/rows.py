"""Compares a table or a lake with the database that its rows came from."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from shared.common.columns import Column
from shared.common.errors import BadData
from shared.control.clock import utc_now
from shared.engine.audit import Audit, Fault
from shared.engine.workspace import Workspace
from shared.operations.state import row_loader
from shared.sinks.lake.cursor_memory import CHECKPOINT
from shared.sinks.lake.row_target import LakeRowLoader
from shared.sinks.lake.verify.sink import Damaged, LakeSide
from shared.sinks.table.row_target import RowLoader
from shared.sinks.table.row_typing import RowTyping
from shared.sinks.table.schema import TableSchema
from shared.sinks.table.sink_table import SinkTable
from shared.sinks.table.verify.sink import TableSide
from shared.storage.base import LakeFile
from shared.transform.extra_columns import Extras
from shared.verify.causes import Causes, Written
from shared.verify.comparer import Rows, Rules, compare
from shared.verify.database_source import DatabaseSide, database_side
from shared.verify.extra_columns import constants, stamps, with_constants
from shared.verify.hashing import Layout
from shared.verify.messages import NEEDS_DEEP

_LAST_WINDOW = "the values in the rows: only the last window's are kept, and its start is not recorded"


def check_database_rows(workspace: Workspace, audit: Audit) -> None:
    """Compare the keys and cursors in the sink with the source's and, with `deep`, the values too."""
    loader = row_loader(workspace, audit.name)
    if loader.state() is None:
        audit.not_checked("it has loaded nothing yet")
    elif isinstance(loader, LakeRowLoader):
        _check_lake(LakeSide(workspace, audit.name), loader, audit)
    elif loader.sink.shape().table is None:
        audit.not_checked("it has loaded no row yet")
    else:
        try:
            _check_table(TableSide(workspace, loader.sink), loader, audit)
        except BadData:
            what = f"the rows: one in the source does not fit table {loader.stream.table} now"
            audit.not_checked(what, in_doubt=True)


class _Unaltered(SinkTable):
    """Lets rows be typed for the table that a load would make of this one, without making it."""

    def alter(self, before: TableSchema, after: TableSchema) -> TableSchema:
        return after


def _side(loader: RowLoader | LakeRowLoader, audit: Audit) -> DatabaseSide:
    return database_side(loader.source, loader.state() or {}, audit)


def _appended(
    columns: Mapping[str, Column], key: Sequence[str], source: DatabaseSide, copy: str | None
) -> Layout:
    """Each version of a row is kept, so its cursor is part of what identifies it."""
    cursor = [copy] if copy in columns and copy else []
    key = [*key] if key and columns.keys() >= {*key} else []
    is_id = source.cursor is not None and not source.cursor.is_time
    identity = tuple(dict.fromkeys([*key, *cursor])) if key or is_id else ()
    return Layout(columns, identity, label=tuple(key or cursor))


def _check_table(sink: TableSide, loader: RowLoader, audit: Audit) -> None:
    source, mode = _side(loader, audit), sink.options.traits
    fitting = RowTyping(loader.relation, _Unaltered(loader.stream), source.columns, "")
    evolution, spelt = (
        fitting.evolution,
        {each.source.casefold(): each.column.name for each in fitting.targets},
    )
    upsert, copy = mode.merges, spelt.get((source.options.cursor or "").casefold())
    own_key = [spelt.get(name.casefold(), name) for name in loader.relation.key]
    key, order = (
        (evolution.key(sink.shape), evolution.order_by(sink.shape)) if upsert else (own_key or sink.key, ())
    )
    left_out = sink.unconfirmed(Extras(loader.relation.pipeline.extra_columns), audit)
    left_out |= sink.respelt(audit, source.columns)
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
        layout = _appended(columns, key, source, copy)
    has_range = source.cursor and loader.memory.searchable_copy_of(source.cursor, sink.table)
    written = _written(sink, source, is_unique={*key} == {*own_key})
    written = replace(written, can_backfill=upsert or bool(has_range and not sink.is_shared))
    causes = Causes(source, sink, layout, written, audit)
    if source.options.is_dated and (mode.replaces or not audit.deep):
        causes.check_count(sink.count())
        audit.not_checked(_LAST_WINDOW if mode.replaces else NEEDS_DEEP)
        return
    cursor_copy = source.cursor and loader.copy_of(source.cursor, sink.table)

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


def _check_lake(sink: LakeSide, loader: LakeRowLoader, audit: Audit) -> None:
    replaces = sink.options.traits.replaces
    files, count = (_snapshot if replaces else _parts)(sink, loader, audit)
    if not audit.deep:
        audit.not_checked("the rows in the files that were written; --deep compares them")
        return
    source = _side(loader, audit)
    added = constants(loader.extras, LakeFile("", 0, utc_now(), ""), stamps(loader.extras, audit))
    columns = {column.name: column for column in (*source.columns, *added)}
    layout = _appended(columns, source.relation.key, source, source.cursor.name if source.cursor else None)
    causes = Causes(source, sink, layout, Written(count or 0, count, is_sum=True), audit)

    def held() -> Iterator[Rows]:
        for file in files:
            for batch in sink.batches(file, columns):
                yield from source.held(with_constants(batch, added), source.cursor)

    def both() -> Iterator[Rows]:
        for rows in source.rows():
            yield Rows(with_constants(rows.batch, added), rows.role, rows.origin)
        yield from held()

    try:
        if replaces and source.options.is_dated:
            causes.check_count(sum(rows.batch.num_rows for rows in held()))
            audit.not_checked(_LAST_WINDOW)
        else:
            causes.report(compare(layout, Rules(repeats=not replaces and not source.is_incremental), both))
    except Damaged as error:
        audit.found(Fault.OUTPUT, None, str(error))


def _parts(sink: LakeSide, loader: LakeRowLoader, audit: Audit) -> tuple[list[LakeFile], int | None]:
    """The files of an append, which are numbered without gaps, and their rows if each commit is known."""
    count, totals, present = loader.files_written(), loader.outbox.totals(None), sink.files()
    part = re.compile(rf"(?:^|/)part-(\d+)-\w+\.{sink.options.format}\Z")
    numbers = {path: int(found[1]) for path in present if (found := part.search(path))}
    for number in sorted({*range(1, count + 1)} - {*numbers.values()}):
        audit.found(Fault.OUTPUT, None, f"part-{number:08} is gone from {sink.options.path}")
    sink.note_other_files(present.keys() - numbers.keys(), audit)
    audit.checked.append(f"the presence of each file that was written ({count:,})")
    return [present[path] for path in sorted(numbers)], totals.rows if totals.files == count else None


def _snapshot(sink: LakeSide, loader: LakeRowLoader, audit: Audit) -> tuple[list[LakeFile], int | None]:
    """The file of a replace, and its rows if they were recorded."""
    present, recorded = sink.files(), (loader.outbox.peek(CHECKPOINT) or {}).get("rows", {})
    newest = max(present, key=lambda path: present[path].modified, default=sink.options.path)
    path, count = next(iter(recorded.items()), (newest, None))
    audit.checked.append(f"the presence of {path}")
    if (file := present.get(path) or sink.lake.stat(path)) is None:
        audit.found(
            Fault.OUTPUT, None, f"{path} is gone from the lake; `lakeload run {audit.name}` writes it"
        )
    return [file] if file else [], count
