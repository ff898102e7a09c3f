"""A table as the target of files."""

from collections.abc import Sequence
from typing import Any, override

from shared.control.runs import Run
from shared.drivers.sink import FileTarget
from shared.engine.audit import Audit
from shared.engine.driver import RunFile, SinkStatus
from shared.engine.units import RunContext
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sources.files.entries import Entry, Status
from shared.storage.base import LakeFile
lazy from shared.sinks.table import file_commands
lazy from shared.sinks.table.files.load import UnitLoad
lazy from shared.sinks.table.files.snapshot import Snapshot
lazy from shared.sinks.table.verify.files import check_files_in_table
lazy from shared.verify.file_source import FileSide


class TableFileTarget(FileTarget):
    """Commits each file's rows with its entry in lakeload_files."""

    def __init__(self, file_pipeline: FilePipeline) -> None:
        self.file_pipeline, self.ledger, self._traits = (
            file_pipeline,
            file_pipeline.ledger,
            file_pipeline.stream.sink.traits,
        )
        self.parallel = file_pipeline.database.max_writers or file_pipeline.pipeline.max_parallel

    @override
    def context(self) -> str:
        return self.file_pipeline.context(self.file_pipeline.sink.shape())

    @override
    def attempt(self, run: RunContext, header: dict[str, Any]) -> UnitLoad:
        return UnitLoad(self.file_pipeline, run, header)

    @override
    def snapshot(self, run: RunContext) -> Snapshot | None:
        return Snapshot(self.file_pipeline, run) if self._traits.replaces else None

    @override
    def to_merge_again(self) -> list[Entry]:
        again = self.file_pipeline.ledger.with_status(Status.AGAIN) if self._traits.merges else []
        return [entry for entry in again if self.file_pipeline.discovery.matches(entry.path)]

    @override
    def verify(self, source: FileSide, audit: Audit) -> None:
        check_files_in_table(self.file_pipeline, source, audit)

    @override
    def status(self) -> SinkStatus:
        return file_commands.ledger_status(self.file_pipeline)

    @override
    def files_of_run(self, run: Run, limit: int) -> list[RunFile]:
        return file_commands.files_of_run(self.file_pipeline, run, limit)

    @override
    def before_forgetting(self, paths: Sequence[str] | None) -> list[str]:
        file_commands.refuse_duplicates(self.file_pipeline, paths)
        warning = paths is None and self._traits.adds and self.file_pipeline.stream.rows_that_stay()
        return [f"{warning}."] if warning else []

    @override
    def before_backfill(self, chosen: Sequence[tuple[LakeFile, Entry]]) -> list[tuple[LakeFile, Entry]]:
        file_commands.require_findable(self.file_pipeline, [entry for _, entry in chosen])
        return file_commands.rivals(self.file_pipeline, chosen) if self._traits.merges else []
