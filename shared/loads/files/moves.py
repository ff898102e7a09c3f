"""Recognises a loaded file under a new path, so that its rows are not loaded twice."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from shared.errors import FileChanged
from shared.lake.base import Lake, LakeFile
from shared.loads.files.contents import FileBytes
from shared.loads.files.ledger import UNREAD, Action, Change, Content, Entry, Ledger, Status
from shared.loads.files.openings import MOST_ALIKE, Loaded, moved_from
from shared.loads.files.versions import Judge, note, object_id
from shared.loads.identifiers import number_hash

_WHOLE = (Action.LOADED, Action.REPLACED)


def _content(change: Change) -> Content:
    assert change.after.content is not None
    return change.after.content


def _is_newcomer(change: Change) -> bool:
    """Whether the ledger does not know this object under this path."""
    known = change.before and change.before.content
    return not known or known.object_id != _content(change).object_id


def _is_asked_for(entry: Entry | None) -> bool:
    return entry is not None and entry.status is Status.AGAIN


def _is_version(loaded: Content, source: FileBytes) -> bool:
    return loaded.content_size == source.file.size and loaded.content_hash in (UNREAD, source.digest())


def _as_loaded(entry: Entry) -> Loaded:
    assert entry.content is not None
    etag = entry.etag if entry.status is Status.LOADED else ""
    return Loaded(entry.path, etag, entry.content.content_size, entry.content.content_hash)


def _vacate(origin: Entry, renamed: LakeFile) -> Change:
    """Whatever comes to the old path is then a new file."""
    old_file = replace(renamed, path=origin.path, etag=origin.etag)
    left = note(old_file, origin, Status.GONE, f"renamed to {renamed.path}")
    return replace(left, after=replace(left.after, content=None))


class Moves:
    """What the ledger knows of the files that these changes are about to load whole."""

    def __init__(
        self, ledger: Ledger, lake: Lake, judge: Judge, decided: Sequence[tuple[Change, FileBytes]]
    ) -> None:
        self.ledger, self.lake, self.judge = ledger, lake, judge
        self.stat = functools.cache(lake.stat)
        contents = [change.after.content for change, _ in decided if change.after.content]
        object_ids = [object_id(judge.stream, source) for _, source in decided]
        self.object_ids = set(object_ids)
        name_ids = [content.name_id for content in contents if content.name_id]
        self.by_object: dict[int, list[Entry]] = defaultdict(list)
        self.by_name: dict[int | None, list[Entry]] = defaultdict(list)
        # An upsert takes a row twice without harm.
        whole = [] if judge.upsert else [each for change, each in decided if change.action in _WHOLE]
        opening_ids = list({opening for each in whole for opening in each.openings})
        with ledger.database.transaction(read_only=True) as session:
            self.by_opening = ledger.latest_with_opening(session, opening_ids, MOST_ALIKE)
            # Before the entries: a load that commits in between then clashes with ours, or is seen.
            self.past = later = ledger.past_loads(session, object_ids)
            # An object's first load has the object's id, and each later one the hash of the id before.
            self.taken = set(self.past)
            while later := ledger.past_loads(session, [number_hash(load_id) for load_id in later]):
                self.taken.update(later)
            for entry in ledger.with_content(session, "object_id", object_ids):
                assert entry.content is not None
                self.by_object[entry.content.object_id].append(entry)
            for entry in ledger.with_content(session, "name_id", name_ids):
                assert entry.content is not None
                self.by_name[entry.content.name_id].append(entry)
            # After the entries: a version that loses its entry in between is then seen here.
            self.displaced_by_object = ledger.displaced(session, "object_id", object_ids)
            self.displaced_by_opening = ledger.displaced(session, "opening_id", opening_ids)

    def review(self, change: Change, source: FileBytes) -> list[Change]:
        """The change as it stands, or what takes its place. A rename is two: the new path and the old."""
        if not source.file.size:
            return [change]
        # A loaded file that was renamed over another is no new version of it, whatever its bytes suggest.
        whole = change if change.action in _WHOLE else self.judge.load(source, change.before, Action.LOADED)
        if _is_newcomer(whole) and (renamed := self._renamed(whole, source)):
            return renamed
        if not isinstance(change.action, Action):
            return [change]
        if change.action in _WHOLE and not _is_asked_for(change.before):
            if origin := self._copied_from(change, source):
                reason = (
                    f"it has the name and the bytes of {origin.path}, which was loaded and is gone. If it "
                    "was moved here, add this folder to `exclude`; if it is new data, run `lakeload "
                    f"backfill {self.judge.pipeline} --path PATH`"
                )
                return [self.judge.hold(source.file, change.before, reason)]
            if origin := self._moved_from(source):
                if self._is_to_be_replaced(origin):
                    # Loaded once more, since its extra columns may come from its path.
                    return self._take_over(source, change.before, origin, again=True)
                reason = (
                    f"it begins with all that was loaded from {origin.path}, which is no longer there. If it "
                    f"is new data, run `lakeload backfill {self.judge.pipeline} --path PATH`. If it is that "
                    "file, moved, leave it out with `exclude`; or, to get rows that it has gained, delete "
                    "that file's rows from the table and then backfill"
                )
                return [self.judge.hold(source.file, change.before, reason)]
        return [self._guarded(change)]

    def _renamed(self, change: Change, source: FileBytes) -> list[Change]:
        identity = _content(change).object_id
        if (identity in self.past or self.by_object[identity]) and self._has_left(source.file.path, identity):
            raise FileChanged(f"{source.file.path} was moved after it was read")
        origin = self._renamed_from(change, source) or self._displaced_from(change, source)
        return self._take_over(source, change.before, origin) if origin else []

    def _guarded(self, change: Change) -> Change:
        """Under the object's next id, a load clashes with any that is under way by another path."""
        if not _is_newcomer(change):  # the other would have to swap the same entry
            return change
        content = _content(change)
        load_id = content.object_id
        while load_id in self.taken:
            load_id = number_hash(load_id)
        self.taken.add(load_id)
        if content.rows_id == change.load_id:
            change.after = replace(change.after, content=replace(content, rows_id=load_id))
        change.load_id = load_id
        return change

    def _has_left(self, path: str, identity: int) -> bool:
        found = self.stat(path)
        return found is None or object_id(self.judge.stream, FileBytes(self.lake, found)) != identity

    def _renamed_from(self, change: Change, source: FileBytes) -> Entry | None:
        identity = _content(change).object_id
        for entry in self.by_object[identity]:
            assert entry.content is not None
            if (
                entry.path != source.file.path
                and self._has_left(entry.path, identity)
                and (source.lineage or _is_version(entry.content, source))
            ):
                return entry
        return None

    def _displaced_from(self, change: Change, source: FileBytes) -> Entry | None:
        """As a rotated log whose successor was seen first: its rows are there, and its entry is not."""
        identity = _content(change).object_id
        if self.by_object[identity] or identity not in self.displaced_by_object:
            return None
        latest = self.displaced_by_object[identity][0]
        assert latest.content is not None
        is_same = source.lineage or _is_version(latest.content, source)
        return latest if is_same and self.ledger.has_rows_of(latest.content) else None

    def _copied_from(self, change: Change, source: FileBytes) -> Entry | None:
        for entry in self.by_name[_content(change).name_id]:
            assert entry.content is not None
            gone = entry.content.row_count and self.stat(entry.path) is None
            if gone and entry.content.content_hash == source.digest():
                return entry
        return None

    def _moved_from(self, source: FileBytes) -> Entry | None:
        alike = {
            _as_loaded(entry): entry
            for by_opening in (self.displaced_by_opening, self.by_opening)
            for opening in source.openings
            for entry in by_opening.get(opening, ())
        }
        return next((alike[each] for each in moved_from(source, alike)), None)

    def _is_to_be_replaced(self, origin: Entry) -> bool:
        """Then its rows end up the same whether it was moved or overwritten, so there is nothing to ask."""
        replaces = self.judge.source.on_overwrite == "replace"
        return replaces and not origin.is_displaced and self.stat(origin.path) is not None

    def _take_over(
        self, source: FileBytes, before: Entry | None, origin: Entry, *, again: bool = False
    ) -> list[Change]:
        """The origin's rows now belong to this path."""
        assert origin.content is not None
        # A file that has moved on from here keeps its rows.
        moved_on = before and before.content and before.content.object_id in self.object_ids
        change = (
            self.judge.load(source, before, Action.LOADED)
            if moved_on
            else self.judge.renamed_over(source, before)
        )
        if change.action is Status.HELD:
            return [change]
        found = _content(change)
        content = replace(origin.content, object_id=found.object_id, name_id=found.name_id)
        status = Status.SKIPPED if content.content_hash == UNREAD else Status.LOADED
        after = replace(change.after, status=status, content=content, reason=f"renamed from {origin.path}")
        if again or self.judge.must_load_again(origin) or _is_asked_for(before):
            after = replace(after, status=Status.AGAIN, version_id=0)
        elif not _is_version(content, source):  # the next pass decides what the change means
            after = replace(after, etag=origin.etag, version_id=0)
        moved = replace(change, action=Action.MOVED, after=after)
        return [self._guarded(moved)] if origin.is_displaced else [moved, _vacate(origin, source.file)]
