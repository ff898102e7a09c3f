from datetime import date, datetime
from decimal import Decimal
from itertools import permutations

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.common.columns import ColumnType, Kind, parse_type
from shared.common.errors import BadRow
from shared.config.reading import ReadOptions
from shared.values.convert import convert, convert_plain
from shared.values.profiles import profile
from tests.support.values import load, outcome, profiled, records, targets

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
OPTIONS = ReadOptions()
DECLARED = "integer decimal(38,3) decimal float boolean date time timestamp timestamptz(7) text(4) uuid"
TYPES = [parse_type(name) for name in DECLARED.split()]
SAMPLES = (
    "1|-2|007|+5|1e3|1.5e-3|1.5|1.50|1.500|2,5|9,265|1.234,5|1,234.5|1 234|192.168.100.200"
    "| |x|nan|true|2026-04-03|2026-04-03 00:00|2026-04-03T10:00:00.1234567|2026-04-03T10:00:00Z|2026-02-30"
    "|2026-04-03T10:00:00+05:30|03/04/2026|31/12/2026|12/31/2026|31/12/26|3 Apr 2026|10:00:00|9:30"
    "|9223372036854775808"
)
values = st.none() | st.sampled_from(SAMPLES.split("|")) | st.text("0129.,-+e: /", min_size=1, max_size=8)
columns = st.lists(values, min_size=1, max_size=5)


@seeded
@given(
    st.lists(st.integers(-(10**20), 10**20) | st.integers(-(10**6), 10**6), min_size=1, max_size=5),
    st.integers(0, 4),
    st.sampled_from([".", ".,", ".'", ". ", ",", ",.", ", ", ",\u00a0"]),
)
def test_numbers_in_any_spelling_read_back_exactly_or_name_the_option(units, scale, marks):
    numbers = [Decimal(unit).scaleb(-scale) for unit in units]
    written = [f"{number:,f}".translate({ord("."): marks[0], ord(","): marks[1:]}) for number in numbers]
    assert load(written, "decimal(30,4)", decimal=marks[0]) == numbers
    for row, number in zip(load(written, "decimal(30,4)", delimiter=";"), numbers, strict=True):
        assert row == number or "`decimal`" in row.reason


@seeded
@given(
    st.lists(st.datetimes(datetime(1000, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]),
    st.sampled_from(["", " %H:%M", "T%H:%M:%S.%f", " %I:%M:%S %p"]),
)
def test_dates_in_any_spelling_read_back_exactly_or_name_the_option(moments, day, clock):
    written = [moment.strftime(day + clock) for moment in moments]
    expected = [datetime.strptime(text, day + clock) for text in written]
    expected = expected if clock else [moment.date() for moment in expected]
    assert load(written, date_format=day + clock) == expected
    rows = load(written)
    assert all(isinstance(row, date) for row in rows) or all(moment.day <= 12 for moment in moments)
    for row, moment in zip(rows, expected, strict=True):
        assert row == moment or "`date_format`" in row.reason


@seeded
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4), st.booleans())
def test_any_float_read_from_its_text_is_the_same_float(floats, shortest):
    written = [repr(number) if shortest else f"{number:.16E}" for number in floats]
    assert load(written, "float", decimal=".") == floats
    assert [float(row) for row in load(written, origin="plain")] == floats


@seeded
@given(columns, columns, st.sampled_from(TYPES), st.booleans(), st.sampled_from(",;"))
def test_the_fast_path_agrees_whatever_else_the_file_holds(part, rest, type, inferred, delimiter):
    into, found = targets(type, inferred), profiled(part + rest, delimiter)
    for value in part:
        rows = records([value], delimiter)
        if (plain := convert_plain(rows.batch, into, OPTIONS)) is not None:
            assert repr(plain["v"].to_pylist()) == repr(outcome(convert(rows, into, found, OPTIONS)))
            assert not inferred or profiled([value]).widened("v", type) == type


@seeded
@given(columns, st.sampled_from([*TYPES, ColumnType(Kind.UNKNOWN)]))
def test_cuts_between_batches_do_not_matter(column, type):
    array = pa.array(column, pa.string())
    parts = [records(array.slice(row, 1)) for row in range(len(column))]
    whole, cut = profiled(column), profile(parts, OPTIONS)
    assert (whole.types, whole.spelling("v")) == (cut.types, cut.spelling("v"))
    assert whole.widened("v", type) == cut.widened("v", type)
    into = targets(whole.widened("v", type), inferred=True)
    together = outcome(convert(records(column), into, whole, OPTIONS))
    apart = [outcome(convert(part, into, cut, OPTIONS))[0] for part in parts]
    for one, other in zip(together, apart, strict=True):
        assert one.reason == other.reason if isinstance(one, BadRow) else one == other or str(one) == "nan"


@seeded
@given(columns)
def test_a_new_column_refuses_only_what_is_ambiguous(column):
    for row in load(column):
        assert not isinstance(row, BadRow) or "`decimal`" in row.reason or "`date_format`" in row.reason


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize(
    ("type", "samples"),
    [
        ("decimal", "1 1.5 2,5 1.500 9,265 1.234.567 +2,5"),
        ("date", "2026-04-03 03/04/2026 31/12/2026 12/31/2026"),
    ],
)
def test_a_profile_of_the_first_batch_never_misreads_the_rest(type, samples, delimiter):
    for column in permutations(samples.split(), 3):
        rows, into = records(column, delimiter), targets(type)
        guessed = convert(rows, into, profiled(column[:1], delimiter), OPTIONS)
        assert guessed.bad or outcome(guessed) == load(column, type, delimiter=delimiter)
