"""Whether time stays in proportion at ten times the size, and whether an instance can hold its busiest hour.

lakeload is held to the caps in instance.py. The exit status is 1 if a workload passes one.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv

from benchmarks import instance
from benchmarks.comparisons import Workload, check, filled_database
from benchmarks.contenders import Command, Failed, Timing, configure_lakeload
from benchmarks.datasets import Dataset
from benchmarks.jobs import Job, empty_sink, uploaded
from benchmarks.status import FIRST, NEW_FILES, fill_lake, fill_ledger
from shared.triggers.queues import ARRIVALS, RUNS
from tests.support.project import Project

_ORDERS = Dataset(1, 400_000)
# Each file is large enough for its load to reach the most memory that it will take.
_HUNGRY = {
    "blobs": Workload(_ORDERS),
    "upsert": Workload(replace(_ORDERS, shuffled=True), "folder", mode="upsert"),
    "excel": Workload(replace(_ORDERS, format="xlsx"), "folder"),
    "json": Workload(replace(_ORDERS, format="json"), "folder"),
    "gzip": Workload(replace(_ORDERS, format="csv.gz"), "folder", "mysql"),
    "parquet": Workload(replace(_ORDERS, format="parquet"), "azurite", "sqlite", "upsert"),
    "zipped-parquet": Workload(Dataset(1, 80_000, "parquet.zip", "text"), "folder", "lake"),
    "wide": Workload(Dataset(1, 10_000, shape="widest"), "folder"),
    "files-to-lake": Workload(Dataset(1, 80_000, shape="text"), "azurite", "lake"),
    "table": Workload(_ORDERS, "postgresql", mode="upsert"),
    "table-to-lake": Workload(_ORDERS, "postgresql", "lake"),
}

Figures = tuple[Timing, float]  # and the peak of temporary disk, in MB
Cases = dict[str, Callable[[], Figures]]


def loads_at_once() -> int:
    """What host.json lets one instance have: the handlers of the queues that load, and the activities."""
    host = json.loads((Path(__file__).parents[1] / "host.json").read_text())["extensions"]
    handlers = host["queues"]["batchSize"] + host["queues"]["newBatchThreshold"]
    return len([RUNS, ARRIVALS]) * handlers + host["durableTask"]["maxConcurrentActivityFunctions"]


def _on_instance(projects: Sequence[Path], at_once: int = 1) -> Figures:
    with TemporaryDirectory() as folder:
        arguments: list[str | Path] = [sys.executable, "-P", instance.__file__, str(at_once), *projects]
        timing = Command(arguments, projects[0], {"TMPDIR": folder}).time()
    return timing, float((projects[0] / instance.DISK_REPORT).read_text())


def _write(path: Path, first: int, rows: int, columns: int = 5) -> None:
    """Each row's `version` is the first id of its file."""
    step = min(rows, 1_000_000 // columns)
    with path.open("wb") as file:
        for start in range(first, first + rows, step):
            ids = pa.arange(start, min(start + step, first + rows))
            kinds = [
                pc.binary_join_element_wise("a note, of some length, on order", ids.cast(pa.string()), " "),
                pc.add(pc.bit_wise_and(ids, 255), 20_000).cast(pa.int32()).cast(pa.date32()),
                pc.bit_wise_and(pc.multiply(ids, 7919), 2**18 - 1),
            ]
            cells = {f"c{number}": kinds[number % 3] for number in range(columns - 2)}
            table = pa.table({"id": ids, "version": pa.repeat(first, len(ids)), **cells})
            csv.write_csv(table, file, csv.WriteOptions(include_header=start == first))


@contextmanager
def _project() -> Iterator[Project]:
    with empty_sink("postgresql") as (directory, url), Project(directory, url) as project:
        yield project


def _load(project: Project, tables: list[str], rows: int, versions: int) -> Figures:
    figures = _on_instance([project.directory])
    with project.database.transaction(read_only=True) as session:
        for table in tables:
            if (found := session.query(f"SELECT COUNT(*), SUM(version) FROM {table}")) != [(rows, versions)]:
                raise Failed(f"wrong totals in {table}: {found}")
    return figures


def _one_file(rows: int, columns: int = 5, pipelines: int = 1) -> Figures:
    tables = [f"orders{number}" for number in range(pipelines)]
    with _project() as project:
        source = {"connection": "lake", "files": "*.csv"}
        sinks = {name: {"connection": "warehouse", "table": name} for name in tables}
        project.write_config(pipelines={name: {"source": source, "sink": sinks[name]} for name in tables})
        _write(project.inbox / "a.csv", 1, rows, columns)
        return _load(project, tables, rows, rows)


def _upsert(rows: int) -> Figures:
    with _project() as project:
        project.configure(sink={"mode": "upsert", "key": "id"})
        _write(project.inbox / "a.csv", 0, rows)
        _load(project, ["orders"], rows, 0)
        _write(project.inbox / "b.csv", half := rows // 2, rows)
        return _load(project, ["orders"], rows + half, rows * half)


def _beside_old_files(files: int) -> Figures:
    with _project() as project:
        _write(project.inbox / FIRST, 0, 1)
        first = project.run()
        fill_lake(project.inbox, files)
        fill_ledger(project.workspace, first.id)
        for number in (new := range(1, NEW_FILES + 1)):
            _write(project.inbox / f"{number}.csv", number, 1)
        return _load(project, ["orders"], 1 + len(new), sum(new))


def _crowd(kinds: Sequence[Workload]) -> Figures:
    with ExitStack() as stack:
        sources: dict[Dataset, str] = {}
        jobs = []
        for workload in (workloads := list(islice(cycle(kinds), loads_at_once()))):
            dataset = workload.dataset
            job = Job(*stack.enter_context(empty_sink(workload.sink)), dataset.format, mode=workload.mode)
            if workload.source == "folder":
                job = replace(job, folder=dataset.folder)
            elif workload.source == "azurite":
                job = replace(job, container=uploaded(dataset))
            else:
                if dataset not in sources:
                    sources[dataset] = filled_database(stack, workload.source, dataset, job.tables)
                job = replace(job, database=sources[dataset])
            settings = configure_lakeload(job, max_parallel=1)
            (job.directory / "local.settings.json").write_text(json.dumps({"Values": settings}))
            jobs.append(job)
        figures = _on_instance([job.directory for job in jobs], len(jobs))
        for job, workload in zip(jobs, workloads, strict=True):
            check(job, workload.totals)
        return figures


def _workloads() -> dict[str, Cases]:
    crowd = f"{loads_at_once()} loads at once"
    return {
        "size": {f"{rows:,} rows": partial(_one_file, rows) for rows in (4_000_000, 42_000_000)},
        "width": {f"20,000 rows of {n} columns": partial(_one_file, 20_000, n) for n in (50, 400, 500)},
        "upsert": {f"upsert of {rows:,} rows, half there": partial(_upsert, rows) for rows in (10**6, 10**7)},
        "ledger": {
            f"{NEW_FILES} new files beside {n:,} old": partial(_beside_old_files, n) for n in (10**5, 10**6)
        },
        "pipelines": {f"{n} pipelines in turn": partial(_one_file, 100, pipelines=n) for n in (20, 200)},
        "crowd": {f"{crowd}, of every kind": partial(_crowd, list(_HUNGRY.values()))},
        **{f"crowd-{name}": {f"{crowd}: {name}": partial(_crowd, [kind])} for name, kind in _HUNGRY.items()},
    }


def main() -> None:
    workloads, failed = _workloads(), False
    parser = argparse.ArgumentParser("python -m benchmarks.scale")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(workloads))
    names = parser.parse_args().workloads or workloads
    print("| Workload | Time | Own CPU | Peak memory | Temporary disk |\n|---|---|---|---|---|")
    for what, measure in (case for name in names for case in workloads[name].items()):
        try:
            timing, disk = measure()
            cells = (
                f"{timing.seconds:.1f} s | {timing.own_cpu:.1f} s | {timing.megabytes:.0f} MB | {disk:.0f} MB"
            )
        except Failed as failure:
            cells, failed = f"fails: {' '.join(str(failure).split())[-300:]} | | |", True
        print(f"| {what} | {cells} |", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
