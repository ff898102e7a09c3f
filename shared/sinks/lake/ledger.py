"""A lake sink's ledger, which is kept in the control store and commits through the outbox."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, override

from shared.common.errors import LostRace
from shared.common.identifiers import text_hash, timestamp
from shared.control.store import MAX_WRITES, Document, Value
from shared.sinks.lake.destination import Destination
from shared.sinks.lake.file_records import (
    ASIDE,
    BEGUN,
    CLAIM,
    COPIES,
    FILE,
    FORMAT_1,
    LOADED,
    OUTPUT,
    SIZES,
    TYPES,
    FileRecords,
    aside_value,
    entry_of,
    file_value,
)
from shared.sinks.lake.outbox import MAX_RECORDS
from shared.sources.files.discovery import Discovery
from shared.sources.files.entries import (
    BY_HAND,
    LOADS,
    PROBLEMS,
    Action,
    Change,
    Content,
    Entry,
    Original,
    Status,
)
from shared.sources.files.ledger import FileLedger
from shared.sources.files.unread_files import name_key

RECORDS_PER_FILE = 5  # that one load or move can change
_MOST_PATHS, _MOST_SIZES = 20, 5000  # the latest that one record keeps


def _mark(files: Iterable[Document]) -> str:
    return text_hash(*(each.version for each in files))


class LakeLedger(FileLedger):
    """Keeps a record for each path, and others that find content. `rows_path` is the written file."""

    def __init__(self, destination: Destination, discovery: Discovery) -> None:
        self.destination, self.discovery, self.stream = destination, discovery, destination.stream
        self.outbox, self._copies_bytes = destination.outbox, destination.sink.format == "copy"
        self.files_per_commit = MAX_RECORDS // (4 if self._copies_bytes else RECORDS_PER_FILE)
        self._records: FileRecords | None = None

    def for_commit(self, run_id: str) -> LakeLedger:
        """Give a view that reads each record once, and commits only if they have not changed since."""
        ledger = LakeLedger(self.destination, self.discovery)
        ledger._records = FileRecords(self.outbox, run_id)
        return ledger

    @property
    def records(self) -> FileRecords:
        """Give the records of this commit, or else a view that writes nothing."""
        return self._records or FileRecords(self.outbox, None)

    def _values(self, prefix: str, keys: Collection[Any]) -> dict[Any, Value]:
        records = self.records
        records.read_ahead(f"{prefix}{key}" for key in keys)
        return {key: value for key in keys if (value := records.get(f"{prefix}{key}"))}

    def _aside(self) -> dict[str, Value]:
        return self._aside_at_first if self._records else self._read_aside()

    def _read_aside(self) -> dict[str, Value]:
        return {key.removeprefix(ASIDE): value for key, value in self.outbox.peek_all(ASIDE)}

    _aside_at_first = cached_property(_read_aside)

    def _entry(self, path: str, value: Value | None, aside: Value | None = None) -> Entry | None:
        return entry_of(self.stream, path, value, aside, copies_bytes=self._copies_bytes)

    def _header(self) -> dict[str, Any] | None:
        begun = self.outbox.peek(BEGUN)
        return begun and begun.get("header", {})

    @override
    def begin(self, header: dict[str, Any], skips: Iterable[Change], run_id: str) -> None:
        if (begun := self.outbox.read(BEGUN, run_id)).value:
            raise LostRace("another load began the ledger first")
        known = {found.key for found in self.outbox.store.scan(self.outbox.partition, FILE)}
        for some in itertools.batched(
            (it for it in skips if FILE + it.file.path not in known), MAX_WRITES // 3
        ):
            ledger = self.for_commit(run_id)
            ledger.records.expect_absent(FILE + change.file.path for change in some)
            ledger._commit(some, run_id)
        self.outbox.change([(begun, {"at": timestamp(), "header": header})])

    @override
    def save_header(self, header: dict[str, Any], run_id: str) -> None:
        if not (begun := self.outbox.read(BEGUN, run_id)).value:
            raise LostRace("the ledger was reset first")
        self.outbox.change([(begun, begun.value | {"header": header})])

    @override
    def reindex(self, entries: Sequence[Entry], run_id: str) -> None:
        contents = (it.content for it in entries if it.content and it.content.row_count)
        for some in itertools.batched(contents, MAX_RECORDS // 2):
            ledger = self.for_commit(run_id)
            ledger.records.read_ahead(key for content in some for key in self._index_keys(content))
            for content in some:
                ledger._index(content)
            self.outbox.change(ledger.records.changes)

    @override
    def is_empty(self) -> bool:
        return not any(self.outbox.store.scan(self.outbox.partition, FILE, limit=1))

    @override
    def entries(self, paths: Sequence[str]) -> dict[str, Entry]:
        values, aside = self._values(FILE, paths), self._aside()
        found = (self._entry(path, values.get(path), aside.get(path)) for path in paths)
        return {entry.path: entry for entry in found if entry}

    @override
    def all_entries(self) -> Iterator[Entry]:
        aside = dict(self._aside())
        for key, value in self.outbox.peek_all(FILE):
            path = key.removeprefix(FILE)
            yield from filter(None, [self._entry(path, value, aside.pop(path, None))])
        yield from filter(None, (self._entry(path, None, value) for path, value in aside.items()))

    @override
    def problems(self) -> list[Entry]:
        return [entry for entry in self.entries(list(self._aside())).values() if entry.status in PROBLEMS]

    @override
    def claimed(self, keys: Collection[int]) -> set[int]:
        return set(self._values(CLAIM, keys))

    @override
    def sizes(self, opening_ids: Collection[int]) -> dict[int, set[int]]:
        return {key: set(value["sizes"]) for key, value in self._values(SIZES, opening_ids).items()}

    @override
    def originals(self, content_ids: Collection[int]) -> dict[int, list[Original]]:
        loads = {id: value["loads"] for id, value in self._values(LOADED, content_ids).items()}
        outputs = self._values(OUTPUT, {load["rows_path"] for each in loads.values() for load in each})
        found: dict[int, list[Original]] = {}
        for id, load in ((id, load) for id, each in loads.items() for load in each):
            content = Content(**{name: value for name, value in load.items() if name != "path"})
            owner = outputs.get(content.rows_path, {}) if content.row_count else {"path": load["path"]}
            if not owner or owner.get("rows_id", content.rows_id) != content.rows_id:
                continue  # its rows were replaced or forgotten
            path = owner["path"]
            entry = self.entries([path]).get(path)
            if entry and entry.content and _is_same_load(entry.content, content):
                found.setdefault(id, []).append(Original(path, replace(entry.content, content_id=id), entry))
            elif content.row_count:
                has_grown = owner.get("content_id", id) != id
                found.setdefault(id, []).append(Original(path, content, None, has_grown))
        return found

    @override
    def copies(self, content_ids: Collection[int]) -> list[str]:
        held = [path for path, value in self._aside().items() if value.get("copy_of") in content_ids]
        skipped = [path for value in self._values(COPIES, content_ids).values() for path in value["paths"]]
        return held + [path for path, it in self.entries(skipped).items() if it.copy_of in content_ids]

    @override
    def record(self, changes: Sequence[Change], run_id: str = BY_HAND) -> None:
        for some in itertools.batched(changes, MAX_RECORDS // RECORDS_PER_FILE):
            ledger = self.for_commit(run_id)
            now = ledger.entries([change.file.path for change in some])
            for change in some:
                seen, found = (it and it.content for it in (change.before, now.get(change.file.path)))
                if seen != found:
                    raise LostRace(f"another load took {change.file.path} first")
            ledger._commit(some, run_id)

    def _commit(self, changes: Sequence[Change], run_id: str) -> None:
        self.stage(changes, run_id)
        if self.records.changes:
            self.outbox.change(self.records.changes)
        self.update_aside(changes, run_id)

    def stage(self, changes: Sequence[Change], run_id: str) -> None:
        """Give the records of this commit their new values."""
        records = self.records
        records.read_ahead(
            key for it in changes if it.after.content for key in self._index_keys(it.after.content)
        )
        records.read_ahead(f"{LOADED}{key}" for it in changes if (key := name_key(it.after)))
        for change in changes:
            entry, content = change.after, change.after.content
            if entry.status in PROBLEMS or (entry.status is Status.GONE and not _loses_content(change)):
                continue
            value = None if entry.status is Status.GONE else file_value(entry, run_id)
            if value and change.action is Action.UNCHANGED and (loaded := records.get(FILE + entry.path)):
                value |= {"run": loaded["run"], "at": loaded["at"]}  # no history tells of the load
            records.set(FILE + entry.path, value)
            if (old := change.replaced) and old.rows_path and (owner := records.get(OUTPUT + old.rows_path)):
                records.set(OUTPUT + old.rows_path, owner | {"rows_id": 0})
            if entry.copy_of:
                self._add(f"{COPIES}{entry.copy_of}", "paths", entry.path, _MOST_PATHS)
            is_first = not (change.before and change.before.content)
            if not content or not (change.action in (*LOADS, Action.MOVED) or is_first):
                continue
            if content.rows_id and content.rows_path:
                owner = {"path": entry.path, "rows_id": content.rows_id, "content_id": content.content_id}
                records.set(OUTPUT + content.rows_path, owner)
            if content.counts and not self._copies_bytes:
                self._index(content, entry.path)
                if key := name_key(entry):
                    self._add(f"{LOADED}{key}", "loads", vars(content) | {"path": entry.path}, _MOST_PATHS)
                if change.claim:
                    records.set(f"{CLAIM}{change.claim}", {"load": change.load_id})

    def _index_keys(self, content: Content) -> list[str]:
        if self._copies_bytes or not content.counts:
            return []
        return [f"{LOADED}{content.content_id}", *[f"{SIZES}{content.opening_id}"] * bool(content.opening_id)]

    def _index(self, content: Content, path: str | None = None) -> None:
        key = f"{LOADED}{content.content_id}"
        others = [
            it for it in (self.records.get(key) or {}).get("loads", []) if it["rows_id"] != content.rows_id
        ]
        self.records.set(key, {"loads": [vars(content) | {"path": path}, *others][:_MOST_PATHS]})
        if content.opening_id:
            self._add(f"{SIZES}{content.opening_id}", "sizes", content.content_size, _MOST_SIZES)

    def _add(self, key: str, name: str, item: object, most: int) -> None:
        if item not in (items := (self.records.get(key) or {}).get(name, [])):
            self.records.set(key, {name: [item, *items][:most]})

    def update_aside(self, changes: Sequence[Change], run_id: str) -> None:
        """Store or clear why files are set aside. It needs no commit, as it only saves trying again."""
        for entry in (change.after for change in changes):
            if entry.status in PROBLEMS:
                self.outbox.put(
                    ASIDE + entry.path, aside_value(entry, self.records.get(FILE + entry.path), run_id)
                )
            elif entry.path in self._aside():
                self.outbox.store.delete(self.outbox.partition, ASIDE + entry.path)

    @override
    def output_of(self, content: Content) -> str | None:
        return content.rows_path

    @override
    def mark(self) -> object:
        return _mark(self.outbox.store.scan(self.outbox.partition, FILE))

    @override
    def reset(self, mark: object) -> None:
        store, partition = self.outbox.store, self.outbox.partition
        prefixes = (*FORMAT_1, LOADED, SIZES, CLAIM, COPIES, TYPES, ASIDE, FILE)
        # The files are read last, so that the mark shows any load whose other records were read.
        *others, files = (list(store.scan(partition, each)) for each in prefixes)
        if _mark(files) != mark:
            raise LostRace("another load wrote a file first")
        if any("intent" in each.value for each in files):
            self.outbox.recover("state")
            raise LostRace("another load had a file in hand")
        # What start_from left out must not pass for new, even if this process dies among the deletes.
        self.outbox.put(BEGUN, None)
        # The files go last, since content that could still be found without them would pass for moved.
        for found in itertools.chain(*others, files):
            with suppress(LostRace):  # a load has written it since, and keeps it
                store.delete(partition, found.key, found.version)
        self.outbox.put(BEGUN, None)  # a load that began meanwhile relied on records that have gone since


def _is_same_load(one: Content, other: Content) -> bool:
    same = one.content_id == other.content_id or one.content_hash == other.content_hash
    return same and one.rows_id == other.rows_id


def _loses_content(change: Change) -> bool:
    return bool(change.before and change.before.content and not change.after.content)
