"""Under Microsoft's worker and replay engine, with real activities, on Azurite and PostgreSQL."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest

from shared.control.clock import utc_now
from shared.triggers.local_run import begin_local_run
from shared.triggers.orchestration import activities
from shared.triggers.scheduler.tick import dispatch
from tests.support.durable import TaskHub
from tests.support.host import Host, deployed
from tests.support.worker import WorkerError


@pytest.fixture
def tables(tables_on_postgres, monkeypatch):
    monkeypatch.setattr(activities, "HANDLER_SECONDS", 0)  # one job to an activity
    return tables_on_postgres


class App:
    def __init__(self, host, hub):
        self.host, self.hub = host, hub

    def post(self, path):
        return self.host.worker.http("POST", f"/api/v1/{path}").json()

    def start(self, name="nightly"):
        run = self.post(f"pipelines/{name}/runs")
        self.host.drain()
        return run["id"]

    def go(self, run_id, **limits):
        self.hub.run(self.host.worker, **limits)
        return self.host.workspace.runs.get(run_id)


def repeating(times):
    def activity(worker, name, payload):
        results = [worker.activity(name, payload) for _ in range(times)]
        return results[0]

    return activity


@contextmanager
def running(tables, azurite):
    with deployed(tables, azurite) as settings, TaskHub() as hub, Host(settings, durable_url=hub.url) as host:
        yield App(host, hub)
        assert host.failures == []


@pytest.mark.parametrize("times", [1, 2])
def test_three_datasets_drain_in_order_however_often_an_activity_runs(tables, azurite, times):
    tables.fill(a=25, b=3, c=12)
    tables.sequence("abc")
    with running(tables, azurite) as app:
        app.hub.activity = repeating(times)
        run = app.go(app.start())
        assert (run.status, run.rows) == ("succeeded", 40)
        assert tables.steps(run) == [("a", "succeeded", 25), ("b", "succeeded", 3), ("c", "succeeded", 12)]
        assert tables.jobs() == [10, 10, 5, 3, 10, 2]
        assert all(instance.done for instance in app.hub.instances.values())


def test_a_failure_is_told_once_and_a_new_start_resumes(tables, azurite, endpoint):
    tables.fill(a=1, c=1)
    tables.settings["HOOK"] = endpoint.url
    tables.sequence("abc", on_failure={"url": "${HOOK}"})
    with running(tables, azurite) as app:
        app.hub.activity = repeating(2)
        assert app.go(app.start()).error.startswith("b failed at step 2: load")
        tables.fill(b=2)
        assert tables.steps(app.go(app.start())) == [
            ("a", "succeeded", 0),
            ("b", "succeeded", 2),
            ("c", "succeeded", 1),
        ]
    assert [told["pipeline"] for told in endpoint.accepted] == ["b"]


def waiting(tables, **until):
    tables.fill(a=1)
    tables.write_config(
        pipelines={"a": tables.copy("a", until={"marker": "go", "connection": "lake", **until})}
    )


def test_a_seven_day_wait_has_bounded_history_and_times_out(tables, azurite):
    waiting(tables, every="4h")
    with running(tables, azurite) as app:
        began = app.hub.now
        run = app.go(app.start("a"))
        assert (run.status, run.step) == ("timed_out", "wait")
        assert abs(app.hub.now - began - timedelta(days=7)) < timedelta(minutes=1)
        assert len(app.hub.history_sizes) >= 43
        assert max(app.hub.history_sizes) == app.hub.history_sizes[0] == 10


def test_a_wait_ends_in_a_load_and_goes_on_watching(tables, azurite):
    waiting(tables, keep_watching=True)
    with running(tables, azurite) as app:
        run_id = app.start("a")
        assert app.go(run_id, executions=3).status == "waiting"
        tables.write("go", "")
        assert app.go(run_id, executions=1).rows == 1
        tables.fill(a=2)
        app.go(run_id, executions=1)
        assert [(run.status, run.rows) for run in tables.workspace.runs.recent()] == [
            ("waiting", 0),
            ("succeeded", 2),
            ("succeeded", 1),
        ]


def test_a_cancel_ends_a_wait_at_once(tables, azurite):
    waiting(tables, every="1d")
    with running(tables, azurite) as app:
        run_id = app.start("a")
        app.go(run_id, executions=1)
        assert app.post(f"runs/{run_id}/cancel")["status"] == "cancelled"
        tables.write("go", "")
        assert app.go(run_id, executions=1).rows == 0
        assert all(instance.done for instance in app.hub.instances.values())


def test_racing_starts_give_one_run_and_one_instance(tables, azurite):
    tables.fill(a=15)
    tables.sequence("a")
    with running(tables, azurite) as app, ThreadPoolExecutor(4) as threads:
        [run_id] = {run["id"] for run in threads.map(app.post, ["pipelines/nightly/runs"] * 4)}
        queue = app.host.queue("flows")
        queue.send_message(queue.peek_messages()[0].content)
        app.host.drain()
        assert (len(app.hub.instances), app.go(run_id).rows) == (1, 15)


def test_the_timer_starts_a_sequence(tables, azurite):
    tables.fill(a=2)
    tables.sequence("a", schedule="* * * * *")
    with running(tables, azurite) as app:
        app.host.worker.timer("tick")
        app.host.drain()
        run = app.go(tables.workspace.runs.last("nightly").id)
        assert (run.trigger, run.status, run.rows) == ("schedule", "succeeded", 2)


def test_a_new_instance_takes_over_from_one_that_a_deployment_stranded(tables, azurite):
    tables.fill(a=25, b=1, c=1)
    tables.sequence("abc")
    with running(tables, azurite) as app:
        run_id = app.start()
        app.go(run_id, executions=1)
        stranded = app.hub.instances.popitem()
        tables.sequence("ac")
        with Host(app.host.settings, durable_url=app.hub.url) as host:
            dispatch(host.workspace, utc_now() + timedelta(minutes=3))
            host.drain()
            app.hub.run(host.worker, executions=1)
            app.hub.instances = dict([stranded]) | app.hub.instances
            app.hub.run(host.worker, executions=1)
            assert [instance.done for instance in app.hub.instances.values()] == [True, False]
            run = App(host, app.hub).go(run_id)
        assert (run.status, tables.steps(run)) == (
            "succeeded",
            [("a", "succeeded", 25), ("c", "succeeded", 1)],
        )


def test_a_failed_activity_is_tried_again(tables, azurite):
    tables.fill(a=1)
    tables.sequence("a")
    faults = [WorkerError("Timeout value of 04:00:00 was exceeded")] * 2

    def activity(worker, *call):
        if faults:
            raise faults.pop()
        return worker.activity(*call)

    with running(tables, azurite) as app:
        app.hub.activity = activity
        assert app.go(app.start()).status == "succeeded"


DIE_IN_A_JOB = """
import os, pathlib, sys
from shared.triggers.orchestration.driver import LEASE, TimeSlice, advance, utc_now
from shared.engine.workspace import Workspace
time_slice = TimeSlice(utc_now(), 0, LEASE, progress=lambda *_: os._exit(9))
advance(Workspace.open(pathlib.Path(sys.argv[1])), sys.argv[2], time_slice)
"""


def test_a_step_that_always_kills_its_worker_fails_the_run(tables):
    tables.fill(a=1)
    tables.sequence("a")
    run = begin_local_run(tables.workspace, "nightly")
    command = [sys.executable, "-c", DIE_IN_A_JOB, tables.config_path, run.id]
    assert [subprocess.run(command).returncode for _ in range(6)] == [9, 9, 9, 9, 9, 0]
    [failure] = tables.workspace.runs.get(run.id).details["failed"]
    assert (failure["pipeline"], failure["error"][:27]) == ("a", "Its worker stopped 5 times ")
