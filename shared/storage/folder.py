"""A folder as a lake."""

import io
import logging
import os
import re
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from errno import ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR
from functools import cache
from pathlib import Path
from typing import BinaryIO, override

from shared.common.errors import FileChanged, FileUnavailable, LakeloadError, TransientError
from shared.storage.base import Lake, LakeFile
from shared.storage.streams import VersionStream

log = logging.getLogger("lakeload")

_NOT_THERE = (ENOENT, ENOTDIR, ENAMETOOLONG, ELOOP)
# An empty or a dotted name, a NUL, and on Windows its own separator or a drive.
_NOT_PLAIN = re.compile(r"(?:\A|/)\.{0,2}(?:/|\Z)|\x00" + (r"|[\\:]" if os.name == "nt" else ""))
_CLOCK_TICK = 0.016  # seconds: the step of file times on Windows, which is coarser than Linux's


class FolderLake(Lake):
    """Lists and reads the files under a folder on disk.

    Links are followed only within the root, and a linked folder only when the prefix names it.
    """

    def __init__(self, root: Path, identity: str) -> None:
        self.root = root
        self.identity = identity

    @override
    def files(self, prefix: str = "") -> Iterator[LakeFile]:
        waiting = [prefix[: prefix.rfind("/") + 1]]
        while waiting:
            folder = waiting.pop()
            for entry in self._entries(folder):
                path = folder + entry.name
                if not path.startswith(prefix):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(f"{path}/")
                elif entry.is_symlink() and self._locate(path) is None:
                    log.warning("%r is left out: it is a link that leads out of %s", path, self.identity)
                elif file := self._describe(path, entry.path):
                    yield file

    @override
    def folders(self, parent: str = "") -> list[str]:
        folder = f"{parent.rstrip('/')}/" if parent else ""
        entries = self._entries(folder)
        return sorted(e.name for e in entries if os.path.isdir(e) and self._locate(folder + e.name))

    @override
    def stat(self, path: str) -> LakeFile | None:
        place = self._locate(path)
        file = self._describe(path, place) if place else None
        if file is None:
            self._require_root()
        return file

    @override
    def read_many(self, files: Sequence[LakeFile]) -> list[bytes | FileChanged | FileUnavailable]:
        contents: list[bytes | FileChanged | FileUnavailable] = []
        resolve = cache(os.path.realpath)  # the files share their folders
        for file in files:
            try:
                with _reading(file), self._open(file, resolve) as handle:
                    content = b""
                    while len(content) < file.size and (more := handle.read(file.size - len(content))):
                        content += more
                    _require_version(handle, file)
                contents.append(content)
            except (FileChanged, FileUnavailable) as error:
                contents.append(error)
        return contents

    @override
    def open(self, file: LakeFile) -> BinaryIO:
        with _reading(file):
            return _FileStream(self._open(file), file).buffered()

    def _open(self, file: LakeFile, resolve: Callable[[str], str] = os.path.realpath) -> io.FileIO:
        place = self._locate(file.path, resolve)
        if place is None or not os.path.isfile(place):
            if "\ufffd" in file.path:
                raise FileUnavailable(f"{file.path} has a name that is not UTF-8; rename it")
            raise FileChanged(f"{file.path} was deleted after it was listed")
        # A second write within one tick of the clock would leave the ETag as it is, so let the tick pass.
        if 0 <= (age := time.time() - file.modified.timestamp()) < _CLOCK_TICK:
            time.sleep(_CLOCK_TICK - age)
        return io.FileIO(place)

    def _locate(self, path: str, resolve: Callable[[str], str] = os.path.realpath) -> str | None:
        """Where a path leads, unless that is outside the root or the path is not spelt as a listing would."""
        if path and _NOT_PLAIN.search(path):
            return None
        root = resolve(str(self.root))
        folder, name = os.path.split(os.path.join(root, path))
        place = os.path.join(resolve(folder), name)
        if os.name == "nt" or os.path.islink(place):  # islink does not see Windows's junctions
            place = resolve(place)
        return place if os.path.join(place, "").startswith(os.path.join(root, "")) else None

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        if (place := self._locate(folder.removesuffix("/"))) is None or folder == "/":
            raise LakeloadError(
                f"{folder!r} is not a plain path within {self.root}; give it its own connection"
            )
        try:
            with os.scandir(place) as entries:
                return list(entries)
        except OSError as error:
            if error.errno not in _NOT_THERE:
                raise _unlistable(place, error) from None
        self._require_root()
        return []

    def _describe(self, path: str, place: str) -> LakeFile | None:
        try:
            status = os.stat(place)
        except OSError as error:
            if error.errno in _NOT_THERE:
                return None
            raise _unlistable(place, error) from None
        if not stat.S_ISREG(status.st_mode):
            return None
        if not path.isascii():  # no database can store the stand-ins for bytes that are not UTF-8
            path = os.fsencode(path).decode(errors="replace")
        return LakeFile(path, status.st_size, datetime.fromtimestamp(status.st_mtime, UTC), _etag(status))

    def _require_root(self) -> None:
        if not os.path.isdir(self.root):
            raise LakeloadError(
                f"There is no folder {self.root}; create it, or correct the connection's `folder`"
            )


class _FileStream(VersionStream):
    def __init__(self, handle: io.FileIO, file: LakeFile) -> None:
        super().__init__(file.size)
        self._handle = handle
        self._file = file
        _require_version(self._handle, self._file)

    @override
    def _read_at(self, position: int, into: memoryview) -> int:
        with _reading(self._file):
            self._handle.seek(position)
            count = self._handle.readinto(into)
            _require_version(self._handle, self._file)
        return count or 0

    @override
    def close(self) -> None:
        self._handle.close()
        super().close()


def _require_version(handle: io.FileIO, file: LakeFile) -> None:
    if _etag(os.fstat(handle.fileno())) != file.etag:
        raise FileChanged(f"{file.path} changed after it was listed")


def _etag(status: os.stat_result) -> str:
    # ctime shows a write whose mtime was put back. Windows has no such time that stat and fstat agree on.
    changed = 0 if os.name == "nt" else status.st_ctime_ns
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}/{changed}"


def _unlistable(place: str, error: OSError) -> LakeloadError:
    if isinstance(error, PermissionError):
        return LakeloadError(
            f"Could not list {place}: permission denied. Let this user read it, or move it away"
        )
    return TransientError(f"Could not list {place}: {error.strerror}")


@contextmanager
def _reading(file: LakeFile) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FileChanged(f"{file.path} was deleted after it was listed") from None
    except PermissionError:
        raise FileUnavailable(f"{file.path} is locked, or this user may not read it") from None
    except OSError as error:
        raise TransientError(f"Could not read {file.path}: {error.strerror}") from None
