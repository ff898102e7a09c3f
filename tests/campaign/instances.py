"""Instances of the app, each a process that fires the timer, starts runs over HTTP and serves the queues."""

import logging
import multiprocessing
import os
import random
import signal
import socket
import sqlite3
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from azure.core.exceptions import HttpResponseError
from azure.storage.queue import QueueServiceClient

from shared.common.credentials import use_credential
from shared.common.errors import LakeloadError
from shared.operations.state import backfill
from shared.sources.files import contents
from shared.triggers.queues import ARRIVALS, FLOWS, QUEUES, RUNS
from tests.campaign.clock import HIDDEN_SECONDS, FastClock
from tests.support.durable import TaskHub
from tests.support.host import Host
from tests.support.storage import NoTokens
from tests.support.worker import WorkerError

# A new instance is forked from a process that has done the imports.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [
        __name__,
        "azure.data.tables",
        "azure.durable_functions",
        "azure.storage.blob",
        "azurefunctions.extensions.bindings.blob",
        "shared.databases.mysql.database",
        "shared.databases.postgresql.database",
        "shared.databases.sqlite.database",
        "shared.triggers.scheduler.tick",
        "shared.triggers.orchestration.activities",
        "shared.functions.http",
        "shared.sinks.table.file_target",
        "shared.sinks.lake.file_target",
        "shared.sinks.lake.row_target",
        "shared.sinks.table.row_target",
    ]
)


@dataclass(frozen=True)
class Deployment:
    settings: dict
    azurite: str  # not through the relay: the host's own requests are no part of the app
    clock: FastClock
    log: Path
    sqlite_relay: int | None
    streaming: bool  # whether every file takes the path of a large one
    started: str  # the pipeline or sequence
    is_orchestrated: bool
    backfills: bool


class Instance:
    def __init__(self, deployment, seed):
        self._busy, self._leaving = PROCESSES.RawArray("b", 2), PROCESSES.RawValue("b", 0)
        self._process = PROCESSES.Process(
            target=_serve, args=[deployment, seed, self._busy, self._leaving], daemon=True
        )
        self._process.start()
        self.pid = self._process.pid
        self.killed, self.paused_until = False, None
        self._unpaused = threading.Event()

    @property
    def at_work(self):
        """Whether one of the app's functions is running."""
        return any(self._busy) and not self.killed and self.paused_until is None

    @property
    def exit_code(self):
        return self._process.exitcode

    def kill(self):
        self.killed = True
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)

    def pause(self, until):
        os.kill(self.pid, signal.SIGSTOP)
        self._unpaused.clear()
        self.paused_until = until

    def await_resumption(self):
        self._unpaused.wait()

    def resume_when_due(self, now):
        if self.paused_until is not None and now > self.paused_until:
            os.kill(self.pid, signal.SIGCONT)
            self.paused_until = None
            self._unpaused.set()

    def leave(self):
        """After the work in hand."""
        self._leaving.value = 1

    def discard(self):
        self._process.kill()
        self._process.join()
        self._process.close()
        self._unpaused.set()


class _Marking:
    """Passes calls to the worker, and shows the director when one is under way."""

    def __init__(self, worker, busy):
        self._worker, self._busy = worker, busy

    def __getattr__(self, trigger):
        thread = trigger in ("timer", "http")

        def invoke(*arguments, **options):
            self._busy[thread] = 1
            try:
                return getattr(self._worker, trigger)(*arguments, **options)
            except WorkerError as error:
                logging.getLogger("lakeload").error("An invocation failed: %s", error)
                raise
            finally:
                self._busy[thread] = 0

        return invoke


def _serve(deployment, seed, busy, leaving):
    use_credential(NoTokens())
    deployment.clock.install()
    logging.basicConfig(filename=deployment.log, format="%(asctime)s %(process)d %(message)s", force=True)
    logging.getLogger("lakeload").setLevel(logging.INFO)
    if deployment.streaming:
        contents.SMALL_FILE = 0
    if deployment.sqlite_relay:
        _announce_sqlite_statements(deployment.sqlite_relay)
    # A task hub of its own dies with the instance, which is harsher than Durable: the timer must step in.
    hub = TaskHub()
    host = Host(deployment.settings, hidden_for=HIDDEN_SECONDS, durable_url=hub.url)
    host._service = QueueServiceClient.from_connection_string(deployment.azurite)
    with hub, host:
        host.worker = _Marking(host.worker, busy)
        starter = threading.Thread(
            target=_start_runs, args=[host, deployment, seed, busy, leaving], daemon=True
        )
        starter.start()
        chance = random.Random(seed)
        busiest, timers = [FLOWS if deployment.is_orchestrated else RUNS, ARRIVALS], {}
        while not leaving.value and multiprocessing.parent_process().is_alive():
            queues = QUEUES if chance.random() < 0.1 else chance.sample(busiest, 2)
            with suppress(HttpResponseError):  # a failed message came back meanwhile, and is another's now
                handled = [queue for queue in queues if host.step(queue)]
                if not (_orchestrate(hub, host.worker, deployment.clock, timers) or handled):
                    deployment.clock.sleep(10)
        starter.join(timeout=60)


def _orchestrate(hub, worker, clock, timers):
    """One turn of each orchestration whose timer has fired. Says whether there was any."""
    due = [
        name
        for name, it in list(hub.instances.items())
        if not it.done and timers.get(name, 0) <= clock.seconds()
    ]
    for name in due:
        hub.now = clock.now()
        hub._execute(worker, name, hub.instances[name])
        timers[name] = hub.now.timestamp()
    return bool(due)


def _backfill(workspace, clock, busy, leaving):
    """As an operator would: again while a run is in the way, but not after any other failure."""
    while not leaving.value:
        busy[1] = 1
        try:
            backfill(workspace, "orders", None, None).apply()
            return
        except LakeloadError as error:
            if "is under way" not in str(error):
                logging.getLogger("lakeload").info("A backfill failed: %s", error)
                return
        finally:
            busy[1] = 0
        clock.sleep(5)


def _start_runs(host, deployment, seed, busy, leaving):
    chance = random.Random(seed)
    while not leaving.value:
        with suppress(WorkerError):
            if deployment.backfills and chance.random() < 0.3:
                _backfill(host.workspace, deployment.clock, busy, leaving)
            elif chance.random() < 0.6:
                host.worker.timer("tick")
            else:
                host.worker.http("POST", f"/api/v1/pipelines/{deployment.started}/runs")
        deployment.clock.sleep(chance.uniform(0, 180))


def _announce_sqlite_statements(port):
    """SQLite has no network, so each statement is shown to a relay, where a signal can meet it."""
    connect, lock = sqlite3.connect, threading.Lock()
    relay = socket.create_connection(("127.0.0.1", port))

    def announce(statement):
        with lock:
            relay.sendall(statement[:100].encode())
            relay.recv(1)

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(announce)
        return connection

    sqlite3.connect = traced
