import random

import pytest

from shared.common.errors import LakeloadError, TransientError
from shared.databases.mysql import streaming
from tests.databases.tables import read, run

LENGTHS = [None, 0, 1, 250, 251, 252, 253, 254, 255, 256, 8191, 65535, 65536, 70000]
DIGITS = " UNION ALL ".join(f"SELECT {digit} AS n" for digit in range(10))


def numbers(places):
    number = " + ".join(f"{10**place} * d{place}.n" for place in range(places))
    return f"SELECT {number} AS n FROM " + ", ".join(f"({DIGITS}) d{place}" for place in range(places))


@pytest.mark.parametrize("batch_bytes", [1, 100_000, streaming.BATCH_BYTES])
def test_values_of_any_length_and_any_bytes_are_read_whole(mysql, monkeypatch, batch_bytes):
    monkeypatch.setattr(streaming, "BATCH_BYTES", batch_bytes)
    chance = random.Random(batch_bytes)

    def value():
        length = chance.choice(LENGTHS if chance.random() < 0.1 else LENGTHS[:5])
        return None if length is None else chance.randbytes(length)

    written = [(value(), number, value(), value()) for number in range(600)]
    run(mysql, "CREATE TABLE t (a mediumblob, id int PRIMARY KEY, b mediumblob, c mediumblob)")
    with mysql.transaction() as session:
        for row in written:
            session.execute("INSERT INTO t VALUES (?, ?, ?, ?)", row)
    assert read(mysql, "SELECT * FROM t ORDER BY id") == written


@pytest.mark.parametrize("value", [None, "", "\0", "é😀"])
def test_the_shortest_rows_are_not_taken_for_the_end(mysql, value):
    assert read(mysql, f"SELECT CAST(? AS CHAR) AS v FROM ({numbers(3)}) t", [value]) == [(value,)] * 1000


@pytest.mark.parametrize("length", [2**24 - 6, 2**24 - 5, 2**24 - 4, 2**24])
def test_a_row_that_fills_a_packet_or_more(mysql, length):
    select = f"SELECT REPEAT('x', IF(n = 5, {length}, n)) AS v FROM ({DIGITS}) t"
    assert [len(text) for (text,) in read(mysql, select)] == [length if n == 5 else n for n in range(10)]


def test_an_error_after_some_rows_is_raised(mysql):
    run(mysql, f"CREATE TABLE t (n int PRIMARY KEY); INSERT INTO t {numbers(3)}")
    with pytest.raises(LakeloadError, match="more than 1 row"):
        read(mysql, "SELECT n, (SELECT u.n FROM t u WHERE t.n > 900 AND u.n < 2) AS v FROM t ORDER BY n")


def test_a_connection_lost_among_the_rows_is_not_their_end(mysql):
    select = f"SELECT CONNECTION_ID() AS id, REPEAT('x', 1000) AS v FROM ({numbers(5)}) t"
    with pytest.raises(TransientError), mysql.read(select, ()) as result:
        batches = iter(result.batches)
        run(mysql, f"KILL {next(batches)['id'][0]}")
        list(batches)
