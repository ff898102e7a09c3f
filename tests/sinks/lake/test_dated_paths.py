from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from shared.sources.files.dated_paths import any_date, folders_between
from shared.storage.patterns import Pattern

SOURCE = {"files": "orders/{date:%Y/%m/%d}/*.{csv,txt}"}


def today():
    return f"orders/{datetime.now(UTC):%Y/%m/%d}"


@pytest.mark.parametrize(
    ("files", "path", "matches"),
    [
        (SOURCE["files"], "orders/2026/01/31/a.txt", True),
        (SOURCE["files"], "orders/2026/1/5/a.csv", True),
        (SOURCE["files"], "orders/temp/ab/cd/a.csv", False),
        ("{date}/*.csv", "2026-01-31/a.csv", True),
        ("y={date:%Y}/o_{date:%Y%m%d}*.csv", "y=2026/o_20260131_2.csv", True),
        ("y={date:%Y}/o_{date:%Y%m%d}*.csv", "y=2026/o_template.csv", False),
        ("{date,time}/*.csv", "time/a.csv", True),
    ],
)
def test_a_date_stands_for_any_date(files, path, matches):
    assert Pattern(any_date(files)).matches(path) is matches


def test_recent_folders_are_those_of_the_pipelines_time_zone():
    now = datetime(2026, 11, 20, 20, tzinfo=UTC)
    folders = folders_between("o/{date:%m/%d/%H}/*.csv", now, now, ZoneInfo("Australia/Sydney"))
    assert folders == ("o/11/19/", "o/11/20/", "o/11/21/", "o/11/22/")


def test_a_triggered_run_lists_recent_folders_and_still_finds_a_late_file(site, listed, monkeypatch):
    site.configure(source=SOURCE)
    site.write("orders/2020/01/01/a.csv", "id\n1\n")
    assert site.triggered().rows == 1
    site.write("orders/2020/01/01/late.csv", "id\n2\n")
    site.write(f"{today()}/a.csv", "id\n3\n")
    prefixes = listed(site)
    assert (site.triggered().rows, site.rows()) == (1, [(1,), (3,)])
    assert f"{today()}/" in prefixes and {prefix.count("/") for prefix in prefixes} == {4}
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    monkeypatch.setattr("shared.sources.files.dated_paths.utc_now", lambda: tomorrow)
    assert (site.triggered(until=tomorrow).rows, site.rows()) == (1, [(1,), (2,), (3,)])


def test_a_run_by_hand_and_a_snapshot_list_every_folder(local):
    local.configure(source=SOURCE)
    local.write(f"{today()}/a.csv", "id\n1\n")
    local.triggered()
    local.write("orders/2020/01/01/late.csv", "id\n2\n")
    assert local.load() == (1, 1)
    local.configure(source=SOURCE, sink={"table": "whole", "mode": "replace"})
    local.triggered()
    local.write("orders/2020/01/02/late.csv", "id\n3\n")
    assert (local.triggered().rows, local.rows("whole")) == (3, [(1,), (2,), (3,)])


def test_a_full_listing_counts_only_if_its_run_ends(local, monkeypatch):
    local.configure(source=SOURCE)
    for day in (1, 2):
        local.write(f"orders/2020/01/0{day}/a.csv", f"id\n{day}\n")
    local.configure(source={**SOURCE, "max_files": 1}, max_parallel=1)
    load = local.driver.load
    with monkeypatch.context() as patch:
        patch.setattr(
            local.driver, "load", lambda unit, run: 1 / 0 if "/02/" in unit.description else load(unit, run)
        )
        assert local.triggered().status == "failed"
    assert (local.triggered().rows, local.rows()) == (1, [(1,), (2,)])


def test_a_corrected_file_in_an_old_folder_loads_at_once(local):
    local.configure(source=SOURCE)
    local.write("orders/2020/01/01/a.csv", "id,name\n1,a\n2,b,c\n")
    assert local.triggered().status == "partial"
    local.write("orders/2020/01/01/a.csv", "id,name\n1,a\n")
    assert (local.triggered().status, local.rows()) == ("succeeded", [(1, "a")])
