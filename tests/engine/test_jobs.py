"""The job loop, on a cursor source that takes several jobs."""

import pytest

from shared.common.errors import Cancelled, LakeloadError
from shared.control.clock import utc_now
from shared.engine.drivers import driver_for_run
from shared.engine.jobs import run_jobs
from shared.engine.units import RunContext


@pytest.fixture
def jobs(embedded):
    """Start the jobs that copy the ids 1 to 7, two at a time."""
    embedded.sql("CREATE TABLE events (id INTEGER PRIMARY KEY)")
    embedded.sql("INSERT INTO events VALUES (1), (2), (3), (4), (5), (6), (7)")
    source = {"connection": "warehouse", "table": "events", "cursor": "id", "max_rows": 2}
    sink = {"connection": "warehouse", "table": "orders", "mode": "upsert"}
    embedded.write_config(pipelines={"orders": {"source": source, "sink": sink}})

    def start(**options):
        run = RunContext("run", utc_now(), **options)
        driver = driver_for_run(embedded.workspace, "orders", run)
        (unit,) = driver.plan(run)
        return run_jobs(embedded.workspace, driver, unit, run)

    return start


def test_jobs_go_on_until_the_unit_is_drained(embedded, jobs):
    assert [(job.totals.rows, job.more) for job in jobs()] == [(2, True), (2, True), (2, True), (1, False)]
    assert embedded.rows() == [(1,), (2,), (3,), (4,), (5,), (6,), (7,)]


def test_a_caller_that_stops_leaves_the_rest_for_the_next(embedded, jobs):
    next(jobs())
    assert embedded.rows() == [(1,), (2,)]
    assert [job.totals.rows for job in jobs()] == [2, 2, 1]


def test_a_cancel_stops_the_next_job(embedded, jobs):
    cancels = []

    def check():
        if cancels:
            raise cancels[0]

    next(running := jobs(check=check))
    cancels.append(Cancelled("It was cancelled"))
    with pytest.raises(Cancelled):
        next(running)
    assert embedded.rows() == [(1,), (2,)]


def test_jobs_that_do_not_move_the_watermark_fail(embedded, jobs):
    next(running := jobs())
    embedded.sql(
        "CREATE TRIGGER undo AFTER UPDATE ON lakeload_streams BEGIN "
        "UPDATE lakeload_streams SET state = OLD.state; END"
    )
    with pytest.raises(LakeloadError, match="A job made no progress"):
        list(running)
    assert embedded.rows() == [(1,), (2,), (3,), (4,)]
