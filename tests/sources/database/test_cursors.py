import json
from datetime import datetime

import pytest

NOON = "2026-01-05 12:00:00"


def test_a_full_sync_is_followed_by_deltas(each):
    each.create()
    each.insert((1, NOON), (2, None))
    each.copy(cursor="ID")
    assert (each.copied(), each.copied(), each.watermark) == (2, 0, "2")
    assert not each.has_new_rows()
    each.insert((3, NOON))
    assert each.has_new_rows()
    assert each.copied() == 1
    assert each.rows() == [(1, datetime(2026, 1, 5, 12)), (2, None), (3, datetime(2026, 1, 5, 12))]
    assert each.table().key == ("id",)


@pytest.mark.parametrize("columns", ["id int PRIMARY KEY, at STAMP NULL", "id int, at STAMP NULL"])
def test_ties_late_stamps_nulls_and_the_far_future_load_once(each, columns):
    each.create(columns)
    each.copy(cursor="at")
    steps = [
        (1, "2026-01-05 12:00:20"),
        (2, "2026-01-05 12:00:20"),
        (3, NOON),
        (4, None),
        (5, "2099-01-01 00:00:00"),
        (6, "2026-01-05 13:00:00"),
        (7, None),
        (8, "2026-01-05 12:59:00"),
        (9, "9999-12-31 23:59:59.999999"),
    ]
    for row in steps:
        each.insert(row)
        assert each.copied() == 1, row
    assert (each.copied(), each.ids()) == (0, [1, 2, 3, 4, 5, 6, 7, 8, 9])
    assert each.watermark == "2026-01-05T13:00:00"


def test_rows_that_share_a_value_outgrow_the_cap_and_the_state_stays_small(each):
    each.create()
    each.insert(*((id, NOON) for id in range(1000)), (1000, "2026-01-05 12:00:01"))
    each.copy(cursor="at", max_rows=100)
    assert (each.copied(), each.copied(), each.ids()) == (1001, 0, list(range(1001)))
    assert len(json.dumps(each.driver.state())) < 15_000


def test_start_from_applies_once_and_includes_its_value(each):
    each.create()
    each.insert((1, None), (2, None), (3, None))
    each.copy(cursor="id", start_from=2)
    assert each.copied() == 2
    each.insert((4, None))
    each.copy(cursor="id", start_from=100)
    assert (each.copied(), each.ids()) == (1, [2, 3, 4])


@pytest.mark.parametrize(
    ("cap", "jobs"),
    [({"window": "1d"}, [2, 1, 2]), ({"max_rows": 2}, [2, 2, 1]), ({"window": "1d", "max_rows": 1}, [1] * 5)],
)
def test_a_backlog_commits_in_parts_and_empty_stretches_make_none(each, cap, jobs):
    each.create()
    days = [
        "2001-01-01 08:00",
        "2001-01-02 07:00",
        "2001-01-02 08:00",
        "2025-06-01 08:00",
        "2025-06-01 09:00",
    ]
    each.insert(*((id, f"{day}:00") for id, day in enumerate(days)))
    each.copy(cursor="at", **cap)
    assert (list(each.jobs()), each.ids(), each.copied()) == (jobs, [0, 1, 2, 3, 4], 0)


def test_a_backlog_resumes_where_it_stopped(each):
    each.create()
    each.insert(*((id, None) for id in range(1, 8)))
    each.copy(cursor="id", max_rows=3)
    assert (next(each.jobs()), each.watermark) == (3, "3")
    assert (each.copied(), each.ids()) == (4, [1, 2, 3, 4, 5, 6, 7])


def test_rows_that_arrive_between_the_plan_and_the_copy_load_once(each):
    each.create()
    each.insert((1, None), (3, None))
    each.copy(cursor="id")
    jobs = each.jobs()
    each.insert((2, None), (4, None))
    assert (list(jobs), each.watermark) == ([3], "3")
    assert (each.copied(), each.ids()) == (1, [1, 2, 3, 4])


@pytest.mark.parametrize("cursor", ["id", "at"])
def test_a_column_added_to_the_source_arrives(each, cursor):
    each.create("id int, at STAMP NULL")
    each.insert((1, NOON))
    each.copy(cursor=cursor)
    each.load()
    each.change("ALTER TABLE src ADD note varchar(9) NULL")
    each.insert((2, NOON, "new"))
    assert (each.copied(), each.copied()) == (1, 0)
    assert each.rows(columns=["id", "note"]) == [(1, None), (2, "new")]


def test_a_date_is_a_cursor(each):
    each.create("id int, day date")
    each.copy(cursor="day")
    for row in [
        (1, "2026-01-05"),
        (2, "2026-01-05"),
        (3, "2026-01-06"),
        (4, "9999-12-31"),
        (5, "2026-01-06"),
    ]:
        each.insert(row)
        assert each.copied() == 1, row
    assert (each.copied(), each.watermark) == (0, "2026-01-06")


def test_an_upsert_takes_a_row_that_changed_within_one_tick(each):
    each.create("id int PRIMARY KEY, at STAMP NULL, n int")
    each.insert((1, NOON, 0), (2, NOON, 0))
    each.copy({"mode": "upsert"}, cursor="at")
    each.load()
    each.change(
        "UPDATE src SET n = 1 WHERE id = 1", "UPDATE src SET n = 2, at = '2026-01-05 12:01:00' WHERE id = 2"
    )
    assert (each.copied(), each.copied(), each.rows(columns=["id", "n"])) == (2, 0, [(1, 1), (2, 2)])


def test_an_append_takes_no_second_copy_of_a_row_that_changed_under_its_id(each):
    each.create("id int, n int")
    each.insert((1, 0), (2, 0))
    each.copy(cursor="id")
    each.load()
    each.change("UPDATE src SET n = 1")
    assert (each.copied(), each.rows()) == (0, [(1, 0), (2, 0)])
