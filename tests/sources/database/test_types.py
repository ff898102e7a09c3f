"""Each database's common types, copied into a new table in each database."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from tests.conftest import DATABASES
from tests.support.mssql import skip_on_babelfish

UUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
MOMENT = datetime(2026, 3, 4, 5, 6, 7, 123456)
# A type, a literal, and the value that must arrive.
EVERYWHERE = [
    ("smallint", "-32768", -32768),
    ("bigint", "9223372036854775807", 2**63 - 1),
    ("varchar(10)", "'08123 '", "08123 "),
    ("varchar(10)", "''", ""),
    ("date", "'0001-01-01'", date(1, 1, 1)),
]
EXACT = [
    ("decimal(19,2)", "12345678901234567.89", Decimal("12345678901234567.89")),
    ("decimal(38,20)", "-0.00000000000000000001", Decimal("-1e-20")),
    ("time(6)", "'23:59:59.999999'", time(23, 59, 59, 999999)),
    ("double precision", "0.30000000000000004e0", 0.1 + 0.2),
]
TYPES = {
    "sqlite": [
        ("boolean", "1", True),
        ("decimal(10,2)", "45.38", Decimal("45.38")),
        ("real", "0.30000000000000004", 0.1 + 0.2),
        ("text", "'é漢Ł😀'", "é漢Ł😀"),
        ("blob", "x'00ff'", b"\x00\xff"),
        ("datetime", f"'{MOMENT}'", MOMENT),
    ],
    "postgresql": [
        *EXACT,
        ("boolean", "true", True),
        ("real", "1234567.5", 1234567.5),
        ("numeric", "12345678901234567890.0123456789", Decimal("12345678901234567890.0123456789")),
        ("text", "E'é漢Ł😀\\t\\\\N\\n'", "é漢Ł😀\t\\N\n"),
        ("char(3)", "'a'", "a  "),
        ("bytea", "'\\x00ff'", b"\x00\xff"),
        ("timestamp", f"'{MOMENT}'", MOMENT),
        ("timestamptz", "'2026-03-04 10:36:07.123456+05:30'", MOMENT.replace(tzinfo=UTC)),
        ("uuid", f"'{UUID}'", UUID),
        ("jsonb", "'{\"a\": [1.10]}'", '{"a": [1.10]}'),
        ("int[]", "'{1,2}'", "{1,2}"),
        ("interval", "'1 day 2 hours'", "1 day 02:00:00"),
    ],
    "mysql": [
        *EXACT,
        ("bit(1)", "1", True),
        ("tinyint", "-128", -128),
        ("int unsigned", "4294967295", 2**32 - 1),
        ("bigint unsigned", "18446744073709551615", Decimal(2**64 - 1)),
        ("float", "1234567.5", 1234567.5),
        ("longtext", "'é漢Ł😀\\t\\\\N\\n'", "é漢Ł😀\t\\N\n"),
        ("varbinary(4)", "x'00ff'", b"\x00\xff"),
        ("datetime(6)", f"'{MOMENT}'", MOMENT),
        ("timestamp(6)", f"'{MOMENT}'", MOMENT.replace(tzinfo=UTC)),
        ("year", "2026", 2026),
        ("enum('a', 'b')", "'b'", "b"),
        ("json", "'{\"a\": [1.10]}'", '{"a": [1.10]}'),
    ],
    "mssql": [
        *EXACT,
        ("bit", "1", True),
        ("tinyint", "255", 255),
        ("real", "1234567.5", 1234567.5),
        ("money", "7082761.6900", Decimal("7082761.69")),
        ("nvarchar(max)", "N'é漢Ł😀'", "é漢Ł😀"),
        ("varbinary(4)", "0x00ff", b"\x00\xff"),
        ("datetime", "'2026-03-04T13:39:40.833'", datetime(2026, 3, 4, 13, 39, 40, 833000)),
        ("smalldatetime", "'2026-03-04T13:39:00'", datetime(2026, 3, 4, 13, 39)),
        ("datetime2(6)", f"'{MOMENT}'", MOMENT),
        ("datetimeoffset(6)", "'2026-03-04 10:36:07.123456+05:30'", MOMENT.replace(tzinfo=UTC)),
        ("uniqueidentifier", f"'{UUID}'", UUID),
    ],
}


def as_kind_of(expected, value):
    """Arrow carries as text what it has no exact type for."""
    parsers = {Decimal: Decimal, datetime: datetime.fromisoformat}
    return parsers.get(type(expected), str)(value) if isinstance(value, str) else value


@pytest.fixture(params=list(DATABASES))
def sink_url(request, tmp_path):
    return request.getfixturevalue(DATABASES[request.param])


def test_common_types_arrive_exactly(copying, database_url, sink_url):
    with copying(database_url, sink_url) as project:
        types, literals, expected = zip(*EVERYWHERE, *TYPES[project.dialect], strict=True)
        project.create(
            f"id int PRIMARY KEY, {', '.join(f'c{n} {type} NULL' for n, type in enumerate(types))}"
        )
        project.change(
            f"INSERT INTO src VALUES (1, {', '.join(literals)})", "INSERT INTO src (id) VALUES (2)"
        )
        if project.dialect == "mysql":
            with project.crm.transaction(read_only=True) as session:
                if "MariaDB" not in session.query("SELECT VERSION()")[0][0]:  # MySQL respells what it stores
                    expected = (*expected[:-1], '{"a": [1.1]}')
        project.copy(cursor="id")
        assert (project.copied(), project.copied(), project.table().key) == (2, 0, ("id",))
        (_, *values), (_, *nulls) = project.rows()
        assert tuple(map(as_kind_of, expected, values, strict=True)) == expected
        assert nulls == [None] * len(types)


@pytest.mark.parametrize("source", ["table", "query", "procedure"])
@pytest.mark.parametrize(
    ("type", "stamps"),
    [
        ("datetime", ["13:39:40.833", "13:39:40.837", "13:39:40.840"]),
        ("datetime2(7)", ["20:46:48.3386171", "20:46:48.3386172", "20:46:48.3386189"]),
        ("datetimeoffset(7)", ["20:46:48.3386171+05:30", "16:46:48.3386172+00:00", "10:00:00-08:00"]),
    ],
)
def test_sql_servers_fractions_of_a_second_load_once(copying, mssql_url, source, type, stamps):
    with copying(mssql_url) as project:
        if (source, type) == ("procedure", "datetimeoffset(7)"):
            skip_on_babelfish(project.crm, "takes no text for a datetimeoffset argument")
        project.create(f"id int, at {type}")
        project.procedure(type, "at > LAST")
        named = {"table": "src", "query": "SELECT id, at FROM src", "procedure": "delta"}[source]
        project.copy(cursor="at", lookback="0s", start_from="2026-01-01", **{source: named})
        for id, stamp in enumerate(stamps):
            project.insert((id, f"2026-01-05T{stamp}"))
            assert project.copied() == 1, stamp
        assert (project.copied(), project.ids()) == (0, [0, 1, 2])


def test_sqlites_spellings_of_a_time_are_compared_as_times(lite):
    lite.create("id int, at text")
    lite.copy(cursor="at", lookback="0s")
    stamps = [
        "05 20:46:48.3386171",
        "05T20:46:48.3386172",
        "05 21:00",
        "06T03:00:00+05:30",
        "05T22:00:00Z",
        "06",
    ]
    for id, stamp in enumerate(stamps):
        lite.insert((id, f"2026-01-{stamp}"))
        assert (lite.copied(), lite.copied()) == (1, 0), stamp
