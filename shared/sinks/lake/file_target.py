"""Files into a lake, copied or converted."""

from typing import Any

from shared.common.identifiers import text_hash
from shared.common.version import VERSION
from shared.config.file_source import FileSource
from shared.drivers.files import FileLoader
from shared.engine.units import Problem, RunContext, Totals, Unit
from shared.engine.workspace import Workspace
from shared.sinks.lake.destination import Destination, OwnOutput
from shared.sinks.lake.file_load import FileJob
from shared.sinks.lake.ledger import RECORDS_PER_FILE, LakeLedger
from shared.sinks.lake.outbox import MAX_RECORDS
from shared.sources.files.change_detector import ChangeDetector
from shared.sources.files.discovery import discover
from shared.transform.extra_columns import Extras


class LakeFileLoader(FileLoader):
    """Writes each source file to one file in a lake."""

    ledger: LakeLedger

    def __init__(self, workspace: Workspace, name: str) -> None:
        pipeline = workspace.pipeline(name)
        source = pipeline.source
        assert isinstance(source, FileSource)
        self.extras, self.destination = Extras(pipeline.extra_columns), Destination(workspace, name)
        self.outbox, copies = self.destination.outbox, self.destination.sink.format == "copy"
        is_output = OwnOutput(self.destination, workspace.lake(source.connection), source)
        super().__init__(LakeLedger(self.destination, discover(workspace, name, is_output)))
        # Converted files take turns, so that the oldest settles the types.
        self.parallel = pipeline.max_parallel if copies else 1
        self.files_per_unit = MAX_RECORDS // (4 if copies else RECORDS_PER_FILE)
        context = text_hash(VERSION, pipeline.model_dump_json(include={"source", "extra_columns"}))
        self.detector = ChangeDetector(
            name, self.destination.stream, source, context, can_extend=False, keeps_paths=copies
        )

    def context(self) -> str:
        return self.detector.context

    def attempt(self, run: RunContext, header: dict[str, Any]) -> FileJob:
        return FileJob(self, run, header)

    def plan(self, run: RunContext) -> list[Unit]:
        if not run.dry_run:
            self.outbox.recover(run.run_id)
        return super().plan(run)

    def finish(self, run: RunContext) -> list[Problem]:
        """Do what follows a run's units, and return what is set aside."""
        self.end_holds(run)
        self.outbox.tidy(run.run_id)
        self.discovery.finish(run)
        return self.problems()

    def totals(self, run_id: str) -> Totals:
        """Add up the run's commits."""
        return self.outbox.totals(run_id)
