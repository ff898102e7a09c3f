from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import partial
from uuid import UUID

import pyarrow as pa
import pytest

from shared.common.columns import ColumnType, Kind
from tests.support.values import load, refusal

Text, Timestamp = partial(ColumnType, Kind.TEXT), partial(ColumnType, Kind.TIMESTAMP)
TINYINT = ColumnType(Kind.INTEGER, bits=8, unsigned=True)
UNSIGNED = ColumnType(Kind.INTEGER, unsigned=True)
MONEY = ColumnType(Kind.DECIMAL, 19, 4, bounds=("-922337203685477.5808", "922337203685477.5807"))
REAL = ColumnType(Kind.FLOAT, bits=32, holds_nan=False)
DATETIME = Timestamp(scale=3, tick="1/300 s", bounds=("1753-01-01", "9999-12-31 23:59:59.997"))
OFFSET = ColumnType(Kind.TIMESTAMPTZ, scale=7, keeps_offset=True)
NVARCHAR = Text(length=5, length_unit="utf-16")
ID = "0a1b2c3d-0000-4000-8000-00000000000f"


@pytest.mark.parametrize(
    ("type", "value", "expected"),
    [
        (TINYINT, "255", 255),
        (TINYINT, "5.00", 5),
        (UNSIGNED, "18446744073709551615", 2**64 - 1),
        ("integer", "-9223372036854775808", -(2**63)),
        ("decimal(10,2)", "1.500", Decimal("1.5")),
        ("decimal(10,2)", "1." + "0" * 60, 1),
        ("decimal(2,2)", "0.0e9", 0),
        ("decimal(38,2)", "1e35", 10**35),
        ("decimal(76,2)", "1e70", 10**70),
        ("decimal", "1.25e-3", Decimal("0.00125")),
        ("decimal", "1" * 60, int("1" * 60)),
        ("decimal", "1e80", "1" + "0" * 80),
        (MONEY, "7082761.6900", Decimal("7082761.69")),
        (MONEY, ".0000", 0),
        ("float", "2.9999999999999999E-2", 0.03),
        ("float", "5.960464477539063e-08", 2**-24),
        ("float", "5.684341886080802E-14", 2**-44),
        ("float", "-Infinity", float("-inf")),
        (REAL, "0.30000001", 0.30000001192092896),
        ("boolean", "0", False),
        ("boolean", " Yes ", True),
        (NVARCHAR, "é漢Ł😀", "é漢Ł😀"),
        (Text(length=4, length_unit="bytes", codec="cp1252"), "café", "café"),
        (DATETIME, "2026-04-03 13:39:40.833", datetime(2026, 4, 3, 13, 39, 40, 833000)),
        (DATETIME, "1753-01-01 00:00:00.007", datetime(1753, 1, 1, 0, 0, 0, 7000)),
        ("date", "2014-05-01 00:00:00.000", date(2014, 5, 1)),
        ("date", "0001-01-01", date(1, 1, 1)),
        ("timestamp", "2026-04-03", datetime(2026, 4, 3)),
        ("timestamp(7)", "9999-12-31T23:59:59.9999999", "9999-12-31 23:59:59.9999999"),
        ("timestamp(9)", "0001-01-01", "0001-01-01 00:00:00.000000000"),
        ("time(7)", "23:59:59.9999999", "23:59:59.9999999"),
        ("time(0)", "9:30", time(9, 30)),
        (OFFSET, "2026-01-02T03:04:05+05:30", "2026-01-02 03:04:05.0000000+05:30"),
        (OFFSET, "2026-01-02 03:04:05 -0030", "2026-01-02 03:04:05.0000000-00:30"),
        ("timestamptz(7)", "2026-01-02T03:04:05+05:30", "2026-01-01 21:34:05.0000000+00:00"),
        ("timestamptz", "2026-01-02T03:04:05+05:30", datetime(2026, 1, 1, 21, 34, 5, tzinfo=UTC)),
        ("uuid", "{" + ID.upper() + "}", ID),
        ("json", '{"a": 1e400}', '{"a": 1e400}'),
        ("binary(2)", "0x1F8B", b"\x1f\x8b"),
    ],
)
def test_a_value_that_fits_arrives_exactly(type, value, expected):
    assert load([None, value], type) == [None, expected]


@pytest.mark.parametrize(
    ("type", "value", "cause"),
    [
        (TINYINT, "256", "0 to 255"),
        (TINYINT, "-1", "0 to 255"),
        (UNSIGNED, "18446744073709551616", "range"),
        ("integer", "9223372036854775808", "range"),
        ("integer", "1.5", "whole number"),
        ("decimal(10,2)", "123.456", "rounded"),
        ("decimal(10,2)", "123456789", "too large"),
        ("decimal(10,2)", str(2**128 + 1), "too large"),
        ("decimal(10,2)", "0." + "0" * 60 + "1", "rounded"),
        (MONEY, "922337203685477.5808", "range"),
        ("float", "9007199254740993", "more digits"),
        ("float", "12345678901234567.89", "more digits"),
        ("float", "1e999", "more digits"),
        ("float", "1e-999", "more digits"),
        (REAL, "1234567.89", "more digits"),
        (REAL, "1e39", "more digits"),
        (REAL, "NaN", "finite"),
        ("boolean", "2", "none of"),
        ("text(10)", "12345678901", "10 characters"),
        ("text(2)", "ab ", "2 characters"),
        (NVARCHAR, "😀😀😀", "5 characters"),
        (Text(length=4, length_unit="bytes"), "café", "4 bytes"),
        (Text(codec="cp1252"), "Ł", "cp1252"),
        (Text(holds_nul=False), "a\0", "NUL"),
        (DATETIME, "2026-04-03 13:39:40.831", "rounded"),
        (DATETIME, "1900-04-03 13:39:40.831", "rounded"),
        (DATETIME, "1752-12-31", "range"),
        (Timestamp(scale=0, tick="minute"), "2026-04-03 10:00:30", "minute"),
        ("timestamp", "2026-04-03 23:59:59.9999999", "6 digits"),
        ("timestamp(7)", "2026-04-03 23:59:59.99999999", "7 digits"),
        ("time(0)", "10:00:00.5", "0 digits"),
        ("time", "03:04:05+05:30", "zone"),
        ("date", "2026-04-03 00:00:01", "time of day"),
        ("timestamp", "2026-04-03 10:00:00Z", "`assume_timezone`"),
        ("timestamptz", "2026-04-03 10:00:00", "`assume_timezone`"),
        (OFFSET, "0001-01-01 00:00+01:00", "range"),
        ("uuid", ID[:-1], "UUID"),
        ("json", "{'a': 1}", "JSON"),
        (ColumnType(Kind.JSON, holds_nul=False), r'"\u0000"', "NUL"),
        ("binary", "hello", "0x"),
        ("binary(1)", "0x1F8B", "1 bytes"),
    ],
)
def test_a_value_that_would_change_is_a_bad_row(type, value, cause):
    assert cause in refusal(value, type)


@pytest.mark.parametrize(
    ("value", "type", "expected"),
    [
        ("2026-01-15 12:00", "timestamptz", datetime(2026, 1, 15, 11, tzinfo=UTC)),
        ("2050-07-15 12:00", OFFSET, "2050-07-15 12:00:00.0000000+02:00"),
        ("2026-03-29 03:00", "timestamptz", datetime(2026, 3, 29, 1, tzinfo=UTC)),
        ("2026-07-15 12:00Z", "timestamp", datetime(2026, 7, 15, 14)),
        ("2026-07-15 12:00", "timestamp", datetime(2026, 7, 15, 12)),
    ],
)
def test_assume_timezone_bridges_times_with_and_without_a_zone(value, type, expected):
    assert load([value], type, assume_timezone="W. Europe Standard Time") == [expected]


@pytest.mark.parametrize("value", ["2026-03-29 02:30", "2026-10-25 02:30"])
def test_a_local_time_that_the_clocks_skipped_or_repeated_is_a_bad_row(value):
    assert "clocks changed" in refusal(value, "timestamptz", assume_timezone="Europe/Berlin")


@pytest.mark.parametrize(
    ("array", "type", "expected"),
    [
        (pa.array([2**64 - 1], pa.uint64()), None, 2**64 - 1),
        (pa.array([5], pa.uint64()), TINYINT, 5),
        (pa.array([5.0]), "integer", 5),
        (pa.array([0.1]), "decimal(10,2)", Decimal("0.1")),
        (pa.array([0.1], pa.float32()), "decimal(10,2)", Decimal("0.1")),
        (pa.array([0.5]), REAL, 0.5),
        (pa.array([Decimal("1.50")], pa.decimal32(5, 2)), "decimal(3,1)", Decimal("1.5")),
        (pa.array([Decimal("1E-8")], pa.decimal128(20, 10)), "text", "0.0000000100"),
        (pa.array([Decimal("0")], pa.decimal128(20, 10)), "decimal", 0),
        (pa.array([True]), "integer", 1),
        (pa.array([1]), "boolean", True),
        (pa.array([-1], pa.timestamp("ns")), None, "1969-12-31 23:59:59.999999999"),
        (pa.array([0], pa.timestamp("s", "Asia/Tokyo")), None, datetime(1970, 1, 1, tzinfo=UTC)),
        (pa.array([0], pa.timestamp("s", "Asia/Tokyo")), "text", "1970-01-01 00:00:00+00:00"),
        (pa.array([date(2026, 4, 3)], pa.date64()), None, date(2026, 4, 3)),
        (pa.array([date(2026, 4, 3)]), "timestamp", datetime(2026, 4, 3)),
        (pa.array([61], pa.time32("s")), None, time(0, 1, 1)),
        (pa.array([-1500], pa.duration("ms")), None, Decimal("-1.5")),
        (pa.array([61], pa.duration("s")), "time", time(0, 1, 1)),
        (pa.array([bytes(16), UUID(ID).bytes], pa.uuid()).slice(1), None, ID),
        (pa.array(["é".encode()]), "text", "é"),
        (pa.array(["7"], pa.large_string()).dictionary_encode(), "integer", 7),
    ],
)
def test_a_typed_value_that_fits_arrives_exactly(array, type, expected):
    assert load(array, type) == [expected]


@pytest.mark.parametrize(
    ("array", "type", "cause"),
    [
        (pa.array([2**63], pa.uint64()), "integer", "range"),
        (pa.array([-1], pa.int8()), UNSIGNED, "range"),
        (pa.array([0.1 + 0.2]), "decimal(10,2)", "rounded"),
        (pa.array([0.1 + 0.2]), REAL, "more digits"),
        (pa.array([float("nan")]), "integer", "not a number"),
        (pa.array([2**53 + 1]), "float", "more digits"),
        (pa.array([Decimal("1.005")]), "decimal(10,2)", "rounded"),
        (pa.array([1], pa.timestamp("ns")), "timestamp", "6 digits"),
        (pa.array([2**62], pa.timestamp("s")), "timestamp", "range"),
        (pa.array([2**31 - 1], pa.date32()), "date", "range"),
        (pa.array([0], pa.timestamp("us", "UTC")), "timestamp", "`assume_timezone`"),
        (pa.array([86_400], pa.duration("s")), "time", "time of day"),
        (pa.array([b"\xff"]), "text", "UTF-8"),
    ],
)
def test_a_typed_value_that_would_change_is_a_bad_row(array, type, cause):
    assert cause in refusal(array, type)


def test_bounds_past_the_sources_own_type_refuse_every_value():
    year = ColumnType(Kind.INTEGER, bits=16, bounds=("1901", "2155"))
    assert "1901 to 2155" in refusal(pa.array([5], pa.int8()), year)
    assert load(["2026"], year) == [2026]
