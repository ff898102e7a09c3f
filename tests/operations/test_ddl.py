import json
import secrets
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from shared.common.errors import LakeloadError
from tests.support.command import lakeload
from tests.support.databases import unique_name
from tests.support.project import Project

PRICES = "CREATE TABLE prices (id int PRIMARY KEY, price int)"


def configure(project):
    def files(name, **sink):
        source = {"connection": "lake", "files": f"{name}/*.csv", "on_overwrite": "replace"}
        return {"source": source, "sink": {"connection": "warehouse", "table": name, **sink}}

    copies = {
        "tables": "shops",
        "source": {"connection": "warehouse", "cursor": "id"},
        "sink": {"connection": "warehouse", "table": "copy_{table}"},
    }
    project.write_config(
        pipelines={"orders": files("orders"), "prices": files("prices", mode="upsert")},
        sequences={"nightly": {"pipelines": [copies]}},
    )
    project.sql("CREATE TABLE shops (id int PRIMARY KEY)", "INSERT INTO shops VALUES (7)")
    project.write("orders/a.csv", "id,note\n1,x\n")
    project.write("prices/a.csv", "id,price\n1,5\n1,6\n")


def statements(project, *options):
    result = lakeload("ddl", *options, "--json", project=project)
    assert result.code == 0, result
    return [line for line in result.json[0]["lines"] if not line.startswith("--")]


def load_all(project):
    for name in ("orders", "prices", "nightly:shops"):
        project.load(name)
    project.write("orders/a.csv", "id,note\n2,y\n")
    project.load()
    assert project.rows() == [(2, "y")]
    assert project.rows("prices", ["id", "price"]) == [(1, 6)]
    assert project.rows("copy_shops") == [(7,)]


def test_after_its_tables_a_load_creates_none(project):
    configure(project)
    project.sql(PRICES)
    before = project.database.table_names()
    creating = [each for each in statements(project) if not each.startswith("GRANT")]
    assert project.database.table_names() == before
    project.sql(*creating)
    before = project.database.table_names()
    load_all(project)
    assert project.database.table_names() == before
    assert all(each.startswith("GRANT") for each in statements(project))


@contextmanager
def newcomer(project, url):
    """A user who may sign in, and nothing else."""
    name, password, server = unique_name(), secrets.token_hex(12), urlsplit(url)
    if project.database.dialect == "mysql":
        project.sql(f"CREATE USER {name} IDENTIFIED BY '{password}'")
        removal = [f"DROP USER {name}"]
    else:
        project.sql(
            f"CREATE ROLE {name} LOGIN PASSWORD '{password}'",
            "REVOKE ALL ON SCHEMA public FROM PUBLIC",
            f"REVOKE TEMPORARY ON DATABASE {server.path[1:]} FROM PUBLIC",
        )
        removal = [f"DROP OWNED BY {name}", f"DROP ROLE {name}"]
    try:
        yield name, server._replace(netloc=f"{name}:{password}@{server.hostname}:{server.port}").geturl()
    finally:
        project.workspace.close()
        project.sql(*removal)


@pytest.mark.parametrize(("server", "schema"), [("postgres", None), ("postgres", "etl"), ("mysql", None)])
def test_a_user_without_ddl_rights_loads_once_its_output_has_run(tmp_path, request, server, schema):
    url = request.getfixturevalue(f"{server}_url")
    with Project(tmp_path, url) as project, newcomer(project, url) as (user, signed_in):
        project.connections["warehouse"]["ledger_schema"] = schema
        configure(project)
        project.sql(PRICES.replace(")", ", number serial)"))
        if server == "mysql":
            project.sql(*statements(project, "--user", user))
        else:
            project.sql(lakeload("ddl", "warehouse", "--user", user, project=project).out)
        project.settings["WAREHOUSE"] = signed_in
        project.reopen()
        with (
            pytest.raises(LakeloadError, match="denied"),
            project.workspace.database("warehouse").transaction() as it,
        ):
            it.execute("CREATE TABLE mine (id int)")
        load_all(project)
        assert (project.table("etl.lakeload_files") is not None) == bool(schema)
        for command in (["check"], ["backfill", "orders", "--yes"], ["verify", "--deep"]):
            result = lakeload(*command, project=project)
            assert result.code == 0, result


def test_a_table_that_cannot_be_sketched_is_named(embedded):
    out = lakeload("ddl", project=embedded).out
    assert "-- Create table orders, then run this command again" in out
    assert lakeload("ddl", "lake", project=embedded).code == 2


def test_the_schema_file_is_in_step_with_the_models():
    stored = Path(__file__).parents[2] / "pipelines.schema.json"
    assert json.loads(stored.read_text()) == lakeload("schema").json, (
        "run: lakeload schema > pipelines.schema.json"
    )
