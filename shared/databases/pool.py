"""Connections kept between transactions."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

IDLE_SECONDS = 180.0  # under the four minutes after which Azure's load balancers forget a connection


def discard(connection: Any) -> None:
    """Close a connection, and ignore any error."""
    # A connection that cannot be closed is already gone.
    with suppress(Exception):
        connection.close()


class Pool:
    """Holds idle connections, and closes each one that has waited too long. Callers bound their number."""

    def __init__(self) -> None:
        self._idle: list[tuple[float, Any]] = []  # oldest first
        self._guard = threading.Lock()
        self._sweeper: threading.Timer | None = None

    def take(self) -> Any | None:
        """Take the most recently used idle connection, if there is one."""
        self._drop_older_than(IDLE_SECONDS)  # a frozen instance's timer has not run
        with self._guard:
            return self._idle.pop()[1] if self._idle else None

    def give(self, connection: Any) -> None:
        """Keep a connection for later."""
        with self._guard:
            self._idle.append((time.time(), connection))
            self._sweeper = self._sweeper or _later(self._sweep)

    def close(self) -> None:
        """Close every idle connection."""
        self._drop_older_than(float("-inf"))

    def _sweep(self) -> None:
        self._drop_older_than(IDLE_SECONDS)
        with self._guard:
            self._sweeper = _later(self._sweep) if self._idle else None

    def _drop_older_than(self, seconds: float) -> None:
        with self._guard:
            now = time.time()
            old = [connection for since, connection in self._idle if now - since > seconds]
            self._idle = [entry for entry in self._idle if now - entry[0] <= seconds]
        for connection in old:
            discard(connection)


def _later(action: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(IDLE_SECONDS / 6, action)
    timer.daemon = True
    timer.start()
    return timer
