"""What a pipeline has recorded of its files, alike for a table's ledger and a lake sink's records."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

import xxhash

from shared.config.file_source import FileSource
from shared.control.store import Value
from shared.errors import ConfigError, LostRace
from shared.lake.base import LakeFile
from shared.loads.files.discovery import Discovery
from shared.loads.files.ledger import UNREAD, Content, Entry, Status, version_id
from shared.loads.files.loader import FileLoader
from shared.loads.files.versions import note, note_for_retry
from shared.loads.identifiers import timestamp
from shared.loads.lakes.file_loader import LakeFileLoader
from shared.loads.lakes.file_records import FILE, LINEAGE
from shared.loads.lakes.outbox import Record
from shared.loads.loaders import loader_for
from shared.loads.tables.own_tables import COMMITS, FILES, HISTORY, REJECTS, STREAMS
from shared.operations.ledgers import BY_HAND, all_entries, as_recorded, entries_at, record
from shared.workspace import Workspace

_GIVEN_UP = "an operator gave up on this version"


class Book(ABC):
    discovery: Discovery
    stream: str

    @staticmethod
    def is_given_up(entry: Entry) -> bool:
        return entry.status is Status.SKIPPED and entry.reason == _GIVEN_UP

    @abstractmethod
    def has_begun(self) -> bool: ...

    @abstractmethod
    def entries(self, paths: Sequence[str]) -> dict[str, Entry]: ...

    @abstractmethod
    def all_entries(self) -> Iterator[Entry]:
        """Those of other pipelines too, if they differ from this one only in their pattern."""

    @abstractmethod
    def skip(self, file: LakeFile, before: Entry | None) -> None:
        """No run loads this version."""

    @abstractmethod
    def load_again(self, files: Sequence[tuple[LakeFile, Entry]]) -> None:
        """The next run loads these in place of what they gave before."""

    @abstractmethod
    def forget(self, entries: Sequence[Entry]) -> None:
        """The next run takes these for new files."""

    @abstractmethod
    def mark(self) -> object:
        """It changes with every load."""

    @abstractmethod
    def reset(self, mark: object) -> None:
        """As before the first run. What was loaded stays. Raises LostRace if the mark has changed.

        No lease stops a load by event, so one that commits meanwhile is either noticed or kept whole.
        """


class TableBook(Book):
    def __init__(self, loader: FileLoader) -> None:
        self.route, self.discovery = loader.route, loader.route.discovery
        self.stream = self.route.stream.id

    def has_begun(self) -> bool:
        return self.route.stream.read() is not None

    def entries(self, paths: Sequence[str]) -> dict[str, Entry]:
        return entries_at(self.route, paths)

    def all_entries(self) -> Iterator[Entry]:
        return all_entries(self.route)

    def skip(self, file: LakeFile, before: Entry | None) -> None:
        record(self.route, [note(file, before, Status.SKIPPED, _GIVEN_UP)])

    def load_again(self, files: Sequence[tuple[LakeFile, Entry]]) -> None:
        record(self.route, [note_for_retry(*each, Status.AGAIN, "a backfill asked for it") for each in files])

    def forget(self, entries: Sequence[Entry]) -> None:
        changes = [
            note_for_retry(as_recorded(each), each, Status.AGAIN, "it was forgotten") for each in entries
        ]
        for change in changes:
            change.replaced, change.after = change.after.content, replace(change.after, content=None)
        record(self.route, changes)

    def mark(self) -> object:
        own = self.route.stream.own
        if not own.exist():
            return 0
        count = f"SELECT COUNT(*) FROM {own.name(HISTORY)} WHERE stream = ?"
        with own.database.transaction(read_only=True) as session:
            return session.query(count, [self.stream])[0][0]

    def reset(self, mark: object) -> None:
        own = self.route.stream.own
        if not own.exist():
            return
        with own.database.transaction() as session:
            # Every load adds to the history, which goes last, so its count shows one that lost any part.
            *_, history = [
                session.execute(f"DELETE FROM {own.name(table)} WHERE stream = ?", [self.stream])
                for table in (STREAMS, FILES, COMMITS, REJECTS, HISTORY)
            ]
            if history != mark:
                raise LostRace("another load wrote to the ledger first")


class LakeBook(Book):
    """An entry's `rows_path` is the file that was written for it."""

    def __init__(self, loader: LakeFileLoader) -> None:
        self.loader, self.discovery, self.outbox = loader, loader.discovery, loader.outbox
        self.stream = loader.destination.stream

    def has_begun(self) -> bool:
        return self.loader.has_begun()

    def entries(self, paths: Sequence[str]) -> dict[str, Entry]:
        found = ((path, self.loader.record(path)) for path in paths)
        return {path: self._entry(path, value) for path, value in found if value}

    def all_entries(self) -> Iterator[Entry]:
        aside = self.entries([each.path for each in self.loader.set_aside()])
        yield from aside.values()
        for key, value in self.outbox.peek_all(FILE):
            if (path := key.removeprefix(FILE)) not in aside:
                yield self._entry(path, value)

    def _entry(self, path: str, value: Value) -> Entry:
        status, etag, reason = Status(value["status"]), value["etag"], value.get("reason")
        taken = (self.outbox.peek(FILE + path) or {}) if status is Status.SET_ASIDE else value
        content = None
        if "hash" in taken:
            rows = {"row_count": taken["rows"], "rows_path": taken["output"]}
            content = Content(taken["hash"], taken["size"], 0, **rows)
        if not etag:
            status, reason = Status.AGAIN, "a backfill asked for it"
        elif value.get("given_up") == etag:
            status, reason = Status.SKIPPED, _GIVEN_UP
        entry = Entry(path, status, etag, 0, content, reason, 0, value["run"], value["at"])
        return replace(entry, version_id=version_id(as_recorded(entry)))

    def skip(self, file: LakeFile, before: Entry | None) -> None:
        old = self.outbox.read(FILE + file.path, BY_HAND)
        kept = old.value or _without_rows()
        self.outbox.change([(old, {**kept, "etag": file.etag, "given_up": file.etag})])
        self.loader.clear_set_aside([file.path])

    def load_again(self, files: Sequence[tuple[LakeFile, Entry]]) -> None:
        # Like a file that was empty and has grown, which is written over its own output.
        empty = {"etag": "", "size": 0, "hash": xxhash.xxh3_128_hexdigest(b"")}
        for file, _ in files:
            old = self.outbox.read(FILE + file.path, BY_HAND)
            written = old.value if old.value and old.value.get("output") else None
            self._rewrite(file.path, old, written | empty if written else _without_rows() | {"etag": ""})

    def forget(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            old = self.outbox.read(FILE + entry.path, BY_HAND)
            if (old.value or {}).get("hash") != (entry.content and entry.content.content_hash):
                raise LostRace(f"another load took {entry.path} first")
            self._rewrite(entry.path, old, None)

    def _rewrite(self, path: str, old: Record, value: Value | None) -> None:
        """With the copy that follows the file through a rename, which would bring the old value back."""
        changes = [(old, value)]
        if lineage := (old.value or {}).get("lineage"):
            copy = self.outbox.read(LINEAGE + lineage, BY_HAND)
            if copy.value and copy.value["path"] == path:
                changes.append((copy, value and copy.value | {"entry": value}))
        self.outbox.change(changes)
        self.loader.clear_set_aside([path])

    def mark(self) -> object:
        return self.loader.mark()

    def reset(self, mark: object) -> None:
        self.loader.reset(mark)


def _without_rows() -> Value:
    """A lake sink's record of a file that gave no rows, whose next version is therefore a new file."""
    return {"status": "loaded", "output": None, "run": BY_HAND, "at": timestamp()}


def reads_files(workspace: Workspace, name: str) -> bool:
    """Nothing is contacted."""
    return isinstance(getattr(workspace.runnable(name), "source", None), FileSource)


def book_of(workspace: Workspace, name: str) -> Book:
    if not reads_files(workspace, name):
        raise ConfigError(f"{name} loads no files")
    loader = loader_for(workspace, name)
    if isinstance(loader, LakeFileLoader):
        return LakeBook(loader)
    assert isinstance(loader, FileLoader)
    return TableBook(loader)


def was_read(entry: Entry | None) -> Content | None:
    """The version that was loaded, if lakeload has loaded one."""
    return entry.content if entry and entry.content and entry.content.content_hash != UNREAD else None
