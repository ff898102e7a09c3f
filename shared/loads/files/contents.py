"""The bytes of one version of a file, and the hashes that tell versions apart."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import BinaryIO, cast

import xxhash

from shared.errors import FileChanged, FileUnavailable
from shared.lake.base import Lake, LakeFile

SMALL_FILE = 8 * 2**20  # bytes; a larger file streams
_HEAD = 2**16
_CHUNK = 2**22
_OPENING_LINES = (1, 2, 8, 64)  # a longer opening is shared by fewer files


class _Hashing(io.BufferedIOBase):
    """Hashes the bytes that pass in order, so that a file which is read straight through is read once."""

    def __init__(self, stream: BinaryIO, head: bytes) -> None:
        self._stream, self._hash, self._hashed = stream, xxhash.xxh3_128(head), len(head)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def read(self, size: int | None = -1) -> bytes:
        start = self._stream.tell()
        data = self._stream.read(-1 if size is None else size)
        if start <= self._hashed < start + len(data):
            self._hash.update(memoryview(data)[self._hashed - start :])
            self._hashed = start + len(data)
        return data

    def read1(self, size: int = -1) -> bytes:
        return self.read(_CHUNK if size < 0 else size)

    def digest(self, size: int) -> str:
        """Of the first `size` bytes, reading those that have not passed yet."""
        self.seek(self._hashed)
        while self._hashed < size and self.read(min(_CHUNK, size - self._hashed)):
            pass
        return self._hash.hexdigest()


class FileBytes:
    def __init__(self, lake: Lake, file: LakeFile, data: bytes | None = None) -> None:
        self.lake, self.file, self.data = lake, file, data
        self.known_digest = None if data is None else xxhash.xxh3_128_hexdigest(data)

    def _open(self) -> BinaryIO:
        return self.lake.open(self.file) if self.data is None else io.BytesIO(self.data)

    @cached_property
    def head(self) -> bytes:
        with self._open() as stream:
            return stream.read(_HEAD)

    @cached_property
    def lineage(self) -> str | None:
        return self.lake.lineage(self.file)

    @cached_property
    def openings(self) -> list[int]:
        """Hashes of its first lines, shortest first. The last is among those of whatever it grows into."""
        if self.lineage or not self.file.size:
            return []
        lines = self.head.split(b"\n", _OPENING_LINES[-1])
        whole = lines[:-1] or lines  # the last may be cut short
        counts = (count for count in _OPENING_LINES if count <= len(whole))
        return [xxhash.xxh3_64_intdigest(b"\n".join(whole[:count])) >> 1 for count in counts]

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Once a block has run to its end, the digest is known."""
        with self._open() as stream:
            if self.known_digest:
                yield stream
                return
            hashing = _Hashing(stream, self.head)
            yield cast(BinaryIO, hashing)
            self.known_digest = hashing.digest(self.file.size)

    def digest(self) -> str:
        if self.known_digest is None:
            self.known_digest = self.prefix(self.file.size)[0]
        return self.known_digest

    def prefix(self, size: int) -> tuple[str, bool]:
        """The digest of the first `size` bytes, and whether a line ends there."""
        with self._open() as stream:
            digest = _Hashing(stream, b"").digest(size)
            stream.seek(max(size - 1, 0))
            around = stream.read(2)
        return digest, b"\n" in around or b"\r" in around


def fetch(lake: Lake, files: Sequence[LakeFile]) -> Iterator[FileBytes | FileChanged | FileUnavailable]:
    """Each file in turn: the small ones downloaded side by side, the large ones ready to stream."""
    downloads = iter(lake.read_many([file for file in files if file.size <= SMALL_FILE]))
    for file in files:
        data = next(downloads) if file.size <= SMALL_FILE else None
        if isinstance(data, Exception):
            yield data
            continue
        content = FileBytes(lake, file, data)
        try:
            content.head  # noqa: B018 - finds out now whether a large file can be read
        except (FileChanged, FileUnavailable) as error:
            yield error
        else:
            yield content
