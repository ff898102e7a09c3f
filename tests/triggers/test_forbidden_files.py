"""An ACL may forbid one file, or one folder, of a source."""

from datetime import timedelta

import pytest

from shared.triggers.poison import list_poison, retry_poison
from tests.support.relay import Relay

SINKS = {
    "table": {"connection": "warehouse", "table": "orders"},
    "lake": {"connection": "out", "path": "orders/"},
}


@pytest.fixture
def relay(app, azurite):
    with Relay(azurite, "blob") as relay:
        app.settings["LAKE"] = relay.connection_string
        yield relay


def test_a_file_that_cannot_be_looked_up_holds_up_no_other(app, relay):
    app.deploy(on_arrival=True)
    relay.forbidden = "locked"
    for id, path in enumerate(["a.csv", "locked/b.csv", "c.csv", "locked/d.csv"]):
        app.arrive(path, f"id\n{id}\n")
    app.drain()
    [poison] = list_poison(app.workspace)
    assert (app.ids(), poison.subject) == ([0, 2], "locked/b.csv and 1 more")
    assert "AuthorizationPermissionMismatch" in poison.reason
    relay.forbidden = None
    retry_poison(app.workspace)
    app.drain()
    assert (app.ids(), list_poison(app.workspace)) == ([0, 1, 2, 3], [])


def test_a_source_that_is_forbidden_whole_gives_one_record_and_a_failed_run(app, relay):
    app.deploy(on_arrival=True)
    relay.forbidden = "."
    for id in range(3):
        app.arrive(f"{id}.csv", f"id\n{id}\n")
    app.drain()
    assert [each.subject for each in list_poison(app.workspace)] == ["0.csv and 2 more"]
    assert app.outcomes() == [("arrival", "failed", 0)]


@pytest.mark.parametrize("sink", SINKS)
def test_a_file_that_may_be_listed_but_not_read_is_set_aside_by_every_trigger(app, relay, hour, sink):
    (app.directory / "out").mkdir()
    app.connections["out"] = {"folder": "out"}
    source = {"connection": "lake", "files": "*.csv"}
    app.write_config(pipelines={"orders": {"source": source, "sink": SINKS[sink], "on_arrival": True}})
    app.deploy()
    relay.forbidden = r"/locked\.csv"
    app.arrive("a.csv", "id\n1\n")
    app.arrive("locked.csv", "id\n2\n")
    app.drain()
    app.write("b.csv", "id\n3\n")
    app.tick(hour)
    app.drain()
    relay.forbidden = None
    app.tick(hour + timedelta(hours=1))
    app.drain()
    assert app.outcomes() == [("arrival", "partial", 1), ("sweep", "partial", 1), ("sweep", "succeeded", 1)]
    assert list_poison(app.workspace) == []
