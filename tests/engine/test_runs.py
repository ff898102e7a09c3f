"""Runs that overlap, crash, fail and are cancelled."""

import random
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from shared.control.clock import utc_now
from shared.engine.drivers import driver_for, with_retries
from shared.engine.lifecycle import begin_run, request_cancel
from shared.engine.runner import execute_run, plan
from shared.engine.units import RunContext
from shared.engine.workspace import Workspace

RUN = """
import sys
from pathlib import Path
from shared.triggers.local_run import run_pipeline
from shared.engine.workspace import Workspace
run_pipeline(Workspace.open(Path(sys.argv[1])), "orders", progress=lambda done, *_: print(done, flush=True))
"""


def write_files(project, count):
    for number in range(count):
        project.write(f"{number}.csv", f"id,part\n{2 * number},a\n{2 * number + 1},b\n")
    return [(number, "ab"[number % 2]) for number in range(2 * count)]


def test_killed_at_any_point_then_run_again(project):
    project.configure(source={"max_files": 1})
    expected, chance = write_files(project, 40), random.Random(9)
    for units_done in (0, 1, 3):
        command = [sys.executable, "-c", RUN, project.config_path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as process:
            next((line for line in process.stdout if int(line) >= units_done), None)
            time.sleep(chance.uniform(0, 0.03))
            process.kill()
    project.load()
    assert project.rows() == expected
    runs = project.workspace.runs.recent("orders")
    assert sum(run.rows for run in runs) == 80
    assert runs[-1].status == "failed" and "worker stopped" in runs[-1].error


def test_three_workers_take_the_same_files_at_once(project):
    expected = write_files(project, 5)
    together = threading.Barrier(3)

    def worker(number):
        workspace, run = Workspace.open(project.config_path), RunContext(f"run{number}", utc_now())
        (unit,) = plan(workspace, "orders", run)
        together.wait()
        with_retries(workspace, lambda: driver_for(workspace, "orders").load(unit, run))
        totals = driver_for(workspace, "orders").totals(run.run_id)
        workspace.close()
        return totals.rows

    with ThreadPoolExecutor(3) as threads:
        assert sum(threads.map(worker, range(3))) == 10
    assert project.rows() == expected


def test_a_second_run_is_skipped_and_logged(embedded):
    write_files(embedded, 1)
    first = begin_run(embedded.workspace, "orders", "timer")
    second = embedded.run()
    assert (second.status, second.details) == ("skipped", {"under_way": first.id})
    assert execute_run(embedded.workspace, first).rows == 2
    assert [run.status for run in embedded.workspace.runs.recent()] == ["skipped", "succeeded"]


def test_a_cancelled_run_keeps_what_it_committed(embedded, monkeypatch):
    monkeypatch.setattr("shared.engine.lifecycle._POLL_SECONDS", 0.01)
    embedded.configure(source={"max_files": 1})
    expected = write_files(embedded, 300)
    run = begin_run(embedded.workspace, "orders", "timer")
    ended = execute_run(
        embedded.workspace, run, lambda done, *_: done and request_cancel(embedded.workspace, run.id)
    )
    assert ended.status == "cancelled" and 0 < ended.rows == len(embedded.rows()) < 600
    embedded.load()
    assert embedded.rows() == expected


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_a_database_that_is_down_fails_the_run_without_showing_its_password(embedded, scheme, closed_port):
    embedded.settings["WAREHOUSE"] = f"{scheme}://loader:hunter2secret@127.0.0.1:{closed_port}/sales"
    embedded.write_config(
        pipelines=embedded.workspace.config.model_dump(exclude_unset=True)["pipelines"], retry_for="300ms"
    )
    run = embedded.run()
    assert run.status == "failed" and run.error and "hunter2secret" not in run.error
    assert embedded.workspace.runs.get(run.id) == run
    assert embedded.run().status == "failed"


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def test_the_ledgers_tables_can_be_joined_on_their_hashes(project):
    """SQL Server refuses to compare columns of two collations."""
    project.write("a.csv", "id\n1\n")
    project.load()
    tables = [project.table(f"lakeload_{name}") for name in ("streams", "commits", "files", "history")]
    hashes = [
        column for table in tables for column in table.columns if column.name in ("stream", "path_hash")
    ]
    assert (len(hashes), len({column.native for column in hashes})) == (6, 1)
