"""The template provides what the code uses, under the names that the code uses."""

import json
import logging
import re
from dataclasses import replace
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from shared.common import run_logging
from shared.common.app_settings import HOST_STORAGE_SETTING, name_prefix
from shared.config.load import load_config
from shared.control.clock import utc_now
from shared.control.runs import RunStatus
from shared.databases.mssql.address import parse_address
from shared.engine.lifecycle import log_ending
from shared.engine.workspace import Workspace
from shared.storage.accounts import StorageAccount
from shared.triggers.poison import record_poison
from shared.triggers.queues import ARRIVALS, QUEUES, queue_connection, queue_name
from shared.triggers.scheduler.tick import dispatch
from tests.deploy.arm import BLOB_TRIGGER_KEY
from tests.deploy.bicep import ENVIRONMENTS, ROOT, deploy, role_assignments
from tests.deploy.index_app import index
from tests.support.host import deployed
from tests.support.project import Project

LONGEST_TRACE = 32_768  # characters that Application Insights keeps


@pytest.fixture(params=ENVIRONMENTS)
def deployment(request):
    return deploy(request.param)


def workspace_with(settings):
    return Workspace(load_config(ROOT / "pipelines.yaml", settings), ROOT, settings)


def triggers(deployment):
    """By function, for those that name a connection; each of those connections is checked to be whole."""
    found, settings = {}, deployment.settings
    for name, bindings in index(ROOT, settings).items():
        for binding in (each for each in bindings if each.get("connection")):
            setting = binding["connection"]
            assert settings.get(f"{setting}__credential") == "managedidentity", f"{name} needs {setting}"
            assert settings[f"{setting}__clientId"] == settings["AZURE_CLIENT_ID"]
            found[name] = binding | {"account": StorageAccount.from_setting(setting, settings).name}
    return found


def test_each_connection_of_pipelines_yaml_has_its_settings_and_its_place(deployment):
    workspace = workspace_with(deployment.settings)
    lake, warehouse = map(workspace.connection, workspace.config.connections)
    assert lake.container in deployment.names("containers", StorageAccount(lake.storage).name)
    (database,) = deployment.of_type("databases")
    server, name = database["name"].split("/")
    address = parse_address(warehouse.database)
    assert address.uses_token
    assert address.identity == f"mssql://{server}.database.windows.net:1433/{name}"


def test_the_queues_the_control_table_and_the_package_container_exist(deployment):
    settings = deployment.settings
    account = StorageAccount.from_setting(queue_connection(settings), settings).name
    assert deployment.names("queues", account) == {queue_name(queue, settings) for queue in QUEUES}
    assert deployment.names("tables", workspace_with(settings).state_account.name) == {name_prefix(settings)}
    package = urlsplit(deployment.app["functionAppConfig"]["deployment"]["storage"]["value"])
    assert package.path[1:] in deployment.names("containers", package.hostname.partition(".")[0])


def test_each_trigger_has_its_connection_and_its_queue():
    deployment = deploy()
    bound = triggers(deployment)
    assert len(bound) >= len(QUEUES)
    for each in bound.values():
        assert each["queueName"] in deployment.names("queues", each["account"])


def test_events_reach_the_arrivals_queue(deployment):
    (subscription,) = deployment.of_type("eventSubscriptions")
    place = subscription["properties"]["deliveryWithResourceIdentity"]["destination"]["properties"]
    host = StorageAccount.from_setting(HOST_STORAGE_SETTING, deployment.settings)
    assert deployment.resources[place["resourceId"]]["name"] == host.name
    assert place["queueName"] == queue_name(ARRIVALS, deployment.settings)


def test_the_webhook_names_a_blob_trigger_that_has_its_connection_and_roles():
    deployment = deploy(ready=True, lake={"containers": [{"name": "lake", "events": "blobTrigger"}]})
    hook = deployment.of_type("eventSubscriptions")[-1]["properties"]["destination"]["properties"]
    query = parse_qs(urlsplit(hook["endpointUrl"]).query)
    trigger = triggers(deployment)[query["functionName"][0].removeprefix("Host.Functions.")]
    assert (trigger["type"], trigger["path"], query["code"]) == (
        "blobTrigger",
        "lake/{name}",
        [BLOB_TRIGGER_KEY],
    )
    assert trigger["account"] == StorageAccount(deployment.settings["LAKE_STORAGE"]).name
    on_lake = f"storageAccounts/{trigger['account']}"
    assert ("app", "Storage Queue Data Contributor", on_lake) in role_assignments(deployment)


def test_the_outputs_point_the_commands_at_what_the_app_uses(deployment):
    here, there = workspace_with(deployment.outputs), workspace_with(deployment.settings)
    assert here.state_account.endpoint("table") == there.state_account.endpoint("table")
    for name in there.config.connections:
        assert here.connection(name) == there.connection(name)


def test_the_worker_has_a_thread_for_all_that_one_instance_may_run(deployment):
    extensions = json.loads((ROOT / "host.json").read_bytes())["extensions"]
    queues, durable = extensions["queues"], extensions["durableTask"]
    assert int(deployment.settings["PYTHON_THREADPOOL_THREAD_COUNT"]) >= max(
        queues["batchSize"] + queues["newBatchThreshold"],
        durable["maxConcurrentActivityFunctions"] + durable["maxConcurrentOrchestratorFunctions"],
        extensions["blobs"]["maxDegreeOfParallelism"] * 3 // 2,  # a batch, and the threshold for the next
    )


def queries():
    rules = deploy().of_type("scheduledQueryRules")
    return {each["name"]: each["properties"]["criteria"]["allOf"][0]["query"] for each in rules}


def alerts_for(caplog):
    """The alerts, and their pipelines, whose query takes a logged line. It runs no KQL."""
    fired = set()
    for name, query in queries().items():
        if not (parts := re.match(r'traces \| where message contains "(.*?)".*?extract\("(.*?)", 1', query)):
            continue
        for line in (each[:LONGEST_TRACE] for each in caplog.messages if parts[1] in each):
            fields = json.loads(re.search(parts[2], line)[1])
            assert set(re.findall(r"fields\.(\w+)", query)) <= set(fields)
            if "fields.status" not in query or f'"{fields["status"]}"' in query:
                fired.add((name, fields["pipeline"]))
    caplog.clear()
    return fired


def test_alerts_match_what_runs_log(embedded, caplog):
    caplog.set_level(logging.INFO, "lakeload")
    embedded.write("good.csv", "id\n1\n")
    embedded.load()
    assert run_logging.RUN_ENDED in caplog.text
    assert alerts_for(caplog) == set()
    embedded.write("bad.csv", "id\n1,2,3\n")
    assert embedded.run().status == "partial"
    assert alerts_for(caplog) == {("lakeload-run-failed", "orders")}
    embedded.connections["lake"] = {"folder": "missing"}
    embedded.configure()
    assert embedded.run().status == "failed"
    assert alerts_for(caplog) == {("lakeload-run-failed", "orders")}
    record_poison(embedded.workspace, ARRIVALS, "text", "a reason", "a subject", "orders")
    assert alerts_for(caplog) == {("lakeload-poison-message", "orders")}


def test_an_alert_matches_a_run_with_a_long_error(embedded, caplog):
    caplog.set_level(logging.INFO, "lakeload")
    log_ending(replace(embedded.run(), status=RunStatus.FAILED, error="😀" * 5000))
    assert alerts_for(caplog) == {("lakeload-run-failed", "orders")}


def test_an_alert_matches_a_stale_pipeline(tmp_path, sqlite_url, azurite, caplog):
    with Project(tmp_path, sqlite_url) as project, deployed(project, azurite):
        project.configure(schedule="0 * * * *")
        dispatch(project.workspace)
        assert alerts_for(caplog) == set()
        dispatch(project.workspace, utc_now() + timedelta(days=2))
    assert ("lakeload-pipeline-stale", "orders") in alerts_for(caplog)


def test_the_alerts_name_every_marker_and_only_real_statuses_and_functions():
    text = " ".join(queries().values())
    markers = {value for value in vars(run_logging).values() if str(value).startswith("LAKELOAD_")}
    assert set(re.findall(r"LAKELOAD_\w+", text)) == markers
    statuses = re.findall(r'"(\w+)"', re.search(r"fields\.status\) in \((.*?)\)", text)[1])
    harmless = {RunStatus.SUCCEEDED, RunStatus.SKIPPED, RunStatus.CANCELLED}
    assert set(statuses) == {each for each in RunStatus if each.is_final} - harmless
    timer = re.search(r'name in \("(\w+)"', queries()["lakeload-timer-silent"])[1]
    assert index(ROOT, deploy().settings)[timer][0]["type"] == "timerTrigger"


def test_the_host_passes_on_the_lines_that_alerts_need():
    host = json.loads((ROOT / "host.json").read_bytes())["logging"]
    assert host["logLevel"]["Function"] == host["logLevel"]["Host.Results"] == "Information"
    assert "Trace" in host["applicationInsights"]["samplingSettings"]["excludedTypes"].split(";")
