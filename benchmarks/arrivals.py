"""How soon a running app loads a file, how fast it drains a burst, and what a cold start costs.

The host's wait between two polls of a queue is in none of the figures.
"""

import argparse
import atexit
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from azure.storage.blob import ContainerClient

from benchmarks.bare_queue import empty_barely
from benchmarks.contenders import Failed
from benchmarks.datasets import Dataset
from benchmarks.jobs import azurite, upload, uploaded
from benchmarks.warm import WarmApp, drain, warm_app
from shared.triggers.queues import ARRIVALS, RUNS
from tests.support.host import APP
from tests.support.storage import fresh_container

_ROWS = 100
_WARM_UP = 2  # loads that are not timed: the first creates the table
_WAYS: dict[str, Callable[[WarmApp, str], None]] = {
    "message": WarmApp.by_message,
    "timer": WarmApp.by_timer,
    "HTTP": WarmApp.by_http,
}

Figures = Iterator[tuple[str, str]]


def _spread(seconds: list[float]) -> str:
    p99 = sorted(seconds)[math.ceil(0.99 * len(seconds)) - 1]
    return f"p50 {statistics.median(seconds) * 1000:.0f} ms, p99 {p99 * 1000:.0f} ms of {len(seconds)}"


def _timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def _await_firing(way: str) -> None:
    if way == "timer":  # the schedule fires each second
        time.sleep(1 - time.time() % 1)


@cache
def _lake(dataset: Dataset) -> ContainerClient:
    container = ContainerClient.from_connection_string(azurite(), uploaded(dataset))
    atexit.register(container.delete_container)
    return container


def one(options: argparse.Namespace) -> Figures:
    for way, load in _WAYS.items():
        dataset = Dataset(_WARM_UP + (options.messages if way == "message" else options.repeats), _ROWS)
        files = sorted(dataset.folder.iterdir())
        with fresh_container(azurite()) as container, warm_app(container, dataset) as app:
            for file in files[:_WARM_UP]:
                upload(container, file)
                _await_firing(way)
                load(app, file.name)
                drain(app.host, RUNS)
            timings = []
            with app.commit_timer() as timed:
                for file in files[_WARM_UP:]:
                    upload(container, file)
                    _await_firing(way)
                    timings.append(timed(partial(load, app, file.name)))
        yield f"one, by {way}: to the commit", _spread([commit for commit, _ in timings])
        yield f"one, by {way}: to the logged run", _spread([end for _, end in timings])


def idle(options: argparse.Namespace) -> Figures:
    dataset = Dataset(options.files, _ROWS)
    with warm_app(_lake(dataset), dataset) as app:
        app.by_timer()
        drain(app.host, RUNS)
        for way in ("timer", "HTTP"):
            timings, before = [], len(app.host.workspace.runs.recent(limit=1000))
            for _ in range(options.repeats):
                _await_firing(way)
                timings.append(_timed(partial(_WAYS[way], app, "")))
            if len(app.host.workspace.runs.recent(limit=1000)) != before + options.repeats:
                raise Failed(f"not every start by {way} gave a run")
            yield f"idle, by {way}", _spread(timings)


def cold(options: argparse.Namespace) -> Figures:
    dataset = Dataset(6, _ROWS)
    first, *files = sorted(dataset.folder.iterdir())
    timings = []
    with warm_app(_lake(dataset), dataset) as app:
        app.by_message(first.name)
        for file in files:
            start, command = (
                time.time(),
                [sys.executable, "-m", "benchmarks.cold_start", app.event(file.name)],
            )
            printed = subprocess.run(command, cwd=APP, stdout=subprocess.PIPE, check=True).stdout
            timings.append([float(instant) - start for instant in printed.split()])
    indexed, loaded = map(statistics.median, zip(*timings, strict=True))
    yield "cold: to the indexed app", f"{indexed:.2f} s"
    yield "cold: to the end of its first load", f"{loaded:.2f} s"


def burst(options: argparse.Namespace) -> Figures:
    dataset = Dataset(options.files, _ROWS)
    with warm_app(_lake(dataset), dataset) as app:
        scheduled = _timed(partial(app.host.worker.timer, "tick")) + drain(app.host, RUNS)
    with warm_app(_lake(dataset), dataset) as app, ThreadPoolExecutor(4) as threads:
        queue, events = app.host.queue(ARRIVALS), [app.event(file.name) for file in dataset.folder.iterdir()]
        drained = emulator = 0.0
        # Each of Azurite's queue calls goes through every message, so a deep queue would time only that.
        for start in range(0, len(events), options.wave):
            wave = events[start : start + options.wave]
            list(threads.map(queue.send_message, wave))
            drained += drain(app.host, ARRIVALS)
            list(threads.map(queue.send_message, wave))
            emulator += empty_barely(queue, len(wave))
    yield f"burst of {options.files}: as a scheduled run", f"{scheduled:.2f} s"
    yield (
        f"burst: by events, {min(options.wave, options.files)} at a time",
        f"{drained:.2f} s, {drained / scheduled:.1f}×",
    )
    yield "burst: Azurite's queue calls alone", f"{emulator:.2f} s"
    yield (
        "burst: by events, less those",
        f"{drained - emulator:.2f} s, {(drained - emulator) / scheduled:.1f}×",
    )


def main() -> None:
    workloads = {workload.__name__: workload for workload in (one, idle, cold, burst)}
    parser = argparse.ArgumentParser("python -m benchmarks.arrivals")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(workloads))
    parser.add_argument("--files", type=int, default=2000, help="in idle and burst")
    parser.add_argument("--wave", type=int, default=2000, help="the most events on the queue at once")
    parser.add_argument("--messages", type=int, default=200, help="timed loads by message")
    parser.add_argument("--repeats", type=int, default=10, help="timed runs by the timer, and by HTTP")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(workloads):
        parser.error(f"there is no workload {min(unknown)!r}")
    print("| Workload | lakeload |\n|---|---|")
    try:
        for name in options.workloads or workloads:
            for what, figure in workloads[name](options):
                print(f"| {what} | {figure} |", flush=True)
    except Failed as failure:
        sys.exit(str(failure))


if __name__ == "__main__":
    main()
