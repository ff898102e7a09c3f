"""Upsert and replace."""

import pytest

from shared.common.errors import ConfigError, LostRace
from shared.control.clock import utc_now
from shared.engine.drivers import driver_for
from shared.engine.units import RunContext
from shared.sinks.table.files.snapshot import Snapshot

UPSERT = {"mode": "upsert", "key": "id"}
DAYS = [
    ("monday.csv", "id,qty\n1,10\n2,20\n", "2026-03-02T00:00:00Z"),
    ("tuesday.csv", "id,qty\n1,11\n3,30\n1,12\n", "2026-03-03T00:00:00Z"),
    ("Tuesday.csv", "id,qty\n3,29\n2,21\n", "2026-03-03T00:00:00Z"),
]


@pytest.fixture(params=["ours", "users"])
def any_table(request, project):
    if request.param == "users":
        project.sql("CREATE TABLE orders (id int PRIMARY KEY, qty int)")


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
def test_the_newest_row_wins_whatever_the_order(project, any_table, order):
    project.configure(sink=UPSERT)
    for index in order:
        project.write(*DAYS[index])
        project.load()
    assert project.rows() == [(1, 12), (2, 21), (3, 30)]


def test_within_one_transaction(project, any_table):
    project.configure(sink=UPSERT)
    for day in DAYS:
        project.write(*day)
    project.load()
    assert project.rows() == [(1, 12), (2, 21), (3, 30)]


def test_order_by_outranks_the_files_dates_and_null_is_oldest(project):
    project.configure(source={"columns": {"version": "decimal(5,2)"}}, sink={**UPSERT, "order_by": "version"})
    project.write(
        "a.csv", "id,version,note\n1,10.5,kept\n1,9.5,lost\n2,,lost\n3,1,lost\n", "2026-03-01T00:00:00Z"
    )
    project.load()
    project.write(
        "b.csv", "id,version,note\n1,9.75,lost\n2,1,kept\n3,1,kept\n3,,lost\n", "2026-03-02T00:00:00Z"
    )
    project.load()
    assert project.rows(columns=["id", "note"]) == [(1, "kept"), (2, "kept"), (3, "kept")]


def test_keys_that_differ_in_case_stay_apart_in_our_table(project):
    project.configure(sink=UPSERT)
    project.write("a.csv", "id,qty\nab,1\nAB,2\n")
    project.load()
    assert project.rows() == [("AB", 2), ("ab", 1)]


def test_a_row_without_its_key_is_bad(project):
    project.configure(sink=UPSERT)
    project.write("a.csv", "id,qty\n1,10\n,20\n")
    assert "line 3, column 'id'" in project.set_aside()["a.csv"]


def test_the_key_defaults_to_the_primary_key_and_other_columns_are_left_alone(project):
    project.sql("CREATE TABLE orders (id int PRIMARY KEY, qty int, remark varchar(9))")
    project.sql("INSERT INTO orders VALUES (1, 0, 'mine')")
    project.configure(sink={"mode": "upsert"})
    project.write("a.csv", "id,qty\n1,10\n2,20\n")
    project.load()
    assert project.rows() == [(1, 10, "mine"), (2, 20, None)]


def test_an_upsert_without_any_key_is_a_configuration_error(embedded):
    embedded.configure(sink={"mode": "upsert"})
    embedded.write("a.csv", "id\n1\n")
    with pytest.raises(ConfigError, match=r"sink\.key"):
        embedded.run()


def test_a_key_that_a_correction_drops_goes_back_to_the_file_before(project, any_table):
    project.configure(source={"on_overwrite": "replace"}, sink=UPSERT)
    project.write("a.csv", "id,qty\n1,10\n", "2026-03-01T00:00:00Z")
    project.write("b.csv", "id,qty\n1,20\n9,90\n3,30\n", "2026-03-02T00:00:00Z")
    project.load()
    project.write("b.csv", "id,qty\n2,20\n3,31\n", "2026-03-03T00:00:00Z")
    project.load()
    assert project.rows() == [(1, 10), (2, 20), (3, 31)]
    assert project.load() == (0, 0)


def test_a_grown_file_is_merged_again(project, any_table):
    project.configure(sink=UPSERT)
    project.write("a.csv", "qty,id\n10,1\n20,2")
    project.load()
    project.write("a.csv", "qty,id\n10,1\n20,22\n11,1\n")
    project.load()
    assert project.rows(columns=["id", "qty"]) == [(1, 11), (22, 20)]


@pytest.fixture
def snapshot(project):
    project.configure(sink={"mode": "replace"})
    for number in (1, 2, 3):
        project.write(f"{number}.csv", f"id\n{number}\n")
    assert project.load() == (3, 3)
    return project


def test_replace_follows_every_change_to_the_files(snapshot):
    assert snapshot.load() == (0, 0)
    snapshot.write("1.csv", "id\n1\n")
    assert snapshot.load() == (0, 0)
    snapshot.delete("2.csv")
    assert snapshot.load() == (2, 2)
    snapshot.write("3.csv", "id,note\n30,new\n")
    assert snapshot.load() == (2, 2)
    assert snapshot.rows() == [(1, None), (30, "new")]


@pytest.mark.parametrize("bad", ["id\n20,extra\n", "id\ntwenty\n"])
def test_one_bad_file_keeps_the_old_rows(snapshot, bad):
    snapshot.write("1.csv", "id\n10\n")
    snapshot.write("2.csv", bad)
    snapshot.write("3.csv", "id\n30\n")
    for _ in range(2):
        assert list(snapshot.set_aside()) == ["2.csv"]
    assert snapshot.rows() == [(1,), (2,), (3,)]
    snapshot.delete("2.csv")
    snapshot.load()
    assert snapshot.rows() == [(10,), (30,)]


def test_no_file_or_only_an_empty_one_keeps_the_old_rows(snapshot):
    for number in (1, 2, 3):
        snapshot.delete(f"{number}.csv")
    snapshot.load()
    snapshot.write("1.csv", "")
    snapshot.load()
    assert snapshot.rows() == [(1,), (2,), (3,)]


def test_an_older_snapshot_never_overwrites_a_newer_one(snapshot):
    snapshot.delete("3.csv")
    older = Snapshot(
        driver_for(snapshot.workspace, "orders").target.file_pipeline, RunContext("slow", utc_now())
    )
    snapshot.write("4.csv", "id\n4\n")
    snapshot.load()
    with pytest.raises(LostRace):
        older.load()
    assert snapshot.rows() == [(1,), (2,), (4,)]


def test_replace_names_the_row_that_the_database_refuses(project):
    project.sql("CREATE TABLE orders (id int CHECK (id > 0))", "INSERT INTO orders VALUES (7)")
    project.configure(sink={"mode": "replace"})
    project.write("a.csv", "id\n1\n-2\n")
    project.write("b.csv", "id\n3\n")
    assert "line 3" in project.set_aside()["a.csv"]
    assert project.rows() == [(7,)]
