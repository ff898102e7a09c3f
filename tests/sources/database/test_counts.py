"""Rows that come later than the lookback are found by comparing counts."""

from datetime import timedelta

import pytest

from shared.control.clock import utc_now
from shared.sources.database import late_rows, range_counts
from tests.support.command import advised

TEN, NOON = "2026-01-05 10:00:00", "2026-01-05 12:00:00"


@pytest.fixture
def next_day(monkeypatch):
    def advance(days=1):
        later = late_rows.utc_now() - utc_now() + timedelta(days)
        monkeypatch.setattr(late_rows, "utc_now", lambda: utc_now() + later)

    return advance


def test_a_row_two_hours_behind_is_loaded_within_a_day(either, next_day):
    either.create()
    either.insert((1, "2026-01-05 09:00:00"), (2, NOON))
    either.copy(cursor="at")
    either.load()
    either.insert((3, TEN))
    assert either.copied() == 0
    next_day()
    assert either.copied() == 1
    next_day()
    assert (either.copied(), either.ids()) == (0, [1, 2, 3])


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_a_table_takes_a_late_row_that_shares_its_value_with_copied_ones(
    copying, database_url, next_day, mode
):
    with copying(database_url, database_url) as project:
        project.create()
        project.insert((1, TEN), (2, TEN), (3, NOON))
        project.copy({"mode": mode}, cursor="at")
        project.load()
        project.change("DELETE FROM src WHERE id = 1")
        project.insert((4, TEN), (5, TEN))
        for _ in range(2):
            next_day()
            project.load()
        assert project.ids() == [1, 2, 3, 4, 5]


def test_a_late_twin_without_a_key_is_loaded_once(lite, next_day):
    lite.create("id int, at STAMP NULL")
    lite.insert((1, TEN), (2, TEN), (3, NOON))
    lite.copy(cursor="at")
    lite.load()
    lite.insert((1, TEN))
    next_day()
    assert (lite.copied(), lite.ids()) == (1, [1, 1, 2, 3])


def test_a_late_id_is_found_among_wide_ranges(lite, next_day, monkeypatch):
    monkeypatch.setattr(range_counts, "_MOST_RANGES", 20)
    lite.create()
    lite.insert((0, None))
    lite.copy(cursor="id", lookback="0s")
    lite.load()
    lite.insert(*((id, None) for id in range(2, 3000) if id != 55))
    lite.load()
    lite.change("DELETE FROM src WHERE id = 54")
    lite.insert((55, None))
    assert lite.copied() == 0
    next_day()
    assert (lite.copied(), lite.ids()) == (1, [0, *range(2, 3000)])


def test_updates_and_deletes_raise_no_alarm(either, next_day):
    either.create()
    either.insert(*((id, f"2026-01-05 0{id % 10}:00:00") for id in range(30)), (30, NOON))
    either.copy(cursor="at")
    either.load()
    either.change("DELETE FROM src WHERE id < 5", "UPDATE src SET at = '2026-01-06 12:00:00' WHERE id > 24")
    for copied in (6, 0, 0):
        next_day()
        assert either.copied() == copied


def test_rows_before_start_from_or_the_past_week_are_not_looked_for(either, next_day):
    either.create()
    either.insert((1, TEN), (2, NOON))
    either.copy(cursor="at", start_from="2026-01-05 11:00:00")
    either.load()
    next_day()
    either.insert((3, "2026-01-20 12:00:00"))
    assert either.copied() == 1
    next_day()
    either.insert((4, "2026-01-06 12:00:00"))
    next_day()
    assert (either.copied(), either.ids()) == (0, [2, 3])


@pytest.mark.parametrize("sink", ["lake", "emptied table"])
def test_what_cannot_be_loaded_safely_is_reported_until_the_advice_is_followed(lite, next_day, sink):
    copy = lite.copy_to_lake if sink == "lake" else lite.copy
    lite.create()
    lite.insert((1, TEN), (2, NOON))
    copy(cursor="at")
    lite.load()
    if sink != "lake":
        lite.sql("DELETE FROM orders")
    lite.insert((3, TEN), (4, NOON))
    next_day()
    run = lite.run()
    assert (run.status, run.rows) == ("partial", 1)
    reason = lite.set_aside()["src"]
    assert "with at 2026-01-05T10:00:00." in reason
    copy(cursor="at", **advised(reason, "ignore_late_until"))
    next_day()
    assert lite.copied() == 0
    copy(cursor="at")
    assert lite.copied() == 0


def test_rows_that_a_backfill_has_loaded_are_not_loaded_again(lite, next_day):
    lite.create()
    lite.insert((1, "2026-01-05 09:00:00"), (2, NOON))
    lite.copy(cursor="at")
    lite.load()
    lite.insert((3, TEN))
    lite.driver.target.backfill(lite.driver.source, TEN, TEN, lite.context())
    next_day()
    assert (lite.copied(), lite.ids()) == (0, [1, 2, 3])
