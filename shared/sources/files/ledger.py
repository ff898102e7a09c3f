"""The interface to a sink's ledger of files, which loads and commands share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched
from typing import Any

from shared.common.errors import LakeloadError
from shared.sources.files.discovery import Discovery
from shared.sources.files.entries import (
    ASKED_FOR,
    BY_HAND,
    GIVEN_UP,
    Change,
    Content,
    Entry,
    Event,
    Original,
    Status,
    as_recorded,
    note,
    note_for_retry,
)
from shared.storage.base import LakeFile

LEDGER_FORMAT = 2  # in format 1, which has no header, content cannot be looked up
_PAGE = 1000


class FileLedger(ABC):
    """Records what one stream has loaded. Pipelines that differ only in their pattern share it."""

    discovery: Discovery
    stream: str

    def header(self) -> dict[str, Any] | None:
        """Read the facts about the whole ledger: None before the first run, and empty in format 1."""
        header = self._header()
        if header and header["format"] > LEDGER_FORMAT:
            raise LakeloadError(
                f"the ledger of files has format {header['format']}, and this release reads format "
                f"{LEDGER_FORMAT}; upgrade lakeload"
            )
        return header

    def has_begun(self) -> bool:
        """Tell whether a run has applied `start_from`."""
        return self.header() is not None

    @abstractmethod
    def _header(self) -> dict[str, Any] | None: ...

    @abstractmethod
    def begin(self, header: dict[str, Any], skips: Iterable[Change], run_id: str) -> None:
        """Start the ledger, with those of `skips` that have no entry yet."""

    def reindex(self, entries: Sequence[Entry], run_id: str) -> None:
        """Make the content of entries of format 1 findable by the ids that they are given here."""

    def reindex_displaced(self, reindexed: Callable[[Content], Content]) -> None:
        """Do as `reindex` for the versions that have no entry, if format 1 remembered them."""

    def save_header(self, header: dict[str, Any], run_id: str) -> None:
        """Store the header of a ledger of format 1 that has been reindexed."""

    def is_empty(self) -> bool:
        """Tell whether it has no entry."""
        return not any(self.all_entries())

    def entries(self, paths: Sequence[str]) -> dict[str, Entry]:
        """Read the entries of those paths that have one."""
        return {entry.path: entry for entry in self.all_entries() if entry.path in paths}

    @abstractmethod
    def all_entries(self) -> Iterator[Entry]:
        """Read every entry, of other pipelines too."""

    def settled_versions(self, paths: Sequence[str] | None = None) -> set[int]:
        """Read the `version_id` of at least these paths, or of all."""
        return {entry.version_id for entry in self.all_entries()}

    @abstractmethod
    def problems(self) -> list[Entry]:
        """Read the entries that are set aside or held, of other pipelines too."""

    def claimed(self, keys: Collection[int]) -> set[int]:
        """Tell which of these claims a load has taken before."""
        return set()  # enough where units load one at a time

    def sizes(self, opening_ids: Collection[int]) -> dict[int, set[int]]:
        """Find the sizes of the loaded files that begin with each opening."""
        return {}

    @abstractmethod
    def originals(self, content_ids: Collection[int]) -> dict[int, list[Original]]:
        """Find the loads of each content whose rows are still in the sink, latest first."""

    def copies(self, content_ids: Collection[int]) -> list[str]:
        """Find the paths that were held or skipped as duplicates of this content."""
        return [entry.path for entry in self.all_entries() if entry.copy_of in content_ids]

    def history(self, path: str) -> list[Event]:
        """List a file's newest events, and its newest load however old, if the sink keeps a history."""
        return []

    def output_of(self, content: Content) -> str | None:
        """Name the file that was written for a loaded one, if the sink writes files."""
        return None

    def precedences(self, load_ids: Collection[int]) -> dict[int, bytes]:
        """Read the place of each load among the others, if the sink merges by it."""
        return {}

    def has_newer_file(self, original: Original) -> bool:
        """Tell whether another path has a load that ranks above the original's."""
        own = original.content.rows_id or 0
        place = self.precedences([own]).get(own, b"")
        others = (it.content for it in self.all_entries() if it.path != original.path)
        pages = batched((it.rows_id for it in others if it and it.rows_id), _PAGE, strict=False)
        return any(each > place for page in pages for each in self.precedences(page).values())

    def could_change(self, original: Content, file: LakeFile) -> bool:
        """Tell whether loading this copy of the original could change the sink."""
        return True

    @abstractmethod
    def record(self, changes: Sequence[Change], run_id: str = BY_HAND) -> None:
        """Commit changes that write no rows. Raises LostRace at an entry that has changed since."""

    @abstractmethod
    def mark(self) -> object:
        """Give a value that changes with every load."""

    @abstractmethod
    def reset(self, mark: object) -> None:
        """Forget everything. What was loaded stays. Raises LostRace if the mark has changed.

        No lease stops a load by event, so one that commits meanwhile is either noticed or kept whole.
        """

    def set_aside(self) -> list[Entry]:
        """List this pipeline's files that are set aside or held, by path."""
        entries = self.problems()
        current = self.discovery.current(entry.path for entry in entries)
        return sorted((entry for entry in entries if entry.path in current), key=lambda entry: entry.path)

    def retry(self, entries: Sequence[Entry]) -> None:
        """Have the next run try these again. They are shown as set aside until they have loaded."""
        self.record([note_for_retry(as_recorded(it), it, it.status, it.reason or "") for it in entries])

    def skip(self, file: LakeFile, before: Entry | None) -> None:
        """Keep every run from loading this version."""
        self.record([note(file, before, Status.SKIPPED, GIVEN_UP)])

    def load_again(self, files: Sequence[tuple[LakeFile, Entry]]) -> None:
        """Have the next run load these in place of what they gave before."""
        self.record([note_for_retry(*each, Status.AGAIN, ASKED_FOR) for each in files])

    def forget(self, entries: Sequence[Entry]) -> None:
        """Have the next run take these for new files."""
        changes = [note_for_retry(as_recorded(it), it, Status.AGAIN, "it was forgotten") for it in entries]
        for change in changes:
            change.replaced, change.after = change.after.content, replace(change.after, content=None)
        self.record(changes)
