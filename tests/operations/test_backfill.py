import pytest

from shared.control.successes import Successes
from tests.support.command import lakeload


def backfill(project, *arguments):
    result = lakeload("backfill", "orders", *arguments, "--yes", "--json", project=project)
    assert result.code == 0, result
    return result.json["run"]["files"], result.json["run"]["rows"]


def write_days(project):
    for day in (1, 2, 3):
        project.write(f"{day}.csv", f"id\n{day}\n{day}0\n", modified=f"2024-01-0{day}T12:00:00Z")


@pytest.mark.parametrize("kind", ["append", "upsert", "by path"])
def test_a_range_of_files_is_loaded_in_place_of_its_rows(project, kind):
    if kind == "by path":
        project.sql("CREATE TABLE orders (id int, source_file varchar(99))")
    sink = {"mode": "upsert", "key": "id"} if kind == "upsert" else {}
    project.configure(sink=sink, extra_columns={"source_file": "{path}"})
    write_days(project)
    project.load()
    project.sql("DELETE FROM orders WHERE id < 10")
    assert backfill(project, "--from", "2024-01-02", "--to", "2024-01-03") == (2, 4)
    assert project.rows(columns=["id"]) == [(2,), (3,), (10,), (20,), (30,)]
    assert backfill(project, "--path", "1.csv") == ((3, 6) if kind == "upsert" else (1, 2))
    assert lakeload("verify", "--deep", project=project).code == 0


@pytest.mark.parametrize(("sink", "path", "newest"), [({}, "1.csv", 4), ({"order_by": "rank"}, "2.csv", 9)])
def test_an_upsert_does_not_bring_back_an_old_row(embedded, sink, path, newest):
    embedded.configure(sink={"mode": "upsert", "key": "id", **sink})
    embedded.write("1.csv", "id,rank\n1,9\n", modified="2024-01-01")
    embedded.write("2.csv", "id,rank\n1,4\n", modified="2024-01-02")
    embedded.load()
    embedded.sql("DELETE FROM orders")
    backfill(embedded, "--path", path)
    assert embedded.rows() == [(1, newest)]


def test_a_snapshot_is_loaded_whole(embedded):
    embedded.configure(sink={"mode": "replace"})
    write_days(embedded)
    embedded.load()
    assert backfill(embedded, "--path", "1.csv") == (3, 6)
    assert len(embedded.rows()) == 6


def test_it_brings_in_what_start_from_left_out_but_not_what_was_given_up(embedded):
    embedded.configure(source={"start_from": "2024-01-03"})
    write_days(embedded)
    assert embedded.load() == (1, 2)
    embedded.write("4.csv", "id\n4\n")
    assert lakeload("skip", "orders", "4.csv", "--yes", project=embedded).code == 0
    assert backfill(embedded, "--from", "2024-01-02") == (2, 4)
    assert embedded.rows() == [(2,), (3,), (20,), (30,)]


def test_it_loads_a_file_that_was_held_as_a_copy(embedded):
    embedded.write("x/a.csv", "id\n1\n")
    embedded.load()
    embedded.write("y/a.csv", "id\n1\n")
    assert "lakeload backfill orders --path PATH" in embedded.set_aside()["y/a.csv"]
    assert backfill(embedded, "--path", "y/a.csv") == (1, 1)


def test_rows_that_cannot_be_found_are_not_doubled(embedded):
    embedded.sql("CREATE TABLE orders (id int)")
    write_days(embedded)
    embedded.load()
    result = lakeload("backfill", "orders", "--yes", project=embedded)
    assert result.code == 1 and "--forget" in result.err
    assert embedded.load() == (0, 0)


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_a_range_of_a_cursor_is_copied_in_place_of_its_rows(copying, mode):
    copying.copy(sink={"mode": mode}, cursor="at")
    copying.load()
    copying.sql("DELETE FROM orders WHERE id < 3")
    assert lakeload("backfill", "orders", project=copying).code == 2
    assert copying.ids() == [3]
    assert backfill(copying, "--from", "2024-01-02") == (0, 2)
    assert copying.ids() == [2, 3]
    assert copying.copied() == 0


def test_a_backfill_of_rows_does_not_make_a_stale_pipeline_look_fresh(copying):
    copying.copy(cursor="at")
    copying.load()
    before = Successes(copying.workspace.store).last("orders")
    assert backfill(copying, "--from", "2024-01-02") == (0, 2)
    assert Successes(copying.workspace.store).last("orders") == before


def test_an_export_without_a_cursor_is_not_sent_to_a_watermark(embedded):
    source = {"connection": "warehouse", "table": "items"}
    sink = {"connection": "lake", "path": "items.parquet", "mode": "replace"}
    embedded.write_config(pipelines={"orders": {"source": source, "sink": sink}})
    result = lakeload("backfill", "orders", "--yes", project=embedded)
    assert result.code == 2 and "`lakeload run orders` copies all" in result.err


def test_a_lake_sink_writes_over_its_own_files(site):
    site.convert(sink={"path": "out/{run_time:%Y%m%d%H%M%S}/"})
    site.write("in/a.csv", "id\n1\n")
    site.load()
    (output,) = site.output()
    site.delete(output)
    for _ in range(2):
        assert backfill(site, "--path", "in/a.csv") == (1, 1)
        assert (list(site.output()), site.ids()) == ([output], [1])


@pytest.mark.parametrize(
    ("query", "instead"), [("SELECT 1 AS id", "lakeload run"), ("SELECT {window_start} AS id", "--set TIME")]
)
def test_a_source_without_a_cursor_has_no_range(embedded, query, instead):
    source = {"connection": "warehouse", "query": query}
    sink = {"connection": "warehouse", "table": "orders", "mode": "append"}
    embedded.write_config(pipelines={"orders": {"source": source, "sink": sink}})
    result = lakeload("backfill", "orders", "--from", "1", "--yes", project=embedded)
    assert result.code == 2 and "has no cursor" in result.err and instead in result.err
