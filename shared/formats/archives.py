"""The files inside gzip, Zstandard and zip."""

import gzip
import io
import tempfile
import threading
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from typing import BinaryIO, cast, override
lazy from compression import zstd

from isal import igzip, isal_zlib

from shared.common.errors import BadData
from shared.formats.limits import MAX_UNPACKED_BYTES, MAX_ZIP_MEMBERS, MB, check_expansion

_ISAL_ERROR = cast(type[Exception], isal_zlib.error)  # its stub declares an instance
DAMAGE = (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, _ISAL_ERROR, EOFError)

_FREE_BLOCKS = threading.Semaphore(600)  # of 1 MB, for all loads; an instance has 800 MB of temporary disk

_NOT_DATA = (
    ".*",
    "~$*",
    "_success",
    "thumbs.db",
    "desktop.ini",
    "readme",
    "readme.*",
    "license",
    "license.txt",
)


class _Limited(io.BufferedIOBase):
    """Refuses a file that expands too far as it is read, since gzip and Zstandard need not state a size."""

    def __init__(self, packed: BinaryIO, content: io.BufferedIOBase) -> None:
        self._packed, self._content = packed, content

    @override
    def read(self, size: int | None = -1) -> bytes:
        data = self._content.read(-1 if size is None else size)
        check_expansion(self._packed.tell(), self._content.tell())
        return data

    @override
    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._content.seek(offset, whence)

    @override
    def readable(self) -> bool:
        return True

    @override
    def seekable(self) -> bool:
        return True


@contextmanager
def decompressed(stream: BinaryIO, compression: str) -> Iterator[BinaryIO]:
    """Open the content of a gzip or Zstandard file, and refuse one that is damaged or expands too far."""
    opener = igzip.open if compression == "gzip" else zstd.open
    try:
        with opener(stream, "rb") as content:
            yield cast(BinaryIO, _Limited(stream, cast(io.BufferedIOBase, content)))
    except (*DAMAGE, zstd.ZstdError) as error:
        if "too much memory" in str(error):
            raise BadData(
                "the file needs a window of more than 128 MB, which is the limit; compress it with "
                "--long=27 or less"
            ) from None
        raise BadData(
            f"the file is cut short, damaged or not {compression}; check `compression` ({error})"
        ) from None


@contextmanager
def opened_zip(stream: BinaryIO) -> Iterator[zipfile.ZipFile]:
    """Open a zip, and refuse one that is damaged, encrypted, past a limit or not packed with Deflate."""
    size = stream.seek(0, io.SEEK_END)
    try:
        with zipfile.ZipFile(stream) as archive:
            entries = archive.infolist()
            if len(entries) > MAX_ZIP_MEMBERS:
                raise BadData(f"the zip holds {len(entries):,} files, past the limit of {MAX_ZIP_MEMBERS:,}")
            check_expansion(size, sum(entry.file_size for entry in entries))
            if any(entry.flag_bits & 1 for entry in entries):
                raise BadData("the zip is protected by a password; store it without one")
            if any(
                entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries
            ):
                raise BadData("the zip uses a method other than Deflate; pack it with Deflate, or as gzip")
            yield archive
    except (*DAMAGE, NotImplementedError, UnicodeDecodeError) as error:
        raise BadData(f"the file is cut short, damaged or not a zip; check `compression` ({error})") from None


def data_members(archive: zipfile.ZipFile, pattern: str) -> list[zipfile.ZipInfo]:
    """List the data files of a zip that match the pattern, in order of name, as files are loaded."""
    files = [entry for entry in archive.infolist() if not entry.is_dir()]
    chosen = []
    for entry in files:
        path = entry.filename.lower().replace("\\", "/")
        name = path.rpartition("/")[2]
        wanted = fnmatchcase(path, pattern.lower()) or fnmatchcase(name, pattern.lower())
        if wanted and not path.startswith("__macosx/") and not any(fnmatchcase(name, x) for x in _NOT_DATA):
            chosen.append(entry)
    if files and not chosen:
        names = ", ".join(entry.filename for entry in files[:10])
        raise BadData(f"no data file in the zip matches `members: {pattern}`; it holds {names}")
    return sorted(chosen, key=lambda entry: entry.filename)


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    while block := stream.read(MB):
        if stream.tell() > MAX_UNPACKED_BYTES:
            limit = f"the limit of {MAX_UNPACKED_BYTES // MB} MB for Parquet or Excel inside an archive"
            raise BadData(f"the file unpacks to more than {limit}; store it unpacked")
        yield block


@contextmanager
def unpacked(stream: BinaryIO) -> Iterator[BinaryIO]:
    """Copy a stream to a temporary file, for a format that seeks rather than reads from start to end.

    When other loads have taken the disk, it is the stream itself, which unpacks again for each step back.
    """
    blocks = _blocks(stream)
    with ExitStack() as taken, tempfile.SpooledTemporaryFile(16 * MB) as copy:
        for block in blocks:
            if not _FREE_BLOCKS.acquire(blocking=False):
                break
            taken.callback(_FREE_BLOCKS.release)
            copy.write(block)
        else:
            copy.seek(0)
            yield cast(BinaryIO, copy)
            return
    deque(blocks, 0)  # the limit holds all the same
    stream.seek(0)
    yield stream
