"""What a ledger records of a file, whatever the sink: its entry, its loaded content, and changes to them."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from shared.common.identifiers import new_id, number_hash
from shared.control.clock import utc_now
from shared.storage.base import LakeFile

UNREAD = "unread"  # stands for the hash of a file that was loaded by whatever ran before `start_from`
PENDING = "pending"  # stands for the hash of a file that is still streaming, inside its own transaction
BY_HAND = "operator"  # stands for the run in what a command writes to the ledger
GIVEN_UP = "an operator gave up on this version"
ASKED_FOR = "a backfill asked for it"


class Status(StrEnum):
    """Says where a path stands."""

    LOADED = "loaded"
    SET_ASIDE = "set_aside"  # it cannot be loaded faithfully
    HELD = "held"  # it could be, but only the user can say whether it should
    SKIPPED = "skipped"
    AGAIN = "again"  # to be loaded once more, in place of its rows
    GONE = "gone"  # moved or deleted


class Action(StrEnum):
    """Says what a change does, besides the statuses that are no load."""

    LOADED = "loaded"
    REPLACED = "replaced"
    EXTENDED = "extended"
    UNCHANGED = "unchanged"
    MOVED = "moved"


LOADS = (Action.LOADED, Action.REPLACED, Action.EXTENDED)
PROBLEMS = (Status.SET_ASIDE, Status.HELD)


@dataclass(frozen=True)
class Content:
    """Describes the version of a file whose rows are in the sink."""

    content_hash: str  # of its stored bytes
    content_size: int  # of its stored bytes
    content_id: int  # finds it under any path, compressed or not
    opening_id: int | None = None  # finds it once it has grown
    records: int = 0
    malformed: int = 0
    row_count: int = 0
    rows_id: int | None = None  # what its rows carry in our file column
    rows_path: str | None = None  # what they carry in the user's {path} column, or their file in a lake

    @property
    def counts(self) -> bool:
        """Tell whether loading it a second time could change the sink."""
        return bool(self.row_count) or self.content_hash == UNREAD


@dataclass(frozen=True)
class Entry:
    """Describes one path in the ledger."""

    path: str
    status: Status
    etag: str  # of the version last seen, which need not be the one loaded
    version_id: int  # a listed file with this id needs no work; 0 matches none
    content: Content | None = None
    reason: str | None = None
    generation: int = 0
    run_id: str | None = None
    recorded_at: str | None = None
    copy_of: int | None = None  # the `content_id` that it repeats; 0 if only the user can end its hold

    @property
    def is_copy(self) -> bool:
        """Tell whether it was held or skipped as a duplicate, and not by hand."""
        is_left_out = self.status in (Status.HELD, Status.SKIPPED) and not self.is_given_up
        return self.copy_of is not None and is_left_out

    @property
    def is_given_up(self) -> bool:
        """Tell whether `lakeload skip` has left this version out."""
        return self.status is Status.SKIPPED and self.reason == GIVEN_UP


@dataclass(frozen=True)
class Original:
    """Describes content whose rows are in the sink, with the path that had it last."""

    path: str
    content: Content
    entry: Entry | None = None  # None once another version has that path's entry
    has_grown: bool = False  # its rows are the first of a longer version's
    history_id: int = 0  # in a table, the line of history that remembers it once it has no entry


@dataclass
class Change:
    """Swaps one entry. A load fills in its counts as it learns them."""

    file: LakeFile
    before: Entry | None
    after: Entry
    action: Action | Status
    load_id: int
    replaced: Content | None = None  # whose rows go
    row_count: int = 0
    bad_rows: int = 0
    is_same: bool = False  # it has just the content of `before`
    has_grown: bool = False  # it begins with the content of `before`
    moved_from: Original | None = None
    alike: frozenset[int | None] = frozenset()  # the `rows_id` of each load that it knowingly repeats
    # Loads that may be of the same content share this key, and the ledger lets them commit only in turn.
    claim: int | None = None
    is_first_claim: bool = False

    @property
    def displaced(self) -> Content | None:
        """Give the content that loses its entry while its rows stay, as with on_overwrite: append."""
        old, new = self.before.content if self.before else None, self.after.content
        if not old or not new or not old.counts or self.is_same or not isinstance(self.action, Action):
            return None
        if self.has_grown:
            return replace(old, rows_id=new.rows_id, opening_id=None)
        return None if self.replaced or self.action is Action.UNCHANGED else old


def version_id(file: LakeFile, *context: str) -> int:
    """Identify a version. One that is set aside names what it was tried against, so a change retries it."""
    return number_hash(file.path, file.etag, *context)


def content_id(stream: str, digest: str) -> int:
    """Identify a stream's content by its digest."""
    return number_hash(stream, digest)


def unread_id(stream: str, etag: str, size: int) -> int:
    """Identify a file that was never read. A rename changes only what follows the slash in an ETag."""
    return number_hash(stream, etag.partition("/")[0], size)


def size_id(stream: str, size: int) -> int:
    """Stand in for the `opening_id` of content whose first lines were not recorded."""
    return number_hash(stream, "size", size)


def was_read(entry: Entry | None) -> Content | None:
    """Give the version that was loaded, if lakeload has loaded one."""
    return entry.content if entry and entry.content and entry.content.content_hash != UNREAD else None


def as_recorded(entry: Entry) -> LakeFile:
    """Describe the version that an entry last saw."""
    return LakeFile(entry.path, 0, utc_now(), entry.etag)


def note(file: LakeFile, before: Entry | None, status: Status, reason: str, *context: str) -> Change:
    """Record a status, and keep what is known of the loaded content."""
    settled = 0 if status is Status.GONE else version_id(file, *context)
    after = Entry(file.path, status, file.etag, settled, before.content if before else None, reason)
    if reason == GIVEN_UP and before and before.etag == file.etag:
        after = replace(after, copy_of=before.copy_of)  # by which it is known once it has moved
    return Change(file, before, after, status, new_id())


def note_for_retry(file: LakeFile, before: Entry | None, status: Status, reason: str) -> Change:
    """Record a status that settles no version, so the next run looks at the file afresh."""
    return amended(note(file, before, status, reason), version_id=0)


def amended(change: Change, **values: object) -> Change:
    """Give the change with other values in its new entry."""
    return replace(change, after=replace(change.after, **values))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Event:
    """Describes one line of a file's history."""

    at: datetime
    run: str
    action: str
    rows: int
    bad_rows: int
    reason: str | None
