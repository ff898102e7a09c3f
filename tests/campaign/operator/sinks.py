"""A table or a lake folder, as its owner reads and renames it."""

import io

lazy import pyarrow.csv as csv
lazy import pyarrow.parquet as parquet

from tests.campaign.operator.feed import COLUMNS
from tests.campaign.operator.places import Database


class TableSink:
    connection_name, has_moved = "warehouse", False

    def __init__(self, site):
        self.site, self.name = site, "orders"
        self.database = Database(site, site.scenario.dialect, "warehouse")
        self.setting, self.spelling, self.connection_options = "WAREHOUSE", "{}", {}

    def connection(self):
        self.site.settings[self.setting] = self.database.url
        return {"database": f"${{{self.setting}}}", **self.connection_options}

    def config(self):
        key = {"key": "id"} if self.site.mode == "upsert" else {}
        return {"connection": self.connection_name, "table": self.spelling.format(self.name), **key}

    def rows(self):
        if not self.database.has(self.name):
            return []
        return self.database.sql(f"SELECT {', '.join(COLUMNS)} FROM {self.name}")

    def rename(self, name):
        self.database.rename_table(self.name, name)
        self.name, self.has_moved = name, True


class LakeSink:
    connection_name, has_moved = "lake", False

    def __init__(self, site):
        self.site, self.name, self.storage = site, "orders", site.new_storage("lake")
        self.format, self.spelling = site.random.choice(["parquet", "csv"]), "{}"

    def connection(self):
        return self.storage.connection

    def config(self):
        file = f"all.{self.format}" if self.site.mode == "replace" else ""
        path = f"{self.spelling.format(self.name)}/{file}"
        return {"connection": self.connection_name, "path": path, "format": self.format}

    def _paths(self):
        return [path for path in self.storage.paths() if path.startswith(f"{self.name}/")]

    def rows(self):
        rows = []
        for path in self._paths():
            read = parquet.read_table if path.endswith(".parquet") else csv.read_csv
            table = read(io.BytesIO(self.storage.read(path)))
            rows += [tuple(map(row.get, COLUMNS)) for row in table.to_pylist()]
        return rows

    def rename(self, name):
        for path in self._paths():
            self.storage.move(path, name + path.removeprefix(self.name))
        self.name, self.has_moved = name, True
