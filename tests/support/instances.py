"""Instances of the app in processes of their own, which a test can kill.

What takes minutes to expire in Azure takes seconds in them.
"""

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import timedelta
from unittest.mock import patch

from shared.common.credentials import use_credential
from shared.triggers.queues import QUEUES
from tests.support.host import APP, Host
from tests.support.storage import NoTokens
from tests.support.worker import WorkerError

_SLOT, _HIDDEN, _TICK = 4, 8, 2  # seconds


class Instance:
    def __init__(self, settings, *, timer=False):
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            cwd=APP,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        print(json.dumps([settings, timer]), file=self._process.stdin, flush=True)
        self._ready = False

    def wait_until_ready(self):
        self._ready = self._ready or self._process.stdout.readline() == "ready\n"
        assert self._ready, "the instance did not start"

    def kill(self):
        with self._process:
            self._process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)


def _listen(host):
    while True:
        if not [queue for queue in QUEUES if host.step(queue)]:
            time.sleep(0.25)


def _tick(host):
    while True:
        with suppress(WorkerError):
            host.worker.timer("tick")
        time.sleep(_TICK)


def _main():
    settings, timer = json.loads(sys.stdin.readline())
    use_credential(NoTokens())
    patch("shared.engine.jobs.SLOT_LEASE", timedelta(seconds=_SLOT)).start()
    patch("shared.triggers.start._SILENCE", timedelta(seconds=2 * _SLOT)).start()
    patch("shared.triggers.arrivals.handler.HIDDEN", timedelta(seconds=_HIDDEN)).start()
    with Host(settings, hidden_for=_HIDDEN) as host:
        for work in (_listen, _tick) if timer else (_listen,):
            threading.Thread(target=work, args=[host], daemon=True).start()
        print("ready", flush=True)
        sys.stdin.read()  # it ends with the test's process


if __name__ == "__main__":
    _main()
