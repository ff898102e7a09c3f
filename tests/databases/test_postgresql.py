from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import pyarrow as pa
import pytest

from shared.common.columns import Column, parse_type
from shared.common.errors import BadData, LakeloadError, RowsRefused, TransientError
from shared.databases.tables import Table, TableName
from tests.databases.tables import ID, batch, create, describe, insert, read, rows, run


def test_types_that_we_do_not_model_travel_as_text(postgres):
    run(
        postgres,
        "CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE DOMAIN price AS numeric(6,2) CHECK (VALUE > 0)",
        "CREATE TABLE t (a mood, b int[], c inet, d interval, e price, f jsonb, g timetz, h bytea)",
    )
    row = ("ok", "{1,2}", "10.0.0.0/8", "1 day", Decimal("1.50"), '{"a": 1}', "03:04:05+05:30", b"\0")
    insert(postgres, describe(postgres), [row])
    assert rows(postgres, describe(postgres)) == [row]


def test_jsonb_and_domains_on_the_binary_path(postgres):
    run(postgres, "CREATE DOMAIN code AS varchar(3)", "CREATE TABLE t (a code, b jsonb)")
    insert(postgres, table := describe(postgres), [("a", "[1]"), ("b", None)])
    assert str(table.columns[0].type) == "text(3)"
    assert rows(postgres, table) == [("a", "[1]"), ("b", None)]


def test_bytes_are_never_read_as_another_type(postgres):
    table = create(postgres, Column("id", parse_type("float")))
    insert(postgres, replace(table, columns=(ID,)), [(7,)])
    assert rows(postgres, table) == [(7.0,)]


def test_an_unbounded_decimal_may_change_its_arrow_type(postgres):
    table = create(postgres, Column("n", parse_type("decimal")))
    numbers = ["-1.5", "0.125", "7", "1" * 60 + ".25"]
    arrays = [pa.array([text if text == "7" else Decimal(text)]) for text in numbers]
    with postgres.transaction() as session:
        assert session.insert(table, [pa.record_batch({"n": array}) for array in arrays]) == 4
    assert rows(postgres, table) == [(text,) for text in numbers]


@pytest.mark.parametrize(
    "value",
    [
        *("'infinity'::date", "'-infinity'::date", "'infinity'::timestamp", "'-infinity'::timestamptz"),
        *("'0044-03-15 BC'::date", "'294276-01-01'::timestamp", "'24:00'::time"),
        *("'NaN'::numeric", "'NaN'::numeric(5,2)", "'Infinity'::numeric"),
    ],
)
def test_a_value_that_arrow_cannot_hold_is_bad_data(postgres, value):
    with pytest.raises(BadData, match="column 'v'"):
        read(postgres, f"SELECT {value} AS v")


def test_a_read_that_fails_part_way_raises(postgres):
    with pytest.raises(LakeloadError, match="division by zero") as raised:
        read(postgres, "SELECT repeat('x', 1000), 1 / (20000 - n) FROM generate_series(1, 20000) n")
    assert type(raised.value) is LakeloadError


def test_a_lock_that_times_out_during_a_read_is_transient(postgres):
    select = "SELECT set_config('lock_timeout', '10', true); SELECT pg_advisory_xact_lock(n)::text"
    with postgres.transaction() as holder, pytest.raises(TransientError, match="lock timeout"):
        holder.execute("SELECT pg_advisory_xact_lock(2)")
        run(postgres, f"CREATE FUNCTION waits(n int) RETURNS text LANGUAGE sql AS $$ {select} $$")
        read(postgres, "SELECT waits(n) FROM generate_series(1, 2) n")


def test_a_connection_lost_during_a_read_is_transient(postgres):
    select = "SELECT repeat('x', 1000), CASE WHEN n = 15000 THEN pg_terminate_backend(pg_backend_pid()) END"
    with pytest.raises(TransientError):
        read(postgres, f"{select} FROM generate_series(1, 20000) n")


def test_quoted_text_hides_marks(postgres):
    assert read(postgres, r"SELECT $a$?'$a$, E'\'?', '\', ?::text", ["'%\\"]) == [("?'", "'?", "\\", "'%\\")]


def test_identity_generated_and_default_columns(postgres):
    run(
        postgres,
        "CREATE TABLE t (a int GENERATED ALWAYS AS IDENTITY, b int GENERATED ALWAYS AS (a * 2) STORED,"
        " c int DEFAULT 3, PRIMARY KEY (a) INCLUDE (c))",
    )
    table = describe(postgres)
    flags = [(column.identity, column.generated, column.has_default) for column in table.columns]
    assert (table.key, flags) == (("a",), [(True, False, True), (False, True, True), (False, False, True)])
    with postgres.transaction() as session:
        session.insert_select(table, ["a"], "SELECT 5")
    assert rows(postgres, table) == [(5, 10, 3)]


def test_a_deferred_key_fails_its_savepoint(postgres):
    run(postgres, "CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES t DEFERRABLE INITIALLY DEFERRED)")
    table = describe(postgres)
    with postgres.transaction() as session:
        with pytest.raises(RowsRefused), session.savepoint():
            session.insert(table, [batch(table, [(3, 9)])])
        with session.savepoint():
            session.insert(table, [batch(table, [(1, 2)])])
            session.insert(table, [batch(table, [(2, None)])])
    assert rows(postgres, table) == [(1, 2), (2, None)]


def test_a_failed_transaction_does_not_pass_for_committed(postgres):
    with (
        pytest.raises(LakeloadError, match="cannot commit"),
        postgres.transaction() as session,
        suppress(LakeloadError),
    ):
        session.execute("SELECT missing")


def test_a_view_can_be_loaded(postgres):
    table = create(postgres, ID)
    run(postgres, "CREATE VIEW v AS SELECT id FROM t")
    assert insert(postgres, describe(postgres, "v"), [(1,)]) == 1
    assert rows(postgres, table) == [(1,)]


def test_a_missing_schema_is_created_and_settings_do_not_leak(postgres):
    names = [TableName(name, "it's $$") for name in "ab"]
    run(postgres, *(sql for name in names for sql in postgres.create_table_sql(Table(name, (ID,)))))
    run(postgres, "SET search_path = nowhere")
    assert postgres.table_names() == names
    assert create(postgres, ID).name == TableName("t", "public")


def test_long_text_is_packed_with_lz4_unless_its_column_says_otherwise(postgres):
    run(postgres, "CREATE TABLE t (a text, b text COMPRESSION pglz)")
    insert(postgres, table := describe(postgres), [row := ("word " * 1000,) * 2])
    assert rows(postgres, table) == [row]
    assert read(postgres, "SELECT pg_column_compression(a), pg_column_compression(b) FROM t") == [
        ("lz4", "pglz")
    ]
