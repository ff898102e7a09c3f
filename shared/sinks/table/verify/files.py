"""Compares a table with the files that were loaded into it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from shared.engine.audit import Audit, Fault
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sinks.table.modes.upsert import Merge
from shared.sinks.table.own_tables import FILE_COLUMN
from shared.sinks.table.verify.file_counts import Load, loads_of, miscounts
from shared.sinks.table.verify.sink import TableSide
from shared.sinks.table.verify.typed_files import UNREADABLE, TypedFiles
from shared.verify.comparer import Comparison, Mismatch, Role, Rows, Rules, compare
from shared.verify.extra_columns import from_path
from shared.verify.file_source import FileSide
from shared.verify.hashing import Layout
from shared.verify.messages import FAULTS, NEEDS_DEEP, describe

_FILES_WITH_LINES = 20  # finding lines means reading a file once more


def check_files_in_table(file_pipeline: FilePipeline, source: FileSide, audit: Audit) -> None:
    """Count the rows of each file and, with `deep`, compare them."""
    if file_pipeline.sink.shape().table is None or file_pipeline.stream.read() is None:
        return
    sink, loads = TableSide(file_pipeline.workspace, file_pipeline.sink), loads_of(file_pipeline)
    is_counted = not sink.options.traits.merges
    if audit.deep:
        _Values(file_pipeline, source, sink, loads, audit).check()
    elif not is_counted:
        audit.not_checked(f"the rows of {sink.label}: an upsert needs --deep")
    if not is_counted:
        return
    # Counts still speak for the files that cannot be read again.
    told = {(each.kind, path) for each in audit.discrepancies for path in (each.path, None)}
    told |= {(Fault.ROWS_EXTRA, path) for kind, path in told if kind is Fault.ROWS_DOUBLED}
    for each in sorted(miscounts(file_pipeline, sink, loads, audit), key=lambda each: each.path or ""):
        if (each.kind, each.path) not in told and not (sink.removed and each.kind is Fault.ROWS_MISSING):
            audit.found(each.kind, each.path, each.message)
    if sink.shape.has_file_column or file_pipeline.path_column(sink.shape):
        audit.checked.append(f"the number of rows of each loaded file, in {sink.label}")
    else:
        audit.checked.append(f"the number of rows in {sink.label}")
        if not audit.deep:
            audit.not_checked('which file a row came from; add extra_columns: {source_file: "{path}"}')
    if sink.removed and not audit.deep:
        gone = f"rows with {sink.removed.column} before {sink.removed.before.date()} have left through retain"
        audit.not_checked(f"whether {sink.label} lacks rows: {gone}")
    if not audit.deep:
        audit.not_checked(NEEDS_DEEP)


class _Values:
    """A row's mark is what ties it to a load: our file column, the user's {path} column, or nothing."""

    def __init__(
        self, file_pipeline: FilePipeline, source: FileSide, sink: TableSide, loads: list[Load], audit: Audit
    ) -> None:
        self.file_pipeline, self.source, self.sink, self.audit = file_pipeline, source, sink, audit
        self.all_loads = [load for load in loads if load.rows]
        self.upsert, self.files = sink.options.traits.merges, TypedFiles(file_pipeline, source, sink.shape)
        self.loads = self.files.readable(self.all_loads)  # each one's origin is its place here, from 1
        self.by_id = self.upsert or sink.shape.has_file_column
        has_paths = not self.by_id and all(load.rows_path is not None for load in self.all_loads)
        self.path_column = file_pipeline.path_column(sink.shape) if has_paths else None
        self.left_out = sink.unconfirmed(file_pipeline.extras, audit) | sink.respelt(audit)
        if any(map(self.files.has_several_paths, self.loads)):
            extras = file_pipeline.reading("").extra_columns(sink.shape)
            for name in from_path(file_pipeline.extras) & extras.keys():
                self._leave_out(extras[name].name, "a file has been loaded under several paths")
        self.failed: set[Load] = set()
        self.fed: set[frozenset[str]] = set()  # the sets of columns that the files fill

    def _leave_out(self, name: str, reason: str) -> None:
        if name not in self.left_out:
            self.left_out.add(name)
            self.audit.not_checked(f"column {name}: {reason}")

    def check(self) -> None:
        rules = Rules(self.upsert, from_files=True, has_others=not self.sink.is_all_ours)
        while True:
            layout = self._layout()
            result = compare(layout, rules, lambda: self._both(layout))  # noqa: B023
            for name in self.file_pipeline.reading("").unlike_null(self.sink.shape):
                if len({name in names for names in self.fed}) > 1:
                    self._leave_out(name, "some files lack it, and leave it to the table")
            if result.of(Mismatch.ALTERED).count:
                self.left_out |= self.sink.no_longer_filled(self.files.filled() | self.left_out, self.audit)
            # What the files have shown may call for another comparison, with other files or columns.
            loads = [load for load in self.loads if load not in self.failed]
            if loads == self.loads and self._layout() == layout:
                break
            self.loads = loads
        self._report(result, layout)

    def _layout(self) -> Layout:
        table, shape = self.sink.table, self.sink.shape
        if not self.fed and self.loads:
            with suppress(*UNREADABLE):
                self.fed.add(self.files.columns(self.loads[0]))
        # The user's own columns hold what the user likes, unless a file fills them.
        names = frozenset().union(*self.fed) - self.left_out - {FILE_COLUMN}
        if self.upsert:
            key, order = self.file_pipeline.evolution.key(shape), self.file_pipeline.evolution.order_by(shape)
        else:
            key, order = (self.sink.key if names.issuperset(self.sink.key) else ()), ()
        names |= {*key, *order, *[FILE_COLUMN] * (shape.has_file_column and not self.upsert)}
        columns = {column.name: column for column in table.columns if column.name in names}
        return Layout(columns, key, order, key, self.sink.collations(key, order) if self.upsert else {})

    def _both(self, layout: Layout) -> Iterator[Rows]:
        origins = {load: origin for origin, load in enumerate(self.loads, 1)}
        for load, batches in self.files.rows(self.loads):
            try:
                for batch, numbers in batches:
                    self.fed.add(frozenset(batch.schema.names))
                    yield from self.sink.retained(Rows(batch, Role.EXPECTED, origins[load], numbers))
            except UNREADABLE as error:
                self.failed.add(load)
                self.audit.not_checked(f"{load.path}: {self.files.why_not(error)}", in_doubt=True)
        yield from self._held(layout)

    def _mark(self, load: Load) -> int | str | None:
        return load.rows_id if self.by_id else load.rows_path if self.path_column else None

    def _unread(self) -> list[Load]:
        read = set(self.loads)
        return [load for load in self.all_loads if load not in read]

    def _held(self, layout: Layout) -> Iterator[Rows]:
        mark = FILE_COLUMN if self.by_id else self.path_column
        type = pa.int64() if self.by_id else pa.string()
        ours, unread = (pa.array(map(self._mark, each), type) for each in (self.loads, self._unread()))
        for batch in self._marked(layout, mark):
            if mark is None:
                yield Rows(batch, Role.HELD)
                continue
            marks = batch.column(mark).cast(type)
            marks = marks if self.by_id else pc.ascii_rtrim(marks, " ")
            origins = pc.add(pc.index_in(marks, ours).cast(pa.int64()), 1)
            # In a shared table, a load that this ledger does not know is another stream's.
            others = marks.is_valid() if self.sink.is_shared else pc.is_in(marks, unread)
            rows, foreign = Rows(batch, Role.HELD, origins.fill_null(0)), pc.and_(origins.is_null(), others)
            yield rows.where(pc.invert(foreign))
            yield rows.where(foreign, Role.FOREIGN)

    def _marked(self, layout: Layout, mark: str | None) -> Iterator[pa.RecordBatch]:
        sink, database = self.sink, self.file_pipeline.database
        keys = (
            Merge(self.file_pipeline.sink, self.file_pipeline.evolution, sink.shape).keys_table
            if self.upsert
            else None
        )
        if keys is None:
            return sink.batches(dict.fromkeys([*layout.columns, *filter(None, [mark])]))
        join = f"LEFT JOIN {database.quote(keys.name)} k ON {database.same_key(layout.key, 'k', 't')}"
        return sink.batches(layout.columns, [f"k.{FILE_COLUMN}"], join)

    def _report(self, result: Comparison, layout: Layout) -> None:
        audit, sink, unread = self.audit, self.sink, self._unread()
        unread_marks = {self._mark(load) for load in unread}
        lines = self._lines(result)
        for (mismatch, origin), finding in sorted(result.findings.items(), key=_in_order):
            load = self.loads[origin - 1] if origin else None
            mark = load and self._mark(load)
            message = describe(mismatch, finding, sink.label, layout, lines.get((mismatch, origin), ()))
            is_surplus = mismatch in (Mismatch.EXTRA, Mismatch.DOUBLED)
            if is_surplus and not self.by_id and mark in unread_marks:
                continue  # they may be of a version that is gone, so only the counts can tell
            may_be_others = mismatch is Mismatch.EXTRA and not load and not sink.is_all_ours
            if may_be_others or (is_surplus and not self.by_id and sink.has_other_writers and mark is None):
                sink.note_other_rows(message, audit)
                continue
            # A backfill swaps a file's rows if it can find them; an upsert's only writes over them.
            mends = load and mark is not None and not (self.upsert and is_surplus)
            fix = f"; `lakeload backfill {audit.name} --path PATH` loads it again" if mends else ""
            audit.found(FAULTS[mismatch], load.path if load else None, message + sink.cause + fix)
        ours = [
            each
            for each in unread
            if each not in self.failed and self.file_pipeline.discovery.matches(each.path)
        ]
        self.source.note_unread([load.path for load in ours])
        if None in unread_marks and len(ours) < len(unread) and result.of(Mismatch.EXTRA).count:
            audit.not_checked(f"whether {sink.label} has extra rows, beside those of other files")
        if self.upsert and result.rows[Role.FOREIGN]:
            audit.not_checked(f"the rows ({result.rows[Role.FOREIGN]:,}) that another file has written last")
        audit.checked.append(f"the values of each row ({result.rows[Role.HELD]:,}) in {sink.label}")

    def _lines(self, result: Comparison) -> dict[tuple[Mismatch, int], list[int]]:
        """Of the first rows that the first files have, and the table has not just so."""
        wanted: dict[int, list[Mismatch]] = defaultdict(list)
        for mismatch, origin in result.findings:
            if (
                origin
                and mismatch is not Mismatch.EXTRA
                and not (self.upsert and mismatch is Mismatch.DOUBLED)
            ):
                wanted[origin].append(mismatch)
        lines = {}
        for origin in sorted(wanted)[:_FILES_WITH_LINES]:
            for mismatch in wanted[origin]:
                numbers = [number for number, _ in result.findings[mismatch, origin].first]
                with suppress(*UNREADABLE):
                    lines[mismatch, origin] = self.files.lines(self.loads[origin - 1], numbers)
        return lines


def _in_order(item: tuple[tuple[Mismatch, int], object]) -> tuple[int, int]:
    (mismatch, origin), _ = item
    return origin, mismatch.value
