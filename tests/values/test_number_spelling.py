from decimal import Decimal

import pyarrow as pa
import pytest
from pydantic import ValidationError

from shared.common.errors import BadRow
from shared.config.reading import ReadOptions
from shared.formats.records import Records
from shared.values.convert import convert
from shared.values.profiles import profile
from tests.support.values import load, profiled, refusal, targets


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["45,38"], ["45.38"]),
        (["0,265", "1,500"], ["0.265", "1.5"]),
        (["1.234,5", "1.500"], ["1234.5", "1500"]),
        (["1,234.5", "9,265"], ["1234.5", "9265"]),
        (["1,234,567", "9,265"], ["1234567", "9265"]),
        (["200.000.000"], ["200000000"]),
        (["1234,567"], ["1234.567"]),
        (["1 234,5", "12\u00a0345", "1\u202f000\u202f000"], ["1234.5", "12345", "1000000"]),
        (["1'234.50", "1’000"], ["1234.5", "1000"]),
        (["12,34,567.5"], ["1234567.5"]),
        (["12,50-", "(3,25)", "−1,5"], ["-12.5", "-3.25", "-1.5"]),
        (["1,5E+03"], ["1500"]),
    ],
)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_numbers_with_one_reading_need_no_option(values, expected, delimiter):
    assert load(values, delimiter=delimiter) == [Decimal(number) for number in expected]


@pytest.mark.parametrize("type", [None, "integer", "decimal(10,3)", "float"])
def test_a_lone_9_265_is_never_guessed(type):
    reason = """'9,265' has either a decimal mark or a thousands separator; set `decimal` to "." or ",\""""
    assert load(["9037", "9,265"], type) == [9037, BadRow(reason, 3, "v", "9,265")]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"decimal": "."}, "9265"),
        ({"thousands": ","}, "9265"),
        ({"decimal": ","}, "9.265"),
        ({"thousands": ""}, "9.265"),
    ],
)
def test_an_option_settles_it(options, expected):
    assert load(["9,265"], **options) == [Decimal(expected)]


def test_three_digits_after_a_point_are_decimals_unless_the_file_hints_otherwise():
    assert load(["1.500"]) == [Decimal("1.5")]
    assert "`decimal`" in refusal("1.500", delimiter=";")
    batch = pa.record_batch({"price": ["2,5"], "v": ["1.500"]})
    rows, options = Records(batch, list), ReadOptions()
    (bad,) = convert(rows, targets("decimal"), profile([rows], options), options).bad
    assert "`decimal`" in bad.reason


def test_a_signed_or_padded_amount_settles_the_mark_too():
    assert load(["+2,5", "+1.500"], "decimal") == [Decimal("2.5"), 1500]


def test_a_column_with_both_marks_settles_nothing():
    *clear, doubtful = load(["1.5", "2,5", "1.500"], "decimal(10,3)")
    assert clear == [Decimal("1.5"), Decimal("2.5")]
    assert "`decimal`" in doubtful.reason


@pytest.mark.parametrize(
    "value",
    [
        "0x1F",
        "1,23,4",
        "1.2.3",
        "12 34",
        "1,234 567",
        "--1",
        "(1",
        "-1-",
        "1e",
        ".",
        "-",
        "1_000",
        "1\n2",
        "nan",
    ],
)
def test_a_malformed_number_is_a_bad_row(value):
    assert "is not a number" in refusal(value, "decimal(20,5)")


def test_an_explicit_mark_rules_out_the_other():
    assert "with ',' as its decimal mark" in refusal("1.5", "decimal(10,2)", decimal=",")


def test_thousands_makes_numbers_of_what_looks_like_a_phone_number():
    assert load(["612 345 678"], thousands=" ") == [612345678]


@pytest.mark.parametrize(
    ("value", "number"), [("08123", 8123), ("+5", 5), ("1e3", 1000), ("5-", -5), ("5.", 5)]
)
def test_a_code_fits_only_an_integer_that_the_user_chose(value, number):
    assert load([value], "integer") == [number]
    assert "`columns`" in refusal(value, "integer", inferred=True)


def test_the_two_marks_must_differ():
    with pytest.raises(ValidationError, match="must differ"):
        profiled([], decimal=",", thousands=",")
