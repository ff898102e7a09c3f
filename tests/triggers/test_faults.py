"""Outages, poison messages, and what is logged of them."""

import json
import socket
import socketserver
import threading
from contextlib import suppress
from datetime import timedelta
from selectors import EVENT_READ, DefaultSelector
from urllib.parse import urlsplit

import pytest
from azure.storage.queue import QueueClient

from shared.triggers.poison import list_poison
from shared.triggers.queues import ARRIVALS, ARRIVALS_POISON, RUNS
from tests.support.command import lakeload
from tests.support.databases import unique_name
from tests.support.events import encoded
from tests.support.instances import Instance, eventually


class Line(socketserver.ThreadingTCPServer):
    """The network between the app and its database."""

    daemon_threads, down = True, False

    def finish_request(self, client, _address):
        with suppress(OSError), socket.create_connection(self.database) as server, DefaultSelector() as ready:
            for side in (client, server):
                ready.register(side, EVENT_READ)
            while True:
                for side in (key.fileobj for key, _ in ready.select()):
                    if self.down or not (data := side.recv(65536)):
                        return
                    (server if side is client else client).sendall(data)


@pytest.fixture
def line(app, postgres_url):
    url = urlsplit(postgres_url)
    with Line(("127.0.0.1", 0), None) as line:
        line.database = url.hostname, url.port
        login = url.netloc.rpartition("@")[0]
        app.settings["WAREHOUSE"] = url._replace(
            netloc=f"{login}@127.0.0.1:{line.server_address[1]}"
        ).geturl()
        threading.Thread(target=line.serve_forever, args=[0.01], daemon=True).start()
        yield line
        line.shutdown()


def test_a_database_that_is_down_for_an_hour_loses_nothing(app, line, monkeypatch):
    waits = []
    monkeypatch.setattr("shared.triggers.arrivals.load._PATIENCE", 0)
    monkeypatch.setattr(
        "shared.triggers.arrivals.handler.back_off",
        lambda n, longest: waits.append(min(2**n, longest)) or timedelta(),
    )
    app.deploy(on_arrival=True)
    app.arrive("a.csv", "id\n1\n")
    app.drain()
    line.down = True
    app.arrive("b.csv", "id\n2\n")
    while sum(waits) < 3600:
        assert app.host.step(ARRIVALS)
        assert 0 < len(waits) < 50
    app.arrive("c.csv", "id\n3\n")
    line.down = False
    app.drain()
    assert (app.ids(), list_poison(app.workspace)) == ([1, 2, 3], [])


def test_the_next_scheduled_run_makes_up_for_one_that_met_an_outage(app, line, hour):
    app.configure(schedule="0 * * * *")
    app.config_path.write_text(app.config_path.read_text().replace("retry_for: 20s", "retry_for: 1s"))
    app.deploy()
    app.write("a.csv", "id\n1\n")
    for hours in (0, 1):
        line.down = hours == 0
        app.tick(hour + timedelta(hours=hours))
        app.drain()
    assert app.outcomes() == [("schedule", "failed", 0), ("schedule", "succeeded", 1)]


def test_files_that_meet_a_lasting_fault_are_shown_and_can_be_retried(app, logged):
    app.deploy(on_arrival=True)
    app.arrive("a.csv", "id\n1\n")
    app.drain()
    app.sql("ALTER TABLE orders RENAME TO moved")
    app.arrive("b.csv", "id\n2\n")
    app.drain()
    [poison] = lakeload("status", "--json", project=app).json["poison"]
    assert (poison["pipeline"], poison["subject"]) == ("orders", "b.csv")
    assert "orders" in poison["reason"]
    assert any("LAKELOAD_POISON_MESSAGE" in line and poison["id"] in line for line in logged())
    app.sql("ALTER TABLE moved RENAME TO orders")
    assert "1 poison message" in lakeload("retry", project=app).out
    app.drain()
    assert (app.ids(), list_poison(app.workspace)) == ([1, 2], [])


def test_a_message_that_the_host_gives_up_on_is_recorded(app):
    app.deploy(on_arrival=True)
    app.write("a.csv", "id\n1\n")
    app.host.queue(ARRIVALS_POISON).send_message(encoded(app.event("a.csv")))
    app.drain()
    assert [(each.pipeline, each.subject) for each in list_poison(app.workspace)] == [("orders", "a.csv")]
    lakeload("retry", project=app)
    app.drain()
    assert app.ids() == [1]


def test_a_blob_whose_trigger_kept_failing_is_recorded(app):
    app.deploy(on_arrival=True)
    app.write("a.csv", "id\n1\n")
    blob = {"ContainerName": app.container.container_name, "BlobName": "a.csv"}
    app.host.worker.queue(
        "blob_poison_lake", encoded({"FunctionId": "Host.Functions.blob_arrived_lake", **blob})
    )
    lakeload("retry", project=app)
    app.drain()
    assert app.ids() == [1]


def test_another_app_s_failed_blob_is_left_for_it(app, azurite, monkeypatch):
    app.deploy(on_arrival=True)
    monkeypatch.setattr(
        "shared.triggers.arrivals.blob_poison.BLOB_TRIGGER_POISON_QUEUE", name := unique_name()
    )
    queue = QueueClient.from_connection_string(azurite, name)
    theirs = {"FunctionId": "Host.Functions.resize", "ContainerName": "photos", "BlobName": "a.png"}
    app.host.worker.queue("blob_poison_lake", encoded(theirs))
    waiting = queue.get_queue_properties().approximate_message_count
    queue.delete_queue()
    assert (waiting, list_poison(app.workspace)) == (1, [])


def test_unreadable_messages_are_recorded_and_hold_up_no_file(app):
    app.deploy(on_arrival=True)
    unreadable = [
        "hello",
        "{",
        "[1]",
        "{}",
        "[" * 30_000,
        "ü",
        '{"lakeload": 2}',
        '{"lakeload": 1, "type": "x"}',
    ]
    unreadable += [
        '{"lakeload": 1, "type": "prune"}',
        json.dumps(app.event("a.csv") | {"data": {"url": "a"}}),
    ]
    for text in unreadable:
        app.send(text)
    app.arrive("a.csv", "id\n1\n")
    app.host.queue(RUNS).send_message("hello")
    app.drain()
    reasons = [each.reason for each in list_poison(app.workspace)]
    assert (app.ids(), len(reasons)) == ([1], len(unreadable) + 1)
    assert sum("upgrade lakeload" in reason for reason in reasons) == 1


@pytest.mark.parametrize("path", ["\ud83d.csv", "x" * 55_000 + ".csv", "a\0.csv", "a\n.csv"], ids=range(4))
def test_a_name_that_no_blob_can_have_holds_up_no_file(app, path):
    app.deploy(on_arrival=True)
    event = app.event("")
    event["data"]["url"] += path
    app.send(json.dumps(event))
    app.send(json.dumps({"lakeload": 1, "type": "files", "pipeline": "orders", "paths": [path]}))
    app.arrive("a.csv", "id\n1\n")
    app.drain()
    assert (app.ids(), app.outcomes()) == ([1], [("arrival", "succeeded", 1)])


def test_the_files_of_a_worker_that_died_come_back_and_share_a_transaction(app, gate):
    gate.close()
    app.deploy(on_arrival=True)
    for id in range(5):
        app.arrive(f"{id}.csv", f"id\n{id}\n")
    with Instance(app.host.settings):
        eventually(lambda: gate.waiting == 1)
    gate.open()
    eventually(lambda: len(app.host.queue(ARRIVALS).peek_messages(32)) == 5)
    app.drain()
    assert (app.ids(), app.outcomes()) == ([0, 1, 2, 3, 4], [("arrival", "succeeded", 5)])


def test_a_message_that_keeps_stopping_its_worker_takes_no_other_with_it(app, gate, threads):
    gate.close(first=9)
    app.deploy(on_arrival=True)
    queue = app.host.queue(ARRIVALS)
    app.write("good.csv", "id\n1\n")
    app.arrive("fatal.csv", "id\n9\n")
    for _ in range(2):
        queue.update_message(queue.receive_message(), visibility_timeout=0)
    app.arrive("other.csv", "id\n2\n")
    handler = threads.submit(app.host.worker.queue, "load_arrivals", encoded(app.event("good.csv")))
    eventually(lambda: gate.waiting == 1)
    assert (app.ids(), app.host.depth()) == ([1, 2], 1)
    gate.open()
    handler.result()
    assert (app.ids(), app.host.depth()) == ([1, 2, 9], 0)


def test_logs_carry_the_run_and_no_secret(app, line, hour, logged, monkeypatch):
    monkeypatch.setattr("shared.triggers.arrivals.load._PATIENCE", 0.1)
    url = urlsplit(app.settings["WAREHOUSE"])
    password = url.password or "s3cr3t-word"
    app.settings["WAREHOUSE"] = url._replace(
        netloc=f"{url.username}:{password}@127.0.0.1:{url.port}"
    ).geturl()
    app.deploy(on_arrival=True)
    app.arrive("a.csv", "id\n1\n")
    line.down = True
    app.host.step(ARRIVALS)
    line.down = False
    app.drain()
    app.tick(hour)
    app.drain()
    assert [run.status for run in app.runs()] == ["failed", "succeeded", "succeeded"]
    for run in app.runs():
        assert any(line.startswith(f"run={run.id} pipeline=orders LAKELOAD_RUN_ENDED") for line in logged())
    assert any(line.startswith(f"run={app.runs()[0].id} pipeline=orders Trying again") for line in logged())
    everything = repr((logged(), app.runs()))
    assert app.container.credential.account_key not in everything
    assert f":{password}@" not in everything
    assert "s3cr3t" not in everything
