"""A scheduled backlog, shared between workers."""

from datetime import timedelta

import pytest

from shared.control.clock import utc_now
from shared.engine.jobs import take_slot
from shared.engine.lifecycle import request_cancel
from shared.engine.units import Totals, Unit
from shared.triggers.queues import RUNS
from shared.triggers.task_store import PLAN, TaskStore
from tests.support.instances import Instance, eventually


@pytest.fixture
def backlog(app, gate, hour):
    """A queued run of six units. Loading stops at the gate after the first."""
    gate.close(first=2)
    app.write_numbered(range(12))
    app.deploy(source={"max_files": 2}, schedule="0 * * * *", max_parallel=3)
    app.tick(hour)


def assert_loaded_as_one_run(app):
    assert app.ids() == list(range(12))
    assert [(run.status, run.files, run.rows) for run in app.runs()] == [("succeeded", 12, 12)]
    assert [*app.workspace.store.scan("boards"), *app.workspace.store.scan("units")] == []


def fill_the_slots(app, gate, threads):
    def work():
        eventually(lambda: not app.host.step(RUNS) and app.runs()[0].finished)

    workers = [threads.submit(work) for _ in range(4)]
    eventually(lambda: gate.waiting == 3)
    return workers


def test_a_backlog_fans_out_within_max_parallel_and_is_one_run(app, gate, threads, backlog):
    workers = fill_the_slots(app, gate, threads)
    eventually(lambda: app.runs()[0].status == "running")
    assert app.ids() == [0, 1]
    gate.open()
    for worker in workers:
        worker.result()
    assert_loaded_as_one_run(app)


def test_a_cancelled_backlog_keeps_and_counts_what_it_committed(app, gate, threads, backlog):
    workers = fill_the_slots(app, gate, threads)
    request_cancel(app.workspace, app.runs()[0].id)
    gate.open()
    for worker in workers:
        worker.result()
    assert app.runs()[0].rows == len(app.ids())
    app.tick(utc_now() + timedelta(hours=3))
    app.drain()
    assert app.ids() == list(range(12))


def test_another_worker_takes_over_the_unit_of_one_that_died(app, gate, backlog):
    with Instance(app.host.settings):
        eventually(lambda: gate.waiting == 1)
    gate.open()

    def ended():
        app.tick(utc_now() + timedelta(minutes=3))
        while app.host.step(RUNS):
            pass
        return app.runs()[0].finished

    eventually(ended)
    assert_loaded_as_one_run(app)


def test_a_worker_that_is_out_of_time_hands_the_run_on(app, gate, backlog, monkeypatch):
    monkeypatch.setattr("shared.triggers.queue_worker.HANDLER_SECONDS", -1)
    gate.open()
    while not app.ids():
        assert app.host.step(RUNS)
    assert app.ids() == [0, 1]
    app.drain()
    assert_loaded_as_one_run(app)


def test_a_planner_keeps_the_only_unit_even_if_it_has_to_post_again(embedded):
    workspace, unit = embedded.workspace, Unit("a.csv", {"files": []})
    planner = TaskStore(workspace, "run")
    with take_slot(workspace, "orders") as slot, take_slot(workspace, "orders") as other:
        assert planner.take(slot)[0] == PLAN
        TaskStore(workspace, "run").save_plan(
            [unit], 2, slot
        )  # as when the answer to the planner's write is lost
        planner.save_plan([unit], 2, slot)
        assert (planner.take(slot)[0], TaskStore(workspace, "run").take(other)[0]) == (0, None)
        planner.release(0, slot, Totals(1, 5), done=True)
        assert planner.take(slot)[0] == 1


def test_a_worker_s_memory_of_the_tasks_never_overrules_another_s_change(embedded):
    workspace, unit = embedded.workspace, Unit("a.csv", {"files": []})
    first, second = TaskStore(workspace, "run"), TaskStore(workspace, "run")
    with take_slot(workspace, "orders") as slot, take_slot(workspace, "orders") as other:
        assert (first.take(slot)[0], second.take(other)[0]) == (PLAN, None)
        first.save_plan([unit], parallel=2)
        task, tasks = second.take(other)
        assert (task, second.unit(tasks, task), first.take(slot)[0]) == (0, unit, None)
        second.release(0, other, Totals(1, 5), done=True)
        task, tasks = first.take(slot)
        assert (task, tasks.totals, second.take(other)[0]) == (1, Totals(1, 5), None)
        first.clear()
        second.release(0, other, Totals(1, 5), done=True)
    assert list(workspace.store.scan("boards")) == []
