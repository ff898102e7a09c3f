"""Decides what a version of a file means for the table: new rows, a tail, a swap, nothing, or a question."""

import posixpath
from dataclasses import dataclass, replace

import xxhash

from shared.config.file_source import FileSource
from shared.formats.reader import is_line_based
from shared.lake.base import LakeFile
from shared.loads.files.contents import FileBytes
from shared.loads.files.ledger import UNREAD, Action, Change, Content, Entry, Status, version_id
from shared.loads.identifiers import new_id, number_hash

PENDING = "pending"  # stands for the hash of a file that is still streaming, inside its own transaction
LOADS = (Action.LOADED, Action.REPLACED, Action.EXTENDED)

_CANNOT_FIND_ROWS = (
    "its loaded rows cannot be told from the others in the table. Delete them and run `lakeload state "
    '{pipeline} --forget PATH`; for next time, add extra_columns: {{source_file: "{{path}}"}}'
)


def object_id(stream: str, source: FileBytes) -> int:
    if source.lineage:
        return number_hash(stream, source.lineage)
    # A rename changes only what follows the slash in an ETag.
    file = source.file
    return number_hash(stream, file.etag.partition("/")[0], file.size)


def name_id(stream: str, source: FileBytes) -> int:
    return number_hash(
        stream, posixpath.basename(source.file.path), source.file.size, xxhash.xxh3_64_intdigest(source.head)
    )


def note(file: LakeFile, before: Entry | None, status: Status, reason: str, *context: str) -> Change:
    """Record a status, and keep what is known of the loaded content."""
    settled = 0 if status is Status.GONE else version_id(file, *context)
    after = Entry(file.path, status, file.etag, settled, before.content if before else None, reason)
    return Change(file, before, after, status, new_id())


def note_for_retry(file: LakeFile, before: Entry | None, status: Status, reason: str) -> Change:
    """A note that settles no version, so the next run looks at the file afresh."""
    change = note(file, before, status, reason)
    return replace(change, after=replace(change.after, version_id=0))


@dataclass(frozen=True)
class Judge:
    pipeline: str
    stream: str
    source: FileSource
    upsert: bool
    has_file_column: bool
    has_path_column: bool
    context: str  # the configuration and the table that a file is tried against

    def hold(self, file: LakeFile, before: Entry | None, reason: str) -> Change:
        return note(file, before, Status.HELD, reason, self.context)

    def must_load_again(self, entry: Entry) -> bool:
        """A file that was away, or set aside, may have missed the keys that a correction gave up."""
        has_rows = entry.content is not None and entry.content.content_hash != UNREAD
        missed = entry.status in (Status.GONE, Status.HELD, Status.SET_ASIDE)
        return entry.status is Status.AGAIN or (self.upsert and has_rows and missed)

    def decide(self, source: FileBytes, before: Entry | None) -> Change:
        file, loaded = source.file, before.content if before else None
        if before is None or loaded is None:
            return self.load(source, before, Action.LOADED)
        again = self.must_load_again(before)
        if loaded.content_hash == UNREAD:
            return self._swap(source, before, loaded) if again else self._overwritten(source, before, loaded)
        if file.size == loaded.content_size and source.digest() == loaded.content_hash:
            return self._again(source, before, loaded) if again else self.unchanged(source, before, loaded)
        if not loaded.records and not loaded.malformed:
            return self.load(source, before, Action.LOADED)
        if file.size > loaded.content_size:
            digest, at_line_end = source.prefix(loaded.content_size)
            if digest == loaded.content_hash:
                return self._grown(source, before, loaded, at_line_end and not again)
        return self._overwritten(source, before, loaded)

    def load(
        self, source: FileBytes, before: Entry | None, action: Action, replaced: Content | None = None
    ) -> Change:
        file, load_id = source.file, new_id()
        content = Content(
            source.known_digest or PENDING,
            file.size,
            object_id(self.stream, source),
            name_id(self.stream, source),
            opening_id=None if self.upsert else next(reversed(source.openings), None),
            rows_id=load_id,
            rows_path=file.path if self.has_path_column else None,
        )
        after = Entry(file.path, Status.LOADED, file.etag, version_id(file), content)
        return Change(file, before, after, action, load_id, replaced)

    def unchanged(self, source: FileBytes, before: Entry, loaded: Content) -> Change:
        file = source.file
        # An empty file may be the successor of a rotated log, which must still be recognised.
        content = replace(loaded, object_id=object_id(self.stream, source)) if file.size else loaded
        after = Entry(file.path, Status.LOADED, file.etag, version_id(file), content)
        return Change(file, before, after, Action.UNCHANGED, new_id())

    def renamed_over(self, source: FileBytes, before: Entry | None) -> Change:
        """Its `replaced` is what must go when another loaded file takes this entry's path."""
        if before and before.content and self.source.on_overwrite == "replace":
            return self._swap(source, before, before.content)
        return self.load(source, before, Action.LOADED)

    def _again(self, source: FileBytes, before: Entry, loaded: Content) -> Change:
        if not self.upsert:
            return self._swap(source, before, loaded)
        # Under its first id, the file keeps its place among the others.
        return self._keeping_id(self.load(source, before, Action.LOADED), loaded)

    def _grown(self, source: FileBytes, before: Entry, loaded: Content, at_line_end: bool) -> Change:
        whole = at_line_end and is_line_based(source.file.path, self.source)
        # A record that was cut off inside quotes was counted as malformed, and is a good one now.
        if whole and not self.upsert and not (loaded.malformed and self._findable(loaded)):
            return self._keeping_id(self.load(source, before, Action.EXTENDED), loaded)
        return self._swap(source, before, loaded, "it has grown from part of a record")

    @staticmethod
    def _keeping_id(change: Change, loaded: Content) -> Change:
        assert change.after.content is not None
        # Rows under two paths, or some under none, cannot be found by one.
        rows_path = loaded.rows_path if loaded.rows_path == change.after.content.rows_path else None
        content = replace(change.after.content, rows_id=loaded.rows_id, rows_path=rows_path)
        return replace(change, after=replace(change.after, content=content))

    def _overwritten(self, source: FileBytes, before: Entry, loaded: Content) -> Change:
        if self.source.on_overwrite == "replace":
            return self._swap(source, before, loaded)
        if self.source.on_overwrite is None:
            since = "it was skipped by start_from" if loaded.content_hash == UNREAD else "it was loaded"
            reason = (
                f"it has changed since {since}. Set on_overwrite: replace to swap its rows for the new ones, "
                "or on_overwrite: append to add them"
            )
            return self.hold(source.file, before, reason)
        if source.file.size == 0:
            # An upload can empty the file first; what follows is still compared with what was loaded.
            return self.unchanged(source, before, loaded)
        return self.load(source, before, Action.LOADED)

    def _findable(self, loaded: Content) -> bool:
        by_id = loaded.rows_id is not None and self.has_file_column
        return self.upsert or by_id or (self.has_path_column and loaded.rows_path is not None)

    def _swap(
        self, source: FileBytes, before: Entry, loaded: Content, why: str = "it is to be replaced"
    ) -> Change:
        # What start_from left out cannot be in a table of ours, and the user may ask for it in any other.
        wanted = self.has_file_column or (before.status is Status.AGAIN and not self._findable(loaded))
        if loaded.content_hash == UNREAD and wanted:
            return self.load(source, before, Action.LOADED)
        if loaded.content_hash != UNREAD and not loaded.row_count:
            return self.load(source, before, Action.REPLACED, replace(loaded, rows_path=None))
        if not self._findable(loaded):
            return self.hold(
                source.file, before, f"{why}, but {_CANNOT_FIND_ROWS.format(pipeline=self.pipeline)}"
            )
        return self.load(source, before, Action.REPLACED, loaded)
