"""Times `status`, `explain`, the page and a small run, over a long run log and a large ledger.

Run it as `python -m benchmarks.status`. Each call gets a new workspace, so it connects as a command would.
"""

import argparse
import itertools
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from benchmarks.jobs import SERVERS, azurite, empty_sink
from shared.common.identifiers import new_id
from shared.config.load import load_config
from shared.control.clock import utc_now
from shared.control.runs import Run, RunStatus, new_run_id
from shared.control.store import EXPENDABLE
from shared.engine.workspace import Workspace
from shared.operations.arguments import file_driver
from shared.operations.explain import Verdict, explain
from shared.operations.status import Health, status
from shared.sources.files.entries import Action, Change, version_id
from shared.triggers.local_run import run_pipeline
from shared.web.exchange import Request
from shared.web.site import respond
from tests.support.host import app_storage

NAME, FIRST = "orders", "first.csv"
PER_FOLDER, NEW_FILES = 1000, 100

_CONFIG = {
    "connections": {"lake": {"folder": "lake"}, "warehouse": {"database": "${WAREHOUSE}"}},
    "pipelines": {
        NAME: {
            "source": {"connection": "lake", "files": "**/*.csv"},
            "sink": {"connection": "warehouse", "table": "orders"},
        }
    },
}


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise SystemExit(f"Wrong result: {found!r} in place of {wanted!r}")


def fill_lake(lake: Path, files: int) -> None:
    """The files of a folder are hard links to one, to spare the disk."""
    for number in range(files):
        folder, place = divmod(number, PER_FOLDER)
        if not place:
            (original := lake / "old" / str(folder) / "0.csv").parent.mkdir(parents=True)
            original.write_text(f"id\n{number}\n")
        else:
            os.link(original, original.with_name(f"{place}.csv"))


def fill_ledger(workspace: Workspace, run_id: str) -> None:
    """Records the old files as loaded by one run, as the first file is. Their rows are left out."""
    file_pipeline = file_driver(workspace, NAME).target.file_pipeline
    model = file_pipeline.ledger.entries([FIRST])[FIRST]

    def changes() -> Iterator[Change]:
        assert model.content is not None
        for file in file_pipeline.lake.files("old/"):
            id = new_id()
            content = replace(model.content, content_id=id, rows_id=id)
            entry = replace(
                model, path=file.path, etag=file.etag, version_id=version_id(file), content=content
            )
            yield Change(file, None, entry, Action.LOADED, id, row_count=1)

    waiting = changes()
    for some in itertools.batched(waiting, 50_000):
        with file_pipeline.database.transaction() as session:
            file_pipeline.ledger.write(session, some, run_id)


def fill_run_log(workspace: Workspace, runs: int) -> None:
    """One a minute, up to now; one in fifty failed."""
    now = utc_now()
    for age in range(runs, 0, -1):
        started = now - timedelta(minutes=age)
        result = RunStatus.SUCCEEDED if age % 50 else RunStatus.FAILED
        run = Run(new_run_id(started), NAME, "pipeline", "schedule", result, started, started, rows=10)
        workspace.runs.add(run)


def copy_state(source: Workspace, target: Workspace) -> None:
    """A hundred records to a request, where logging each run would take several."""
    for partition in (f"{EXPENDABLE}runs", f"{EXPENDABLE}successes"):
        target.store.put_many(partition, ((each.key, each.value) for each in source.store.scan(partition)))


def measure(
    label: str, opened: Callable[[], Workspace], action: Callable[[Workspace], None], times: int
) -> None:
    timings = []
    for _ in range(times):
        wall, processor = time.perf_counter(), time.process_time()
        action(workspace := opened())
        timings.append((time.perf_counter() - wall, time.process_time() - processor))
        workspace.close()
    wall, processor = sorted(timings)[times // 2]
    print(f"| {label} | {wall:.3f} | {processor:.3f} |", flush=True)


def view(path: str) -> Callable[[Workspace], None]:
    def get(workspace: Workspace) -> None:
        reply = respond(
            Request("GET", f"http://localhost/api/v1/views/{path}"), lambda: workspace, run_pipeline
        )
        expect(reply.status, 200)

    return get


def load_new_files(lake: Path, folder: str) -> Callable[[Workspace], None]:
    (lake / folder).mkdir()
    for number in range(NEW_FILES):
        (lake / folder / f"{folder}-{number}.csv").write_text(f"id\n{number}\n")
    return lambda workspace: expect(run_pipeline(workspace, NAME).rows, NEW_FILES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--database", choices=["sqlite", *SERVERS], default="sqlite")
    parser.add_argument("--table-storage", action="store_true", help="keep the run log in Azurite")
    options = parser.parse_args()
    with empty_sink(options.database) as (directory, url), ExitStack() as stack:
        settings = {"WAREHOUSE": url}
        (config := directory / "pipelines.yaml").write_text(json.dumps(_CONFIG))
        (lake := directory / "lake").mkdir()
        (lake / FIRST).write_text("id\n0\n")

        def opened() -> Workspace:
            # Without the environment, whose settings could name a deployed app's state.
            return Workspace(load_config(config, settings), directory, dict(settings))

        first = run_pipeline(workspace := opened(), NAME)
        fill_lake(lake, options.files)
        fill_ledger(workspace, first.id)
        fill_run_log(workspace, options.runs)
        if options.table_storage:
            settings |= stack.enter_context(app_storage(azurite()))
            copy_state(workspace, opened())
        workspace.close()

        log = "Table Storage" if options.table_storage else "the embedded log"
        print(
            f"{options.files:,} files in a ledger on {options.database}, and {options.runs:,} runs in {log}\n"
        )
        print("| What | Seconds | Of this process's CPU |\n|---|---|---|")
        quick: dict[str, Callable[[Workspace], None]] = {
            "status": lambda it: expect(status(it, patience=600).pipelines[0].health, Health.OK),
            "explain": lambda it: expect(explain(it, "old/0/0.csv")[0].verdict, Verdict.LOADED),
            "the page: overview": view("overview"),
            "the page: a pipeline": view(f"pipelines/{NAME}"),
            "the page: the run that loaded them all": view(f"runs/{first.id}"),
        }
        for label, action in quick.items():
            measure(label, opened, action, 5)
        measure(f"a run of {NEW_FILES} new files, beside the old", opened, load_new_files(lake, "a"), 1)
        (lake / "old").rename(directory / "archive")
        measure(f"a run of {NEW_FILES} new files, the old archived", opened, load_new_files(lake, "b"), 1)


if __name__ == "__main__":
    main()
