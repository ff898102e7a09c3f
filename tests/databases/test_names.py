"""Names stay names, and only a bare `?` is a parameter."""

import pytest

from shared.common.columns import TEXT, Column, parse_type
from shared.common.errors import ConfigError
from shared.databases.names import parse_table_name
from shared.databases.tables import TableName
from tests.databases.tables import ID, NOTE, batch, create, describe, insert, read, rows
from tests.support.mssql import is_babelfish, skip_on_babelfish

HOSTILE = ['a"];DROP TABLE x--', "100% of %s", "why?", "back`tick", "it's", "a\\", "/* é */", "$$ #"]


@pytest.mark.parametrize("count", [1, 3000], ids=["small", "bulk"])
def test_hostile_names_stay_names(database, count):
    columns = [Column(name, parse_type("text(20)")) for name in HOSTILE]
    name = "t?%'`]" if is_babelfish(database) else "t?%'\"`]"  # its OBJECT_ID reads no escapes
    table = create(database, ID, *columns, name=name, key=("id",), indexes=[HOSTILE[:2]])
    written = [(number, *HOSTILE) for number in range(count)]
    insert(database, table, written)
    with database.transaction() as session:
        staged = session.stage(table.columns, [batch(table, written)])
        assert session.update_from(table, staged, ["id"], HOSTILE) == count
    assert rows(database, table) == written
    select = f"SELECT {database.quote_all(HOSTILE)} FROM {database.quote(table.name)} WHERE id = ?"
    assert read(database, select, [0]) == [tuple(HOSTILE)]


def test_marks_in_text_and_comments_are_not_parameters(database):
    insert(database, create(database, ID, NOTE), [(1, "why? 5%"), (2, "x")])
    select = "SELECT id /* ? */ FROM t -- isn't it?\n WHERE note = 'why? 5%'"
    with database.transaction() as session:
        assert session.query(select) == session.query(f"{select} AND id = ?", [1]) == [(1,)]
    assert read(database, f"{select} AND id = ?; -- the end?", [1]) == [(1,)]


def test_long_headers_get_distinct_names_that_fit(database):
    skip_on_babelfish(database, "shortens names to 63 bytes")
    headers = ["é" * 200 + "a", "é" * 200 + "b", "😀 ", "xmin"]
    names = [database.column_name(header) for header in headers]
    table = create(database, *(Column(name, TEXT) for name in names))
    assert [column.name for column in table.columns] == names
    assert database.column_name("Order Date") == "Order Date"


def test_indexes_of_long_names_do_not_collide(database):
    path = Column("path", parse_type("text(400)"))
    for ending in "ab":
        table = create(database, ID, path, name="n" * 59 + ending, indexes=[["id"], ["path", "id"]])
        with database.transaction() as session:
            for names in (["id"], ["id", "path"], ["id", "path"]):
                session.ensure_index(table.name, names)
    assert [name.name[-1] for name in database.table_names()] == ["a", "b"]


def test_a_table_is_found_in_any_letter_case(database):
    table = create(database, ID, name="DimCustomer")
    assert describe(database, "dimcustomer") == table
    assert table.name.name == ("dimcustomer" if is_babelfish(database) else "DimCustomer")
    assert describe(database, "absent") is None


def test_keys_and_paths_compare_exactly(database):
    table = create(database, Column("path", TEXT), NOTE, key=("path",))
    paths = ["a.csv", "A.csv", "ä.csv", "😀", "😁"]
    insert(database, table, [(path, path) for path in paths])
    with database.transaction() as session:
        for column in ("path", "note"):
            select = f"SELECT note FROM t WHERE {database.equals_exactly(column)}"
            assert [session.query(select, [path]) for path in [*paths, "a.csv "]] == [
                *([(path,)] for path in paths),
                [],
            ]


def test_first_rows(database):
    insert(database, create(database, ID), [(1,), (3,), (2,)])
    assert read(database, database.first_rows("SELECT id FROM t ORDER BY id DESC", 2)) == [(3,), (2,)]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("orders", TableName("orders")),
        (" dbo . order lines ", TableName("order lines", "dbo")),
        ("[my schema].[a.b]]c]", TableName("a.b]c", "my schema")),
        ('"a""b".`c`', TableName("c", 'a"b')),
    ],
)
def test_table_names_are_parsed(text, name):
    assert parse_table_name(text) == name


@pytest.mark.parametrize("text", ["", "a.b.c", "[open", "dbo."])
def test_a_malformed_table_name_is_refused(text):
    with pytest.raises(ConfigError, match="not a table's name"):
        parse_table_name(text)
