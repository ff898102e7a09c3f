"""Files into a lake, copied or converted."""

from collections.abc import Sequence
from typing import Any, override

from shared.common.identifiers import text_hash
from shared.common.version import VERSION
from shared.config.file_source import FileSource
from shared.drivers.sink import FileTarget
from shared.engine.audit import Audit
from shared.engine.units import RunContext
from shared.engine.workspace import Workspace
from shared.sinks.lake.destination import Destination, OwnOutput
from shared.sinks.lake.file_load import FileJob
from shared.sinks.lake.ledger import LakeLedger
from shared.sources.files.change_detector import ChangeDetector
from shared.sources.files.discovery import discover
from shared.transform.extra_columns import Extras
lazy from shared.sinks.lake.verify.files import check_files_in_lake
lazy from shared.verify.file_source import FileSide


class LakeFileTarget(FileTarget):
    """Writes each source file to one file in a lake."""

    ledger: LakeLedger

    def __init__(self, workspace: Workspace, name: str, destination: Destination) -> None:
        self.workspace, pipeline = workspace, workspace.pipeline(name)
        source = pipeline.source
        assert isinstance(source, FileSource)
        self.extras, self.destination = Extras(pipeline.extra_columns), destination
        copies = destination.sink.format == "copy"
        is_output = OwnOutput(self.destination, workspace.lake(source.connection), source)
        self.ledger = LakeLedger(self.destination, discover(workspace, name, is_output))
        # Converted files take turns, so that the oldest settles the types.
        self.parallel = pipeline.max_parallel if copies else 1
        self.files_per_unit = self.ledger.files_per_commit
        context = text_hash(VERSION, pipeline.model_dump_json(include={"source", "extra_columns"}))
        self.detector = ChangeDetector(
            name, self.destination.stream, source, context, can_extend=False, keeps_paths=copies
        )

    @override
    def context(self) -> str:
        return self.detector.context

    @override
    def attempt(self, run: RunContext, header: dict[str, Any]) -> FileJob:
        return FileJob(self.ledger, self.detector, self.extras, run, header)

    @override
    def verify(self, source: FileSide, audit: Audit) -> None:
        check_files_in_lake(self.workspace, source, audit)

    @override
    def before_forgetting(self, paths: Sequence[str] | None) -> list[str]:
        return [] if paths else ["The files that it wrote stay; one of the same name is written over."]
