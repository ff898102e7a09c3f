"""The values of a column that is left out are nowhere."""

import io
import json
import random
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from shared.common.errors import BadData
from shared.config.reading import ReadOptions
from shared.formats.reader import read_records

SSN = "078051120"
SKIP = {"ssn": {"skip": True}}
SINKS = {
    "table": {"connection": "warehouse", "table": "orders"},
    "lake": {"connection": "lake", "path": "o/"},
}


def configure(project, sink, columns):
    source = {"connection": "lake", "files": "in/*", "columns": columns}
    project.write_config(pipelines={"orders": {"source": source, "sink": SINKS[sink]}})


def loaded(project, sink):
    if sink == "table":
        return project.rows()
    files = project.inbox.glob("o/**/*.parquet")
    return sorted(tuple(row.values()) for file in files for row in pq.read_table(file).to_pylist())


def write(project, name, rows):
    if name.endswith(".csv"):
        content = "\n".join(",".join(map(str, row)) for row in [rows[0], *map(dict.values, rows)])
    elif name.endswith(".json"):
        content = json.dumps(rows)
    else:
        pq.write_table(pa.Table.from_pylist(rows), buffer := io.BytesIO())
        content = buffer.getvalue()
    project.write(f"in/{name}", content)


def holds_ssn(project):
    files = (it for it in project.directory.rglob("*") if it.is_file() and it.parent.name != "in")
    return any(SSN.encode() in file.read_bytes() for file in files)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"id,ssn\n1,{SSN}\n2,{SSN},x\n3,{SSN}\n"),
        ("a.jsonl", f'{{"id":1,"ssn":"{SSN}"}}\n{{"id":2,"ssn":x{SSN}}}\n{{"id":3}}\n'),
    ],
)
@pytest.mark.parametrize(
    ("source", "sink"), [({"columns": SKIP}, {}), ({"columns": ["id"]}, {}), ({}, {"new_columns": "ignore"})]
)
def test_a_malformed_row_is_rejected_without_its_text(embedded, name, content, source, sink):
    embedded.sql("CREATE TABLE orders (id int CHECK (id < 3))")
    embedded.configure(source={"files": "in/*", "bad_rows": "skip", **source}, sink=sink)
    embedded.write(f"in/{name}", content)
    run = embedded.run()
    assert (run.status, run.bad_rows, embedded.rows(), holds_ssn(embedded)) == ("succeeded", 2, [(1,)], False)


@pytest.mark.parametrize("age", ["int", "varchar(20) CHECK (age < '9')"])
@pytest.mark.parametrize(("source", "sink"), [({"columns": SKIP}, {}), ({}, {"new_columns": "ignore"})])
def test_a_value_that_is_in_the_wrong_field_is_not_quoted_by_a_reject(project, source, sink, age):
    project.sql(f"CREATE TABLE orders (id int, age {age})")
    project.configure(source={"files": "in/*", "bad_rows": "skip", **source}, sink=sink)
    project.write("in/a.csv", f"id,ssn,age\n1,x,6\n2,6,9-{SSN}\n")
    project.load()
    ((line, raw, reason),) = project.rows("lakeload_rejects", ["line_number", "raw_text", "reason"])
    assert (line, raw, SSN in reason) == (3, None, False)


@pytest.mark.parametrize("sink", SINKS)
def test_a_value_that_is_in_the_wrong_field_is_not_quoted_by_a_file_that_is_set_aside(embedded, sink):
    configure(embedded, sink, SKIP | {"age": "integer"})
    embedded.write("in/a.csv", f"id,ssn,age\n1,x,6\n2,6,9-{SSN}\n")
    assert embedded.set_aside()["in/a.csv"].startswith("line 3, column 'age': the value ")
    assert not holds_ssn(embedded)


@pytest.mark.parametrize("columns", [SKIP, ["id"]])
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json"])
def test_however_a_file_is_damaged_no_fault_quotes_a_value_that_is_left_out(name, columns):
    rows = [{"id": number, "ssn": f"s{SSN}"} for number in range(4)]
    whole = {
        "a.csv": "id,ssn\n" + "".join(f"{row['id']},{SSN}\n" for row in rows),
        "a.jsonl": "\n".join(map(json.dumps, rows)),
        "a.json": json.dumps(rows),
    }[name]
    chance, options, faults = random.Random(1), ReadOptions(columns=columns), []
    for _ in range(200):
        at = chance.randrange(len(whole))
        damaged = chance.choice([whole[at:], whole[:at] + chance.choice(',"\n{x') + whole[at:]])
        try:
            parts = read_records(io.BytesIO(damaged.encode()), name, options)
            faults += [repr(row) for part in parts for row in part.malformed]
        except BadData as error:
            faults.append(str(error))
    assert len(faults) > 50
    assert [fault for fault in faults if SSN[:4] in fault or SSN[-4:] in fault] == []


@pytest.mark.parametrize("sink", SINKS)
@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
def test_a_skipped_column_under_a_new_name_is_set_aside_until_it_is_skipped_too(embedded, sink, format):
    configure(embedded, sink, SKIP)
    write(embedded, f"a.{format}", [{"id": 1, "ssn": SSN}])
    write(embedded, f"b.{format}", [{"id": 2, "SSN No": SSN}])
    write(embedded, f"c.{format}", [{"id": 3}])
    [(path, reason)] = embedded.set_aside().items()
    assert (path, loaded(embedded, sink), holds_ssn(embedded)) == (f"in/b.{format}", [(1,), (3,)], False)
    configure(embedded, sink, SKIP | yaml.safe_load(re.search("`([^`]*skip: true})`", reason)[1]))
    embedded.load()
    assert (loaded(embedded, sink), holds_ssn(embedded)) == ([(1,), (2,), (3,)], False)


@pytest.mark.parametrize("sink", SINKS)
def test_a_new_column_loads_beside_the_skipped_one_or_once_it_is_listed(embedded, sink):
    configure(embedded, sink, SKIP)
    write(embedded, "a.csv", [{"id": 1, "ssn": SSN}])
    write(embedded, "b.csv", [{"id": 2, "ssn": SSN, "city": "Oslo"}])
    write(embedded, "c.csv", [{"id": 3, "city": "Rome", "age": 40}])
    [reason] = embedded.set_aside().values()
    configure(embedded, sink, SKIP | yaml.safe_load(re.search("`([^`]*skip: false})`", reason)[1]))
    assert (embedded.load(), loaded(embedded, sink)[-1]) == ((1, 1), (3, "Rome", 40))


def test_a_first_file_without_the_skipped_column_names_none_of_its_own(embedded):
    configure(embedded, "table", SKIP)
    embedded.write("in/a.csv", f"Ann,x{SSN}\nBob,y\n")
    assert "Correct or remove" in embedded.set_aside()["in/a.csv"]
    assert not holds_ssn(embedded)
