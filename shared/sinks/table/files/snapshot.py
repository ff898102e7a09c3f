"""Replace mode: the table becomes the rows of all matching files, in one commit, or stays as it is."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial

import pyarrow as pa

from shared.common.errors import BadData, BadRow, FileUnavailable, TooFewRows
from shared.common.identifiers import text_hash
from shared.common.prefetch import prefetched
from shared.databases.base import Session
from shared.engine.units import RunContext, Totals
from shared.sinks.table.files.grouping import grouped, plain_together
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sinks.table.files.retry import write_until_it_fits
from shared.sinks.table.files.rows import FileRows
from shared.sinks.table.own_tables import REJECTS
from shared.sinks.table.writer import TableWriter
from shared.sources.files.contents import FileBytes, fetch
from shared.sources.files.discovery import oldest_first, packed
from shared.sources.files.duplicates import duplicate, is_asked_for
from shared.sources.files.entries import Action, Change, Status, amended, note, note_for_retry, version_id
from shared.sources.files.path_values import PathValues
from shared.storage.base import LakeFile
from shared.values.profiles import Profile


class _HasCopies(Exception):
    """The snapshot must be loaded again, without its duplicates."""


class Snapshot:
    """Makes one attempt to replace the table, with the files as they are when it is made."""

    def __init__(self, pipeline: FilePipeline, run: RunContext) -> None:
        self.pipeline, self.run = pipeline, run
        # The state before the listing: then the commit fails if a newer snapshot got in between.
        self.seen = pipeline.stream.read()
        self.schema = pipeline.sink.shape()
        self.detector = pipeline.detector(self.schema)
        listed = list(pipeline.discovery.snapshot(run))
        self.entries = pipeline.ledger.entries([file.path for file in listed]) if self.seen else {}
        self.files = oldest_first(
            file for file in listed if not self._is(file, Status.SKIPPED) or self.entries[file.path].is_copy
        )
        self.copies: dict[LakeFile, Change] = {}  # left out, as duplicates of other files
        self.state = {"paths": text_hash(*sorted(file.path for file in self.files))}
        self.profiles: dict[str, Profile] | None = None
        self.current: LakeFile | None = None  # the file that an error is about
        self.changes: list[Change] = []
        self.rejects: list[tuple[Change, BadRow]] = []

    def _is(self, file: LakeFile, status: Status, *context: str) -> bool:
        entry = self.entries.get(file.path)
        return entry is not None and (entry.status, entry.version_id) == (status, version_id(file, *context))

    def _is_settled(self, file: LakeFile) -> bool:
        held = self._is(file, Status.HELD, self.detector.context)
        return held or self._is(file, Status.LOADED) or self._is(file, Status.SKIPPED)

    @property
    def _same_paths(self) -> bool:
        return self.seen is not None and self.seen.state == self.state

    @property
    def is_due(self) -> bool:
        """Tell whether the files have changed, and none of them is set aside."""
        # An upload that has only begun is an empty file, which must not empty the table.
        if not any(file.size for file in self.files):
            return False
        if any(self._is(file, Status.SET_ASIDE, self.detector.context) for file in self.files):
            return False
        return not (self._same_paths and all(map(self._is_settled, self.files)))

    def load(self) -> Totals:
        """Replace the table's rows, or set aside the file that prevents it."""
        if not self.is_due:
            return Totals()
        try:
            return Totals() if self._note_if_unchanged() else self._replace()
        except (BadData, FileUnavailable) as error:
            assert self.current is not None
            context = self.pipeline.context(self.pipeline.sink.shape())
            file, before = self.current, self.entries.get(self.current.path)
            reason = f"{error}. The table keeps its old rows"
            if isinstance(error, FileUnavailable):
                change = note_for_retry(file, before, Status.SET_ASIDE, reason)
            else:
                change = note(file, before, Status.SET_ASIDE, reason, context)
            self.pipeline.ledger.record([change], self.run.run_id)
            return Totals()

    def _sources(self, files: Sequence[LakeFile]) -> Iterator[FileBytes]:
        for pack in packed(files):
            for file, source in zip(pack, fetch(self.pipeline.lake, pack, self.pipeline.source), strict=True):
                self.current = file
                if isinstance(source, Exception):
                    raise source
                yield source

    def _note_if_unchanged(self) -> bool:
        """Whether the files were only uploaded again, with the same bytes."""
        if not self._same_paths:
            return False
        changes = []
        for source in self._sources([file for file in self.files if not self._is_settled(file)]):
            entry = self.entries.get(source.file.path)
            if entry is None or entry.content is None or entry.status is Status.AGAIN:
                return False
            if not self.detector.is_version(source, entry.content):
                return False
            changes.append(self.detector.unchanged(source, entry, entry.content))
        self.pipeline.ledger.record(changes, self.run.run_id)
        return True

    def _rows(self, files: Sequence[LakeFile]) -> Iterator[FileRows]:
        reading = self.pipeline.reading(self.run.run_id)
        for source in self._sources([file for file in files if file not in self.copies]):
            before = self.entries.get(source.file.path)
            change = self.detector.load(source, before, Action.LOADED, before.content if before else None)
            rows = FileRows(change, source, reading, self.schema)
            if self.profiles and (known := self.profiles.get(source.file.path)):
                rows.profile, rows.surveyed = known, True
            yield rows

    def _replace(self) -> Totals:
        if self.schema.table is None or self.schema.unsettled:
            self._make_room(whole=False)
        survey = partial(self._make_room, whole=True)
        return write_until_it_fits(
            self.pipeline.stream.table, self._commit_without_copies, lambda: self.profiles is not None, survey
        )

    def _commit_without_copies(self, careful: bool) -> Totals:
        while True:
            with suppress(_HasCopies):
                return self._commit(careful)

    def _make_room(self, *, whole: bool) -> None:
        """Fit the table to the first rows of the first file or, where that guess failed, to all of them."""
        wanted = before = self.schema = self.pipeline.sink.shape()
        profiles = {}
        for rows in self._rows(self.files):
            if not rows.is_empty:
                profiles[rows.change.file.path] = rows.survey(whole=whole)
                wanted = rows.fit(wanted)
                if not whole:
                    break
        self.profiles = profiles if whole else None
        self.schema = self.pipeline.sink.alter(before, wanted)

    def _commit(self, careful: bool) -> Totals:
        pipeline, run = self.pipeline, self.run
        writer = TableWriter(pipeline.sink, pipeline.evolution, self.schema) if self.schema.table else None
        self.changes, self.rejects = [], []
        with pipeline.database.transaction() as session:
            if writer:
                writer.begin(session)
            pipeline.stream.swap(session, self.seen, self.state)
            if writer:
                writer.clear(session)
            if writer and careful:
                for rows in self._rows(self.files):
                    rows.write(session, writer, run, careful=True, fitted=self.profiles is not None)
                    self._keep(rows)
            else:
                with closing(prefetched(self._batches())) as batches:
                    # Without a table, no file has a row.
                    writer.write(session, run.watching(batches)) if writer else list(batches)
            self._find_copies()
            self._guard(writer)
            changes = [*self.changes, *self.copies.values(), *self._departures(session)]
            pipeline.ledger.write(session, changes, run.run_id)
            session.execute(
                f"DELETE FROM {pipeline.stream.own.name(REJECTS)} WHERE stream = ?", [pipeline.stream.id]
            )
            return pipeline.record(session, run.run_id, self.changes, self.rejects)

    def _find_copies(self) -> None:
        """Only now is the content of a large file known, so a duplicate costs a second try."""
        if self.pipeline.source.duplicates == "load":
            return
        count, values = len(self.copies), PathValues(self.pipeline.discovery)
        kept: dict[int, list[Change]] = defaultdict(list)
        # The file that is in the table already is the original.
        for change in sorted(self.changes, key=lambda it: not (it.before and it.before.content)):
            content, file, before = change.after.content, change.file, change.before
            if not content or not content.row_count:
                continue
            alike = (it.file.path for it in kept[content.content_id])
            original = next((path for path in alike if not values.differ(path, file.path)), None)
            was_loaded = before and before.content and before.content.content_id == content.content_id
            if original and not was_loaded and not is_asked_for(before):
                what = f"it has the same content as {original}"
                held = duplicate(self.detector, file, before, what, content.content_id)
                self.copies[file] = amended(held, content=None)
            else:
                kept[content.content_id].append(change)
        if len(self.copies) > count:
            raise _HasCopies

    def _guard(self, writer: TableWriter | None) -> None:
        for change in self.changes:
            self.current = change.file
            self.pipeline.guard(self.run, change)
        try:
            if writer:
                writer.guard(self.run, sum(each.row_count for each in self.changes))
        except TooFewRows as error:
            # The cure may be another file's coming back, so each run must look again.
            raise FileUnavailable(str(error)) from None

    def _batches(self) -> Generator[pa.RecordBatch]:
        for group in grouped(self._rows(self.files)):
            if (batches := plain_together(group, self.schema)) is not None:
                yield from batches
            for rows in group:
                if batches is None:
                    self.current = rows.change.file
                    yield from (
                        each.batch for each in rows.typed(self.schema, fitted=self.profiles is not None)
                    )
                    rows.tally()
                self._keep(rows)

    def _keep(self, rows: FileRows) -> None:
        self.detector.complete(rows.change, rows.source)
        self.changes.append(rows.change)
        self.rejects += [(rows.change, bad) for bad in rows.bad]

    def _departures(self, session: Session) -> Iterator[Change]:
        kept = {file.path for file in self.files}
        for entry in self.pipeline.ledger.within(session).with_status(Status.LOADED, Status.AGAIN):
            if entry.path not in kept:
                file = LakeFile(entry.path, 0, self.run.until, entry.etag)
                change = note(file, entry, Status.GONE, "a later snapshot is without it")
                yield amended(change, content=None)
