"""Each source, sink, mode and format through each interface, on a small and a large input.

Every timing is of a first load, into an empty sink. That of the command line is of its whole process. The
others are of a running app, from the trigger to the last message handled. The host's wait between two polls
of a queue is in none.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml
from azure.storage.blob import ContainerClient

from benchmarks.comparisons import MILLION, WORKLOADS, Workload, check, filled_database
from benchmarks.contenders import Command, Failed, lakeload, timed
from benchmarks.datasets import Dataset
from benchmarks.jobs import Job, azurite, empty_sink
from benchmarks.warm import check_runs, drain, post_run
from shared.databases.connect import open_database
from shared.triggers.messages import FilesWaiting, encode
from shared.triggers.queues import ARRIVALS, FLOWS, RUNS
from tests.support.durable import TaskHub
from tests.support.events import encoded, event
from tests.support.host import Host, app_storage
from tests.support.storage import fresh_container

_MARKER = "_SUCCESS"
_FUNCTION = """CREATE FUNCTION orders_after(bigint) RETURNS SETOF orders LANGUAGE sql STABLE
    AS 'SELECT * FROM orders WHERE order_id > $1'"""


@dataclass(frozen=True)
class Feature:
    workload: Workload
    source: dict[str, Any] = field(default_factory=dict)  # options to set; None removes one
    sink: dict[str, Any] = field(default_factory=dict)
    blobs: str = "orders/"  # where a source on Azurite has its files
    to_azurite: bool = False


_TABLE = WORKLOADS["table"]
FEATURES = {
    name: Feature(workload)
    for name, workload in WORKLOADS.items()
    # The small inputs and `csv` stand for these.
    if name not in ("large-folder", "many-folder", "one") and not (workload.again or workload.earlier)
} | {
    "latest-folder": Feature(
        Workload(MILLION),
        {"latest_folder": "orders/", "files": "*.csv", "marker": _MARKER},
        blobs="orders/2026-01-31/",
    ),
    "dated-path": Feature(
        Workload(MILLION), {"files": "orders/{date:%Y-%m-%d}/*.csv"}, blobs="orders/2026-01-31/"
    ),
    "query": Feature(_TABLE, {"table": None, "query": "SELECT * FROM orders"}),
    "procedure": Feature(_TABLE, {"table": None, "procedure": "orders_after", "start_from": 0}),
    "table-upsert": Feature(replace(_TABLE, mode="upsert")),
    "table-replace": Feature(replace(_TABLE, mode="replace")),
    "table-to-blobs": Feature(replace(_TABLE, sink="lake"), to_azurite=True),
    "blobs-to-blobs": Feature(Workload(MILLION, sink="lake"), to_azurite=True),
    "many-to-blobs": Feature(Workload(Dataset(200, 100), sink="lake"), to_azurite=True),
    "blobs-copied": Feature(
        Workload(replace(MILLION, format="parquet"), sink="lake"), sink={"format": "copy"}, to_azurite=True
    ),
}
if os.environ.get("LAKELOAD_TEST_MSSQL"):
    FEATURES["to-sql-server"] = Feature(Workload(Dataset(2, 100_000), "folder", "mssql"))
    FEATURES["from-sql-server"] = Feature(Workload(Dataset(2, 100_000), "mssql"))


def _small(workload: Workload) -> Workload:
    return replace(
        workload, dataset=replace(workload.dataset, files=1, rows=100), tables=min(workload.tables, 2)
    )


def _large(workload: Workload) -> Workload:
    """Half the rows of the comparison with the peers."""
    return replace(workload, dataset=replace(workload.dataset, rows=workload.dataset.rows // 2))


@dataclass(frozen=True)
class Trial:
    command: Command
    name: str  # of the pipeline or sequence
    events: list[str]

    @contextmanager
    def configuration(self) -> Iterator[dict[str, Any]]:
        """To edit."""
        config = yaml.safe_load(self.config_path.read_text())
        yield config
        self.config_path.write_text(yaml.safe_dump(config))

    @property
    def config_path(self) -> Path:
        return self.command.directory / "pipelines.yaml"

    @contextmanager
    def app(self, **options: Any) -> Iterator[tuple[Any, TaskHub]]:
        with self.configuration() as config:
            config.get("sequences", config["pipelines"])[self.name] |= options
        with app_storage(azurite()) as storage, TaskHub() as hub:
            settings = self.command.settings | storage | {"LAKELOAD_CONFIG": str(self.config_path)}
            with Host(settings, durable_url=hub.url) as host:
                host.workspace.store.put("benchmark", "", {})  # a running app has its table
                yield host, hub
                check_runs(host)


def _work_off(host: Any, hub: TaskHub) -> float:
    if not host.workspace.config.sequences:
        return drain(host, RUNS)
    return timed(lambda: (host.step(FLOWS), hub.run(host.worker))).seconds


def by_command(trial: Trial) -> float:
    return trial.command.time().seconds


def by_timer(trial: Trial) -> float:
    with trial.app(schedule="* * * * * *") as (host, hub):
        return timed(lambda: host.worker.timer("tick")).seconds + _work_off(host, hub)


def by_events(trial: Trial) -> float:
    with trial.app(on_arrival=True) as (host, _), ThreadPoolExecutor(4) as threads:
        list(threads.map(host.queue(ARRIVALS).send_message, trial.events))
        return drain(host, ARRIVALS)


def by_http(trial: Trial) -> float:
    with trial.app() as (host, hub):
        return timed(lambda: post_run(host, trial.name)).seconds + _work_off(host, hub)


INTERFACES: dict[str, Callable[[Trial], float]] = {
    "command": by_command,
    "timer": by_timer,
    "events": by_events,
    "HTTP": by_http,
}


class Sources:
    """Each is filled once, and lasts as long as the stack."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._made: dict[object, tuple[dict[str, Any], list[str]]] = {}

    def of(self, feature: Feature) -> tuple[dict[str, Any], list[str]]:
        """The fields of a Job that name the source, and the events that announce its files."""
        workload = feature.workload
        if (key := (workload.source, workload.dataset, workload.tables, feature.blobs)) not in self._made:
            make = {"folder": self._folder, "azurite": self._container}.get(workload.source, self._database)
            self._made[key] = make(feature)
        return self._made[key]

    def _folder(self, feature: Feature) -> tuple[dict[str, Any], list[str]]:
        folder = feature.workload.dataset.folder
        newest = max(path.stat().st_mtime for path in folder.iterdir())
        time.sleep(max(newest + 1 - time.time(), 0))  # a scheduled run's window ends at a whole second
        return {"folder": folder}, [encode(FilesWaiting("orders", (path.name,))) for path in folder.iterdir()]

    def _container(self, feature: Feature) -> tuple[dict[str, Any], list[str]]:
        container = self._stack.enter_context(fresh_container(azurite()))

        def upload(path: Path) -> str:
            container.upload_blob(name := feature.blobs + path.name, path.read_bytes())
            return name

        with ThreadPoolExecutor(4) as threads:
            names = list(threads.map(upload, feature.workload.dataset.folder.iterdir()))
        container.upload_blob(marker := feature.blobs + _MARKER, b"")
        name = container.container_name
        return {"container": name}, [encoded(event(name, path)) for path in (*names, marker)]

    def _database(self, feature: Feature) -> tuple[dict[str, Any], list[str]]:
        workload = feature.workload
        tables = tuple(f"orders{number or ''}" for number in range(workload.tables))
        url = filled_database(self._stack, workload.source, workload.dataset, tables)
        if workload.source == "postgresql":
            with closing(open_database(url, Path())) as database, database.transaction() as session:
                session.execute(_FUNCTION)
        return {"database": url, "tables": tables}, []


def _download(container: ContainerClient, folder: Path) -> None:
    for name in container.list_blob_names():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(container.download_blob(name).readall())


def measure(feature: Feature, interface: str, sources: Sources) -> float | None:
    """None if the feature has no such interface."""
    workload, (source, events) = feature.workload, sources.of(feature)
    if interface == "events" and not events:
        return None
    with empty_sink(workload.sink) as (directory, sink), fresh_container(azurite()) as container:
        job = Job(directory, sink, workload.dataset.format, mode=workload.mode, **source)
        command = lakeload(job)
        command.settings["STORAGE"] = azurite()
        trial = Trial(command, str(command.arguments[-1]), events)
        with trial.configuration() as config:
            for part, options in (("source", feature.source), ("sink", feature.sink)):
                merged = config["pipelines"]["orders"][part] | options
                config["pipelines"]["orders"][part] = {k: v for k, v in merged.items() if v is not None}
            if feature.to_azurite:
                config["connections"]["sink"] = {
                    "storage": "${STORAGE}",
                    "container": container.container_name,
                }
        seconds = INTERFACES[interface](trial)
        _download(container, Path(sink))
        check(job, workload.totals)
    return seconds


def main() -> None:
    sizes = {"small": _small, "large": _large}
    parser = argparse.ArgumentParser("python -m benchmarks.interfaces", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(FEATURES))
    parser.add_argument("--size", choices=sizes, action="append", help="by default, both")
    parser.add_argument("--through", choices=INTERFACES, action="append", help="by default, all")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(FEATURES):
        parser.error(f"there is no workload {min(unknown)!r}")
    chosen, interfaces, failed = options.size or list(sizes), options.through or list(INTERFACES), False

    def cell(name: str, interface: str, size: str) -> str:
        nonlocal failed
        feature = replace(FEATURES[name], workload=sizes[size](FEATURES[name].workload))
        try:
            seconds = measure(feature, interface, sources)
        except Failed as failure:
            print(f"{name}, {size}, {interface}: {failure}", file=sys.stderr)
            failed = True
            return "fails"
        return "–" if seconds is None else f"{seconds:.2f}"

    print(f"| Seconds: {' / '.join(chosen)} | {' | '.join(interfaces)} |\n|---|{'---|' * len(interfaces)}")
    with ExitStack() as stack:
        sources = Sources(stack)
        for name in options.workloads or FEATURES:
            if interface := next((each for each in interfaces if each != "command"), None):
                cell(name, interface, "small")  # a running app has imported what it needs
            cells = [" / ".join(cell(name, interface, size) for size in chosen) for interface in interfaces]
            print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
