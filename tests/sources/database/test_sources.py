"""Views and queries, and sources without a cursor."""

from datetime import UTC, datetime

import pytest

from shared.common.errors import ConfigError
from shared.triggers.local_run import run_pipeline

NOON = "2026-01-05 12:00:00"


@pytest.mark.parametrize(
    "source",
    [
        {"table": "odd"},
        {"query": "SELECT id, at FROM src WHERE id % 2 = 1 AND 'a?%' LIKE 'a%' ORDER BY id; -- the odd ones"},
        {"query": "WITH o AS (SELECT id, at FROM src WHERE id % 2 = 1) SELECT * FROM o"},
        {"query": "SELECT id, at FROM odd WHERE id > {last_value}", "start_from": 0},
    ],
    ids=["view", "query", "with", "last value"],
)
def test_a_view_or_query_gives_its_new_and_late_rows(each, source):
    each.create()
    each.change("CREATE VIEW odd AS SELECT id, at FROM src WHERE id % 2 = 1")
    each.insert((1, NOON), (2, NOON), (5, None))
    each.copy(cursor="id", **source)
    assert each.copied() == 2
    each.insert((3, None), (6, None), (7, None))
    assert (each.copied(), each.copied()) == (2, 0)
    assert each.rows() == [(1, datetime(2026, 1, 5, 12)), (3, None), (5, None), (7, None)]


def test_only_the_named_columns_are_copied(each):
    each.create("id int PRIMARY KEY, at STAMP NULL, name varchar(9)")
    each.insert((1, NOON, "a"))
    each.copy(cursor="at", columns=["NAME", "id"])
    each.load()
    each.insert((2, NOON, "b"))
    assert (each.copied(), each.rows()) == (1, [("a", 1), ("b", 2)])


def test_odd_names_stay_names(each):
    table, column = 'a "b" c?%s', "x]`'y?"
    quote = each.crm.quote
    each.change(
        f"CREATE TABLE {quote(table)} ({quote(column)} int)", f"INSERT INTO {quote(table)} VALUES (1)"
    )
    each.copy(table=quote(table), cursor=column)
    assert (each.copied(), each.copied(), each.rows(columns=[column])) == (1, 0, [(1,)])


@pytest.mark.parametrize(
    ("mode", "rows"),
    [("replace", [(2, 1)]), ("upsert", [(1, 0), (2, 1)]), ("append", [(1, 0), (2, 0), (2, 1)])],
)
def test_without_a_cursor_each_run_copies_everything(each, mode, rows):
    each.create("id int PRIMARY KEY, n int")
    each.insert((1, 0), (2, 0))
    each.copy({"mode": mode})
    each.load()
    each.change("DELETE FROM src WHERE id = 1", "UPDATE src SET n = 1")
    assert (each.copied(), each.rows()) == (1, rows)


def test_without_a_cursor_the_mode_must_be_named(lite):
    with pytest.raises(ConfigError, match="mode"):
        lite.copy()


def test_an_emptied_source_empties_a_replaced_table_if_max_shrink_allows(lite):
    lite.create()
    lite.insert((1, NOON))
    lite.copy({"mode": "replace", "max_shrink": "100%"})
    lite.load()
    lite.change("DELETE FROM src")
    assert (lite.copied(), lite.rows()) == (0, [])


def test_a_dated_query_takes_each_window_once_in_the_pipelines_zone(each):
    each.create()
    each.insert((1, "2026-01-01 00:00:00"), (2, "2026-01-02 00:00:00"), (3, "2026-01-20 10:59:59"))
    each.insert((0, "2025-12-31 23:59:59"), (4, "2026-01-20 11:00:00"))
    query = "SELECT id FROM src WHERE at >= '{window_start}' AND at < {window_end}"
    options = {"timezone": "Australia/Sydney"}
    each.copy({"mode": "append"}, options, query=query, window="1d", start_from="2026-01-01")
    run = run_pipeline(each.workspace, "orders", until=datetime(2026, 1, 20, tzinfo=UTC))
    assert (run.error, each.ids()) == (None, [1, 2, 3])
    run_pipeline(each.workspace, "orders", until=datetime(2026, 1, 21, tzinfo=UTC))
    assert each.ids() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("condition", "window"),
    [
        ("day = {window_start:%Y-%m-%d}", {}),
        ("day = {window_start:%Y-%m-%d}", {"window": "1h"}),
        ("day >= {window_start:%Y-%m-%d} AND day < date({window_end})", {}),
        ("day >= {window_start:%Y-%m-%d} AND day < {window_end:%Y-%m-%d}", {}),
    ],
)
def test_a_query_that_names_a_day_appends_each_day_once(lite, condition, window):
    lite.create("id int, day date")
    lite.insert(*((day, f"2026-01-0{day}") for day in range(1, 7)))
    query = f"SELECT id FROM src WHERE {condition}"
    lite.copy(
        {"mode": "append"}, {"timezone": "Europe/Paris"}, query=query, start_from="2026-01-01", **window
    )
    for day, hour, ids in [(2, 9, [1]), (2, 15, [1]), (2, 23, [1, 2]), (6, 9, [1, 2, 3, 4, 5])]:
        run = run_pipeline(lite.workspace, "orders", until=datetime(2026, 1, day, hour, tzinfo=UTC))
        assert (run.error, lite.ids()) == (None, ids)
