"""What an event loads."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from shared.control.pauses import Pauses
from shared.triggers.messages import BlobArrived, FilesWaiting, encode
from shared.triggers.poison import list_poison
from shared.triggers.queues import ARRIVALS, RUNS
from tests.support.events import ACCOUNT, encoded, event
from tests.support.storage import fresh_container

NAMES = ["a#1.csv", "a b.csv", "a%20b.csv", "a+b.csv", "12:30.csv", "ü.csv", "A.csv", "a.csv", "a?b.csv"]
NAMES.append("/".join(["x" * 199] * 4) + "/" + "y" * 196 + ".csv")


def announce(app, path):
    app.host.worker.blob("blob_arrived_lake", app.container.container_name, path)


def test_the_blob_trigger_queues_a_small_message_that_never_expires(app):
    app.deploy(on_arrival=True)
    announce(app, "a.csv")  # before there is a blob to download
    announce(app, "a.txt")
    [message] = app.host.queue(ARRIVALS).peek_messages(32)
    expected = {"lakeload": 1, "type": "blob", "account": ACCOUNT, "container": app.container.container_name}
    assert json.loads(base64.b64decode(message.content)) == expected | {"path": "a.csv"}
    assert message.expires_on.year == 9999
    app.write("a.csv", "id,zip\n1,08123\n")
    app.drain()
    assert app.rows() == [(1, "08123")]
    assert app.outcomes() == [("arrival", "succeeded", 1)]


def test_only_on_arrival_pipelines_have_a_blob_trigger(app):
    app.deploy(schedule="0 * * * *")
    assert [name for name in app.host.worker.functions if name.startswith("blob")] == []
    app.redeploy(on_arrival=True)
    trigger = app.host.worker.functions["blob_arrived_lake"].trigger
    assert (trigger["source"], trigger["path"]) == ("EventGrid", f"{app.container.container_name}/{{name}}")


@pytest.mark.parametrize("cloud", [False, True], ids=["event grid", "cloud events"])
def test_each_kind_of_event_loads_its_file(app, cloud):
    app.deploy(on_arrival=True)
    kinds = [
        ("BlobCreated", "PutBlob", "blob"),
        ("BlobCreated", "PutBlockList", "blob"),
        ("BlobCreated", "CopyBlob", "blob"),
        ("BlobCreated", "FlushWithClose", "dfs"),
        ("BlobCreated", "SftpCommit", "blob"),
        ("BlobRenamed", "RenameFile", "dfs"),
        ("BlobRenamed", "SftpRename", "z12.blob"),
    ]
    for id, (kind, api, host) in enumerate(kinds):
        app.write(f"{id}.csv", f"id\n{id}\n")
        message = app.event(f"{id}.csv", kind, api, cloud=cloud, host=host)
        app.send([encoded(message), json.dumps(message), encoded([message])][id % 3])
    app.drain()
    assert app.ids() == list(range(len(kinds)))


def test_an_upload_that_has_only_begun_is_left(app):
    app.deploy(on_arrival=True)
    app.write("a.csv", "id,name\n1,Am")
    for kind in [("BlobCreated", "SftpCreate"), ("BlobCreated", "CreateFile"), ("BlobDeleted", "DeleteBlob")]:
        app.send(app.event("a.csv", *kind))
    app.drain()
    assert app.runs() == list_poison(app.workspace) == []


def test_a_renamed_folder_is_swept_at_the_next_tick(app):
    app.deploy(source={"files": "in/**/*.csv"}, on_arrival=True)
    app.tick()
    app.drain()
    app.write("in/day/a.csv", "id\n1\n")
    for folder, ids in (("other/day", []), ("in/day", [1])):
        app.send(app.event(folder, "DirectoryRenamed", "RenameDirectory", host="dfs"))
        app.drain()
        app.tick()
        app.drain()
        assert app.ids() == ids
    app.tick()
    assert app.outcomes() == [("sweep", "succeeded", 0), ("sweep", "succeeded", 1)]


def test_a_message_can_only_name_a_file_inside_a_source(app, azurite):
    app.deploy(source={"files": "in/**/*.csv", "exclude": "**/draft*"}, on_arrival=True)
    here = app.container.container_name
    for path in ("private/pay.csv", "in/draft.csv", "in/b.txt", "in/a.csv"):
        app.write(path, "id\n1\n")
    outside = ["private/pay.csv", "in/../private/pay.csv", "in/%2e%2e/private/pay.csv", "in/draft.csv"]
    outside += ["in/b.txt", "in/..\\private\\pay.csv", "in/b.txt?x=.csv", "in/b.txt#.csv", "/private/pay.csv"]
    with fresh_container(azurite) as other:
        other.upload_blob("in/a.csv", b"id\n2\n")
        for path in [*outside, f"in/../../{other.container_name}/in/a.csv"]:
            app.send(app.event(path))
            app.send(encode(BlobArrived(ACCOUNT, here, path)))
            app.send(encode(FilesWaiting("orders", (path,))))
        app.send(event(other.container_name, "in/a.csv"))
        app.send(app.event("in/a.csv", account="another"))
        app.send(encode(FilesWaiting("another", ("in/a.csv",))))
        app.drain()
    assert app.ids() == app.runs() == list_poison(app.workspace) == []


def test_pipelines_share_files_and_containers_keep_apart(app, azurite):
    def pipeline(connection, files, table, on_arrival=True):
        source, sink = {"connection": connection, "files": files}, {"connection": "warehouse", "table": table}
        return {"source": source, "sink": sink, "on_arrival": on_arrival}

    with fresh_container(azurite) as other:
        app.connections["second"] = {"storage": "${LAKE}", "container": other.container_name}
        app.settings["LAKELOAD_BLOB_SECOND"] = azurite
        app.write_config(
            pipelines={
                "all": pipeline("lake", "*.csv", "every"),
                "some": pipeline("lake", "a*.csv", "part"),
                "elsewhere": pipeline("second", "*.csv", "other"),
                "by_hand": pipeline("lake", "*.csv", "manual", on_arrival=False),
            }
        )
        app.deploy()
        app.arrive("a.csv", "id\n1\n")
        app.arrive("b.csv", "id\n2\n")
        other.upload_blob("a.csv", b"id\n3\n")
        app.host.worker.blob("blob_arrived_second", other.container_name, "a.csv")
        app.drain()
    assert [app.ids(table) for table in ("every", "part", "other", "manual")] == [[1, 2], [1], [3], []]


@pytest.mark.parametrize("second_event", [True, False])
def test_an_empty_file_that_is_then_filled_loads_once(app, second_event):
    app.deploy(on_arrival=True)
    app.arrive("a.csv", "")
    app.drain()
    app.write("a.csv", "id\n1\n2\n")
    app.send(app.event("a.csv")) if second_event else app.tick()
    app.drain()
    assert app.ids() == [1, 2]
    assert {run.status for run in app.runs()} == {"succeeded"}


def test_an_event_loads_its_file_as_it_is_now(app):
    app.deploy(on_arrival=True)
    app.arrive("a.csv", "")
    app.write("a.csv", "id\n1\n2\n")
    app.arrive("deleted.csv", "id\n3\n")
    app.delete("deleted.csv")
    app.drain()
    assert app.ids() == [1, 2]


@pytest.mark.parametrize("way", ["blob trigger", "encoded url", "plain url"])
def test_each_odd_name_is_its_own_file(app, way):
    app.deploy(on_arrival=True, extra_columns={"file": "{path}"})
    for id, name in enumerate(NAMES):
        app.write(name, f"id\n{id}\n")
    for id, name in enumerate(NAMES):
        message = app.event(name)
        if way == "plain url":
            message["data"]["url"] = app.event("")["data"]["url"] + name
        announce(app, name) if way == "blob trigger" else app.send(message)
        app.drain()
        assert (id, name) in app.rows()
    assert app.rows() == list(enumerate(NAMES))
    assert app.load() == (0, 0)


def test_two_timers_and_an_event_load_a_file_once(app, hour):
    app.deploy(on_arrival=True, schedule="0 * * * *")

    def timer(at):
        app.tick(at)
        while app.host.step(RUNS):
            pass

    for id in range(4):
        app.arrive(f"{id}.csv", f"id\n{id}\n")
        at = hour + timedelta(hours=id)
        with ThreadPoolExecutor(3) as threads:
            for job in [
                threads.submit(timer, at),
                threads.submit(timer, at),
                threads.submit(app.host.step, ARRIVALS),
            ]:
                job.result()
        app.drain()
    assert app.ids() == [0, 1, 2, 3]
    assert sum(run.files for run in app.runs()) == 4
    assert {run.status for run in app.runs()} == {"succeeded"}


def test_an_upsert_keeps_the_newest_row_whatever_the_order_of_events(app):
    app.deploy(sink={"mode": "upsert", "key": ["id"]}, on_arrival=True)
    app.write("monday.csv", "id,state\n1,old\n2,old\n")
    app.write("tuesday.csv", "id,state\n1,earlier\n1,new\n")
    for path in ("tuesday.csv", "monday.csv", "monday.csv"):
        app.send(app.event(path))
        app.drain()
    assert app.rows() == [(1, "new"), (2, "old")]


def test_an_event_takes_a_new_snapshot_of_a_table_that_is_replaced(app):
    app.deploy(sink={"mode": "replace"}, on_arrival=True)
    app.write("a.csv", "id\n1\n")
    for id in (2, 3):
        app.arrive("b.csv", f"id\n{id}\n")
        app.drain()
        assert app.ids() == [1, id]


def test_events_feed_a_lake_sink_and_its_output_starts_nothing(app):
    sink = {"connection": "lake", "path": "out/", "format": "csv"}
    source = {"connection": "lake", "files": "**/*.csv"}
    app.write_config(pipelines={"orders": {"source": source, "sink": sink, "on_arrival": True}})
    app.deploy()
    app.arrive("a.csv", "id\n1\n")
    app.drain()
    [output] = app.container.list_blob_names(name_starts_with="out/")
    app.send(app.event(output))
    app.drain()
    assert app.container.download_blob(output).readall().replace(b'"', b"").split() == [b"id", b"1"]
    assert app.outcomes() == [("arrival", "succeeded", 1)]


def test_a_bad_file_is_set_aside_and_the_others_load(app):
    app.deploy(source={"columns": {"id": "integer"}}, on_arrival=True)
    app.arrive("bad.csv", "id\nx\n")
    app.arrive("good.csv", "id\n1\n")
    app.drain()
    app.arrive("later.csv", "id\n2\n")
    app.drain()
    assert app.ids() == [1, 2]
    assert app.outcomes() == [("arrival", "partial", 1), ("arrival", "succeeded", 1)]
    assert [each["path"] for each in app.runs()[0].details["set_aside"]] == ["bad.csv"]


def test_the_sweep_loads_a_file_whose_event_never_came(app, hour):
    app.deploy(on_arrival=True)
    app.tick(hour)
    app.drain()
    app.write("a.csv", "id\n1\n")
    for minutes, ids in ((59, []), (60, [1])):
        app.tick(hour + timedelta(minutes=minutes))
        app.drain()
        assert app.ids() == ids


def test_what_arrives_during_a_pause_is_loaded_after_it(app):
    app.deploy(on_arrival=True)
    app.tick()
    app.drain()
    pauses = Pauses(app.workspace.store)
    pauses.pause("orders")
    app.arrive("a.csv", "id\n1\n")
    app.drain()
    for ids in ([], [1]):
        app.tick()
        app.drain()
        assert app.ids() == ids
        pauses.resume("orders")
