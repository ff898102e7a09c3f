"""What the engine asks of a place that holds files. Paths use `/` and are relative to its root."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import BinaryIO

from shared.common.errors import FileChanged, FileUnavailable


@dataclass(frozen=True, slots=True)
class LakeFile:
    """Identifies one version of a file."""

    path: str
    size: int
    modified: datetime  # in UTC
    etag: str  # without quotes; changes whenever the content may have


def same_object(etag: str, other: str) -> bool:
    """Tell whether two ETags can be one file's across a rename, which changes only what follows `/`."""
    return etag.partition("/")[0] == other.partition("/")[0]


class Lake(ABC):
    """Lists and reads the files of a folder or a container.

    Shared between threads. Faults leave as TransientError or LakeloadError, without secrets.
    """

    identity: str  # account and container, or the folder relative to the configuration; no credentials

    @abstractmethod
    def files(self, prefix: str = "") -> Iterator[LakeFile]:
        """List every file whose path starts with `prefix`, in no set order, without directory markers."""

    @abstractmethod
    def folders(self, parent: str = "") -> list[str]:
        """List the names of the folders directly under `parent`, without listing what they hold."""

    @abstractmethod
    def stat(self, path: str) -> LakeFile | None:
        """Look up the current version of a file; None if there is none."""

    @abstractmethod
    def read_many(self, files: Sequence[LakeFile]) -> Sequence[bytes | FileChanged | FileUnavailable]:
        """Fetch just these versions of small files, side by side, giving each one's bytes or error."""

    @abstractmethod
    def open(self, file: LakeFile) -> BinaryIO:
        """Open a seekable stream of just this version. A read raises FileChanged once it has changed."""
