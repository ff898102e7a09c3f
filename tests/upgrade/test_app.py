"""A release's blobs, Table Storage and queued messages, taken up by today's app. See making/app.py."""

import pytest

from tests.support.command import lakeload
from tests.support.durable import TaskHub
from tests.support.host import Host
from tests.upgrade.commands import (
    assert_old_runs_are_listed,
    changes,
    differences,
    set_aside,
    status,
    succeed,
)

ORDERS = [(1, "apple"), (2, "pear"), (3, "lime"), (4, "fig")]
WAITING = [(7, "date"), (8, "plum"), (9, "nut")]
NOTES = {"1.csv": [("one",)], "2.csv": [("two",)], "3.csv": [("three",)]}
SET_ASIDE = ["orders/archive/moved.csv", "orders/bad.csv", "orders/held.csv"]


@pytest.fixture
def site(restored, account):
    return restored("app", account=account)


def deliver(site, host, name):
    """Empties a queue, by the name that the release gave it, into the function that is bound to it."""
    functions = {each.trigger.get("queueName"): each.name for each in host.worker.functions.values()}
    queue = site.account.queues.get_queue_client(name)
    for _ in range(20):
        if (message := queue.receive_message()) is None:
            break
        host.worker.queue(functions[name], message.content)
        queue.delete_message(message)
    assert queue.get_queue_properties().approximate_message_count == 0


def poison(site):
    return [each["queue"] for each in lakeload("status", "--json", project=site).json["poison"]]


def test_queued_messages_are_each_handled_once(site, release):
    database = site.database
    with TaskHub() as hub, Host(site.app_settings, durable_url=hub.url) as host:
        deliver(site, host, "lakeload-runs")
        assert database.rows("events") == [(1, "open"), (2, "read")]
        assert site.lake_rows("lake/notes") == {"1.csv": [("one",)], "2.csv": [("two",)]}

        deliver(site, host, "lakeload-arrivals")
        assert database.rows("orders") == [*ORDERS, (8, "plum"), (9, "nut")]
        assert site.lake_rows("lake/notes") == NOTES

        deliver(site, host, "lakeload-flows")
        hub.run(host.worker)
        assert (database.rows("steps"), database.rows("later_steps")) == ([("begin",)], [("finish",)])

        started = [each for each in succeed(site, "runs", "--json").json if each["trigger"] == "http"]
        assert {each["name"]: each["status"] for each in started} == dict.fromkeys(
            ["notes", "events", "nightly", "finish"], "succeeded"
        )
        assert_old_runs_are_listed(site, release / "app")

        assert poison(site) == ["arrivals"]
        lakeload("retry", project=site)
        deliver(site, host, "lakeload-arrivals")
        assert poison(site) == []

        host.worker.timer("tick")
        deliver(site, host, "lakeload-runs")

    assert database.rows("orders") == [*ORDERS, *WAITING]
    assert site.lake_rows("lake/notes") == NOTES
    assert status(site)["paused"]["paused"] is True
    assert database.rows("paused") == [(1, "open")]


def test_blobs_do_not_load_again_and_the_advised_cures_work(site):
    assert sorted(set_aside(site)) == SET_ASIDE
    site.append("inbox/orders/growing.csv", "10,melon\n")
    site.rename("inbox/orders/plain.csv", "inbox/orders/archive/plain-2.csv")

    assert changes(site, "orders") == {"orders": ("partial", 4)}

    assert site.database.rows("orders") == [*ORDERS, *WAITING, (10, "melon")]
    reasons = set_aside(site)
    assert sorted(reasons) == ["orders/bad.csv", "orders/held.csv"]  # both files in archive/ were moved there
    assert "on_overwrite: replace" in reasons["orders/held.csv"]

    site.set_source_option("orders", on_overwrite="replace")
    site.write("inbox/orders/bad.csv", "id,item\n5,kiwi\n6,yam\n")
    assert changes(site, "orders") == {"orders": ("succeeded", 3)}
    assert site.database.rows("orders") == [
        *[(1, "apple"), (2, "pear"), (3, "lemon"), (4, "fig"), (5, "kiwi"), (6, "yam")],
        *WAITING,
        (10, "melon"),
    ]
    assert differences(site, "orders", "--archived") == []
