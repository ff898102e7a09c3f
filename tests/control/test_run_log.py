import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.common.errors import LakeloadError
from shared.common.redaction import keep_secret
from shared.control.leases import Leases
from shared.control.runs import DailyTotal, Run, RunLog, RunStatus, new_run_id
from shared.control.table_store import TableStore

TODAY = date(2026, 3, 10)


@pytest.fixture
def runs(store, clock):
    return RunLog(store, clock)


@pytest.fixture
def new_run(clock):
    def new_run(name="orders", status="succeeded", kind="pipeline", **fields):
        clock.advance(seconds=1)
        return Run(new_run_id(clock()), name, kind, "timer", RunStatus(status), clock(), **fields)

    return new_run


@given(
    st.lists(st.datetimes(datetime(1971, 1, 1), datetime(3000, 1, 1), timezones=st.just(UTC)), unique=True)
)
def test_ids_sort_newest_first(moments):
    assert sorted(moments, key=new_run_id) == sorted(moments, reverse=True)
    assert all(re.fullmatch("[0-9a-z]{18}", new_run_id(moment)) for moment in moments)


def test_a_run_comes_back_whole(runs, new_run, clock):
    end = clock() + timedelta(seconds=2.5)
    run = runs.add(new_run(finished=end, window_end=end, rows=2**40, step="s", details={"a": ["é"]}))
    assert runs.get(run.id) == run
    shown = json.loads(json.dumps(run.as_json()))
    assert (shown["status"], shown["duration_seconds"], shown["window_start"]) == ("succeeded", 1.5, None)
    assert shown["finished"] == "2026-03-10T12:00:02.500000+00:00"


def test_an_unknown_run(runs):
    assert [runs.get(id) for id in ["nope", "", "a/'b", "x" * 5000]] == [None] * 4
    with pytest.raises(LakeloadError, match="There is no run nope"):
        runs.update("nope", lambda run: run)


def test_adding_twice_counts_once(runs, new_run):
    run = runs.add(new_run(rows=5))
    assert runs.add(replace(run, rows=6)) == run
    assert runs.daily_totals(1) == [DailyTotal(TODAY, "orders", runs=1, rows=5, failures=0)]


def test_recent_runs_come_in_pages_newest_first(runs, new_run):
    a, b, c, d = (runs.add(new_run(name)) for name in ["orders", "orders/eu", "orders", "orders"])
    assert runs.recent() == [d, c, b, a]
    assert runs.recent(limit=2, before=d.id) == [c, b]
    assert runs.recent("orders", limit=2) == [d, c]
    assert runs.recent("orders", before=c.id) == [a]


@pytest.mark.parametrize("name", ["x" * 100, "x" * 300, "漢" * 100], ids=["long", "longer", "chinese"])
def test_any_name_keeps_its_runs_in_order(runs, new_run, name):
    added = [runs.add(new_run(name)) for _ in range(4)]
    assert runs.recent(name) == added[::-1]


def test_the_last_run_of_a_status_is_found_behind_many_others(runs, new_run):
    runs.add(new_run(status="partial"))
    good, running = runs.add(new_run()), runs.add(new_run(status="running"))
    failed = [runs.add(new_run(status="failed")) for _ in range(6)]
    assert runs.last("orders") == failed[-1]
    assert runs.last("orders", [RunStatus.PARTIAL, RunStatus.SUCCEEDED]) == good
    assert runs.last("orders", [RunStatus.RUNNING]) == running
    runs.update(running.id, lambda run: replace(run, status=RunStatus.CANCELLED))
    assert runs.last("orders", [RunStatus.RUNNING]) is runs.last("other") is None


def test_children_come_oldest_first_as_they_now_are(runs, new_run):
    parent = runs.add(new_run("nightly", "running", "sequence"))
    first, second = (runs.add(new_run(name, "running", parent=parent.id)) for name in "ba")
    first = runs.update(first.id, lambda run: replace(run, status=RunStatus.SUCCEEDED))
    assert runs.children(parent.id) == [first, second]
    assert runs.unfinished() == [second, parent]


def test_an_abandoned_run_reads_as_failed_until_its_worker_finishes_it(runs, new_run, clock):
    run = runs.add(new_run(status="running", rows=3, expires=clock() + timedelta(minutes=5)))
    clock.advance(minutes=5)
    error = "The run did not finish: its worker stopped"
    failed = replace(run, status=RunStatus.FAILED, finished=run.expires, error=error)
    assert (runs.get(run.id), runs.recent("orders"), runs.unfinished()) == (failed, [failed], [])
    assert runs.daily_totals(1) == [DailyTotal(TODAY, "orders", runs=1, rows=3, failures=1)]
    assert runs.update(run.id, lambda run: replace(run, status=RunStatus.SUCCEEDED)).error is None
    assert runs.daily_totals(1) == [DailyTotal(TODAY, "orders", runs=1, rows=3, failures=0)]


def test_errors_are_stored_short_and_without_secrets(runs, new_run):
    keep_secret("run-log-password")
    run = runs.add(new_run(status="failed", error="x" * 3990 + "run-log-password" + "y" * 9000))
    assert runs.get(run.id).error == "x" * 3990 + "***yyyyyy…"


def test_daily_totals_follow_changes_and_leave_out_sequences(runs, new_run, clock):
    runs.add(new_run(rows=1))
    clock.advance(days=1)
    changed = runs.add(new_run(rows=10))
    runs.add(new_run(status="timed_out", rows=20))
    runs.add(new_run("nightly", kind="sequence", rows=30))
    clock.advance(days=1)
    runs.add(new_run("items", rows=7))
    runs.add(new_run("items", "running", rows=9))
    runs.update(changed.id, lambda run: replace(run, rows=11))
    assert runs.daily_totals(2) == [
        DailyTotal(date(2026, 3, 11), "orders", runs=2, rows=31, failures=1),
        DailyTotal(date(2026, 3, 12), "items", runs=1, rows=7, failures=0),
    ]


def test_racing_workers_lose_no_update_and_no_total(runs, new_run):
    shared = runs.add(new_run("items", "running"))

    def work(run):
        runs.add(run)
        runs.update(shared.id, lambda run: replace(run, files=run.files + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [new_run(rows=1) for _ in range(20)]))
    assert runs.recent("items") == [replace(shared, files=20)]
    assert len(runs.recent("orders", limit=50)) == 20
    assert runs.daily_totals(1) == [DailyTotal(TODAY, "orders", runs=20, rows=20, failures=0)]


def test_pruning_leaves_only_new_runs_and_those_under_way(runs, store, new_run, clock):
    for _ in range(26):
        runs.add(new_run(parent="p"))
    runs.add(new_run(status="running", expires=clock()))
    waiting = runs.add(new_run(status="waiting"))
    clock.advance(days=40)
    new = runs.add(new_run())
    assert runs.prune(timedelta(days=30)) == 27
    assert runs.prune(new.started) == 0
    assert runs.recent() == runs.recent("orders") == [new, waiting]
    assert len(list(store.scan("_runs"))) == 3 + 3 + 1


def test_runs_cost_few_requests(relay, table, new_run):
    store = TableStore(relay.account, table)
    runs = RunLog(store)
    runs.add(new_run())
    relay.requests.clear()
    with Leases(store).acquire("orders", "a", timedelta(minutes=1)):
        run = runs.add(new_run(status="running"))
        runs.update(run.id, lambda run: replace(run, status=RunStatus.SUCCEEDED))
    assert len(relay.requests) == 5
    runs.add(new_run())
    assert len(relay.requests) == 5 + 2
