from dataclasses import replace
from datetime import datetime
from decimal import Decimal

import pytest

from shared.common.columns import INTEGER, TEXT, Column, ColumnType, Kind
from shared.common.errors import DuplicateKey
from shared.databases.mssql import catalog
from tests.support import mssql
from tests.support.mssql import batch, create, insert, rows, run, skip_on_babelfish

server_url, server, bulk, either_path = mssql.server_url, mssql.server, mssql.bulk, mssql.either_path


def test_describe_reports_each_limit(server):
    table = create(
        server,
        "id int IDENTITY PRIMARY KEY, a nvarchar(10) NOT NULL DEFAULT N'', "
        "b varchar(5) COLLATE SQL_Latin1_General_CP1_CI_AS, c tinyint, d smallmoney, e datetime, f real, "
        "g rowversion, h AS (id + 1) PERSISTED",
    )
    assert [column.type for column in table.columns[1:8]] == [
        ColumnType(Kind.TEXT, length=10, length_unit="utf-16"),
        ColumnType(Kind.TEXT, length=5, length_unit="bytes", codec="cp1252"),
        ColumnType(Kind.INTEGER, bits=8, unsigned=True),
        ColumnType(Kind.DECIMAL, 10, 4, bounds=("-214748.3648", "214748.3647")),
        ColumnType(
            Kind.TIMESTAMP, scale=3, tick="1/300 s", bounds=("1753-01-01 00:00:00", "9999-12-31 23:59:59.997")
        ),
        ColumnType(Kind.FLOAT, bits=32, holds_nan=False),
        ColumnType(Kind.BINARY, length=8),
    ]
    assert (table.key, table.column("g").native) == (("id",), "rowversion")
    assert table.column("b").native.startswith("varchar(5) COLLATE ")
    assert [column.name for column in table.columns if column.generated] == ["g", "h"]
    assert [column.name for column in table.columns if column.identity] == ["id"]
    assert [column.name for column in table.columns[:7] if column.has_default] == ["id", "a"]


def test_a_staged_rowversion_holds_the_sources_value(server):
    table = create(server, "id int, version rowversion")
    with server.transaction() as session:
        staged = session.stage(table.columns, [batch(table, id=[1], version=[b"12345678"])])
        assert session.query(f"SELECT * FROM {server.quote(staged)}") == [(1, b"12345678")]


def test_exact_equality_minds_case_and_trailing_spaces(server):
    table = create(server, "id int, path nvarchar(20) COLLATE SQL_Latin1_General_CP1_CI_AS")
    insert(server, table, batch(table, id=[1, 2, 3], path=["A.csv", "a.csv", "a.csv "]))
    assert run(server, f"SELECT id FROM {table.name} WHERE {server.equals_exactly('path')}", "a.csv") == [
        (2,)
    ]


def test_a_path_is_found_in_a_padded_column(server):
    table = create(server, "id int, path nchar(20)")
    insert(server, table, batch(table, id=[1, 2], path=["A.csv", "a.csv"]))
    assert run(server, f"SELECT id FROM {table.name} WHERE {server.equals_exactly('path')}", "a.csv") == [
        (2,)
    ]


def test_a_path_is_found_in_a_varchar_of_another_code_page(server):
    table = create(server, "id int, path varchar(20) COLLATE Cyrillic_General_CI_AS")
    insert(server, table, batch(table, id=[1, 2, 3], path=["Я.csv", "я.csv", "?.csv"]))
    found = run(server, f"SELECT id FROM {table.name} WHERE {server.equals_exactly('path')}", "я.csv")
    assert found == [(2,)]


def test_a_key_is_widened_with_its_indexes(server):
    skip_on_babelfish(server, "refuses COLLATE in ALTER COLUMN, and lists indexes under other names")
    table = create(server, "id int PRIMARY KEY, v int")
    insert(server, table, batch(table, id=[8123], v=[1]))
    with server.transaction() as session:
        session.execute(f"CREATE INDEX by_v ON {table.name} (v DESC) INCLUDE (id)")
        before = [replace(index, name="") for index in catalog.indexes(session, table.name)]
        session.retype_column(table.name, Column("id", TEXT), empty=False)
        assert [replace(index, name="") for index in catalog.indexes(session, table.name)] == before
        table = session.describe(table.name)
    insert(server, table, batch(table, id=["a", "A"], v=[2, 3]))
    assert rows(server, table) == [("8123", 1), ("A", 3), ("a", 2)]
    with pytest.raises(DuplicateKey):
        insert(server, table, batch(table, id=["8123"]))


@pytest.mark.parametrize(
    ("type", "value", "text"),
    [
        ("bit", True, "true"),
        ("money", Decimal("-0.1234"), "-0.1234"),
        ("float", 1234567.891, "1234567.891"),
        ("uniqueidentifier", "00112233-4455-6677-8899-aabbccddeeff", "00112233-4455-6677-8899-aabbccddeeff"),
        ("datetime", datetime(2026, 4, 3, 1, 2, 3, 833000), "2026-04-03 01:02:03.833"),
        ("datetime2(6)", datetime(2026, 4, 3, 1, 2, 30), "2026-04-03 01:02:30"),
        ("datetimeoffset(6)", "2026-04-03 01:02:03.0100000-03:30", "2026-04-03 01:02:03.01-03:30"),
    ],
)
def test_a_column_that_becomes_text_loses_nothing(server, type, value, text):
    table = create(server, f"id int, v {type}, last int")
    insert(server, table, batch(table, id=[1, 2], v=[value, None]))
    with server.transaction() as session:
        session.retype_column(table.name, Column("v", TEXT), empty=False)
    assert rows(server, table) == [(1, text, None), (2, None, None)]


def test_an_empty_column_becomes_any_type(server):
    table = create(server, "v nvarchar(max)")
    insert(server, table, batch(table, v=[None]))
    with server.transaction() as session:
        for type in (ColumnType(Kind.BINARY), ColumnType(Kind.DATE), INTEGER, ColumnType(Kind.UUID)):
            session.retype_column(table.name, Column("v", type), empty=True)
            assert session.describe(table.name).columns[0].type == type
