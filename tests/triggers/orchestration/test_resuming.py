"""A step commits once, whenever its process stops and whoever else changes its flag."""

import pyarrow.parquet as pq
import pytest

from shared.common.errors import Cancelled
from shared.control.clock import utc_now
from shared.control.sqlite_store import SqliteStore
from shared.engine import runner
from shared.engine.lifecycle import LEASE, end_run
from shared.triggers.local_run import begin_local_run, run_to_end
from shared.triggers.orchestration.driver import advance, cancel
from shared.triggers.orchestration.flags import Flags
from shared.triggers.orchestration.sequences import SequenceRunner
from shared.triggers.orchestration.steps import TimeSlice
from tests.support.interleaving import before

WHOLE = {"connection": "warehouse", "table": "a"}
STEPS = {
    "sql": {"sql": {"connection": "warehouse", "run": "INSERT INTO said SELECT id FROM a"}},
    "table": {"source": WHOLE, "sink": {"connection": "warehouse", "table": "said", "mode": "append"}},
    "lake": {"source": WHOLE, "sink": {"connection": "lake", "path": "out/", "mode": "append"}},
}


class Death(BaseException):
    """Nothing catches it, so nothing more is logged."""


def die():
    raise Death


def prepare(tables, kind, step="step", **options):
    tables.fill(a=1, b=1)
    tables.sql("CREATE TABLE said (id int)")
    tables.sequence([step, "b"], {"step": STEPS[kind] | options})


def commits(tables):
    return len(tables.rows("said")) + sum(len(pq.read_table(it)) for it in tables.inbox.glob("out/*.parquet"))


def die_after_the_commit(tables, name="nightly"):
    run = begin_local_run(tables.workspace, name)
    with before(runner, "finish", die), pytest.raises(Death):
        next(run_to_end(tables.workspace, run))
    return run


@pytest.mark.parametrize("kind", STEPS)
def test_a_step_that_committed_before_its_process_died_is_not_repeated(tables_everywhere, kind):
    prepare(tables := tables_everywhere, kind)
    for _ in range(2):
        cancel(tables.workspace, die_after_the_commit(tables).id)
    assert (tables.start().status, commits(tables), tables.rows("copy_b")) == ("succeeded", 1, [(1,)])
    assert (tables.start().status, commits(tables)) == ("succeeded", 2)


@pytest.mark.parametrize("kind", STEPS)
def test_a_run_of_its_own_before_the_resume_does_not_hide_the_steps_commit(tables, kind):
    prepare(tables, kind)
    cancel(tables.workspace, die_after_the_commit(tables).id)
    tables.start("step")
    assert (tables.start().status, commits(tables)) == ("succeeded", 2)


@pytest.mark.parametrize("kind", STEPS)
@pytest.mark.parametrize("name", ["nightly", "step"])
def test_a_time_slice_that_is_repeated_after_its_commit_commits_nothing(tables, kind, name):
    prepare(tables, kind, until={"query": "SELECT 1"})
    [run] = run_to_end(tables.workspace, die_after_the_commit(tables, name))
    assert (run.status, commits(tables)) == ("succeeded", 1)


@pytest.mark.parametrize("kind", ["sql", "table"])
def test_a_step_is_not_repeated_when_the_log_has_lost_its_last_writes(tables, kind):
    prepare(tables, kind)
    store, kept = tables.workspace.store, SqliteStore(tables.directory / "kept.db")

    def copy(source, target):
        with source._database() as one, target._database() as other:
            one.backup(other)

    run = begin_local_run(tables.workspace, "nightly")
    with before(SequenceRunner, "_work_on", lambda: copy(store, kept)):
        next(run_to_end(tables.workspace, run))
    copy(kept, store)
    for lease in list(store.scan("_leases")):  # as the end of its process would
        store.delete("_leases", lease.key)
    assert cancel(tables.workspace, run.id).status == "cancelled"
    assert (len(tables.steps(tables.start())), commits(tables)) == (2, 1)


def test_finished_when_goes_on_from_a_run_that_had_committed(tables):
    question = {"connection": "warehouse", "query": "SELECT COUNT(*) = 2 FROM said"}
    prepare(tables, "table", {"pipeline": "step", "finished_when": question})
    cancel(tables.workspace, die_after_the_commit(tables).id)
    assert (tables.start().status, commits(tables)) == ("succeeded", 2)


def test_a_flag_that_is_cleared_and_raised_during_its_step_gets_another_run(tables):
    prepare(tables, "sql")
    flags = Flags(tables.workspace, "nightly")
    with before(runner, "finish", lambda: [flags.set("step", raised=each) for each in (False, True)]):
        assert (tables.start().status, commits(tables)) == ("succeeded", 2)


def test_a_driver_that_was_overtaken_does_not_begin_its_step_again(tables):
    prepare(tables, "sql")
    run = begin_local_run(tables.workspace, "nightly")

    def overtake():
        leases, lease = tables.workspace.leases, f"turn {run.id}"
        leases.release(lease, leases.holder(lease))
        advance(tables.workspace, run.id, TimeSlice(utc_now(), 60, LEASE), driver=1)

    with before(SequenceRunner, "_work_on", overtake):
        [run] = run_to_end(tables.workspace, run)
    assert (run.status, commits(tables), len(tables.steps(run))) == ("succeeded", 1, 2)


def test_a_run_that_has_ended_raises_no_flag(tables):
    prepare(tables, "sql")
    first, _ = tables.start(), tables.start()
    with pytest.raises(Cancelled):
        Flags(tables.workspace, "nightly").prepare(first.id, scheduled=False)
    assert tables.raised() == []


def test_setting_one_flag_keeps_those_that_a_start_has_just_raised(tables):
    tables.sequence("abc")
    flags, run = Flags(tables.workspace, "nightly"), begin_local_run(tables.workspace, "nightly")
    with before(Flags, "_wanted", lambda: flags.prepare(run.id, scheduled=False)):
        flags.set("b", raised=True)
    assert tables.raised() == ["a", "b", "c"]


def test_a_start_that_resumes_keeps_a_flag_that_has_just_been_raised(tables):
    tables.fill(a=1)
    tables.sequence("ab")
    tables.start()
    tables.fill(a=1, b=1)
    with before(Flags, "_wanted", lambda: Flags(tables.workspace, "nightly").set("a", raised=True)):
        assert tables.steps(tables.start()) == [("a", "succeeded", 1), ("b", "succeeded", 1)]


@pytest.mark.parametrize("kind", STEPS)
def test_a_worker_that_comes_back_a_round_later_commits_nothing(tables, kind):
    prepare(tables, kind)
    run = begin_local_run(tables.workspace, "nightly")

    def overtake():
        end_run(tables.workspace, tables.workspace.runs.children(run.id)[0], Cancelled("It is silent"))
        end_run(tables.workspace, run, Cancelled("It is silent"))
        assert [tables.start().status for _ in range(2)] == ["succeeded"] * 2

    with before(runner, "plan", overtake):
        next(run_to_end(tables.workspace, run))
    assert commits(tables) == 2
