"""Runs pipelines within what an instance has, and stops as soon as they take more.

Arguments: how many to run at once, then each project's folder. It must start with an empty TMPDIR.
"""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from shared.common.allocators import reuse_freed_memory
lazy from shared.engine.workspace import Workspace
lazy from shared.triggers.local_run import run_pipeline

MEMORY_MB = 1500  # of 2,048: the Functions host needs the rest
DISK_MB = 800
DISK_REPORT = "disk"  # the file that holds the peak, in MB


def _memory_mb() -> float:
    """The peak so far."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def _disk_mb(folder: Path) -> float:
    """Most temporary files have no name, and show only among the open ones."""
    sizes = {}
    for path in [*Path("/proc/self/fd").iterdir(), *folder.rglob("*")]:
        with suppress(OSError):
            if path.resolve().is_relative_to(folder):
                found = path.stat()
                sizes[found.st_ino] = found.st_size
    return sum(sizes.values()) / 2**20


class _Caps:
    disk = 0.0

    def check(self) -> None:
        self.disk = max(self.disk, _disk_mb(Path(os.environ["TMPDIR"]).resolve()))
        for what, used, cap in ("memory", _memory_mb(), MEMORY_MB), ("temporary disk", self.disk, DISK_MB):
            if used > cap:
                print(f"out of {what}: {used:,.0f} MB, past the cap of {cap:,} MB", flush=True)
                os._exit(1)

    def watch(self) -> None:
        while True:
            self.check()
            time.sleep(0.2)


def main() -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # before Arrow counts the cores
    reuse_freed_memory(one_heap=True)  # as function_app.py does
    caps = _Caps()
    threading.Thread(target=caps.watch, daemon=True).start()
    workspaces = [Workspace.open(Path(folder, "pipelines.yaml")) for folder in sys.argv[2:]]
    with ThreadPoolExecutor(int(sys.argv[1])) as threads:
        runs = [
            threads.submit(run_pipeline, each, name) for each in workspaces for name in each.config.pipelines
        ]
    caps.check()
    Path(DISK_REPORT).write_text(str(caps.disk))
    failures = [run for each in runs if (run := each.result()).status != "succeeded"]
    sys.exit(str(failures[0].error or failures[0].details) if failures else 0)


if __name__ == "__main__":
    main()
