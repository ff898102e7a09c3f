"""Writing to a lake: a file is a draft that no reader sees, until one step publishes all of it."""

import io
import secrets
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import override


@dataclass(frozen=True)
class Sealed:
    """Identifies a finished draft, which any process can publish. `asdict` gives its JSON."""

    id: str
    path: str
    replaces: str | None  # the ETag of the file that it is to stand in for
    blocks: int = 0  # of a blob
    stamp: str = ""  # of a blob, when its last block was sent; in a folder, what tells it after its rename


class Draft(io.RawIOBase):
    """Takes the bytes of a file that no reader sees until it is published."""

    def __init__(self, path: str, replaces: str | None) -> None:
        self.id, self.path, self.replaces = secrets.token_hex(12), path, replaces

    @override
    def writable(self) -> bool:
        return True

    @abstractmethod
    def seal(self) -> Sealed:
        """Finish writing, so that the content outlives the process and can be published."""

    @abstractmethod
    def discard(self) -> None:
        """Stop writing, and give up what was written."""


class LakeWriter(ABC):
    """Writes and publishes one stream's files. Thread-safe; each call may be repeated, by anyone."""

    @abstractmethod
    def draft(self, path: str, replaces: str | None = None) -> Draft:
        """Begin a file. `replaces` is the ETag of the one that it is to overwrite."""

    @abstractmethod
    def try_writing(self, folder: str) -> None:
        """Raise if files cannot be written there, and leave nothing behind. `folder` ends in a slash."""

    def is_intact(self, sealed: Sealed) -> bool:
        """Tell whether a draft is still all there.

        Ask before anyone may publish it, since `publish` could take a lost draft for a published one.
        """
        return True

    @abstractmethod
    def publish(self, sealed: Sealed) -> bool:
        """Make a draft visible under its path, in one step.

        Returns True if it is or was published, even if a reader has taken it away; False if it never can be.
        """

    @abstractmethod
    def withdraw(self, sealed: Sealed) -> None:
        """Delete the published file, unless another has taken its place."""

    @abstractmethod
    def forget(self, sealed: Sealed) -> None:
        """Remove what is left of a draft that nobody will ask about again."""

    @abstractmethod
    def sweep(self) -> None:
        """Remove the drafts of writers that died."""
