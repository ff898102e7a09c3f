"""Columns that come, go and change."""

import json
import threading
from datetime import datetime
from decimal import Decimal

import pytest

from shared.control.clock import utc_now
from shared.engine.drivers import driver_for, with_retries
from shared.engine.units import RunContext
from shared.engine.workspace import Workspace
from shared.formats import json_records
from shared.sources.files import contents


def test_columns_are_matched_by_name(project):
    project.write("a.csv", "id,Unit Price,note\n1,2,x\n")
    project.write("b.csv", "unit_price, ID ,colour\n3,2,red\n")
    project.load()
    assert project.rows() == [(1, 2, "x", None), (2, 3, None, "red")]


def test_types_widen_without_loss(project):
    project.write("a.csv", "qty,price,at,zip\n1,1.5,2026-01-31,90210\n")
    project.load()
    project.write("b.csv", "qty,price,at,zip\n2.25,1.125,2026-01-31 12:00:00,08123\n")
    project.load()
    assert project.rows() == [
        (1, Decimal("1.5"), datetime(2026, 1, 31), "90210"),
        (Decimal("2.25"), Decimal("1.125"), datetime(2026, 1, 31, 12), "08123"),
    ]


def test_a_column_without_values_waits_for_its_type(project):
    project.write("a.csv", "id,qty\n1,\n")
    project.load()
    project.write("b.csv", "id,qty\n2,20\n")
    project.load()
    assert project.rows() == [(1, None), (2, 20)]


@pytest.mark.parametrize("max_files", [1, 2, 100])
def test_grouping_never_changes_the_result(project, max_files):
    project.configure(source={"max_files": max_files})
    contents = ["id\n1\n", "id,qty\n2,20\n", "id,qty,junk\n3,many,x\n", "id,qty\n4,4.5\n", "id,qty\n5,none\n"]
    for number, content in enumerate(contents):
        project.write(f"{number}.csv", content, "2026-03-01T00:00:00Z")
    assert list(project.set_aside()) == ["2.csv", "4.csv"]
    assert project.rows() == [(1, None), (2, 20), (4, Decimal("4.5"))]


def test_declaring_text_lets_a_word_into_a_numeric_column(project):
    project.write("a.csv", "code\n1\n")
    project.write("b.csv", "code\nA1\n")
    assert list(project.set_aside()) == ["b.csv"]
    project.configure(source={"columns": {"code": "text"}})
    project.load()
    assert project.rows() == [("1",), ("A1",)]


def test_two_instances_meet_one_new_column_at_once(project):
    project.write("first.csv", "id\n0\n")
    project.load()
    together = threading.Barrier(3)

    def instance(number):
        workspace = Workspace.open(project.config_path)
        driver = driver_for(workspace, "orders")
        (unit,) = driver.plan_paths([f"{number}.csv"])
        together.wait()
        with_retries(workspace, lambda: driver.load(unit, RunContext(f"run{number}", utc_now())))
        workspace.close()

    for number, qty in enumerate(["1", "2.5", "3.25"], 1):
        project.write(f"{number}.csv", f"id,qty\n{number},{qty}\n")
    threads = [threading.Thread(target=instance, args=[number]) for number in (1, 2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert project.rows() == [(0, None), (1, 1), (2, Decimal("2.5")), (3, Decimal("3.25"))]


@pytest.fixture
def users_table(project):
    project.sql("CREATE TABLE orders (id int NOT NULL, qty int DEFAULT 7)")
    project.write("a.csv", "id,colour\n1,red\n")
    return project


def test_an_unknown_column_sets_the_file_aside_until_the_users_table_has_it(users_table):
    assert "new_columns" in users_table.set_aside()["a.csv"]
    users_table.sql("ALTER TABLE orders ADD colour varchar(9)")
    users_table.load()
    assert users_table.rows() == [(1, 7, "red")]


@pytest.mark.parametrize(("rule", "row"), [("ignore", (1, 7)), ("add", (1, 7, "red"))])
def test_new_columns_may_be_ignored_or_added(users_table, rule, row):
    users_table.configure(sink={"new_columns": rule})
    users_table.load()
    assert users_table.rows() == [row]


def test_a_missing_column_that_the_table_needs_is_named(users_table):
    users_table.write("a.csv", "qty\n1\n")
    assert "column 'id'" in users_table.set_aside()["a.csv"]


def test_a_users_table_in_the_place_of_ours_is_not_altered(project):
    project.write("a.csv", "id\n1\n")
    project.load()
    project.sql("DROP TABLE orders", "CREATE TABLE orders (id int)")
    project.write("b.csv", "id,colour\n2,red\n")
    assert list(project.set_aside()) == ["b.csv"]
    assert project.types() == {"id": "integer"}


@pytest.mark.parametrize("mode", ["append", "upsert", "replace"])
@pytest.mark.parametrize("holder", [0, 99])
@pytest.mark.parametrize("streams", [False, True])
def test_an_omitted_json_key_is_null_wherever_the_blocks_end(embedded, monkeypatch, mode, holder, streams):
    monkeypatch.setattr(json_records, "_BLOCK_BYTES", 200)
    monkeypatch.setattr(contents, "SMALL_FILE", 0 if streams else 10_000)
    embedded.sql(
        "CREATE TABLE orders (id integer PRIMARY KEY, note text DEFAULT 'none', kept text DEFAULT 'k')"
    )
    embedded.configure(source={"files": "*.jsonl"}, sink={"mode": mode})
    lines = (json.dumps({"id": id} | ({"note": "x"} if id == holder else {})) for id in range(100))
    embedded.write("a.jsonl", "\n".join(lines))
    assert embedded.load() == (1, 100)
    assert embedded.rows() == [(id, "x" if id == holder else None, "k") for id in range(100)]
