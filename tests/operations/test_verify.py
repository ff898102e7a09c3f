from datetime import date

import pytest

from shared.operations.verify import verify
from tests.support.command import lakeload
from tests.support.copying import Copying

PATH = {"source_file": "{path}"}


def faults(project, name="orders", **options):
    return {(each.kind, each.path) for each in verify(project.workspace, name, **options).discrepancies}


def load_two(project):
    project.write("a.csv", "id\n1\n2\n")
    project.write("b.csv", "id\n3\n")
    project.load()
    assert faults(project) == faults(project, deep=True) == set()


def test_it_finds_files_that_are_missing_changed_unloaded_or_set_aside(embedded):
    embedded.write("bad.csv", "id\n1,2,3\n4\n")
    for name in "abc":
        embedded.write(f"{name}.csv", f"id\n{ord(name)}\n")
    embedded.run()
    embedded.delete("a.csv")
    embedded.write("b.csv", "id\n77\n")
    embedded.write("c.csv", "id\n99\n")  # the same bytes
    embedded.write("old.csv", "id\n5\n", modified="2020-01-01")
    embedded.write("new.csv", "id\n6\n")
    assert faults(embedded) == {
        ("missing", "a.csv"),
        ("changed", "b.csv"),
        ("not_loaded", "old.csv"),
        ("set_aside", "bad.csv"),
    }
    assert verify(embedded.workspace, "orders").waiting == 1
    assert ("missing", "a.csv") not in faults(embedded, archived=True)


def test_rows_that_left_through_retain_are_no_difference(embedded):
    embedded.configure(sink={"partition_by": "day", "retain": "90d"})
    embedded.write("a.csv", f"id,day\n1,2001-01-01\n2,{date.today()}\n")
    embedded.load()
    assert len(embedded.rows()) == 1 and faults(embedded) == set()
    assert "left through retain" in verify(embedded.workspace, "orders").unchecked[0]


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_it_finds_rows_deleted_doubled_or_added_by_hand(project, mode):
    project.configure(sink={"mode": mode})
    load_two(project)
    project.sql(
        "DELETE FROM orders WHERE id = 1",
        "INSERT INTO orders SELECT * FROM orders WHERE id = 3",
        "INSERT INTO orders (id) VALUES (9)",
    )
    assert faults(project) == {("rows_missing", "a.csv"), ("rows_extra", "b.csv"), ("rows_extra", None)}


def test_in_a_users_table_rows_are_counted_by_their_exact_path(project):
    project.sql("CREATE TABLE orders (id int, source_file varchar(99))", "INSERT INTO orders VALUES (0, 'x')")
    project.configure(extra_columns=PATH)
    project.write("A.csv", "id\n7\n")
    project.beside_other_rows()
    load_two(project)
    project.sql("DELETE FROM orders WHERE id = 7")
    assert faults(project) == {("rows_missing", "A.csv")}


def test_without_a_path_column_only_the_total_is_known(embedded):
    embedded.sql("CREATE TABLE orders (id int)")
    load_two(embedded)
    embedded.sql("DELETE FROM orders WHERE id = 1")
    assert faults(embedded) == {("rows_missing", None)}
    assert "which file a row came from" in verify(embedded.workspace, "orders").unchecked[0]


@pytest.mark.parametrize("table", ["", "CREATE TABLE orders (id int, source_file text)"])
@pytest.mark.parametrize("on_overwrite", ["append", "replace"])
def test_files_that_grew_changed_or_moved_are_no_difference(embedded, on_overwrite, table):
    embedded.sql(*filter(None, [table]))
    embedded.configure(source={"on_overwrite": on_overwrite}, extra_columns=PATH)
    load_two(embedded)
    for content in ("id\n1\n2\n4\n", "id\n5\n", "id\n1\n7\n"):
        embedded.write("a.csv", content)
        embedded.load()
        assert faults(embedded, deep=True) == set()
    embedded.rename("b.csv", "c.csv")
    embedded.load()
    assert faults(embedded) == set()
    embedded.sql("DELETE FROM orders WHERE id = 1")
    assert faults(embedded) == {("rows_missing", "a.csv")}


def test_two_pipelines_into_one_table_each_answer_for_their_own(embedded):
    sink = {"connection": "warehouse", "table": "orders"}
    embedded.write_config(
        pipelines={
            name: {"id": id, "source": {"connection": "lake", "files": f"{name}.csv"}, "sink": sink}
            for name, id in [("a", None), ("b", None), ("c", "other")]
        }
    )
    for number, name in enumerate("abc"):
        embedded.write(f"{name}.csv", f"id\n{number}\n")
        embedded.load(name)
    embedded.sql("DELETE FROM orders WHERE id = 1")
    assert [faults(embedded, name) for name in "abc"] == [set(), {("rows_missing", "b.csv")}, set()]


def test_an_upsert_is_checked_by_its_keys(project):
    project.configure(sink={"mode": "upsert", "key": "id"})
    project.write("c.csv", "id\n2\n2\n")
    load_two(project)
    project.sql("DELETE FROM orders WHERE id = 1")
    assert "--deep" in verify(project.workspace, "orders").unchecked[0]
    assert faults(project, deep=True) == {("rows_missing", "a.csv")}


def test_a_database_source_is_compared_up_to_its_watermark(copying):
    copying.copy(cursor="id")
    copying.load()
    copying.insert((4, None))
    assert faults(copying) == set()
    copying.sql("DELETE FROM orders WHERE id = 2")
    (found,) = verify(copying.workspace, "orders").discrepancies
    assert found.kind == "rows_missing" and "with id 2; `lakeload backfill" in found.message


def test_a_lake_sinks_files_are_looked_for(site):
    site.copy()
    for name in "ab":
        site.write(f"in/{name}.csv", "id\n1\n")
    site.load()
    assert faults(site, deep=True) == set()
    site.delete("out/a.csv")
    site.write("out/b.csv", "id\n2\n")
    assert faults(site) == {("output", "in/a.csv")}
    assert faults(site, deep=True) == {("output", "in/a.csv"), ("output", "in/b.csv")}


def test_a_part_that_is_gone_from_the_lake_is_named(site):
    site.sql("CREATE TABLE orders (id int)", "INSERT INTO orders VALUES (1), (2)")
    site.export({"cursor": "id", "max_rows": 1})
    site.load()
    assert faults(site) == set()
    site.delete(min(site.output()))
    (found,) = verify(site.workspace, "orders").discrepancies
    assert found.message == "part-00000001 is gone from out/"


def test_the_command_exits_with_1_at_a_difference(embedded):
    load_two(embedded)
    result = lakeload("verify", project=embedded)
    assert result.code == 0 and "Not checked: the values in the rows" in result.out
    embedded.sql("DROP TABLE orders")
    result = lakeload("verify", "orders", "--json", project=embedded)
    assert result.code == 1 and "was dropped" in result.json[0]["discrepancies"][0]["message"]


def test_a_database_row_that_left_through_retain_is_not_missed(tmp_path):
    with Copying(tmp_path, "sqlite:///crm.db", "sqlite:///sink.db") as lite:
        lite.create("id int, day date")
        lite.insert((1, "2001-01-01"), (2, date.today()), (3, date.today()))
        lite.copy({"partition_by": "day", "retain": "90d"}, cursor="id")
        lite.load()
        assert (lite.ids(), faults(lite)) == ([2, 3], set())
        lite.sql("DELETE FROM orders WHERE id = 3")
        (found,) = verify(lite.workspace, "orders").discrepancies
        assert "with id 3; `lakeload backfill" in found.message
