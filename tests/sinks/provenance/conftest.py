import pytest

from tests.support.copying import Copying
from tests.support.site import Site


@pytest.fixture
def copying(tmp_path, database_url):
    """From SQLite into each kind of database in turn. The source has the ids 1 and 2."""
    with Copying(tmp_path, "sqlite:///crm.db", database_url) as made:
        made.create("id int PRIMARY KEY, name varchar(20)")
        made.insert((1, "Ann"), (2, "Bo"))
        yield made


@pytest.fixture
def lite(tmp_path, sqlite_url):
    with Copying(tmp_path, "sqlite:///crm.db", sqlite_url) as made:
        made.create("id int PRIMARY KEY, name varchar(20)")
        made.insert((1, "Ann"), (2, "Bo"))
        yield made


@pytest.fixture(params=["folder", "blobs"])
def site(request, tmp_path, sqlite_url):
    """A lake sink, in a folder and on Azurite in turn."""
    storage = {
        name: request.getfixturevalue(name) for name in ("container", "azurite") if request.param == "blobs"
    }
    with Site(tmp_path, sqlite_url, **storage) as made:
        yield made
