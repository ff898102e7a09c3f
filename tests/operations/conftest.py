import pytest

from tests.support.copying import Copying
from tests.support.databases import unique_name
from tests.support.site import Site


@pytest.fixture
def copying(tmp_path, database_url):
    """Rows 1 to 3 in a SQLite source, and each kind of database as the sink."""
    with Copying(tmp_path, "sqlite:///crm.db", database_url) as made:
        made.create()
        made.insert(*((day, f"2024-01-0{day} 12:00:00") for day in (1, 2, 3)))
        yield made


@pytest.fixture(params=["embedded", "deployed"])
def site(request, tmp_path, sqlite_url):
    """For lake sinks: in a folder with its state beside it, and in Blob Storage with its state in a table."""
    if request.param == "embedded":
        with Site(tmp_path, sqlite_url) as made:
            yield made
        return
    azurite, prefix = request.getfixturevalue("azurite"), unique_name()
    with Site(tmp_path, sqlite_url, request.getfixturevalue("container"), azurite) as made:
        made.settings |= {"LAKELOAD_STATE": azurite, "LAKELOAD_PREFIX": prefix}
        made.reopen()
        yield made
        assert not (tmp_path / ".lakeload").exists()
        tables = made.workspace.state_account.table_service()
        for table in tables.list_tables():
            if table.name.startswith(prefix):
                tables.delete_table(table.name)
