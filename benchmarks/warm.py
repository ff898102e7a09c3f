"""A deployed app with one pipeline, from Azurite into PostgreSQL, driven through Microsoft's worker."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import psycopg
from azure.storage.blob import ContainerClient

from benchmarks.comparisons import check
from benchmarks.contenders import Failed
from benchmarks.datasets import Dataset
from benchmarks.jobs import Job, azurite, empty_sink
from shared.triggers.queues import RUNS, Queue
from tests.support.events import encoded, event
from tests.support.host import HOST_JSON, Host, deployed
from tests.support.project import Project

_QUEUES = HOST_JSON["extensions"]["queues"]
HANDLERS = _QUEUES["batchSize"] + _QUEUES["newBatchThreshold"]  # the most that the host runs at once

_ANNOUNCE_COMMITS = """
    CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NOTIFY loaded; RETURN NULL; END';
    CREATE TRIGGER announce AFTER INSERT ON orders EXECUTE FUNCTION announce();
    LISTEN loaded"""


def drain(host: Any, queue: str) -> float:
    """With as many handlers as one instance has. Gives the seconds until the last message was handled."""
    done, sent, send = threading.Event(), threading.Semaphore(0), Queue.send
    start = end = time.perf_counter()
    idle: set[int] = set()

    def send_and_wake(*arguments: Any, **options: Any) -> None:
        """Polling often enough to add no wait would take a share of the cores."""
        send(*arguments, **options)
        sent.release()

    def listen(number: int) -> None:
        nonlocal end
        while not done.is_set():
            if host.step(queue):
                end = time.perf_counter()
            else:
                idle.add(number)
                sent.acquire(timeout=0.5)
                idle.remove(number)

    with patch.object(Queue, "send", send_and_wake), ThreadPoolExecutor(HANDLERS) as threads:
        listeners = [threads.submit(listen, number) for number in range(HANDLERS)]
        while not wait(listeners, 0.25, FIRST_COMPLETED).done:
            if (
                len(idle) == HANDLERS
                and not host.queue(queue).get_queue_properties().approximate_message_count
            ):
                break
        done.set()
        sent.release(HANDLERS)
    for listener in listeners:
        listener.result()
    return end - start


def post_run(host: Any, name: str) -> None:
    if (status := host.worker.http("POST", f"/api/v1/pipelines/{name}/runs").status) != 202:
        raise Failed(f"the start was answered with {status}")


def check_runs(host: Any) -> None:
    runs = host.workspace.runs.recent(limit=1000)
    if faults := host.failures + [run for run in runs if run.status != "succeeded"]:
        raise Failed(str(faults[0]))


@dataclass(frozen=True)
class WarmApp:
    host: Any
    container: ContainerClient
    job: Job

    def event(self, name: str) -> str:
        return str(encoded(event(self.container.container_name, f"orders/{name}")))

    def by_message(self, name: str) -> None:
        self.host.worker.queue("load_arrivals", self.event(name))

    def by_timer(self, _name: str = "") -> None:
        self.host.worker.timer("tick")
        self.host.step(RUNS)

    def by_http(self, _name: str = "") -> None:
        post_run(self.host, "orders")
        self.host.step(RUNS)

    @contextmanager
    def commit_timer(self) -> Iterator[Callable[[Callable[[], None]], tuple[float, float]]]:
        """Gives the seconds until another session hears of an action's rows, and until the action ends."""
        with psycopg.connect(self.job.sink, autocommit=True) as listener, ThreadPoolExecutor(1) as thread:
            listener.execute(_ANNOUNCE_COMMITS)

            def heard() -> float:
                if not list(listener.notifies(timeout=60, stop_after=1)):
                    raise Failed("no rows were committed")
                return time.perf_counter()

            def timed(action: Callable[[], None]) -> tuple[float, float]:
                commit, start = thread.submit(heard), time.perf_counter()
                action()
                end = time.perf_counter()
                return commit.result() - start, end - start

            yield timed


@contextmanager
def warm_app(container: ContainerClient, dataset: Dataset) -> Iterator[WarmApp]:
    """At the end, the table must hold just the dataset, and every run must have succeeded."""
    with (
        empty_sink("postgresql") as (directory, url),
        Project(directory, url, container, azurite()) as project,
    ):
        project.configure(source={"files": "orders/*.csv"}, on_arrival=True, schedule="* * * * * *")
        with deployed(project, azurite()) as settings, Host(settings) as host:
            app = WarmApp(host, container, Job(directory, url))
            yield app
            check(app.job, dataset.totals)
            check_runs(host)
