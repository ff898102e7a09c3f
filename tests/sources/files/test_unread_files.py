"""A file that `start_from` skipped stays out when it is compressed or archived."""

import gzip

import pytest

from tests.sources.files.any_sink import csv
from tests.support.command import advised, follow

OLD, START = "2026-01-01", "2026-06-01"


def content(path, *ids):
    data = csv(*ids).encode()
    return gzip.compress(data) if path.endswith(".gz") else data


def cut_over(site, path="in/a.csv", **options):
    site.set_up(start_from=START, **options)
    site.write(path, content(path, 1), OLD)
    site.given("in/new.csv", csv(9))


def move(site, old, new, modified=None):
    site.write(new, content(new, 1), modified)
    site.delete(old)


def test_it_stays_out_through_moves_that_keep_its_modified_time(site, any_size):
    cut_over(site, path := "in/a.csv")
    for new in ("in/a.csv.gz", "in/old/a.csv.gz", "in/older/a.csv"):
        move(site, path, path := new, OLD)
        assert (site.load(), site.loaded(), site.is_sound()) == ((0, 0), [9], True)


@pytest.mark.parametrize("duplicates", [None, "load"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("in/a.csv", "in/archive/a.csv"),
        ("in/a.csv", "in/archive/a_2027-01-05.csv"),
        ("in/a.csv", "in/a.csv.gz"),
        ("in/a.csv.gz", "in/a.csv"),
    ],
)
def test_it_is_held_after_a_move_that_gives_it_a_new_time(site, any_size, old, new, duplicates):
    cut_over(site, old, duplicates=duplicates)
    move(site, old, new)
    assert f"{old}, which start_from skipped" in site.set_aside()[new]
    assert site.loaded() == [9]


@pytest.mark.parametrize(("advice", "loaded"), [("skip", [9]), ("backfill", [1, 9]), ("option", [9])])
def test_each_advice_ends_the_hold_for_good(site, advice, loaded):
    cut_over(site)
    move(site, "in/a.csv", path := "in/archive/a.csv")
    reason = site.set_aside()[path]
    if advice == "option":
        site.set_up(start_from=START, **advised(reason, "duplicates"))
    else:
        follow(site, reason, advice, PATH=path)
    assert site.load() == (0, 0)
    move(site, path, f"{path}.gz")
    assert (site.load(), site.loaded()) == ((0, 0), loaded)


def test_a_copy_is_held_until_the_skipped_file_is_deleted(site, any_size):
    cut_over(site)
    site.write("in/archive/a.csv", csv(1))
    assert "the same content as in/a.csv" in site.set_aside()["in/archive/a.csv"]
    site.delete("in/a.csv")
    assert (site.load(), site.loaded()) == ((0, 0), [9])


@pytest.mark.parametrize(
    ("old", "new", "is_deleted"),
    [
        ("in/north/a.csv", "in/south/a.csv", False),
        ("in/2026-01-01/a.csv", "in/2027-01-01/a.csv", True),
        ("in/day1.csv", "in/day12.csv", True),
    ],
)
def test_another_file_of_its_size_loads(site, old, new, is_deleted):
    cut_over(site, old)
    if is_deleted:
        site.delete(old)
    site.given(new, csv(2))
    assert site.loaded() == [2, 9]


def test_each_of_many_skipped_files_is_known(site):
    site.set_up(start_from=START)
    for number in range(70):
        site.write(f"in/{number}.csv", csv(1), OLD)
    site.given("in/new.csv", csv(9))
    for number in range(70):
        move(site, f"in/{number}.csv", f"in/archive/{number}.csv.gz", OLD)
    assert (site.load(), site.loaded()) == ((0, 0), [9])


def test_every_database_finds_it_by_name(project):
    project.configure(source={"start_from": START})
    project.write("a.csv", csv(1), OLD)
    project.load()
    move(project, "a.csv", "archive/a.csv")
    assert list(project.set_aside()) == ["archive/a.csv"]
