import io
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.csv
import pytest

from shared.common.errors import LostRace
from shared.control.clock import utc_now
from shared.engine.units import RunContext
from shared.sinks.lake.outbox import Outbox
from tests.support.site import Site

# The command line, in a process that dies without a word at the given call of a method.
DYING = """
import os, sys
from pkgutil import resolve_name
from shared.cli.main import main

owner, method, calls = resolve_name(sys.argv[1]), sys.argv[2], iter(range(int(sys.argv[3]) - 1))
real = getattr(owner, method)
setattr(owner, method, lambda *given: os._exit(9) if next(calls, None) is None else real(*given))
main(["run", "--config", sys.argv[4]])
"""


def fill(site, ids, day="NULL"):
    site.sql("CREATE TABLE IF NOT EXISTS orders (id int PRIMARY KEY, day date)")
    site.sql(f"INSERT INTO orders VALUES {', '.join(f'({id}, {day})' for id in ids)}")


def test_each_run_writes_its_new_rows_and_an_idle_one_nothing(site):
    fill(site, [1, 2])
    site.export({"cursor": "id"})
    assert (site.load(), site.load()) == ((1, 2), (0, 0))
    fill(site, [3])
    assert (site.load(), site.written()) == ((1, 1), [[(1, None), (2, None)], [(3, None)]])
    assert not any(":" in name for name in site.output())


@pytest.mark.parametrize("server", ["postgres_url", "mysql_url", "mssql_url"])
def test_a_row_that_commits_late_goes_into_a_later_file(tmp_path, request, server):
    with Site(tmp_path, request.getfixturevalue(server)) as site:
        site.sql("CREATE TABLE orders (id int PRIMARY KEY)")
        site.export({"cursor": "id"})
        with site.database.transaction() as session:
            session.execute("INSERT INTO orders VALUES (2)")
            site.sql("INSERT INTO orders VALUES (3)")
            site.load()
        assert (site.load(), site.load(), site.written()) == ((1, 1), (0, 0), [[(3,)], [(2,)]])


def test_parquet_keeps_the_sources_types(tmp_path, postgres_url):
    with Site(tmp_path, postgres_url) as site:
        site.sql(
            "CREATE TABLE orders (id int, amount numeric(19,2), day date, at timestamptz, zip text)",
            "INSERT INTO orders VALUES "
            "(1, 12345678901234567.89, '2026-01-05', '2026-01-05 12:00+02', '08123')",
        )
        site.export({"cursor": "id"})
        site.load()
        row = (
            1,
            Decimal("12345678901234567.89"),
            date(2026, 1, 5),
            datetime(2026, 1, 5, 10, tzinfo=UTC),
            "08123",
        )
        assert (site.written(), site.tables()[0].schema.types[:2]) == (
            [[row]],
            [pa.int32(), pa.decimal128(19, 2)],
        )


def test_max_rows_caps_each_file(local):
    fill(local, range(5))
    local.export({"cursor": "id", "max_rows": 2})
    assert (local.load(), [len(rows) for rows in local.written()]) == ((3, 5), [2, 2, 1])


@pytest.mark.parametrize(
    ("path", "folders"), [("out/", ["out"]), ("out/{window_start:%Y-%m}/", ["out/2026-01", "out/2026-03"])]
)
def test_small_windows_share_a_file_in_their_folder(local, path, folders):
    for id, day in enumerate(["01-01", "01-02", "01-20", "03-01", "03-02"]):
        fill(local, [id], f"'2026-{day}'")
    local.export({"cursor": "day", "window": "1d"}, {"path": path})
    local.load()
    assert ([name.rpartition("/")[0] for name in local.output()], local.ids()) == (folders, [0, 1, 2, 3, 4])


def test_rows_go_on_in_a_new_file_at_the_target_size(local):
    fill(local, range(40_000))
    local.export({"cursor": "id"}, {"format": "csv", "file_size": "64KB"})
    local.load()
    files = list(local.output().values())
    assert len(files) > 2
    assert max(map(len, files)) < 128_000
    ids = [id for file in files for id in pyarrow.csv.read_csv(io.BytesIO(file))["id"].to_pylist()]
    assert ids == list(range(40_000))


def test_replace_writes_over_one_file_even_with_no_rows(site):
    fill(site, [1])
    site.export(sink={"path": "out/orders.csv", "format": "csv", "mode": "replace", "max_shrink": "100%"})
    site.load()
    assert site.output() == {"out/orders.csv": b'"id","day"\n1,\n'}
    site.sql("DELETE FROM orders")
    site.load()
    assert site.output() == {"out/orders.csv": b'"id","day"\n'}


def test_an_added_column_is_in_later_files(local):
    fill(local, [1])
    local.export({"cursor": "id"})
    local.load()
    local.sql("ALTER TABLE orders ADD note text", "INSERT INTO orders VALUES (2, NULL, 'new')")
    assert (local.load(), local.written()) == ((1, 1), [[(1, None)], [(2, None, "new")]])


@pytest.mark.parametrize(
    ("owner", "method"),
    [
        ("shared.sinks.lake.encoding:Encoder", "seal"),
        ("shared.sinks.lake.outbox:Outbox", "_settle"),
        ("shared.sinks.lake.outbox:Outbox", "_close"),
    ],
    ids=["writing", "intent stored", "published"],
)
def test_a_killed_export_is_completed_by_the_next_run(site, owner, method):
    fill(site, range(30))
    site.export({"cursor": "id", "max_rows": 10})
    died = subprocess.run([sys.executable, "-c", DYING, owner, method, "2", site.config_path], check=False)
    assert (died.returncode, site.ids()) == (9, list(range(20 if method == "_close" else 10)))
    site.load()
    assert (site.ids(), len(site.output())) == (list(range(30)), 3)


def test_of_two_workers_with_one_job_only_one_publishes(site, monkeypatch):
    fill(site, [1, 2])
    site.export({"cursor": "id"})
    commit, rivals = Outbox.commit, [site.load]

    def overtaken(*arguments):
        while rivals:
            rivals.pop()()
        return commit(*arguments)

    monkeypatch.setattr(Outbox, "commit", overtaken)
    run = RunContext("slow", utc_now())
    with pytest.raises(LostRace):
        site.driver.load(*site.driver.plan(run), run)
    assert site.written() == [[(1, None), (2, None)]]


def test_a_draft_whose_blocks_are_taken_away_is_written_again(
    tmp_path, sqlite_url, container, azurite, monkeypatch
):
    commit, taken = Outbox.commit, []

    def after_a_reader_has_emptied_the_folder(outbox, run_id, files, *rest):
        if not taken:
            taken.append(container.get_blob_client(files[0].path))
            taken[0].commit_block_list([])  # which discards the staged blocks
            taken[0].delete_blob()
        return commit(outbox, run_id, files, *rest)

    monkeypatch.setattr(Outbox, "commit", after_a_reader_has_emptied_the_folder)
    with Site(tmp_path, sqlite_url, container, azurite) as site:
        fill(site, [1, 2])
        site.export({"cursor": "id"})
        assert (site.load(), site.ids()) == ((1, 2), [1, 2])
