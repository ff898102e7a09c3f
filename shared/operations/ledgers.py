"""What the operations on a pipeline's ledger of files share."""

from collections.abc import Iterator, Sequence

from shared.config.file_source import FileSource
from shared.config.table_sink import TableSink
from shared.control.clock import utc_now
from shared.lake.base import LakeFile
from shared.loads.files.ledger import Change, Entry
from shared.loads.files.loader import FileLoader
from shared.loads.files.route import Route
from shared.loads.loaders import loader_for
from shared.workspace import Workspace

BY_HAND = "operator"  # stands for the run in what a command writes to the ledger


def has_ledger(workspace: Workspace, name: str) -> bool:
    """Whether the pipeline loads files into a table. Nothing is contacted."""
    pipeline = workspace.config.loads.get(name)
    return bool(pipeline and isinstance(pipeline.source, FileSource) and isinstance(pipeline.sink, TableSink))


def file_loader(workspace: Workspace, name: str) -> FileLoader:
    loader = loader_for(workspace, name)
    assert isinstance(loader, FileLoader)
    return loader


def entries_at(route: Route, paths: Sequence[str]) -> dict[str, Entry]:
    if not route.stream.own.exist():
        return {}
    with route.database.transaction(read_only=True) as session:
        return route.ledger.entries(session, paths)


def all_entries(route: Route) -> Iterator[Entry]:
    """Of the whole stream, which pipelines that differ only in their pattern share."""
    return route.ledger.all_entries() if route.stream.own.exist() else iter(())


def as_recorded(entry: Entry) -> LakeFile:
    return LakeFile(entry.path, 0, utc_now(), entry.etag)


def record(route: Route, changes: Sequence[Change]) -> None:
    """All or none. Raises LostRace at an entry that a load has changed since it was read."""
    if changes:
        with route.database.transaction() as session:
            route.ledger.claim(session, changes, BY_HAND)
