"""Loads one unit of files: each one's rows and its ledger entry in one transaction, or neither."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, override

import pyarrow as pa

from shared.common.errors import BadData, FileChanged, FileUnavailable, RowsRefused
from shared.engine.units import RunContext
from shared.sinks.table.files.grouping import grouped, plain_together
from shared.sinks.table.files.old_rows import Removal
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sinks.table.files.retry import write_until_it_fits
from shared.sinks.table.files.rows import FileRows, SchemaMismatch
from shared.sinks.table.writer import TableWriter
from shared.sources.files.change_detector import ChangeDetector
from shared.sources.files.entries import Change
from shared.sources.files.load import Decided, FileLoad


class UnitLoad(FileLoad):
    """Writes files to a table, the small ones together and each large one as a stream."""

    def __init__(self, pipeline: FilePipeline, run: RunContext, header: dict[str, Any]) -> None:
        super().__init__(run, header)
        self.pipeline, self.ledger, self.schema = pipeline, pipeline.ledger, pipeline.sink.shape()

    @override
    def begin_pass(self) -> ChangeDetector:
        return self.pipeline.detector(self.schema)

    @override
    def context(self) -> str:
        return self.pipeline.context(self.schema)

    @override
    def write(self, loads: Sequence[Decided]) -> None:
        for group in grouped(self._opened(loads)):
            if group[0].in_memory:
                self._load_small(group)
            else:
                self._load_alone(group[0])
        self._commit([])

    @override
    def commit_moves(self, moves: Sequence[list[Change]]) -> None:
        self.notes = [change for pair in moves for change in pair]
        self._commit([])

    def _opened(self, loads: Sequence[Decided]) -> Iterator[FileRows]:
        reading = self.pipeline.reading(self.run.run_id)
        parsed = reading.parse_together([source for _, source in loads], self.schema)
        for (change, source), records in zip(loads, parsed, strict=True):
            try:
                yield FileRows(change, source, reading, self.schema, records)
            except (BadData, FileChanged, FileUnavailable) as error:
                self.fail(change.file, change.before, error)

    def _load_small(self, queue: list[FileRows]) -> None:
        """The result is that of loading the files one by one; those that need no change share a commit."""
        while queue:
            if (batches := plain_together(queue, self.schema)) is None:
                ready, queue, batches = self._type_each(queue)
            else:
                ready, queue = queue, []
            try:
                self._commit(ready, batches)
            except RowsRefused, BadData, FileChanged:
                if len(ready) == 1:
                    self._load_alone(ready[0])
                else:
                    self._load_small(ready[: len(ready) // 2])
                    self._load_small(ready[len(ready) // 2 :])
            if queue:
                self._load_alone(queue.pop(0))

    def _type_each(
        self, queue: list[FileRows]
    ) -> tuple[list[FileRows], list[FileRows], list[pa.RecordBatch]]:
        """The files before the first that needs the table changed, the rest, and the former's rows."""
        ready: list[FileRows] = []
        batches: list[pa.RecordBatch] = []
        for index, rows in enumerate(queue):
            try:
                batches += [typed.batch for typed in rows.typed(self.schema)]
            except SchemaMismatch:
                return ready, queue[index:], batches
            except BadData as error:
                self.fail(rows.change.file, rows.change.before, error)
            else:
                rows.tally()
                ready.append(rows)
        return ready, [], batches

    def _load_alone(self, rows: FileRows) -> None:
        def write(careful: bool) -> None:
            self._make_room(rows)
            self._commit([rows], careful=careful)

        try:
            write_until_it_fits(
                self.pipeline.stream.table, write, lambda: rows.surveyed, partial(rows.survey, whole=True)
            )
        except (BadData, FileChanged, FileUnavailable) as error:
            self.schema = self.pipeline.sink.shape()
            self.fail(rows.change.file, rows.change.before, error)

    def _make_room(self, rows: FileRows) -> None:
        while True:
            self.schema = before = self.pipeline.sink.shape()
            wanted = before if rows.is_empty else rows.fit(before)
            if wanted.widens(before) and not rows.surveyed:
                rows.survey(whole=True)
            # The oldest file fixes or widens a column's type, however the files were shared out.
            elif not (wanted.settling or wanted.widens(before)) or self.run.earlier_units_ended():
                break
        if wanted.table != before.table and (rows.in_memory or wanted.widens(before)):
            # A file that will be set aside must not change the table.
            for _ in rows.typed(wanted, fitted=True):
                pass
        self.schema = self.pipeline.sink.alter(before, wanted)

    def _commit(
        self,
        files: Sequence[FileRows],
        batches: Sequence[pa.RecordBatch] | None = None,
        *,
        careful: bool = False,
    ) -> None:
        """Commit the notes with these files: typed already, as `batches`, or one that is yet to be."""
        pipeline, run, schema = self.pipeline, self.run, self.schema
        changes = [*self.notes, *(rows.change for rows in files)]
        if not changes:
            return
        writes = schema.table is not None and (files or any(change.replaced for change in changes))
        writer = TableWriter(pipeline.sink, pipeline.evolution, schema) if writes else None
        removal = writer and Removal(pipeline, writer, schema, changes)
        run.check()
        with pipeline.database.transaction() as session:
            if writer:
                writer.begin(session)
            pipeline.ledger.write(session, changes, run.run_id)
            if writer and removal:
                removal.before_writing(session)
                if batches is None and files:
                    files[0].write(session, writer, run, careful=careful)
                else:
                    writer.write(session, batches or [])
                removal.after_writing(session)
                for change in changes:
                    pipeline.guard(run, change)
            loads = [(rows.change, rows.source) for rows in files]
            pipeline.ledger.take_claims(session, changes, partial(self.confirm, loads=loads), run.run_id)
            if batches is None and files:
                self.detector.complete(*loads[0])
                pipeline.ledger.complete(session, files[0].change)
            rejects = [(rows.change, bad) for rows in files for bad in rows.bad]
            totals = pipeline.record(session, run.run_id, changes, rejects)
        self.totals += totals
        self.notes, self.schema = [], replace(schema, settling=frozenset())
