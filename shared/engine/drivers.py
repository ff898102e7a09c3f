"""Picks a pipeline's driver and sink, and repeats their calls through races and passing faults."""

import random
import time
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from shared.common.errors import FileChanged, LostRace, TransientError
from shared.common.retries import retry
from shared.config.database_source import DatabaseSource
from shared.config.file_source import FileSource
from shared.config.lake_sink import LakeSink
from shared.config.pipelines import Pipeline
from shared.config.sink import ADDED_SINKS, SinkOptions
from shared.config.sql_pipeline import SqlPipeline
from shared.config.table_sink import TableSink
from shared.engine.driver import Driver
from shared.engine.units import RunContext
from shared.engine.workspace import Workspace

# By name, since they import the engine, and a run needs only its own.
_CLASSES: dict[type, str] = {
    FileSource: "shared.drivers.files:FileDriver",
    DatabaseSource: "shared.drivers.rows:RowDriver",
    SqlPipeline: "shared.sinks.table.sql_step:SqlStep",
    TableSink: "shared.sinks.table.sink:Table",
    LakeSink: "shared.sinks.lake.sink:Lake",
}


def register_sink(key: str, options: type[SinkOptions], sink: str) -> None:
    """Add a kind of sink, which pipelines.yaml picks by having `key`. `sink` is "module:Class"."""
    ADDED_SINKS[key], _CLASSES[options] = options, sink


def driver_class(workspace: Workspace, name: str) -> type[Driver]:
    """Find the driver for a pipeline's kind of source. Nothing is contacted."""
    pipeline = workspace.runnable(name)
    return resolve_name(_CLASSES[type(pipeline.source if isinstance(pipeline, Pipeline) else pipeline)])


def sink_class(workspace: Workspace, name: str) -> Any:
    """Find the subclass of `Sink` for a pipeline. Nothing is contacted."""
    return resolve_name(_CLASSES[type(workspace.pipeline(name).sink)])


def driver_for(workspace: Workspace, name: str) -> Driver:
    """Give a pipeline's driver. The first call may connect, so make it inside `with_retries`."""
    has_sink = isinstance(workspace.runnable(name), Pipeline)
    # A command in another process may hand the pipeline an earlier stream.
    stream = sink_class(workspace, name).stream_id(workspace, name) if has_sink else None
    return workspace.once(("driver", name, stream), lambda: driver_class(workspace, name)(workspace, name))


def driver_for_run(workspace: Workspace, name: str, run: RunContext) -> Driver:
    """Give the driver once it is known that its run cannot load again what the sink holds."""
    driver_for(workspace, name).prepare(run)
    return driver_for(workspace, name)


_RACES = 25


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
