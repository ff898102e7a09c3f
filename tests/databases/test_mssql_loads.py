"""Whole runs into tables and schemas as SQL Server's users have them."""

from decimal import Decimal

import pytest

from shared.databases.mssql import loading
from shared.sources.database import progress
from tests.support.command import lakeload
from tests.support.mssql import new_login, run
from tests.support.project import Project


@pytest.fixture
def project(tmp_path, mssql_url):
    with Project(tmp_path, mssql_url) as made:
        yield made


def test_missing_schemas_are_created(project):
    project.connections["warehouse"]["ledger_schema"] = "etl"
    project.configure(sink={"table": "[raw data].orders"})
    project.write("a.csv", "id\n1\n")
    assert project.load() == (1, 1)
    assert project.rows("[raw data].orders") == [(1,)]
    assert {name.schema for name in project.database.table_names()} == {"etl", "raw data"}


def test_a_bulk_upsert_leaves_identity_and_computed_columns_to_the_server(project, monkeypatch):
    monkeypatch.setattr(loading, "BULK_ROWS", 2)
    project.sql(
        "CREATE TABLE orders (id int IDENTITY PRIMARY KEY, code varchar(5) NOT NULL, price money, "
        "quantity int, pieces AS (quantity * 12) PERSISTED)"
    )
    project.configure(sink={"mode": "upsert", "key": "code"})
    project.write("a.csv", "code,price,quantity\né,1.5,1\n")
    project.load()
    project.write("b.csv", "code,price,quantity\né,0.0001,2\nb,3,\n")
    assert project.load() == (1, 2)
    assert project.rows() == [(1, "é", Decimal("0.0001"), 2, 24), (2, "b", Decimal(3), None, None)]


def test_a_user_without_ddl_rights_loads_once_the_output_of_ddl_has_run(project, mssql_url):
    login, signed_in = new_login(project.database, mssql_url)
    project.connections["warehouse"]["ledger_schema"] = "etl"
    project.sql("CREATE TABLE orders (number int IDENTITY, id int PRIMARY KEY, note nvarchar(5))")
    project.configure(sink={"mode": "upsert"})
    project.write("a.csv", "id,note\n1,a\n")
    script = lakeload("ddl", "--user", login, project=project).out
    assert "the identity column of orders, grant also ALTER" in script
    project.sql(script)
    project.settings["WAREHOUSE"] = signed_in
    project.reopen()
    project.load()
    project.write("b.csv", "id,note\n1,b\n2,c\n")
    assert project.load() == (1, 2)
    assert project.rows(columns=["id", "note"]) == [(1, "b"), (2, "c")]
    for command in (["check"], ["verify", "--deep"]):
        result = lakeload(*command, project=project)
        assert result.code == 0, result


def test_a_rowversion_cursor_stops_at_the_least_active_one_and_a_replica_has_none(project, monkeypatch):
    source = {"connection": "warehouse", "table": "src", "cursor": "version"}
    sink = {"connection": "warehouse", "table": "orders", "mode": "upsert"}
    project.write_config(pipelines={"orders": {"source": source, "sink": sink}})
    project.sql("CREATE TABLE src (id int PRIMARY KEY, price int, version rowversion)")
    for id in (1, 2):
        project.sql(f"INSERT INTO src (id, price) VALUES ({id}, 5)")
    [(second,)] = run(project.database, "SELECT version FROM src WHERE id = 2")

    def copied(least_active):
        monkeypatch.setattr(progress, "least_active_rowversion", lambda _: least_active)
        return project.load()[1]

    assert [copied(int.from_bytes(second) + step) for step in (0, 0, 1, 1)] == [1, 0, 1, 0]
    project.sql("UPDATE src SET price = 6 WHERE id = 1")
    assert [copied(None), copied(None)] == [1, 0]
    assert project.rows() == project.rows("src")
