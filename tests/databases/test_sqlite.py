import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.common.columns import Column, parse_type
from shared.common.errors import BadData, LakeloadError, RowsRefused, TransientError
from shared.databases import base
from shared.databases.sqlite.functions import instant_order, number_order
from shared.databases.sqlite.rows import to_array
from tests.databases.tables import ID, batch, create, describe, insert, read, rows, run


def test_declared_limits_are_reported(sqlite):
    run(
        sqlite, "CREATE TABLE t (a NVARCHAR(10), b decimal(10, 2), c DECIMAL(19,4), d DATETIME, e, f INTEGER)"
    )
    assert [str(column.type) for column in describe(sqlite).columns] == [
        *("text(10)", "decimal(10,2)", "decimal(15,4)", "timestamp", "text", "integer")
    ]


@pytest.mark.parametrize(
    ("declared", "safe", "changed"),
    [
        ("NUMERIC", "1234567890123.45", "12345678901234567.89"),
        ("NUMERIC", "123456789012345678", "1234567890123450000"),
        ("STRING", "8123", "08123"),
        ("JSON", "[1.0]", "1.0"),
    ],
)
def test_a_value_that_affinity_would_change_is_refused(sqlite, declared, safe, changed):
    run(sqlite, f"CREATE TABLE t (v {declared})")
    table = describe(sqlite)
    insert(sqlite, table, [(safe,)])
    with pytest.raises(RowsRefused, match=f"column 'v'.*{changed}"):
        insert(sqlite, table, [(changed,)])
    assert rows(sqlite, table) == [(safe,)]


def test_nan_is_refused_rather_than_made_null(sqlite):
    with pytest.raises(RowsRefused, match="NaN"):
        insert(sqlite, create(sqlite, Column("v", parse_type("float"))), [(float("nan"),)])


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        *[
            ("INTEGER", "'n/a'"),
            ("INTEGER", "1.5"),
            ("REAL", "x'00'"),
            ("BOOLEAN", "2"),
            ("DATE", "20260102"),
        ],
        *[
            ("DECIMAL(10,2)", "1.005"),
            ("DECIMAL(4,2)", "123"),
            ("NUMERIC", "'many'"),
            ("DATETIME", "'2026-01-02 03:04:05.1234567'"),
        ],
    ],
)
def test_a_value_that_belies_its_column_is_bad_data(sqlite, declared, value):
    run(sqlite, f"CREATE TABLE t (v {declared}); INSERT INTO t VALUES (NULL), ({value}), (NULL)")
    with pytest.raises(BadData, match="column 'v'"):
        read(sqlite, "SELECT v FROM t")


def test_an_expression_takes_its_type_from_all_of_its_values(sqlite):
    insert(sqlite, create(sqlite, ID), [(number,) for number in range(100)])
    select = "SELECT CASE WHEN id = 99 THEN 0.5 END, id + ?, 'n' || id FROM t"
    assert read(sqlite, select, [1])[-1] == (0.5, 100, "n99")


def test_parameters_equal_stored_values(sqlite):
    table = create(sqlite, Column("at", parse_type("timestamptz")), Column("n", parse_type("decimal")))
    at = datetime(2026, 1, 2, tzinfo=UTC)
    with sqlite.transaction() as session:
        session.insert(table, [pa.record_batch({"at": [at], "n": [Decimal("100.50")]})])
        assert session.query("SELECT count(*) FROM t WHERE at = ? AND n = ?", [at, Decimal("100.5")]) == [
            (1,)
        ]


@given(st.lists(st.decimals(allow_nan=False, allow_infinity=False)))
def test_text_decimals_order_as_numbers(numbers):
    assert sorted(numbers, key=number_order) == sorted(numbers)


@given(
    st.lists(st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | st.floats(-1e6, 1e6), max_size=4)
)
def test_a_stored_number_keeps_its_digits_whatever_shares_its_batch(numbers):
    texts = to_array(numbers, parse_type("decimal(12,2)")).to_pylist()
    assert list(map(Decimal, texts)) == [Decimal(repr(number)) for number in numbers]
    assert to_array([*numbers, None, "1.50"], parse_type("decimal(12,2)")).to_pylist() == [
        *texts,
        None,
        "1.50",
    ]


def test_moments_with_offsets_order_as_instants():
    moments = ["2026-01-02 03:04:05+05:30", "2026-01-01 22:00:00+00:00", "2026-01-01 22:00:00.0000001+00:00"]
    assert sorted([moments[2], moments[0], moments[1]], key=instant_order) == moments


def test_widening_keeps_indexes_and_referring_rows_and_can_be_undone(sqlite, sqlite_url, opened):
    table = create(sqlite, ID, Column("v", ID.type), key=("id",), indexes=[["v"]])
    other = opened(sqlite_url)
    run(sqlite, "CREATE TABLE c (id REFERENCES t ON DELETE CASCADE)")
    run(other, "INSERT INTO t VALUES (1, 7); INSERT INTO c VALUES (1)")
    with pytest.raises(BadData), sqlite.transaction() as session:
        session.retype_column(table.name, Column("v", parse_type("text")), empty=False)
        raise BadData("stop")
    assert describe(sqlite) == table
    with sqlite.transaction() as session:
        session.retype_column(table.name, Column("v", parse_type("decimal(20,1)")), empty=False)
    with other.transaction() as session:
        assert session.query("SELECT v, c.id FROM t, c WHERE v = '7.0'") == [("7.0", 1)]
        assert session.query("PRAGMA integrity_check") == [("ok",)]


def test_a_deferred_key_fails_its_savepoint(sqlite):
    run(sqlite, "CREATE TABLE t (id INTEGER PRIMARY KEY, up INT REFERENCES t DEFERRABLE INITIALLY DEFERRED)")
    table = describe(sqlite)
    with sqlite.transaction() as session:
        with session.savepoint():
            session.insert(table, [batch(table, [(1, 2)]), batch(table, [(2, None)])])
        with pytest.raises(RowsRefused), session.savepoint():
            session.insert(table, [batch(table, [(3, 9)])])
    assert rows(sqlite, table) == [(1, 2), (2, None)]


def test_nothing_runs_after_the_transaction_has_been_ended(sqlite):
    table = create(sqlite, ID)
    with pytest.raises(LakeloadError, match="ended the transaction"):
        run(sqlite, "ROLLBACK; INSERT INTO t VALUES (1)")
    assert rows(sqlite, table) == []


def test_a_writer_keeps_out_writers_but_not_readers(sqlite, monkeypatch):
    table = create(sqlite, ID)
    with sqlite.transaction() as session:
        session.execute("PRAGMA busy_timeout = 10")
    monkeypatch.setattr(base, "LOCK_WAIT_SECONDS", 0)
    with closing(sqlite3.connect(sqlite.path, isolation_level=None)) as other:
        other.executescript("BEGIN EXCLUSIVE; INSERT INTO t VALUES (1)")
        assert rows(sqlite, table) == []
        with pytest.raises(TransientError, match="locked"):
            insert(sqlite, table, [(2,)])


def test_a_schema_becomes_part_of_the_name(sqlite):
    create(sqlite, ID, name="dbo.orders")
    with sqlite.transaction() as session:
        assert session.describe(sqlite.table_name("dbo.Orders")).name.name == "dbo.orders"
