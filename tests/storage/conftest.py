from collections.abc import Callable
from dataclasses import dataclass

import pytest

from shared.storage.accounts import StorageAccount
from shared.storage.base import Lake
from shared.storage.blob import BlobLake
from shared.storage.folder import FolderLake


@dataclass
class Place:
    """A lake, and another program's way of changing its files."""

    lake: Lake
    write: Callable
    delete: Callable

    def add(self, *paths):
        for path in paths:
            self.write(path, path.encode())

    def paths(self, prefix=""):
        return sorted(file.path for file in self.lake.files(prefix))

    def contents(self, prefix=""):
        files = sorted(self.lake.files(prefix), key=lambda file: file.path)
        return list(zip([file.path for file in files], self.lake.read_many(files), strict=True))


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "inbox"
    root.mkdir()

    def write(path, content):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)

    return Place(FolderLake(root, "inbox"), write, lambda path: (root / path).unlink())


@pytest.fixture
def blobs(azurite, container):
    def write(path, content, **options):
        container.upload_blob(path, content, overwrite=True, **options)

    return Place(BlobLake(StorageAccount(azurite), container.container_name), write, container.delete_blob)


@pytest.fixture(params=["folder", "blobs"])
def place(request):
    return request.getfixturevalue(request.param)
