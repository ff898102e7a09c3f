import pytest

from shared.operations.explain import explain
from shared.operations.run_control import pause
from tests.support.command import lakeload


def told(project, path):
    (found,) = explain(project.workspace, path)
    return found


def test_a_loaded_file_names_the_run_that_brought_its_rows(project):
    project.write("a.csv", "id\n1\n2\n")
    assert told(project, "a.csv").verdict == "waiting"
    run = project.run()
    project.write("a.csv", "id\n1\n2\n")
    assert told(project, "a.csv").verdict == "waiting"
    project.load()
    found = told(project, "a.csv")
    assert (found.verdict, found.run, found.rows) == ("loaded", run.id, 2)
    assert run.started <= found.loaded_at <= run.finished
    assert [event.action for event in found.history] == ["unchanged", "loaded"]


def test_each_reason_for_not_loading_is_told(embedded):
    embedded.configure(source={"start_from": "2021-01-01"})
    embedded.write("old.csv", "id\n1\n", modified="2020-01-01")
    embedded.write("bad.csv", "id\n1,2,3\n4\n")
    assert told(embedded, "old.csv").verdict == "skipped"
    reason = embedded.set_aside()["bad.csv"]
    embedded.write("late.csv", "id\n1\n", modified="2020-01-01")
    pause(embedded.workspace, "orders")
    assert (told(embedded, "bad.csv").verdict, told(embedded, "bad.csv").reason) == ("set_aside", reason)
    assert "start_from" in told(embedded, "old.csv").reason
    assert "orders is paused" in told(embedded, "late.csv").reason
    assert told(embedded, "none.csv").verdict == "absent"


def test_a_renamed_or_deleted_file_is_followed(embedded):
    embedded.write("a.csv", "id\n1\n")
    embedded.load()
    embedded.rename("a.csv", "b.csv")
    embedded.load()
    assert "moved to b.csv" in told(embedded, "a.csv").reason
    embedded.delete("b.csv")
    found = told(embedded, "b.csv")
    assert (found.verdict, found.reason, found.rows) == ("loaded", "it is no longer in the source", 1)


@pytest.mark.parametrize(
    ("path", "nearest", "reason"),
    [
        ("orders/a.tsv", "orders", "does not match 'orders/*.csv'"),
        ("Stock/a.json", "stock", "differs in letter case"),
        ("stock/.a.json", "stock", "a hidden file"),
    ],
)
def test_an_unmatched_path_names_the_nearest_pattern(embedded, path, nearest, reason):
    embedded.write_config(
        pipelines={
            name: {
                "source": {"connection": "lake", "files": f"{name}/*.{extension}"},
                "sink": {"connection": "warehouse", "table": name},
            }
            for name, extension in [("orders", "csv"), ("stock", "json")]
        }
    )
    found = told(embedded, path)
    assert (found.verdict, found.pipeline) == ("unmatched", nearest) and reason in found.reason


def test_a_file_may_be_named_by_its_url_or_its_local_path(site):
    site.convert()
    site.write("in/a b.csv", "id\n1\n")
    run = site.run()
    address = f"{site.container.url}/in/a%20b.csv?sig=x" if site.container else site.inbox / "in/a b.csv"
    result = lakeload("explain", address, project=site)
    assert result.code == 0 and f"by run {run.id}: 1 row, in out/a b.parquet" in result.out
    result = lakeload("explain", "in/none.csv", "--json", project=site)
    assert (result.code, result.json[0]["verdict"]) == (1, "absent")


def test_a_path_outside_the_folder_is_not_looked_at(embedded):
    (embedded.directory / "secret.csv").write_text("id\n1\n")
    assert told(embedded, "../secret.csv").verdict in ("absent", "unmatched")
    assert lakeload("explain", "x" * 5000, project=embedded).code == 2
