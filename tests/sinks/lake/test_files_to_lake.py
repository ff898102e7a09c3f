import gzip
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from shared.common.errors import ConfigError
from shared.control.clock import utc_now
from shared.engine.runner import dry_run
from shared.engine.units import RunContext


def test_a_copy_keeps_names_and_bytes_and_happens_once(site):
    files = {"a.csv": b"id\n1\n", "b c/é%#.bin": random.Random(1).randbytes(9 * 2**20), "empty.txt": b""}
    for name, content in files.items():
        site.write(f"in/{name}", content)
    site.copy()
    assert [site.load(), site.load()] == [(3, 0), (0, 0)]
    assert site.output() == {f"out/{name}": content for name, content in files.items()}


def test_a_file_with_an_old_date_is_copied_but_start_from_applies_once(local):
    local.write("in/old.csv", "1", "2001-01-01")
    local.copy({"start_from": "2020-01-01T00:00:00"})
    assert local.load() == (0, 0)
    local.write("in/late.csv", "2", "2001-01-01")
    assert local.load() == (1, 0)
    assert (local.output(), local.driver.ledger.entries(["in/old.csv"])["in/old.csv"].status) == (
        {"out/late.csv": b"2"},
        "skipped",
    )


def test_converted_files_are_typed_alike(site):
    site.write("in/a.csv", "id,zip,amount,day\n1,01234,1.50,2026-01-31\n")
    site.convert(extra_columns={"file": "{name}", "n": {"value": "7", "type": "integer"}})
    assert site.load() == (1, 1)
    site.write("in/b.csv.gz", gzip.compress(b"ID,zip,amount,day\n2,56789,3,\n"))
    assert site.load() == (1, 1)
    assert list(site.output()) == ["out/a.parquet", "out/b.parquet"]
    assert site.written() == [
        [(1, "01234", Decimal("1.50"), date(2026, 1, 31), "a.csv", 7)],
        [(2, "56789", Decimal("3.00"), None, "b.csv.gz", 7)],
    ]
    assert site.tables()[0].schema == site.tables()[1].schema


def test_a_bad_file_is_set_aside_until_it_is_corrected(site):
    site.write("in/a.csv", "id\n1\n")
    site.write("in/b.csv", "id\n2\nx\n")
    site.convert({"columns": {"id": "integer"}})
    assert site.set_aside()["in/b.csv"].startswith("line 3, column 'id': 'x'")
    assert (site.ids(), list(site.set_aside()), dry_run(site.workspace, "orders")) == ([1], ["in/b.csv"], [])
    site.write("in/b.csv", "id\n2\n3\n")
    assert (site.load(), site.ids(), list(site.inbox.glob(".*"))) == ((1, 2), [1, 2, 3], [])


@pytest.mark.parametrize(("rule", "ids"), [(None, [1]), ("replace", [2]), ("append", [1, 2])])
def test_an_overwritten_file_follows_on_overwrite_even_on_another_day(site, rule, ids):
    site.write("in/a.csv", "id\n1\n")
    site.convert({"on_overwrite": rule}, {"path": "out/{run_time}/"})
    site.load()
    site.write("in/a.csv", "id\n1\n")
    assert site.load() == (0, 0)
    site.write("in/a.csv", "id\n2\n")
    run = site.triggered(until=datetime(2100, 1, 1, tzinfo=UTC))
    assert (site.ids(), run.set_aside) == (ids, 0 if rule else 1)


def test_a_file_that_grows_or_moves_doubles_no_row(local):
    local.write("in/a.csv", "id\n1\n")
    local.convert()
    local.load()
    local.write("in/a.csv", "id\n1\n2\n")
    local.load()
    local.rename("in/a.csv", "in/done/a.csv")
    assert (local.load(), local.ids()) == ((0, 0), [1, 2])


def test_no_file_is_written_over_by_one_of_a_like_name(site):
    site.write("in/a.csv", "id\n1\n")
    site.write("in/a.jsonl", '{"id": 2}\n')
    site.convert()
    assert (site.load(), site.ids()) == ((2, 2), [1, 2])
    site.write("out/b.parquet", "theirs")
    site.write("in/b.csv", "id\n3\n")
    assert "did not write" in site.set_aside()["in/b.csv"]
    assert site.output()["out/b.parquet"] == b"theirs"


def test_the_latest_folder_is_copied_over_the_one_before(site):
    site.copy({"latest_folder": "in/", "files": "*.csv"})
    for day in ("2021-6-9", "2021-6-10"):
        site.write(f"in/{day}/a.csv", day)
        assert (site.load(), site.output()) == ((1, 0), {"out/a.csv": day.encode()})


def test_events_copy_a_file_once_and_a_reset_copies_it_again(site):
    site.write("in/a.csv", "1")
    site.copy()
    (unit,) = site.driver.plan_paths(["in/a.csv", "in/gone.csv", "other/a.csv"])
    assert [site.driver.load(unit, RunContext("event", utc_now())).totals.files for _ in "12"] == [1, 0]
    site.driver.ledger.reset(site.driver.ledger.mark())
    assert (site.load(), site.output()) == ((1, 0), {"out/a.csv": b"1"})


def test_a_pipeline_never_reads_its_own_output(local):
    local.write("a.csv", "id\n1\n")
    local.connections["inner"] = {"folder": "inbox/out"}
    (local.inbox / "out").mkdir()
    local.copy({"files": "**"}, {"connection": "inner", "path": "{run_time:%Y}/"})
    assert [local.load(), local.load()] == [(1, 0), (0, 0)]
    local.copy({"files": "out/**"})
    with pytest.raises(ConfigError, match="would read what it writes"):
        local.run()


@pytest.mark.parametrize(
    ("sink", "message"),
    [
        ({"path": "out/{run_time:%H:%M}/"}, "':' breaks Spark"),
        ({"path": "out/{today}/"}, "{today} is not known"),
        ({"path": "../out/"}, "leaves its connection"),
        ({"path": "out/all.parquet"}, "is a folder"),
        ({"path": "out/{window_end}/"}, "not picked by a window"),
        ({"file_size": "big"}, "not a size"),
        ({"connection": "warehouse"}, "is a database"),
    ],
)
def test_a_sink_that_cannot_work_is_refused(local, sink, message):
    with pytest.raises(ConfigError, match=message):
        local.convert(sink=sink)


@pytest.mark.parametrize("start", ["", "other\n"])
def test_a_file_without_rows_is_written_once_it_has_some(local, start):
    local.write("in/a.csv", start)
    local.convert()
    assert (local.load(), local.output()) == ((0, 0), {})
    local.write("in/a.csv", "id\n1\n")
    assert (local.load(), local.ids()) == ((1, 1), [1])


@pytest.mark.parametrize(
    ("usual", "last", "values"),
    [
        ("1", "2", [1, 2]),
        ("1", "007", ["1", "007"]),
        ("1.5", "1.255", [Decimal("1.5"), Decimal("1.255")]),
        ("", "5", [None, 5]),
        ("01/02/2026", "31/01/2026", [date(2026, 2, 1), date(2026, 1, 31)]),
    ],
)
def test_the_last_row_of_a_large_file_has_a_say_in_its_types(local, usual, last, values):
    local.write("in/a.csv", "value,pad\n" + f"{usual},{'x' * 900}\n" * 10_000 + f"{last},x\n")
    local.convert()
    assert local.load() == (1, 10_001)
    assert local.tables()[0]["value"].take([0, 10_000]).to_pylist() == values
    assert list(local.inbox.glob(".*")) == []
