import pytest

from shared.control.clock import utc_now
from shared.engine.units import RunContext
from tests.support.site import Site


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
        units = site.driver.plan(context)
        with monkeypatch.context() as patch, pytest.raises(Crash):
            patch.setattr(owner, method, dying)
            for unit in units:
                site.driver.load(unit, context)

    return run
