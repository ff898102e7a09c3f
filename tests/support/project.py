"""A lakeload project in a temporary folder, used as its owner would use it."""

import json
import os
import time
from datetime import datetime

import yaml

from shared.databases.connect import open_database
from shared.engine.workspace import Workspace
from shared.operations.carry_over import declare_unrelated
from shared.triggers.local_run import run_pipeline


class Project:
    """Connections: `lake`, a folder or the given container, and `warehouse`. The pipeline is `orders`."""

    def __init__(self, directory, database_url, container=None, azurite=None):
        self.directory, self.container = directory, container
        self.config_path = directory / "pipelines.yaml"
        self.inbox = directory / "inbox"
        self.inbox.mkdir(parents=True, exist_ok=True)
        self.settings = {"WAREHOUSE": database_url} | ({"LAKE": azurite} if container else {})
        lake = (
            {"storage": "${LAKE}", "container": container.container_name}
            if container
            else {"folder": "inbox"}
        )
        self.connections = {"lake": lake, "warehouse": {"database": "${WAREHOUSE}"}}
        self.database = open_database(database_url, directory)
        self.workspace = None
        self.configure()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.workspace.close()
        self.database.close()

    def configure(self, name="orders", source=(), sink=(), **options):
        """One pipeline: every CSV file into the table `orders`, unless the arguments say otherwise."""
        source = {"connection": "lake", "files": "**/*.csv", **dict(source)}
        sink = {"connection": "warehouse", "table": "orders", **dict(sink)}
        self.write_config(pipelines={name: {"source": source, "sink": sink, **options}})

    def write_config(self, **config):
        config = {"connections": self.connections, "retry_for": "20s", **config}
        self.config_path.write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
        self.reopen()

    def reopen(self):
        """As a new process would, with the settings as they are now."""
        (self.directory / "local.settings.json").write_text(json.dumps({"Values": self.settings}))
        if self.workspace:
            self.workspace.close()
        self.workspace = Workspace.open(self.config_path)

    def write(self, path, content, modified=None):
        """`modified` is ISO text, and works in a folder only."""
        data = content.encode() if isinstance(content, str) else content
        if self.container:
            self.container.upload_blob(path, data, overwrite=True)
            return
        file = self.inbox / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        instant = datetime.fromisoformat(modified).timestamp() if modified else time.time()
        os.utime(file, (instant, instant))

    def rename(self, old, new):
        (self.inbox / new).parent.mkdir(parents=True, exist_ok=True)
        os.replace(self.inbox / old, self.inbox / new)

    def delete(self, path):
        self.container.delete_blob(path) if self.container else (self.inbox / path).unlink()

    def run(self, name="orders"):
        return run_pipeline(self.workspace, name)

    def load(self, name="orders"):
        """Run, expect everything to load, and return the number of files and of rows."""
        run = self.run(name)
        assert run.status == "succeeded", (run.error, run.details)
        return run.files, run.rows

    def beside_other_rows(self, name="orders"):
        """Say that the rows which the sink has are not the pipeline's."""
        declare_unrelated(self.workspace, name).apply()

    def failure(self, name="orders"):
        """Run, expect it to fail, and return why."""
        run = self.run(name)
        assert run.status == "failed", (run.status, run.rows, run.details)
        return run.error

    def set_aside(self, name="orders"):
        """Run, expect no failure, and return each file that is set aside with its reason."""
        run = self.run(name)
        assert run.status in ("succeeded", "partial"), run.error
        return {each["path"]: each["reason"] for each in run.details.get("set_aside", [])}

    def sql(self, *statements):
        for statement in statements:
            with self.database.transaction() as session:
                session.execute(statement)

    def table(self, name="orders"):
        with self.database.transaction(read_only=True) as session:
            return session.describe(self.database.table_name(name))

    def types(self, name="orders"):
        return {
            each.name: each.type.kind.value
            for each in self.table(name).columns
            if each.name != "_lakeload_file"
        }

    def rows(self, name="orders", columns=None):
        """The rows, without lakeload's own column, sorted."""
        names = self.database.quote_all(columns or self.types(name))
        with self.database.read(
            f"SELECT {names} FROM {self.database.quote(self.table(name).name)}"
        ) as result:
            rows = [row for batch in result.batches for row in zip(*batch.to_pydict().values(), strict=True)]
        return sorted(rows, key=lambda row: [(value is not None, value) for value in row])
