"""Loads one unit of files: each one's rows and its ledger entry in one transaction, or neither."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from shared.errors import BadData, FileChanged, FileUnavailable, LostRace, RowsRefused
from shared.lake.base import LakeFile
from shared.loads.files.contents import FileBytes, fetch
from shared.loads.files.discovery import oldest_first
from shared.loads.files.grouping import grouped, plain_together
from shared.loads.files.ledger import Action, Change, Entry, Status, version_id
from shared.loads.files.moves import Moves
from shared.loads.files.removing import Removal
from shared.loads.files.route import Route
from shared.loads.files.rows import FileRows, Misfit
from shared.loads.files.versions import LOADS, note, note_for_retry
from shared.loads.tables.writing import TableWriter
from shared.loads.units import RunContext, Totals

_READS = 4  # of a file that changes each time


class UnitLoad:
    """One attempt. After a lost race or a passing fault, another passes over what this one committed."""

    def __init__(self, route: Route, run: RunContext) -> None:
        self.route, self.run = route, run
        self.shape = route.sink.shape()
        self.totals = Totals()
        self.notes: list[Change] = []  # changes without rows, which join the next commit
        self.changed: list[tuple[LakeFile, Entry | None]] = []

    def load(self, files: Sequence[LakeFile]) -> Totals:
        for _ in range(_READS):
            self.changed = []
            self._load_pass(files)
            files = [found for file, _ in self.changed if (found := self.route.lake.stat(file.path))]
            if not files:
                return self.totals
        for file, before in self.changed:
            self._put_off(file, before, "it changed each time that it was read; each run tries it again")
        self._commit([])
        return self.totals

    def _load_pass(self, files: Sequence[LakeFile]) -> None:
        while True:
            self.notes, self.changed = [], []
            decided = self._decide(files)
            if not (renames := _renames([changes for changes, _ in decided])):
                break
            # A rename frees its old path, which may change what another of these files means.
            self._commit_renames(renames)
            files = [*files, *self._freed(renames, files)]
        self.notes += [changes[0] for changes, _ in decided if changes[0].action not in LOADS]
        loads = [(changes[0], source) for changes, source in decided if changes[0].action in LOADS]
        for group in grouped(self._opened(loads)):
            if group[0].in_memory:
                self._load_small(group)
            else:
                self._load_alone(group[0])
        self._commit([])

    def _commit_renames(self, renames: Sequence[list[Change]]) -> None:
        self.notes = [change for pair in renames if not pair[0].replaced for change in pair]
        self._commit([])
        # One by one, since the rows that each takes the place of may not be found.
        for pair in (pair for pair in renames if pair[0].replaced):
            self.notes = pair
            try:
                self._commit([])
            except (BadData, RowsRefused) as error:
                self.notes = []
                self._fail(pair[0].file, pair[0].before, error)
                self._commit([])

    def _freed(self, renames: Sequence[list[Change]], files: Sequence[LakeFile]) -> list[LakeFile]:
        """Those that were set aside at a path which is now free. No plan or event brings them back."""
        origins = (left.before for _, *rest in renames for left in rest if left.before)
        paths = {each.path for each in origins if each.status in (Status.HELD, Status.SET_ASIDE)}
        discovery = self.route.discovery
        return discovery.found(sorted(discovery.current(paths - {file.path for file in files})))

    def _decide(self, files: Sequence[LakeFile]) -> list[tuple[list[Change], FileBytes]]:
        route, judge = self.route, self.route.judge(self.shape)
        # The ledger before the files: then a version that is read cannot be older than one it would replace.
        with route.database.transaction(read_only=True) as session:
            entries = route.ledger.entries(session, [file.path for file in files])

        def is_settled(file: LakeFile) -> bool:
            entry = entries.get(file.path)
            return entry is not None and entry.version_id in (
                version_id(file),
                version_id(file, judge.context),
            )

        current = (route.lake.stat(f.path) if f.path in entries else f for f in files if not is_settled(f))
        wanted = oldest_first(file for file in current if file and not is_settled(file))
        decided = []
        for file, source in zip(wanted, fetch(route.lake, wanted), strict=True):
            try:
                if isinstance(source, Exception):
                    raise source
                source.lineage  # noqa: B018 - Moves needs it, and it finds out whether the file has left
                decided.append((judge.decide(source, entries.get(file.path)), source))
            except (FileChanged, FileUnavailable) as error:
                self._fail(file, entries.get(file.path), error)
        if not decided:
            return []
        moves = Moves(route.ledger, route.lake, judge, decided)
        reviewed = []
        for change, source in decided:
            try:
                reviewed.append((moves.review(change, source), source))
            except FileChanged as error:
                self._fail(change.file, change.before, error)
        return reviewed

    def _opened(self, loads: Sequence[tuple[Change, FileBytes]]) -> Iterator[FileRows]:
        reading = self.route.reading(self.run.run_id)
        parsed = reading.parse_together([source for _, source in loads], self.shape)
        for (change, source), records in zip(loads, parsed, strict=True):
            try:
                yield FileRows(change, source, reading, self.shape, records)
            except (BadData, FileChanged, FileUnavailable) as error:
                self._fail(change.file, change.before, error)

    def _fail(self, file: LakeFile, before: Entry | None, error: Exception) -> None:
        if isinstance(error, FileChanged):
            self.changed.append((file, before))
        elif isinstance(error, FileUnavailable):
            self._put_off(file, before, str(error))
        else:
            self.notes.append(
                note(file, before, Status.SET_ASIDE, str(error), self.route.context(self.shape))
            )

    def _put_off(self, file: LakeFile, before: Entry | None, reason: str) -> None:
        if before is None or (before.status, before.reason) != (Status.SET_ASIDE, reason):
            self.notes.append(note_for_retry(file, before, Status.SET_ASIDE, reason))

    def _load_small(self, queue: list[FileRows]) -> None:
        """The result is that of loading the files one by one; those that need no change share a commit."""
        while queue:
            if (batches := plain_together(queue, self.shape)) is None:
                ready, queue, batches = self._type_each(queue)
            else:
                ready, queue = queue, []
            try:
                self._commit(ready, batches)
            except RowsRefused, BadData:
                if len(ready) == 1:
                    self._load_alone(ready[0])
                else:
                    self._load_small(ready[: len(ready) // 2])
                    self._load_small(ready[len(ready) // 2 :])
            if queue:
                self._load_alone(queue.pop(0))

    def _type_each(
        self, queue: list[FileRows]
    ) -> tuple[list[FileRows], list[FileRows], list[pa.RecordBatch]]:
        """The files before the first that needs the table changed, the rest, and the former's rows."""
        ready: list[FileRows] = []
        batches: list[pa.RecordBatch] = []
        for index, rows in enumerate(queue):
            try:
                batches += [typed.batch for typed in rows.typed(self.shape)]
            except Misfit:
                return ready, queue[index:], batches
            except BadData as error:
                self._fail(rows.change.file, rows.change.before, error)
            else:
                rows.tally()
                ready.append(rows)
        return ready, [], batches

    def _load_alone(self, rows: FileRows) -> None:
        careful = False
        try:
            while True:
                try:
                    self._make_room(rows)
                    self._commit([rows], careful=careful)
                    return
                except Misfit:
                    if rows.surveyed:
                        raise LostRace(f"table {self.route.stream.table} changed during the load") from None
                    rows.survey(whole=True)
                except RowsRefused as error:
                    if careful:
                        raise BadData(f"the database refused it: {error}") from None
                    careful = True
        except (BadData, FileChanged, FileUnavailable) as error:
            self.shape = self.route.sink.shape()
            self._fail(rows.change.file, rows.change.before, error)

    def _make_room(self, rows: FileRows) -> None:
        while True:
            self.shape = before = self.route.sink.shape()
            wanted = before if rows.is_empty else rows.fit(before)
            if wanted.widens(before) and not rows.surveyed:
                rows.survey(whole=True)
            # The oldest file fixes or widens a column's type, however the files were shared out.
            elif not (wanted.settling or wanted.widens(before)) or self.run.has_turn():
                break
        if wanted.table != before.table and (rows.in_memory or wanted.widens(before)):
            for _ in rows.typed(
                wanted, fitted=True
            ):  # a file that will be set aside must not change the table
                pass
        self.shape = self.route.sink.alter(before, wanted)

    def _commit(
        self,
        files: Sequence[FileRows],
        batches: Sequence[pa.RecordBatch] | None = None,
        *,
        careful: bool = False,
    ) -> None:
        """Commit the notes with these files: typed already, as `batches`, or one that is yet to be."""
        route, run, shape = self.route, self.run, self.shape
        changes = [*self.notes, *(rows.change for rows in files)]
        if not changes:
            return
        writes = shape.table is not None and (files or any(change.replaced for change in changes))
        writer = TableWriter(route.sink, route.fitter, shape) if writes else None
        removal = writer and Removal(route, writer, shape, changes)
        run.check()
        with route.database.transaction() as session:
            if writer:
                writer.begin(session)
            route.ledger.claim(session, changes, run.run_id)
            if writer and removal:
                removal.before_writing(session)
                if batches is None and files:
                    files[0].write(session, writer, run, careful=careful)
                    route.ledger.complete(session, files[0].change)
                else:
                    writer.write(session, batches or [])
                removal.after_writing(session)
                for change in changes:
                    route.guard(run, change)
            rejects = [(rows.change, bad) for rows in files for bad in rows.bad]
            totals = route.record(session, run.run_id, changes, rejects)
        self.totals += totals
        self.notes, self.shape = [], replace(shape, settling=frozenset())


def _renames(decided: Sequence[list[Change]]) -> list[list[Change]]:
    """The renames that touch no path twice; the others come up again once these are committed."""
    chosen = []
    touched: set[str] = set()
    for pair in decided:
        paths = {change.after.path for change in pair}
        if pair[0].action is Action.MOVED and not paths & touched:
            chosen.append(pair)
            touched |= paths
    return chosen
