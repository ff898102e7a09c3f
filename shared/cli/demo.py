"""`demo`: a tour on a temporary folder and SQLite."""

import os
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from shared.cli.common import say, say_table
from shared.cli.run import say_with_steps
from shared.common.errors import LakeloadError
from shared.control.runs import RunStatus
from shared.engine.workspace import Workspace
from shared.triggers.local_run import begin_local_run, run_to_end

CONFIG = """\
connections:
  inbox: {folder: ./inbox}
  app: {database: "sqlite:///app.db"}
  warehouse: {database: "sqlite:///warehouse.db"}
pipelines:
  orders:
    source: {connection: inbox, files: "orders/*.csv", on_overwrite: replace}
    sink: {connection: warehouse, table: orders}
    extra_columns: {source_file: "{name}"}
  events:
    source: {connection: app, table: events, cursor: id, max_rows: 1000}
    sink: {connection: warehouse, table: events}
  users:
    source: {connection: app, table: users, cursor: id, max_rows: 1000}
    sink: {connection: warehouse, table: users}
  prices:
    source: {connection: inbox, files: "prices/*.csv"}
    sink: {connection: warehouse, table: prices}
    until: {marker: prices/_SUCCESS, every: 200ms, timeout: 1m}
sequences:
  nightly: {pipelines: [events, users]}
"""


class Tour:
    """Runs the demo's steps in one folder, and prints what each does."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        (directory / "pipelines.yaml").write_text(CONFIG, encoding="utf-8")
        self.workspace = Workspace.open(directory / "pipelines.yaml")
        self.steps = 0

    def step(self, text: str) -> None:
        """Print the numbered heading of the next step."""
        self.steps += 1
        say(f"\n{self.steps}. {text}")

    def put(self, path: str, text: str, days_old: int = 0) -> None:
        """Write a file into the inbox, dated so many days ago."""
        file = self.directory / "inbox" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        os.utime(file, (time.time() - days_old * 86400 - 1,) * 2)

    def run(self, name: str) -> None:
        """Run a pipeline or sequence and print its result; raise unless it succeeds."""
        [run] = run_to_end(self.workspace, begin_local_run(self.workspace, name))
        say_with_steps(self.workspace, run)
        if run.status is not RunStatus.SUCCEEDED:
            raise LakeloadError("The demo could not go on")

    def show(self, select: str) -> None:
        """Print the result of a query on the demo's warehouse."""
        with closing(sqlite3.connect(self.directory / "warehouse.db")) as database:
            rows = database.execute(select)
            say()
            say_table([column[0] for column in rows.description], rows)


def demo() -> None:
    """Take a working tour, in a temporary folder."""
    say(f"This is the whole configuration:\n\n{CONFIG}".rstrip())
    with TemporaryDirectory(prefix="lakeload-demo-", ignore_cleanup_errors=True) as directory:
        tour = Tour(Path(directory))
        try:
            _files(tour)
            _sequence(tour)
            _wait(tour)
        finally:
            tour.workspace.close()
    say("\nTo load your own files, start with: lakeload init")


def _files(tour: Tour) -> None:
    tour.step("Two files arrive. The table is made for them, with types that lose nothing.")
    tour.put("orders/monday.csv", "id,zip,amount\n1,08123,19.99\n2,90210,250.00\n")
    tour.put("orders/tuesday.csv", "id;zip;amount\n3;10001;45,38\n")
    tour.run("orders")
    tour.step("A second run loads nothing.")
    tour.run("orders")
    tour.step("A late file is moved in, dated a week ago. A time window would miss it.")
    tour.put("orders/late.csv", "id,zip,amount\n4,60601,7.50\n", days_old=7)
    tour.run("orders")
    tour.step("Monday's file is corrected: 250.00 becomes 25.00. Its rows are replaced, not doubled.")
    tour.put("orders/monday.csv", "id,zip,amount\n1,08123,19.99\n2,90210,25.00\n")
    tour.run("orders")
    tour.show("SELECT id, zip, amount, source_file FROM orders ORDER BY id")


def _sequence(tour: Tour) -> None:
    tour.step("A sequence drains two tables in turn, at most 1,000 rows to a job. Each job is one commit.")
    with closing(sqlite3.connect(tour.directory / "app.db")) as app, app:
        for table, count in (("events", 2500), ("users", 300)):
            app.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY)")
            app.executemany(f"INSERT INTO {table} VALUES (?)", ([id] for id in range(1, count + 1)))
    tour.run("nightly")
    jobs = "SELECT row_number() OVER (ORDER BY commit_id) AS job, row_count AS rows FROM lakeload_commits"
    tour.show(f"{jobs} WHERE file_count = 0 AND row_count > 0")


def _wait(tour: Tour) -> None:
    tour.step("A pipeline waits for a marker file, which comes after a second. Only then does it load.")
    tour.put("prices/today.csv", "sku,price\nA-1,4.50\n")
    threading.Timer(1, tour.put, ["prices/_SUCCESS", ""]).start()
    tour.run("prices")
