import threading
from datetime import UTC, datetime, timedelta

import pytest

from shared.common.errors import ConfigError
from shared.engine.units import RunContext
from shared.operations.status import status
from shared.sources.files.discovery import discover


def configure(site, mode="replace", **source):
    site.configure(source={"latest_folder": "ref/", "files": "*.csv", **source}, sink={"mode": mode})


def event(site, *paths):
    for unit in site.driver.plan_paths(paths):
        site.driver.load(unit, RunContext("event", datetime.now(UTC)))


@pytest.mark.parametrize(
    ("format", "latest", "others"),
    [
        (None, "2021-06-04", ["2021-06-01", "2021-06-02", "archive", "2021-06-09_old", "2021-13-01"]),
        (None, "2021-6-10", ["2021-6-9", "20210608", "2021.06.07", "2021-06"]),
        (None, "dt=2021-06-04T10-30", ["dt=2021-06-04T09-59-59", "2021-06-04"]),
        (None, "2021/10/2", ["2021/9/30", "2020/12/31", "2022/notes", "2021/11/31", "2021-10-01"]),
        (None, "year=2021/month=10/day=02", ["year=2021/month=09/day=30"]),
        ("%d-%m-%Y", "01-07-2021", ["30-06-2021", "31-12-2020", "2022-01-01"]),
        ("%d/%m/%Y", "01/01/2022", ["31/12/2021"]),
        ("%Y/%b", "2021/Oct", ["2021/Sep", "2021/Apr"]),
        ("export (%y%m%d)", "export (210701)", ["export (210630)", "export"]),
    ],
)
def test_the_greatest_date_wins(local, format, latest, others):
    for folder in [latest, *others]:
        local.write(f"ref/{folder}/a.csv", "id\n1\n")
    configure(local, **({"folder_format": format} if format else {}))
    assert [file.path for file in discover(local.workspace, "orders").files()] == [f"ref/{latest}/a.csv"]


def test_only_the_latest_folder_is_listed_and_loaded(site, listed):
    for day in (4, 1, 2):
        site.write(f"ref/2021/06/0{day}/a.csv", f"id\n{day}\n")
    configure(site)
    prefixes = listed(site)
    assert (site.load(), site.load(), site.rows()) == ((1, 1), (0, 0), [(4,)])
    assert set(prefixes) == {"ref/2021/06/04/"}
    site.write("ref/2021/06/10/a.csv", "id\n10\n")
    assert (site.load(), site.rows()) == ((1, 1), [(10,)])


def test_day_and_month_are_never_guessed(local):
    local.write("ref/03-04-2021/a.csv", "id\n1\n")
    configure(local)
    assert "Set folder_format to the way that '03-04-2021' is spelt" in local.run().error


@pytest.mark.parametrize("mode", ["replace", "append"])
def test_a_triggered_run_waits_for_the_marker(site, mode):
    site.write("ref/2021-06-02/a.csv", "id\n1\n")
    configure(site, mode, marker="done.csv")
    rest = {"b.csv": "id\n2\n", "done.csv": "id\n99\n"}
    threading.Timer(0.3, lambda: [site.write(f"ref/2021-06-02/{n}", rest[n]) for n in rest]).start()
    assert (site.triggered().status, site.rows()) == ("succeeded", [(1,), (2,)])


def test_an_unfinished_folder_fails_the_run_and_no_older_one_stands_in(local):
    local.write("ref/2021-06-01/a.csv", "id\n1\n")
    local.write("ref/2021-06-01/_SUCCESS", "")
    local.write("ref/2021-06-02/a.csv", "id\n2\n")
    configure(local, marker="_SUCCESS", wait_for="50ms")
    assert "ref/2021-06-02/, has no _SUCCESS" in local.triggered().error
    assert local.table() is None
    assert (local.load(), local.rows()) == ((1, 1), [(2,)])


def test_a_triggered_run_takes_what_arrives_during_the_quiet_period(local, monkeypatch):
    local.write("ref/2021-06-02/0.csv", "id\n0\n", modified="2020-01-01")
    configure(local, "append", quiet_for="1h", wait_for="2h")
    arrivals = [2, 1]

    def meanwhile(seconds):
        if arrivals:
            local.write(f"ref/2021-06-02/{arrivals[-1]}.csv", f"id\n{arrivals.pop()}\n", "2020-01-01")

    monkeypatch.setattr("shared.sources.files.latest_folder.time.sleep", meanwhile)
    assert (local.triggered().status, local.rows()) == ("succeeded", [(0,), (1,), (2,)])


def test_a_fresh_file_is_not_taken_before_the_quiet_period_ends(local):
    local.write("ref/2021-06-02/a.csv", "id\n1\n")
    configure(local, quiet_for="300ms")
    run = local.triggered()
    written = datetime.fromtimestamp((local.inbox / "ref/2021-06-02/a.csv").stat().st_mtime, UTC)
    assert (run.rows, (run.finished - written).total_seconds() >= 0.3) == (1, True)


@pytest.mark.parametrize("mode", ["replace", "append"])
def test_events_load_the_latest_folder_once_its_marker_is_there(local, mode):
    configure(local, mode, marker="_SUCCESS")
    for path in ("2021-06-01/a.csv", "2021-06-02/a.csv", "2021-06-01/_SUCCESS"):
        local.write(f"ref/{path}", f"id\n{path[9]}\n")
        event(local, f"ref/{path}") if path != "2021-06-01/a.csv" else None
    assert local.table() is None
    local.write("ref/2021-06-02/_SUCCESS", "")
    event(local, "ref/2021-06-02/_SUCCESS")
    assert local.rows() == [(2,)]


def test_a_bad_file_stops_being_a_problem_when_a_newer_folder_comes(local):
    configure(local)
    local.write("ref/2021-06-01/a.csv", "id,name\n1,a\n2,b,c\n")
    assert list(local.set_aside()) == ["ref/2021-06-01/a.csv"]
    local.write("ref/2021-06-02/a.csv", "id\n2\n")
    assert (local.load(), local.rows()) == ((1, 1), [(2,)])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"marker": "_SUCCESS"}, "marker applies to latest_folder only"),
        ({"latest_folder": "ref/*/"}, "plain name of the folder"),
        ({"latest_folder": "ref", "folder_format": "%d-%m"}, "needs the year"),
        ({"latest_folder": "ref", "folder_format": "yyyy-MM-dd"}, "write it as in %Y/%m/%d"),
        ({"files": "{day}/*.csv"}, "{day} is not known here"),
    ],
)
def test_options_that_cannot_work_are_refused(local, source, message):
    with pytest.raises(ConfigError, match=message):
        local.configure(source=source)


@pytest.mark.parametrize("future", ["2072-01-05", "2072/01/05"])
def test_a_folder_dated_well_in_the_future_is_reported_and_not_taken(local, future):
    local.write(f"ref/{future}/a.csv", "id\n2072\n")
    configure(local)
    assert list(local.set_aside()) == [f"ref/{future}/"]
    local.write(f"ref/{datetime.now(UTC) + timedelta(days=3):%Y-%m-%d}/a.csv", "id\n1\n")
    assert (list(local.set_aside()), local.rows()) == ([f"ref/{future}/"], [(1,)])
    assert status(local.workspace).pipelines[0].health == "set_aside"
    local.rename(f"ref/{future}", "ref/2021-01-05")
    assert (local.load(), status(local.workspace).pipelines[0].health) == ((0, 0), "ok")
