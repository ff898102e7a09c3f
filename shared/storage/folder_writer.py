"""Drafts as hidden files, which a rename publishes.

Each draft has a hidden folder of its own. An empty one shows that its file was published, even when a reader
has moved that file since.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from errno import EEXIST, EISDIR, ENAMETOOLONG, ENOTDIR
from pathlib import Path
from typing import Any, override

from shared.common.errors import BadData, LakeloadError, LostRace
from shared.storage.folder import FolderLake
from shared.storage.writer import Draft, LakeWriter, Sealed

IDLE_SECONDS = 3600  # after which a draft counts as a dead writer's
_CONTENT = ".draft"


class FolderWriter(LakeWriter):
    """Writes files to a folder as hidden drafts, and publishes each by a rename."""

    def __init__(self, lake: FolderLake, stream: str) -> None:
        self._lake, self._prefix = lake, f".lakeload-{stream[:12]}-"

    def home(self, draft: str) -> Path:
        """Give the path of the hidden folder that holds a draft."""
        return self._lake.root / f"{self._prefix}{draft}"

    @override
    def draft(self, path: str, replaces: str | None = None) -> Draft:
        self._lake.stat(path)  # which says so if the root is missing
        target = self._lake.root / path
        if not target.resolve().is_relative_to(self._lake.root.resolve()):
            raise LakeloadError(f"{path} leads out of {self._lake.root}; give that folder its own connection")
        # Now, since a draft that is recorded and cannot be published holds up its stream.
        with _writing(path):
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                if target.is_dir():
                    raise IsADirectoryError(EISDIR, os.strerror(EISDIR))
            except OSError as error:
                if error.errno in (EEXIST, EISDIR, ENAMETOOLONG, ENOTDIR):
                    raise BadData(f"{path} cannot be a file in {self._lake.root}: {error.strerror}") from None
                raise
            return _FolderDraft(self, path, replaces)

    @override
    def try_writing(self, folder: str) -> None:
        root = self._lake.root
        self._lake.stat(f"{folder}{_CONTENT}")  # which says so if the root is missing
        nearest = next(each for each in (root / folder / _CONTENT).parents if each.exists())
        for place in (root, nearest):  # drafts are kept in the root
            with _writing(f"in {place}"):
                tempfile.TemporaryFile(prefix=self._prefix, dir=place).close()

    @override
    def publish(self, sealed: Sealed) -> bool:
        home, target = self.home(sealed.id), self._lake.root / sealed.path
        with _writing(sealed.path):
            self._lake.stat(sealed.path)  # a share that is not mounted has lost no draft
            if (home / _CONTENT).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileNotFoundError):  # another worker has just done it
                    os.replace(home / _CONTENT, target)
                _flush_folder(target.parent)
            return self._holds(sealed) or (not (home / _CONTENT).exists() and home.exists())

    @override
    def withdraw(self, sealed: Sealed) -> None:
        with _writing(sealed.path):
            if self._holds(sealed):
                (self._lake.root / sealed.path).unlink(missing_ok=True)

    @override
    def forget(self, sealed: Sealed) -> None:
        _remove(self.home(sealed.id))

    @override
    def sweep(self) -> None:
        for home in self._lake.root.glob(f"{self._prefix}*"):
            with suppress(OSError):
                touched = max(each.stat().st_mtime for each in (home, *home.iterdir()))
                if time.time() - touched > IDLE_SECONDS:
                    _remove(home)

    def _holds(self, sealed: Sealed) -> bool:
        with suppress(FileNotFoundError):
            return _stamp(self._lake.root / sealed.path) == sealed.stamp
        return False


class _FolderDraft(Draft):
    def __init__(self, writer: FolderWriter, path: str, replaces: str | None) -> None:
        super().__init__(path, replaces)
        self._home = writer.home(self.id)
        self._home.mkdir()
        self._file = (self._home / _CONTENT).open("xb")

    @override
    def write(self, data: Any) -> int:
        with _writing(self.path):
            return self._file.write(data)

    @override
    def seal(self) -> Sealed:
        with _writing(self.path):
            with self._file:
                self._file.flush()
                os.fsync(self._file.fileno())
            try:
                _flush_folder(self._home)
                return Sealed(self.id, self.path, self.replaces, stamp=_stamp(self._home / _CONTENT))
            except FileNotFoundError:
                raise LostRace(f"The draft of {self.path} was removed") from None

    @override
    def discard(self) -> None:
        with suppress(OSError):
            self._file.close()
        _remove(self._home)


def _stamp(file: Path) -> str:
    status = file.stat()
    return f"{status.st_size}-{status.st_mtime_ns}"


def _remove(home: Path) -> None:
    # Renamed first: emptied where it stands, it would pass for a draft that was published.
    with suppress(OSError):
        shutil.rmtree(home.rename(f"{home}-"))


def _flush_folder(folder: Path) -> None:
    """So that a power cut cannot undo a name that the control store counts on."""
    with suppress(OSError):  # Windows and some shares have no such call
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


@contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LakeloadError(
            f"Could not write {path}: {error.strerror}. Check the folder's permissions and free space"
        ) from None
