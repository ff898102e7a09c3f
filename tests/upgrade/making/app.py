"""The Functions app: blobs, state in Table Storage, a killed worker's run, and each kind of message."""

import base64
import json
import time

from tests.support.events import encoded, event

CONFIG = """\
keep_runs: 5200w
connections:
  inbox: {storage: "${STORAGE}", container: inbox}
  lake: {storage: "${STORAGE}", container: lake}
  crm: {database: "${DATABASE}"}
  warehouse: {database: "${DATABASE}"}
pipelines:
  orders:
    source: {connection: inbox, files: "orders/**/*.csv"}
    sink: {connection: warehouse, table: orders}
    on_arrival: true
  notes:
    source: {connection: inbox, files: "notes/*.csv"}
    sink: {connection: lake, path: notes/, format: csv}
    on_arrival: true
    max_parallel: 1
  events:
    source: {connection: crm, table: crm_events, cursor: id}
    sink: {connection: warehouse, table: events}
  paused:
    source: {connection: crm, table: crm_events, cursor: id}
    sink: {connection: warehouse, table: paused}
    schedule: "* * * * *"
  begin: {sql: {connection: warehouse, run: "INSERT INTO steps VALUES ('begin')"}}
  finish: {sql: {connection: warehouse, run: "INSERT INTO later_steps VALUES ('finish')"}}
sequences:
  nightly: {pipelines: [begin, finish]}
"""
PUT_BACK_SECONDS = 5


def config(dialect):
    return CONFIG


def make(site, release):
    for container in ("inbox", "lake"):
        site.account.blobs.create_container(container)
    site.database.execute(
        "CREATE TABLE crm_events (id int PRIMARY KEY, kind varchar(20))",
        "CREATE TABLE steps (step varchar(20))",
    )
    site.database.insert("crm_events", (1, "open"))
    site.write("inbox/orders/plain.csv", "id,item\n1,apple\n")
    site.write("inbox/orders/growing.csv", "id,item\n2,pear\n")
    site.write("inbox/orders/held.csv", "id,item\n3,lime\n")
    site.write("inbox/orders/moved.csv", "id,item\n4,fig\n")
    site.write("inbox/notes/1.csv", "note\none\n")
    release.command("run", "events", "paused", "nightly", code=1)
    release.command("pause", "paused")
    site.database.execute("CREATE TABLE later_steps (step varchar(20))")
    release.app(("timer", "tick"))  # which starts the sweeps, and asks for the run log to be pruned
    release.app(*_take_runs(site))

    site.write("inbox/orders/held.csv", "id,item\n3,lemon\n")
    site.write("inbox/orders/bad.csv", "id,item\n5,kiwi\n6,yam,extra\n")
    site.rename("inbox/orders/moved.csv", "inbox/orders/archive/moved.csv")
    release.command("run", "orders", code=1)

    # The worker dies with its plan, its intent and the only slot. The host would give its message out again.
    site.write("inbox/notes/2.csv", "note\ntwo\n")
    release.app(("http", "POST", "/api/v1/pipelines/notes/runs"))
    (call,) = _take_runs(site)
    release.app(call, kill_at="lake/notes/2.csv")
    site.account.queues.get_queue_client("lakeload-runs").send_message(call[2])

    site.database.insert("crm_events", (2, "read"))
    site.write("inbox/notes/3.csv", "note\nthree\n")
    site.write("inbox/orders/poisoned.csv", "id,item\n7,date\n")
    site.write("inbox/orders/by-trigger.csv", "id,item\n8,plum\n")
    site.write("inbox/orders/by-event.csv", "id,item\n9,nut\n")
    release.app(
        ("queue", "load_arrivals", encoded(event("inbox", "notes/3.csv"))),  # put back, for want of a slot
        ("queue", "arrivals_poison", encoded(event("inbox", "orders/poisoned.csv"))),
        ("blob", "blob_arrived_inbox", "inbox", "orders/by-trigger.csv"),
        ("http", "POST", "/api/v1/pipelines/events/runs"),
        ("http", "POST", "/api/v1/pipelines/nightly/runs"),
    )
    arrivals = site.account.queues.get_queue_client("lakeload-arrivals")
    arrivals.send_message(encoded(event("inbox", "orders/by-event.csv")))
    time.sleep(PUT_BACK_SECONDS)


def _take_runs(site):
    """Takes the messages of runs off their queue, as calls of the app. Other messages stay."""
    queue, calls = site.account.queues.get_queue_client("lakeload-runs"), []
    for message in list(queue.receive_messages()):
        queue.delete_message(message)
        if json.loads(base64.b64decode(message.content))["type"] == "run":
            calls.append(("queue", "work_on_run", message.content))
        else:
            queue.send_message(message.content)
    return calls
