"""Drives a source of files into any sink: plans what the ledger lacks, and has the sink load it."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, override

from shared.common.errors import ConfigError
from shared.common.presentation import counted
from shared.control.runs import Run
from shared.drivers.base import SourceDriver
from shared.engine.audit import Audit
from shared.engine.driver import Proposal, RunFile, SinkStatus, StateSummary
from shared.engine.proposals import proposal_between_runs
from shared.engine.units import Outcome, Problem, RunContext, Unit
from shared.engine.workspace import Workspace
from shared.sources.files.discovery import (
    FILES_PER_UNIT,
    Discovery,
    discover,
    files_of,
    oldest_first,
    packed,
    unit_of,
)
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
from shared.sources.files.latest_folder import future_folders
from shared.sources.files.ledger import LEDGER_FORMAT
from shared.sources.files.ledger_upgrade import upgrade
from shared.storage.base import LakeFile
lazy from shared.drivers.file_backfill import backfill_files
lazy from shared.engine.checks import CheckWarning
lazy from shared.verify.file_source import FileSide

_SHORT_LISTING = 20_000  # files, which are looked up by path; for more, reading the whole ledger is quicker


_SNAPSHOT = {"snapshot": True}


class FileDriver(SourceDriver):
    """Loads files unit by unit or, to replace the sink, as one snapshot."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__(workspace, name)
        self.target = self.sink.file_target()
        self.ledger, self.discovery = self.target.ledger, self.target.ledger.discovery
        self.parallel, self._replaces = self.target.parallel, self.pipeline.sink.traits.replaces

    @override
    def plan(self, run: RunContext) -> list[Unit]:
        if not run.dry_run:
            self.sink.recover(run)
        if not self._replaces:
            return self._plan_files(run)
        if not run.dry_run:
            self.begin(run)
            self.forget_vanished(self.ledger.set_aside(), run)
        snapshot = self.target.snapshot(run)
        if not snapshot or not snapshot.is_due:
            return []
        return [Unit(f"a snapshot of {counted(len(snapshot.files), 'file')}", _SNAPSHOT)]

    def _plan_files(self, run: RunContext) -> list[Unit]:
        """Give units for the files whose present version the ledger has not settled."""
        ledger, discovery = self.ledger, self.discovery
        begun = ledger.has_begun() if run.dry_run else bool(self.begin(run))
        context, first = self.target.context(), not begun or ledger.is_empty()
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

    @override
    def plan_paths(self, paths: Sequence[str]) -> list[Unit]:
        if self._replaces:
            return [Unit("a snapshot", _SNAPSHOT)] if self.discovery.changes_snapshot(paths) else []
        return self.units(self.discovery.named(paths))

    def units(self, files: Iterable[LakeFile]) -> list[Unit]:
        """Pack files into units, oldest first."""
        return [unit_of(pack) for pack in self._packed(files)]

    def _packed(self, files: Iterable[LakeFile]) -> Iterator[list[LakeFile]]:
        most = min(
            filter(None, [self.discovery.source.max_files, self.target.files_per_unit, FILES_PER_UNIT])
        )
        return packed(oldest_first(files), most)

    @override
    def load(self, unit: Unit, run: RunContext) -> Outcome:
        header = self.begin(run)
        snapshot = self.target.snapshot(run)
        return Outcome(snapshot.load() if snapshot else self.target.attempt(run, header).load(files_of(unit)))

    @override
    def finish(self, run: RunContext) -> list[Problem]:
        if not self._replaces:
            self.end_holds(run)
        if again := self.target.to_merge_again():
            for unit in self.units(self.discovery.found([entry.path for entry in again])):
                self.load(unit, run)
            self.forget_vanished(self.target.to_merge_again(), run)
        self.sink.finish(run)
        self.discovery.finish(run)
        return [Problem(entry.path, entry.reason or "") for entry in self.ledger.set_aside()]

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
            self.target.attempt(run, self.begin(run)).load(pack, [file.path for file in pack])

    def forget_vanished(self, entries: Iterable[Entry], run: RunContext) -> None:
        """Record that files which were set aside and then deleted are no longer a problem."""
        gone = (entry for entry in entries if self.discovery.lake.stat(entry.path) is None)
        self.ledger.record(
            [note(as_recorded(it), it, Status.GONE, "it was deleted") for it in gone], run.run_id
        )

    def begin(self, run: RunContext) -> dict[str, Any]:
        """Give the ledger's header. The first call, and no other, records what `start_from` leaves out."""
        if (header := self.ledger.header()) is None:
            starts = any(
                getattr(it.source, "start_from", None) for it in self.workspace.config.loads.values()
            )
            others = [
                discover(self.workspace, it)
                for it in (self.sink.sharing() if starts else ())
                if it != self.name
            ]
            sources = [each for each in (self.discovery, *others) if each.start_from]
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

    @override
    def passed_over(self) -> list[Problem]:
        return future_folders(self.workspace, self.name)

    @override
    def status(self) -> SinkStatus:
        return self.target.status()

    @override
    def summary(self) -> StateSummary:
        ours = (each for each in self.ledger.all_entries() if self.discovery.matches(each.path))
        return StateSummary(self.name, files=dict(sorted(Counter(str(each.status) for each in ours).items())))

    @override
    def files_of_run(self, run: Run, limit: int) -> list[RunFile]:
        return self.target.files_of_run(run, limit)

    @override
    def load_mark(self) -> object:
        return self.ledger.mark()

    @override
    def compare(self, audit: Audit) -> None:
        source = FileSide(self.workspace, self.ledger, audit)
        source.check_against_ledger()
        self.target.verify(source, audit)

    @override
    def set_watermark(self, value: str) -> Proposal:
        raise ConfigError(
            f"{self.name} loads files, so it has a ledger and no watermark. To leave out the files that were "
            "loaded by other means, set source.start_from before the first run"
        )

    @override
    def reset(self) -> Proposal:
        # Marked before anything is looked at, so that what is shown and checked holds for the reset.
        start_again = partial(self.ledger.reset, self.ledger.mark())
        names, count = self.sink.sharing(), sum(1 for _ in self.ledger.all_entries())
        effects = [
            f"Forget every file in the ledger of {' and '.join(names)} ({count:,}), and its history.",
            "The next run loads every file in the source, and applies start_from again if there is one.",
            *self.target.before_forgetting(None),
        ]
        return proposal_between_runs(self.workspace, names, effects, self.mark_as_set_by_hand, start_again)

    @override
    def backfill(self, start: str | None, end: str | None, paths: Sequence[str]) -> Proposal:
        return backfill_files(self.workspace, self.name, self.target, start, end, paths)

    @staticmethod
    @override
    def check_source(workspace: Workspace, name: str) -> str:
        discovery = discover(workspace, name)
        if (file := next(discovery.files(), None)) is None:
            raise CheckWarning(
                f"{discovery.lake.identity} can be listed, but no file matches {discovery.source.files!r}"
            )
        with discovery.lake.open(file) as stream:
            stream.read(1)
        return f"{discovery.lake.identity} can be listed, and {file.path} can be read"
