"""One pipeline under faults: change its source, let it settle, and compare its sink with the model."""

import io
import logging
import random
import time
import traceback
from collections import Counter
from contextlib import ExitStack
from dataclasses import astuple, dataclass, field
from urllib.parse import urlsplit

import pyarrow.parquet as pq
from azure.storage.queue import QueueClient

from shared.common.credentials import use_credential
from shared.control.successes import Successes
from shared.databases.connect import open_database
from shared.databases.partitions import partitions_of
from shared.engine.audit import Fault
from shared.operations.verify import verify
from shared.storage.accounts import StorageAccount
from shared.triggers.poison import list_poison
from shared.triggers.queues import ARRIVALS, queue_name
from tests.campaign.clock import FastClock
from tests.campaign.faults import Faults
from tests.campaign.file_model import FileModel
from tests.campaign.instances import PROCESSES, Deployment, Instance
from tests.campaign.network import TcpRelay
from tests.campaign.rounds import NAME as SEQUENCE
from tests.campaign.rounds import Rounds
from tests.campaign.row_model import RowModel
from tests.campaign.watch import Watch
from tests.support import databases
from tests.support.host import deployed
from tests.support.project import Project
from tests.support.storage import NoTokens, azurite_connection_string, fresh_container

log = logging.getLogger("campaign")

SERVERS = {
    "postgresql": databases.postgres_database,
    "mysql": databases.mysql_database,
    "mssql": databases.mssql_database,
}
# The relay has to read the statements, to know a commit.
_WITHOUT_TLS = {"postgresql": "sslmode=disable", "mysql": "ssl_mode=disabled", "mssql": "Encrypt=no"}
_INSTANCES = 3
_STEP_SECONDS = 0.2
_PATIENCE_SECONDS = 400
_CHANGES_PER_FAULT = 3  # so that a slow machine is not left with a backlog


@dataclass(frozen=True)
class Scenario:
    source: str  # files or rows
    sink: str  # a kind of database, or lake
    mode: str
    # sequence: it is a step of one. wait: until a marker is there. partitions: its table has them.
    # backfills: an operator keeps asking for them. logs: files are rotated. new: files are only added.
    twist: str = ""

    def __str__(self):
        return "-".join(filter(None, astuple(self)))


SCENARIOS = [
    Scenario(source, sink, mode)
    for sink in ("sqlite", *SERVERS, "lake")
    for source in ("files", "rows")
    for mode in ("append", "upsert", "replace")
    if sink != "lake" or mode == "append" or (source, mode) == ("rows", "replace")
]
SCENARIOS += [
    *(Scenario("rows", sink, "append", "sequence") for sink in ("sqlite", *SERVERS, "lake")),
    Scenario("files", "postgresql", "append", "wait"),
    Scenario("files", "lake", "append", "wait"),
    Scenario("rows", "mysql", "upsert", "wait"),
    *(Scenario("rows", sink, "append", "partitions") for sink in ("postgresql", "mysql")),
    *(Scenario("files", sink, "append", "logs") for sink in ("sqlite", "postgresql", "lake")),
    Scenario("files", "mysql", "upsert", "logs"),
    Scenario("files", "postgresql", "append", "backfills"),
    Scenario("files", "mysql", "upsert", "backfills"),
    Scenario("files", "lake", "append", "backfills"),
    Scenario("rows", "postgresql", "append", "backfills"),
]


@dataclass
class Verdict:
    faults: Counter
    rows: int  # that the model expects
    lost: list
    doubled: list  # or there when they should not be
    complaints: list = field(default_factory=list)

    @property
    def findings(self):
        wrong = {"lost": self.lost, "doubled": self.doubled}
        return [f"{how}: {rows}" for how, rows in wrong.items() if rows] + self.complaints


def run_trial(scenario, seed, faults, directory):
    """One that breaks down has that as its finding, so that a campaign's other trials go on."""
    use_credential(NoTokens())
    try:
        with Trial(scenario, seed, directory / str(scenario)) as trial:
            return trial.run(faults)
    except Exception:
        return Verdict(Counter(), 0, [], [], [traceback.format_exc()])


class Trial(ExitStack):
    """The seed fixes the choices. How the processes interleave is the system's choice, and varies."""

    def __init__(self, scenario, seed, directory):
        super().__init__()
        self.scenario, self.directory = scenario, directory
        self._chance = random.Random(f"{seed} {scenario}")
        self._clock, self._instances, self._services = FastClock(PROCESSES), [], []
        self._faults = Faults(self._own_chance(), self._clock, self._instances)
        self._seeds = self._own_chance()

    def _own_chance(self):
        return random.Random(self._chance.random())

    def __enter__(self):
        with ExitStack() as undo:
            undo.push(self)
            self._deploy()
            undo.pop_all()
        return self

    def _deploy(self):
        scenario, chance, azurite = self.scenario, self._chance, azurite_connection_string()
        self.directory.mkdir(parents=True, exist_ok=True)
        self._log_to(self.directory / "trial.log")
        uses_lake = scenario.source == "files" or scenario.sink == "lake"
        in_blobs = uses_lake and scenario.twist != "logs" and chance.random() < 0.5
        container = None
        if in_blobs:  # with retries, since Azurite closes idle connections
            name = self.enter_context(fresh_container(azurite)).container_name
            container = StorageAccount(azurite).blob_service().get_container_client(name)
        server = SERVERS.get(scenario.sink)
        url = self.enter_context(server()) if server else f"sqlite:///{self.directory}/warehouse.db"
        project = self.project = self.enter_context(Project(self.directory, url, container, azurite))
        settings = self.enter_context(deployed(project, azurite))
        self._successes = Successes(project.workspace.store)  # not through the relays

        storage = azurite
        for service in ("queue", "table", *(["blob"] if in_blobs else [])):
            endpoint = StorageAccount(azurite).endpoint(service)
            storage = storage.replace(endpoint, self._relayed(service, endpoint))
        relayed = {"AzureWebJobsStorage": storage, "LAKE": storage}
        if server:
            relayed["WAREHOUSE"] = self._relayed("sink", url)
        if scenario.source == "files":
            arrivals = QueueClient.from_connection_string(azurite, queue_name(ARRIVALS, settings))
            self._model = FileModel(project, scenario, self._own_chance(), self._clock, arrivals.send_message)
        else:
            source_url = self.enter_context(SERVERS[chance.choice(["postgresql", "mysql"])]())
            source = open_database(source_url, self.directory)
            self.callback(source.close)
            project.connections["crm"] = {"database": "${CRM}"}
            relayed["CRM"] = self._relayed("source", source_url)
            self._model = RowModel(source, scenario.mode, self._own_chance())
        self.callback(self._model.finish)

        # This process reads the sink directly, since pyodbc can hold up the relay's threads.
        project.settings |= relayed | {"WAREHOUSE": url}
        self._rounds, self._gate = None, self.directory / "gate" / "open"
        config = {"pipelines": {"orders": self._pipeline()}}
        if scenario.twist == "sequence":
            self._rounds = Rounds(project, scenario.sink == "lake", self._own_chance())
            config = self._rounds.config(config["pipelines"]["orders"])
        project.write_config(**config)
        log.info("%s", project.config_path.read_text())
        self._deployment = Deployment(
            settings | relayed,
            azurite,
            self._clock,
            self.directory / "trial.log",
            self._relay("sqlite", None).port if scenario.sink == "sqlite" else None,
            streaming=chance.random() < 0.3,
            started=SEQUENCE if self._rounds else "orders",
            is_orchestrated=scenario.twist in ("sequence", "wait"),
            backfills=scenario.twist == "backfills",
        )
        self.callback(lambda: [instance.discard() for instance in self._instances])

    def _log_to(self, path):
        handler = logging.FileHandler(path)
        handler.setFormatter(logging.Formatter("%(asctime)s ** %(message)s"))
        log.setLevel(logging.INFO)
        log.propagate = False
        log.addHandler(handler)
        self.callback(handler.close)
        self.callback(log.removeHandler, handler)

    def _relay(self, service, target):
        self._services.append(service)
        return self.enter_context(TcpRelay(service, target, self._faults.on_request))

    def _relayed(self, service, url):
        parts = urlsplit(url)
        relay = self._relay(service, (parts.hostname, parts.port))
        user, at, _ = parts.netloc.rpartition("@")
        query = "&".join(filter(None, [parts.query, _WITHOUT_TLS.get(parts.scheme)]))
        return parts._replace(netloc=f"{user}{at}127.0.0.1:{relay.port}", query=query).geturl()

    def _pipeline(self):
        source, sink, options = self._model.pipeline()
        mode = self.scenario.mode
        if self.scenario.sink == "lake":
            sink = {"connection": "lake", "path": "out/all.parquet" if mode == "replace" else "out/"}
            sink |= {"mode": mode} if mode == "replace" else {}
        else:
            sink |= {"connection": "warehouse", "table": "orders", "mode": mode}
            sink |= {"key": ["id"]} if mode == "upsert" else {}
        if self.scenario.twist == "partitions":
            sink["partition_by"] = {"column": "day", "period": "day"}
        if self.scenario.twist == "wait":
            self._gate.parent.mkdir()
            self.project.connections["gate"] = {"folder": "gate"}
            until = {"marker": "open", "connection": "gate", "every": "10s"}
            options = {"until": until | {"keep_watching": self._chance.random() < 0.5}}  # and no events
        return {"source": source, "sink": sink, "schedule": "* * * * *", **options}

    def run(self, faults, **every_trap):
        """It ends early if a reader sees a row twice."""
        self._model.change()
        watch = self.enter_context(Watch(self._sink_rows)) if self.scenario.sink != "lake" else None
        counted, changes, deadline = 0, 0, time.monotonic() + _PATIENCE_SECONDS
        while counted < faults and not (watch and watch.doubled):
            self._faults.set_traps(self._services, **every_trap)
            self._tend()
            if changes < _CHANGES_PER_FAULT * (counted + 1):
                self._await_work()
                self._model.change()
                changes += 1
            if self.scenario.twist == "wait" and self._chance.random() < 0.2:
                self._gate.unlink() if self._gate.exists() else self._gate.touch()
            changes -= 0.25  # a few come whatever happens, since some traps need a load
            if self._faults.counts.total() > counted:
                counted, deadline = self._faults.counts.total(), time.monotonic() + _PATIENCE_SECONDS
                if self._rounds:
                    self._rounds.after_a_fault()
            assert time.monotonic() < deadline, f"the app has stopped working; see {self._deployment.log}"
        self._faults.stop()
        self._model.finish()
        if self.scenario.twist == "wait":
            self._gate.touch()
        complaints = [] if self._settle() else ["no run succeeded once the faults had stopped"]
        found = Counter(self._sink_rows())
        expected = self._model.expected(found)
        if self._rounds:
            numbers, taken = self._rounds.compare(self._sink_rows)
            expected, found = expected + numbers, found + taken
        lost, doubled = (sorted(rows.elements(), key=str) for rows in (expected - found, found - expected))
        complaints += self._misplaced() if self.scenario.twist == "partitions" else []
        complaints += [f"a poison message: {each.reason}" for each in list_poison(self.project.workspace)]
        if watch:
            doubled = sorted({*doubled, *watch.doubled}, key=str)
            complaints += watch.complaints
        return Verdict(self._faults.counts, expected.total(), lost, doubled, complaints + self._audit())

    def _await_work(self):
        """Briefly, so that a change meets a load. On a quick machine all are idle at the end of a step."""
        deadline = time.monotonic() + _STEP_SECONDS
        while time.monotonic() < deadline and not any(it.at_work for it in self._instances):
            time.sleep(0.005)

    def _tend(self):
        """The platform's part. Returns where the window of the last successful run ended."""
        for instance in list(self._instances):
            if instance.killed:
                self._instances.remove(instance)
                instance.discard()
            else:
                assert instance.exit_code is None, f"an instance ended with {instance.exit_code}"
                instance.resume_when_due(self._clock.seconds())
        while len(self._instances) < _INSTANCES:
            self._instances.append(Instance(self._deployment, self._seeds.random()))
        asked = time.monotonic()
        if success := self._successes.last("orders"):
            self._model.confirm(success.window_end)
        # A step is seven seconds to the app, which must be time enough for a few requests.
        time.sleep(min(max(_STEP_SECONDS, 3 * (time.monotonic() - asked)), 2))
        self._faults.pass_time(7)
        # Not its start: a run that a paused timer had claimed starts late, and keeps its old window.
        return success and success.window_end

    def _settle(self):
        """The app must recover by itself, and one whole run must be enough. Paused workers get their say."""
        log.info("settling")
        quiet, deadline = self._clock.now(), time.monotonic() + _PATIENCE_SECONDS
        while (self._tend() or quiet) <= quiet or any(each.paused_until for each in self._instances):
            if time.monotonic() > deadline:
                return False
        for instance in self._instances:
            instance.leave()
        while any(instance.exit_code is None for instance in self._instances):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
            self._faults.pass_time(7)
        return True

    def _sink_rows(self, name="orders", columns=("id", "serial")):
        project, folder = self.project, "out" if name == "orders" else name
        if self.scenario.sink != "lake":
            return project.rows(name, list(columns)) if project.table(name) else []
        if project.container:
            names = project.container.list_blob_names(name_starts_with=f"{folder}/")
            files = [project.container.download_blob(name).readall() for name in names]
        else:
            files = [path.read_bytes() for path in project.inbox.glob(f"{folder}/**/*.parquet")]
        tables = [pq.read_table(io.BytesIO(file), columns=list(columns)) for file in files]
        return [tuple(row.values()) for table in tables for row in table.to_pylist()]

    def _misplaced(self):
        """Each day that has rows must have come to have its partition."""
        table, days = self.project.table(), {day for (day,) in self._sink_rows(columns=["day"])}
        with self.project.database.transaction(read_only=True) as session:
            bounds = {each.date() for each in partitions_of(session, table, table.column("day")).bounds()}
        return [f"{day} has no partition" for day in sorted(days - bounds)]

    def _audit(self):
        audit = verify(self.project.workspace, "orders", deep=True)
        faults = [
            f"verify: {each.path or each.kind}: {each.message}"
            for each in audit.discrepancies
            if not (each.kind is Fault.MISSING and each.path in self._model.removed)
        ]
        return faults if audit.checked or faults else [f"verify checked nothing: {audit.unchecked}"]
