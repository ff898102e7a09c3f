"""A project whose source is a database."""

from contextlib import closing, contextmanager, suppress
from urllib.parse import urlsplit

import pyarrow.parquet as pq

from shared.control.clock import utc_now
from shared.databases.connect import open_database
from shared.engine.drivers import driver_for
from shared.engine.units import RunContext
from tests.support.databases import unique_name
from tests.support.project import Project

_STAMPS = {"sqlite": "timestamp", "postgresql": "timestamp", "mysql": "datetime(6)", "mssql": "datetime2(6)"}
_PROCEDURES = {
    "postgresql": "CREATE FUNCTION {name}({argument}) RETURNS SETOF src LANGUAGE sql AS '{rows}'",
    "mysql": "CREATE PROCEDURE {name}({argument}) {rows}",
    "mssql": "CREATE PROCEDURE {name} {argument} AS {rows}",
}
_SESSIONS = {
    "postgresql": (
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()",
        "SELECT pg_terminate_backend({})",
    ),
    "mysql": (
        "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id != CONNECTION_ID()",
        "KILL {}",
    ),
    "mssql": (
        "SELECT session_id FROM sys.dm_exec_sessions WHERE database_id = DB_ID() AND session_id <> @@SPID",
        "KILL {}",
    ),
}


class Copying(Project):
    """A project with a source database too, `crm`, whose table `src` goes to `orders`."""

    def __init__(self, directory, source_url, sink_url):
        super().__init__(directory, sink_url)
        self.crm = open_database(source_url, directory)
        self.dialect = self.crm.dialect
        self.settings["CRM"] = source_url
        self.connections["crm"] = {"database": "${CRM}"}

    def __exit__(self, *_):
        super().__exit__()
        self.crm.close()

    def copy(self, sink=(), options=(), project=(), **source):
        table = {} if source.keys() & {"query", "procedure"} else {"table": "src"}
        source = {"connection": "crm", **table, **source}
        sink = {"connection": "warehouse", "table": "orders", **dict(sink)}
        self.write_config(
            pipelines={"orders": {"source": source, "sink": sink, **dict(options)}}, **dict(project)
        )

    def copy_to_lake(self, **source):
        table = {} if "query" in source else {"table": "src"}
        sink = {"connection": "lake", "path": "out/", "format": "parquet"}
        self.write_config(
            pipelines={"orders": {"source": {"connection": "crm", **table, **source}, "sink": sink}}
        )

    def ids_in_lake(self):
        files = self.inbox.glob("out/*.parquet")
        return sorted(id for file in files for id in pq.read_table(file)["id"].to_pylist())

    def create(self, columns="id int PRIMARY KEY, at STAMP NULL"):
        self.change(f"CREATE TABLE src ({columns.replace('STAMP', _STAMPS[self.dialect])})")

    def procedure(self, type, condition, name="delta", page=None):
        """It gives the rows that meet the condition, where LAST stands for its argument."""
        last = "@after" if self.dialect == "mssql" else "after_value"
        argument = f"{last} {type.replace('STAMP', _STAMPS[self.dialect])}" if type else ""
        rows = f"SELECT * FROM src WHERE {condition.replace('LAST', last)}"
        if page:
            limit = "OFFSET 0 ROWS FETCH NEXT {} ROWS ONLY" if self.dialect == "mssql" else "LIMIT {}"
            rows += f" ORDER BY at {limit.format(page)}"
        self.change(_PROCEDURES[self.dialect].format(name=name, argument=argument, rows=rows))

    @contextmanager
    def as_a_user_who_may_only_read(self):
        user, url = unique_name(), urlsplit(self.settings["CRM"])
        password = "PASSWORD" if self.dialect == "postgresql" else "IDENTIFIED BY"
        name = user if self.dialect == "postgresql" else f"{user}@'127.0.0.1'"
        self.change(f"CREATE USER {name} {password} 'reader'", f"GRANT SELECT ON src TO {name}")
        self.settings["CRM"] = url._replace(netloc=f"{user}:reader@{url.hostname}:{url.port}").geturl()
        try:
            yield
        finally:
            self.workspace.close()
            self.change(f"REVOKE SELECT ON src FROM {name}", f"DROP USER {name}")

    def end_other_sessions(self):
        listing, ending = _SESSIONS[self.dialect]
        with closing(self.crm.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(listing)
            for (session,) in cursor.fetchall():
                with suppress(*self.crm.driver_errors):  # it has ended by itself
                    cursor.execute(ending.format(session))

    def change(self, *statements):
        for statement in statements:
            with self.crm.transaction() as session:
                session.execute(statement)

    def insert(self, *rows, session=None):
        for start in range(0, len(rows), 1000):
            values = ", ".join(f"({', '.join(map(_literal, row))})" for row in rows[start : start + 1000])
            (session.execute if session else self.change)(f"INSERT INTO src VALUES {values}")

    @contextmanager
    def uncommitted(self, *rows):
        """These rows commit, on a connection of their own, when the block ends."""
        with self.crm.transaction() as session:
            self.insert(*rows, session=session)
            yield

    def copied(self):
        return self.load()[1]

    def context(self):
        return RunContext("stepped", utc_now(), by_hand=True)

    def has_new_rows(self):
        return self.driver.source.has_new_rows(self.driver.state())

    def jobs(self):
        """Plans at once; each step of the result is one commit, and gives its number of rows."""
        driver, run = self.driver, self.context()
        (unit,) = driver.plan(run)

        def steps(more=True):
            while more:
                outcome = driver.load(unit, run)
                more = outcome.more
                yield outcome.totals.rows

        return steps()

    def ids(self):
        return [id for (id,) in self.rows(columns=["id"])]

    @property
    def driver(self):
        return driver_for(self.workspace, "orders")

    @property
    def watermark(self):
        return self.driver.source.describe_state(self.driver.state())["watermark"]


def _literal(value):
    return (
        "NULL"
        if value is None
        else str(value)
        if isinstance(value, int) or value == "DEFAULT"
        else f"'{value}'"
    )
