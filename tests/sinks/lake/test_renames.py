import pytest

from shared.control.clock import utc_now
from shared.engine.drivers import with_retries
from shared.engine.units import RunContext
from shared.operations import state
from shared.operations.arguments import ledger_of
from shared.sinks.lake.file_load import FileJob


def on_event(site, path):
    for unit in site.driver.plan_paths([path]):
        with_retries(site.workspace, lambda unit=unit: site.driver.load(unit, RunContext("event", utc_now())))


def test_a_file_that_is_renamed_and_converted_under_a_slow_worker_is_written_once(local, monkeypatch):
    local.write("in/a.csv", "id\n1\n")
    local.convert()
    take = FileJob._write

    def overtaken(*arguments):
        monkeypatch.undo()
        local.rename("in/a.csv", "in/b.csv")
        on_event(local, "in/b.csv")
        return take(*arguments)

    monkeypatch.setattr(FileJob, "_write", overtaken)
    on_event(local, "in/a.csv")
    assert local.ids() == [1]


def test_a_rotated_log_is_written_once(local):
    local.write("in/log.csv", "id\n1\n")
    local.convert()
    local.load()
    local.rename("in/log.csv", "in/log-1.csv")
    local.write("in/log.csv", "id\n2\n")
    local.run()
    assert local.ids() == [1, 2]


def test_a_file_that_grows_and_is_renamed_between_runs_is_written_once(local):
    local.write("in/log.csv", "id\n1\n")
    local.convert()
    local.load()
    local.write("in/log.csv", "id\n1\n2\n")
    local.rename("in/log.csv", "in/log-1.csv")
    local.run()
    assert local.ids() == [1, 2]


@pytest.mark.parametrize("on_overwrite", [None, "append", "replace"])
def test_a_rotated_log_whose_successor_is_seen_first_is_written_once(local, on_overwrite):
    local.write("in/log.csv", "id\n1\n")
    local.convert({"on_overwrite": on_overwrite})
    local.load()
    local.rename("in/log.csv", "in/log-1.csv")
    local.write("in/log.csv", "id\n2\n")
    on_event(local, "in/log.csv")
    on_event(local, "in/log-1.csv")
    local.load()
    assert local.ids() == [1, 2]


def test_logs_that_each_move_up_a_name_are_written_once(local):
    local.convert()
    for id in range(3):
        for number in reversed(range(id)):
            local.rename(f"in/log-{number}.csv", f"in/log-{number + 1}.csv")
        local.write("in/log-0.csv", f"id\n{id}\n")
        assert local.load() == (1, 1)
    assert local.ids() == [0, 1, 2]


@pytest.mark.parametrize("change", ["forget", "backfill"])
def test_a_file_that_is_to_be_written_again_is_so_under_a_new_name_too(local, change):
    local.write("in/a.csv", "id\n1\n")
    local.convert()
    local.load()
    local.delete("out/a.parquet")
    if change == "forget":
        state.forget(local.workspace, "orders", ["in/a.csv"]).apply()
    else:
        ledger = ledger_of(local.workspace, "orders")
        ledger.load_again([(*ledger.discovery.files(), *ledger.all_entries())])
    local.rename("in/a.csv", "in/b.csv")
    assert (local.load(), local.load(), local.ids()) == ((1, 1), (0, 0), [1])
