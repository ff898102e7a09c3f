from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import pytest

from shared.databases.partitions import partitions_of
from shared.engine.drivers import with_retries
from shared.engine.units import RunContext
from shared.sinks.table.partitions import Removed, keep_partitions, removed_by_retain
from shared.sinks.table.sink_table import SinkTable
from shared.sinks.table.streams import Stream
from shared.sources.files.contents import SMALL_FILE
from tests.support.project import Project

pytestmark = pytest.mark.usefixtures("set_time")


@pytest.fixture
def sliding(project):
    """A project whose database can add and drop partitions."""
    if project.database.dialect == "mssql":
        with project.database.transaction(read_only=True) as session:
            if "Babelfish" in session.query("SELECT @@VERSION")[0][0]:
                pytest.skip("Babelfish cannot split, merge or truncate partitions")
    return project


def write(project, path, *days, start=1):
    project.write(path, "id,day\n" + "".join(f"{id},{day}\n" for id, day in enumerate(days, start)))


def ids(project):
    return [id for (id,) in project.rows(columns=["id"])]


def assert_bounds(project, first, last, count):
    table = project.table()
    with project.database.transaction(read_only=True) as session:
        bounds = partitions_of(session, table, table.column("day")).bounds()
    if project.database.dialect == "sqlite":
        assert bounds == []
    else:
        assert [bounds[0], bounds[-1], len(bounds)] == [*map(datetime.fromisoformat, (first, last)), count]


def removed(project):
    with project.database.transaction(read_only=True) as session:
        return removed_by_retain(Stream(project.workspace, "orders"), session)


@pytest.mark.parametrize(
    ("period", "first", "last", "count"),
    [
        ("day", "2026-06-15", "2026-06-23", 9),
        ("month", "2026-06-01", "2026-10-01", 5),
        ("year", "2026-01-01", "2028-01-01", 3),
    ],
)
def test_partitions_are_made_ahead_and_any_date_has_a_place(project, period, first, last, count):
    project.configure(sink={"partition_by": {"column": "Day", "period": period}})
    write(project, "a.csv", "2026-06-15", "1900-01-01", "9999-12-31", "")
    assert project.load() == (1, 4)
    assert project.rows() == [(1, date(2026, 6, 15)), (2, date(1900, 1, 1)), (3, date.max), (4, None)]
    assert_bounds(project, first, last, count)


def test_a_backlog_and_early_rows_get_partitions_and_nothing_leaves_without_retain(sliding, set_time):
    sliding.configure(sink={"partition_by": "day"})
    write(sliding, "a.csv", "2025-11-30", "2026-02-01", "2027-01-31", "1900-01-01", "")
    sliding.load()
    before = sliding.rows()
    assert_bounds(sliding, "2025-11-01", "2026-10-01", 12)
    set_time("2027-01-01T00:00Z")
    assert sliding.load() == (0, 0)
    assert_bounds(sliding, "2025-11-01", "2027-05-01", 19)
    assert sliding.rows() == before and len(before) == 5
    assert removed(sliding) is None


def test_a_period_leaves_once_all_of_it_is_older_than_retain(sliding, set_time):
    sliding.configure(sink={"partition_by": "day", "retain": "60d"})
    write(sliding, "a.csv", "2026-04-01", "2026-04-30", "2026-05-01", "2026-06-15", "9999-12-31", "")
    sliding.load()
    set_time("2026-06-29T23:59Z")
    sliding.load()
    assert ids(sliding) == [1, 2, 3, 4, 5, 6]
    set_time("2026-06-30T00:00Z")
    assert sliding.load() == (0, 0)
    assert ids(sliding) == [3, 4, 5, 6]
    assert_bounds(sliding, "2026-05-01", "2026-10-01", 6)
    assert removed(sliding) == Removed("day", datetime(2026, 5, 1))
    set_time("2031-03-15T00:00Z")
    assert sliding.load() == (0, 0)
    assert ids(sliding) == [5, 6]
    assert_bounds(sliding, "2031-01-01", "2031-07-01", 7)
    assert sliding.load() == (0, 0)


def test_a_late_old_row_loads_is_seen_by_post_sql_and_leaves(project):
    project.sql("CREATE TABLE seen (id int)")
    post_sql = "INSERT INTO seen SELECT id FROM orders"
    project.configure(sink={"partition_by": "day", "retain": "60d", "post_sql": post_sql})
    write(project, "a.csv", "2026-03-31", "2026-04-01", "")
    assert project.load() == (1, 3)
    assert (ids(project), project.rows("seen")) == ([2, 3], [(1,), (2,), (3,)])
    assert project.load() == (0, 0)


def test_instants_go_by_the_pipelines_time_zone(sliding, set_time):
    sink = {"partition_by": {"column": "day", "period": "day"}, "retain": "1d"}
    sliding.configure(sink=sink, timezone="Pacific/Auckland")
    set_time("2026-06-14T11:59Z")
    write(sliding, "a.csv", "2026-06-13T11:59:59Z", "2026-06-13T12:00:00Z", "2026-06-13T02:00:00-10:00")
    sliding.load()
    assert ids(sliding) == [1, 2, 3]
    set_time("2026-06-14T12:00Z")  # midnight there
    sliding.load()
    assert ids(sliding) == [2, 3]
    assert_bounds(sliding, "2026-06-14T00:00+12:00", "2026-06-23T00:00+12:00", 10)


def test_another_period_or_zone_removes_no_younger_row(sliding, set_time):
    sliding.configure(sink={"partition_by": "day", "retain": "10d"}, timezone="America/Los_Angeles")
    write(sliding, "a.csv", "2026-06-10T12:00:00Z", "2026-06-30T23:00:00Z", "2026-07-01T03:00:00Z")
    sliding.load()
    sliding.configure(sink={"partition_by": {"column": "day", "period": "day"}, "retain": "10d"})
    set_time("2026-07-11T12:00Z")
    sliding.load()
    assert ids(sliding) == [3]


def test_a_table_of_yours_is_not_partitioned_and_loses_only_old_rows(project):
    project.sql("CREATE TABLE orders (id int PRIMARY KEY, day date NULL)")
    project.configure(sink={"partition_by": "day", "mode": "upsert"})
    write(project, "a.csv", "2026-03-31", "2026-04-01", "")
    project.load()
    before = project.table()
    assert ids(project) == [1, 2, 3]
    project.configure(sink={"partition_by": "day", "mode": "upsert", "retain": "60d"})
    assert project.load() == (0, 0)
    assert (ids(project), project.table()) == ([2, 3], before)
    with project.database.transaction(read_only=True) as session:
        assert partitions_of(session, before, before.column("day")).bounds() == []


def test_upsert_with_the_date_in_the_key(project):
    project.configure(sink={"partition_by": "day", "mode": "upsert", "key": ["id", "day"]})
    project.write("a.csv", "id,day,n\n1,2026-06-01,1\n1,2026-07-01,2\n")
    project.load()
    project.write("b.csv", "id,day,n\n1,2026-06-01,3\n2,2099-01-01,4\n")
    project.load()
    assert project.rows(columns=["n"]) == [(2,), (3,), (4,)]


def test_a_partitioned_table_takes_drift_and_corrections(project):
    project.configure(source={"on_overwrite": "replace"}, sink={"partition_by": "day"})
    write(project, "a.csv", "2026-06-01", "2026-07-01")
    project.load()
    project.write("a.csv", "id,day,note\n1.5,2026-08-01,x\n")
    project.load()
    assert project.rows() == [(1.5, date(2026, 8, 1), "x")]
    write(project, "b.csv", "2026-06-01 10:00")
    assert "'day'" in project.set_aside()["b.csv"]


def test_a_first_file_with_no_dates_loads(project):
    project.configure(sink={"partition_by": "day"})
    write(project, "a.csv", "")
    project.load()
    write(project, "b.csv", "2026-06-01", start=2)
    project.load()
    assert project.rows() == [(1, None), (2, datetime(2026, 6, 1))]


def test_rows_from_a_database_are_partitioned_and_not_copied_again(sliding, set_time):
    sliding.sql(
        "CREATE TABLE sales (id int PRIMARY KEY, day date NULL)",
        "INSERT INTO sales VALUES (1, '2026-05-31'), (2, '2026-06-01'), (3, NULL)",
    )
    source = {"connection": "warehouse", "table": "sales", "cursor": "id"}
    sink = {"connection": "warehouse", "table": "orders", "partition_by": "day", "retain": "30d"}
    sliding.write_config(pipelines={"orders": {"source": source, "sink": sink}})
    assert sliding.load()[1] == 3
    set_time("2026-07-01T00:00Z")
    assert [sliding.load()[1], sliding.load()[1], ids(sliding)] == [0, 0, [2, 3]]
    assert_bounds(sliding, "2026-06-01", "2026-11-01", 6)


def test_sqlite_keeps_what_is_not_an_old_date(embedded):
    embedded.sql(
        "CREATE TABLE orders (id int, day DATETIME)",
        "INSERT INTO orders VALUES (1, 1781000000), (2, '2026-04-01'), (3, '01/06/2026')",
        "INSERT INTO orders VALUES (4, '2026-03-31T23:59')",
    )
    embedded.configure(sink={"partition_by": "day", "retain": "60d"})
    embedded.beside_other_rows()
    embedded.load()
    assert ids(embedded) == [1, 2, 3]


def test_bounds_are_local_midnights_where_the_clocks_skip_one(project, set_time):
    project.configure(sink={"partition_by": {"column": "day", "period": "day"}}, timezone="America/Santiago")
    set_time("2026-09-06T12:00Z")
    write(project, "a.csv", "2026-09-06T04:00:00Z")
    assert [project.load(), project.load()] == [(1, 1), (0, 0)]
    assert_bounds(project, "2026-09-06T04:00Z", "2026-09-14T03:00Z", 9)


def test_a_time_far_down_the_first_file_still_sets_the_columns_type(project):
    project.configure(sink={"partition_by": "day"})
    padding = "x" * (SMALL_FILE // 2000)
    rows = "".join(f"{id},2026-06-01,{padding}\n" for id in range(2500))
    project.write("a.csv", f"id,day,note\n{rows}2500,2026-06-01 10:00,x\n")
    assert project.load() == (1, 2501)
    assert project.types()["day"] == "timestamp"
    assert_bounds(project, "2026-06-01", "2026-10-01", 5)


def test_no_row_is_lost_while_partitions_change_under_the_loads(sliding, set_time):
    sliding.configure(source={"max_files": 1}, sink={"partition_by": "day", "retain": "400d"})
    write(sliding, "first.csv", "")
    sliding.load()
    for number in range(24):
        write(sliding, f"{number}.csv", f"2027-{number % 12 + 1:02}-01", "", start=2 + 2 * number)
    sink, run = SinkTable(Stream(sliding.workspace, "orders")), RunContext("upkeep", datetime.now(UTC))
    with ThreadPoolExecutor(1) as thread:
        loading = thread.submit(sliding.load)
        for month in range(1, 13):
            set_time(f"2027-{month:02}-15T00:00Z")
            with_retries(sliding.workspace, lambda: keep_partitions(sink, run))
        assert loading.result() == (24, 48)
    assert ids(sliding) == list(range(1, 50))
    assert_bounds(sliding, "2026-11-01", "2028-04-01", 18)


def test_a_table_that_was_renamed_keeps_its_rows_and_partitions(tmp_path, postgres_url, set_time):
    with Project(tmp_path, postgres_url) as project:
        project.configure(sink={"partition_by": "day", "retain": "30d"})
        write(project, "a.csv", "2026-06-01")
        project.load()
        project.sql("ALTER TABLE orders RENAME TO archive")
        project.configure(sink={"partition_by": "day", "retain": "30d"}, id="again")
        set_time("2026-08-01T00:00Z")
        assert project.load() == (1, 1)
        assert (project.rows(), project.rows("archive")) == ([], [(1, date(2026, 6, 1))])
