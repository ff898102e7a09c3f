"""An empty database for one test, on each of the servers."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
lazy import psycopg
lazy import pymysql
lazy import pyodbc

lazy from shared.databases.mssql import SqlServer
lazy from shared.databases.mssql.driver import odbc


def required_setting(name: str) -> str:
    if not (value := os.environ.get(name)):
        pytest.fail(f"{name} is not set. Run scripts/test, which starts the services.", pytrace=False)
    return value


@contextmanager
def reaching(setting: str, *faults: type[Exception]) -> Iterator[None]:
    try:
        yield
    except faults as error:
        message = f"The service in {setting} does not answer. Run scripts/test, which starts it. {error}"
        pytest.fail(message, pytrace=False)


def unique_name() -> str:
    """A name that suits a database, a container, a queue and a storage table."""
    return f"test{uuid.uuid4().hex[:16]}"


def with_database(url: str, name: str) -> str:
    return urlsplit(url)._replace(path=f"/{name}").geturl()


@contextmanager
def postgres_database() -> Iterator[str]:
    server, name = required_setting("LAKELOAD_TEST_POSTGRES"), unique_name()
    with reaching("LAKELOAD_TEST_POSTGRES", psycopg.OperationalError):
        admin = psycopg.connect(server, autocommit=True, connect_timeout=30)
    with admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8'")
        try:
            yield with_database(server, name)
        finally:
            admin.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@contextmanager
def mysql_database() -> Iterator[str]:
    server, name = required_setting("LAKELOAD_TEST_MYSQL"), unique_name()
    url = urlsplit(server)
    with reaching("LAKELOAD_TEST_MYSQL", pymysql.OperationalError):
        admin = pymysql.connect(
            host=url.hostname,
            port=url.port or 3306,
            user=unquote(url.username or ""),
            password=unquote(url.password or ""),
            autocommit=True,
        )
    with closing(admin), admin.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {name} CHARACTER SET utf8mb4")
        try:
            yield with_database(server, name)
        finally:
            # A transaction that the test left open would block the drop.
            cursor.execute("SELECT id FROM information_schema.processlist WHERE db = %s", [name])
            for (session,) in cursor.fetchall():
                try:
                    cursor.execute(f"KILL {session}")
                except pymysql.MySQLError as error:
                    if error.args[0] != 1094:  # it has ended by itself
                        raise
            cursor.execute(f"DROP DATABASE IF EXISTS {name}")


# Names are used again, because pyodbc asks the server about its types for each new connection string.
_dropped_names: list[str] = []


@contextmanager
def mssql_database() -> Iterator[str]:
    if not (server := os.environ.get("LAKELOAD_TEST_MSSQL")):
        pytest.skip("SQL Server is not tested: LAKELOAD_TEST_MSSQL names no server")
    admin, name = _mssql_admin(server), _dropped_names.pop() if _dropped_names else unique_name()
    _change_mssql_database(admin, "CREATE", name)
    try:
        # As on Azure SQL: the tests read beside an open transaction. Babelfish always works this way.
        if "Babelfish" not in admin.execute("SELECT @@VERSION").fetchall()[0][0]:
            admin.execute(f"ALTER DATABASE {name} SET READ_COMMITTED_SNAPSHOT ON")
        yield with_database(server, name)
    finally:
        _change_mssql_database(admin, "DROP", name)
        _dropped_names.append(name)


@cache
def _mssql_admin(server: str):
    """One for the whole run: a login and its first statements are slow."""
    with reaching("LAKELOAD_TEST_MSSQL", odbc().Error):
        return SqlServer(with_database(server, "master")).connect()


def _change_mssql_database(admin, verb: str, name: str) -> None:
    # Any connection that the test left open blocks the drop, and one that is killed takes a moment to go.
    # Two test processes that create databases at once can also get in each other's way.
    for patience in reversed(range(100)):
        try:
            admin.execute(f"{verb} DATABASE {name}")
            return
        except pyodbc.Error:
            if not patience:
                raise
        sessions = "SELECT session_id FROM sys.dm_exec_sessions WHERE database_id = DB_ID(?)"
        for (session,) in admin.execute(sessions, name).fetchall():
            with suppress(pyodbc.Error):
                admin.execute(f"KILL {session}")
        time.sleep(0.05)
