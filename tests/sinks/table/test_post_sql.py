"""SQL after a load, and SQL as a pipeline of its own."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from shared.common.errors import ConfigError, TransientError
from shared.control.clock import utc_now
from shared.engine.drivers import driver_for, with_retries
from shared.engine.runner import dry_run, finish, plan
from shared.engine.units import RunContext
from shared.engine.workspace import Workspace
from tests.support.project import Project

COUNT = "INSERT INTO calls SELECT COUNT(*) FROM orders"
CALLS = "CREATE TABLE calls (seen int)"


def load_without_finishing(project):
    run = RunContext("crashed", utc_now())
    for unit in plan(project.workspace, "orders", run):
        driver_for(project.workspace, "orders").load(unit, run)


def at_once(project, action):
    together = threading.Barrier(3)

    def worker(_):
        workspace = Workspace.open(project.config_path)
        together.wait()
        action(workspace)
        workspace.close()

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(worker, range(3)))


def step(project, sql):
    project.write_config(pipelines={"refresh": {"sql": {"connection": "warehouse", "run": sql}}})


def test_a_temporary_table_does_not_outlive_its_run(project):
    scratch = "TABLE #scratch" if project.database.dialect == "mssql" else "TEMPORARY TABLE scratch"
    project.sql(CALLS)
    project.configure(sink={"post_sql": f"CREATE {scratch} (id int); {COUNT}"})
    for id in (1, 2):
        project.write(f"{id}.csv", f"id\n{id}\n")
        project.load()
    assert project.rows("calls") == [(1,), (2,)]


def test_it_runs_once_after_each_run_that_loaded_rows(project):
    project.sql(CALLS)
    project.configure(source={"max_files": 1}, sink={"post_sql": f"{COUNT} WHERE 'a?' LIKE 'a%'"})
    project.load()
    project.write("a.csv", "id\n1\n")
    project.write("b.csv", "id\n2\n")
    project.load()
    project.write("empty.csv", "id\n")
    assert project.load() == (1, 0)
    project.write("c.csv", "id\n3\n")
    project.load()
    project.load()
    assert project.rows("calls") == [(2,), (3,)]


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_it_runs_after_a_load_that_only_removed_rows(embedded, mode):
    embedded.sql(CALLS)
    embedded.configure(
        source={"on_overwrite": "replace"}, sink={"post_sql": COUNT, "mode": mode, "max_shrink": "100%"}
    )
    for content in ("id\n1\n", "id\n"):
        embedded.write("a.csv", content)
        embedded.load()
    assert embedded.rows("calls") == [(0,), (1,)]


def test_added_to_an_old_pipeline_it_waits_for_the_next_rows(embedded):
    embedded.sql(CALLS)
    embedded.write("a.csv", "id\n1\n")
    embedded.load()
    embedded.configure(sink={"post_sql": COUNT})
    embedded.load()
    embedded.write("b.csv", "id\n2\n")
    embedded.load()
    assert embedded.rows("calls") == [(2,)]


def test_a_failure_fails_each_run_until_the_sql_is_mended(project):
    project.sql(CALLS)
    project.configure(sink={"post_sql": f"{COUNT}; DELETE FROM missing"})
    project.write("a.csv", "id\n1\n")
    for rows in (1, 0):
        run = project.run()
        assert (run.status, run.rows) == ("failed", rows)
        assert "post_sql failed" in run.error and "missing" in run.error
    project.configure("renamed", sink={"post_sql": COUNT})
    project.load("renamed")
    project.load("renamed")
    assert (project.rows(), project.rows("calls")) == ([(1,)], [(1,)])


def test_it_is_owed_after_a_crash_and_racing_finishers_run_it_once(project):
    project.sql(CALLS)
    project.configure(sink={"post_sql": f"CREATE TABLE made (id int); {COUNT}"})
    project.write("a.csv", "id\n1\n")
    load_without_finishing(project)
    at_once(project, lambda workspace: finish(workspace, "orders", RunContext("next", utc_now())))
    assert project.rows("calls") == [(1,)]


@pytest.mark.parametrize("server", ["postgres_url", "mysql_url", "mssql_url"])
def test_a_commit_that_lands_meanwhile_stays_owed(tmp_path, request, monkeypatch, server):
    with Project(tmp_path, request.getfixturevalue(server)) as project:
        project.sql(CALLS)
        project.configure(sink={"post_sql": COUNT})
        project.write("a.csv", "id\n1\n")
        execute = project.database.session_class.execute

        def then_another_load(session, sql, *parameters):
            count = execute(session, sql, *parameters)
            if sql == COUNT:
                project.write("b.csv", "id\n2\n")
                load_without_finishing(project)
            return count

        monkeypatch.setattr(project.database.session_class, "execute", then_another_load)
        for _ in range(3):
            project.load()
        assert project.rows("calls") == [(1,), (2,)]


def test_a_mysql_procedure_that_fails_after_its_ddl_is_still_owed(tmp_path, mysql_url):
    with Project(tmp_path, mysql_url) as project:
        project.sql("CREATE TABLE scratch (id int)")
        project.sql(f"CREATE PROCEDURE refresh() BEGIN TRUNCATE scratch; SELECT 1; {COUNT}; END")
        project.configure(sink={"post_sql": "CALL refresh(); USE information_schema"})
        project.write("a.csv", "id\n1\n")
        assert project.run().status == "failed"
        project.sql(CALLS)
        project.load()
        project.load()
        assert project.rows("calls") == [(1,)]


def test_pipelines_that_share_a_stream_each_run_their_own(embedded):
    def pipeline(files, sql):
        sink = {"connection": "warehouse", "table": "orders", "post_sql": sql}
        return {"source": {"connection": "lake", "files": files}, "sink": sink}

    embedded.sql(CALLS)
    other = pipeline("b*.csv", "INSERT INTO calls VALUES (-1)")
    embedded.write_config(pipelines={"orders": pipeline("a*.csv", COUNT), "other": other})
    embedded.write("a.csv", "id\n1\n")
    load_without_finishing(embedded)
    embedded.load("other")
    embedded.load()
    assert embedded.rows("calls") == [(1,)]


def test_a_sql_step_runs_once_for_each_run_however_often_it_is_delivered(project):
    project.sql(CALLS)
    step(project, "INSERT INTO calls SELECT COUNT(*) FROM calls")
    (unit,), run = dry_run(project.workspace, "refresh"), RunContext("first", utc_now())
    assert project.table("lakeload_commits") is None
    at_once(project, lambda at: with_retries(at, lambda: driver_for(at, "refresh").load(unit, run)))
    assert project.load("refresh") == (0, 0)
    assert project.rows("calls") == [(0,), (1,)]


def test_a_sql_step_whose_commit_goes_unanswered_is_not_repeated(project, monkeypatch):
    project.sql(CALLS)
    step(project, "INSERT INTO calls VALUES (7)")
    database, lost = project.workspace.database("warehouse"), []
    transaction = database.transaction

    @contextmanager
    def losing_an_answer(**options):
        with transaction(**options) as session:
            yield session
        if not lost and project.rows("calls"):
            lost.append(session)
            raise TransientError("the connection was lost")

    monkeypatch.setattr(database, "transaction", losing_an_answer)
    monkeypatch.setattr("shared.common.retries.time.sleep", lambda _: None)
    project.load("refresh")
    assert (len(lost), project.rows("calls")) == (1, [(7,)])


def test_a_sql_step_that_fails_changes_nothing(project):
    project.sql(CALLS)
    step(project, "INSERT INTO calls VALUES (1); DELETE FROM missing")
    run = project.run("refresh")
    assert run.status == "failed" and "sql.run failed" in run.error
    assert project.rows("calls") == []


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ({"sql": {"connection": "lake", "run": "x"}}, "sql.connection: 'lake' holds files"),
        ({"sql": {"connection": "warehouse", "run": " "}}, "sql.run: needs a statement"),
        ({"sql": {"connection": "warehouse", "run": "x"}, "sink": {}}, "use sink.post_sql"),
    ],
)
def test_a_wrong_sql_step_is_explained(embedded, pipeline, message):
    with pytest.raises(ConfigError, match=message):
        embedded.write_config(pipelines={"refresh": pipeline})
