"""`verify` names `lakeload backfill` where that mends a difference, and only there."""

import pytest

from shared.operations.verify import verify
from tests.support.command import follow
from tests.support.copying import Copying

SINKS = [{"mode": "append"}, {"mode": "upsert", "key": "id"}]


@pytest.fixture
def site(tmp_path):
    with Copying(tmp_path, "sqlite:///crm.db", "sqlite:///sink.db") as made:
        made.create("id int PRIMARY KEY, at STAMP, n int")
        made.insert((1, "2024-01-01 12:00:00", 10), (3, "2024-01-03 12:00:00", 30))
        yield made


def messages(site):
    return [each.message for each in verify(site.workspace, "orders", deep=True).discrepancies]


@pytest.mark.parametrize("sink", SINKS)
def test_a_backfill_brings_a_row_that_came_later_than_the_lookback(site, sink):
    site.copy(sink, cursor="at")
    site.load()
    site.insert((2, "2024-01-02 12:00:00", 20))
    follow(site, messages(site)[0], "backfill")
    assert (site.rows(columns=["id", "n"]), messages(site)) == ([(1, 10), (2, 20), (3, 30)], [])


def test_a_backfill_fills_a_column_that_was_added_to_the_query(site):
    site.copy(query="SELECT id, at FROM src", cursor="id")
    site.load()
    site.copy(query="SELECT id, at, n FROM src", cursor="id")
    follow(site, site.failure(), "--carry-over")
    site.insert((4, "2024-01-04 12:00:00", 40))
    site.load()
    follow(site, messages(site)[0], "backfill")
    assert (site.rows(columns=["id", "n"]), messages(site)) == ([(1, 10), (3, 30), (4, 40)], [])


def test_a_backfill_upserts_a_row_that_changed_without_its_cursor(site):
    site.copy(SINKS[1], cursor="at")
    site.load()
    site.change("UPDATE src SET n = 11 WHERE id = 1")
    follow(site, messages(site)[0], "backfill")
    assert (site.rows(columns=["id", "n"]), messages(site)) == ([(1, 11), (3, 30)], [])


def test_an_append_that_keeps_rows_which_the_source_has_lost_is_advised_a_range(site):
    site.copy(cursor="at")
    site.load()
    site.change("DELETE FROM src WHERE id = 1")
    site.insert((2, "2024-01-02 12:00:00", 20))
    follow(site, messages(site)[0], "backfill", FIRST="2024-01-02", LAST="2024-01-02")
    assert site.ids() == [1, 2, 3]


def test_a_lake_is_advised_no_backfill(site):
    site.copy_to_lake(cursor="at")
    site.load()
    site.insert((2, "2024-01-02 12:00:00", 20))
    (message,) = messages(site)
    assert "lacks 1 row" in message and "backfill" not in message
