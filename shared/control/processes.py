"""Tells whether a process on this machine still lives.

Each holds a lock on a file of its own, which the system frees when it dies. Unlike a process id, that holds
across restarts and containers. SQLite takes the lock, since it knows how on every system.
"""

import atexit
import os
import secrets
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

_SETTLED = 60  # seconds after which a file without a lock is not just about to get one

_lock = threading.Lock()
_announced: dict[tuple[Path, int], str] = {}


def announce(folder: Path) -> str:
    """Mark this process as alive, and return its token for `has_died`."""
    with _lock:
        token = _announced.get((folder, os.getpid()))
        if token is None or not (folder / token).exists():
            folder.mkdir(parents=True, exist_ok=True)
            _sweep(folder)
            token = f"{os.getpid()}-{secrets.token_hex(6)}"
            held = sqlite3.connect(folder / token, isolation_level=None, check_same_thread=False)
            held.execute("PRAGMA journal_mode = OFF")
            held.execute("BEGIN EXCLUSIVE")
            atexit.register(_withdraw, held, folder / token, os.getpid())
            _announced[folder, os.getpid()] = token
        return token


def has_died(folder: Path, token: str) -> bool:
    """Tell whether the process with this token has ended."""
    try:
        with closing(sqlite3.connect(f"{(folder / token).as_uri()}?mode=ro", timeout=0, uri=True)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.Error:
        return not (folder / token).exists()
    return True


def _sweep(folder: Path) -> None:
    for file in folder.iterdir():
        with suppress(OSError):
            if file.stat().st_mtime < time.time() - _SETTLED and has_died(folder, file.name):
                file.unlink()


def _withdraw(held: sqlite3.Connection, file: Path, owner: int) -> None:
    if os.getpid() == owner:  # not a forked child
        held.close()
        with suppress(OSError):
            file.unlink()
