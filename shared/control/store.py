"""JSON documents with compare-and-swap: what leases, the run log and other control state are kept in."""

import hashlib
import json
import random
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from shared.common.errors import LakeloadError, LostRace, TransientError

FORMAT = 1
MAX_KEY = 2048  # characters, of a partition too
MAX_BODY = 450_000  # characters of JSON; Table Storage holds 1 MiB of UTF-16
MAX_WRITES = 100  # in one commit
ABSENT = "absent"  # the version of a document that does not exist
EXPENDABLE = "_"  # begins a partition that decides no load, so a power cut may undo its last writes

_MAX_COMMIT = 2_500_000  # characters; a request may have 4 MB, and quotes are escaped once more
_SPELT_OUT = 200  # characters of an encoded key, before a hash stands for the rest
_ATTEMPTS = 60
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 1000, 4000  # documents, and characters of each
_NOTHING = ("", ABSENT)
_UNSAFE = re.compile(r"[^A-Za-z0-9._-]")

type Value = dict[str, Any]


@dataclass(frozen=True)
class Document:
    """Holds a stored value, with its key and version."""

    key: str
    value: Value
    version: str


class Write(NamedTuple):
    """Describes one change in a commit."""

    key: str
    value: Value | None  # None deletes, and the document must exist
    version: str | None = None  # what the document must have now; None takes any


class Row(NamedTuple):
    """Describes a write as the database sees it."""

    key: str
    body: str | None
    version: str | None


class Store(ABC):
    """Stores JSON documents by partition and key, for any number of threads.

    Any text is a key. Keys sort as ASCII among letters, digits, `-`, `.` and `_`, with other characters
    after those; only the first 200 count, and one of the others counts as several.
    """

    def get(self, partition: str, key: str) -> Document | None:
        """Return the document, if it exists."""
        found = self._get(_encoded(partition), _encoded(key))
        self._remember(partition, key, found)
        return _document(*found) if found else None

    def create(self, partition: str, key: str, value: Value) -> Document:
        """Store a new document. Raises LostRace if it exists."""
        return self.replace(partition, key, value, ABSENT)

    def replace(self, partition: str, key: str, value: Value, version: str) -> Document:
        """Overwrite a document. Raises LostRace unless it still has this version."""
        return Document(key, value, self.commit(partition, [Write(key, value, version)]))

    def put(self, partition: str, key: str, value: Value) -> None:
        """Store a document, whatever was there."""
        self.commit(partition, [Write(key, value)])

    def put_many(self, partition: str, items: Mapping[str, Value] | Iterable[tuple[str, Value]]) -> None:
        """Store many documents in few requests, but not atomically."""
        rows: list[Row] = []
        size = 0
        for key, value in dict(items).items():
            body = _body(key, value)
            if len(rows) == MAX_WRITES or size + len(body) > _MAX_COMMIT:
                self._commit(_encoded(partition), rows)
                rows, size = [], 0
            rows.append(Row(_encoded(key), body, None))
            size += len(body)
        if rows:
            self._commit(_encoded(partition), rows)

    def delete(self, partition: str, key: str, version: str | None = None) -> None:
        """Delete a document, if it exists. Raises LostRace if it has another version."""
        self._remembered.pop((partition, key), None)
        self._delete(_encoded(partition), _encoded(key), version)

    def commit(self, partition: str, writes: Sequence[Write]) -> str:
        """Make all these writes to distinct keys, or none (LostRace). Return the first's new version."""
        rows = [
            Row(_encoded(w.key), None if w.value is None else _body(w.key, w.value), w.version)
            for w in writes
        ]
        version = self._commit(_encoded(partition), rows)
        self._remember(partition, writes[0].key, None if rows[0].body is None else (rows[0].body, version))
        return version

    def scan(
        self, partition: str, prefix: str = "", start: str = "", limit: int | None = None
    ) -> Iterator[Document]:
        """Yield the documents whose keys begin with `prefix`, from the key `start` on, in key order."""
        head = _escaped(prefix)[:_SPELT_OUT]
        lowest = max(head, _encoded(start) if start else "")
        found = self._scan(_encoded(partition), lowest, f"{head}~~~", max(1, min(limit or 1000, 1000)))
        documents = (_document(*each) for each in found)
        return islice((document for document in documents if document.key.startswith(prefix)), limit)

    def update(
        self, partition: str, key: str, change: Callable[[Value | None], Value | None]
    ) -> Value | None:
        """Store what `change` makes of the value, unless that is None, and return the value that stands.

        `change` is called again whenever someone else wrote first.
        """

        def attempt(current: Document | None) -> tuple[Value | None, bool]:
            # A copy, so that a change which edits it and then declines does not alter the answer.
            value = change(json.loads(json.dumps(current.value)) if current else None)
            if value is None:
                return current.value if current else None, False
            return self.replace(partition, key, value, current.version if current else ABSENT).value, True

        return self.revise(partition, key, attempt)

    def revise[T](self, partition: str, key: str, attempt: Callable[[Document | None], tuple[T, bool]]) -> T:
        """Repeat `attempt`, which returns a result and whether it wrote, until its write wins.

        To save a read, it first gets the document as this process last saw it. That guess counts only if a
        write proves it right.
        """
        if remembered := self._remembered.get((partition, key)):
            with suppress(LostRace):
                result, has_written = attempt(None if remembered == _NOTHING else _document(*remembered))
                if has_written:
                    return result
        return until_won(lambda: attempt(self.get(partition, key)))[0]

    @cached_property
    def _remembered(self) -> dict[tuple[str, str], tuple[str, str]]:
        return {}

    def _remember(self, partition: str, key: str, found: tuple[str, str] | None) -> None:
        if len(self._remembered) >= _MOST_REMEMBERED:
            self._remembered.clear()
        if found and len(found[0]) > _LONGEST_REMEMBERED:
            self._remembered.pop((partition, key), None)
        else:
            self._remembered[partition, key] = found or _NOTHING

    def this_process(self) -> str | None:
        """Return a token by which others can ask whether this process lives, where the store can tell."""
        return None

    def has_died(self, process: str) -> bool:
        """Tell whether the process with this token is known to have ended."""
        return False

    @abstractmethod
    def _get(self, partition: str, key: str) -> tuple[str, str] | None:
        """A body and its version."""

    @abstractmethod
    def _scan(self, partition: str, lowest: str, below: str, page: int) -> Iterator[tuple[str, str]]: ...

    @abstractmethod
    def _commit(self, partition: str, rows: Sequence[Row]) -> str: ...

    @abstractmethod
    def _delete(self, partition: str, key: str, version: str | None) -> None: ...


def until_won[T](attempt: Callable[[], T]) -> T:
    """Repeat a read and a conditional write until nobody else comes between them."""
    for lost in range(_ATTEMPTS):
        try:
            return attempt()
        except LostRace:
            time.sleep(random.uniform(0, min(0.002 * 2**lost, 0.5)))
    raise TransientError("Too many workers are changing the same control record at once")


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda found: "~" + found[0].encode(errors="surrogatepass").hex("~"), text)


def _encoded(key: str) -> str:
    """Table Storage refuses some characters and long keys. Both stores use this form, so they sort alike."""
    if len(key) > MAX_KEY:
        raise LakeloadError(f"The name {key[:40]!r}... is longer than {MAX_KEY:,} characters")
    escaped = _escaped(key)
    if len(escaped) <= _SPELT_OUT:
        return escaped or "!"
    return escaped[:_SPELT_OUT] + hashlib.sha256(escaped.encode()).hexdigest()[:32]


def _body(key: str, value: Value) -> str:
    body = json.dumps({"format": FORMAT, "key": key, "value": value}, separators=(",", ":"))
    if len(body) > MAX_BODY:
        raise LakeloadError(f"The control record {key!r} has {len(body):,} bytes; the limit is {MAX_BODY:,}")
    return body


def _document(body: str, version: str) -> Document:
    stored = json.loads(body)
    if stored["format"] > FORMAT:
        raise LakeloadError(
            f"The control state has format {stored['format']}, from a newer lakeload; this one reads "
            f"format {FORMAT}. Upgrade lakeload"
        )
    return Document(stored["key"], stored["value"], version)
