"""Plans and finishes a run of files, for any sink."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from shared.engine.units import Outcome, Problem, RunContext, Unit
from shared.sources.files.discovery import FILES_PER_UNIT, Discovery, files_of, oldest_first, packed, unit_of
from shared.sources.files.duplicates import has_content
from shared.sources.files.entries import (
    UNREAD,
    Change,
    Content,
    Entry,
    Status,
    amended,
    as_recorded,
    note,
    unread_id,
    version_id,
)
from shared.sources.files.ledger import LEDGER_FORMAT, FileLedger
from shared.sources.files.ledger_upgrade import upgrade
from shared.sources.files.load import FileLoad
from shared.storage.base import LakeFile

_SHORT_LISTING = 20_000  # files, which are looked up by path; for more, reading the whole ledger is quicker


class FileLoader(ABC):
    """Finds the files that the ledger lacks, and has a FileLoad of the sink's kind load them."""

    files_per_unit = FILES_PER_UNIT

    def __init__(self, ledger: FileLedger) -> None:
        self.ledger, self.discovery = ledger, ledger.discovery

    @abstractmethod
    def context(self) -> str:
        """Describe what a file is tried against. When that changes, one that is set aside is tried again."""

    @abstractmethod
    def attempt(self, run: RunContext, header: dict[str, Any]) -> FileLoad:
        """Begin one attempt to load some files."""

    def sharers(self) -> list[Discovery]:
        """List the sources whose `start_from` applies when this ledger begins."""
        return [self.discovery]

    def plan(self, run: RunContext) -> list[Unit]:
        """Give units for the files whose present version the ledger has not settled."""
        ledger, discovery = self.ledger, self.discovery
        begun = ledger.has_begun() if run.dry_run else bool(self.begin(run))
        context, first = self.context(), not begun or ledger.is_empty()
        unlisted = {entry.path: entry for entry in ledger.set_aside()}
        start = None if begun else discovery.start_from
        listing = iter(discovery.listing(run, first=first, also=list(unlisted)))
        head = list(itertools.islice(listing, _SHORT_LISTING + 1))
        paths = [file.path for file in head] if len(head) <= _SHORT_LISTING else None
        settled = set() if first and not unlisted else ledger.settled_versions(paths)
        wanted = []
        for file in itertools.chain(head, listing):
            unlisted.pop(file.path, None)
            known = version_id(file) in settled or version_id(file, context) in settled
            if not known and not (start and file.modified < start):
                wanted.append(file)
        if not run.dry_run:
            self.forget_vanished(unlisted.values(), run)
        return self.units(file for file in wanted if discovery.is_due(file, run))

    def plan_paths(self, paths: Sequence[str]) -> list[Unit]:
        """Give units for the files that events name, as they are now. A path outside the source has none."""
        return self.units(self.discovery.named(paths))

    def units(self, files: Iterable[LakeFile]) -> list[Unit]:
        """Pack files into units, oldest first."""
        return [unit_of(pack) for pack in self._packed(files)]

    def _packed(self, files: Iterable[LakeFile]) -> Iterator[list[LakeFile]]:
        most = min(self.discovery.source.max_files or self.files_per_unit, self.files_per_unit)
        return packed(oldest_first(files), most)

    def load(self, unit: Unit, run: RunContext) -> Outcome:
        """Load one unit."""
        return Outcome(self.attempt(run, self.begin(run)).load(files_of(unit)))

    def end_holds(self, run: RunContext) -> None:
        """Decide afresh on each held duplicate whose original has changed or gone, as after a move."""
        held = [entry for entry in self.ledger.set_aside() if entry.copy_of]
        originals = self.ledger.originals({entry.copy_of or 0 for entry in held})
        stat = self.discovery.lake.stat
        with ThreadPoolExecutor(8) as threads:
            stays = threads.map(lambda it: all(has_content(o, stat(o.path)) for o in it), originals.values())
            standing = {id for id, is_there in zip(originals, stays, strict=True) if is_there}
        paths = [entry.path for entry in held if entry.copy_of not in standing]
        for pack in self._packed(self.discovery.found(paths)):
            self.attempt(run, self.begin(run)).load(pack, [file.path for file in pack])

    def problems(self) -> list[Problem]:
        """List what is set aside or held."""
        return [Problem(entry.path, entry.reason or "") for entry in self.ledger.set_aside()]

    def forget_vanished(self, entries: Iterable[Entry], run: RunContext) -> None:
        """Record that files which were set aside and then deleted are no longer a problem."""
        gone = (entry for entry in entries if self.discovery.lake.stat(entry.path) is None)
        self.ledger.record(
            [note(as_recorded(it), it, Status.GONE, "it was deleted") for it in gone], run.run_id
        )

    def begin(self, run: RunContext) -> dict[str, Any]:
        """Give the ledger's header. The first call, and no other, records what `start_from` leaves out."""
        if (header := self.ledger.header()) is None:
            sources = [each for each in self.sharers() if each.start_from]
            header = {"format": LEDGER_FORMAT, "has_skips": bool(sources)}
            self.ledger.begin(header, self._older_files(sources), run.run_id)
        return header or upgrade(self.ledger, run)

    def _older_files(self, sources: Sequence[Discovery]) -> Iterator[Change]:
        for index, source in enumerate(sources):
            start = source.start_from
            assert start is not None
            for file in source.files():
                if file.modified < start and not any(each.matches(file.path) for each in sources[:index]):
                    reason = f"it is older than start_from, {start.isoformat()}"
                    identity = unread_id(self.ledger.stream, file.etag, file.size)
                    content = Content(UNREAD, file.size, identity, rows_path=file.path)
                    yield amended(note(file, None, Status.SKIPPED, reason), content=content)
