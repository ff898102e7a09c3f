"""What the engine asks of a place that holds files. Paths use `/` and are relative to its root."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import BinaryIO

from shared.common.errors import FileChanged, FileUnavailable


@dataclass(frozen=True, slots=True)
class LakeFile:
    """One version of a file."""

    path: str
    size: int
    modified: datetime  # in UTC
    etag: str  # without quotes; changes whenever the content may have


def same_object(etag: str, other: str) -> bool:
    """Whether two ETags can be one file's before and after a rename, which changes only what follows `/`."""
    return etag.partition("/")[0] == other.partition("/")[0]


class Lake(ABC):
    """Shared between threads. Faults leave as TransientError or LakeloadError, without secrets."""

    identity: str  # account and container, or the folder relative to the configuration; no credentials

    @abstractmethod
    def files(self, prefix: str = "") -> Iterator[LakeFile]:
        """Every file whose path starts with `prefix`, in no set order, without directory markers."""

    @abstractmethod
    def folders(self, parent: str = "") -> list[str]:
        """The names of the folders directly under `parent`, without listing what they hold."""

    @abstractmethod
    def stat(self, path: str) -> LakeFile | None: ...

    @abstractmethod
    def read_many(self, files: Sequence[LakeFile]) -> Sequence[bytes | FileChanged | FileUnavailable]:
        """The whole content of just these versions of small files, fetched side by side."""

    @abstractmethod
    def open(self, file: LakeFile) -> BinaryIO:
        """A seekable stream of just this version: a read raises FileChanged rather than give other bytes."""
