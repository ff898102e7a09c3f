"""Where a pipeline stands, by its ledger or its watermark: the part of `status` that depends on its kind."""

from dataclasses import dataclass, field

from shared.config.table_sink import TableSink
from shared.engine.drivers import loader_for
from shared.engine.units import Problem
from shared.engine.workspace import Workspace
from shared.sinks.lake.file_target import LakeFileLoader
from shared.sinks.lake.row_target import LakeRowLoader
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sinks.table.files.target import TableFileLoader
from shared.sinks.table.own_tables import FILES
from shared.sinks.table.row_target import RowLoader
from shared.sources.files.entries import Status

LISTED = 100
_SAMPLE = 2000


@dataclass(frozen=True)
class SinkStatus:
    watermark: str | None = None
    set_aside_count: int = 0
    set_aside: list[Problem] = field(default_factory=list)


def state_connection(workspace: Workspace, name: str) -> str | None:
    """The database that keeps the pipeline's state; None if the control store does."""
    sink = getattr(workspace.runnable(name), "sink", None)
    return sink.connection if isinstance(sink, TableSink) else None


def reach(workspace: Workspace, connection: str | None) -> None:
    if connection:
        with workspace.database(connection).transaction(read_only=True):
            pass


def sink_status(workspace: Workspace, name: str) -> SinkStatus:
    loader = loader_for(workspace, name)
    if isinstance(loader, TableFileLoader):
        return _of_ledger(loader.route)
    if isinstance(loader, LakeFileLoader):
        problems = loader.problems()
        return SinkStatus(None, len(problems), problems[:LISTED])
    if isinstance(loader, RowLoader | LakeRowLoader):
        state = loader.state()
        problems = loader.source.problems(state)
        return SinkStatus(loader.source.describe_state(state)["watermark"], len(problems), problems)
    return SinkStatus()


def _of_ledger(route: FilePipeline) -> SinkStatus:
    if not route.stream.own.exist():
        return SinkStatus()
    # Without ORDER BY, which would draw the database from the index on status to the whole ledger.
    rows = f"FROM {route.stream.own.name(FILES)} WHERE stream = ? AND status IN (?, ?)"
    values = [route.stream.id, str(Status.SET_ASIDE), str(Status.HELD)]
    with route.database.transaction(read_only=True) as session:
        select = f"SELECT path, reason {rows}"
        found = session.query(route.database.first_rows(select, _SAMPLE), values)
        if len(found) == _SAMPLE and not all(route.discovery.matches(path) for path, _ in found):
            found = session.query(select, values)  # another pipeline shares the stream
        own = sorted((path, reason) for path, reason in found if route.discovery.matches(path))
        is_sample = len(found) == len(own) == _SAMPLE
        count = session.query(f"SELECT COUNT(*) {rows}", values)[0][0] if is_sample else len(own)
    return SinkStatus(None, count, [Problem(path, reason or "") for path, reason in own[:LISTED]])
