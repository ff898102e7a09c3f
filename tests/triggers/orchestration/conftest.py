import pytest

from shared.triggers.local_run import begin_local_run, run_to_end
from shared.triggers.orchestration.flags import Flags
from tests.support.endpoint import Endpoint
from tests.support.project import Project


class Tables(Project):
    """The warehouse is the source too: table `a` is copied to `copy_a`, ten rows to a job."""

    def fill(self, **counts):
        for name, count in counts.items():
            if self.table(name) is None:
                self.sql(f"CREATE TABLE {name} (id int PRIMARY KEY)")
            first = len(self.rows(name)) + 1
            self.sql(f"INSERT INTO {name} VALUES " + ",".join(f"({first + n})" for n in range(count)))

    def copy(self, name, **options):
        return {
            "source": {"connection": "warehouse", "table": name, "cursor": "id", "max_rows": 10},
            "sink": {"connection": "warehouse", "table": f"copy_{name}"},
            **options,
        }

    def statement(self, sql, **options):
        return {"sql": {"connection": "warehouse", "run": sql}, **options}

    def sequence(self, steps, pipelines=(), **options):
        copies = {name: self.copy(name) for name in "abc"} | dict(pipelines)
        self.write_config(pipelines=copies, sequences={"nightly": {"pipelines": list(steps), **options}})

    def start(self, name="nightly"):
        return next(run_to_end(self.workspace, begin_local_run(self.workspace, name)))

    def steps(self, run):
        return [(step.name, step.status, step.rows) for step in self.workspace.runs.children(run.id)]

    def raised(self):
        return [flag.dataset for flag in Flags(self.workspace, "nightly").all() if flag.raised]

    def jobs(self):
        """The rows of each commit, in order."""
        return [rows for _, rows in self.rows("lakeload_commits", ["commit_id", "row_count"]) if rows]


@pytest.fixture
def tables(tmp_path, sqlite_url):
    with Tables(tmp_path, sqlite_url) as made:
        yield made


@pytest.fixture
def tables_everywhere(tmp_path, database_url):
    with Tables(tmp_path, database_url) as made:
        yield made


@pytest.fixture
def tables_on_postgres(tmp_path, postgres_url):
    with Tables(tmp_path, postgres_url) as made:
        yield made


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server
