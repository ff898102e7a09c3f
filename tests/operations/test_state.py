import io

import pytest

from shared.engine.lifecycle import begin_run
from shared.operations.run_control import retry
from shared.operations.status import status
from shared.triggers.poison import list_poison, record_poison
from tests.support.command import lakeload


def done(project, *arguments):
    result = lakeload(*arguments, "--yes", project=project)
    assert result.code == 0, result
    return result.out


def shown(project):
    return lakeload("state", "orders", "--json", project=project).json[0]


def test_a_watermark_is_carried_over_before_the_first_run(copying):
    copying.copy(cursor="at")
    done(copying, "state", "orders", "--set", "2024-01-02T12:00:00")
    assert shown(copying)["watermark"] == "2024-01-02T12:00:00"
    copying.load()
    assert copying.ids() == [3]
    assert status(copying.workspace, patience=60).pipelines[0].watermark == "2024-01-03T12:00:00"


def test_a_reset_makes_a_dropped_table_of_rows_again(copying):
    copying.copy(cursor="id")
    copying.load()
    assert "(3) stay" in lakeload("state", "orders", "--reset", project=copying).out
    copying.sql("DROP TABLE orders")
    assert "lakeload state orders --reset" in copying.failure()
    done(copying, "state", "orders", "--reset")
    copying.load()
    assert copying.ids() == [1, 2, 3]


@pytest.mark.parametrize("mode", ["append", "upsert", "replace"])
def test_a_reset_makes_a_dropped_table_of_files_again(project, mode):
    project.configure(sink={"mode": mode, "key": "id"})
    project.write("a.csv", "id\n1\n")
    project.load()
    assert shown(project)["files"] == {"loaded": 1}
    project.sql("DROP TABLE orders")
    done(project, "state", "orders", "--reset")
    assert shown(project)["files"] == {}
    assert project.load() == (1, 1)
    assert lakeload("verify", "--deep", project=project).code == 0


@pytest.mark.parametrize("change", [["--reset"], ["--forget", "a.csv"]])
def test_a_change_that_would_double_a_files_rows_is_refused(embedded, change):
    embedded.write("a.csv", "id\n1\n")
    embedded.load()
    result = lakeload("state", "orders", *change, "--yes", project=embedded)
    assert result.code == 1 and "lakeload backfill orders" in result.err
    embedded.sql("DELETE FROM orders")
    done(embedded, "state", "orders", *change)
    embedded.load()
    assert embedded.rows() == [(1,)]
    assert lakeload("verify", project=embedded).code == 0


@pytest.mark.parametrize("on_overwrite", [None, "append", "replace"])
@pytest.mark.parametrize("grows", [False, True])
def test_a_forgotten_file_is_new_under_another_name_too(embedded, on_overwrite, grows):
    embedded.configure(source={"on_overwrite": on_overwrite})
    embedded.write("a.csv", "id\n1\n")
    embedded.load()
    embedded.sql("DELETE FROM orders")
    done(embedded, "state", "orders", "--forget", "a.csv")
    embedded.rename("a.csv", "b.csv")
    if grows:
        embedded.write("b.csv", "id\n1\n2\n")
    embedded.load()
    assert embedded.rows() == [(1,), (2,)][: 1 + grows]
    assert lakeload("verify", project=embedded).code == 0


def test_forgetting_frees_a_file_whose_rows_cannot_be_found(project):
    project.sql("CREATE TABLE orders (id int)")
    project.configure(source={"on_overwrite": "replace"})
    project.write("a.csv", "id\n1\n")
    project.load()
    project.write("a.csv", "id\n2\n")
    assert "lakeload state orders --forget PATH" in project.set_aside()["a.csv"]
    project.sql("DELETE FROM orders")
    done(project, "state", "orders", "--forget", "a.csv")
    project.load()
    assert project.rows() == [(2,)]
    assert lakeload("verify", project=project).code == 0


@pytest.mark.parametrize(("answer", "code", "files"), [("y\n", 0, {}), ("\n", 1, {"loaded": 1})])
def test_it_asks_first(embedded, monkeypatch, answer, code, files):
    embedded.configure(sink={"mode": "replace"})
    embedded.write("a.csv", "id\n1\n")
    embedded.load()
    monkeypatch.setattr("sys.stdin", keyboard := io.StringIO(answer))
    unasked = lakeload("state", "orders", "--reset", "--json", project=embedded)
    assert (unasked.code, unasked.json["done"]) == (2, False)
    keyboard.isatty = lambda: True
    result = lakeload("state", "orders", "--reset", project=embedded)
    assert result.code == code and "Forget every file in the ledger of orders (1)" in result.out
    assert shown(embedded)["files"] == files


def test_a_lake_sinks_watermark_is_shown_set_and_reset_between_runs(site):
    site.sql("CREATE TABLE orders (id int)", "INSERT INTO orders VALUES (1), (2), (3)")
    site.export({"cursor": "id"})
    done(site, "state", "orders", "--set", "2")
    site.load()
    assert site.ids() == [3]
    assert status(site.workspace, patience=60).pipelines[0].watermark == "3"
    assert "twice" in done(site, "state", "orders", "--reset")
    run = begin_run(site.workspace, "orders", "command")
    result = lakeload("state", "orders", "--set", "1", "--yes", project=site)
    assert result.code == 1 and run.id in result.err
    assert shown(site)["watermark"] is None


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_a_skipped_file_is_left_until_it_changes(project, mode):
    project.configure(sink={"mode": mode})
    project.write("a.csv", "id\n1\n")
    project.write("bad.csv", "id\n1,2,3\n4\n")
    assert list(project.set_aside()) == ["bad.csv"]
    done(project, "skip", "orders", "bad.csv")
    project.load()
    assert project.rows() == [(1,)]
    assert lakeload("verify", project=project).code == 0
    project.write("bad.csv", "id\n4\n")
    project.load()
    assert project.rows() == [(1,), (4,)]


def test_a_lake_sinks_files_are_skipped_forgotten_and_reset(site):
    site.convert()
    site.write("in/a.csv", "id\n1\n")
    site.write("in/bad.csv", "id\n1,2,3\n4\n")
    site.run()
    assert status(site.workspace, patience=60).pipelines[0].set_aside_count == 1
    done(site, "skip", "orders", "in/bad.csv")
    assert site.load() == (0, 0)
    assert shown(site)["files"] == {"loaded": 1, "skipped": 1}
    site.write("in/bad.csv", "id\n4\n")
    done(site, "state", "orders", "--forget", "in/a.csv")
    assert site.load() == (2, 2)
    done(site, "state", "orders", "--reset")
    assert site.load() == (2, 2)
    assert site.ids() == [1, 4]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["state", "--reset"], "Name one pipeline"),
        (["state", "orders", "--set", "1"], "start_from"),
        (["state", "orders", "--forget", "b.csv"], "has no b.csv"),
        (["skip", "orders", "b.csv"], "has no b.csv"),
        (["skip", "orders", "a.csv"], "is loaded"),
        (["backfill", "orders", "--from", "yesterday"], "is not a time"),
        (["backfill", "orders", "--from", "2024-02-01", "--to", "2024-01-01"], "before its start"),
        (["backfill", "order"], "did you mean"),
    ],
)
def test_wrong_usage_is_named(embedded, arguments, message):
    embedded.write("a.csv", "id\n1\n")
    embedded.load()
    result = lakeload(*arguments, "--yes", project=embedded)
    assert result.code == 2 and message in result.err


def test_a_poison_message_is_discarded_by_its_id(site):
    for text in "ab":
        record_poison(site.workspace, "lakeload-runs", text, "it cannot be read", f"message {text}")
    first, second = list_poison(site.workspace)
    assert lakeload("discard", project=site).code == lakeload("discard", "none", project=site).code == 2
    assert first.subject in done(site, "discard", first.id)
    assert list_poison(site.workspace) == [second]
    done(site, "discard")
    assert list_poison(site.workspace) == []


def test_retry_has_a_lake_sink_try_a_file_that_is_set_aside_again(site):
    site.convert()
    for name in "ab":
        site.write(f"in/{name}.csv", "id\n1,2,3\n4\n")
    first = site.run()

    def tried_by():
        return [site.driver.ledger.entries([f"in/{name}.csv"])[f"in/{name}.csv"].run_id for name in "ab"]

    site.run()
    assert tried_by() == [first.id, first.id]
    assert retry(site.workspace, ["orders"], ["in/b.csv"]).files == {"orders": ["in/b.csv"]}
    assert status(site.workspace, patience=60).pipelines[0].set_aside_count == 2
    again = site.run()
    assert (again.set_aside, tried_by()) == (2, [first.id, again.id])
