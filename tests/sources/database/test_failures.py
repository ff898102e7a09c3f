"""Each gives a clear error, and moves no watermark."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from shared.common.errors import ConfigError, LostRace
from shared.sources.database.relation import Relation
from tests.support.command import follow

NOON = "2026-01-05 12:00:00"


@pytest.mark.parametrize("source", [{}, {"query": "SELECT * FROM src"}], ids=["table", "query"])
def test_a_missing_cursor_column(each, source):
    each.create("id int, changed int")
    each.insert((1, 1))
    each.copy(cursor="changed", **source)
    each.load()
    each.change("ALTER TABLE src DROP COLUMN changed", "ALTER TABLE src ADD changes int")
    assert "has no column 'changed'; did you mean 'changes'?" in each.failure()
    assert each.watermark == "1"


def test_a_missing_table(each):
    each.create()
    each.copy(table="srcs", cursor="id")
    assert "has no table srcs; did you mean 'src'?" in each.failure()


@pytest.mark.parametrize("rows", [9, 3000])
def test_a_reseeded_id_stops_an_append_until_it_is_told_where_to_go_on(lite, rows):
    lite.create("id int, n int")
    lite.insert(*((id, 0) for id in range(1, rows + 1)))
    lite.copy(cursor="id", lookback="0s")
    lite.load()
    before = lite.driver.state()
    lite.change("DELETE FROM src")
    lite.insert((1, 1), (2, 1))
    message = lite.failure()
    assert "cursor id has gone backwards" in message
    assert (lite.driver.state(), len(lite.ids())) == (before, rows)
    follow(lite, message, "--set", VALUE="0")
    assert (lite.copied(), lite.rows()[:4]) == (2, [(1, 0), (1, 1), (2, 0), (2, 1)])


def test_another_cursor_than_before(lite):
    lite.create()
    lite.insert((1, NOON))
    lite.copy(cursor="id")
    lite.load()
    lite.copy(cursor="at")
    assert "was not loaded by the cursor at" in lite.failure()


def test_a_column_that_cannot_be_a_cursor(each):
    each.create("id float")
    each.copy(cursor="id")
    with pytest.raises(ConfigError, match="a cursor is an id, a date, a timestamp or a rowversion"):
        each.run()


def test_a_row_that_does_not_fit_is_named(each):
    each.create("id int PRIMARY KEY, name varchar(9)")
    each.insert((1, "1"), (2, "two"))
    each.sql("CREATE TABLE orders (id integer, name integer)")
    each.copy(cursor="id")
    assert "the row with id 2 of src does not fit orders" in each.failure()
    assert (each.watermark, each.rows()) == (None, [])


def test_of_two_workers_with_one_job_only_one_commits(lite):
    lite.create("id int, at STAMP NULL")
    lite.insert((1, NOON))
    lite.copy(cursor="id")
    lite.load()
    lite.insert((2, NOON))
    driver, seen, run = lite.driver, lite.driver.target.stream.read(), lite.context()
    with driver.source.read(seen.state, driver.source.bound(run.until)) as part:
        assert lite.copied() == 1
        with pytest.raises(LostRace):
            driver.target.commit(driver.source.relation, part, seen, run)
    assert lite.ids() == [1, 2]


def test_a_connection_that_is_lost_during_the_copy(server, monkeypatch):
    server.create("id int PRIMARY KEY, filler varchar(4000)")
    server.insert((0, "x" * 4000))
    server.copy(cursor="id", project={"retry_for": "0s"})
    server.load()
    server.change(*(f"INSERT INTO src SELECT id + {2**n}, filler FROM src" for n in range(14)))
    read = Relation.read

    def cut(batches):
        for batch in batches:
            if len(batch) > 1:
                server.end_other_sessions()
            yield batch

    @contextmanager
    def reading(relation, statement):
        with read(relation, statement) as result:
            yield replace(result, batches=cut(result.batches))

    with monkeypatch.context() as patch:
        patch.setattr(Relation, "read", reading)
        error = server.failure()
    assert "connection" in error.lower()
    assert (server.watermark, server.ids()) == ("0", [0])
    assert (server.copied(), server.watermark) == (2**14 - 1, str(2**14 - 1))


@pytest.mark.parametrize("bad", [1, 400_000], ids=["first row", "last row"])
def test_a_query_that_fails_part_of_the_way_loads_nothing(postgres, bad):
    postgres.copy(
        {"mode": "append"}, query=f"SELECT n, 1 / (n - {bad}) AS x FROM generate_series(1, 400000) n"
    )
    assert "division by zero" in postgres.failure()
    assert postgres.table() is None or postgres.rows() == []


def test_idle_connections_that_were_closed_are_replaced(server):
    server.create()
    server.insert((1, None))
    server.copy(cursor="id", project={"retry_for": "0s"})
    server.load()
    server.insert((2, None))
    server.end_other_sessions()
    assert server.copied() == 1
