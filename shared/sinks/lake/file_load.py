"""Commits source files to a lake, each as one file there."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, override

from shared.common.errors import BadData, FileChanged, FileUnavailable
from shared.common.identifiers import text_hash
from shared.engine.units import RunContext, Totals
from shared.sinks.lake.conversion import Conversion, copied
from shared.sinks.lake.file_records import OUTPUT
from shared.sinks.lake.ledger import LakeLedger
from shared.sinks.lake.paths import plain_path
from shared.sources.files.change_detector import ChangeDetector
from shared.sources.files.contents import FileBytes
from shared.sources.files.entries import Change, was_read
from shared.sources.files.load import Decided, FileLoad
from shared.storage.writer import Sealed
from shared.transform.extra_columns import Extras

_EXTENSION = re.compile(r"(?<=[^/])(?:\.[A-Za-z]\w{0,6})?(?:\.gz|\.gzip|\.zstd?|\.zip)?\Z", re.IGNORECASE)


class FileJob(FileLoad):
    """Writes a draft for each file, and commits them all with their records."""

    ledger: LakeLedger

    def __init__(
        self,
        ledger: LakeLedger,
        detector: ChangeDetector,
        extras: Extras,
        run: RunContext,
        header: dict[str, Any],
    ) -> None:
        super().__init__(run, header)
        self.ledger, self._detector, self._extras = ledger, detector, extras
        self.discovery, self.destination = ledger.discovery, ledger.destination
        self.most_files, self.converts = ledger.files_per_commit, self.destination.sink.format != "copy"
        self.is_latest = self.discovery.source.latest_folder is not None
        self._drafts: list[Sealed] = []

    @override
    def begin_pass(self) -> ChangeDetector:
        self.ledger = self.ledger.for_commit(self.run.run_id)
        return self._detector

    @override
    def context(self) -> str:
        return self._detector.context

    @override
    def write(self, loads: Sequence[Decided]) -> None:
        self.ledger.records.read_ahead(OUTPUT + self._name(change.file.path) for change, _ in loads)
        written: list[Change] = []
        totals = Totals()
        with self._drafting():
            for change, source in loads:
                count = len(self._drafts)
                try:
                    self._write(change, source)
                    self.confirm(self.ledger, [(change, source)])
                except (BadData, FileChanged, FileUnavailable) as error:
                    self._discard(count)
                    self.fail(change.file, change.before, error)
                else:
                    self.ledger.stage([change], self.run.run_id)
                    written.append(change)
                    totals += Totals(len(self._drafts) - count, change.row_count)
        self._commit(written, totals)

    @override
    def commit_moves(self, moves: Sequence[list[Change]]) -> None:
        with self._drafting():
            for change in (pair[0] for pair in moves):
                if change.replaced and (output := self._own_output(change)):
                    assert change.after.content is not None
                    self._guard(change, change.after.content.row_count)
                    # A commit deletes no file, so the replaced rows give way to a file without any.
                    conversion = self._conversion(self.source_of(change))
                    self._drafts.append(conversion.write(output, self._etag(output), empty=True))
        self.notes += [change for pair in moves for change in pair]
        self._commit([], Totals())

    @contextmanager
    def _drafting(self) -> Iterator[None]:
        self._drafts = []
        try:
            yield
            self.run.check()
        except BaseException:
            self._discard(0)
            raise

    def _discard(self, kept: int) -> None:
        while len(self._drafts) > kept:
            self.destination.lake_writer.forget(self._drafts.pop())

    def _commit(self, written: Sequence[Change], totals: Totals) -> None:
        ledger, run_id = self.ledger, self.run.run_id
        ledger.stage(self.notes, run_id)
        self.totals += ledger.outbox.commit(run_id, self._drafts, ledger.records.changes, totals)
        ledger.update_aside([*self.notes, *written], run_id)
        self.notes = []
        self.begin_pass()

    def _conversion(self, source: FileBytes) -> Conversion:
        return Conversion(self.destination, self.discovery.source, self._extras, source, self.run)

    def _write(self, change: Change, source: FileBytes) -> None:
        """Draft the file's output, if it needs one, and complete the change."""
        own, earlier = was_read(change.before), self._own_output(change)
        rewritten = earlier if own and (change.replaced or not own.records) else None
        conversion = self._conversion(source) if self.converts else None
        if conversion and rewritten and not conversion.has_columns:
            raise BadData(f"it is empty now, so {rewritten} was left as it is")
        output = None
        if rewritten or conversion is None or conversion.rows:  # with no values, it would have no types
            output = rewritten or self._place(change)
            replaces = self._etag(output)
            if conversion:
                self._drafts.append(conversion.write(output, replaces))
            else:
                self._drafts.append(
                    copied(source, self.destination.lake_writer.draft(output, replaces), self.run)
                )
        change.row_count = conversion.rows if conversion else 0
        if rewritten:
            self._guard(change, change.row_count)
        assert change.after.content is not None
        content = replace(change.after.content, row_count=change.row_count, rows_path=output)
        if own and rewritten and change.has_grown:  # so that copies of its earlier versions are recognised
            content = replace(content, rows_id=own.rows_id)
        change.after = replace(change.after, content=content)
        self.detector.complete(change, source)

    def _guard(self, change: Change, rows: int) -> None:
        """A copy's rows are not counted, so only an empty one is refused."""
        old = was_read(change.before)
        assert old is not None
        counts = (old.row_count, rows) if self.converts else (min(old.content_size, 1), change.file.size)
        self.destination.guard.check(self.run, *counts, change.file.path)

    def _own_output(self, change: Change) -> str | None:
        own = was_read(change.before)
        return (
            own.rows_path
            if own and own.rows_path and self._owner(own.rows_path) == change.file.path
            else None
        )

    def _etag(self, output: str) -> str | None:
        present = self.destination.lake.stat(output)
        if present and self._owner(output) is None and not self.is_latest:
            raise FileUnavailable(
                f"the lake has a file {output} that this pipeline did not write; move it, or change sink.path"
            )
        return present.etag if present else None

    def _place(self, change: Change) -> str:
        """The path to write, where no earlier output is to be written over."""
        output = self._name(change.file.path)
        if (owner := self._owner(output)) and not self._takes_over(owner, output, change):
            stem, extension = posixpath.splitext(output)
            return f"{stem}-{text_hash(change.file.path, change.file.etag)[:8]}{extension}"
        return output

    def _takes_over(self, owner: str, output: str, change: Change) -> bool:
        if owner != change.file.path:
            # A newer dated folder's file stands in for an older one's.
            return self.is_latest and owner not in self.discovery.current([owner])
        # After a reset, or once it was forgotten. Otherwise it holds the rows of an earlier version.
        if change.before and change.before.content:
            return False
        id = (self.ledger.records.get(OUTPUT + output) or {}).get("content_id")
        originals = self.ledger.originals([id]).get(id, []) if id else []
        return all(each.content.rows_path != output for each in originals)

    def _owner(self, output: str) -> str | None:
        return (self.ledger.records.get(OUTPUT + output) or {}).get("path")

    def _name(self, path: str) -> str:
        name = plain_path(self.discovery.relative(path))
        if self.converts:
            name = _EXTENSION.sub("", name, count=1).replace(":", "-") + f".{self.destination.sink.format}"
        return self.destination.path(run_time=self.run.until) + name
