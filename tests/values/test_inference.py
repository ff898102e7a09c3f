from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

from shared.common.columns import ColumnType, Kind
from shared.config.reading import ReadOptions
from shared.values.profiles import profile
from tests.support.values import load, profiled, records


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([None, None], "unknown"),
        (["1", " -2 ", None, "0", " "], "integer"),
        (["9223372036854775807", "-9223372036854775808"], "integer"),
        (["-9223372036854775809"], "decimal(38,0)"),
        (["1", "2.50", ".5"], "decimal(38,2)"),
        (["2.9999999999999999E-2", "0.12"], "decimal(38,18)"),
        (["1e-05", "1.5e+3"], "decimal(38,5)"),
        (["1.5e300"], "float"),
        (["5.551115123125783e-17", "1234.5"], "float"),
        (["true", "FALSE"], "boolean"),
        (["0", "1"], "integer"),
        (["20140501"], "integer"),
        (["2026-04-03"], "date"),
        (["2026-04-03", "2026-04-03 10:00"], "timestamp"),
        (["2026-04-03 23:59:59.9999999"], "timestamp(7)"),
        (["2026-04-03 23:59:59.1230000"], "timestamp"),
        (["2026-04-03T10:00:00Z"], "timestamptz"),
        (["23:59:59.9999999", "00:00"], "time(7)"),
    ],
)
def test_a_new_column_gets_the_type_that_loses_nothing(values, expected):
    assert str(profiled(values).types["v"]) == expected


@pytest.mark.parametrize(
    "values",
    [
        ["12345", "08123"],
        ["00.11", "1.5"],
        ["+442079460958"],
        ["245-555-0173"],
        ["612 345 678", "699 111 222"],
        ["1.2.3", "1.10"],
        ["2026.1.2"],
        ["1e5", "12E3"],
        ["12E-3"],
        ["198.51.100.2"],
        ["192.168.100.200", "10.100.200.255"],
        ["9223372036854775808"],
        ["123456789012345678901234567890"],
        ["0." + "1" * 50],
        ["0x1F"],
        ["1.", "2."],
        ["1", "NaN"],
        ["١٢٣"],
        ["1.5", "2,5"],
        ["$5", "5%"],
        ["yes", "no"],
        ["3:16"],
        ["25:00:00"],
        ["03:04:05+05:30"],
        ["2026-02-30"],
        ["0000-01-01"],
        ["12 Main 2026"],
        ["2026-04-03 10:00", "2026-04-03 10:00Z"],
        ["NA", "null", "None", " padded "],
        ["  "],
    ],
)
def test_what_only_resembles_a_value_stays_as_written(values):
    assert load(values) == values


def test_a_leading_zero_in_a_late_batch_makes_the_column_text():
    found = profile([records(["12345"] * 1000), records(["08123"])], ReadOptions())
    assert found.types == {"v": ColumnType(Kind.TEXT)}


def test_long_decimals_are_exact():
    assert load(["12345678901234567.89", "-0.01"]) == [Decimal("12345678901234567.89"), Decimal("-0.01")]


def test_only_null_values_turns_text_to_null():
    assert load(["NA", "na", " NA"], null_values="NA") == [None, "na", " NA"]
    assert load(["NA", "5"], null_values="NA") == [None, 5]


def test_many_shapes_are_judged_as_few_are():
    words = ["x" * size for size in range(1, 200)]
    rows = load([*words, "1,5", "1 234,25"], "decimal(10,2)")
    assert [row.raw for row in rows[:-2]] == words
    assert rows[-2:] == [Decimal("1.5"), Decimal("1234.25")]


@pytest.mark.parametrize(
    ("origin", "values", "expected"),
    [
        ("literal", ["1"], "text"),
        ("literal", ["2026-04-03"], "text"),
        ("string", ["1"], "text"),
        ("string", ["true"], "text"),
        ("string", ["2026-04-03"], "date"),
        ("json", ["[1]"], "json"),
        ("plain", ["1e5"], "integer"),
        ("plain", ["1.500"], "decimal(38,3)"),
        ("plain", ["123456789012345678901234567890"], "decimal(38,0)"),
        ("plain", ["1.5", "NaN"], "float"),
        ("plain", ["1,5"], "text"),
    ],
)
def test_what_the_format_says_of_its_text_is_believed(origin, values, expected):
    assert str(profiled(values, ";", origin, decimal=",").types["v"]) == expected


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.nulls(1), "unknown"),
        (pa.array([1], pa.int8()), "integer"),
        (pa.array([1], pa.uint64()), "decimal(20,0)"),
        (pa.array([Decimal("1.50")], pa.decimal128(10, 2)), "decimal(10,2)"),
        (pa.array([1.5]), "float"),
        (pa.array([1000], pa.timestamp("ns")), "timestamp"),
        (pa.array([100], pa.timestamp("ns", "Asia/Tokyo")), "timestamptz(7)"),
        (pa.array([1], pa.time64("ns")), "time(9)"),
        (pa.array([1], pa.duration("ms")), "decimal(38,3)"),
        (pa.array([UUID(int=1).bytes], pa.uuid()), "uuid"),
        (pa.array([b"a"], pa.binary(1)), "binary"),
    ],
)
def test_a_typed_source_keeps_its_kind(array, expected):
    assert str(profiled(array).types["v"]) == expected
