from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from shared.control.clock import utc_now
from shared.control.pauses import Pauses
from shared.engine.workspace import Workspace
from shared.triggers.queues import RUNS
from shared.triggers.start import start
from tests.support.host import Host
from tests.support.instances import eventually
from tests.support.relay import Relay
from tests.support.worker import WorkerError

HOURLY = "0 * * * *"
SECOND, MINUTE, HOUR = timedelta(seconds=1), timedelta(minutes=1), timedelta(hours=1)


def test_the_timer_loads_from_azurite_into_postgresql(app):
    app.write("a.csv", "id,zip\n1,08123\n")
    app.deploy(schedule="* * * * * *")
    app.tick()
    app.drain()
    assert app.rows() == [(1, "08123")]
    assert app.outcomes() == [("schedule", "succeeded", 1)]


def test_a_window_ends_at_its_trigger_time_and_the_next_begins_there(app, hour):
    app.deploy(schedule=HOURLY)
    past = hour - 3 * HOUR
    app.write("a.csv", "id\n1\n")
    app.tick(past + 5 * SECOND)
    app.drain()
    assert app.ids() == []
    app.tick(hour + 5 * SECOND)
    app.drain()
    assert app.ids() == [1]
    assert [(run.window_start, run.window_end) for run in app.runs()] == [(None, past), (past, hour)]


def test_nothing_starts_between_firings(app, hour):
    app.deploy(schedule=HOURLY)
    app.tick(hour - 10 * MINUTE)
    app.tick(hour - SECOND)
    assert app.runs() == []


def test_one_run_catches_up_after_downtime(app, hour):
    app.deploy(schedule=HOURLY)
    app.tick(hour - MINUTE)
    app.write("a.csv", "id\n1\n")
    for minute in (20, 21):
        app.tick(hour + 50 * HOUR + minute * MINUTE)
        app.drain()
    assert [(run.status, run.window_end) for run in app.runs()] == [("succeeded", hour + 50 * HOUR)]
    assert app.ids() == [1]


def test_a_changed_schedule_owes_nothing_for_the_past(app, hour):
    app.deploy(schedule="0 0 29 2 *")
    app.tick(hour - 30 * MINUTE)
    app.redeploy(schedule=HOURLY)
    app.tick(hour + 30 * MINUTE)
    assert app.runs() == []


def test_overlapping_ticks_start_one_run(app, hour):
    app.write("a.csv", "id\n1\n")
    app.deploy(schedule=HOURLY)
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(app.tick, [hour + n * SECOND for n in range(6)]))
    app.drain()
    assert app.outcomes() == [("schedule", "succeeded", 1)]


def test_a_firing_is_skipped_while_a_run_is_under_way(app, hour):
    app.write("a.csv", "id\n1\n")
    app.deploy(schedule=HOURLY)
    app.tick(hour)
    app.tick(hour + HOUR)
    app.drain()
    first, second = app.runs()
    assert (first.status, second.status, second.details["under_way"]) == ("succeeded", "skipped", first.id)
    assert app.ids() == [1]


def test_a_paused_pipeline_catches_up_when_resumed(app, hour):
    app.write("a.csv", "id\n1\n")
    app.deploy(schedule=HOURLY)
    app.tick(hour - MINUTE)
    Pauses(app.workspace.store).pause("orders")
    app.tick(hour)
    app.tick(hour + HOUR)
    assert app.runs() == []
    Pauses(app.workspace.store).resume("orders")
    app.tick(hour + HOUR + 7 * MINUTE)
    app.drain()
    assert app.outcomes() == [("schedule", "succeeded", 1)]


def test_a_run_whose_message_is_lost_is_sent_again(app, hour):
    app.write("a.csv", "id\n1\n")
    app.deploy(schedule=HOURLY)
    app.tick(hour)
    app.host.queue(RUNS).clear_messages()
    app.tick(utc_now() + 3 * MINUTE)
    app.drain()
    assert app.outcomes() == [("schedule", "succeeded", 1)]


def test_a_failing_pipeline_holds_up_no_other(app, hour):
    app.write("a.csv", "id\n1\n")
    app.connections["gone"] = {"storage": "${LAKE}", "container": "no-such-container"}
    sink = {"connection": "warehouse", "table": "orders"}
    app.write_config(
        pipelines={
            name: {"source": {"connection": name, "files": "*.csv"}, "sink": sink, "schedule": HOURLY}
            for name in ("gone", "lake")
        }
    )
    app.deploy()
    app.tick(hour)
    app.drain()
    assert app.outcomes("lake") == [("schedule", "succeeded", 1)]
    assert app.outcomes("gone") == [("schedule", "failed", 0)]


def test_a_pipeline_that_has_not_succeeded_in_time_is_reported(app, hour, logged):
    app.deploy(schedule=HOURLY)
    for minutes, stale in ((-1, False), (20, False), (31, True)):
        app.tick(hour + minutes * MINUTE)
        assert any("LAKELOAD_PIPELINE_STALE" in line for line in logged()) is stale


def test_a_wrong_configuration_is_named_by_each_tick(app):
    app.deploy(schedule=HOURLY)
    app.config_path.write_text(app.config_path.read_text().replace("schedule", "shedule"))
    with Host(app.host.settings) as host, pytest.raises(WorkerError, match="shedule"):
        host.worker.timer("tick")


def test_a_run_whose_message_could_not_be_sent_is_sent_by_the_next_tick(app, azurite):
    app.write("a.csv", "id\n1\n")
    app.deploy()
    with Relay(azurite, "queue") as relay:
        relay.down = True
        cut_off = Workspace(
            app.workspace.config,
            app.directory,
            app.settings | {"AzureWebJobsStorage": relay.connection_string},
        )
        assert start(cut_off, "orders", "http").status == "queued"
    app.tick()
    app.drain()
    assert app.outcomes() == [("http", "succeeded", 1)]


def test_a_tick_that_is_slow_to_begin_a_run_that_has_ended_holds_up_no_other(app, hour):
    app.deploy(schedule=HOURLY)
    app.tick(hour)
    app.drain()
    [ended] = app.runs()
    assert start(app.workspace, "orders", "schedule", run_id=ended.id, is_repeat=False) == ended
    app.tick(hour + HOUR)
    app.drain()
    assert [run.status for run in app.runs()] == ["succeeded", "succeeded"]


def test_a_small_run_makes_few_requests_before_its_commit(app, azurite, gate, threads, hour, monkeypatch):
    monkeypatch.setattr("shared.triggers.queue_worker._BRIEF_SECONDS", 600)
    monkeypatch.setattr("shared.engine.lifecycle._POLL_SECONDS", 600)
    gate.close(first=2)
    app.write("a.csv", "id\n1\n")
    with Relay(azurite, "table") as relay:
        app.settings["LAKELOAD_STATE"] = relay.connection_string
        app.deploy(schedule="* * * * *")
        for minute in range(2):
            app.tick(hour + minute * MINUTE)
            app.drain()
        app.write("b.csv", "id\n2\n")
        relay.requests.clear()
        app.tick(hour + 2 * MINUTE)
        worker = threads.submit(app.host.step, RUNS)
        eventually(lambda: gate.waiting == 1)
        requests = len(relay.requests)
        gate.open()
        worker.result()
        assert (app.ids(), requests) == ([1, 2], 15)
