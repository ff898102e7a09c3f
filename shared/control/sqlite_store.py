"""The control store as a file, for use without Azure."""

import secrets
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import override

from shared.common.errors import LakeloadError, LostRace, TransientError
from shared.common.retries import retry
from shared.control import processes
from shared.control.store import ABSENT, EXPENDABLE, Row, Store

_PATIENCE = 30  # seconds to wait for another process's write
_SCHEMA = """CREATE TABLE IF NOT EXISTS documents (
    partition TEXT NOT NULL, key TEXT NOT NULL, version TEXT NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (partition, key)) WITHOUT ROWID"""


class SqliteStore(Store):
    """Keeps the control state in a file, made at first use, that one machine's processes can share."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).absolute()
        self._processes = self.path.with_name(f"{self.path.name}-processes")
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def __del__(self) -> None:
        if self._connection:
            self._connection.close()

    @override
    def this_process(self) -> str:
        with self._errors():
            return processes.announce(self._processes)

    @override
    def has_died(self, process: str) -> bool:
        return processes.has_died(self._processes, process)

    def _get(self, partition: str, key: str) -> tuple[str, str] | None:
        with self._database() as database:
            query = "SELECT body, version FROM documents WHERE partition = ? AND key = ?"
            return database.execute(query, (partition, key)).fetchone()

    def _scan(self, partition: str, lowest: str, below: str, page: int) -> Iterator[tuple[str, str]]:
        query = """SELECT key, body, version FROM documents
            WHERE partition = ? AND key >= ? AND key < ? ORDER BY key LIMIT ?"""
        while True:
            with self._database() as database:
                rows = database.execute(query, (partition, lowest, below, page)).fetchall()
            yield from (row[1:] for row in rows)
            if len(rows) < page:
                return
            lowest = f"{rows[-1][0]} "  # a space sorts before every character of a key

    def _commit(self, partition: str, rows: Sequence[Row]) -> str:
        version = secrets.token_hex(8)
        with self._transaction(partition) as database:
            for key, body, expected in rows:
                if expected is not None or body is None:
                    current = _version(database, partition, key)
                    if expected not in (None, current) or (body is None and current == ABSENT):
                        raise LostRace(f"Another worker changed the control record {key}")
                if body is None:
                    _remove(database, partition, key)
                else:
                    database.execute(
                        "REPLACE INTO documents VALUES (?, ?, ?, ?)", (partition, key, version, body)
                    )
        return version

    def _delete(self, partition: str, key: str, version: str | None) -> None:
        with self._transaction(partition) as database:
            if version is not None and _version(database, partition, key) not in (version, ABSENT):
                raise LostRace(f"Another worker changed the control record {key}")
            _remove(database, partition, key)

    @contextmanager
    def _transaction(self, partition: str) -> Iterator[sqlite3.Connection]:
        with self._database() as database, database:
            database.execute(
                f"PRAGMA synchronous = {'NORMAL' if partition.startswith(EXPENDABLE) else 'FULL'}"
            )
            database.execute("BEGIN IMMEDIATE")
            yield database

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._errors():
            if self._connection is None:
                # The switch to WAL does not wait for another process that is making it too.
                self._connection = retry(self._connect, patience=_PATIENCE)
            yield self._connection

    def _connect(self) -> sqlite3.Connection:
        with self._errors():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            database = sqlite3.connect(
                self.path, timeout=_PATIENCE, isolation_level=None, check_same_thread=False
            )
            try:
                database.execute("PRAGMA journal_mode = WAL")
                database.execute(_SCHEMA)
            except sqlite3.Error:
                database.close()
                raise
            return database

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            message = f"Could not use the control state in {self.path}: {error}"
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                raise TransientError(message) from None
            raise LakeloadError(f"{message}. Check that the file is sound and its folder writable") from None


def _version(database: sqlite3.Connection, partition: str, key: str) -> str:
    query = "SELECT version FROM documents WHERE partition = ? AND key = ?"
    row = database.execute(query, (partition, key)).fetchone()
    return row[0] if row else ABSENT


def _remove(database: sqlite3.Connection, partition: str, key: str) -> None:
    database.execute("DELETE FROM documents WHERE partition = ? AND key = ?", (partition, key))
