import pytest

from tests.support.copying import Copying


@pytest.fixture
def copying(tmp_path):
    """Makes a project from a source's URL and, unless it is SQLite, a sink's."""
    return lambda source, sink="sqlite:///sink.db": Copying(tmp_path, source, sink)


@pytest.fixture
def each(copying, database_url):
    """Each kind of database as the source."""
    with copying(database_url) as made:
        yield made


@pytest.fixture
def lite(copying):
    with copying("sqlite:///crm.db") as made:
        yield made


@pytest.fixture
def postgres(copying, postgres_url):
    with copying(postgres_url) as made:
        yield made


@pytest.fixture(params=["postgres_url", "mysql_url", "mssql_url"])
def server(copying, request):
    """Each kind of source that has procedures, and more than one writer at a time."""
    with copying(request.getfixturevalue(request.param)) as made:
        yield made


@pytest.fixture(params=["table", "lake"])
def either(lite, request):
    """Appends to each kind of sink."""
    if request.param == "lake":
        lite.copy, lite.ids = lite.copy_to_lake, lite.ids_in_lake
    return lite
