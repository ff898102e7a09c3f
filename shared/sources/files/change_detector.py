"""Decides what a version of a file means for a sink: new rows, a tail, a swap, nothing, or a question."""

from dataclasses import dataclass, replace

from shared.common.identifiers import new_id
from shared.config.file_source import FileSource
from shared.formats.reader import is_line_based
from shared.sources.files.contents import FileBytes
from shared.sources.files.entries import (
    PENDING,
    UNREAD,
    Action,
    Change,
    Content,
    Entry,
    Status,
    amended,
    content_id,
    note,
    unread_id,
    version_id,
)
from shared.storage.base import LakeFile

_CANNOT_FIND_ROWS = (
    "its loaded rows cannot be told from the others in the table. Delete them and run `lakeload state "
    '{pipeline} --forget PATH`; for next time, add extra_columns: {{source_file: "{{path}}"}}'
)


@dataclass(frozen=True)
class ChangeDetector:
    """Compares a file with what was loaded from its own path. `Duplicates` compares it with other paths."""

    pipeline: str
    stream: str
    source: FileSource
    context: str  # the configuration and the sink that a file is tried against
    upsert: bool = False
    can_extend: bool = True  # the sink can add a grown file's new rows to its old ones
    finds_rows_by_id: bool = True
    finds_rows_by_path: bool = False
    keeps_paths: bool = False  # it mirrors files under their names, so no path is another's duplicate

    def hold(self, file: LakeFile, before: Entry | None, reason: str) -> Change:
        """Leave the file until it, or the configuration, changes."""
        return note(file, before, Status.HELD, reason, self.context)

    def must_load_again(self, entry: Entry) -> bool:
        """Tell whether it was asked for, or may have missed the keys that a correction gave up."""
        has_rows = entry.content is not None and entry.content.content_hash != UNREAD
        missed = entry.status in (Status.GONE, Status.HELD, Status.SET_ASIDE)
        return entry.status is Status.AGAIN or (self.upsert and has_rows and missed)

    def decide(self, source: FileBytes, before: Entry | None) -> Change:
        """Give the change that this version makes to its path's entry."""
        file, loaded = source.file, before.content if before else None
        if before is None or loaded is None:
            return self.load(source, before, Action.LOADED)
        again = self.must_load_again(before)
        if loaded.content_hash == UNREAD:
            return self.swap(source, before, loaded) if again else self._overwritten(source, before, loaded)
        if self.is_version(source, loaded):
            change = self._again(source, before, loaded) if again else self.unchanged(source, before, loaded)
            return replace(change, is_same=True)
        if not loaded.records and not loaded.malformed:
            return self.load(source, before, Action.LOADED)
        if self.begins_with(source, loaded):
            return self._grown(source, before, loaded, not again and source.ends_line_at(loaded.content_size))
        is_longer = source.is_compressed and file.size > loaded.content_size
        if is_longer and source.stored_prefix(loaded.content_size) == loaded.content_hash:
            return self._grown(source, before, loaded, False)
        return self._overwritten(source, before, loaded)

    def is_version(self, source: FileBytes, loaded: Content) -> bool:
        """Tell whether the file has just this content."""
        file = source.file
        if loaded.content_hash == UNREAD:
            return unread_id(self.stream, file.etag, file.size) == loaded.content_id
        if file.size == loaded.content_size and source.digest() == loaded.content_hash:
            return True
        # Other stored bytes hold the same content only if one of the two is compressed.
        was_compressed = loaded.content_id != content_id(self.stream, loaded.content_hash)
        if source.is_compressed and not source.is_hashed and loaded.opening_id not in source.openings:
            return False
        return (source.is_compressed or was_compressed) and (
            content_id(self.stream, source.content()[0]) == loaded.content_id
        )

    @staticmethod
    def begins_with(source: FileBytes, loaded: Content) -> bool:
        """Tell whether the file's content begins with all the bytes that were loaded."""
        if source.is_compressed and not source.is_hashed and loaded.opening_id not in source.openings:
            return False
        return source.prefixes([loaded.content_size]).get(loaded.content_size) == loaded.content_hash

    def identified(self, content: Content, source: FileBytes) -> Content:
        """Give the content with the hashes and ids of this file, which has been read."""
        return replace(
            content,
            content_hash=source.digest(),
            content_size=source.file.size,
            content_id=content_id(self.stream, source.content()[0]),
            opening_id=source.openings[-1] if source.openings else None,
        )

    def complete(self, change: Change, source: FileBytes) -> None:
        """Put the hashes and ids of a file that has streamed into its change."""
        assert change.after.content is not None
        change.after = replace(change.after, content=self.identified(change.after.content, source))

    def load(
        self, source: FileBytes, before: Entry | None, action: Action, replaced: Content | None = None
    ) -> Change:
        """Give the change that loads the whole file."""
        file, load_id = source.file, new_id()
        rows_path = file.path if self.finds_rows_by_path else None
        content = Content(PENDING, file.size, 0, rows_id=load_id, rows_path=rows_path)
        if source.data is not None:
            content = self.identified(content, source)
        after = Entry(file.path, Status.LOADED, file.etag, version_id(file), content)
        return Change(file, before, after, action, load_id, replaced)

    def unchanged(self, source: FileBytes, before: Entry, loaded: Content) -> Change:
        """Give the change that notes a new version with no new rows."""
        file = source.file
        # An empty file may be the successor of a rotated log, which must still be recognised.
        content = self.identified(loaded, source) if file.size else loaded
        after = Entry(file.path, Status.LOADED, file.etag, version_id(file), content)
        return Change(file, before, after, Action.UNCHANGED, new_id())

    def _again(self, source: FileBytes, before: Entry, loaded: Content) -> Change:
        if not self.upsert:
            return self.swap(source, before, loaded)
        # Under its first id, the file keeps its place among the others.
        return self._keeping_id(self.load(source, before, Action.LOADED), loaded)

    def _grown(self, source: FileBytes, before: Entry, loaded: Content, at_line_end: bool) -> Change:
        whole = at_line_end and is_line_based(source.file.path, self.source)
        # A record that was cut off inside quotes was counted as malformed, and is a good one now.
        if whole and self.can_extend and not (loaded.malformed and self.can_find_rows(loaded)):
            change = self._keeping_id(self.load(source, before, Action.EXTENDED), loaded)
        else:
            change = self.swap(source, before, loaded, "it has grown from part of a record")
        return replace(change, has_grown=True)

    @staticmethod
    def _keeping_id(change: Change, loaded: Content) -> Change:
        content = change.after.content
        assert content is not None
        # Rows under two paths, or some under none, cannot be found by one.
        rows_path = loaded.rows_path if loaded.rows_path == content.rows_path else None
        return amended(change, content=replace(content, rows_id=loaded.rows_id, rows_path=rows_path))

    def _overwritten(self, source: FileBytes, before: Entry, loaded: Content) -> Change:
        if self.source.on_overwrite == "replace":
            return self.swap(source, before, loaded)
        if self.source.on_overwrite is None:
            is_unread = loaded.content_hash == UNREAD
            rows = "earlier rows" if is_unread or self.keeps_paths else f"earlier rows ({loaded.row_count:,})"
            reason = (
                f"it has changed since it was {'skipped by start_from' if is_unread else 'loaded'}. If it "
                f"holds new rows, set `on_overwrite: append`, which keeps its {rows} and adds these. If it "
                "is a correction, set `on_overwrite: replace`, which deletes the earlier rows"
            )
            return self.hold(source.file, before, reason)
        if source.file.size == 0:
            # An upload can empty the file first; what follows is still compared with what was loaded.
            return self.unchanged(source, before, loaded)
        return self.load(source, before, Action.LOADED)

    def can_find_rows(self, loaded: Content) -> bool:
        """Tell whether the sink can remove just these rows."""
        by_id = loaded.rows_id is not None and self.finds_rows_by_id
        return self.upsert or by_id or (self.finds_rows_by_path and loaded.rows_path is not None)

    def swap(
        self, source: FileBytes, before: Entry, loaded: Content, why: str = "it is to be replaced"
    ) -> Change:
        """Give the change that loads the file in place of the rows of `loaded`, or else holds it."""
        # What start_from left out cannot be in a table of ours, and the user may ask for it in any other.
        wanted = self.finds_rows_by_id or (before.status is Status.AGAIN and not self.can_find_rows(loaded))
        if loaded.content_hash == UNREAD and wanted:
            return self.load(source, before, Action.LOADED)
        if loaded.content_hash != UNREAD and not loaded.row_count:
            return self.load(source, before, Action.REPLACED, replace(loaded, rows_path=None))
        if not self.can_find_rows(loaded):
            return self.hold(
                source.file, before, f"{why}, but {_CANNOT_FIND_ROWS.format(pipeline=self.pipeline)}"
            )
        return self.load(source, before, Action.REPLACED, loaded)
