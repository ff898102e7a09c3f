from decimal import Decimal

import pyarrow as pa
import pytest

from shared.common.columns import INTEGER, TEXT, Column
from shared.common.errors import BadRow
from shared.config.reading import ReadOptions
from shared.formats.records import Records
from shared.values.convert import Target, convert, convert_plain
from tests.support.values import outcome, profiled, records, targets

OPTIONS = ReadOptions()


def test_good_rows_come_under_the_sinks_names_and_each_bad_row_once():
    batch = pa.record_batch({"a": ["1", "x", None, "4"], "b": ["1", "y", "3", "4"], "unused": ["?"] * 4})
    into = [
        Target(Column("B", INTEGER), "b", False),
        Target(Column("A", INTEGER, nullable=False), "a", False),
        Target(Column("C", TEXT), "c", False),
    ]
    converted = convert(Records(batch, lambda rows: [10 * row for row in rows]), into, None, OPTIONS)
    assert converted.batch.to_pylist() == [{"B": 1, "A": 1, "C": None}, {"B": 4, "A": 4, "C": None}]
    assert converted.kept.to_pylist() == [0, 3]
    assert [(bad.line, bad.column, bad.raw) for bad in converted.bad] == [(10, "B", "y"), (20, "A", None)]
    assert converted.bad[1] == BadRow("the value is empty, but the column needs a value", 20, "A")


def test_listing_stops_at_most_bad_but_no_bad_row_is_kept():
    converted = convert(records(["x"] * 50 + ["1"]), targets("integer"), None, OPTIONS, most_bad=2)
    assert [bad.line for bad in converted.bad] == [2, 3]
    assert converted.batch.to_pylist() == [{"v": 1}]


def test_a_long_value_is_cut_in_the_reason_but_not_in_the_raw_text():
    (bad,) = convert(records(["x" * 5000]), targets("integer"), None, OPTIONS).bad
    assert len(bad.reason) < 200
    assert bad.raw == "x" * 5000


def test_without_a_profile_spelling_is_plain():
    converted = convert(records(["1.500", "1,5"]), targets("decimal(9,3)"), None, ReadOptions(decimal=","))
    good, bad = outcome(converted)
    assert (good, bad.raw) == (Decimal("1.5"), "1,5")


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("1", "08123"),
        ("1", "5.0"),
        ("1.5", "1.50"),
        ("1.500", "2,5"),
        ("1.500", "9,265"),
        ("2,5", "1.5"),
        ("1", "1.000"),
        ("2026-04-03", "03/04/2026"),
        ("2026-04-03", "2026-04-03 00:00"),
        ("31/12/2026", "12/31/2026"),
        ("2026-04-03 10:00Z", "2026-04-03 10:00+02:00"),
    ],
)
def test_a_late_value_that_would_have_changed_the_profile_is_bad(first, later):
    found = profiled([first])
    converted = convert(records([first, later]), targets(found.types["v"], inferred=True), found, OPTIONS)
    assert [bad.raw for bad in converted.bad] == [later]


@pytest.mark.parametrize(
    ("type", "values"),
    [
        ("integer", ["0x1F"]),
        ("integer", ["007"]),
        ("integer", ["+5"]),
        ("integer", ["1e3"]),
        ("integer", ["5.0"]),
        ("integer", pa.array([Decimal("5.0")])),
        ("decimal(38,3)", ["nan"]),
        ("decimal(38,3)", ["1.500", "2.5"]),
        ("decimal(38,3)", ["1,500", "2,5"]),
        ("boolean", ["1"]),
        ("date", ["03/04/2026", "31/12/2026"]),
    ],
)
def test_the_fast_path_declines_what_needs_its_file(type, values):
    assert convert_plain(records(values).batch, targets(type, inferred=True), OPTIONS) is None


def test_the_fast_path_takes_what_is_self_evident_or_fixed_by_options():
    into = targets("decimal(38,3)", inferred=True)
    assert convert_plain(records(["45,38", "7"]).batch, into, OPTIONS)["v"].to_pylist() == [
        Decimal("45.38"),
        7,
    ]
    assert convert_plain(records(["1.500"]).batch, into, ReadOptions(decimal=","))["v"].to_pylist() == [1500]


@pytest.mark.parametrize("type", ["integer", "decimal", "float", "date", "timestamp(7)", "uuid", "text(1)"])
def test_an_empty_batch_converts(type):
    assert convert(records([]), targets(type), profiled([]), OPTIONS).batch.num_rows == 0
