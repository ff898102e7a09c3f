"""A configuration with its open connections and its control state: what every front end starts from."""

import difflib
import threading
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, NoReturn, Self

from shared.common.app_settings import HOST_STORAGE_SETTING, STATE_SETTING, name_prefix
from shared.common.errors import ConfigError
from shared.config.connections import Connection
from shared.config.load import load_config
from shared.config.pipelines import Pipeline
from shared.config.project import AnyPipeline, Config
from shared.config.runnable import Runnable
from shared.config.sequences import Sequence
from shared.config.settings import resolve_settings, settings_for
from shared.config.suggestions import suggest
from shared.config.variables import fill_name
from shared.control.leases import Leases
from shared.control.runs import RunLog
from shared.control.store import Store
from shared.databases.base import Database
from shared.databases.connect import open_database
from shared.engine.table_sets import dataset_pipeline
from shared.storage.accounts import StorageAccount
from shared.storage.base import Lake
from shared.storage.connect import open_lake
lazy from shared.control.sqlite_store import SqliteStore
lazy from shared.control.table_store import TableStore


class Workspace:
    """Holds a configuration, and opens its connections and control state on first use. Thread-safe."""

    def __init__(self, config: Config, directory: Path, settings: Mapping[str, str]) -> None:
        self.config, self.directory, self.settings = config, directory, settings
        self._made: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    @classmethod
    def open(cls, path: Path) -> Self:
        """Load a configuration file, with the environment and the local settings beside it."""
        directory = path.absolute().parent
        settings = settings_for(directory)
        return cls(load_config(path, settings), directory, settings)

    def once[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """Call `make` until it first succeeds for this key, and give that result from then on."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                self._made[key] = make()
            return self._made[key]

    def pipeline(self, name: str) -> Pipeline:
        """Look up a pipeline that has a source, a sink and all its settings. Raises ConfigError."""
        if not isinstance(pipeline := self.runnable(name), Pipeline):
            raise ConfigError(f"Pipeline {name!r} only runs SQL, so it has no source or sink")
        self.config.require_settings(name)
        return pipeline

    def runnable(self, name: str) -> AnyPipeline:
        """Look up a pipeline of any kind, including one for a table of a sequence's set."""
        if pipeline := self.config.pipelines.get(name):
            return pipeline
        if name in self.config.sequences:
            raise ConfigError(f"{name!r} is a sequence; `lakeload flags {name}` lists its pipelines")
        return self.once(
            ("dataset", name), lambda: dataset_pipeline(self.config, name) or self._unknown(name)
        )

    def sequence(self, name: str) -> Sequence:
        """Look up a sequence, or raise ConfigError with the nearest name."""
        if name not in self.config.sequences:
            raise ConfigError(f"There is no sequence {name!r}; {suggest(name, self.config.sequences)}")
        return self.config.sequences[name]

    def startable(self, name: str) -> Runnable:
        """Look up a pipeline or a sequence. Raises ConfigError."""
        return self.config.sequences.get(name) or self.runnable(name)

    def _unknown(self, name: str) -> NoReturn:
        near = difflib.get_close_matches(name, self.config.startable, n=1)
        hint = f"did you mean {near[0]!r}?" if near else "`lakeload status` lists them"
        raise ConfigError(f"There is no pipeline {name!r}; {hint}")

    def connection(self, name: str) -> Connection:
        """Give a connection with its settings filled in, so that it holds secrets."""
        written = self.config.connections[name]
        texts = {field: text for field, text in written if isinstance(text, str)}
        try:
            filled = {
                field: (fill_name if field == "ledger_schema" else resolve_settings)(text, self.settings)
                for field, text in texts.items()
            }
        except ConfigError as error:
            raise ConfigError(f"connections.{name}: {error}") from None
        return written.model_copy(update=filled)

    def lake(self, name: str) -> Lake:
        """Open a connection's folder or container, once."""
        return self.once(("lake", name), lambda: open_lake(self.connection(name), self.directory))

    def database(self, name: str) -> Database:
        """Open a connection's database, once."""

        def make() -> Database:
            connection = self.connection(name)
            assert connection.database is not None
            database = open_database(connection.database, self.directory)
            database.ledger_schema = connection.ledger_schema
            return database

        return self.once(("database", name), make)

    @property
    def state_account(self) -> StorageAccount | None:
        """Give the account that holds the control state and the queues; None when they are local."""

        def make() -> StorageAccount | None:
            if self.config.state:
                return StorageAccount(resolve_settings(self.config.state, self.settings))
            named = (
                StorageAccount.from_setting(name, self.settings)
                for name in (STATE_SETTING, HOST_STORAGE_SETTING)
            )
            return next(filter(None, named), None)

        return self.once("state account", make)

    @property
    def store(self) -> Store:
        """Open the control store: a table in the state account, or else a local SQLite file."""

        def make() -> Store:
            if account := self.state_account:
                return TableStore(account, name_prefix(self.settings))
            return SqliteStore(self.directory / ".lakeload" / "state.db")

        return self.once("store", make)

    @property
    def runs(self) -> RunLog:
        """Give the run log, which is kept in the control store."""
        return RunLog(self.store)

    @property
    def leases(self) -> Leases:
        """Give the leases, which are kept in the control store."""
        return Leases(self.store)

    def close(self) -> None:
        """Close idle connections. The workspace stays usable."""
        for made in list(self._made.values()):
            if isinstance(made, Database):
                made.close()
