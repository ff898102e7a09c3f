from datetime import timedelta

import pytest

from shared.common.errors import ConfigError
from shared.control.clock import utc_now
from shared.engine.lifecycle import LEASE
from shared.triggers.local_run import begin_local_run
from shared.triggers.orchestration.driver import advance
from shared.triggers.orchestration.steps import TimeSlice
from tests.support.command import lakeload

FILES = {
    "source": {"connection": "lake", "files": "*.csv"},
    "sink": {"connection": "warehouse", "table": "f"},
}


class Wait:
    def __init__(self, tables, pipeline):
        tables.write_config(pipelines={"p": pipeline})
        self.workspace = tables.workspace
        self.id = begin_local_run(self.workspace, "p").id

    def poll(self, later=timedelta()):
        self.coming = advance(self.workspace, self.id, TimeSlice(utc_now() + later, 60, LEASE))
        self.run = self.workspace.runs.get(self.id)
        self.id = self.coming.run_id if self.coming else self.id
        return self.run.status


def test_new_rows(tables_everywhere):
    tables = tables_everywhere
    tables.fill(a=3)
    assert Wait(tables, tables.copy("a", until={"new_rows": True})).poll() == "succeeded"
    wait = Wait(tables, tables.copy("a", until={"new_rows": True}))
    assert (wait.poll(), wait.coming.after) == ("waiting", timedelta(seconds=30))
    tables.fill(a=2)
    assert (wait.poll(), wait.run.rows, wait.coming) == ("succeeded", 2, None)


def test_a_query(tables_everywhere):
    tables = tables_everywhere
    tables.fill(a=1, done=1)
    wait = Wait(tables, tables.copy("a", until={"query": "SELECT id FROM done WHERE id = 2"}))
    assert wait.poll() == "waiting"
    tables.fill(done=1)
    assert wait.poll() == "succeeded"


def test_a_wait_holds_no_connection(tables_on_postgres):
    tables = tables_on_postgres
    tables.fill(a=1)
    wait = Wait(tables, tables.copy("a", until={"query": "SELECT false"}))
    assert wait.poll() == "waiting"
    assert wait.workspace.database("warehouse").pool.take() is None


def test_files_that_come_during_the_wait_are_in_the_window(tables):
    wait = Wait(tables, FILES | {"until": {"new_files": True}})
    assert wait.poll() == "waiting"
    tables.write("a.csv", "id\n1\n")
    assert (wait.poll(), wait.run.rows) == ("succeeded", 1)


def test_all_and_any_with_a_dated_marker(tables):
    either = {"any": [{"marker": "{run_time:%Y}/_SUCCESS"}, {"query": "SELECT 0", "connection": "warehouse"}]}
    wait = Wait(tables, FILES | {"until": {"all": [{"new_files": True}, either]}})
    tables.write("a.csv", "id\n1\n")
    assert wait.poll() == "waiting"
    tables.write(f"{utc_now().year}/_SUCCESS", "")
    assert wait.poll() == "succeeded"


def asking(tables, endpoint):
    tables.settings |= {"JOB": endpoint.url, "TOKEN": "Bearer abc123"}
    return {
        "http": {
            "url": "${JOB}",
            "headers": {"Authorization": "${TOKEN}"},
            "field": "jobs.0.code",
            "equals": 6,
        }
    }


def test_an_endpoint_is_polled_through_passing_faults(tables, endpoint):
    endpoint.answers = [(503, ""), (404, ""), (200, "<html>"), (200, {"jobs": []})]
    endpoint.answers += [(200, {"jobs": [{"code": 60}]}), (200, {"jobs": [{"code": 6}]})]
    wait = Wait(tables, FILES | {"until": asking(tables, endpoint)})
    assert [wait.poll() for _ in range(6)] == ["waiting"] * 5 + ["succeeded"]
    assert endpoint.headers[0]["Authorization"] == "Bearer abc123"


@pytest.mark.parametrize("status", [401, 302])
def test_a_refusal_or_a_redirect_ends_the_wait_and_shows_no_address(tables, endpoint, status):
    endpoint.answers = [(status, "")]
    wait = Wait(tables, FILES | {"until": asking(tables, endpoint)})
    assert (wait.poll(), wait.run.error) == ("failed", f"until: 127.0.0.1 answered with status {status}")
    assert len(endpoint.headers) == 1


def test_a_fault_in_one_branch_does_not_hide_another(tables, endpoint):
    endpoint.answers = [(500, "")]
    tables.write("a.csv", "id\n1\n")
    assert (
        Wait(tables, FILES | {"until": {"any": [asking(tables, endpoint), {"new_files": True}]}}).poll()
        == "succeeded"
    )


def test_a_timeout_names_the_last_fault(tables, endpoint):
    endpoint.answers = [(500, "")]
    wait = Wait(tables, FILES | {"until": asking(tables, endpoint)})
    assert [wait.poll(timedelta(days=days)) for days in (0, 6.9, 7.1)] == ["waiting", "waiting", "timed_out"]
    assert wait.run.error.endswith("in 7 d; the last test failed: 127.0.0.1 answered with status 500")


def test_a_word_is_not_taken_for_true(tables):
    tables.fill(a=1)
    wait = Wait(tables, tables.copy("a", until={"query": "SELECT 'running'"}))
    assert (wait.poll(), "neither true nor false" in wait.run.error) == ("failed", True)


def test_it_keeps_watching_until_it_is_paused(tables):
    wait = Wait(tables, FILES | {"until": {"new_files": True, "keep_watching": True}})
    tables.write("a.csv", "id\n1\n")
    assert [wait.poll(), wait.poll()] == ["succeeded", "waiting"]
    tables.write("b.csv", "id\n2\n")
    assert wait.poll() == "succeeded"
    tables.write("c.csv", "id\n3\n")
    lakeload("pause", "p", project=tables)
    assert (wait.poll(), wait.coming) == ("cancelled", None)
    assert [(run.trigger, run.rows) for run in wait.workspace.runs.recent()] == [
        ("watch", 0),
        ("watch", 1),
        ("command", 1),
    ]


def test_the_command_waits_unless_told_not_to(tables):
    tables.write_config(
        pipelines={"p": FILES | {"until": {"marker": "x", "every": "20ms", "timeout": "0.1s"}}}
    )
    result = lakeload("run", project=tables)
    assert (result.code, "p: timed out" in result.out) == (1, True)
    assert lakeload("run", "--no-wait", project=tables).code == 0


@pytest.mark.parametrize(
    ("until", "message"),
    [
        ({"every": "5s"}, "give exactly one of"),
        ({"new_rows": True}, "the source is files; wait for new_files"),
        ({"any": [{"query": "SELECT 1"}]}, "any[0].connection: 'lake' holds files, but query needs"),
        ({"any": [{"new_file": True}]}, "any[0].new_file: unknown key; did you mean"),
        ({"marker": "../x"}, "within its connection"),
        ({"new_files": True, "every": "0s"}, "more than 0s"),
    ],
)
def test_a_wrong_condition_is_refused(tables, until, message):
    with pytest.raises(ConfigError) as raised:
        tables.write_config(pipelines={"p": FILES | {"until": until}})
    assert message in str(raised.value)


def test_a_seven_day_wait_keeps_its_pace_and_its_state_does_not_grow(tables):
    wait = Wait(tables, FILES | {"until": {"marker": "go", "every": "10m"}})

    def stored():
        with wait.workspace.store._database() as database:
            return database.execute("SELECT COUNT(*), SUM(LENGTH(body)) FROM documents").fetchone()

    now = utc_now()
    sizes = []
    for polls in range(1, 2000):
        if not (coming := advance(wait.workspace, wait.id, TimeSlice(now, 60, LEASE))):
            break
        now += coming.after + timedelta(milliseconds=1)
        sizes += [stored()] if polls in (200, 1000) else []
    assert (wait.workspace.runs.get(wait.id).status, polls) == ("timed_out", pytest.approx(1009, abs=1))
    assert sizes[0] == pytest.approx(sizes[1], abs=50)
