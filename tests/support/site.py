"""A project whose sink is a lake."""

import io

import pyarrow.parquet as pq

from shared.engine.drivers import driver_for
from shared.triggers.local_run import run_pipeline
from tests.support.project import Project


class Site(Project):
    """A project whose pipeline may write to the folder `out/` of its own lake."""

    def export(self, source=(), sink=(), name="orders", **options):
        self._pipeline(name, {"connection": "warehouse", "table": "orders", **dict(source)}, sink, options)

    def convert(self, source=(), sink=(), name="orders", **options):
        self._pipeline(name, {"connection": "lake", "files": "in/**", **dict(source)}, sink, options)

    def copy(self, source=(), sink=(), **options):
        self.convert(source, {"format": "copy", **dict(sink)}, **options)

    def _pipeline(self, name, source, sink, options):
        sink = {"connection": "lake", "path": "out/", "format": "parquet", **dict(sink)}
        self.write_config(pipelines={name: {"source": source, "sink": sink, **options}})

    @property
    def driver(self):
        return driver_for(self.workspace, "orders")

    def triggered(self, **options):
        return run_pipeline(self.workspace, "orders", "schedule", **options)

    def output(self, prefix="out/"):
        """Every file that another program would see there."""
        if self.container:
            names = sorted(self.container.list_blob_names(name_starts_with=prefix))
            return {name: self.container.download_blob(name).readall() for name in names}
        files = {file.relative_to(self.inbox).as_posix(): file for file in self.inbox.rglob("*")}
        return {
            path: file.read_bytes()
            for path, file in sorted(files.items())
            if file.is_file() and path.startswith(prefix)
        }

    def tables(self):
        return [pq.read_table(io.BytesIO(content)) for content in self.output().values()]

    def written(self):
        """The rows of each Parquet file, in the order of their names."""
        return [list(zip(*table.to_pydict().values(), strict=True)) for table in self.tables()]

    def ids(self):
        return sorted(row[0] for rows in self.written() for row in rows)
