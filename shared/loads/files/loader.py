"""Files into a table: plans what the ledger lacks, and loads it."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from shared.config.file_source import FileSource
from shared.config.table_sink import TableSink
from shared.lake.base import LakeFile
from shared.loads.files.contents import FileBytes
from shared.loads.files.discovery import files_of, oldest_first, packed, unit_of
from shared.loads.files.ledger import UNREAD, Change, Content, Entry, Status, version_id
from shared.loads.files.route import Route
from shared.loads.files.snapshot import Snapshot
from shared.loads.files.unit_load import UnitLoad
from shared.loads.files.versions import note, object_id
from shared.loads.tables.finishing import finish_table
from shared.loads.units import Outcome, Problem, RunContext, Totals, Unit
from shared.workspace import Workspace

_SNAPSHOT = {"snapshot": True}
_SHORT_LISTING = 20_000  # files, which are looked up by path; for more, reading the whole ledger is quicker


class FileLoader:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace = workspace
        self.route = Route(workspace, name)
        self.replaces = self.route.fitter.sink.mode == "replace"
        self.parallel = self.route.database.max_writers or self.route.pipeline.max_parallel

    def plan(self, run: RunContext) -> list[Unit]:
        route = self.route
        begun = route.stream.read() is not None
        if not begun and not run.dry_run:
            self._begin(run)
            begun = True
        if self.replaces:
            snapshot = Snapshot(route, run)
            if begun and not run.dry_run:
                self._forget_vanished(self.set_aside(), run)
            description = f"a snapshot of {len(snapshot.files)} file{'s' * (len(snapshot.files) != 1)}"
            return [Unit(description, _SNAPSHOT)] if snapshot.is_due else []
        context = route.context(route.sink.shape())
        first = not begun or route.ledger.is_empty()
        unlisted = {entry.path: entry for entry in self.set_aside()}
        start = None if begun else route.discovery.start_from
        listing = iter(route.discovery.listing(run, first=first, also=list(unlisted)))
        head = list(itertools.islice(listing, _SHORT_LISTING + 1))
        paths = [file.path for file in head] if len(head) <= _SHORT_LISTING else None
        settled = set() if first else route.ledger.settled_versions(paths)
        wanted = []
        for file in itertools.chain(head, listing):
            unlisted.pop(file.path, None)
            known = version_id(file) in settled or version_id(file, context) in settled
            if not known and not (start and file.modified < start):
                wanted.append(file)
        if not run.dry_run:
            self._forget_vanished(unlisted.values(), run)
        return self._units(file for file in wanted if route.discovery.is_due(file, run))

    def plan_paths(self, paths: Sequence[str]) -> list[Unit]:
        """Units for the files that events name, as they are now. A path outside the source gives none."""
        if self.replaces:
            return [Unit("a snapshot", _SNAPSHOT)] if self.route.discovery.changes_snapshot(paths) else []
        return self._units(self.route.discovery.named(paths))

    def _units(self, files: Iterable[LakeFile]) -> list[Unit]:
        return [unit_of(pack) for pack in packed(oldest_first(files), self.route.source.max_files)]

    def load(self, unit: Unit, run: RunContext) -> Outcome:
        if self.route.stream.read() is None:
            self._begin(run)
        if self.replaces:
            return Outcome(Snapshot(self.route, run).load())
        return Outcome(UnitLoad(self.route, run).load(files_of(unit)))

    def finish(self, run: RunContext) -> list[Problem]:
        if self.route.fitter.sink.mode == "upsert":
            self._merge_again(run)
        finish_table(self.route.sink, run)
        self.route.discovery.finish(run)
        problems = [Problem(entry.path, entry.reason or "") for entry in self.set_aside()]
        return sorted(problems, key=lambda each: each.path)

    def totals(self, run_id: str) -> Totals:
        return self.route.stream.totals(run_id)

    def _merge_again(self, run: RunContext) -> None:
        """A correction in this run may have given keys back to other files."""
        if again := self._with_status(Status.AGAIN):
            for unit in self._units(self.route.discovery.found([entry.path for entry in again])):
                self.load(unit, run)
            self._forget_vanished(self._with_status(Status.AGAIN), run)

    def set_aside(self) -> list[Entry]:
        entries = self._with_status(Status.SET_ASIDE, Status.HELD)
        current = self.route.discovery.current(entry.path for entry in entries)
        return [entry for entry in entries if entry.path in current]

    def _with_status(self, *statuses: Status) -> list[Entry]:
        route = self.route
        if not route.stream.own.exist():
            return []
        with route.database.transaction(read_only=True) as session:
            entries = route.ledger.with_status(session, *statuses)
        return [entry for entry in entries if route.discovery.matches(entry.path)]

    def _forget_vanished(self, entries: Iterable[Entry], run: RunContext) -> None:
        """A file that was set aside and then deleted is no longer a problem."""
        changes = [
            note(LakeFile(entry.path, 0, run.until, entry.etag), entry, Status.GONE, "it was deleted")
            for entry in entries
            if self.route.lake.stat(entry.path) is None
        ]
        if changes:
            with self.route.database.transaction() as session:
                self.route.ledger.claim(session, changes, run.run_id)

    def _begin(self, run: RunContext) -> None:
        """Record the stream, and with it what `start_from` leaves out, so that it applies just once."""
        route = self.route
        route.stream.own.ensure()
        skips = self._skips()
        with route.database.transaction() as session:
            route.stream.swap(session, None, {})
            for changes in itertools.batched(skips, 5000):
                route.ledger.claim_unknown(session, changes, run.run_id)

    def _skips(self) -> Iterator[Change]:
        # Pipelines that differ only in their pattern share the stream, and so its beginning.
        routes = [
            Route(self.workspace, name)
            for name, pipeline in self.workspace.config.loads.items()
            if isinstance(pipeline.source, FileSource)
            and isinstance(pipeline.sink, TableSink)
            and pipeline.source.start_from
            and pipeline.sink.connection == self.route.fitter.sink.connection
        ]
        return self._older_files([route for route in routes if route.stream.id == self.route.stream.id])

    @staticmethod
    def _older_files(routes: Sequence[Route]) -> Iterator[Change]:
        for index, route in enumerate(routes):
            start = route.discovery.start_from
            assert start is not None
            for file in route.discovery.files():
                if file.modified < start and not any(
                    each.discovery.matches(file.path) for each in routes[:index]
                ):
                    change = note(
                        file, None, Status.SKIPPED, f"it is older than start_from, {start.isoformat()}"
                    )
                    identity = object_id(route.stream.id, FileBytes(route.lake, file))
                    content = Content(UNREAD, file.size, identity, rows_path=file.path)
                    yield replace(change, after=replace(change.after, content=content))
