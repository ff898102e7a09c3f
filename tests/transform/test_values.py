"""Values, from a file to each database."""

import io
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

TEXT_10 = {"postgresql": "varchar(10)", "mysql": "varchar(10)"}


def test_a_new_table_gets_lossless_types(project):
    project.write(
        "a.csv",
        "id,zip,amount,country,day,at,gift,note\n"
        "1,08123,12345678901234567.89,NA,2026-01-31,2026-01-31 23:59:59.999999,true,é漢Ł😀\n"
        "2,90210,7082761.6900,null,2026-02-01,2026-02-01 00:00:00,false,None\n",
    )
    project.load()
    assert project.rows() == [
        (
            1,
            "08123",
            Decimal("12345678901234567.89"),
            "NA",
            date(2026, 1, 31),
            datetime(2026, 1, 31, 23, 59, 59, 999999),
            True,
            "é漢Ł😀",
        ),
        (2, "90210", Decimal("7082761.69"), "null", date(2026, 2, 1), datetime(2026, 2, 1), False, "None"),
    ]


def test_a_leading_zero_on_row_200_000_of_a_streaming_file(project):
    padding = "x" * 50
    project.write("a.csv", "zip,padding\n" + f"90210,{padding}\n" * 199_999 + "08123,last\n")
    assert project.load() == (1, 200_000)
    with project.database.transaction() as session:
        counts = session.query("SELECT zip, COUNT(*) FROM orders GROUP BY zip")
    assert dict(counts) == {"08123": 1, "90210": 199_999}


def test_spellings_that_the_values_settle(project):
    project.write("a.csv", "id;amount;day\n1;45,38;03/04/2026\n2;1.234,50;31/12/2026\n")
    project.load()
    assert project.rows() == [
        (1, Decimal("45.38"), date(2026, 4, 3)),
        (2, Decimal("1234.5"), date(2026, 12, 31)),
    ]


def test_one_files_spelling_does_not_settle_anothers(project):
    project.write("a.csv", "amount,day\n9037,31/12/2026\n")
    project.write("b.csv", "amount,day\n1,03/04/2026\n")
    project.write("c.csv", 'amount,day\n"9,265",31/12/2026\n')
    reasons = project.set_aside()
    assert "date_format" in reasons["b.csv"] and "decimal" in reasons["c.csv"]
    project.configure(source={"date_format": "%d/%m/%Y", "decimal": "."})
    project.load()
    assert project.rows() == [(1, date(2026, 4, 3)), (9037, date(2026, 12, 31)), (9265, date(2026, 12, 31))]


@pytest.mark.parametrize("good_rows", [1, 30_000])
@pytest.mark.parametrize(("bad", "column"), [("12345678901,1.00", "code"), ("ok,123.456", "amount")])
def test_a_value_that_does_not_fit_sets_the_file_aside(project, good_rows, bad, column):
    text = TEXT_10.get(project.database.dialect, "nvarchar(10)")
    project.sql(f"CREATE TABLE orders (code {text}, amount decimal(10,2))")
    project.write("bad.csv", "code,amount\n" + "ok,1.00\n" * good_rows + bad + "\n")
    project.write("good.csv", "code,amount\n1234567890,123.45\n")
    assert f"line {good_rows + 2}, column '{column}'" in project.set_aside()["bad.csv"]
    assert project.rows() == [("1234567890", Decimal("123.45"))]


def test_a_seventh_digit_and_an_offset(project):
    project.write("a.csv", "fine,zoned\n2026-01-31 23:59:59.9999990,2026-01-02T03:04:05+05:30\n")
    project.load()
    ((fine, zoned),) = project.rows()
    assert datetime.fromisoformat(str(fine)) == datetime(2026, 1, 31, 23, 59, 59, 999999)
    assert datetime.fromisoformat(str(zoned)) == datetime(2026, 1, 1, 21, 34, 5, tzinfo=UTC)


def test_a_seventh_digit_is_kept_where_the_type_for_times_has_six(embedded):
    embedded.write("a.csv", "fine\n23:59:59.9999999\n")
    embedded.load()
    assert embedded.rows() == [("23:59:59.9999999",)]


@pytest.mark.parametrize("sink", [{}, {"mode": "upsert", "key": 'a"];DROP TABLE x--'}])
def test_headers_and_cells_stay_text(project, sink):
    project.sql("CREATE TABLE x (id int)")
    project.configure(sink=sink)
    project.write("a.csv", '"a""];DROP TABLE x--",50% off?,`b`\n=1+1,<script>,\');DROP TABLE x--\n')
    project.load()
    # Babelfish's catalog has the names in lower case.
    assert [name.lower() for name in project.types()] == ['a"];drop table x--', "50% off?", "`b`"]
    assert project.rows() == [("=1+1", "<script>", "');DROP TABLE x--")]
    assert project.table("x")


def test_empty_files_are_recorded_and_fix_no_type(project):
    project.write("empty.csv", "")
    project.write("header.csv", "id,qty\n")
    assert project.load() == (2, 0)
    assert project.load() == (0, 0)
    project.write("a.csv", "id,qty\n1,2\n")
    project.load()
    assert project.types() == {"id": "integer", "qty": "integer"}


def test_parquet_keeps_its_types(project):
    table = pa.table(
        {"id": [1], "code": ["007"], "amount": [Decimal("1.50")], "ratio": [0.1], "raw": [b"\0\1"]}
    )
    pq.write_table(table, buffer := io.BytesIO())
    project.configure(source={"files": "*.parquet"})
    project.write("a.parquet", buffer.getvalue())
    project.load()
    assert project.rows() == [(1, "007", Decimal("1.50"), 0.1, b"\0\1")]


def test_a_file_without_a_header_follows_the_tables_order(project):
    project.sql("CREATE TABLE orders (id int, source varchar(50), item varchar(9))")
    project.configure(
        source={"header": False, "delimiter": "|", "encoding": "cp1252"}, extra_columns={"source": "{name}"}
    )
    project.write("in/a.csv", b"1|cafe\x2c\n")
    project.load()
    assert project.rows() == [(1, "a.csv", "cafe,")]


def test_extra_columns(project):
    project.configure(
        extra_columns={
            "file": "{path}",
            "region": "{part[0]}",
            "day": "{date}",
            "batch": {"match": r"_b(\d+)", "type": "integer"},
            "changed": {"value": "{modified}", "type": "timestamp"},
            "run": "{run_id}",
            "loaded": {"value": "{load_time}", "type": "timestamp"},
        }
    )
    project.write("007/year=2026/month=01/day=31/a_b12.csv", "id\n1\n", "2026-02-01T06:00:00Z")
    project.write("undated_b1.csv", "id\n2\n")
    run = project.run()
    ((*row, loaded),) = project.rows()
    assert row == [
        1,
        "007/year=2026/month=01/day=31/a_b12.csv",
        "007",
        date(2026, 1, 31),
        12,
        datetime(2026, 2, 1, 6),
        run.id,
    ]
    assert run.started.replace(microsecond=0) <= loaded.replace(tzinfo=UTC) <= run.finished
    assert "no date" in run.details["set_aside"][0]["reason"]
