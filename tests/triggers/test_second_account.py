"""The lake in another account than the app's own, with another key."""

import base64

import pytest
from azure.storage.blob import BlobServiceClient
from azure.storage.queue import QueueServiceClient

from shared.triggers.messages import BlobArrived, encode
from shared.triggers.queues import ARRIVALS
from tests.support.host import Host
from tests.support.storage import own_azurite

KEYS = {name: base64.b64encode(name.encode() * 8).decode() for name in ("acmelake", "acmeother")}


@pytest.fixture(scope="module")
def accounts(tmp_path_factory):
    """The connection string of each."""
    served = ";".join(f"{name}:{key}" for name, key in KEYS.items())
    with own_azurite(tmp_path_factory.mktemp("azurite"), AZURITE_ACCOUNTS=served) as services:
        yield {
            name: f"DefaultEndpointsProtocol=http;AccountName={name};AccountKey={key};"
            + ";".join(f"{service}Endpoint={url}/{name}" for service, url in services.items())
            for name, key in KEYS.items()
        }


@pytest.fixture
def lake(app, accounts):
    """Every account has a container of the same name, with its own a.csv."""
    app.write("a.csv", "id\n0\n")
    made = {}
    for id, (name, text) in enumerate(accounts.items(), start=1):
        service = BlobServiceClient.from_connection_string(text)
        made[name] = service.create_container(app.container.container_name)
        made[name].upload_blob("a.csv", f"id\n{id}\n")
    app.settings["LAKE"] = accounts["acmelake"]
    return made["acmelake"]


def test_a_scheduled_run_reads_it_and_keeps_nothing_there(app, lake, accounts, hour):
    app.deploy(schedule="0 * * * *")
    app.tick(hour)
    app.drain()
    assert (app.ids(), app.outcomes()) == ([1], [("schedule", "succeeded", 1)])
    assert list(QueueServiceClient.from_connection_string(accounts["acmelake"]).list_queues()) == []
    assert list(lake.list_blob_names()) == ["a.csv"]


def test_an_event_loads_from_the_account_that_it_names(app, lake, accounts):
    app.settings["OTHER"] = accounts["acmeother"]
    app.connections["other"] = app.connections["lake"] | {"storage": "${OTHER}"}
    app.write_config(
        pipelines={
            name: {
                "source": {"connection": name, "files": "*.csv"},
                "sink": {"connection": "warehouse", "table": name},
                "on_arrival": True,
            }
            for name in ("lake", "other")
        }
    )
    app.deploy()
    for account, loaded in [
        ("devstoreaccount1", ([], [])),
        ("acmelake", ([1], [])),
        ("acmeother", ([1], [2])),
    ]:
        app.send(app.event("a.csv", account=account))
        app.drain()
        assert (app.ids("lake"), app.ids("other")) == loaded


def test_a_blob_trigger_loads_from_it(app, lake, accounts):
    app.deploy(on_arrival=True)
    with Host(app.host.settings | {"LAKELOAD_BLOB_LAKE": accounts["acmelake"]}) as host:
        host.worker.blob("blob_arrived_lake", lake.container_name, "a.csv")
        host.drain()
    assert (app.ids(), host.failures) == ([1], [])


def test_a_blob_trigger_knows_an_account_with_a_dns_zone_endpoint(app):
    """Microsoft's client cannot tell its name. Nothing is sent to it."""
    zoned = "BlobEndpoint=https://acme.z12.blob.storage.invalid;SharedAccessSignature=sv=1&sig=unused"
    app.settings["LAKE"] = zoned
    app.deploy(on_arrival=True)
    name = app.container.container_name
    with Host(app.host.settings | {"LAKELOAD_BLOB_LAKE": zoned}) as host:
        host.worker.blob("blob_arrived_lake", name, "a.csv")
        assert host.queue(ARRIVALS).receive_message().content == encode(BlobArrived("acme", name, "a.csv"))
