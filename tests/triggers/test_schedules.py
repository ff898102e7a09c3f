from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.common.errors import ConfigError
from shared.config.timezones import zone
from shared.triggers.scheduler.schedules import Schedule

at = datetime.fromisoformat


def firings(schedule, after, count):
    instants = [at(after)]
    for _ in range(count):
        instants.append(schedule.next_after(instants[-1]))
    return instants[1:]


@pytest.mark.parametrize("cron", ["30 2 * * *", "0 30 2 * * *"])
@pytest.mark.parametrize("timezone", ["Australia/Sydney", "AUS Eastern Standard Time", "australia/sydney"])
@pytest.mark.parametrize(
    "expected",
    [
        ["2025-04-05T02:30+11:00", "2025-04-06T02:30+11:00", "2025-04-07T02:30+10:00"],
        ["2025-10-04T02:30+10:00", "2025-10-05T03:00+11:00", "2025-10-06T02:30+11:00"],
    ],
)
def test_one_run_a_day_over_both_clock_changes(cron, timezone, expected):
    schedule, start = Schedule(cron, timezone), at(expected[0]) - timedelta(hours=1)
    assert firings(schedule, start.isoformat(), 3) == [at(each) for each in expected]
    ticks = [start + timedelta(minutes=10 * n) for n in range(6 * 60)]
    assert [due for pair in pairwise(ticks) if (due := schedule.last_due(*pair))] == [
        at(each) for each in expected
    ]


@pytest.mark.parametrize("cron", ["15 * * * *", "15 0-23 * * *", "0 15 * * * *"])
@pytest.mark.parametrize("day", ["2025-04-05T00:00Z", "2025-10-04T00:00Z"])
def test_an_hourly_schedule_keeps_running_hourly(cron, day):
    expected = [at(day) + timedelta(hours=n, minutes=15) for n in range(48)]
    assert firings(Schedule(cron, "Australia/Sydney"), day, 48) == expected


def test_the_window_leaves_out_its_start_and_holds_its_end():
    hourly = Schedule("0 * * * *")
    assert hourly.last_due(at("2025-01-01T01:00Z"), at("2025-01-01T01:59:59.999999Z")) is None
    assert hourly.last_due(at("2025-01-01T00:59:59.999999Z"), at("2025-01-01T01:00Z")) == at(
        "2025-01-01T01:00Z"
    )
    assert hourly.last_due(at("2025-01-01T05:00Z"), at("2025-01-01T01:00Z")) is None


def test_one_firing_catches_up_after_years():
    due = Schedule("*/2 * * * * *", "Europe/London").last_due(
        at("2005-01-01T00:00Z"), at("2025-06-01T10:20:31Z")
    )
    assert due == at("2025-06-01T10:20:30Z")


def test_a_day_with_a_weekday_means_either_in_cron_and_both_in_azure():
    assert Schedule("0 9 1-7 * MON").next_after(at("2025-01-01T12:00Z")) == at("2025-01-02T09:00Z")
    assert Schedule("0 0 9 1-7 January Monday").next_after(at("2025-01-01T12:00Z")) == at("2025-01-06T09:00Z")


@given(
    cron=st.sampled_from(
        ["30 2 * * *", "*/20 * * * *", "0 0 * * *", "0 */2 * * *", "10,40 1-3 * * *", "0 * * * 0"]
    ),
    change=st.sampled_from(
        [
            ("America/New_York", "2025-03-09T07:00Z"),
            ("America/New_York", "2025-11-02T06:00Z"),
            ("America/Santiago", "2025-09-07T04:00Z"),
            ("America/Havana", "2025-11-02T05:00Z"),
            ("Australia/Lord_Howe", "2025-04-05T15:00Z"),
            ("Australia/Lord_Howe", "2025-10-04T15:30Z"),
        ]
    ),
    start=st.integers(-1500, 200),
    length=st.integers(0, 1700),
)
def test_any_window_agrees_with_stepping_through_the_schedule(cron, change, start, length):
    schedule, changed = Schedule(cron, change[0]), at(change[1])
    after, until = changed + timedelta(minutes=start), changed + timedelta(minutes=start + length)
    stepped = firings(schedule, (changed - timedelta(days=2)).isoformat(), 250)
    assert schedule.next_after(after) == min(each for each in stepped if each > after)
    assert schedule.last_due(after, until) == max(
        (each for each in stepped if after < each <= until), default=None
    )


def test_results_are_in_utc():
    assert Schedule("0 6 * * *", "Asia/Tokyo").next_after(at("2025-01-01T00:00+09:00")).tzinfo is UTC


@pytest.mark.parametrize("cron", ["", "hourly", "* * * *", "0 25 * * *", "0 0 30 2 *", "0 0 0 1 * MON#2"])
def test_a_schedule_that_cannot_fire_is_refused(cron):
    with pytest.raises(ConfigError, match=r"is not a schedule|never comes due"):
        Schedule(cron)


@pytest.mark.parametrize("name", ["", "Mars/Base", "Europe", "localtime", "../UTC"])
def test_an_unknown_time_zone_is_refused(name):
    with pytest.raises(ConfigError, match="is not an IANA or Windows time zone"):
        zone(name)
