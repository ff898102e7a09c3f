"""One user's lakeload: a folder with pipelines.yaml, a database, and perhaps a storage account."""

import csv
import io
import json
import os
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property

import pyarrow.parquet as pq
import yaml
from azure.data.tables import TableServiceClient
from azure.storage.blob import BlobServiceClient
from azure.storage.queue import QueueServiceClient

from tests.support import databases
from tests.support.storage import own_azurite
from tests.upgrade.database import Database, in_order

_MYSQL_DATABASE = "lakeload_upgrade_test"


@contextmanager
def _mysql_database():
    """Always under one name, since on MySQL that is part of each table's stored id. Tests take turns."""
    server = databases.required_setting("LAKELOAD_TEST_MYSQL")
    with closing(Database(server)) as admin:
        assert admin.select(f"SELECT GET_LOCK('{_MYSQL_DATABASE}', 300)") == [(1,)]
        drop = f"DROP DATABASE IF EXISTS {_MYSQL_DATABASE}"
        admin.execute(drop, f"CREATE DATABASE {_MYSQL_DATABASE} CHARACTER SET utf8mb4")
        try:
            yield databases.with_database(server, _MYSQL_DATABASE)
        finally:
            admin.execute("SET lock_wait_timeout = 30", drop)


_SERVERS = {
    "postgresql": databases.postgres_database,
    "mysql": _mysql_database,
    "mssql": databases.mssql_database,
}


class Account:
    """A storage account that nobody else uses, so containers, queues and the table keep their names."""

    def __init__(self, connection_string):
        self.connection_string = connection_string
        self.blobs = BlobServiceClient.from_connection_string(connection_string)
        self.queues = QueueServiceClient.from_connection_string(connection_string)
        self.tables = TableServiceClient.from_connection_string(connection_string)

    def empty(self):
        for container in list(self.blobs.list_containers()):
            self.blobs.delete_container(container.name)
        for queue in list(self.queues.list_queues()):
            self.queues.delete_queue(queue.name)
        for table in list(self.tables.list_tables()):
            self.tables.delete_table(table.name)


@contextmanager
def own_account(folder):
    parts = databases.required_setting("LAKELOAD_TEST_AZURITE").split(";")
    login = [part for part in parts if part and "Endpoint=" not in part]
    with own_azurite(folder) as addresses:
        endpoints = [f"{service}Endpoint={url}/devstoreaccount1" for service, url in addresses.items()]
        yield Account(";".join(login + endpoints))


class Installation:
    """A path names a file below the folder or, with an account, a container and a blob."""

    def __init__(self, directory, database, account):
        self.directory, self.database, self.account = directory, database, account
        self.config_path = directory / "pipelines.yaml"
        self.settings = {"DATABASE": database.url}
        if account:
            names = ("AzureWebJobsStorage", "STORAGE", "LAKELOAD_BLOB_INBOX")
            self.settings |= dict.fromkeys(names, account.connection_string)
        (directory / "local.settings.json").write_text(json.dumps({"Values": self.settings}))

    @cached_property
    def app_settings(self):
        return self.settings | {"LAKELOAD_CONFIG": str(self.config_path)}

    def set_source_option(self, pipeline, **options):
        config = yaml.safe_load(self.config_path.read_text())
        config["pipelines"][pipeline]["source"] |= options
        self.config_path.write_text(yaml.safe_dump(config, sort_keys=False))

    def blob(self, path):
        return self.account.blobs.get_blob_client(*path.split("/", 1))

    def read(self, path):
        return self.blob(path).download_blob().readall() if self.account else self._file(path).read_bytes()

    def write(self, path, text):
        if self.account:
            self.blob(path).upload_blob(text.encode(), overwrite=True)
        else:
            self._file(path).parent.mkdir(parents=True, exist_ok=True)
            self._file(path).write_bytes(text.encode())

    def append(self, path, text):
        self.write(path, self.read(path).decode() + text)

    def delete(self, path):
        self.blob(path).delete_blob() if self.account else self._file(path).unlink()

    def rename(self, old, new):
        if self.account:  # a flat namespace has no rename
            self.write(new, self.read(old).decode())
            self.delete(old)
        else:
            os.rename(self._file(old), self._file(new))

    def paths(self, folder):
        """Of the files below it, hidden ones too."""
        if self.account:
            container, _, prefix = f"{folder}/".partition("/")
            names = self.account.blobs.get_container_client(container).list_blob_names(
                name_starts_with=prefix
            )
            return sorted(f"{container}/{name}" for name in names)
        files = (file for file in self._file(folder).rglob("*") if file.is_file())
        return sorted(file.relative_to(self.directory).as_posix() for file in files)

    def lake_rows(self, folder):
        """The rows of each CSV or Parquet file below it, by the file's name."""
        return {path.removeprefix(f"{folder}/"): self._rows_of(path) for path in self.paths(folder)}

    def _rows_of(self, path):
        content = self.read(path)
        if path.endswith(".parquet"):
            return in_order(tuple(row.values()) for row in pq.read_table(io.BytesIO(content)).to_pylist())
        return in_order(map(tuple, list(csv.reader(content.decode().splitlines()))[1:]))

    def _file(self, path):
        return self.directory / path


@contextmanager
def empty_installation(directory, dialect, account=None):
    with ExitStack() as stack:
        if dialect == "sqlite":
            url = f"sqlite:///{(directory / 'database.db').as_posix()}"
        else:
            url = stack.enter_context(_SERVERS[dialect]())
        if account:
            stack.callback(account.empty)
        yield Installation(directory, stack.enter_context(closing(Database(url))), account)
