"""Fixtures and shorthands for the SQL Server tests."""

import uuid
from contextlib import closing
from urllib.parse import urlsplit

import pyarrow as pa
import pytest

from shared.databases.mssql import SqlServer, loading
from shared.databases.tables import TableName
from shared.values.arrow_types import arrow_type
from tests.support.databases import mssql_database, unique_name


@pytest.fixture(scope="module")
def server_url():
    """One database for a file's tests, each of which makes its own table."""
    with mssql_database() as url:
        yield url


@pytest.fixture(scope="module")
def server(server_url):
    database = SqlServer(server_url)
    yield database
    database.close()


@pytest.fixture
def bulk(monkeypatch, caplog):
    """Every load goes by bulk copy, and may not fall back."""
    monkeypatch.setattr(loading, "BULK_ROWS", 1)
    yield
    assert [record.message for record in caplog.get_records("call")] == []


@pytest.fixture(params=["small", "bulk"])
def either_path(request):
    if request.param == "bulk":
        request.getfixturevalue("bulk")


def run(database, sql, *parameters):
    with database.transaction() as session:
        return session.query(sql, parameters)


def create(database, columns):
    name = TableName(f"t{uuid.uuid4().hex[:12]}")
    with database.transaction() as session:
        session.execute(f"CREATE TABLE {name} ({columns})")
        return session.describe(name)


def new_login(database, url):
    """The name of a user who may sign in and nothing else, and a URL that signs in as that user."""
    login, parts = unique_name(), urlsplit(url)
    with closing(database.connect()) as admin:
        admin.execute(f"CREATE LOGIN {login} WITH PASSWORD = 'No-ddl-rights-1'")
        admin.execute(f"CREATE USER {login} FOR LOGIN {login}")
    return login, parts._replace(netloc=f"{login}:No-ddl-rights-1@{parts.netloc.rpartition('@')[2]}").geturl()


def batch(table, **values):
    return pa.record_batch(
        {name: pa.array(column, arrow_type(table.column(name).type)) for name, column in values.items()}
    )


def insert(database, table, *batches):
    with database.transaction() as session:
        return session.insert(table, batches)


def read(database, sql, *parameters):
    with database.read(sql, parameters) as result:
        return [row for part in result.batches for row in zip(*part.to_pydict().values(), strict=True)]


def rows(database, table):
    return read(database, f"SELECT * FROM {database.quote(table.name)} ORDER BY 1")


def is_babelfish(database):
    return database.dialect == "mssql" and "Babelfish" in run(database, "SELECT @@VERSION")[0][0]


def skip_on_babelfish(database, reason):
    if is_babelfish(database):
        pytest.skip(f"Not run on Babelfish, which {reason}")
