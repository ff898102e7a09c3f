"""Files that change, grow or move after they were loaded."""

import pytest

from shared.control.clock import utc_now
from shared.engine.drivers import driver_for
from shared.engine.runner import plan
from shared.engine.units import RunContext

USERS_TABLE = "CREATE TABLE orders (id int, qty int)"
USERS_TABLE_WITH_PATH = "CREATE TABLE orders (id int, qty int, source varchar(200))"


@pytest.fixture(params=["small", "streaming"])
def any_size(request, monkeypatch):
    if request.param == "streaming":
        monkeypatch.setattr("shared.sources.files.contents.SMALL_FILE", 0)


def overwrite(project, **source):
    project.configure(source=source)
    project.write("a.csv", "id,qty\n1,10\n2,20\n")
    project.write("b.csv", "id,qty\n3,30\n")
    project.load()
    project.write("a.csv", "id,qty\n1,10\n2,21\n")


def test_replace_swaps_the_rows_of_that_file(project, any_size):
    overwrite(project, on_overwrite="replace")
    assert project.load() == (1, 2)
    assert project.rows() == [(1, 10), (2, 21), (3, 30)]


def test_append_adds_them(project):
    overwrite(project, on_overwrite="append")
    project.load()
    assert project.rows() == [(1, 10), (1, 10), (2, 20), (2, 21), (3, 30)]


def test_with_neither_the_file_is_held_until_one_is_set(project):
    overwrite(project)
    reason = project.set_aside()["a.csv"]
    assert "on_overwrite: replace" in reason and "on_overwrite: append" in reason
    assert project.rows() == [(1, 10), (2, 20), (3, 30)]
    project.configure(source={"on_overwrite": "replace"})
    project.load()
    assert project.rows() == [(1, 10), (2, 21), (3, 30)]


def test_content_that_returns_to_an_earlier_version_ends_as_that_version(project):
    overwrite(project, on_overwrite="replace")
    project.load()
    project.write("a.csv", "id,qty\n1,10\n2,20\n")
    project.load()
    assert project.rows() == [(1, 10), (2, 20), (3, 30)]


def test_a_bad_correction_keeps_the_old_rows(project, any_size):
    overwrite(project, on_overwrite="replace")
    project.write("a.csv", "id,qty\n1,10\n2,many\n")
    assert list(project.set_aside()) == ["a.csv"]
    assert project.rows() == [(1, 10), (2, 20), (3, 30)]


def test_in_a_users_table_the_path_column_finds_the_rows_exactly(project):
    project.sql(USERS_TABLE_WITH_PATH)
    project.configure(source={"on_overwrite": "replace"}, extra_columns={"source": "{path}"})
    project.write("a.csv", "id,qty\n1,10\n")
    project.write("A.csv", "id,qty\n2,20\n")
    project.load()
    project.write("a.csv", "id,qty\n1,11\n")
    project.load()
    assert project.rows() == [(1, 11, "a.csv"), (2, 20, "A.csv")]


def test_rows_of_another_file_with_the_same_path_are_not_deleted(project):
    project.sql(USERS_TABLE_WITH_PATH, "INSERT INTO orders VALUES (9, 90, 'a.csv')")
    project.configure(source={"on_overwrite": "replace"}, extra_columns={"source": "{path}"})
    project.write("a.csv", "id,qty\n1,10\n")
    project.beside_other_rows()
    project.load()
    project.write("a.csv", "id,qty\n1,11\n")
    assert "rows of another file" in project.set_aside()["a.csv"]
    assert project.rows() == [(1, 10, "a.csv"), (9, 90, "a.csv")]


def test_in_a_users_table_without_a_path_column_the_file_is_held(project):
    project.sql(USERS_TABLE)
    overwrite(project, on_overwrite="replace")
    assert "{path}" in project.set_aside()["a.csv"]
    assert project.rows() == [(1, 10), (2, 20), (3, 30)]


@pytest.mark.parametrize("source", [{}, {"on_overwrite": "append"}])
def test_the_same_bytes_load_nothing(project, any_size, source):
    project.configure(source=source)
    project.write("a.csv", "id\n1\n")
    project.load()
    project.write("a.csv", "")
    project.run()
    project.write("a.csv", "id\n1\n")
    assert project.load() == (0, 0)
    assert project.rows() == [(1,)]


@pytest.mark.parametrize(
    "seen", ["", "id,q", "id,qty\n", "id,qty\n1,10", "id,qty\n1,10\n", "id,qty\n1,10\n2,2"]
)
def test_a_file_seen_half_way_ends_as_its_final_content(project, any_size, seen):
    project.write("a.csv", seen)
    project.load()
    project.write("a.csv", "id,qty\n1,10\n2,20\n3,30\n")
    project.load()
    assert project.rows() == [(1, 10), (2, 20), (3, 30)]


def test_a_users_table_gets_the_tail_of_a_grown_file(project, any_size):
    project.sql(USERS_TABLE)
    content = "id,qty\n"
    for line in ["1,10\n", "2,20\n", "3,30\n"]:
        content += line
        project.write("a.csv", content)
        assert project.load() == (1, 1)
    assert project.rows() == [(1, 10), (2, 20), (3, 30)]
    project.write("a.csv", content + "4,many\n")
    assert "line 5" in project.set_aside()["a.csv"]


def test_a_users_table_holds_a_file_that_grew_from_part_of_a_record(project):
    project.sql(USERS_TABLE)
    project.write("a.csv", "id,qty\n1,1")
    project.load()
    project.write("a.csv", "id,qty\n1,10\n")
    assert "part of a record" in project.set_aside()["a.csv"]
    assert project.rows() == [(1, 1)]


def test_a_file_replaced_or_deleted_after_the_listing_loads_whole_or_not_at_all(project, any_size):
    project.write("a.csv", "id\n1\n2\n")
    project.write("b.csv", "id\n3\n")
    run = RunContext("planned", utc_now())
    units = plan(project.workspace, "orders", run)
    project.write("a.csv", "id\n7\n8\n9\n")
    project.delete("b.csv")
    for unit in units:
        driver_for(project.workspace, "orders").load(unit, run)
    assert project.rows() == [(7,), (8,), (9,)]
    assert project.load() == (0, 0)


def test_a_rename_loads_nothing_and_the_rows_follow_the_file(project, any_size):
    project.configure(source={"on_overwrite": "replace"})
    project.write("a.csv", "id\n1\n")
    project.load()
    for old, new in [("a.csv", "archive/a.csv"), ("archive/a.csv", "archive/old.csv")]:
        project.rename(old, new)
        assert project.load() == (0, 0)
    project.write("archive/old.csv", "id\n2\n")
    project.load()
    assert project.rows() == [(2,)]


@pytest.mark.parametrize("source", [{}, {"on_overwrite": "replace"}, {"on_overwrite": "append"}])
@pytest.mark.parametrize("max_files", [1, 10])
def test_a_rotated_log_and_its_successor_each_load_once(project, source, max_files):
    project.configure(source={**source, "max_files": max_files}, max_parallel=1)
    project.write("log.csv", "id\n1\n", "2026-03-02T00:00:00Z")
    project.load()
    project.rename("log.csv", "log-1.csv")
    project.write("log.csv", "id\n2\n", "2026-03-01T00:00:00Z")
    project.run()
    project.load()
    assert project.rows() == [(1,), (2,)]
