import pytest
from hypothesis import HealthCheck, settings

from shared.common import redaction
from shared.common.credentials import use_credential
from tests.support import databases, storage
from tests.support.project import Project

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("repeatable")

DATABASES = {"sqlite": "sqlite_url", "postgresql": "postgres_url", "mysql": "mysql_url", "mssql": "mssql_url"}

# Fixtures of a wider scope run before the one below.
use_credential(storage.NoTokens())


@pytest.fixture(autouse=True)
def no_tokens():
    use_credential(storage.NoTokens())
    yield
    use_credential(storage.NoTokens())


@pytest.fixture(autouse=True)
def own_secrets():
    """A short password of one test would otherwise be struck from the messages of whichever ran next."""
    earlier = set(redaction._secrets)
    yield
    redaction._secrets.intersection_update(earlier)


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{(tmp_path / 'warehouse.db').as_posix()}"


@pytest.fixture
def postgres_url():
    with databases.postgres_database() as url:
        yield url


@pytest.fixture
def mysql_url():
    with databases.mysql_database() as url:
        yield url


@pytest.fixture
def mssql_url():
    with databases.mssql_database() as url:
        yield url


@pytest.fixture(params=list(DATABASES))
def database_url(request):
    """An empty database of each kind in turn."""
    return request.getfixturevalue(DATABASES[request.param])


@pytest.fixture(scope="session")
def azurite():
    """Azurite's connection string."""
    return storage.azurite_connection_string()


@pytest.fixture
def container(azurite):
    """A ContainerClient for an empty container."""
    with storage.fresh_container(azurite) as client:
        yield client


@pytest.fixture
def project(tmp_path, database_url):
    """A folder of files and a warehouse, on each kind of database in turn."""
    with Project(tmp_path, database_url) as made:
        yield made


@pytest.fixture
def embedded(tmp_path, sqlite_url):
    """A folder of files and a SQLite warehouse, for what no database has a part in."""
    with Project(tmp_path, sqlite_url) as made:
        yield made
