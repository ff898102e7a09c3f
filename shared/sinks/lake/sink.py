"""A folder of a lake as a sink."""

from typing import override

from shared.engine.drivers import driver_for
from shared.engine.units import RunContext, Totals
from shared.engine.workspace import Workspace
from shared.sinks.lake.destination import Destination
from shared.sinks.lake.registry import LakeRegistry
from shared.sinks.provenance.sink import RecordingSink
lazy from shared.sinks.lake.file_target import LakeFileTarget
lazy from shared.sinks.lake.row_target import LakeRowTarget


class Lake(RecordingSink):
    """Commits files and their records through an outbox in the control state."""

    registry = LakeRegistry

    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__(workspace, name)
        self.destination = Destination(workspace, name)
        self._rows: LakeRowTarget | None = None

    @override
    def file_target(self) -> LakeFileTarget:
        return LakeFileTarget(self.workspace, self.name, self.destination)

    @override
    def row_target(self) -> LakeRowTarget:
        self._rows = LakeRowTarget(self.workspace, self.name, self.destination)
        return self._rows

    @override
    def totals(self, run_id: str) -> Totals:
        return self.destination.outbox.totals(run_id)

    @override
    def recover(self, run: RunContext) -> None:
        self.destination.outbox.recover(run.run_id)

    @override
    def finish(self, run: RunContext) -> None:
        self.destination.outbox.tidy(run.run_id)
        if self._rows:
            self._rows.memory.tidy(run.run_id)

    @classmethod
    @override
    def check(cls, workspace: Workspace, name: str) -> str:
        driver_for(workspace, name)  # it refuses a sink that holds its own source
        sink = cls(workspace, name)
        sink.prepare(dry_run=True)
        undated = sink.destination.template.partition("{")[0]
        sink.destination.lake_writer.try_writing(undated[: undated.rfind("/") + 1])
        return f"{sink.destination.lake.identity} can be written"
