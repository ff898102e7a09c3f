"""A sequence never builds on datasets that it left stale."""

import pytest

from shared.engine import runner
from shared.triggers.local_run import begin_local_run, run_to_end
from shared.triggers.orchestration.driver import cancel
from shared.triggers.orchestration.sequences import SequenceRunner
from tests.support.command import lakeload
from tests.support.interleaving import before
from tests.triggers.orchestration.test_resuming import Death, die

COUNT = "INSERT INTO mart SELECT COUNT(*) FROM copy_a"


def prepare(tables, steps, **pipelines):
    tables.fill(a=1)
    tables.sql("CREATE TABLE mart (n int)")
    tables.sequence(steps, {"mart": tables.statement(COUNT), **pipelines})


def start(tables, trigger):
    return next(run_to_end(tables.workspace, begin_local_run(tables.workspace, "nightly", trigger)))


def whole(mode):
    sink = {"connection": "warehouse", "table": "whole", "mode": mode}
    return {"source": {"connection": "warehouse", "table": "copy_a"}, "sink": sink}


@pytest.mark.parametrize("trigger", ["schedule", "command"])
def test_a_dataset_keeps_loading_while_a_later_one_fails(tables, trigger):
    prepare(tables, ["a", "b", "mart"])
    for night in (1, 2):
        assert (start(tables, trigger).status, len(tables.rows("copy_a"))) == ("failed", night)
        tables.fill(a=1)
    tables.fill(b=1)
    assert (start(tables, trigger).status, tables.rows("mart")) == ("succeeded", [(3,)])


def test_a_scheduled_start_runs_the_steps_that_are_not_incremental_too(tables):
    prepare(tables, ["a", "whole", "mart", "b"], whole=whole("append"))
    start(tables, "schedule")
    start(tables, "schedule")
    assert (tables.rows("whole"), tables.rows("mart")) == ([(1,), (1,)], [(1,), (1,)])


def test_sql_runs_again_on_a_resume_only_after_new_rows(tables):
    prepare(tables, ["a", "mart", "b"])
    tables.start()
    tables.start()
    assert tables.rows("mart") == [(1,)]
    tables.fill(a=1)
    tables.start()
    assert tables.rows("mart") == [(1,), (2,)]


@pytest.mark.parametrize(
    ("mode", "after", "rows"),
    [("replace", [], [(1,), (2,)]), ("append", [], [(1,)]), ("append", ["a"], [(1,), (1,), (2,)])],
)
def test_a_whole_copy_follows_new_rows_but_an_append_only_if_it_says_so(tables, mode, after, rows):
    prepare(tables, ["a", {"pipeline": "whole", "after_all": after}, "b"], whole=whole(mode))
    tables.start()
    tables.fill(a=1)
    tables.start()
    assert tables.rows("whole") == rows


@pytest.mark.parametrize("place", [(runner, "finish"), (SequenceRunner, "_after")])
def test_rows_that_came_just_before_a_crash_are_built_on_once(tables, place):
    prepare(tables, ["a", "mart", "b"])
    tables.start()
    tables.fill(a=1, b=1)
    run = begin_local_run(tables.workspace, "nightly")
    with before(*place, die), pytest.raises(Death):
        next(run_to_end(tables.workspace, run))
    cancel(tables.workspace, run.id)
    assert (tables.start().status, tables.rows("mart")) == ("succeeded", [(1,), (2,)])


def test_a_flag_set_by_hand_loads_just_the_flagged_datasets(tables):
    prepare(tables, ["a", "mart", "b"])
    tables.start()
    tables.fill(a=1, b=1)
    lakeload("flags", "nightly", "--set", "b", project=tables)
    assert tables.steps(tables.start()) == [("b", "succeeded", 1)]


def test_a_cleared_dataset_stays_out_and_the_others_are_brought_up_to_date(tables):
    prepare(tables, ["a", "b", "mart"])
    tables.start()
    tables.fill(a=1)
    lakeload("flags", "nightly", "--clear", "b", project=tables)
    assert tables.steps(tables.start()) == [("a", "succeeded", 1), ("mart", "succeeded", 0)]


def test_a_resume_does_not_wait_for_a_dataset_that_has_nothing_new(tables):
    prepare(tables, ["a", "b"], a=tables.copy("a", until={"new_rows": True, "timeout": "1s", "every": "1s"}))
    tables.start()
    tables.fill(b=1)
    assert tables.steps(tables.start()) == [("b", "succeeded", 1)]


@pytest.mark.parametrize(
    ("stage", "result", "loaded"), [("begun", "failed", ["a", "b"]), ("ended", None, ["b"])]
)
def test_flags_as_the_release_stored_them_resume(tables, stage, result, loaded):
    tables.fill(a=1, b=1)
    tables.sequence("ab")
    store, rest = tables.workspace.store, {"tried_by": None, "child": None, "runs": 0, "duty": "d"}
    store.put("rounds", "nightly", {"run": "old", "stage": stage})
    for position, (name, raised, ended) in enumerate([("a", False, "succeeded"), ("b", True, result)], 1):
        flag = {"dataset": name, "step": name, "position": position, "raised": raised, "result": ended}
        store.put("flags nightly", name, flag | rest)
    assert [name for name, _, _ in tables.steps(tables.start())] == loaded


def test_a_failed_pipeline_that_is_started_and_cancelled_is_still_failed(tables):
    tables.sequence("a")
    failed = tables.start()
    assert cancel(tables.workspace, begin_local_run(tables.workspace, "nightly").id).status == "cancelled"
    result = lakeload("status", "nightly", "--json", project=tables)
    [shown] = result.json["pipelines"]
    assert (result.code, shown["health"], shown["last_run"]["id"]) == (1, "failed", failed.id)
