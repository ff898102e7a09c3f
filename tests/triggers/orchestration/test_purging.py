from datetime import timedelta

from tests.support.durable import Instance, TaskHub
from tests.support.host import Host, deployed


def test_only_instances_that_ended_long_ago_are_purged(embedded, azurite):
    with (
        deployed(embedded, azurite) as settings,
        TaskHub() as hub,
        Host(settings, durable_url=hub.url) as host,
    ):
        for name, hours, done in [("old", 25, True), ("recent", 23, True), ("waiting", 25, False)]:
            hub.instances[name] = Instance("conduct", {}, hub.now - timedelta(hours=hours), done=done)
        for _ in range(2):  # with nothing to purge, the host answers 404
            host.worker.timer("purge_flows")
            assert list(hub.instances) == ["recent", "waiting"]
