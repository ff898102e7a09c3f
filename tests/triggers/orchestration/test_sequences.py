import random

import pytest

from shared.common.errors import ConfigError
from shared.control.clock import utc_now
from shared.engine.lifecycle import LEASE, begin_run, end_run
from shared.triggers.local_run import begin_local_run, run_to_end
from shared.triggers.orchestration.driver import advance
from shared.triggers.orchestration.sequences import SequenceRunner
from shared.triggers.orchestration.steps import TimeSlice
from tests.support.command import lakeload


def one_job(tables, run):
    return advance(tables.workspace, run.id, TimeSlice(utc_now(), 0, LEASE))


def test_datasets_drain_in_order_in_capped_jobs(tables_everywhere):
    tables = tables_everywhere
    tables.fill(a=25, b=3, c=12)
    tables.sequence("abc")
    run = tables.start()
    assert (run.status, run.rows) == ("succeeded", 40)
    assert tables.steps(run) == [("a", "succeeded", 25), ("b", "succeeded", 3), ("c", "succeeded", 12)]
    assert tables.jobs() == [10, 10, 5, 3, 10, 2]
    assert tables.raised() == []


def test_the_second_night_has_work(tables):
    tables.fill(a=2, b=2)
    tables.sequence("ab")
    tables.start()
    tables.fill(b=1)
    assert tables.steps(tables.start()) == [("a", "succeeded", 0), ("b", "succeeded", 1)]


def test_a_failure_stops_it_and_the_next_start_resumes_there(tables):
    tables.fill(a=2, c=2)
    tables.sequence("abc")
    run = tables.start()
    assert run.status == "failed"
    assert run.error.startswith("b failed at step 2: load: source.table:")
    assert [(it.parent, it.name, it.step) for it in tables.workspace.runs.recent("b")] == [
        (run.id, "b", "2: load")
    ]
    assert tables.raised() == ["b", "c"]
    tables.fill(a=1, b=4)
    assert tables.steps(tables.start()) == [
        ("a", "succeeded", 1),
        ("b", "succeeded", 4),
        ("c", "succeeded", 2),
    ]


def test_the_others_finish_with_continue_and_later_steps_see_who_succeeded(tables):
    tables.fill(a=1, c=1)
    tables.sql("CREATE TABLE said (word text)")
    says = {name: tables.statement(f"INSERT INTO said VALUES ('{name}')") for name in ("any", "all")}
    later = [{"pipeline": "any", "after_any": ["a", "b"]}, {"pipeline": "all", "after_all": ["a", "b"]}]
    tables.sequence([*"abc", *later], says, on_error="continue")
    run = tables.start()
    assert run.status == "failed"
    assert [step[:2] for step in tables.steps(run)] == [
        ("a", "succeeded"),
        ("b", "failed"),
        ("c", "succeeded"),
        ("any", "succeeded"),
    ]
    assert tables.raised() == ["b", "all"]
    tables.fill(b=1)
    assert tables.start().status == "succeeded"
    assert tables.rows("said") == [("all",), ("any",), ("any",)]  # `any` is built again on the rows of b


def test_a_dataset_that_fails_every_night_does_not_starve_the_others(tables):
    tables.fill(a=1)
    tables.sequence("ab", on_error="continue")
    tables.start()
    tables.fill(a=1)
    scheduled = begin_run(tables.workspace, "nightly", "schedule", kind="sequence")
    [run] = run_to_end(tables.workspace, scheduled)
    assert tables.steps(run) == [("a", "succeeded", 1), ("b", "failed", 0)]


def test_a_source_that_grows_faster_than_it_is_copied_cannot_keep_it_going(tables):
    tables.fill(a=25)
    tables.sequence("a")
    run = begin_local_run(tables.workspace, "nightly")
    for _ in range(10):
        if not one_job(tables, run):
            break
        tables.fill(a=20)
    assert tables.steps(run) == [("a", "succeeded", 25)]
    assert tables.workspace.runs.get(run.id).status == "succeeded"


def test_a_job_that_moves_no_watermark_ends_it(tables):
    tables.fill(a=1)
    tables.sequence(
        "a", {"a": tables.copy("a", sink={"connection": "warehouse", "table": "x", "mode": "upsert"})}
    )
    tables.start()
    tables.fill(a=50)
    tables.sql(
        "CREATE TRIGGER undo AFTER UPDATE ON lakeload_streams BEGIN "
        "UPDATE lakeload_streams SET state = OLD.state; END"
    )
    assert "A job made no progress" in tables.start().error


def finished_when(query, pipeline="a", **options):
    return [{"pipeline": pipeline, "finished_when": {"connection": "warehouse", "query": query}, **options}]


def test_finished_when_clears_the_flag_early(tables):
    tables.fill(a=50)
    tables.sequence(finished_when("SELECT COUNT(*) >= 20 FROM copy_a"))
    assert tables.steps(tables.start()) == [("a", "succeeded", 20)]
    assert tables.raised() == []


def test_finished_when_that_no_load_can_satisfy_is_an_error(tables):
    tables.fill(a=5)
    tables.sequence(finished_when("SELECT 0"))
    run = tables.start()
    assert "a failed at step 1: finished_when: It made no progress" in run.error
    assert tables.raised() == ["a"]


@pytest.mark.parametrize(("most", "status", "left"), [(9, "succeeded", 0), (2, "failed", 1)])
def test_sql_is_repeated_until_finished_within_max_runs(tables, most, status, left):
    tables.fill(work=3)
    chip = {"chip": tables.statement("DELETE FROM work WHERE id = (SELECT MIN(id) FROM work)")}
    tables.sequence(finished_when("SELECT COUNT(*) = 0 FROM work", "chip", max_runs=most), chip)
    assert (tables.start().status, len(tables.rows("work"))) == (status, left)


def test_a_file_set_aside_is_no_success(tables):
    tables.fill(a=1)
    tables.write("bad.csv", "id,name\n1,x\n2,x,y\n3,z\n")
    files = {
        "source": {"connection": "lake", "files": "*.csv"},
        "sink": {"connection": "warehouse", "table": "f"},
    }
    tables.sequence("fa", {"f": files})
    assert "bad.csv is set aside: line 3" in tables.start().error
    assert tables.raised() == ["f", "a"]


def test_files_go_in_jobs_of_max_files_over_many_time_slices(tables):
    for number in range(5):
        tables.write(f"{number}.csv", f"id\n{number}\n")
    source = {"connection": "lake", "files": "*.csv", "max_files": 2}
    tables.sequence("f", {"f": {"source": source, "sink": {"connection": "warehouse", "table": "f"}}})
    run = begin_local_run(tables.workspace, "nightly")
    goes_on = [one_job(tables, run) is not None for _ in range(4)]
    assert (goes_on, max(tables.jobs())) == ([True, True, True, False], 2)
    assert tables.steps(run) == [("f", "succeeded", 5)]


def test_it_waits_for_a_pipeline_that_is_running_by_itself(tables):
    tables.fill(a=1)
    tables.sequence("a")
    rival, run = begin_run(tables.workspace, "a", "http"), begin_local_run(tables.workspace, "nightly")
    assert one_job(tables, run).after.total_seconds() == 5
    end_run(tables.workspace, rival)
    assert next(run_to_end(tables.workspace, run)).rows == 1


def test_a_timeout_is_logged_with_the_step_that_it_stopped(tables):
    tables.fill(a=1)
    tables.sequence("a", {"a": tables.copy("a", until={"query": "SELECT 0", "every": "50ms"})}, timeout="2s")
    run = tables.start()
    assert (run.status, run.error) == ("timed_out", "nightly did not finish in 2.0 s")
    assert [(it["pipeline"], it["step"]) for it in run.details["failed"]] == [("a", "1: wait")]


def test_flags_by_command(tables):
    tables.fill(a=1, b=1, c=1)
    tables.sequence("abc")
    listed = lakeload("flags", "nightly", "--set-all", "--clear", "b", "--json", project=tables).json
    assert [(flag["dataset"], flag["raised"]) for flag in listed] == [("a", True), ("b", False), ("c", True)]
    assert list(lakeload("run", "nightly", "--dry-run", "--json", project=tables).json) == ["a", "c"]
    assert "c: succeeded, 1 row" in lakeload("run", project=tables).out
    assert tables.table("copy_b") is None
    wrong = lakeload("flags", "nightly", "--set", "d", project=tables)
    assert (wrong.code, "has no dataset 'd'" in wrong.err) == (2, True)


def test_a_step_that_succeeded_just_before_the_sequence_stopped_is_not_repeated(tables, monkeypatch):
    tables.fill(a=1)
    tables.sql("CREATE TABLE said (word text)")
    tables.sequence(["say", "a"], {"say": tables.statement("INSERT INTO said VALUES ('x')")})

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SequenceRunner, "_after", interrupt)
        tables.start()
    assert (tables.steps(tables.start()), tables.rows("said")) == ([("a", "succeeded", 1)], [("x",)])


def test_what_a_pause_left_out_does_not_keep_the_next_start_from_being_fresh(tables):
    tables.fill(a=1, b=1, c=1)
    tables.sequence(["a", "b", {"pipeline": "c", "after_all": "b"}])
    lakeload("pause", "b", project=tables)
    [run] = run_to_end(tables.workspace, begin_run(tables.workspace, "nightly", "http", kind="sequence"))
    assert tables.steps(run) == [("a", "succeeded", 1)]
    assert [rows for _, _, rows in tables.steps(tables.start())] == [0, 1, 1]


def test_removing_the_step_that_failed_loses_no_night(tables):
    tables.fill(a=1)
    tables.sequence("ab")
    tables.start()
    tables.sequence("a")
    tables.fill(a=2)
    assert tables.start().rows == 2


def test_a_step_that_waits_can_be_cleared_or_told_not_to_wait(tables):
    tables.fill(a=1, b=2)
    tables.sequence("ab", {"a": tables.copy("a", until={"query": "SELECT 0"})})
    run = begin_local_run(tables.workspace, "nightly")
    one_job(tables, run)
    lakeload("flags", "nightly", "--clear", "a", project=tables)
    [run] = run_to_end(tables.workspace, run)
    assert (run.status, run.rows) == ("succeeded", 2)
    assert lakeload("run", "nightly", "--no-wait", "--json", project=tables).json[0]["rows"] == 1


def test_a_step_cannot_keep_watching(tables):
    with pytest.raises(ConfigError, match="a keeps watching"):
        tables.sequence("a", {"a": tables.copy("a", until={"new_rows": True, "keep_watching": True})})


def table_set(names, sink="copy_{table}", **options):
    source = {"connection": "warehouse", "cursor": "id"}
    return {"tables": names, "source": source, "sink": {"connection": "warehouse", "table": sink}, **options}


def test_one_entry_stands_for_tables_by_pattern(tables_everywhere):
    tables = tables_everywhere
    tables.fill(dim_a=1, dim_b=2, dim_old=1, fact=3)
    tables.sequence([table_set(["fact", "*"], exclude="*_old")])
    expected = [
        ("nightly:fact", "succeeded", 3),
        ("nightly:dim_a", "succeeded", 1),
        ("nightly:dim_b", "succeeded", 2),
    ]
    assert tables.steps(tables.start()) == expected
    tables.fill(dim_c=4)
    assert [name for name, _, _ in tables.steps(tables.start()) if "copy_" not in name][-1] == "nightly:dim_c"
    assert tables.table("copy_copy_fact") is None
    assert tables.rows("copy_dim_b") == [(1,), (2,)]


def test_an_odd_tables_name_stays_a_name(tables_on_postgres):
    tables = tables_on_postgres
    tables.sql("CREATE SCHEMA s", 'CREATE TABLE s."a.b]; --" (id int)', 'INSERT INTO s."a.b]; --" VALUES (7)')
    to_lake = table_set("s.*") | {"sink": {"connection": "lake", "path": "out/{table}/"}}
    sequences = {"nightly": {"pipelines": [table_set("s.*")]}, "export": {"pipelines": [to_lake]}}
    tables.write_config(sequences=sequences)
    assert (tables.start().rows, tables.start("export").rows) == (1, 1)
    assert tables.rows('"copy_a.b]; --"') == [(7,)]
    assert [each.name for each in (tables.inbox / "out").iterdir()] == ["a.b%5D%3B --"]


def test_a_pattern_that_matches_nothing_is_an_error(tables):
    tables.sequence([table_set("dim_*")])
    assert "matches 'dim_*'" in tables.start().error


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (["a", "bb"], "pipelines[1]: no pipeline is called 'bb'"),
        (["a", "a"], "two steps are called a"),
        ([{"pipeline": "a", "after_all": "b"}, "b"], "'b', which is no earlier step"),
        (["a", {"pipeline": "b", "after_any": "a"}], "after_any needs on_error: continue"),
        ([{"pipeline": "a", "finish_when": {}}], "pipelines[0].finish_when: unknown key; did you mean"),
        ([table_set("x", sink="one")], "put {table} in it"),
        ([table_set("x") | {"source": {"connection": "warehouse"}}], "with no `cursor`"),
        ([table_set("x") | {"source": {"connection": "nowhere"}}], "no connection is called 'nowhere'"),
        ([7.5, None], "pipelines[1]"),
    ],
)
def test_a_wrong_sequence_is_refused(tables, steps, message):
    with pytest.raises(ConfigError) as raised:
        tables.sequence(steps)
    assert message in str(raised.value)


@pytest.mark.parametrize("seed", range(4))
def test_however_it_is_cut_into_time_slices_and_cancelled_every_row_arrives_once(tables, seed):
    chance = random.Random(seed)
    sizes = {name: chance.randrange(1, 45) for name in "abc"}
    tables.fill(**sizes)
    tables.sequence("abc")
    for _ in range(3):
        run = begin_local_run(tables.workspace, "nightly")
        for _ in range(chance.randrange(5)):
            one_job(tables, run)
        assert lakeload("cancel", run.id, project=tables).code == 0
        assert tables.workspace.runs.unfinished() == []
    assert tables.start().status == "succeeded"
    assert {name: tables.rows(f"copy_{name}") for name in sizes} == {
        name: tables.rows(name) for name in sizes
    }
