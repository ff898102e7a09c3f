"""Reads the table all through a trial, since a later load may hide what a reader would have seen."""

import threading
from collections import Counter

from shared.common.errors import TransientError


class Watch(threading.Thread):
    """A thread, because a read can wait for a lock that a paused worker holds."""

    def __init__(self, read_rows):
        super().__init__(daemon=True)
        self._read_rows, self._ending = read_rows, threading.Event()
        self.doubled, self.complaints = set(), []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        self.join(timeout=10)

    def run(self):
        had_rows = False
        while not self._ending.wait(0.5):
            try:
                rows = Counter(self._read_rows())
            except TransientError:
                continue
            except Exception as error:
                return self.complaints.append(f"a reader met {error!r}")
            self.doubled |= {row for row, count in rows.items() if count > 1}
            if had_rows and not rows:
                return self.complaints.append("a reader found the table empty")
            had_rows = bool(rows)
        return None
