from datetime import UTC, date, datetime, time

import pytest
from pydantic import ValidationError

from shared.config.reading import ReadOptions
from tests.support.values import load, refusal


@pytest.mark.parametrize(
    "value",
    [
        "2026-04-03",
        " 2026-4-3 ",
        "2026/04/03",
        "2026.04.03",
        "3 April 2026",
        "03-APR-2026",
        "03Apr2026",
        "3. April 2026",
        "3 de abril de 2026",
        "Apr 3, 2026",
        "April 3rd 2026",
        "Friday, April 3, 2026",
        "2026-Apr-03",
    ],
)
def test_dates_with_one_reading_need_no_option(value):
    assert load([value]) == [date(2026, 4, 3)]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("12/31/2026 12:05 AM", datetime(2026, 12, 31, 0, 5)),
        ("12/31/2026, 12:05:09\u202fp.m.", datetime(2026, 12, 31, 12, 5, 9)),
        ("Dec  3 2026  1:05PM", datetime(2026, 12, 3, 13, 5)),
        ("31.12.2026 23:59:59,5", datetime(2026, 12, 31, 23, 59, 59, 500000)),
        ("1 MÄRZ 2026 7:00", datetime(2026, 3, 1, 7)),
        ("Thu, 31 Dec 2026 10:00:00 GMT", datetime(2026, 12, 31, 10, tzinfo=UTC)),
        ("2026-12-31 10:00:00.0000000 +00:00", datetime(2026, 12, 31, 10, tzinfo=UTC)),
        ("1:05 pm", time(13, 5)),
    ],
)
def test_times_as_people_write_them(value, expected):
    assert load([value]) == [expected]


@pytest.mark.parametrize("type", [None, "date"])
@pytest.mark.parametrize("value", ["03/04/2026", "03.04.2026", "3-4-2026", "31/12/26", "03-Apr-26"])
def test_day_month_and_century_are_never_guessed(value, type):
    assert "`date_format`" in refusal(value, type)


def test_another_value_of_the_column_settles_the_order():
    assert load(["03/04/2026", "31/12/2026"]) == [date(2026, 4, 3), date(2026, 12, 31)]
    assert load(["03/04/2026", "12/31/2026"]) == [date(2026, 3, 4), date(2026, 12, 31)]
    assert load(["04/04/2026"]) == [date(2026, 4, 4)]


def test_a_column_with_both_orders_settles_nothing():
    assert [row.line for row in load(["31/12/2026", "12/31/2026", "03/04/2026"])] == [2, 3, 4]


@pytest.mark.parametrize(
    ("format", "value", "expected"),
    [
        ("%m/%d/%Y", "03/04/2026", date(2026, 3, 4)),
        ("%d/%m/%Y", "3/4/2026 10:00", datetime(2026, 4, 3, 10)),
        ("%d/%m/%Y", "2026-04-03", date(2026, 4, 3)),
        ("%d-%b-%y", "03-Apr-69", date(1969, 4, 3)),
        ("%d.%m.20%y", "03.04.2026", date(2026, 4, 3)),
        ("%Y-%d-%m", "2026-03-04", date(2026, 4, 3)),
        ("%Y%m%d", "20260403", date(2026, 4, 3)),
        ("%Y%m%d", "2026111", 2026111),
        ("%Y%m%d%H%M%S", "20260403101112", datetime(2026, 4, 3, 10, 11, 12)),
        ("%B %Y", "April 2026", date(2026, 4, 1)),
        ("%Y年%m月%d日", "2026年4月3日", date(2026, 4, 3)),
        ("%d/%m/%y %I.%M %p", "03/04/26 01.05 PM", datetime(2026, 4, 3, 13, 5)),
        ("%Hh%M", "9h30", time(9, 30)),
        (["%d/%m/%Y", "%m-%d-%Y"], "03-04-2026", date(2026, 3, 4)),
    ],
)
def test_date_format_says_how_to_read(format, value, expected):
    assert load([value], date_format=format) == [expected]


def test_a_value_against_date_format_is_not_read_the_other_way():
    assert "is not a date" in refusal("12/31/2026", "date", date_format="%d/%m/%Y")


@pytest.mark.parametrize(
    "format", ["dd/MM/yyyy", "", "%d/%m", "%Y-%j", "%Y %m %b", "%Y-%m-%d %I:%M", "%Y-%m%"]
)
def test_an_unusable_date_format_is_a_fault_of_the_configuration(format):
    with pytest.raises(ValidationError, match="%H"):
        ReadOptions(date_format=format)


@pytest.mark.parametrize(
    "value",
    [
        "2026-02-29",
        "0000-00-00",
        "2026-04-00",
        "2026-04-03 10",
        "2026-04-03 24:00:00",
        "2026-04-03 23:59:60",
        "2026-04-03 13:00 PM",
        "2026-04-03 10:00+15:00",
        "2026-04-03 10:00 EST",
        "46115",
    ],
)
def test_an_impossible_date_is_a_bad_row(value):
    good, bad = load(["2024-02-29 10:00", value], "timestamp")
    assert good == datetime(2024, 2, 29, 10)
    assert "is not a date" in bad.reason


def test_a_date_column_reads_eight_digits():
    assert load(["20140501"], "date") == [date(2014, 5, 1)]
