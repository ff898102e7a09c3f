"""Every database stores each type exactly, and describes what it was asked to create."""

import random
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from shared.common.columns import INTEGER, TEXT, Column, ColumnType, Kind, parse_type
from shared.common.errors import RowsRefused
from shared.values.arrow_types import arrow_type
from tests.databases.tables import ID, create, describe, insert, read, rows
from tests.support.mssql import is_babelfish, skip_on_babelfish

VALUES = {
    "boolean": [True, False, True],
    "integer": [-(2**63), 2**63 - 1, 0],
    "decimal(19,2)": [Decimal("12345678901234567.89"), Decimal("-0.01"), Decimal(0)],
    "decimal(38,20)": [Decimal("1e-20"), Decimal("-123456789012345678.12345678901234567891"), Decimal(0)],
    "float": [0.1, -1.7976931348623157e308, 1 / 3],
    "text": ["é漢Ł😀", 'a\t"b",\r\n\\N\\.\n\\', ""],
    "text(5)": ["08123", "NULL", " a  "],
    "binary": [bytes(range(256)), b"", b"\\N"],
    "date": [date(1, 1, 1), date(9999, 12, 31), date(1969, 12, 31)],
    "time": [time(0), time(23, 59, 59, 999999), time(1, 2, 3, 400)],
    "timestamp": [datetime.min, datetime.max, datetime(1969, 12, 31, 23, 59, 59, 5)],
    "timestamptz": [datetime(year, 3, 4, 5, 6, 7, year % 2, UTC) for year in (1900, 2027, 9999)],
    "json": ['{"b": 1.10,  "a": "é"}', "1.0", "null"],
    "uuid": ["00000000-0000-0000-0000-000000000000", "0f8fad5b-d9cb-469f-a165-70867728950e", None],
}
TYPES = [
    *map(parse_type, [*VALUES, "decimal", "decimal(60,35)", "binary(16)", "text(9000)", "timestamp(0)"]),
    *map(parse_type, ["time(3)", "time(7)", "timestamp(7)", "timestamptz(9)"]),
    *(
        ColumnType(Kind.INTEGER, bits=bits, unsigned=sign)
        for bits in (8, 16, 32, 64)
        for sign in (False, True)
    ),
    ColumnType(Kind.UNKNOWN),
    ColumnType(Kind.FLOAT, bits=32),
    ColumnType(Kind.TEXT, length=10, length_unit="bytes", codec="cp1252"),
    ColumnType(Kind.TIMESTAMP, scale=3, tick="1/300 s"),
    ColumnType(Kind.TIMESTAMPTZ, scale=7, keeps_offset=True),
]


def with_offset_as_text(value):
    return f"{value:%Y-%m-%d %H:%M:%S.%f}0+00:00" if getattr(value, "tzinfo", None) else value


def columns_of(types):
    return [Column(f"c{place}", type) for place, type in enumerate(types)]


@pytest.mark.parametrize("count", [4, 3000], ids=["small", "bulk"])
@pytest.mark.parametrize("kinds", [list(VALUES), list(VALUES)[:-1]], ids=["all", "without uuid"])
def test_values_come_back_exactly(database, count, kinds):
    table = create(database, ID, *columns_of(map(parse_type, kinds)))
    written = [(row, *([*VALUES[kind], None][row % 4] for kind in kinds)) for row in range(count)]
    if table.columns[kinds.index("timestamptz") + 1].type.keeps_offset:
        written = [tuple(map(with_offset_as_text, row)) for row in written]
    assert insert(database, table, written) == count
    assert rows(database, table) == written


def test_a_created_column_is_described_as_storable_said(database):
    types = [type for type in TYPES if type.scale != 7] if is_babelfish(database) else TYPES
    stored = [database.storable(type) for type in types]
    assert [column.type for column in create(database, *columns_of(types)).columns] == stored
    assert [database.storable(type) for type in stored] == stored


@pytest.mark.parametrize("declared", ["text", "text(20)", "binary(32)", "binary", "uuid", "decimal(19,2)"])
def test_a_created_key_is_described_as_storable_said(database, declared):
    stored = database.storable(parse_type(declared), key=True)
    table = create(database, ID, Column("k", parse_type(declared)), key=("k", "id"))
    assert (table.key, table.columns[1].type, table.columns[1].nullable) == (("k", "id"), stored, False)
    assert database.storable(stored, key=True) == stored


def test_native_types_create_the_same_columns_again(database):
    first = create(database, *columns_of(TYPES))
    assert create(database, *first.columns, name="again").columns == first.columns


def test_a_query_without_rows_still_has_its_types(database):
    table = create(database, *columns_of(map(parse_type, VALUES)))
    with database.read(f"SELECT {', '.join(column.name for column in table.columns)} FROM t") as result:
        assert [(column.name, column.type.kind, arrow_type(column.type)) for column in result.columns] == [
            (column.name, column.type.kind, arrow_type(column.type)) for column in table.columns
        ]
        assert sum(batch.num_rows for batch in result.batches) == 0


def test_values_beyond_the_usual_types_lose_nothing(database):
    skip_on_babelfish(database, "keeps six digits of a second")
    huge = ColumnType(Kind.INTEGER, unsigned=True)
    table = create(database, *columns_of([parse_type("time(7)"), huge, parse_type("decimal(50,10)")]))
    digits = Decimal("9" * 40 + ".0000000001")
    given = [pa.array(["23:59:59.9999999"]), pa.array([2**64 - 1], pa.uint64()), pa.array([digits])]
    arrays = [array.cast(arrow_type(column.type)) for array, column in zip(given, table.columns, strict=True)]
    with database.transaction() as session:
        session.insert(table, [pa.record_batch(arrays, names=["c0", "c1", "c2"])])
    ((moment, whole, exact),) = rows(database, table)
    assert (moment, whole, Decimal(exact)) == ("23:59:59.9999999", 2**64 - 1, digits)


def test_decimals_of_every_scale_and_sign(database):
    generator = random.Random(2)
    table = create(database, ID, *columns_of(parse_type(f"decimal(38,{scale})") for scale in range(31)))
    numbers = [sign * generator.randrange(10**digits) for digits in range(39) for sign in (1, -1)]
    numbers += [10**digits for digits in range(38)]
    written = [(row, *(Decimal(f"{n}e-{scale}") for scale in range(31))) for row, n in enumerate(numbers)]
    insert(database, table, written)
    assert [(row, *map(Decimal, rest)) for row, *rest in rows(database, table)] == written


def test_decimals_sort_as_numbers(database):
    table = create(database, Column("n", parse_type("decimal(19,2)")))
    ordered = list(map(Decimal, ["-100", "-12.35", "-12.3", "-0.01", "0", "9", "10"]))
    ordered += [Decimal("12345678901234567.88"), Decimal("12345678901234567.89")]
    insert(database, table, [(number,) for number in reversed(ordered)])
    order = database.sort_expression("n", table.columns[0].type)
    assert read(database, f"SELECT n FROM t ORDER BY {order}") == [(number,) for number in ordered]


@pytest.mark.parametrize("declared", ["integer", "text", "text(100)"])
def test_five_hundred_columns(database, declared):
    table = create(database, ID, *columns_of([parse_type(declared)] * 499))
    written = [
        (row, *(place if declared == "integer" else f"v{place}" for place in range(499))) for row in range(30)
    ]
    insert(database, table, written)
    assert {column.type for column in table.columns[1:]} == {database.storable(parse_type(declared))}
    assert rows(database, table) == written


@pytest.mark.parametrize(
    ("old", "new", "before", "after", "added"),
    [
        ("text(3)", "text", "abc", "abc", "x" * 5000),
        ("integer", "decimal(30,2)", 7, Decimal(7), Decimal("12345678901234567890.12")),
        ("decimal(5,2)", "decimal(9,4)", Decimal("1.5"), Decimal("1.5"), Decimal("0.0001")),
        ("integer", "text", 8123, "8123", "08123"),
        ("date", "timestamp", date(2026, 1, 2), datetime(2026, 1, 2), datetime(2026, 1, 2, 3)),
        ("text", "date", None, None, date(2026, 1, 2)),
    ],
    ids=lambda value: str(value)[:14],
)
def test_widening_keeps_rows_and_takes_wider_ones(database, old, new, before, after, added):
    if (old, new) == ("text(3)", "text"):
        skip_on_babelfish(database, "refuses COLLATE in ALTER COLUMN")
    table = create(database, ID, Column("v", parse_type(old)), key=("id",))
    insert(database, table, [(1, before)])
    with database.transaction() as session:
        session.retype_column(table.name, Column("v", parse_type(new)), empty=before is None)
    table = describe(database)
    assert table.columns[1].type == database.storable(parse_type(new))
    insert(database, table, [(2, added)])
    assert rows(database, table) == [(1, after), (2, added)]


def test_more_scale_is_refused_where_a_stored_value_needs_the_room(database):
    skip_on_babelfish(database, "does not check values when it alters a decimal")
    table = create(database, Column("v", parse_type("decimal(5,2)")))
    insert(database, table, [(Decimal("-123.45"),)])
    with pytest.raises(RowsRefused), database.transaction() as session:
        session.retype_column(table.name, Column("v", parse_type("decimal(5,3)")), empty=False)
    assert describe(database) == table


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "mysql"])
def test_a_seventh_digit_keeps_old_instants_and_never_respells_a_key(kind, request):
    database, at, finer = request.getfixturevalue(kind), datetime(2026, 1, 2, tzinfo=UTC), "timestamptz(7)"
    table = create(database, *columns_of([parse_type("timestamptz")] * 2), key=("c0",))
    insert(database, table, [(at, at)])
    with database.transaction() as session:
        session.retype_column(table.name, Column("c1", parse_type(finer)), empty=False)
        with pytest.raises(RowsRefused, match="key"):
            session.retype_column(table.name, Column("c0", parse_type(finer)), empty=False)
    assert [(key, datetime.fromisoformat(text)) for key, text in rows(database, table)] == [(at, at)]


def test_an_added_column_is_null_in_old_rows(database):
    table = create(database, ID)
    insert(database, table, [(1,)])
    with database.transaction() as session:
        session.execute(database.add_column_sql(table.name, Column("note", TEXT)))
    assert [column.type for column in describe(database).columns] == [INTEGER, database.storable(TEXT)]
    assert rows(database, describe(database)) == [(1, None)]
