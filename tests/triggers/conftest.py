import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import psycopg
import pytest

from shared.control.clock import utc_now
from shared.triggers.queues import ARRIVALS
from shared.triggers.scheduler.tick import dispatch
from tests.support.events import encoded, event
from tests.support.host import Host, deployed
from tests.support.project import Project


class App(Project):
    """A project on Azurite and PostgreSQL, with an instance of the app once it is deployed."""

    def __init__(self, stack, directory, database_url, container, azurite):
        super().__init__(directory, database_url, container, azurite)
        self._stack, self._azurite = stack, azurite

    def deploy(self, **pipeline):
        if pipeline:
            self.configure(**pipeline)
        self.host = self._stack.enter_context(Host(self._stack.enter_context(deployed(self, self._azurite))))

    def redeploy(self, **pipeline):
        self.configure(**pipeline)
        self.host = self._stack.enter_context(Host(self.host.settings))

    def send(self, message):
        self.host.queue(ARRIVALS).send_message(message if isinstance(message, str) else encoded(message))

    def event(self, path, *kind, **options):
        return event(self.container.container_name, path, *kind, **options)

    def arrive(self, path, content):
        self.write(path, content)
        self.send(self.event(path))

    def write_numbered(self, ids):
        for id in ids:
            self.write(f"{id:05}.csv", f"id\n{id}\n")

    def drain(self):
        self.host.drain()
        assert self.host.failures == []

    def tick(self, at=None):
        """The host's own timer; or, since its clock cannot be set, the same work at another time."""
        dispatch(self.host.workspace, at) if at else self.host.worker.timer("tick")

    def runs(self, name=None):
        """Oldest first."""
        return sorted(self.workspace.runs.recent(name, 200), key=lambda run: run.started)

    def outcomes(self, name=None):
        return [(run.trigger, run.status, run.files) for run in self.runs(name)]

    def ids(self, table="orders"):
        return [id for (id,) in self.rows(table, ["id"])] if self.table(table) else []


@pytest.fixture
def app(tmp_path, postgres_url, container, azurite):
    with ExitStack() as stack:
        yield stack.enter_context(App(stack, tmp_path, postgres_url, container, azurite))


@pytest.fixture
def hour():
    """The start of an hour that is still to come, so that every file is older."""
    return utc_now().replace(minute=0, second=0, microsecond=0) + timedelta(hours=2)


@pytest.fixture
def logged(caplog):
    """Gives the lines that the app has logged."""
    caplog.set_level(logging.INFO, "lakeload")
    return lambda: [record.getMessage() for record in caplog.records]


class Gate:
    """A table `orders` that holds up the insert of each id from `first` on, until it is opened."""

    def __init__(self, connection):
        self._connection = connection

    def close(self, first=0):
        self._connection.execute(f"""
            CREATE TABLE orders (id bigint);
            CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS
                'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NEW; END';
            CREATE TRIGGER gate BEFORE INSERT ON orders FOR EACH ROW WHEN (NEW.id >= {first})
                EXECUTE FUNCTION gate();
            SELECT pg_advisory_lock(7)""")

    def open(self):
        self._connection.execute("SELECT pg_advisory_unlock_all()")

    @property
    def waiting(self):
        """How many loads are held up."""
        return self._connection.execute("""
            SELECT count(*) FROM pg_locks JOIN pg_database ON database = pg_database.oid
            WHERE datname = current_database() AND locktype = 'advisory' AND objid = 7 AND NOT granted
            """).fetchone()[0]


@pytest.fixture
def threads():
    with ThreadPoolExecutor(4) as pool:
        yield pool


@pytest.fixture
def gate(app, postgres_url, threads):  # it opens before the threads are waited for
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield Gate(connection)
