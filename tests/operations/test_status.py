from shared.control.runs import RunStatus
from shared.engine.driver import RunFile
from shared.engine.lifecycle import begin_run
from shared.operations.run_control import cancel, files_of_run, pause, resume, retry
from shared.operations.status import status


def health(project):
    return {each.name: each.health for each in status(project.workspace, patience=60).pipelines}


def test_health_follows_the_runs(embedded):
    assert health(embedded) == {"orders": "new"}
    embedded.write("a.csv", "id\n1\n")
    embedded.load()
    assert health(embedded) == {"orders": "ok"}
    pause(embedded.workspace, "orders")
    assert health(embedded) == {"orders": "paused"}
    resume(embedded.workspace, "orders")
    assert health(embedded) == {"orders": "ok"}
    embedded.sql("DROP TABLE orders")
    embedded.run()
    assert health(embedded) == {"orders": "failed"}


def test_a_pipeline_of_sql_alone_has_a_status(embedded):
    embedded.write_config(pipelines={"tidy": {"sql": {"connection": "warehouse", "run": "SELECT 1"}}})
    run = embedded.run("tidy")
    assert health(embedded) == {"tidy": "ok"}
    assert files_of_run(embedded.workspace, run) == []
    assert retry(embedded.workspace).files == {}


def test_a_database_that_is_down_is_named_and_the_rest_is_still_given(embedded):
    embedded.load()
    embedded.workspace.close()
    (embedded.directory / "warehouse.db").write_text("no database" * 100)
    found = status(embedded.workspace)
    assert list(found.unreachable) == ["connection warehouse"] and found.needs_attention
    assert (found.pipelines[0].health, found.pipelines[0].last_run.status) == ("unknown", "succeeded")


def test_a_file_set_aside_is_listed_until_a_retry_loads_it(project):
    project.sql(
        "CREATE TABLE shops (id int PRIMARY KEY)",
        "CREATE TABLE orders (shop int, FOREIGN KEY (shop) REFERENCES shops (id))",
        "INSERT INTO shops VALUES (1)",
    )
    project.write("a.csv", "shop\n1\n1\n")
    project.write("b.csv", "shop\n2\n")
    run = project.run()
    (problem,) = status(project.workspace, patience=60).pipelines[0].set_aside
    assert files_of_run(project.workspace, run) == [
        RunFile("b.csv", "set_aside", 0, 0, problem.reason),
        RunFile("a.csv", "loaded", 2, 0, None),
    ]
    assert len(files_of_run(project.workspace, run, 1)) == 1
    project.sql("INSERT INTO shops VALUES (2)")
    assert list(project.set_aside()) == ["b.csv"]
    assert retry(project.workspace).files == {"orders": ["b.csv"]}
    assert health(project) == {"orders": "set_aside"}
    assert project.load() == (1, 1)
    assert project.rows() == [(1,), (1,), (2,)]


def test_cancel_marks_a_run_under_way_and_leaves_one_that_ended(embedded):
    assert not cancel(embedded.workspace, embedded.run().id).cancel_requested
    run = begin_run(embedded.workspace, "orders", "command")
    assert status(embedded.workspace).pipelines[0].running.status is RunStatus.RUNNING
    assert cancel(embedded.workspace, run.id).cancel_requested
