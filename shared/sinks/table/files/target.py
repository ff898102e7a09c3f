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
lazy from shared.sinks.table.files import commands
lazy from shared.sinks.table.files.load import UnitLoad
lazy from shared.sinks.table.files.snapshot import Snapshot
lazy from shared.sinks.table.verify.files import check_files_in_table
lazy from shared.verify.file_source import FileSide


class TableFileTarget(FileTarget):
    """Commits each file's rows with its entry in lakeload_files."""

    def __init__(self, route: FilePipeline) -> None:
        self.route, self.ledger, self._traits = route, route.ledger, route.stream.sink.traits
        self.parallel = route.database.max_writers or route.pipeline.max_parallel

    @override
    def context(self) -> str:
        return self.route.context(self.route.sink.shape())

    @override
    def attempt(self, run: RunContext, header: dict[str, Any]) -> UnitLoad:
        return UnitLoad(self.route, run, header)

    @override
    def snapshot(self, run: RunContext) -> Snapshot | None:
        return Snapshot(self.route, run) if self._traits.replaces else None

    @override
    def to_merge_again(self) -> list[Entry]:
        again = self.route.ledger.with_status(Status.AGAIN) if self._traits.merges else []
        return [entry for entry in again if self.route.discovery.matches(entry.path)]

    @override
    def verify(self, source: FileSide, audit: Audit) -> None:
        check_files_in_table(self.route, source, audit)

    @override
    def status(self) -> SinkStatus:
        return commands.ledger_status(self.route)

    @override
    def files_of_run(self, run: Run, limit: int) -> list[RunFile]:
        return commands.files_of_run(self.route, run, limit)

    @override
    def before_forgetting(self, paths: Sequence[str] | None) -> list[str]:
        commands.refuse_duplicates(self.route, paths)
        warning = paths is None and self._traits.adds and self.route.stream.rows_that_stay()
        return [f"{warning}."] if warning else []

    @override
    def before_backfill(self, chosen: Sequence[tuple[LakeFile, Entry]]) -> list[tuple[LakeFile, Entry]]:
        commands.require_findable(self.route, [entry for _, entry in chosen])
        return commands.rivals(self.route, chosen) if self._traits.merges else []
