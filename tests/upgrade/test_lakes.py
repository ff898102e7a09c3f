"""A release's records of a lake in a folder, with pending commits. See making/lakes.py."""

import pytest

from tests.upgrade.commands import assert_old_runs_are_listed, changes, differences, run, set_aside

ORDERS = {"first-name.parquet": [(2, "pear")], "held.parquet": [(3, "lime")], "plain.parquet": [(1, "apple")]}
COPIES = {"1.csv": [("one",)], "2.csv": [("two",)], "3.csv": [("three",)]}
EXPORT = [("1", "open"), ("2", "read"), ("4", "close")]


@pytest.fixture
def site(restored):
    return restored("lakes")


def events(site):
    """The rows of each file, in the order of the files' numbers."""
    return [rows for _, rows in sorted(site.lake_rows("lake/events").items())]


def drafts(site):
    return [each.name for each in (site.directory / "lake").glob(".*")]


def test_pending_commits_are_completed_and_nothing_is_written_again(site, release):
    assert_old_runs_are_listed(site, release / "lakes")
    published = [path for path in site.paths("lake") if "/." not in path and "/export/" not in path]
    before = {path: (site.directory / path).stat().st_mtime_ns for path in published}

    assert changes(site) == {"events": ("succeeded", 1), "export": ("succeeded", 3), "orders": ("partial", 0)}

    assert events(site) == [[(1, "open"), (2, "read")], [(4, "close")]]
    assert site.lake_rows("lake/copies") == COPIES
    assert site.lake_rows("lake/orders") == ORDERS
    assert site.lake_rows("lake/export") == {"events.csv": EXPORT}
    assert {path: (site.directory / path).stat().st_mtime_ns for path in published} == before
    assert drafts(site) == []


def test_a_file_that_a_reader_took_from_a_pending_commit_is_not_written_again(site):
    site.delete("lake/copies/2.csv")

    assert run(site, "copies") == {"copies": ("succeeded", 0)}

    assert site.lake_rows("lake/copies") == {"1.csv": [("one",)], "3.csv": [("three",)]}


def test_rows_and_files_that_came_during_the_upgrade_are_written_once(site):
    site.database.insert("events", (3, "late"), (5, "new"))
    site.rename("inbox/orders/renamed.csv", "inbox/orders/renamed-2.csv")
    site.append("inbox/orders/renamed-2.csv", "6,fig\n")
    site.rename("inbox/orders/plain.csv", "inbox/orders/plain-2.csv")
    site.write("inbox/orders/new.csv", "id,item\n7,plum\n")
    site.write("inbox/notes/4.csv", "note\nfour\n")

    run(site)
    assert changes(site) == {"export": ("succeeded", 5), "orders": ("partial", 0)}

    assert events(site) == [[(1, "open"), (2, "read")], [(4, "close")], [(3, "late"), (5, "new")]]
    assert site.lake_rows("lake/copies") == COPIES | {"4.csv": [("four",)]}
    assert site.lake_rows("lake/orders") == ORDERS | {
        "first-name.parquet": [(2, "pear"), (6, "fig")],
        "new.parquet": [(7, "plum")],
    }
    assert site.lake_rows("lake/export") == {"events.csv": sorted([*EXPORT, ("3", "late"), ("5", "new")])}


def test_files_that_were_set_aside_load_after_the_advised_cure(site):
    reasons = set_aside(site)
    assert sorted(reasons) == ["orders/bad.csv", "orders/held.csv"]
    assert "on_overwrite: replace" in reasons["orders/held.csv"]
    site.set_source_option("orders", on_overwrite="replace")
    site.write("inbox/orders/bad.csv", "id,item\n4,kiwi\n5,yam\n")

    assert run(site)["orders"] == ("succeeded", 3)

    assert site.lake_rows("lake/orders") == ORDERS | {
        "held.parquet": [(3, "lemon")],
        "bad.parquet": [(4, "kiwi"), (5, "yam")],
    }
    assert differences(site) == []
