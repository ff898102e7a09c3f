from datetime import timedelta

from shared.engine.jobs import take_slot
from shared.triggers.poison import list_poison
from shared.triggers.queues import ARRIVALS, RUNS
from tests.support.host import HOST_JSON, Host
from tests.support.instances import eventually


def test_one_load_at_a_time_holds_across_instances_and_triggers(app, gate, threads, hour):
    gate.close()
    app.deploy(on_arrival=True, max_parallel=1)
    app.arrive("a.csv", "id\n1\n")
    first = threads.submit(app.host.step, ARRIVALS)
    eventually(lambda: gate.waiting == 1)
    with Host(app.host.settings) as second:
        app.arrive("b.csv", "id\n2\n")
        app.tick(hour)
        for queue in (ARRIVALS, RUNS, RUNS):
            assert threads.submit(second.step, queue).result(60)
        assert (gate.waiting, second.failures) == (1, [])
        gate.open()
        first.result()
        second.drain()
    assert app.ids() == [1, 2]
    assert {run.status for run in app.runs()} == {"succeeded"}


def test_waiting_for_a_slot_uses_up_no_retry(app, monkeypatch):
    monkeypatch.setattr("shared.triggers.arrivals.handler.back_off", lambda *_: timedelta())
    app.deploy(on_arrival=True, max_parallel=1)
    app.arrive("a.csv", "id\n1\n")
    with take_slot(app.workspace, "orders"):
        for _ in range(2 * HOST_JSON["extensions"]["queues"]["maxDequeueCount"]):
            assert app.host.step(ARRIVALS)
        [message] = app.host.queue(ARRIVALS).peek_messages(32)
        assert (message.dequeue_count, message.expires_on.year, app.ids()) == (0, 9999, [])
    app.drain()
    assert (app.ids(), list_poison(app.workspace)) == ([1], [])


def test_waiting_files_share_transactions(app):
    app.sql("CREATE TABLE orders (id bigint, commit bigint DEFAULT txid_current())")
    app.deploy(on_arrival=True)
    for id in range(70):
        app.arrive(f"{id}.csv", f"id\n{id}\n")
    app.drain()
    assert app.ids() == list(range(70))
    assert len(set(app.rows(columns=["commit"]))) == 1


def test_a_handler_that_is_out_of_time_passes_its_files_on(app, monkeypatch):
    app.deploy(on_arrival=True)
    app.arrive("a.csv", "id\n1\n")
    with monkeypatch.context() as patched:
        patched.setattr("shared.triggers.arrivals.handler.HANDLER_SECONDS", -1)
        app.host.step(ARRIVALS)
    assert (app.ids(), app.host.depth()) == ([], 1)
    app.drain()
    assert app.ids() == [1]


def test_many_units_of_arrivals_are_shared_with_other_workers(app):
    app.deploy(source={"max_files": 2}, on_arrival=True)
    for id in range(8):
        app.arrive(f"{id}.csv", f"id\n{id}\n")
    app.host.step(ARRIVALS)
    assert (app.ids(), app.host.depth()) == ([0, 1, 2, 3], 1)
    app.drain()
    assert app.ids() == list(range(8))


def test_a_run_s_message_never_expires(app, hour):
    app.deploy(schedule="0 * * * *")
    app.tick(hour)
    assert {message.expires_on.year for message in app.host.queue(RUNS).peek_messages(32)} == {9999}
