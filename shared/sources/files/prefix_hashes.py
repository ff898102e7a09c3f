"""Hashes of a file's content and of its beginnings, taken while it is read."""

import io
from collections.abc import Iterable
from typing import BinaryIO, override

import xxhash

CHUNK = 2**22
OPENING_LINES = (1, 2, 8, 64)  # a longer opening is shared by fewer files


def opening_ids(head: bytes) -> list[int]:
    """Hash a file's first lines, shortest first. The last is among those of whatever it grows into."""
    lines = head.split(b"\n", OPENING_LINES[-1])
    whole = lines[:-1] or lines  # the last may be cut short
    counts = (count for count in OPENING_LINES if head and count <= len(whole))
    return [xxhash.xxh3_64_intdigest(b"\n".join(whole[:count])) >> 1 for count in counts]


class PrefixHasher:
    """Hashes the bytes that it is given, and keeps the digest so far at each of `sizes`."""

    def __init__(self, sizes: Iterable[int] = ()) -> None:
        self._hash, self._stops = xxhash.xxh3_128(), sorted(sizes, reverse=True)
        self.size = 0
        self.prefixes: dict[int, str] = {}

    def update(self, data: bytes | memoryview) -> None:
        """Add the next bytes."""
        rest = memoryview(data)
        while self._stops and self._stops[-1] <= self.size + len(rest):
            cut = self._stops.pop() - self.size
            self._hash.update(rest[:cut])
            self.size, rest = self.size + cut, rest[cut:]
            self.prefixes[self.size] = self.digest()
        self._hash.update(rest)
        self.size += len(rest)

    def digest(self) -> str:
        """Give the digest of all the bytes so far."""
        return self._hash.hexdigest()


class HashingStream(io.BufferedIOBase):
    """Hashes the bytes that pass in order, so that a file which is read straight through is read once."""

    def __init__(self, stream: BinaryIO, hasher: PrefixHasher) -> None:
        self._stream, self._hasher = stream, hasher
        self._position = self._hashed = 0

    @override
    def readable(self) -> bool:
        return True

    @override
    def seekable(self) -> bool:
        return True

    @override
    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = self._stream.seek(offset, whence)
        return self._position

    @override
    def tell(self) -> int:
        return self._position

    @override
    def read(self, size: int | None = -1) -> bytes:
        start, data = self._position, self._stream.read(-1 if size is None else size)
        self._position += len(data)
        if start <= self._hashed < self._position:
            self._hasher.update(memoryview(data)[self._hashed - start :])
            self._hashed = self._position
        return data

    @override
    def read1(self, size: int = -1) -> bytes:
        return self.read(CHUNK if size < 0 else size)

    def drain(self) -> None:
        """Hash the bytes that have not passed yet."""
        if self._position != self._hashed:
            self.seek(self._hashed)
        while self.read(CHUNK):
            pass
