"""A clock that all of a trial's processes share, and that runs ahead so that leases pass in seconds."""

import threading
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from shared.control import clock, leases
from shared.engine import lifecycle
from shared.triggers import queue_worker, queues
from shared.triggers.arrivals import handler
from shared.triggers.orchestration import activities

HIDDEN_SECONDS = 20  # of a queue's message, by the real clock


class FastClock:
    """The trial moves it on with each of its steps, so on a slow machine it slows down with the app."""

    def __init__(self, processes):
        self._skipped = processes.RawValue("d", 0)

    def seconds(self):
        return time.time() + self._skipped.value

    def now(self, zone=UTC):
        return datetime.fromtimestamp(self.seconds(), zone)

    def skip(self, seconds):
        self._skipped.value += seconds

    def event(self):
        return _Event(self)

    def sleep(self, seconds):
        self.event().wait(seconds)

    def install(self):
        """For the rest of this process: the app's time, its renewals and its queues' delays."""
        clock.datetime = self
        leases.threading = lifecycle.threading = SimpleNamespace(**vars(threading) | {"Event": self.event})
        lifecycle.time = SimpleNamespace(**vars(time) | {"monotonic": self.seconds})
        lifecycle._POLL_SECONDS = 15
        queue_worker.HANDLER_SECONDS = handler.HANDLER_SECONDS = HIDDEN_SECONDS / 2
        activities.HANDLER_SECONDS = 0.2  # a few jobs
        handler.HIDDEN = timedelta(seconds=HIDDEN_SECONDS)
        send = queues.Queue.send

        def send_sooner(queue, text, delay=timedelta(), *rest, **options):
            send(queue, text, min(delay, timedelta(seconds=1)), *rest, **options)

        queues.Queue.send = send_sooner


class _Event(threading.Event):
    def __init__(self, clock):
        super().__init__()
        self._clock = clock

    def wait(self, timeout):
        end = self._clock.seconds() + timeout
        while not super().wait(0.1) and self._clock.seconds() < end:
            pass
        return self.is_set()
