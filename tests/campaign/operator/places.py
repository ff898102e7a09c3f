"""The folders, containers and databases that the operator works on."""

import os
import shutil
import time
from contextlib import closing

from shared.databases.connect import open_database
from tests.support import databases, storage

SERVERS = {
    "postgresql": databases.postgres_database,
    "mysql": databases.mysql_database,
    "mssql": databases.mssql_database,
}


class Folder:
    def __init__(self, site, name):
        self.name, self.root = name, site.directory / name
        self.root.mkdir()
        self._site = site

    @property
    def connection(self):
        return {"folder": self.name}

    def paths(self):
        files = (each.relative_to(self.root).as_posix() for each in self.root.rglob("*") if each.is_file())
        return sorted(path for path in files if "/." not in f"/{path}")

    def read(self, path):
        return (self.root / path).read_bytes()

    def write(self, path, content):
        """Each write is dated later than the last, however coarse the file system's clock is."""
        self._made_way_for(path).write_bytes(content)
        os.utime(self.root / path, (modified := self._site.started + self._site.number(), modified))

    def delete(self, path):
        (self.root / path).unlink()

    def move(self, old, new):
        (self.root / old).rename(self._made_way_for(new))

    def link(self, path, target):
        self._made_way_for(path).symlink_to(os.path.relpath(self.root / target, (self.root / path).parent))

    def _made_way_for(self, path):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        return self.root / path

    def now(self):
        """Give the present time, and date later writes after it."""
        now = time.time()
        self._site.started = now - self._site.number()
        return now

    def move_all(self, other):
        shutil.rmtree(other.root)
        self.root.rename(other.root)


class Container:
    def __init__(self, site, name):
        site.settings["STORAGE"] = azurite = storage.azurite_connection_string()
        self.client = site.stack.enter_context(storage.fresh_container(azurite))
        self.name = self.client.container_name

    @property
    def connection(self):
        return {"storage": "${STORAGE}", "container": self.name}

    def paths(self):
        return sorted(self.client.list_blob_names())

    def read(self, path):
        return self.client.download_blob(path).readall()

    def write(self, path, content):
        self.client.upload_blob(path, content, overwrite=True)

    def delete(self, path):
        self.client.delete_blob(path)

    def move(self, old, new):
        self.write(new, self.read(old))
        self.delete(old)

    def now(self):
        """Give the present time, once a new second has begun: blobs are dated no finer."""
        time.sleep(1 - time.time() % 1)
        return int(time.time())

    def move_all(self, other):
        copy_all(self, other)


def copy_all(old, new):
    """Copy the newest name first, so that the new dates contradict the old."""
    for path in reversed(old.paths()):
        new.write(path, old.read(path))


class Database:
    def __init__(self, site, dialect, name):
        self._site, self.dialect, self.name = site, dialect, name
        self.url = (
            f"sqlite:///{name}.db" if dialect == "sqlite" else site.stack.enter_context(SERVERS[dialect]())
        )

    def _opened(self):
        return closing(open_database(self.url, self._site.directory))

    def sql(self, statement):
        with self._opened() as database, database.transaction() as session:
            return session.query(statement)

    def has(self, table):
        with self._opened() as database:
            return table in (each.name for each in database.table_names())

    def insert(self, table, columns, rows):
        if rows:
            values = ", ".join(f"({', '.join(map(repr, row))})" for row in rows)
            self.sql(f"INSERT INTO {table} ({columns}) VALUES {values}")

    def rename_table(self, old, new):
        mssql = self.dialect == "mssql"
        self.sql(
            f"EXEC sp_rename '{old}', '{new}', 'OBJECT'" if mssql else f"ALTER TABLE {old} RENAME TO {new}"
        )

    def rename_file(self):
        """Rename a SQLite database, with its journal and any attached ledger."""
        old, self.name = self.name, self._site.new_name(self.name)
        for file in list(self._site.directory.glob(f"{old}.*")):
            file.rename(file.with_name(file.name.replace(old, self.name, 1)))
        self.url = f"sqlite:///{self.name}.db"
