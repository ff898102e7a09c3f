"""Files and rows that cannot be loaded."""

import pytest

CHECKED = "CREATE TABLE orders (id int PRIMARY KEY, qty int NOT NULL CHECK (qty < 100))"
MIXED = "id,qty\n1,10\n2,many\n3,30,extra\n4,400\n\n5,\n6,60\n"
REJECTS = ["path", "line_number", "column_name", "raw_text"]


def test_one_bad_file_is_set_aside_whole_and_the_others_load(project):
    project.write("a.csv", "id,qty\n1,10\n")
    project.write("b.csv", "id,qty\n2,20\n3,30,extra\n")
    project.write("c.csv", "id,qty\n4,40\n")
    assert project.set_aside()["b.csv"].startswith("line 3")
    assert project.rows() == [(1, 10), (4, 40)]


def test_a_file_stays_set_aside_until_it_is_mended_or_deleted(project):
    project.write("a.csv", 'id,qty\n1,"10\n')
    project.write("b.csv", "id,qty\n2\n")
    for _ in range(2):
        assert list(project.set_aside()) == ["a.csv", "b.csv"]
    assert len(project.rows("lakeload_history", ["path"])) == 2
    project.write("a.csv", "id,qty\n1,10\n")
    project.delete("b.csv")
    assert project.load() == (1, 1)


def test_a_row_that_the_database_refuses_names_its_file_and_line(project):
    project.sql(CHECKED)
    for number in range(5):
        project.write(f"{number}.csv", f"id,qty\n{number},1\n{number + 10},{400 if number == 3 else 1}\n")
    reasons = project.set_aside()
    assert list(reasons) == ["3.csv"] and reasons["3.csv"].startswith("line 3")
    assert [id for id, _ in project.rows()] == [0, 1, 2, 4, 10, 11, 12, 14]


@pytest.mark.parametrize("mode", ["append", "upsert", "replace"])
def test_skip_loads_the_good_rows_and_keeps_the_bad_ones(project, mode):
    project.sql(CHECKED)
    project.configure(source={"bad_rows": "skip"}, sink={"mode": mode})
    project.write("a.csv", MIXED)
    run = project.run()
    assert (run.status, run.rows, run.bad_rows) == ("succeeded", 2, 4)
    assert project.rows() == [(1, 10), (6, 60)]
    assert [row[:3] for row in project.rows("lakeload_rejects", REJECTS)] == [
        ("a.csv", 3, "qty"),
        ("a.csv", 4, None),
        ("a.csv", 5, None),
        ("a.csv", 7, "qty"),
    ]
    assert [row[3] for row in project.rows("lakeload_rejects", REJECTS)][:3] == [
        "many",
        "3,30,extra",
        "4,400",
    ]


def test_past_the_limit_nothing_of_the_file_is_kept(project):
    project.sql(CHECKED)
    project.configure(source={"bad_rows": "skip", "max_bad_rows": 3})
    project.write("a.csv", MIXED)
    assert "max_bad_rows" in project.set_aside()["a.csv"]
    assert project.rows() == project.rows("lakeload_rejects", REJECTS) == []


def test_a_correction_takes_the_files_rejects_away(project):
    project.configure(source={"bad_rows": "skip", "on_overwrite": "replace"})
    project.write("a.csv", "id,qty\n1,10\n2\n")
    project.load()
    project.write("a.csv", "id,qty\n1,10\n2,20\n")
    project.load()
    assert project.rows() == [(1, 10), (2, 20)]
    assert project.rows("lakeload_rejects", REJECTS) == []


@pytest.mark.parametrize("mode", ["append", "replace"])
@pytest.mark.parametrize("rows", ["1,many\n2,lots\n", "1,400\n", "1,2,3\n2,3,4\n"])
def test_a_file_with_no_good_row_is_set_aside_though_bad_rows_are_skipped(embedded, mode, rows):
    embedded.sql(CHECKED)
    embedded.configure(source={"bad_rows": "skip"}, sink={"mode": mode})
    embedded.write("a.csv", "id,qty\n" + rows)
    assert embedded.set_aside()["a.csv"].startswith("every row is bad")
    assert embedded.rows() == embedded.rows("lakeload_rejects", REJECTS) == []


def test_a_loaded_file_that_grows_by_a_bad_row_is_not_set_aside(embedded):
    embedded.configure(source={"bad_rows": "skip"})
    embedded.write("a.csv", "id,qty\n1,10\n")
    embedded.load()
    embedded.write("a.csv", "id,qty\n1,10\n2,many\n")
    embedded.load()
    assert embedded.rows("lakeload_rejects", REJECTS) == [("a.csv", 3, "qty", "many")]
