"""Each kind of pipeline is loaded, found to be right, damaged in each way, and found to be wrong."""

import io
import random
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

from shared.operations.verify import verify
from tests.support.copying import Copying
from tests.support.site import Site

DAMAGE = ("added", "removed", "doubled", "altered")
COLUMNS = "id int, at STAMP, name varchar(20)"
DATED = "SELECT * FROM src WHERE at >= {window_start} AND at < {window_end}"
SOURCES = {
    "cursor": {"cursor": "at"},
    "id": {"cursor": "id", "max_rows": 5},
    "query": {"query": "SELECT * FROM src", "cursor": "at"},
    "dated": {"query": DATED, "start_from": "2024-01-01", "window": "400d"},
    "procedure": {"procedure": "delta", "cursor": "id", "start_from": 0},
    "whole": {},
}
ROWS = [(id, f"2024-01-{id:02} 12:00:00", f"secret{id}") for id in range(1, 13)]
SEED = 13


def assert_right(project):
    audit = verify(project.workspace, "orders", deep=True)
    assert (audit.discrepancies, audit.unchecked, audit.verdict) == ([], [], "no difference")


def assert_noticed(project, damage):
    audit = verify(project.workspace, "orders", deep=True)
    assert not audit.ok and audit.verdict != "no difference", damage
    assert all(each.kind != "failed" for each in audit.discrepancies), audit
    assert "secret" not in str(audit)


@contextmanager
def damaged_table(project, damage, id):
    names = [column.name for column in project.table().columns]
    copy = ", ".join("id + 100" if name == "id" else name for name in names)
    project.sql(
        "CREATE TABLE kept AS SELECT * FROM orders",
        # Without its key, so that a row can be doubled.
        *["ALTER TABLE orders RENAME TO keyed", "CREATE TABLE orders (id int, at timestamp, name text)"]
        * (is_swapped := damage == "doubled" and bool(project.table().key)),
        *["ALTER TABLE orders ADD _lakeload_file bigint"] * (is_swapped and "_lakeload_file" in names),
        *["INSERT INTO orders SELECT * FROM kept"] * is_swapped,
        {
            "added": f"INSERT INTO orders SELECT {copy} FROM orders WHERE id = {id}",
            "removed": f"DELETE FROM orders WHERE id = {id}",
            "doubled": f"INSERT INTO orders SELECT * FROM orders WHERE id = {id}",
            "altered": f"UPDATE orders SET name = 'secret' WHERE id = {id}",
        }[damage],
    )
    yield
    if is_swapped:
        project.sql("DROP TABLE orders", "ALTER TABLE keyed RENAME TO orders")
    project.sql("DELETE FROM orders", "INSERT INTO orders SELECT * FROM kept", "DROP TABLE kept")


@contextmanager
def damaged_lake(site, damage, chance):
    path, content = chance.choice(sorted(site.output().items()))
    is_csv, stream = path.endswith(".csv"), io.BytesIO()
    as_text = csv.ConvertOptions(column_types=dict.fromkeys(["at", "name"], pa.string()))
    table = (
        csv.read_csv(io.BytesIO(content), None, None, as_text)
        if is_csv
        else pq.read_table(io.BytesIO(content))
    )
    rows = table.to_pylist()
    row = rows.pop(chance.randrange(len(rows)))
    rows += {
        "added": [row, row | {"id": row["id"] + 100}],
        "removed": [],
        "doubled": [row, row],
        "altered": [row | {"name": "secret"}],
    }[damage]
    (csv.write_csv if is_csv else pq.write_table)(pa.Table.from_pylist(rows, table.schema), stream)
    site.write(path, stream.getvalue())
    yield
    site.write(path, content)


def check_table(project):
    project.load()
    assert_right(project)
    chance = random.Random(SEED)
    for damage in DAMAGE:
        with damaged_table(project, damage, chance.choice(ROWS)[0]):
            assert_noticed(project, damage)
    assert_right(project)


def check_lake(site):
    site.load()
    assert_right(site)
    chance = random.Random(SEED)
    for damage in DAMAGE:
        with damaged_lake(site, damage, chance):
            assert_noticed(site, damage)
    assert_right(site)


def write_files(project, folder=""):
    for name, rows in {"a": ROWS[:7], "b": ROWS[7:]}.items():
        project.write(
            f"{folder}{name}.csv", "id,at,name\n" + "".join("{},{},{}\n".format(*it) for it in rows)
        )


def fill(project, source):
    project.create(COLUMNS.replace("int", "int PRIMARY KEY"))
    project.insert(*ROWS)
    if source == "procedure":
        project.procedure("int", "id > LAST")


def source_url(request, source):
    return request.getfixturevalue("postgres_url") if source == "procedure" else "sqlite:///crm.db"


def sink_of(project, mode, owner):
    if owner != "created":
        path = ", source_file text" if owner == "users_with_path" else ""
        project.sql(f"CREATE TABLE orders ({COLUMNS.replace('STAMP', 'timestamp')}{path})")
    return {"mode": mode} | ({"key": "id"} if mode == "upsert" else {})


@pytest.mark.parametrize("owner", ["created", "users", "users_with_path"])
@pytest.mark.parametrize("mode", ["append", "upsert", "replace"])
def test_damage_is_noticed_in_a_table_loaded_from_files(embedded, mode, owner):
    extras = {"source_file": "{path}"} if owner == "users_with_path" else {}
    embedded.configure(sink=sink_of(embedded, mode, owner), extra_columns=extras)
    write_files(embedded)
    check_table(embedded)


@pytest.mark.parametrize("owner", ["created", "users"])
@pytest.mark.parametrize(
    ("source", "mode"),
    [*((source, mode) for source in SOURCES for mode in ("append", "upsert")), ("whole", "replace")],
)
def test_damage_is_noticed_in_a_table_loaded_from_a_database(request, tmp_path, source, mode, owner):
    with Copying(tmp_path, source_url(request, source), "sqlite:///sink.db") as project:
        fill(project, source)
        project.copy(sink_of(project, mode, owner), **SOURCES[source])
        check_table(project)


@pytest.mark.parametrize("format", ["parquet", "csv", "copy"])
def test_damage_is_noticed_in_a_lake_written_from_files(tmp_path, sqlite_url, format):
    with Site(tmp_path, sqlite_url) as site:
        site.convert(sink={"format": format})
        write_files(site, "in/")
        check_lake(site)


class Exporting(Copying, Site):
    """A database source and a lake sink."""


@pytest.mark.parametrize("format", ["parquet", "csv"])
@pytest.mark.parametrize(
    ("source", "mode"), [*((source, "append") for source in SOURCES), ("whole", "replace")]
)
def test_damage_is_noticed_in_a_lake_written_from_a_database(request, tmp_path, source, mode, format):
    with Exporting(tmp_path, source_url(request, source), "sqlite:///sink.db") as site:
        fill(site, source)
        table = {} if SOURCES[source].keys() & {"query", "procedure"} else {"table": "src"}
        sink = {"connection": "lake", "format": format, "mode": mode}
        sink["path"] = f"out/all.{format}" if mode == "replace" else "out/{run_time}/"
        site.write_config(
            pipelines={"orders": {"source": {"connection": "crm", **table, **SOURCES[source]}, "sink": sink}}
        )
        check_lake(site)
