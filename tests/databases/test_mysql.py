import random
import socket
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from shared.common.columns import Column, parse_type
from shared.common.errors import BadData, LakeloadError, RowsRefused, TransientError
from shared.databases.mysql import connection
from tests.databases.tables import ID, NOTE, create, describe, insert, read, rows, run

SIZES = pytest.mark.parametrize("count", [1, 100], ids=["small", "bulk"])


@SIZES
@pytest.mark.parametrize(
    ("declared", "value"),
    [("varchar(10)", "x" * 11), ("decimal(10,2)", Decimal("123.456")), ("enum('a')", "b"), ("tinyint", 300)],
)
def test_what_the_server_would_change_is_refused(mysql, declared, value, count):
    run(mysql, f"CREATE TABLE t (v {declared})")
    table = describe(mysql)
    with pytest.raises(RowsRefused, match="column 'v'"), mysql.transaction() as session:
        session.insert(table, [pa.record_batch({"v": [value] * count})])
    assert rows(mysql, table) == []


@SIZES
def test_a_users_own_types(mysql, count):
    run(
        mysql,
        "CREATE TABLE t (a bit(1), b bit(12), c year, d set('x','y'), e timestamp(3) NULL,"
        " f int AUTO_INCREMENT, g varchar(5) CHARACTER SET latin1, h text, i float, KEY (f))",
    )
    at = datetime(2026, 1, 2, 3, 4, 5, 6000, UTC)
    written = [(True, 2049, 2026, "x,y", at, 0, "café€", "a\0b", 16777216.0)] * count
    insert(mysql, describe(mysql), written)
    assert rows(mysql, describe(mysql)) == written


def test_an_id_of_zero_is_not_renumbered(mysql):
    run(mysql, "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY)")
    insert(mysql, describe(mysql), written := [(number,) for number in range(100)])
    assert rows(mysql, describe(mysql)) == written


def test_floats_keep_their_digits_and_their_order(mysql):
    run(mysql, "CREATE TABLE t (v float); INSERT INTO t VALUES (16777215), (16777214), (16777216)")
    assert read(mysql, "SELECT v FROM t ORDER BY v DESC") == [(16777216,), (16777215,), (16777214,)]
    assert read(mysql, "SELECT v FROM t ORDER BY v LIMIT ?", [1]) == [(16777214,)]


@pytest.mark.parametrize(
    ("declared", "value"),
    [("date", "0000-00-00"), ("datetime", "2026-00-10 00:00:00"), ("time", "30:00:00"), ("tinyint(1)", "2")],
)
def test_a_value_that_arrow_cannot_hold_is_bad_data(mysql, declared, value):
    run(mysql, f"CREATE TABLE t (v {declared}); SET sql_mode = ''; INSERT INTO t VALUES ('{value}')")
    with pytest.raises(BadData, match="column 'v'"):
        read(mysql, "SELECT v FROM t")


@pytest.mark.parametrize("mode", ["", ",NO_BACKSLASH_ESCAPES"])
def test_any_text_and_bytes_are_written_whole_in_either_escaping_mode(mysql, mode):
    run(mysql, "CREATE TABLE t (id int PRIMARY KEY, note longtext, raw longblob) CHARACTER SET utf8mb4")
    chance, parts = random.Random(1), [*"\\'\"\0\n\r\t\x1a%?(),;é😀", "NULL", "\\N", "x" * 2000]
    written = [
        (number, "".join(chance.choices(parts, k=number % 7)), chance.randbytes(number % 5))
        for number in range(2000)
    ]
    written += [(2000, None, None), (2001, "'" * 400_000, b""), (2002, "\\", b"\\")]
    table = describe(mysql)
    with mysql.transaction() as session:
        session.execute(f"SET sql_mode = CONCAT(@@sql_mode, '{mode}')")
        session.insert(table, [pa.record_batch(list(zip(*written, strict=True)), ["id", "note", "raw"])])
    assert rows(mysql, table) == written


def test_a_row_larger_than_the_servers_packet_is_refused_and_the_transaction_goes_on(mysql):
    table = create(mysql, ID, NOTE)
    with mysql.transaction() as session:
        [(limit,)] = session.query("SELECT @@max_allowed_packet")
        with pytest.raises(RowsRefused, match="max_allowed_packet"):
            session.insert(table, [pa.record_batch({ID.name: [1], NOTE.name: ["x" * limit]})])
        session.insert(table, [pa.record_batch({ID.name: [2], NOTE.name: ["x"]})])
    assert rows(mysql, table) == [(2, "x")]


def test_a_server_that_never_greets_is_given_up(opened, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(TransientError):
        run(opened(f"mysql://user@127.0.0.1:{silent.getsockname()[1]}/sales"), "SELECT 1")


def test_a_statement_may_take_longer_than_connecting_may(mysql, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 1)
    assert read(mysql, "SELECT SLEEP(1.2) AS slept") == [(0,)]


def test_the_server_gets_no_local_file(mysql, tmp_path):
    table, path = create(mysql, NOTE), tmp_path / "private.txt"
    path.write_text("private")
    with pytest.raises(LakeloadError, match="sends none"):
        run(mysql, f"LOAD DATA LOCAL INFILE '{path.as_posix()}' INTO TABLE t")
    assert rows(mysql, table) == []


def test_a_procedure_is_read_and_run_to_its_end(mysql):
    run(
        mysql,
        "CREATE PROCEDURE delta (n int) BEGIN SELECT n + 1 AS id;"
        " IF n > 1 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'too late'; END IF; END",
    )
    assert read(mysql, "CALL delta(?)", [1]) == [(2,)]
    for action in (read, run):
        with pytest.raises(LakeloadError, match="too late"):
            action(mysql, "CALL delta(2)")


def test_a_table_that_cannot_roll_back_is_refused(mysql):
    run(mysql, "CREATE TABLE t (id int) ENGINE = MyISAM")
    with pytest.raises(LakeloadError, match="ENGINE = InnoDB"), mysql.transaction() as session:
        session.pin(mysql.table_name("t"))


def test_keys_that_differ_by_a_trailing_space_are_two_keys(mysql):
    table = create(mysql, Column("k", parse_type("text")), key=("k",))
    insert(mysql, table, [("a",), ("a ",)])
    assert rows(mysql, table) == [("a",), ("a ",)]
