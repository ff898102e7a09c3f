from functools import reduce
from itertools import permutations

import pyarrow as pa
import pytest

from shared.common.columns import ColumnType, Kind, parse_type
from shared.values.profiles import widen
from tests.support.values import profiled


@pytest.mark.parametrize(
    ("current", "values", "expected"),
    [
        ("integer", ["1.25"], "decimal(38,2)"),
        ("integer", ["9223372036854775808"], "decimal(38,0)"),
        ("integer", ["1", "08123"], "text"),
        ("integer", ["1", "oops"], "integer"),
        ("integer", ["1.5", "oops", "1.0e300"], "decimal(38,1)"),
        ("integer", ["+44", "1e5", "007x", "9,265", "2026-04-03"], "integer"),
        ("integer", pa.array([1.0, float("nan")]), "integer"),
        ("integer", pa.array([1.5]), "decimal(38,1)"),
        ("decimal(38,2)", ["1.2345"], "decimal(38,4)"),
        ("decimal(38,2)", ["1", "08123"], "decimal(38,2)"),
        ("decimal(38,2)", ["5.551115123125783e-17"], "decimal(50,32)"),
        ("decimal(5,2)", ["oops"], "decimal(5,2)"),
        ("date", ["2026-04-03 10:00", "soon"], "timestamp"),
        ("date", ["2026-04-03 10:00Z"], "date"),
        ("timestamp", ["2026-04-03"], "timestamp"),
        ("timestamp", ["2026-04-03 10:00:00.1234567"], "timestamp(7)"),
        ("time", ["10:00:00.123456789"], "time(9)"),
        ("boolean", ["1"], "boolean"),
        ("text(3)", ["abc"], "text(3)"),
        ("text(3)", ["abcd"], "text"),
        ("text", ["1"], "text"),
    ],
)
def test_an_established_column_widens_only_for_values_of_its_own_kind(current, values, expected):
    assert profiled(values).widened("v", parse_type(current)) == parse_type(expected)


def test_an_offset_is_kept_once_one_appears():
    utc = profiled(["2026-04-03 10:00Z"]).types["v"]
    assert utc == ColumnType(Kind.TIMESTAMPTZ)
    assert profiled(["2026-04-03 10:00+05:30"]).widened("v", utc) == ColumnType(utc.kind, keeps_offset=True)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([["1"], ["1.5"], ["2.2500"], ["9223372036854775807"], [None]], "decimal(38,4)"),
        ([["1"], ["08123"], [None]], "text"),
        ([["2026-04-03"], ["2026-04-03 00:00"], ["2026-04-03 00:00:00.0000001"]], "timestamp(7)"),
    ],
)
def test_the_order_of_the_files_does_not_change_the_type(files, expected):
    for order in permutations([profiled(values) for values in files]):
        type = reduce(lambda type, found: found.widened("v", type), order, ColumnType(Kind.UNKNOWN))
        assert type == parse_type(expected)


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (ColumnType(Kind.INTEGER, bits=16), parse_type("integer"), "integer"),
        (ColumnType(Kind.INTEGER, unsigned=True), parse_type("integer"), "decimal(20,0)"),
        (parse_type("integer"), parse_type("decimal(10,2)"), "decimal(21,2)"),
        (parse_type("decimal(10,2)"), parse_type("decimal(6,4)"), "decimal(12,4)"),
        (parse_type("decimal(50,2)"), parse_type("decimal(6,4)"), "decimal(52,4)"),
        (parse_type("decimal(10,2)"), parse_type("decimal"), "decimal"),
        (ColumnType(Kind.FLOAT, bits=32), parse_type("float"), "float"),
        (parse_type("text(5)"), parse_type("text(9)"), "text(9)"),
        (parse_type("text(5)"), parse_type("text"), "text"),
        (parse_type("date"), parse_type("timestamp(3)"), "timestamp(3)"),
    ],
)
def test_two_types_of_a_typed_source_meet_in_one_that_holds_both(one, other, expected):
    assert widen(one, other) == widen(other, one) == parse_type(expected)
