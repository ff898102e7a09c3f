import io

import pyarrow.parquet as pq
import pytest

from shared.control.clock import utc_now
from shared.flows.launching import run_pipeline
from shared.loads.loaders import loader_for
from shared.loads.units import RunContext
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
    def loader(self):
        return loader_for(self.workspace, "orders")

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


@pytest.fixture(params=["folder", "blobs"])
def storage(request):
    blobs = request.param == "blobs"
    return {name: request.getfixturevalue(name) for name in ("container", "azurite") if blobs}


@pytest.fixture
def site(tmp_path, sqlite_url, storage):
    """On a folder and on Azurite in turn."""
    with Site(tmp_path, sqlite_url, **storage) as made:
        yield made


@pytest.fixture
def local(tmp_path, sqlite_url):
    with Site(tmp_path, sqlite_url) as made:
        yield made


@pytest.fixture
def postgres(tmp_path, postgres_url, storage):
    with Site(tmp_path, postgres_url, **storage) as made:
        yield made


@pytest.fixture
def listed(monkeypatch):
    """Gives the list to which a lake's listings of files are added, by their prefix."""

    def watch(site):
        lake, prefixes = site.workspace.lake("lake"), []
        files = lake.files
        monkeypatch.setattr(lake, "files", lambda prefix="": prefixes.append(prefix) or files(prefix))
        return prefixes

    return watch


class Crash(BaseException):
    """Stands for the death of the process."""


@pytest.fixture
def crash(monkeypatch):
    """Gives a function that loads until a method is called, and stops before or after that call."""

    def run(site, owner, method, when):
        real = getattr(owner, method)

        def dying(*arguments):
            if when == "after":
                real(*arguments)
            raise Crash

        context = RunContext("crashed", utc_now(), by_hand=True)
        units = site.loader.plan(context)
        with monkeypatch.context() as patch, pytest.raises(Crash):
            patch.setattr(owner, method, dying)
            for unit in units:
                site.loader.load(unit, context)

    return run
