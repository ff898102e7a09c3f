"""Finds a pipeline's ledger of files, for the commands that read or change it."""

from shared.common.errors import ConfigError
from shared.config.file_source import FileSource
from shared.config.table_sink import TableSink
from shared.drivers.files import FileLoader
from shared.engine.drivers import loader_for
from shared.engine.workspace import Workspace
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sinks.table.files.target import TableFileLoader
from shared.sources.files.ledger import FileLedger


def reads_files(workspace: Workspace, name: str) -> bool:
    """Tell whether the pipeline's source is files. Nothing is contacted."""
    return isinstance(getattr(workspace.runnable(name), "source", None), FileSource)


def loads_files_into_table(workspace: Workspace, name: str) -> bool:
    """Tell whether the pipeline loads files into a table. Nothing is contacted."""
    pipeline = workspace.config.loads.get(name)
    return bool(pipeline and isinstance(pipeline.source, FileSource) and isinstance(pipeline.sink, TableSink))


def ledger_of(workspace: Workspace, name: str) -> FileLedger:
    """Give the ledger of a pipeline that loads files, into a table or a lake."""
    if not reads_files(workspace, name):
        raise ConfigError(f"{name} loads no files")
    loader = loader_for(workspace, name)
    assert isinstance(loader, FileLoader)
    return loader.ledger


def route_of(workspace: Workspace, name: str) -> FilePipeline:
    """Give the parts of a pipeline that loads files into a table."""
    loader = loader_for(workspace, name)
    assert isinstance(loader, TableFileLoader)
    return loader.route
