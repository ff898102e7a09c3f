"""From a connection in the configuration to its lake."""

import os
from functools import lru_cache
from pathlib import Path

from shared.common.errors import ConfigError
from shared.config.connections import Connection
from shared.storage.accounts import StorageAccount
from shared.storage.base import Lake
from shared.storage.folder import FolderLake
from shared.storage.writer import LakeWriter
lazy from shared.storage.blob import BlobLake
lazy from shared.storage.blob_writer import BlobWriter
lazy from shared.storage.folder_writer import FolderWriter


def open_lake(connection: Connection, directory: Path) -> Lake:
    """Open a connection's folder or container, which is not contacted until it is used.

    `directory` holds the configuration file.
    """
    if connection.folder is not None:
        return _folder_lake(Path(connection.folder).expanduser(), Path(os.path.abspath(directory)))
    if connection.storage is None or connection.container is None:
        raise ConfigError("This connection is a database; files need one with `storage` or `folder`")
    return _blob_lake(connection.storage, connection.container)


def open_writer(lake: Lake, stream: str) -> LakeWriter:
    """Make the writer that suits a lake, for one stream's files."""
    if isinstance(lake, FolderLake):
        return FolderWriter(lake, stream)
    assert isinstance(lake, BlobLake)
    return BlobWriter(lake)


def _folder_lake(folder: Path, directory: Path) -> Lake:
    root = Path(os.path.normpath(directory / folder))
    if folder.is_absolute() and not root.is_relative_to(directory):  # it stays put when the checkout moves
        return FolderLake(root, root.as_posix())
    return FolderLake(root, Path(os.path.relpath(root, directory)).as_posix())


@lru_cache(maxsize=64)  # a running app keeps its connections and tokens
def _blob_lake(storage: str, container: str) -> Lake:
    return BlobLake(StorageAccount(storage), container)
