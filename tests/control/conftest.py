from datetime import UTC, datetime, timedelta

import pytest

from shared.control.sqlite_store import SqliteStore
from shared.control.table_store import TableStore
from shared.storage.accounts import StorageAccount
from tests.support.databases import unique_name
from tests.support.relay import Relay


class Clock:
    def __init__(self):
        self.now = datetime(2026, 3, 10, 12, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **span):
        self.now += timedelta(**span)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def table(azurite):
    """The name of a table that does not exist yet."""
    name = unique_name()
    yield name
    StorageAccount(azurite).table_service().delete_table(name)


@pytest.fixture(params=["sqlite", "table"])
def store(request, tmp_path):
    if request.param == "sqlite":
        return SqliteStore(tmp_path / "state" / "control.db")
    return TableStore(StorageAccount(request.getfixturevalue("azurite")), request.getfixturevalue("table"))


@pytest.fixture
def relay(azurite):
    with Relay(azurite, "table") as relay:
        yield relay
