"""Picks a pipeline's loader, and repeats its calls through races and passing faults."""

import random
import time
from collections.abc import Callable

from shared.common.errors import FileChanged, LostRace, TransientError
from shared.common.retries import retry
from shared.config.file_source import FileSource
from shared.config.lake_sink import LakeSink
from shared.config.sql_pipeline import SqlPipeline
from shared.engine.units import Loader, RunContext
from shared.engine.workspace import Workspace
from shared.sinks.provenance.origin import origin_of
lazy from shared.sinks.lake.file_target import LakeFileLoader
lazy from shared.sinks.lake.row_target import LakeRowLoader
lazy from shared.sinks.table.files.target import TableFileLoader
lazy from shared.sinks.table.row_target import RowLoader
lazy from shared.sinks.table.sql_step import SqlStep

_RACES = 25


def loader_for(workspace: Workspace, name: str) -> Loader:
    """The first call may connect, so make it inside `persist`."""

    step = workspace.runnable(name)

    def make() -> Loader:
        if isinstance(step, SqlPipeline):
            return SqlStep(workspace, name, step.sql)
        if isinstance(step.sink, LakeSink) and isinstance(step.source, FileSource):
            return LakeFileLoader(workspace, name)
        if isinstance(step.sink, LakeSink):
            return LakeRowLoader(workspace, name)
        if not isinstance(step.source, FileSource):
            return RowLoader(workspace, name)
        return TableFileLoader(workspace, name)

    # A command in another process may hand the pipeline an earlier stream.
    stream = None if isinstance(step, SqlPipeline) else origin_of(workspace, name).stream
    return workspace.once(("loader", name, stream), make)


def loader_for_run(workspace: Workspace, name: str, run: RunContext) -> Loader:
    """Give the loader once it is known that its run cannot load again what the sink holds."""
    if not isinstance(workspace.runnable(name), SqlPipeline):
        loader_for(workspace, name)  # a fault in the configuration comes first
        origin = origin_of(workspace, name)
        origin.check() if run.dry_run else origin.settle()
    return loader_for(workspace, name)


def with_retries[T](workspace: Workspace, action: Callable[[], T], patience: float | None = None) -> T:
    """Each new try reads the ledger and the source afresh, so one whose commit went unanswered is safe."""

    def through_races() -> T:
        for race in range(_RACES):
            try:
                return action()
            except (LostRace, FileChanged) as error:
                lost = error
                time.sleep(random.uniform(0, 0.02 * race))
        raise TransientError(f"{lost}, {_RACES} times over")

    return retry(through_races, workspace.config.retry_for.total_seconds() if patience is None else patience)
