"""Turns a command's names and paths into pipelines and files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast
from urllib.parse import unquote, urlsplit

from shared.common.errors import ConfigError
from shared.engine.drivers import driver_class, driver_for
from shared.engine.table_sets import step_datasets
from shared.engine.workspace import Workspace
from shared.sinks.table.own_tables import LONGEST_PATH
from shared.storage.folder import FolderLake
lazy from shared.drivers.files import FileDriver
lazy from shared.sources.files.ledger import FileLedger


def pipeline_names(workspace: Workspace, names: Sequence[str] = (), *, tables: bool = True) -> list[str]:
    """List the pipelines that names stand for. A set stands for the tables that it has now.

    Without `tables`, the sets are left out, and nothing is contacted.
    """
    config = workspace.config
    database = workspace.database if tables else None
    found: list[str] = []
    for name in names or config.startable:
        if name in config.sequences:
            found += (dataset for _, dataset in step_datasets(config, name, database))
        else:
            workspace.runnable(name)
            found.append(name)
    return list(dict.fromkeys(found))


def lake_path(workspace: Workspace, name: str, text: str) -> str:
    """Takes the path itself, a blob's URL, or a local file's path. Nothing is contacted."""
    if not text or len(text) > LONGEST_PATH:
        raise ConfigError(f"A path has 1 to {LONGEST_PATH:,} characters")
    connection = workspace.pipeline(name).source.connection
    if isinstance(lake := workspace.lake(connection), FolderLake):
        local, root = Path(os.path.abspath(text)), Path(os.path.abspath(lake.root))
        is_local = Path(text).is_absolute() or (os.path.isfile(local) and not os.path.isfile(root / text))
        if is_local and local.is_relative_to(root):
            return local.relative_to(root).as_posix()
    elif text.startswith(("https://", "http://", "abfss://", "wasbs://")):
        url, container = urlsplit(text), workspace.connection(connection).container
        if url.username == container:
            return unquote(url.path).lstrip("/")
        # Without the query, which may hold a signature.
        return unquote(url.path).partition(f"/{container}/")[2] or url._replace(query="").geturl()
    return text.removeprefix("./").lstrip("/")


def reads_files(workspace: Workspace, name: str) -> bool:
    """Tell whether the commands for files apply to a pipeline. Nothing is contacted."""
    return driver_class(workspace, name) is FileDriver


def file_driver(workspace: Workspace, name: str) -> FileDriver:
    """Give the driver of a pipeline that a command for files names."""
    if not reads_files(workspace, name):
        raise ConfigError(f"{name} loads no files")
    return cast(FileDriver, driver_for(workspace, name))


def ledger_of(workspace: Workspace, name: str) -> FileLedger:
    """Give the ledger of a pipeline that loads files."""
    return file_driver(workspace, name).ledger
