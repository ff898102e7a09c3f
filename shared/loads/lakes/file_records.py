"""What a lake sink records of its source files, as one job reads and changes it."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

from shared.control.store import Value
from shared.loads.lakes.outbox import Outbox, Record

FILE = "file."  # by the source's path: the version that was taken, and where it went
OUTPUT = "output."  # by the sink's path: the source file that it belongs to
CONTENT = "content."  # by hash: the source file that had it, to recognise a rename
LINEAGE = "lineage."  # by a folder's identity for a file, which outlasts a rename: its path and its record
OPENING = "opening."  # by a hash of their first lines: the latest blobs that began so

_READERS = ThreadPoolExecutor(8, "lakeload-records")  # for all jobs, as the client keeps ten connections


class FileRecords:
    """Each is read once, and a change is committed only if it is still as it was read."""

    def __init__(self, outbox: Outbox, run_id: str) -> None:
        self._outbox, self._run_id = outbox, run_id
        self._read: dict[str, Record] = {}
        self._new: dict[str, Value | None] = {}

    def read_ahead(self, keys: Iterable[str]) -> None:
        """Side by side, since in Azure each record is a request."""
        wanted = {*keys} - self._read.keys()
        self._read |= {it.key: it for it in _READERS.map(self._outbox.read, wanted, repeat(self._run_id))}

    def get(self, key: str) -> Value | None:
        if key not in self._read:
            self._read[key] = self._outbox.read(key, self._run_id)
        return self._new.get(key, self._read[key].value)

    def set(self, key: str, value: Value | None) -> None:
        self.get(key)
        self._new[key] = value

    @property
    def changes(self) -> list[tuple[Record, Value | None]]:
        return [(self._read[key], value) for key, value in self._new.items()]
