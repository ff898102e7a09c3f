"""A release's watermarks, on each database. making/rows.py tells how they came about."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.upgrade import clicks
from tests.upgrade.commands import assert_old_runs_are_listed, changes, differences, status, succeed
from tests.upgrade.database import DIALECTS, in_order

EVENTS = [(1, "open"), (2, "read"), (4, "close")]
TABLES = {
    "by_id": EVENTS,
    "by_query": EVENTS,
    "by_procedure": EVENTS,
    "set_by_hand": [(4, "close")],
    "events_now": EVENTS,
    "by_time": [(1, "2025-01-01 09:00:00", "Ann"), (3, "2025-01-01 10:00:00", "Cy")],
    "by_zoned_time": [(1, "2025-01-01 09:58:00"), (3, "2025-01-01 10:00:00")],
    "by_date": [("EUR", "2025-01-01"), ("USD", "2025-01-02"), ("XXX", None)],
    "keyless": [
        (None, "unknown"),
        ("2025-01-01 09:00:00", "east"),
        ("2025-01-01 10:00:00", "east"),
        ("2025-01-01 10:00:00", "east"),
        ("2200-01-01 00:00:00", "future"),
    ],
    "clicks": clicks.ROWS,
    "dated": [(2, 20)],
}
WATERMARKS = {
    "by_id": "4",
    "by_query": "4",
    "set_by_hand": "4",
    "by_time": "2025-01-01T10:00:00",
    "by_zoned_time": "2025-01-01T10:00:00+00:00",
    "by_date": "2025-01-02",
    "keyless": "2025-01-01T10:00:00",
    "clicks": "2025-01-01T10:07:00",
}


@pytest.fixture(params=DIALECTS)
def site(request, restored):
    return restored(f"rows-{request.param}", request.param)


def assert_tables(site, expected):
    for name, rows in expected.items():
        if (name, site.database.dialect) != ("by_procedure", "sqlite"):
            assert site.database.rows(name) == in_order(rows), name


def with_rows(**added):
    return {name: [*rows, *added.get(name, [])] for name, rows in TABLES.items()}


def test_nothing_is_copied_again_and_later_rows_are_copied_once(site, release):
    assert_old_runs_are_listed(site, release / f"rows-{site.database.dialect}")
    assert [(each["health"], each["watermark"]) for each in status(site, "by_id").values()] == [("ok", "4")]
    watermarks = {each["name"]: each["watermark"] for each in succeed(site, "state", "--json").json}
    assert {name: watermarks[name] for name in WATERMARKS} == WATERMARKS

    assert changes(site) == {"snapshot": ("succeeded", 3)}
    assert_tables(site, TABLES)

    late_click = (101, "2025-01-01 10:00:05", "late")
    site.database.insert("crm_clicks", late_click)
    site.database.insert("crm_events", (5, "new"))
    assert changes(site, "clicks", "by_id") == {"clicks": ("succeeded", 1), "by_id": ("succeeded", 1)}
    assert_tables(site, with_rows(clicks=[late_click], by_id=[(5, "new")]))


def test_new_and_late_rows_that_came_during_the_upgrade_are_copied_once(site):
    # All come before the first run, which ends the lookback of a fixture that is older than that.
    database = site.database
    events = [(3, "late"), (5, "new")]
    database.insert("crm_events", *events)
    database.insert("crm_people", (2, "2025-01-01 09:55:00", "Late"))
    database.execute("UPDATE crm_people SET changed_at = '2025-01-01 10:05:00', name = 'Anna' WHERE id = 1")
    logins = [(2, "2025-01-01 09:59:00"), (4, "2025-01-01 10:01:00")]
    offset = "" if database.dialect == "mysql" else "+00:00"
    database.insert("crm_logins", *((id, time + offset) for id, time in logins))
    rates = [("GBP", "2025-01-02"), ("JPY", "2025-01-03"), ("YYY", None)]
    database.insert("crm_rates", *rates)
    scans = [("2025-01-01 10:00:00", "east"), ("2025-01-01 09:59:00", "west"), (None, "unknown")]
    database.insert("crm_scans", *scans)
    new_clicks = [
        (101, "2025-01-01 10:00:05", "late"),
        (9000, "2025-01-01 10:03:00", "late, higher id"),
        (9002, "2025-01-01 10:08:00", "new"),
    ]
    database.insert("crm_clicks", *new_clicks)
    database.execute("DELETE FROM crm_clicks WHERE id = 200")
    just_now = datetime.now(UTC) - timedelta(seconds=2)
    database.insert("crm_sales", (3, f"{just_now:%Y-%m-%d %H:%M:%S}", 30))
    expected = with_rows(
        **dict.fromkeys(["by_id", "by_query", "by_procedure", "set_by_hand", "events_now"], events),
        by_zoned_time=logins,
        by_date=rates,
        keyless=scans,
        clicks=new_clicks,
        dated=[(3, 30)],
    )
    expected["by_time"] = [
        (1, "2025-01-01 10:05:00", "Anna"),
        (2, "2025-01-01 09:55:00", "Late"),
        (3, "2025-01-01 10:00:00", "Cy"),
    ]

    assert changes(site)["clicks"] == ("succeeded", 3)
    assert_tables(site, expected)
    assert changes(site) == {"snapshot": ("succeeded", 5)}
    assert_tables(site, expected)

    # The sinks keep a deleted row, and lack those before `state --set`.
    database.execute("DELETE FROM clicks WHERE id = 200")
    database.insert("set_by_hand", *EVENTS[:2])
    assert differences(site) == []
