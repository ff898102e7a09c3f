"""Renames that no run sees by themselves: with a change to the file, or in the middle of its load."""

import pytest

from shared.sinks.table.files.load import UnitLoad
from tests.sources.files.events import on_event
from tests.support.command import lakeload
from tests.support.project import Project

ON_OVERWRITE = [{}, {"on_overwrite": "replace"}, {"on_overwrite": "append"}]


def grow(project, path, text):
    with (project.inbox / path).open("a") as file:
        file.write(text)


@pytest.mark.parametrize("source", ON_OVERWRITE)
@pytest.mark.parametrize("seen", ["id\n1\n", "id\n1\n2"])
def test_a_log_that_grows_and_is_rotated_between_runs_loads_once(project, source, seen):
    project.configure(source=source)
    project.write("log.csv", seen)
    project.load()
    grow(project, "log.csv", "id\n1\n22\n".removeprefix(seen))
    project.rename("log.csv", "log-1.csv")
    project.write("log.csv", "id\n3\n")
    project.load()
    assert project.rows() == [(1,), (3,), (22,)]
    assert project.load() == (0, 0)


def test_a_file_that_is_renamed_and_edited_between_runs_is_other_content(embedded):
    embedded.write("a.csv", "id\n1\n2\n")
    embedded.load()
    embedded.rename("a.csv", "b.csv")
    embedded.write("b.csv", "id\n3\n4\n")
    assert (embedded.load(), embedded.rows()) == ((1, 2), [(1,), (2,), (3,), (4,)])


def rotate(project, path, to, successor):
    """An event loads the successor before any run has seen the rename."""
    project.rename(path, to)
    project.write(path, successor)
    on_event(project, path)


@pytest.fixture
def appending(embedded):
    embedded.configure(source={"on_overwrite": "append"})
    embedded.write("log.csv", "id\n1\n")
    embedded.load()
    return embedded


@pytest.mark.parametrize(("tail", "gained"), [("", []), ("4\n", [(4,)])])
def test_a_rotated_log_whose_successor_was_appended_first_loads_once(project, tail, gained):
    project.configure(source={"on_overwrite": "append"})
    project.write("log.csv", "id\n1\n")
    project.load()
    grow(project, "log.csv", "2\n")
    project.load()
    grow(project, "log.csv", tail)
    rotate(project, "log.csv", "log-1.csv", "id\n3\n")
    project.load()
    assert project.rows() == [(1,), (2,), (3,), *gained]
    assert lakeload("verify", "--deep", project=project).code == 0


def test_a_backfill_of_a_rotated_log_takes_the_place_of_its_rows(appending):
    rotate(appending, "log.csv", "log-1.csv", "id\n2\n")
    appending.load()
    assert lakeload("backfill", "orders", "--path", "log-1.csv", "--yes", project=appending).code == 0
    assert appending.rows() == [(1,), (2,)]
    rotate(appending, "log-1.csv", "log-2.csv", "id\n3\n")
    appending.load()
    assert appending.rows() == [(1,), (2,), (3,)]


def test_a_rotated_log_that_is_put_back_is_held(appending):
    rotate(appending, "log.csv", "log.away", "id\n2\n")
    appending.rename("log.away", "log.csv")
    assert "content that it had before" in appending.set_aside()["log.csv"]
    assert appending.rows() == [(1,), (2,)]


@pytest.mark.parametrize("has_successor", [False, True])
def test_a_file_that_is_forgotten_between_two_renames_loads_again(appending, has_successor):
    if has_successor:
        rotate(appending, "log.csv", "b.csv", "id\n")
    else:
        appending.rename("log.csv", "b.csv")
    appending.load()
    appending.sql("DELETE FROM orders")
    assert lakeload("state", "orders", "--forget", "b.csv", "--yes", project=appending).code == 0
    appending.rename("b.csv", "c.csv")
    appending.load()
    assert appending.rows() == [(1,)]


@pytest.mark.parametrize("sink", [{}, {"mode": "upsert", "key": "id"}])
@pytest.mark.parametrize("events", [[], [0, 1, 2], [2, 1, 0], [1]])
def test_the_last_of_a_fixed_number_of_logs_is_renamed_over_and_nothing_is_held(embedded, sink, events):
    embedded.configure(sink=sink)
    for id in range(5):
        for number in reversed(range(min(id, 2))):
            embedded.rename(f"log-{number}.csv", f"log-{number + 1}.csv")
        embedded.write("log-0.csv", f"id\n{id}\n")
        for number in events:
            on_event(embedded, f"log-{number}.csv")
        embedded.load()
        assert embedded.rows() == [(each,) for each in range(id + 1)]
    assert lakeload("verify", "--deep", project=embedded).code == 0


@pytest.mark.parametrize("step", [(UnitLoad, "_by_content"), (UnitLoad, "_commit")], ids=lambda s: s[1])
@pytest.mark.parametrize("rotated_before", [False, True])
def test_a_file_that_is_renamed_and_loaded_under_a_slow_worker_loads_once(
    project, monkeypatch, step, rotated_before
):
    project.configure(source={"on_overwrite": "replace"})
    project.write("first.csv", "id\n1\n")
    project.load()
    if rotated_before:
        project.write("log.csv", "id\n2\n")
        project.load()
        project.rename("log.csv", "a.csv")
        project.write("log.csv", "id\n")
        on_event(project, "log.csv")
    else:
        project.write("a.csv", "id\n2\n")
    original = getattr(*step)

    def overtaken(*arguments, **options):
        monkeypatch.undo()
        project.rename("a.csv", "b.csv")
        on_event(project, "b.csv")
        return original(*arguments, **options)

    monkeypatch.setattr(*step, overtaken)
    on_event(project, "a.csv")
    assert project.rows() == [(1,), (2,)]


@pytest.mark.parametrize("back", ["b.csv", "renamed.csv"])
def test_a_key_goes_back_to_a_file_that_was_away_when_a_correction_gave_it_up(embedded, back):
    embedded.configure(source={"on_overwrite": "replace"}, sink={"mode": "upsert", "key": "id"})
    for day, name in enumerate("abc", 1):
        embedded.write(f"{name}.csv", f"id,n\n6,{day}\n", f"2026-01-0{day}")
    embedded.load()
    embedded.rename("b.csv", "b.away")
    embedded.write("c.csv", "id,n\n7,3\n")
    embedded.load()
    embedded.rename("b.away", back)
    embedded.load()
    assert embedded.rows() == [(6, 2), (7, 3)]


def renamed_over(project, old, new, **source):
    project.configure(source=source)
    project.write("a.csv", old)
    project.load()
    project.write("b.csv", new)
    project.load()
    project.rename("b.csv", "a.csv")


@pytest.mark.parametrize("new", ["id\n3", "id\n3\n1"])
@pytest.mark.parametrize("on_overwrite", [None, "append", "replace"])
def test_only_on_overwrite_decides_whether_a_file_that_is_renamed_over_keeps_its_rows(
    embedded, new, on_overwrite
):
    renamed_over(embedded, "id\n1", new, on_overwrite=on_overwrite)
    embedded.load()
    kept = [] if on_overwrite == "replace" else [(1,)]
    assert embedded.rows() == sorted([*kept, *((int(id),) for id in new.split()[1:])])


@pytest.mark.parametrize("command", [["backfill", "orders", "--path"], ["state", "orders", "--forget"]])
def test_a_file_is_loaded_again_under_the_name_that_it_has_just_taken(embedded, command):
    renamed_over(embedded, "id\n1\n", "id\n2\n")
    embedded.sql("DELETE FROM orders")
    assert lakeload(*command, "a.csv", "--yes", project=embedded).code == 0
    embedded.load()
    assert embedded.rows() == [(2,)]


def test_a_rename_over_rows_that_the_database_will_not_delete_sets_only_that_file_aside(
    tmp_path, postgres_url
):
    with Project(tmp_path, postgres_url) as project:
        renamed_over(project, "id\n1\n", "id\n2\n", on_overwrite="replace")
        project.sql(
            "ALTER TABLE orders ADD UNIQUE (id)",
            "CREATE TABLE lines (id bigint REFERENCES orders (id))",
            "INSERT INTO lines VALUES (1)",
        )
        project.write("c.csv", "id\n3\n")
        assert (list(project.set_aside()), project.rows()) == (["a.csv"], [(1,), (2,), (3,)])


@pytest.mark.parametrize("source", ON_OVERWRITE)
def test_logs_that_start_from_left_out_stay_out_as_they_shift_along(embedded, source):
    embedded.configure(source=source | {"start_from": "2026-06-01"})
    embedded.write("1.csv", "id\n1\n", "2026-01-01")
    embedded.write("0.csv", "id\n22\n", "2026-01-02")
    embedded.load()
    embedded.rename("1.csv", "2.csv")
    embedded.rename("0.csv", "1.csv")
    on_event(embedded, "1.csv")
    assert embedded.load() == (0, 0)
