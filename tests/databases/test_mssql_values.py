import struct
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.common.columns import Column, ColumnType, Kind
from shared.common.errors import RowsRefused
from shared.databases.mssql import clocks
from shared.databases.tables import Table, TableName
from tests.support import mssql
from tests.support.mssql import batch, create, insert, read, rows, run, skip_on_babelfish

server_url, server, bulk, either_path = mssql.server_url, mssql.server, mssql.bulk, mssql.either_path

EXTREMES = {
    "bit": [True, False],
    "tinyint": [0, 255],
    "smallint": [-32768, 32767],
    "bigint": [-(2**63), 2**63 - 1],
    "real": [0.10000000149011612, -3.4028234663852886e38],
    "float": [0.1 + 0.2, -1.7976931348623157e308],
    "decimal(19,2)": [Decimal("12345678901234567.89"), Decimal("-0.01")],
    "decimal(38,0)": [Decimal("9" * 38), Decimal(0)],
    "decimal(38,38)": [Decimal("1E-38"), Decimal("-0." + "9" * 38)],
    "decimal(5,4)": [Decimal("0.0000"), Decimal("-9.9999")],
    "money": [Decimal("7082761.6900"), Decimal("-922337203685477.5808")],
    "smallmoney": [Decimal("214748.3647"), Decimal("0.0001")],
    "nvarchar(10)": ["é漢Ł😀 ", ""],
    "nvarchar(max)": ["é漢Ł😀'\"\\\r\n" * 3000, ""],
    "varchar(4)": ["café", "€"],
    "varbinary(4)": [b"\0\xff\0", b""],
    "varbinary(max)": [bytes(range(256)) * 100, b""],
    "uniqueidentifier": ["00112233-4455-6677-8899-aabbccddeeff", "f" * 8 + "-ffff" * 3 + "-" + "f" * 12],
    "date": [date.min, date.max],
    "time(6)": [time(23, 59, 59, 999999), time(3, 4, 5, 123456)],
    "datetime2(6)": [datetime.min, datetime.max],
    "datetime2(0)": [datetime(2026, 4, 3, 1, 2, 3), datetime(1969, 12, 31, 23, 59, 59)],
    "datetime": [datetime(2026, 4, 3, 13, 39, 40, 833000), datetime(1753, 1, 1, 0, 0, 0, 7000)],
    "smalldatetime": [datetime(2026, 4, 3, 13, 39), datetime(2079, 6, 6, 23, 59)],
    "datetimeoffset(6)": ["2026-04-03 03:04:05.1234560+05:30", "2026-04-03 23:00:00.0000000-00:30"],
}


def test_the_extremes_of_every_type_arrive_and_return_exactly(server, either_path):
    table = create(server, ", ".join(["id int", *(f"v{n} {type}" for n, type in enumerate(EXTREMES))]))
    values = {"id": [1, 2, 3]} | {f"v{n}": [*pair, None] for n, pair in enumerate(EXTREMES.values())}
    assert insert(server, table, batch(table, **values)) == 3
    assert rows(server, table) == list(zip(*values.values(), strict=True))


def test_the_seventh_digit_is_kept(server, either_path):
    skip_on_babelfish(server, "keeps six digits of a second")
    table = create(server, "a time(7), b datetime2(7), c datetimeoffset(7)")
    row = ("23:59:59.9999999", "9999-12-31 23:59:59.9999999", "2026-04-03 03:04:05.3386171+05:30")
    insert(server, table, batch(table, a=row[:1], b=row[1:2], c=row[2:]))
    assert rows(server, table) == [row]


def test_odbc_structures_are_read_to_the_seventh_digit():
    stamp = struct.pack("<6HI", 9999, 12, 31, 23, 59, 59, 999_999_900)
    assert clocks.timestamp_text(stamp) == "9999-12-31 23:59:59.9999999"
    assert clocks.offset_text(stamp + struct.pack("<2h", -3, -30)) == "9999-12-31 23:59:59.9999999-03:30"
    assert clocks.time_text(struct.pack("<3H2xI", 3, 4, 5, 100)) == "03:04:05.0000001"


def test_any_values_return_as_they_were_sent(server):
    table = create(
        server, "id int, a nvarchar(max), b decimal(38,10), c float, d varbinary(50), e datetime2(6)"
    )
    text = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
    decimals = st.integers(1 - 10**38, 10**38 - 1).map(lambda digits: Decimal(f"{digits}E-10"))
    floats = st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False)
    kinds = (text, decimals, floats, st.binary(max_size=50), st.datetimes())

    @settings(max_examples=15)
    @given(st.lists(st.tuples(*(kind | st.none() for kind in kinds)), min_size=1))
    def check(sent):
        sent = [(number, *row) for number, row in enumerate(sent)]
        run(server, f"DELETE FROM {table.name}")
        insert(
            server, table, batch(table, **dict(zip(["id", *"abcde"], zip(*sent, strict=True), strict=True)))
        )
        assert rows(server, table) == sent

    check()


@pytest.mark.parametrize(
    ("type", "value"),
    [("nvarchar(10)", "x" * 11), ("nvarchar(4000)", "x" * 4001), ("decimal(10,2)", Decimal("123.456"))],
    ids=["text", "longest text", "decimal"],
)
def test_a_value_that_does_not_fit_is_refused(server, either_path, type, value):
    table = create(server, f"v {type}")
    with pytest.raises(RowsRefused):
        insert(server, table, pa.record_batch({"v": [None, value]}))
    assert rows(server, table) == []


def test_null_stays_null_and_identities_are_kept(server, either_path):
    table = create(server, "id int IDENTITY PRIMARY KEY, sent int DEFAULT 7, unsent int DEFAULT 8")
    insert(server, table, batch(table, sent=[None], id=[41]))
    insert(server, table, batch(table, sent=[1]))
    assert rows(server, table) == [(41, None, 8), (42, 1, 8)]


def test_dates_do_not_depend_on_the_logins_date_order(server, either_path):
    table = create(server, "a datetime, b smalldatetime, c date")
    third = datetime(2026, 4, 3)
    with server.transaction() as session:
        session.execute("SET DATEFORMAT dmy")
        session.insert(table, [batch(table, a=[third], b=[third], c=[third.date()])])
        assert session.query(f"SELECT COUNT(*) FROM {table.name} WHERE a = ?", [third]) == [(1,)]
    assert rows(server, table) == [(third, third, third.date())]


def test_any_header_stays_a_name(server, either_path):
    names = ["a];drop table x--", 'a"b', "why?", "it's", "{fn now()}", "/* c0", "é漢Ł", "50%", "a]]?b"]
    wanted = Table(TableName("o]d?d 'x';--"), tuple(Column(name, ColumnType(Kind.INTEGER)) for name in names))
    with server.transaction() as session:
        session.execute(server.create_table_sql(wanted)[0])
        table = session.pin(wanted.name)
        session.insert(table, [pa.record_batch({name: [number] for number, name in enumerate(names)})])
        select = f"SELECT {server.quote_all(names)} FROM {server.quote(table.name)} WHERE ? IS NULL AND 1 = ?"
        assert session.query(select, [None, 1]) == [tuple(range(len(names)))]
        session.execute(f"DROP TABLE {server.quote(table.name)}")
    assert [column.name for column in table.columns] == names


def test_first_rows_limits_the_outer_select(server):
    select = (
        "WITH [(select] AS (SELECT 1 AS n UNION SELECT 2) select distinct n FROM [(select] ORDER BY n DESC"
    )
    assert run(server, server.first_rows(select, 1)) == [(2,)]


def test_parameters_keep_fractions_offsets_and_length(server):
    table = create(
        server, "a datetime2(6), b time(6), c datetimeoffset(6), d nvarchar(max), e varbinary(max)"
    )
    naive, long = datetime(2026, 4, 3, 1, 2, 3, 456789), "😀" * 3000
    aware = naive.replace(tzinfo=timezone(timedelta(hours=5, minutes=30)))
    run(server, f"INSERT INTO {table.name} VALUES (?, ?, ?, ?, ?)", naive, naive.time(), aware, long, None)
    found = read(server, f"SELECT * FROM {table.name} WHERE c = ? AND d = ?", aware.astimezone(UTC), long)
    assert found == [(naive, naive.time(), "2026-04-03 01:02:03.4567890+05:30", long, None)]


def test_a_procedures_columns_have_types_without_any_row(server):
    table = create(
        server, "id int IDENTITY, a money, b datetimeoffset(0), c varbinary(26), d uniqueidentifier"
    )
    run(server, f"CREATE PROCEDURE delta @last int AS DELETE FROM {table.name}; SELECT * FROM {table.name}")
    with server.read("EXEC delta ?", [0]) as result:
        assert [(column.name, column.type) for column in result.columns] == [
            (column.name, column.type) for column in table.columns
        ]
        assert list(result.batches) == []


def test_a_read_that_is_left_early_frees_its_connection(server):
    table = create(server, "id int")
    insert(server, table, batch(table, id=range(300)))
    with server.read(f"SELECT a.id FROM {table.name} AS a, {table.name} AS b") as result:
        assert next(result.batches).num_rows < 90_000
    assert run(server, f"SELECT COUNT(*) FROM {table.name}") == [(300,)]
