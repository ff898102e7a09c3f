"""Loads one unit of files into any sink: decides what each means, then has the sink commit that."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from shared.common.errors import BadData, FileChanged, FileUnavailable, RowsRefused
from shared.common.identifiers import number_hash
from shared.common.redaction import describe_error
from shared.engine.units import RunContext, Totals
from shared.sources.files.change_detector import ChangeDetector
from shared.sources.files.content_search import ContentSearch
from shared.sources.files.contents import FileBytes, fetch
from shared.sources.files.discovery import FILES_PER_UNIT, oldest_first
from shared.sources.files.duplicates import Duplicates
from shared.sources.files.entries import (
    LOADS,
    PROBLEMS,
    Action,
    Change,
    Entry,
    Original,
    Status,
    amended,
    note,
    note_for_retry,
    version_id,
)
from shared.sources.files.ledger import FileLedger
from shared.sources.files.unread_files import UnreadFiles
from shared.storage.base import LakeFile

type Decided = tuple[Change, FileBytes]

_READS = 4  # of a file that changes each time
_TRIES = 2  # of files with one content, one after another, before that counts as giving no rows


class FileLoad(ABC):
    """Makes one attempt. After a lost race or a passing fault, another skips what this one committed."""

    ledger: FileLedger
    most_files = FILES_PER_UNIT  # in one commit

    def __init__(self, run: RunContext, header: dict[str, Any]) -> None:
        self.run, self._header = run, header
        self.totals = Totals()
        self.notes: list[Change] = []  # changes without rows, which join the next commit
        self._sources: dict[LakeFile, FileBytes] = {}
        self._next: list[LakeFile] = []  # for another pass
        self._reopened: set[str] = set()  # decided again, though their versions are settled
        self._copies_seen: set[str] = set()
        self._reads: Counter[str] = Counter()
        self._tries: Counter[int] = Counter()

    @abstractmethod
    def begin_pass(self) -> ChangeDetector:
        """Read the sink afresh, and give its detector."""

    @abstractmethod
    def context(self) -> str:
        """Describe what a file has just been tried against."""

    @abstractmethod
    def write(self, loads: Sequence[Decided]) -> None:
        """Load the files, each after `confirm`, and commit them and all `notes`. Give errors to `fail`."""

    @abstractmethod
    def commit_moves(self, moves: Sequence[list[Change]]) -> None:
        """Commit moves, and remove the rows that they replace. Raises BadData or RowsRefused at those."""

    def load(self, files: Sequence[LakeFile], reopened: Collection[str] = ()) -> Totals:
        """Load the files, and any others whose hold that ends. `reopened` are paths to decide afresh."""
        self._reopened, waiting = set(reopened), list(files)
        while waiting:
            self._next = waiting[self.most_files :]
            self._load_pass(waiting[: self.most_files])
            waiting = list({file.path: file for file in self._next}.values())
        return self.totals

    def _load_pass(self, files: Sequence[LakeFile]) -> None:
        self.notes, self.detector = [], self.begin_pass()
        decided = self._by_path(files)
        if copies := self._copies_of_overwritten(decided):
            # Decided first, since the overwritten file may have been rotated to one of them.
            self._next[:0] = [*copies, *files]
            return
        if not self.detector.keeps_paths:
            decided, moves = self._by_content(decided)
            if moves:
                # A move frees its old path, which may change what another of these files means.
                self._move(moves)
                self._next[:0] = [*files, *self._freed(moves)]
                return
        self._reopened -= {change.file.path for change, _ in decided}
        self.notes += [change for change, _ in decided if change.action not in LOADS and _is_news(change)]
        self.write([each for each in decided if each[0].action in LOADS])

    def _by_path(self, files: Sequence[LakeFile]) -> list[Decided]:
        detector, lake = self.detector, self.ledger.discovery.lake
        # The ledger before the files: then a version that is read cannot be older than one it would replace.
        entries = self.ledger.entries([file.path for file in files])

        def is_settled(file: LakeFile) -> bool:
            entry = None if file.path in self._reopened else entries.get(file.path)
            settled = version_id(file), version_id(file, detector.context)
            return entry is not None and entry.version_id in settled

        current = (lake.stat(it.path) if it.path in entries else it for it in files if not is_settled(it))
        wanted = oldest_first(file for file in current if file and not is_settled(file))
        unread = [file for file in wanted if file not in self._sources]
        options = None if detector.keeps_paths else detector.source
        fetched = dict(zip(unread, fetch(lake, unread, options), strict=True))
        decided = []
        for file in wanted:
            try:
                if isinstance(source := self._sources.get(file) or fetched[file], Exception):
                    raise source
                self._sources[file] = source
                decided.append((detector.decide(source, entries.get(file.path)), source))
            except (FileChanged, FileUnavailable) as error:
                self.fail(file, entries.get(file.path), error)
        return decided

    def _copies_of_overwritten(self, decided: Sequence[Decided]) -> list[LakeFile]:
        changed = (it.before for it, _ in decided if it.before and not (it.has_grown or it.is_same))
        ids = {entry.content.content_id for entry in changed if entry.content and entry.content.counts}
        copies = self.ledger.entries(self.ledger.copies(ids))
        paths = {path for path, entry in copies.items() if not entry.is_given_up} - self._copies_seen
        self._copies_seen |= paths
        self._reopened |= paths
        return self.ledger.discovery.found(sorted(paths))

    def _by_content(self, decided: Sequence[Decided]) -> tuple[list[Decided], list[list[Change]]]:
        searched = [each for each in decided if each[1].openings and not each[0].is_same]
        keys = {it.file.path: self._claim(source) for it, source in searched if not it.has_grown}
        # The claims before the search: a load that commits in between is then found, or clashes with ours.
        taken = self.ledger.claimed(set(keys.values()))
        search = ContentSearch(self.ledger, self._header, searched)
        duplicates, paths = (
            Duplicates(self.detector, self.ledger, search),
            {it.file.path for it, _ in searched},
        )
        unread = UnreadFiles(self.detector, self.ledger, searched) if self._header["has_skips"] else None
        reviewed, moved, awaited = [], [], set()
        for change, source in decided:
            try:
                found = duplicates.review(change, source) if change.file.path in paths else change
                if unread and found is change and change.file.path in paths:
                    found = unread.review(change, source)
            except (FileChanged, FileUnavailable) as error:
                self.fail(change.file, change.before, error)
                continue
            if isinstance(found, Original):
                moved.append((change, source, found))
                continue
            if found is change and change.file.path in paths and self.detector.source.duplicates != "load":
                original = search.awaited(source, grown=not self.detector.upsert)
                if original and self._tries[original] < _TRIES:
                    awaited.add(original)
                    self._next.append(change.file)
                    continue
            if found.action in LOADS:
                if key := keys.get(change.file.path):
                    found = _claiming(found, key, is_first=key not in taken)
                    taken.add(key)
                search.expect(found)
            reviewed.append((found, source))
        moves = duplicates.moves(moved)
        reviewed += [(pair[0], self.source_of(pair[0])) for pair in moves if pair[0].action is Status.HELD]
        if not (moves := [pair for pair in moves if pair[0].action is Action.MOVED]):
            self._tries.update(awaited)
        return reviewed, _independent(moves)

    def source_of(self, change: Change) -> FileBytes:
        """Give the file that a change was decided on."""
        return self._sources[change.file]

    def _claim(self, source: FileBytes) -> int:
        """By its first two lines, which are known before a large file is read, and stay as it grows."""
        return number_hash(self.ledger.stream, "claim", source.openings[:2][-1])

    def confirm(self, ledger: FileLedger, loads: Sequence[Decided]) -> None:
        """Raise FileChanged unless these loads, whose files have been read, still repeat no other."""
        unsure = [
            (change, source)
            for change, source in loads
            if change.row_count and not change.is_same and not self.detector.keeps_paths
            if source.data is None or (change.claim and not change.is_first_claim)
        ]
        if unsure:
            search = ContentSearch(ledger, self._header, unsure, {change.file.path for change, _ in loads})
            duplicates = Duplicates(self.detector, ledger, search)
            for each in unsure:
                duplicates.confirm(*each)

    def _move(self, moves: Sequence[list[Change]]) -> None:
        self._reopened -= {pair[0].file.path for pair in moves}
        self.notes = []
        self.commit_moves([pair for pair in moves if not pair[0].replaced])
        # One by one, since the rows that each takes the place of may not be found.
        for pair in (pair for pair in moves if pair[0].replaced):
            try:
                self.commit_moves([pair])
            except (BadData, RowsRefused) as error:
                self.notes = []
                self.fail(pair[0].file, pair[0].before, error)
                self.write([])

    def _freed(self, moves: Sequence[list[Change]]) -> list[LakeFile]:
        """Those that were left out at a path which is now free. No plan or event brings them back."""
        origins = (left.before for _, *rest in moves for left in rest if left.before)
        paths = {each.path for each in origins if each.status in PROBLEMS or each.is_copy}
        return self.ledger.discovery.found(sorted(self.ledger.discovery.current(paths)))

    def fail(self, file: LakeFile, before: Entry | None, error: Exception) -> None:
        """Set the file aside or, if it has changed, leave it to another pass."""
        if isinstance(error, FileChanged):
            self._reads[file.path] += 1
            if not (found := self.ledger.discovery.lake.stat(file.path)):
                return
            if self._reads[file.path] < _READS:
                self._next.append(found)
                return
            error = FileUnavailable("it changed each time that it was read; each run tries it again")
        if isinstance(error, FileUnavailable):
            change = note_for_retry(file, before, Status.SET_ASIDE, describe_error(error))
            self.notes += [change] * _is_news(change)
        else:
            self.notes.append(note(file, before, Status.SET_ASIDE, describe_error(error), self.context()))


def _is_news(change: Change) -> bool:
    before = change.before and replace(change.before, generation=0, run_id=None, recorded_at=None)
    return change.after != before


def _claiming(change: Change, key: int, *, is_first: bool) -> Change:
    change = replace(change, claim=key, is_first_claim=is_first)
    if not is_first:
        return change
    assert change.after.content is not None
    return amended(replace(change, load_id=key), content=replace(change.after.content, rows_id=key))


def _independent(moves: Sequence[list[Change]]) -> list[list[Change]]:
    """Those that touch no path or original twice; the others come up again once these are committed."""
    chosen = []
    touched: set[object] = set()
    for pair in moves:
        parts = {pair[0].moved_from, *(change.after.path for change in pair)}
        if not parts & touched:
            chosen.append(pair)
            touched |= parts
    return chosen
