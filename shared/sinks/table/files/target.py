"""Files into a table."""

from collections.abc import Sequence
from typing import Any

from shared.drivers.files import FileLoader
from shared.engine.units import Outcome, Problem, RunContext, Totals, Unit
from shared.engine.workspace import Workspace
from shared.sinks.provenance.origin import sharing
from shared.sinks.table.files.load import UnitLoad
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sinks.table.files.snapshot import Snapshot
from shared.sinks.table.post_sql import finish_table
from shared.sources.files.discovery import Discovery, discover
from shared.sources.files.entries import Entry, Status

_SNAPSHOT = {"snapshot": True}


class TableFileLoader(FileLoader):
    """Loads files into a table: unit by unit or, to replace it, as one snapshot."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace, self.route = workspace, FilePipeline(workspace, name)
        super().__init__(self.route.ledger)
        self.replaces = self.route.evolution.sink.traits.replaces
        self.parallel = self.route.database.max_writers or self.route.pipeline.max_parallel

    def context(self) -> str:
        return self.route.context(self.route.sink.shape())

    def attempt(self, run: RunContext, header: dict[str, Any]) -> UnitLoad:
        return UnitLoad(self.route, run, header)

    def sharers(self) -> list[Discovery]:
        starts = any(
            getattr(each.source, "start_from", None) for each in self.workspace.config.loads.values()
        )
        names = sharing(self.workspace, self.route.name) if starts else []
        return [discover(self.workspace, name) for name in names]

    def plan(self, run: RunContext) -> list[Unit]:
        if not self.replaces:
            return super().plan(run)
        if not run.dry_run:
            self.begin(run)
        snapshot = Snapshot(self.route, run)
        if not run.dry_run:
            self.forget_vanished(self.ledger.set_aside(), run)
        description = f"a snapshot of {len(snapshot.files)} file{'s' * (len(snapshot.files) != 1)}"
        return [Unit(description, _SNAPSHOT)] if snapshot.is_due else []

    def plan_paths(self, paths: Sequence[str]) -> list[Unit]:
        if not self.replaces:
            return super().plan_paths(paths)
        return [Unit("a snapshot", _SNAPSHOT)] if self.discovery.changes_snapshot(paths) else []

    def load(self, unit: Unit, run: RunContext) -> Outcome:
        if not self.replaces:
            return super().load(unit, run)
        self.begin(run)
        return Outcome(Snapshot(self.route, run).load())

    def finish(self, run: RunContext) -> list[Problem]:
        """Do what follows a run's units, and return what is set aside."""
        if not self.replaces:
            self.end_holds(run)
        if self.route.evolution.sink.traits.merges:
            self._merge_again(run)
        finish_table(self.route.sink, run)
        self.discovery.finish(run)
        return self.problems()

    def totals(self, run_id: str) -> Totals:
        """Add up the run's commits."""
        return self.route.stream.totals(run_id)

    def _merge_again(self, run: RunContext) -> None:
        """A correction in this run may have given keys back to other files."""
        if again := self._to_merge():
            for unit in self.units(self.discovery.found([entry.path for entry in again])):
                self.load(unit, run)
            self.forget_vanished(self._to_merge(), run)

    def _to_merge(self) -> list[Entry]:
        return [it for it in self.route.ledger.with_status(Status.AGAIN) if self.discovery.matches(it.path)]
