"""A seekable stream over one version of a file."""

import io
import os
from abc import abstractmethod
from typing import Any, BinaryIO, override


class VersionStream(io.RawIOBase):
    """Reads and seeks in one version of a file, whose bytes a subclass fetches with `_read_at`."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._position = 0

    @abstractmethod
    def _read_at(self, position: int, into: memoryview) -> int:
        """Fill the start of `into`, which ends within the file, and say how far."""

    def buffered(self) -> BinaryIO:
        """Wrap the stream in a buffer, so that small reads are cheap."""
        return io.BufferedReader(self, 64 * 1024)

    @override
    def readinto(self, buffer: Any) -> int:
        into = memoryview(buffer).cast("B")[: max(self._size - self._position, 0)]
        count = self._read_at(self._position, into) if into else 0
        self._position += count
        return count

    @override
    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(min(max(self._size - self._position, 0), 1 << 22)), b""))

    @override
    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        if position < 0:
            raise OSError("cannot seek before the start of a file")
        self._position = position
        return position

    @override
    def readable(self) -> bool:
        return True

    @override
    def seekable(self) -> bool:
        return True
