from datetime import UTC, datetime, timedelta

import pytest
from azure.storage.blob import generate_container_sas

from shared.operations.check import check
from shared.storage.accounts import StorageAccount
from tests.support.command import lakeload
from tests.support.databases import unique_name
from tests.support.project import Project


def doubts(project):
    return {
        each.subject: (each.level, each.message) for each in check(project.workspace) if each.level != "ok"
    }


def test_a_sound_project_passes_before_and_after_its_first_run(project):
    project.configure(sink={"mode": "upsert", "key": "id"})
    project.write("a.csv", "id\n1\n")
    before = project.database.table_names()
    assert doubts(project) == {}
    assert project.database.table_names() == before
    project.load()
    assert doubts(project) == {}
    assert project.rows() == [(1,)]


def test_it_creates_no_file(embedded):
    before = set(embedded.directory.rglob("*"))
    assert doubts(embedded) == {
        "source of orders": ("warning", "inbox can be listed, but no file matches '**/*.csv'")
    }
    assert set(embedded.directory.rglob("*")) == before


def test_a_missing_setting_and_a_missing_folder_are_named(embedded):
    embedded.inbox.rmdir()
    assert "There is no folder" in doubts(embedded)["source of orders"][1]
    embedded.settings.clear()
    embedded.configure()
    ((level, message),) = doubts(embedded).values()
    assert level == "misconfigured" and "WAREHOUSE" in message


def test_a_dropped_table_is_found(embedded):
    embedded.write("a.csv", "id\n1\n")
    embedded.load()
    embedded.sql("DROP TABLE orders")
    assert "--reset" in doubts(embedded)["sink of orders"][1]


def export_to(project, connection, path="out/{run_time}/"):
    project.write("a.csv", "id\n1\n")
    project.connections["exports"] = connection
    source = {"connection": "lake", "files": "**/*.csv"}
    sink = {"connection": "exports", "path": path, "format": "csv"}
    project.write_config(pipelines={"orders": {"source": source, "sink": sink}})


@pytest.mark.parametrize("rights", ["rl", "rwdl"])
def test_a_container_that_is_a_sink_is_tried_and_left_empty(embedded, azurite, container, rights):
    account, name = StorageAccount(azurite), container.container_name
    expiry = datetime.now(UTC) + timedelta(hours=1)
    sas = generate_container_sas(account.name, name, account.key, permission=rights, expiry=expiry)
    embedded.settings["EXPORTS"] = f"{account.endpoint('blob')}?{sas}"
    export_to(embedded, {"storage": "${EXPORTS}", "container": name})
    found = {subject: level for subject, (level, _) in doubts(embedded).items()}
    assert found == ({} if "w" in rights else {"sink of orders": "failed"})
    assert list(container.list_blobs(include=["uncommittedblobs"])) == []


def test_a_folder_that_is_a_sink_is_tried_and_left_empty(embedded):
    export_to(embedded, {"folder": "exports"})
    assert "There is no folder" in doubts(embedded)["sink of orders"][1]
    (folder := embedded.directory / "exports").mkdir()
    assert doubts(embedded) == {}
    assert list(folder.iterdir()) == []


def test_a_sink_that_holds_its_own_source_is_found(embedded):
    export_to(embedded, {"folder": "inbox"}, "./")
    assert "holds the source's own files" in doubts(embedded)["sink of orders"][1]


def test_a_deployed_state_is_tried_and_not_created(embedded, azurite):
    embedded.settings |= {"LAKELOAD_STATE": azurite, "LAKELOAD_PREFIX": (prefix := unique_name())}
    embedded.configure()
    found = {each.subject: each.level for each in check(embedded.workspace)}
    assert (found["state"], found["queues"]) == ("ok", "ok")
    assert prefix not in [
        each.name for each in embedded.workspace.state_account.table_service().list_tables()
    ]


def test_a_procedure_is_not_called_for_the_sake_of_its_wait(tmp_path, mysql_url):
    with Project(tmp_path, mysql_url) as project:
        project.sql(
            "CREATE TABLE calls (id int)",
            "CREATE PROCEDURE take(after int) BEGIN INSERT INTO calls VALUES (1); SELECT 1 AS id; END",
        )
        source = {"connection": "warehouse", "procedure": "take", "cursor": "id", "start_from": 0}
        sink = {"connection": "warehouse", "table": "orders"}
        project.write_config(
            pipelines={"orders": {"source": source, "sink": sink, "until": {"new_rows": True}}}
        )
        assert (doubts(project), project.rows("calls")) == ({}, [])


@pytest.mark.parametrize("source", [{"table": "src"}, {"query": "SELECT id FROM src"}, {"files": "*.csv"}])
@pytest.mark.parametrize("keyed", [None, "src", "orders"])
def test_an_upsert_with_no_key_is_refused_as_its_run_would_be(embedded, source, keyed):
    embedded.write("a.csv", "id\n1\n")
    embedded.sql(
        f"CREATE TABLE src (id int {'PRIMARY KEY' * (keyed == 'src')})", "INSERT INTO src VALUES (1)"
    )
    if keyed == "orders":
        embedded.sql("CREATE TABLE orders (id int PRIMARY KEY)")
    source = source | {"connection": "lake" if "files" in source else "warehouse"}
    sink = {"connection": "warehouse", "table": "orders", "mode": "upsert"}
    embedded.write_config(pipelines={"orders": {"source": source, "sink": sink}})
    has_key = keyed == "orders" or (keyed == "src" and "table" in source)
    refusal = ("misconfigured", "sink.key: orders has no primary key, so name the columns to upsert on")
    assert doubts(embedded) == ({} if has_key else {"sink of orders": refusal})
    assert (lakeload("run", project=embedded).code == 0) == has_key
