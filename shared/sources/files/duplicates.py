"""The rule that a file is its content: what was loaded under another path is a move, or a duplicate."""

import functools
import posixpath
from collections.abc import Collection, Sequence
from dataclasses import replace

from shared.common.errors import FileChanged, FileUnavailable
from shared.common.identifiers import number_hash
from shared.formats.reader import is_line_based
from shared.sources.files.change_detector import ChangeDetector
from shared.sources.files.content_search import ContentSearch, Match
from shared.sources.files.contents import FileBytes
from shared.sources.files.entries import (
    GIVEN_UP,
    UNREAD,
    Action,
    Change,
    Entry,
    Original,
    Status,
    amended,
    note,
    version_id,
)
from shared.sources.files.ledger import FileLedger
from shared.sources.files.path_values import dates_in, has_other_date, is_next_delivery, unpacked_path
from shared.sources.files.prefix_hashes import OPENING_LINES
from shared.storage.base import LakeFile, same_object

_LOOKED_FOR = 20  # originals of one content, of which there are several only by `duplicates: load`


def duplicate(detector: ChangeDetector, file: LakeFile, before: Entry | None, what: str, of: int) -> Change:
    """Hold a duplicate of the content `of`, or skip it if the source says so."""
    if detector.source.duplicates == "skip":
        return amended(note(file, before, Status.SKIPPED, what), copy_of=of)
    return _held(detector, file, before, what, of)


def _held(detector: ChangeDetector, file: LakeFile, before: Entry | None, what: str, of: int) -> Change:
    name = detector.pipeline
    reason = (
        f"{what}. If it is a copy, delete it or run `lakeload skip {name} PATH`; if it is new data, run "
        f"`lakeload backfill {name} --path PATH`. For every such file, set `duplicates: skip` or "
        "`duplicates: load` in the source"
    )
    return amended(detector.hold(file, before, reason), copy_of=of)


def is_asked_for(entry: Entry | None) -> bool:
    """Tell whether a command has said that this path is to be loaded."""
    return entry is not None and entry.status is Status.AGAIN


class Duplicates:
    """Reviews changes, which were decided by path, against the content that other paths have loaded."""

    def __init__(self, detector: ChangeDetector, ledger: FileLedger, search: ContentSearch) -> None:
        self.detector, self.ledger, self.search = detector, ledger, search
        self._lake, self._choice = ledger.discovery.lake, detector.source.duplicates
        # With `order_by`, the rows themselves say which is newer, so a later file cannot undo them.
        self._is_ordered = bool(getattr(ledger.discovery.pipeline.sink, "order_by", ()))
        self._stat = functools.cache(self._lake.stat)
        self._copies = functools.cache(lambda of: ledger.copies([of]))

    def review(self, change: Change, source: FileBytes) -> Change | Original:
        """Give the change as it stands, a hold or skip in its place, or the original that has moved."""
        if not (match := self.search.match(change, source)):
            return change
        self._require_present(source.file)
        if (found := self._verdict(change, match)) is change:
            change.alike = match.rows_ids
        return self.unless_skipped(found) if isinstance(found, Change) and match.is_whole else found

    def unless_skipped(self, change: Change) -> Change:
        """Skip a held duplicate that the user has skipped before it was compressed, unpacked or moved."""
        file, of = change.file, change.after.copy_of
        if change.action is not Status.HELD or not of:
            return change
        new = unpacked_path(file.path)
        paths = [
            path
            for path in self._copies(of)
            if posixpath.basename(old := unpacked_path(path)) == posixpath.basename(new) and path != file.path
            if old == new or not (is_next_delivery(path, file.path) or self._stat(path))
        ]
        if not any(entry.is_given_up for entry in self.ledger.entries(paths).values()):
            return change
        return amended(note(file, change.before, Status.SKIPPED, GIVEN_UP), copy_of=of)

    def _verdict(self, change: Change, match: Match) -> Change | Original:
        name = posixpath.basename(change.file.path)
        of_its_date = [each for each in match.originals if not has_other_date(each.path, change.file.path)]
        if not of_its_date:
            return self._of_another_date(change, match)
        match = match._replace(originals=of_its_date)
        # Stable, so the latest comes first among the rest.
        originals = sorted(match.originals, key=lambda each: posixpath.basename(each.path) != name)
        for original in originals[:_LOOKED_FOR]:
            if not self._is_still_there(original, change):
                return self._of_one_that_left(change, original, match.is_whole)
        return self._of_one_that_stays(change, match)

    def confirm(self, change: Change, source: FileBytes) -> None:
        """Raise FileChanged if a load, about to commit, may repeat one that came after it was decided."""
        match = self.search.match(change, source)
        if match and not match.rows_ids <= change.alike and self.review(change, source) is not change:
            raise FileChanged(f"{source.file.path} has content that was loaded under another path")
        # The ledger cannot show that a longer file begins with this one, but it would have moved there.
        if (
            not change.is_first_claim
            and change.claim
            and is_line_based(source.file.path, self.detector.source)
        ):
            is_short = len(source.openings) < len(OPENING_LINES)
            if is_short or max(source.watched_sizes, default=0) > source.file.size:
                self._require_present(source.file)

    def _require_present(self, file: LakeFile) -> None:
        """While we held its bytes, another worker may have loaded it under a new name."""
        found = self._stat(file.path)
        if found is None or found.etag != file.etag:
            raise FileChanged(f"{file.path} was moved after it was read")

    def _is_still_there(self, original: Original, change: Change) -> bool:
        if original.path == change.file.path:
            # An earlier version has come back: sent again, unless the one in between has moved on.
            return bool(change.before and change.before.content)
        if (there := self._stat(original.path)) is None:
            return False
        if has_content(original, there):
            return True
        source = FileBytes(self._lake, there, options=self.detector.source)
        try:
            if self.detector.is_version(source, original.content):
                return True
            return self.detector.begins_with(source, original.content)
        except FileUnavailable:
            return True

    def _of_another_date(self, change: Change, match: Match) -> Change | Original:
        """Another day's file may well repeat the rows, so it makes no difference whether that one is gone."""
        file, before, original = change.file, change.before, match.originals[0]
        if is_asked_for(before) or self._choice == "load":
            return change
        if self._choice == "skip" and not match.is_whole:
            return original  # the repeated rows are skipped, and the others are not lost
        what = (
            f"it {'has' if match.is_whole else 'begins with'} the content of {original.path}, of another date"
        )
        if self._choice == "skip":
            return duplicate(self.detector, file, before, what, original.content.content_id)
        name, has_one_date = self.detector.pipeline, len(dates_in(file.path) | dates_in(original.path)) == 2
        column = ', or add `extra_columns: {file_date: "{date}"}` to the pipeline' * has_one_date
        one = f", or run `lakeload skip {name} PATH` for this file" * match.is_whole
        reason = (
            f"{what}. If each date's rows count, set `duplicates: load` in the source{column}; "
            f"`lakeload backfill {name} --path PATH` loads just this file. To leave the repeated rows out, "
            f"set `duplicates: skip`{one}"
        )
        return amended(self.detector.hold(file, before, reason), copy_of=original.content.content_id)

    def _of_one_that_left(self, change: Change, original: Original, is_whole: bool) -> Change | Original:
        file, before = change.file, change.before
        is_renamed = original.entry and same_object(original.entry.etag, file.etag)
        # A sender who deletes each file once it is loaded may well send the same content on another day.
        if (
            not is_renamed
            and self._stat(original.path) is None
            and is_next_delivery(original.path, file.path)
        ):
            if self._choice == "load":
                return change
            if self.detector.upsert and is_whole and self._choice is None:
                if is_asked_for(before) or not self._could_undo(original, file):
                    return change
                what = f"it has the content of {original.path}, and would undo the files that came after that"
                return _held(self.detector, file, before, what, 0)
        if not original.has_grown:
            return original
        if is_asked_for(before):
            return change
        what = f"its rows were loaded from {original.path}"
        return amended(note(file, before, Status.SKIPPED, what), copy_of=original.content.content_id)

    def _could_undo(self, original: Original, file: LakeFile) -> bool:
        return not self._is_ordered and self.ledger.could_change(original.content, file)

    def _of_an_earlier_version(self, change: Change, original: Original) -> Change | Original:
        """Decide on content that has come back to its path, under upsert."""
        file, before = change.file, change.before
        if change.action is not Action.LOADED or is_asked_for(before):
            return change
        between = before.content if before else None
        if between and not between.counts and between.rows_id == original.history_id:
            return original  # restored after an upload without rows, so it keeps its place among the others
        # A daily file may undo its own versions.
        if self._choice == "load" or not (
            self._could_undo(original, file) and self.ledger.has_newer_file(original)
        ):
            return change
        name = self.detector.pipeline
        reason = (
            "it has content that it had before, and may undo other files that came after that. If it was "
            f"only restored, run `lakeload skip {name} PATH`; if it is new data, run `lakeload backfill "
            f"{name} --path PATH`. To load every such file, set `duplicates: load` in the source"
        )
        return amended(self.detector.hold(file, before, reason), copy_of=0)

    def _of_one_that_stays(self, change: Change, match: Match) -> Change | Original:
        file, before, original = change.file, change.before, match.originals[0]
        of, has_come_back = original.content.content_id, original.path == file.path
        if self.detector.upsert and has_come_back and match.is_whole:
            return self._of_an_earlier_version(change, original)
        if is_asked_for(before) or self._choice == "load":
            return change
        if self.detector.upsert and not match.is_whole:
            return change
        if has_come_back:
            if change.action is Status.HELD:
                return change
            if self.detector.source.on_overwrite == "replace":
                return original
            what, of = f"it {'has' if match.is_whole else 'begins with'} content that it had before", 0
        elif match.is_whole:
            what = f"it has the same content as {original.path}, which is loaded"
        else:
            what = f"it begins with all that was loaded from {original.path}, which is still there"
        if self._choice == "skip" and not match.is_whole:
            return original  # so that just the rows it has gained are loaded
        if self.detector.upsert and not self._choice and not self.ledger.could_change(original.content, file):
            # As the newest file, it must still win over one that is older and comes late.
            if is_next_delivery(original.path, file.path):
                return change
            return amended(note(file, before, Status.SKIPPED, what), copy_of=of)
        return duplicate(self.detector, file, before, what, of)

    def moves(self, found: Sequence[tuple[Change, FileBytes, Original]]) -> list[list[Change]]:
        """Give, for each file, the change that takes its original's rows over, and one to free its path."""
        leaving = {original.content for _, _, original in found}
        return [self._move(*each, leaving) for each in found]

    def _move(
        self, by_path: Change, source: FileBytes, original: Original, leaving: Collection[object]
    ) -> list[Change]:
        detector, before, file = self.detector, by_path.before, source.file
        change, own = detector.load(source, before, Action.LOADED), before and before.content
        # The rows that this path had stay, unless they are to be replaced or are the start of the original's.
        if before and own and own not in leaving:
            is_start = by_path.has_grown and detector.can_find_rows(own)
            if is_start or detector.source.on_overwrite == "replace":
                change = detector.swap(source, before, own)
        if change.action is Status.HELD:
            return [change]
        content, is_unread = original.content, original.content.content_hash == UNREAD
        status, reason = Status.SKIPPED if is_unread else Status.LOADED, f"moved from {original.path}"
        is_same = detector.is_version(source, content)
        if is_same and not is_unread:
            content = detector.identified(content, source)
        after = Entry(file.path, status, file.etag, version_id(file), content, reason)
        if is_asked_for(before) or self._must_load_again(original):
            after = replace(after, status=Status.AGAIN, version_id=0)
        elif not is_same:  # the next pass loads what it has gained
            after = replace(after, etag="", version_id=0)
        moved = replace(change, action=Action.MOVED, after=after, moved_from=original)
        if original.entry is None:
            return [replace(moved, load_id=number_hash("moved", original.history_id))]
        old_file = replace(file, path=original.path, etag=original.entry.etag)
        left = note(old_file, original.entry, Status.GONE, f"moved to {file.path}")
        return [moved, amended(left, content=None)]

    def _must_load_again(self, original: Original) -> bool:
        detector, content = self.detector, original.content
        if content.content_hash == UNREAD:
            return is_asked_for(original.entry)
        if detector.must_load_again(original.entry) if original.entry else detector.upsert:
            return True
        # Rows that are found by their old path would be taken for those of the file that is there now.
        by_path = not (detector.finds_rows_by_id or detector.upsert) and detector.can_find_rows(content)
        return by_path and detector.source.on_overwrite == "replace" and bool(self._stat(original.path))


def has_content(original: Original, there: LakeFile | None) -> bool:
    """Tell, without reading it, that the file at an original's path is the one that was loaded."""
    entry = original.entry
    if entry is None or there is None or entry.status is not Status.LOADED:
        return False
    # The size too, since an empty version is noted under the content of the one before it.
    return (there.etag, there.size) == (entry.etag, original.content.content_size)
