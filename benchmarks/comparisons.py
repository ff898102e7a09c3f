"""The workloads that all three loaders do from the command line."""

import math
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from benchmarks.contenders import CONTENDERS, Command, Failed, Timing, lakeload
from benchmarks.datasets import ControlTotals, Dataset
from benchmarks.jobs import Job, empty_sink, uploaded
from shared.databases.connect import open_database

PEER_SECONDS = 40  # after which a peer is stopped
LARGE, MANY, ONE = Dataset(4, 500_000), Dataset(2000, 100), Dataset(1, 100)
MILLION = Dataset(2, 500_000)
SHUFFLED = replace(MILLION, shuffled=True)
# The even ids up to two million: every other id of SHUFFLED is among the first of these.
EVEN_IDS = Dataset(1, 500_000, first_id=2, id_step=2), Dataset(1, 500_000, first_id=1_000_002, id_step=2)


@dataclass(frozen=True)
class Workload:
    dataset: Dataset
    source: str = "azurite"  # or a folder, or a kind of database
    sink: str = "postgresql"
    mode: str = "append"
    tables: int = 1
    again: bool = False  # time a second run, which has nothing to load
    # What each loader has loaded from the folder beforehand: rows that will be replaced, and rows that stay.
    earlier: tuple[Dataset, Dataset] | None = None

    @property
    def totals(self) -> ControlTotals:
        parts = [self.dataset.totals] * self.tables + ([self.earlier[1].totals] if self.earlier else [])
        return ControlTotals._make(map(sum, zip(*parts, strict=True)))


WORKLOADS = {
    "large": Workload(LARGE),
    "large-folder": Workload(LARGE, "folder"),
    "many": Workload(MANY),
    "many-folder": Workload(MANY, "folder"),
    "one": Workload(ONE),
    "idle": Workload(MANY, again=True),
    "table": Workload(MILLION, "postgresql"),
    "table-to-lake": Workload(MILLION, "postgresql", "lake"),
    "200-tables": Workload(ONE, "postgresql", tables=200),
    "csv": Workload(MILLION, "folder"),
    **{
        format: Workload(replace(MILLION, format=format), "folder")
        for format in ("semicolon.csv", "csv.gz", "jsonl", "json", "parquet")
    },
    "xlsx": Workload(Dataset(1, 200_000, "xlsx"), "folder"),
    "wide": Workload(Dataset(2, 100_000, shape="wide"), "folder"),
    "long-text": Workload(Dataset(2, 50_000, shape="text"), "folder"),
    "nulls": Workload(Dataset(2, 500_000, shape="sparse"), "folder"),
    "upsert": Workload(MILLION, "folder", mode="upsert"),
    "upsert-unordered": Workload(SHUFFLED, "folder", mode="upsert"),
    "upsert-existing": Workload(SHUFFLED, "folder", mode="upsert", earlier=EVEN_IDS),
    "replace": Workload(MILLION, "folder", mode="replace"),
    "files-to-lake": Workload(MILLION, "folder", "lake"),
    "to-sqlite": Workload(MILLION, "folder", "sqlite"),
    "to-mysql": Workload(MILLION, "folder", "mysql"),
    "from-sqlite": Workload(MILLION, "sqlite"),
    "from-mysql": Workload(MILLION, "mysql"),
}


def filled_database(stack: ExitStack, kind: str, dataset: Dataset, tables: tuple[str, ...]) -> str:
    """A database in which each of the tables holds the dataset."""
    directory, url = stack.enter_context(empty_sink(kind))
    lakeload(Job(directory, url, folder=dataset.folder, tables=("seed",))).time()
    database = open_database(url, directory)
    with database.transaction() as session:
        seed = session.describe(database.table_name("seed"))
        assert seed is not None
        # As an application would declare them, rather than with the headroom of inferred types.
        money = f"{'NUMERIC' if kind != 'mssql' else 'DECIMAL'}(12, 2)"
        columns = tuple(
            replace(column, native=money) if column.name == "amount" else column
            for column in seed.columns
            if column.name != "_lakeload_file"
        )
        names = database.quote_all(column.name for column in columns)
        for table in tables:
            definition = replace(seed, name=database.table_name(table), columns=columns, key=("order_id",))
            for statement in database.create_table_sql(definition):
                session.execute(statement)
            session.execute(f"INSERT INTO {table} ({names}) SELECT {names} FROM seed")
    database.close()
    return url


def check(job: Job, expected: ControlTotals) -> None:
    if (found := job.totals()) != expected:
        raise Failed(f"wrong totals: {found}, not {expected}")


def _after_earlier_load(contender: Callable[[Job], Command], job: Job, workload: Workload) -> Command:
    """Have the loader fill its own table, then put the workload's files beside those that it has loaded."""
    assert workload.earlier is not None
    inbox = job.directory / "inbox"
    inbox.mkdir()

    def deliver(*datasets: Dataset) -> None:
        for dataset in datasets:
            for path in sorted(dataset.folder.iterdir()):
                shutil.copyfile(path, inbox / path.name)

    command = contender(replace(job, folder=inbox))
    deliver(*workload.earlier)
    command.time()
    with closing(open_database(job.sink, job.directory)) as database, database.transaction() as session:
        session.execute("ANALYZE")  # as the server would have by now
    time.sleep(1)  # Sling tells new files by the second
    deliver(workload.dataset)
    return command


def median(timings: list[Timing]) -> Timing:
    middle = sorted(timings, key=lambda each: each.seconds)[len(timings) // 2]
    return replace(middle, megabytes=max(each.megabytes for each in timings))


def compare(workload: Workload, names: list[str], repeats: int) -> Iterator[tuple[str, Timing | Failed]]:
    dataset = workload.dataset
    tables = tuple(f"orders{number or ''}" for number in range(workload.tables))
    timings: dict[str, list[Timing]] = {name: [] for name in names}
    limits = {"lakeload": 0, "dlt": PEER_SECONDS, "Sling": PEER_SECONDS}
    with ExitStack() as stack:
        files = workload.source in ("folder", "azurite")
        database = None if files else filled_database(stack, workload.source, dataset, tables)
        container = uploaded(dataset) if workload.source == "azurite" else None
        folder = dataset.folder if workload.source == "folder" else None
        # In turns, so that a slow spell of the machine falls on all alike.
        for name in names * repeats:
            if name not in timings:
                continue
            with empty_sink(workload.sink) as (directory, sink):
                job = Job(directory, sink, dataset.format, folder, container, database, tables, workload.mode)
                try:
                    contender = CONTENDERS[name]
                    command = (
                        _after_earlier_load(contender, job, workload) if workload.earlier else contender(job)
                    )
                    timing = command.time(limits[name])
                    timings[name].append(command.time() if workload.again else timing)
                    check(job, workload.totals)
                    if name == "dlt":  # once Sling is well behind, its time decides no ratio
                        limits["Sling"] = min(PEER_SECONDS, math.ceil(1.5 * timing.seconds))
                except Failed as failure:
                    del timings[name]
                    yield name, failure
    yield from ((name, median(found)) for name, found in timings.items())
