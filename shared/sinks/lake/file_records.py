"""The records that a lake sink keeps of its source files, and how one commit reads and changes them."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from shared.common.identifiers import number_hash, timestamp
from shared.common.redaction import redact
from shared.control.store import Value
from shared.sinks.lake.outbox import Outbox, Record
from shared.sources.files.entries import (
    ASKED_FOR,
    GIVEN_UP,
    UNREAD,
    Content,
    Entry,
    Status,
    content_id,
)

BEGUN = "begun"  # the ledger's header, once start_from has been applied
TYPES = "types"  # the columns' types so far
FILE = "file."  # by the source's path: the version that was taken, and where it went
ASIDE = "aside."  # by the source's path: why a later version is set aside or held
OUTPUT = "output."  # by the sink's path: the source file, and the load, that it belongs to
LOADED = "loaded."  # by `content_id`: the loads of that content; by `name_key`: the unread files
SIZES = "sizes."  # by `opening_id`: the sizes of the loaded files that begin so
COPIES = "copies."  # by `content_id`: the paths that were skipped as its duplicates
CLAIM = "claim."  # by a change's claim: written by each load that takes it, so that rivals clash
FORMAT_1 = ("content.", "lineage.", "opening.")  # no longer read

_READERS = ThreadPoolExecutor(8, "lakeload-records")  # for all jobs, as the client keeps ten connections


class FileRecords:
    """Reads each record once, so that a change commits only if it is as it was. With no run, only reads."""

    def __init__(self, outbox: Outbox, run_id: str | None) -> None:
        self._outbox, self._run_id = outbox, run_id
        self._read: dict[str, Record] = {}
        self._new: dict[str, Value | None] = {}

    def _record(self, key: str) -> Record:
        return self._outbox.read(key, self._run_id) if self._run_id else Record(key, self._outbox.peek(key))

    def read_ahead(self, keys: Iterable[str]) -> None:
        """Read records side by side, since in Azure each is a request."""
        self._read |= {it.key: it for it in _READERS.map(self._record, {*keys} - self._read.keys())}

    def expect_absent(self, keys: Iterable[str]) -> None:
        """Save reading records that a scan did not find."""
        self._read |= {key: Record(key) for key in keys}

    def get(self, key: str) -> Value | None:
        """Give a record's value, as this commit would leave it."""
        if key not in self._read:
            self._read[key] = self._record(key)
        return self._new.get(key, self._read[key].value)

    def set(self, key: str, value: Value | None) -> None:
        """Give a record a new value in this commit."""
        self.get(key)
        self._new[key] = value

    @property
    def changes(self) -> list[tuple[Record, Value | None]]:
        """List each changed record as it was read, with its new value."""
        return [(self._read[key], value) for key, value in self._new.items()]


def _seen(entry: Entry, run_id: str) -> Value:
    reason = entry.reason and redact(entry.reason)
    seen = {"status": str(entry.status), "etag": entry.etag, "version": entry.version_id, "reason": reason}
    return {**seen, "copy_of": entry.copy_of, "run": run_id, "at": timestamp()}


def file_value(entry: Entry, run_id: str) -> Value:
    """Give the value of an entry's FILE record."""
    if not (content := entry.content):
        return {**_seen(entry, run_id), "hash": None}
    version = {"hash": content.content_hash, "size": content.content_size, "rows": content.row_count}
    ids = {"content_id": content.content_id, "opening_id": content.opening_id, "rows_id": content.rows_id}
    output = None if content.content_hash == UNREAD else content.rows_path
    return {**_seen(entry, run_id), **version, **ids, "output": output}


def _stamp(taken: Value) -> str:
    return f"{taken['at']} {taken['etag']}"


def aside_value(entry: Entry, taken: Value | None, run_id: str) -> Value:
    """Give the value of an ASIDE record, which holds for as long as the FILE record is `taken`."""
    return {**_seen(entry, run_id), "after": taken and _stamp(taken)}


def entry_of(
    stream: str, path: str, taken: Value | None, aside: Value | None, *, copies_bytes: bool
) -> Entry | None:
    """Read a path's FILE and ASIDE records, of either format."""
    if aside and taken:
        is_outdated = aside["after"] != _stamp(taken) if "after" in aside else aside["etag"] == taken["etag"]
        aside = None if is_outdated else aside
    if not (value := aside or taken):
        return None
    status, etag, reason = Status(value["status"]), value["etag"], value.get("reason")
    version = value.get("version", 0 if aside else number_hash(path, etag))
    content = _content_of(stream, taken, copies_bytes) if taken else None
    entry = Entry(
        path, status, etag, version, content, reason, 0, value["run"], value["at"], value.get("copy_of")
    )
    if "version" not in value and not etag:
        return replace(entry, status=Status.AGAIN, reason=ASKED_FOR)
    if value.get("given_up") == etag:
        return replace(entry, status=Status.SKIPPED, reason=GIVEN_UP)
    return entry


def _content_of(stream: str, value: Value, copies_bytes: bool) -> Content | None:
    if "hash" not in value and value["status"] == Status.SKIPPED:
        return Content(UNREAD, 0, 0)
    if not value.get("hash"):
        return None
    rows, size, output = value["rows"], value["size"], value["output"]
    return Content(
        value["hash"],
        size,
        value.get("content_id") or content_id(stream, value["hash"]),
        value.get("opening_id"),
        records=min(size, 1) if copies_bytes else rows or int(bool(output)),
        row_count=rows,
        rows_id=value.get("rows_id", output and number_hash(value["at"], value["hash"])),
        rows_path=output,
    )
