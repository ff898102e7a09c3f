"""What `verify --deep` says, and what it does not take for a difference."""

from datetime import date, datetime, timedelta

import pytest

from shared.operations.verify import verify
from tests.support.command import advised, follow, lakeload
from tests.support.copying import Copying
from tests.support.site import Site

UPSERT = {"mode": "upsert", "key": "id"}
TYPED = (
    "id,price,ratio,flag,day,at,instant,clock,name,code\n"
    '1,1.50,1e-7,true,2024-02-29,2024-01-01 00:00:00,2024-01-01T01:00:00.25+01:00,10:00:00,"Zoë ""Z"" ",'
    "0E984725-C51C-4BF4-9960-E1C80E27ABA0\n"
    "2,100,2.5e30,false,0999-01-01,2024-01-01 10:20:30.1234560,2024-06-01T00:00:00Z,23:59:59.5,,\n"
    '3,,,,,,,,"",\n'
)


def deep(project, name="orders", **options):
    return verify(project.workspace, name, deep=True, **options)


def messages(project):
    return [(each.kind, each.path, each.message.partition(";")[0]) for each in deep(project).discrepancies]


def assert_no_difference(project):
    audit = deep(project)
    assert (audit.discrepancies, audit.unchecked) == ([], [])
    return audit


def assert_no_alarm(project, gap, name="orders", **options):
    audit = deep(project, name, **options)
    assert (audit.discrepancies, audit.verdict, audit.ok) == ([], "not fully checked", True), audit
    assert gap in audit.unchecked[0]


@pytest.fixture
def lite(tmp_path):
    with Copying(tmp_path, "sqlite:///crm.db", "sqlite:///sink.db") as made:
        made.create("id int PRIMARY KEY, at STAMP, n int")
        made.insert(*((id, f"2024-01-0{id} 12:00:00", 0) for id in (1, 2, 3)))
        yield made


def test_it_names_the_line_of_a_row_and_a_backfill_mends_it(embedded):
    embedded.write("a.csv", 'id,note\n1,"two\nlines"\n2,b\n3,c\n')
    embedded.load()
    embedded.sql("UPDATE orders SET note = 'x' WHERE id = 2")
    assert messages(embedded) == [
        ("rows_missing", "a.csv", "table orders lacks 1 row of the source, at line 4"),
        ("rows_extra", "a.csv", "table orders has 1 row that the source lacks"),
    ]
    follow(embedded, deep(embedded).discrepancies[0].message, "backfill", PATH="a.csv")
    assert_no_difference(embedded)


def test_an_upsert_must_hold_the_newest_row_of_each_key(project):
    project.configure(source={"columns": {"version": "decimal(5,1)"}}, sink=UPSERT | {"order_by": "version"})
    project.write("b.csv", "id,version,note\n1,9.5,b\n2,1,b\n3,1,first\n3,1,b\n", modified="2024-01-02")
    project.load()
    project.write("a.csv", "id,version,note\n1,10,a\n2,1,a\n3,,a\n", modified="2024-01-01")
    project.load()
    assert_no_difference(project)
    project.sql("UPDATE orders SET note = 'a' WHERE id = 2")
    wrong = "table orders has other values than the source in 1 row, with id 2, at line 3"
    assert messages(project) == [("rows_differ", "b.csv", wrong)]
    follow(project, deep(project).discrepancies[0].message, "backfill", PATH="b.csv")
    assert_no_difference(project)


def test_keys_are_matched_as_the_table_matches_them(project):
    collation = " COLLATE NOCASE" if project.database.dialect == "sqlite" else ""
    project.sql(f"CREATE TABLE orders (id varchar(9){collation} PRIMARY KEY, n int, code char(4))")
    project.configure(sink=UPSERT)
    project.write("a.csv", "id,n,code\nab,1,x\nAB,2,y\nc,3,z\n")
    project.load()
    assert_no_difference(project)
    project.sql("UPDATE orders SET n = 9 WHERE id = 'c'")
    assert [kind for kind, *_ in messages(project)] == ["rows_differ"]


def test_values_of_each_type_and_widened_columns_are_no_difference(project):
    project.configure(extra_columns={"loaded": "{load_time}", "file": "{stem}"})
    project.write("a.csv", "id,price,at\n0,7,2024-01-01\n")
    project.load()
    project.write("b.csv", TYPED)
    project.load()
    project.rename("b.csv", "c.csv")
    project.load()
    assert_no_difference(project)
    project.sql("UPDATE orders SET price = 1.51 WHERE id = 1")
    assert [kind for kind, *_ in messages(project)] == ["rows_missing", "rows_extra"]


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_values_of_each_type_are_no_difference_in_a_lake(tmp_path, sqlite_url, format):
    with Site(tmp_path, sqlite_url) as site:
        site.convert(sink={"format": format}, extra_columns={"loaded": "{load_time}", "file": "{path}"})
        for name, content in {"a": "id,price,at\n0,7,2024-01-01\n", "b": TYPED, "c": "id\n\n5\n"}.items():
            site.write(f"in/{name}.csv", content)
            site.load()
        assert_no_difference(site)
        site.write(f"out/b.{format}", b"\xff\x00junk\n1,2")
        assert not deep(site).ok


@pytest.mark.parametrize("sink", ["table", "parquet", "csv"])
def test_types_that_travel_between_databases_are_no_difference(tmp_path, postgres_url, database_url, sink):
    if sink != "table" and not database_url.startswith("sqlite"):
        pytest.skip("a lake needs no database")
    with Copying(tmp_path, postgres_url, database_url) as project:
        project.create(
            "id int PRIMARY KEY, a numeric, b numeric(20,9), c real, d float8, e bool, f bytea, g uuid, "
            "h jsonb, i timestamptz, j timestamp(3), k time, l char(4), m date, n text"
        )
        values = (
            "1.500",
            "0.0000001",
            "0.1",
            "1e300",
            "t",
            "\\x00ff00",
            "0e984725-c51c-4bf4-9960-e1c80e27aba0",
        )
        times = ("2024-01-01 00:00+02", "2024-01-01 00:00:00.120", "10:00:00", "ab", "2024-01-31", "")
        project.insert((1, *values, '{"b": 1.0, "a": [1e2]}', *times), (2, *[None] * 14))
        lake = {"connection": "lake", "path": "out/", "format": sink}
        sink = {"connection": "warehouse", "table": "orders"} if sink == "table" else lake
        source = {"connection": "crm", "table": "src", "cursor": "id"}
        project.write_config(pipelines={"orders": {"source": source, "sink": sink}})
        project.load()
        assert_no_difference(project)


def test_skipped_rows_and_the_users_own_columns_are_no_difference(embedded):
    embedded.sql("CREATE TABLE orders (id int CHECK (id <> 3), n int, seen text DEFAULT 'yes', mine text)")
    embedded.configure(source={"bad_rows": "skip"})
    embedded.write("a.csv", "id,n\n1,1\n2,x\n3,3\n4,4,4\n5,5\n")
    embedded.load()
    embedded.sql("UPDATE orders SET mine = 'note'")
    assert_no_difference(embedded)
    embedded.sql("DELETE FROM orders WHERE id = 5")
    assert messages(embedded) == [
        ("rows_missing", "a.csv", "table orders lacks 1 row of the source, at line 6")
    ]


def test_a_default_that_only_some_files_leave_to_the_table_is_not_checked(embedded):
    embedded.sql("CREATE TABLE orders (id int, n int DEFAULT 7)")
    embedded.write("a.csv", "id\n1\n")
    embedded.write("b.csv", "id,n\n2,2\n")
    embedded.load()
    assert_no_alarm(embedded, "column n: some files lack it")


@pytest.mark.parametrize("table", ["", "CREATE TABLE orders (id int, n int)"])
@pytest.mark.parametrize("sink", [{}, UPSERT])
def test_archived_files_leave_their_rows_unchecked(embedded, sink, table):
    embedded.sql(*filter(None, [table]))
    embedded.configure(sink=sink)
    embedded.write("a.csv", "id,n\n1,1\n2,1\n", modified="2024-01-01")
    embedded.write("b.csv", "id,n\n2,2\n3,2\n", modified="2024-01-02")
    embedded.load()
    embedded.delete("b.csv")
    assert_no_alarm(embedded, "no longer has as they were loaded (b.csv)", archived=True)
    embedded.sql("UPDATE orders SET n = 9 WHERE id = 1")
    assert deep(embedded, archived=True).discrepancies[0].path == "a.csv"


@pytest.mark.parametrize("sink", [{}, UPSERT])
def test_a_file_that_has_grown_since_the_last_run_is_waiting(embedded, sink):
    embedded.configure(sink=sink)
    embedded.write("a.csv", "id\n1\n")
    embedded.load()
    embedded.write("a.csv", "id\n1\n2\n")
    assert_no_alarm(embedded, "(a.csv)")
    embedded.load()
    assert_no_difference(embedded)


@pytest.mark.parametrize("sink", [{}, UPSERT | {"key": ["id", "day"]}])
def test_only_the_rows_that_retain_has_kept_are_looked_for(embedded, sink):
    embedded.configure(sink={"partition_by": "day", "retain": "90d", **sink})
    embedded.write("a.csv", f"id,day\n1,2001-01-01\n2,{date.today()}\n")
    embedded.load()
    assert_no_difference(embedded)
    embedded.sql("DELETE FROM orders")
    assert [message[-9:] for *_, message in messages(embedded)] == ["at line 3"]


@pytest.mark.parametrize("sink", [{}, UPSERT])
@pytest.mark.parametrize("table", ["", "CREATE TABLE orders (id int, n int)"])
def test_pipelines_that_share_a_table_raise_no_alarm(embedded, table, sink):
    embedded.sql(*filter(None, [table]))
    sink = {"connection": "warehouse", "table": "orders", **sink}
    embedded.write_config(
        pipelines={
            name: {"id": id, "source": {"connection": "lake", "files": f"{name}.csv"}, "sink": sink}
            for name, id in [("a", None), ("b", None), ("c", "other")]
        }
    )
    for number, name in enumerate("abc"):
        embedded.write(f"{name}.csv", f"id,n\n{number},0\n9,{number}\n")
        embedded.load(name)
    assert lakeload("verify", "--deep", project=embedded).code == 0
    embedded.sql("UPDATE orders SET n = 5 WHERE id = 1")
    assert [deep(embedded, name).ok for name in "abc"] == [True, False, True]


def test_rows_from_elsewhere_are_in_doubt_until_the_user_says_so(embedded):
    embedded.sql("CREATE TABLE orders (id int)", "INSERT INTO orders VALUES (7)")
    embedded.configure(sink=UPSERT)
    embedded.write("a.csv", "id\n1\n")
    embedded.load()
    result = lakeload("verify", "--deep", "--json", project=embedded)
    (audit,) = result.json
    assert (result.code, audit["verdict"]) == (1, "not fully checked") and "with id 7" in audit["unchecked"][
        0
    ]
    embedded.configure(sink=UPSERT | advised(audit["unchecked"][0], "unrelated_rows"))
    assert_no_alarm(embedded, "other writers")
    assert embedded.load() == (0, 0)


def test_what_the_source_has_done_since_is_no_fault_of_an_append(lite):
    lite.copy(cursor="at")
    lite.load()
    late = datetime(2024, 1, 3, 12) - timedelta(minutes=1)
    lite.insert((4, "2024-02-01 00:00:00", 0), (5, late, 0), (6, None, 0))
    lite.change("UPDATE src SET n = 1, at = '2024-03-01' WHERE id = 1", "DELETE FROM src WHERE id = 2")
    assert assert_no_difference(lite).notes == [
        "table orders has 2 rows that the source lacks, with id 1, 2: "
        "the source has changed or deleted them since",
        "the next run loads 4 rows, with id 1, 4, 5, 6",
    ]
    lite.load()
    assert_no_difference(lite)


def test_an_upsert_knows_a_changed_row_but_cannot_tell_a_deleted_one(lite):
    lite.copy(UPSERT, cursor="at")
    lite.load()
    lite.change("UPDATE src SET n = 1, at = '2024-03-01' WHERE id = 1")
    assert assert_no_difference(lite).notes[0] == "the source has changed 1 row since the last run, with id 1"
    lite.change("DELETE FROM src WHERE id = 2")
    audit = deep(lite)
    assert (audit.verdict, audit.ok) == ("not fully checked", False)
    assert_no_alarm(lite, "with id 2. It cannot be told", archived=True)


def test_a_restored_source_that_reused_ids_is_a_difference(lite):
    lite.copy(cursor="id", lookback="0s")
    lite.load()
    lite.change("UPDATE src SET n = 9 WHERE id IN (1, 2)")
    wrong = "table orders has other values than the source in 2 rows, with id 1, 2"
    assert messages(lite) == [("rows_differ", None, wrong)]


def test_reused_ids_that_the_next_run_upserts_are_a_change_of_the_source(lite):
    lite.copy(UPSERT, cursor="id")
    lite.load()
    lite.change("UPDATE src SET n = 9 WHERE id = 1")
    assert assert_no_difference(lite).notes[0] == "the source has changed 1 row since the last run, with id 1"
    lite.load()
    assert assert_no_difference(lite).notes == []


def test_a_row_that_was_added_here_is_told_by_the_count_of_the_commits(lite):
    lite.copy(cursor="at")
    lite.load()
    lite.sql("INSERT INTO orders VALUES (8, '2024-01-01 00:00:00', 0)")
    for depth in (False, True):
        (found,) = verify(lite.workspace, "orders", deep=depth).discrepancies
        assert found.message.endswith("with id 8; at least 1 of them came from no load")


@pytest.mark.parametrize("mode", ["append", "upsert", "replace"])
def test_a_whole_table_may_have_gained_rows_but_a_changed_one_cannot_be_told(lite, mode):
    lite.copy({"mode": mode})
    lite.load()
    lite.insert((4, None, 0))
    assert "the source has added them since" in assert_no_difference(lite).notes[0]
    lite.change("UPDATE src SET n = 1 WHERE id = 2")
    audit = deep(lite)
    assert (audit.verdict, audit.ok) == ("not fully checked", False) and "with id 2" in audit.unchecked[1]


def test_each_copy_of_a_whole_table_is_compared(lite):
    lite.copy({"mode": "append"})
    lite.load()
    lite.load()
    assert_no_difference(lite)
    lite.sql("DELETE FROM orders WHERE rowid = 2")
    assert messages(lite) == [("rows_missing", None, "table orders lacks 1 row of the source, with id 2")]


def test_a_new_column_in_the_source_is_not_added_by_verify(lite):
    lite.copy(cursor="id")
    lite.load()
    lite.change("ALTER TABLE src ADD note text")
    assert_no_alarm(lite, "column note")
    assert list(lite.types()) == ["id", "at", "n"]


def test_a_pipeline_that_would_stop_is_a_finding(lite):
    lite.copy(query="SELECT id FROM src", cursor="id")
    lite.load()
    lite.copy(query="SELECT id, n FROM src", cursor="id")
    result = lakeload("verify", project=lite)
    assert result.code == 1 and result.out.startswith("orders: differs (1 difference)")
    assert [kind for kind, *_ in messages(lite)] == ["stopped"]


def test_a_file_that_the_pipeline_did_not_write_is_in_doubt(site):
    site.convert()
    site.write("in/a.csv", "id\n1\n")
    site.load()
    assert_no_difference(site)
    site.write("out/copy of a.parquet", site.output()["out/a.parquet"])
    audit = deep(site)
    assert not audit.ok and "1 other file (out/copy of a.parquet)" in audit.unchecked[0]
