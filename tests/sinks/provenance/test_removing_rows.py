"""A commit that removes rows is guarded."""

import gzip

import pytest

from tests.support.command import follow, lakeload

JUNK = {
    "a newline": b"\n",
    "a BOM": b"\xef\xbb\xbf",
    "an error": b"Internal Server Error",
    "an error page": b"<html>\n<body>Bad gateway</body>\n</html>\n",
    "three rows": b"id\n1\n2\n3\n",
}
WAYS = {
    "replace": {"sink": {"mode": "replace"}},
    "correction": {"source": {"on_overwrite": "replace"}},
    "upsert": {"source": {"on_overwrite": "replace"}, "sink": {"mode": "upsert", "key": "id"}},
}


def ids(count, first=1):
    return "id\n" + "".join(f"{id}\n" for id in range(first, first + count))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("junk", JUNK)
def test_a_junk_upload_removes_nothing_and_the_next_good_one_loads(embedded, way, junk):
    embedded.configure(**WAYS[way])
    embedded.write("a.csv", ids(1000))
    embedded.load()
    embedded.write("a.csv", JUNK[junk])
    assert list(embedded.set_aside()) == ["a.csv"]
    assert embedded.rows() == [(id,) for id in range(1, 1001)]
    embedded.write("a.csv", ids(500, 2))
    embedded.load()
    assert embedded.rows() == [(id,) for id in range(2, 502)]


@pytest.mark.parametrize("way", WAYS)
def test_one_command_accepts_one_such_commit(project, way):
    project.configure(**WAYS[way])
    project.write("a.csv", ids(100))
    project.load()
    project.write("a.csv", ids(49))
    follow(project, project.set_aside()["a.csv"], "accept")
    assert len(project.rows()) == 49
    project.write("a.csv", ids(0))
    assert "49 rows would be replaced by 0" in project.set_aside()["a.csv"]
    assert len(project.rows()) == 49


def test_accepting_one_file_leaves_another_refused(embedded):
    embedded.configure(**WAYS["correction"])
    for count in (1, 0):
        embedded.write("a.csv", ids(count))
        embedded.write("b.csv", ids(count, 2))
        embedded.run()
    lakeload("accept", "orders", "--path", "a.csv", "--yes", project=embedded)
    assert (embedded.rows(), list(embedded.set_aside())) == ([(2,)], ["b.csv"])


def test_an_empty_gzip_removes_nothing(embedded):
    embedded.configure(source={"files": "*.gz"}, sink={"mode": "replace"})
    for content in (b"id\n1\n", b""):
        embedded.write("a.csv.gz", gzip.compress(content))
        embedded.run()
    assert (embedded.rows(), list(embedded.set_aside())) == ([(1,)], ["a.csv.gz"])


def test_one_of_two_files_that_is_emptied_keeps_the_snapshot(embedded):
    embedded.configure(**WAYS["replace"])
    embedded.write("a.csv", ids(1))
    embedded.write("b.csv", ids(5, 2))
    embedded.load()
    embedded.write("a.csv", "")
    assert (list(embedded.set_aside()), len(embedded.rows())) == (["a.csv"], 6)


def test_a_snapshot_that_lost_most_of_its_files_waits_for_them(embedded):
    embedded.configure(**WAYS["replace"])
    embedded.write("a.csv", ids(10))
    embedded.write("b.csv", ids(100, 11))
    embedded.load()
    embedded.delete("b.csv")
    assert "110 rows would be replaced by 10" in embedded.set_aside()["a.csv"]
    embedded.write("b.csv", ids(90, 11))
    assert embedded.load() == (2, 100)


@pytest.mark.parametrize(
    ("limit", "before", "after"), [({}, 99, 1), ({}, 100, 50), ({"max_shrink": "100%"}, 100, 0)]
)
def test_a_small_table_or_a_raised_limit_shrinks_without_a_question(embedded, limit, before, after):
    embedded.configure(sink={"mode": "replace", **limit})
    for count in (before, after):
        embedded.write("a.csv", ids(count))
        embedded.load()
    assert len(embedded.rows()) == after


def test_an_emptied_source_table_does_not_empty_the_sink_until_accepted(copying):
    copying.copy({"mode": "replace"})
    copying.load()
    copying.change("DELETE FROM src")
    message = copying.failure()
    assert copying.ids() == [1, 2]
    follow(copying, message, "accept")
    assert copying.rows() == []


@pytest.mark.parametrize("format", ["parquet", "csv"])
@pytest.mark.parametrize("writer", ["ours", "another's"])
def test_an_emptied_source_table_does_not_empty_an_export_until_accepted(site, format, writer):
    site.sql("CREATE TABLE orders (id int)", "INSERT INTO orders VALUES (1), (NULL)")
    sink = {"mode": "replace", "path": f"out/all.{format}", "format": format}
    site.export(sink=sink, **({} if writer == "ours" else {"id": "earlier"}))
    site.load()
    before = site.output()
    site.sql("DELETE FROM orders")
    site.export(sink=sink)
    message = site.failure()
    assert "2 rows would be replaced by 0" in message and site.output() == before
    follow(site, message, "accept")
    assert site.output() != before


def test_a_junk_upload_does_not_write_over_a_converted_file_until_accepted(site):
    site.convert({"on_overwrite": "replace"})
    site.write("in/a.csv", ids(100))
    site.load()
    site.write("in/a.csv", ids(3))
    message = site.set_aside()["in/a.csv"]
    assert len(site.ids()) == 100
    follow(site, message, "accept")
    assert site.ids() == [1, 2, 3]


@pytest.mark.parametrize("way", ["replace", "correction"])
def test_no_cascade_removes_another_tables_rows(project, way):
    project.sql(
        "CREATE TABLE orders (id int PRIMARY KEY, source_file varchar(50))",
        "CREATE TABLE parts (id int, FOREIGN KEY (id) REFERENCES orders (id) ON DELETE CASCADE)",
    )
    project.configure(**WAYS[way], extra_columns={"source_file": "{path}"})
    for first in (1, 2):  # no row refers to the first version's
        project.write("a.csv", ids(2, first))
        project.load()
    project.sql("INSERT INTO parts VALUES (2)")
    project.write("a.csv", ids(2, 1))
    message = project.failure() if way == "replace" else project.set_aside()["a.csv"]
    assert "mode: upsert" in message and project.rows("parts") == [(2,)]


def test_a_replace_beside_another_pipeline_is_refused_when_the_file_is_read(embedded):
    source = {"connection": "lake", "files": "*.csv"}
    pipelines = {
        "a": {"source": source, "sink": {"connection": "warehouse", "table": "orders"}},
        "b": {
            "source": source,
            "sink": {"connection": "warehouse", "table": "dbo.[Orders]", "mode": "replace"},
        },
    }
    text = embedded.config_path.read_text().partition("pipelines:")[0]
    embedded.config_path.write_text(f"{text}pipelines: {pipelines}")
    result = lakeload("run", project=embedded)
    assert result.code == 2 and "b has mode: replace, so it would remove the rows that a loads" in result.err


def test_a_replace_through_another_connection_is_refused_before_it_writes(embedded):
    embedded.settings["SAME"] = embedded.settings["WAREHOUSE"]
    embedded.connections |= {"same": {"database": "${SAME}"}, "more": {"folder": "inbox/more"}}
    embedded.write("a.csv", ids(1))
    embedded.write("more/b.csv", ids(1, 2))
    a = {
        "source": {"connection": "lake", "files": "*.csv"},
        "sink": {"connection": "warehouse", "table": "orders"},
    }
    b = {
        "source": a["source"] | {"connection": "more"},
        "sink": {"connection": "same", "table": "orders", "mode": "replace"},
    }
    embedded.write_config(pipelines={"a": a, "b": b})
    result = lakeload("run", project=embedded)
    assert result.code == 2 and "b has mode: replace" in result.err
    assert embedded.rows() == [(1,)]


def test_namesakes_from_two_schemas_are_not_upserted_into_one_table(lite):
    for schema in ("sales", "hr"):
        lite.change(
            f'CREATE TABLE "{schema}.person" (id int PRIMARY KEY, at text)',
            f"INSERT INTO \"{schema}.person\" VALUES (1, '{schema}')",
        )

    def run(*sinks):
        steps = [
            {"name": schema, "tables": [f"{schema}.person"], "source": {"connection": "crm"}}
            | {"sink": {"connection": "warehouse", "table": sink, "mode": "upsert"}}
            for schema, sink in zip(("sales", "hr"), sinks, strict=True)
        ]
        lite.write_config(sequences={"nightly": {"pipelines": steps}})
        return lakeload("run", project=lite)

    assert "stg.hr_{table}" in run("stg.{table}", "stg.{table}").err
    assert lite.table("stg.person") is None
    assert run("stg.{table}", "stg.hr_{table}").code == 0
    assert (lite.rows("stg.person"), lite.rows("stg.hr_person")) == ([(1, "sales")], [(1, "hr")])
