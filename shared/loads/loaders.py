"""Picks a pipeline's loader, and repeats its calls through races and passing faults."""

import random
import time
from collections.abc import Callable

from shared.config.file_source import FileSource
from shared.config.lake_sink import LakeSink
from shared.config.sql_pipeline import SqlPipeline
from shared.errors import FileChanged, LostRace, TransientError
from shared.loads.units import Loader
from shared.retrying import retry
from shared.workspace import Workspace
lazy from shared.loads.files.loader import FileLoader
lazy from shared.loads.lakes.file_loader import LakeFileLoader
lazy from shared.loads.lakes.row_loader import LakeRowLoader
lazy from shared.loads.rows.loader import RowLoader
lazy from shared.loads.sql_step import SqlStep

_RACES = 25


def loader_for(workspace: Workspace, name: str) -> Loader:
    """The first call may connect, so make it inside `persist`."""

    def make() -> Loader:
        if isinstance(step := workspace.runnable(name), SqlPipeline):
            return SqlStep(workspace, name, step.sql)
        if isinstance(step.sink, LakeSink) and isinstance(step.source, FileSource):
            return LakeFileLoader(workspace, name)
        if isinstance(step.sink, LakeSink):
            return LakeRowLoader(workspace, name)
        if not isinstance(step.source, FileSource):
            return RowLoader(workspace, name)
        return FileLoader(workspace, name)

    return workspace.once(("loader", name), make)


def persist[T](workspace: Workspace, action: Callable[[], T], patience: float | None = None) -> T:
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
