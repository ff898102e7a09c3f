"""From a connection in the configuration to its lake."""

import os
from functools import lru_cache
from pathlib import Path

from shared.config.connections import Connection
from shared.errors import ConfigError
from shared.lake.base import Lake
from shared.lake.drafts import Outlet
from shared.lake.folder import FolderLake
from shared.storage_accounts import StorageAccount
lazy from shared.lake.blob import BlobLake
lazy from shared.lake.blob_outlet import BlobOutlet
lazy from shared.lake.folder_outlet import FolderOutlet


def open_lake(connection: Connection, directory: Path) -> Lake:
    """`directory` holds the configuration file. Nothing is contacted until the lake is used."""
    if connection.folder is not None:
        return _folder_lake(Path(connection.folder).expanduser(), Path(os.path.abspath(directory)))
    if connection.storage is None or connection.container is None:
        raise ConfigError("This connection is a database; files need one with `storage` or `folder`")
    return _blob_lake(connection.storage, connection.container)


def open_outlet(lake: Lake, stream: str) -> Outlet:
    """The lake's write side."""
    if isinstance(lake, FolderLake):
        return FolderOutlet(lake, stream)
    assert isinstance(lake, BlobLake)
    return BlobOutlet(lake)


def _folder_lake(folder: Path, directory: Path) -> Lake:
    root = Path(os.path.normpath(directory / folder))
    if folder.is_absolute() and not root.is_relative_to(directory):  # it stays put when the checkout moves
        return FolderLake(root, root.as_posix())
    return FolderLake(root, Path(os.path.relpath(root, directory)).as_posix())


@lru_cache(maxsize=64)  # a running app keeps its connections and tokens
def _blob_lake(storage: str, container: str) -> Lake:
    return BlobLake(StorageAccount(storage), container)
