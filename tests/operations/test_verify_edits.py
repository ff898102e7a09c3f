"""After an edit of the pipeline, `verify --deep` passes a right sink and still faults a wrong one."""

import pytest

from shared.operations.verify import verify
from tests.support.command import advised, follow
from tests.support.copying import Copying

UPSERT = {"mode": "upsert", "key": "id"}


@pytest.fixture
def site(tmp_path):
    with Copying(tmp_path, "sqlite:///crm.db", "sqlite:///sink.db") as made:
        made.create("id int PRIMARY KEY, at STAMP, n int")
        made.insert((1, "2024-01-01 12:00:00", 10), (2, "2024-01-02 12:00:00", 20))
        yield made


def deep(project):
    return verify(project.workspace, "orders", deep=True, archived=True)


def kinds(project):
    return [each.kind for each in deep(project).discrepancies]


def test_an_upsert_of_files_keeps_the_values_of_a_removed_extra_column(embedded):
    embedded.configure(sink=UPSERT, extra_columns={"origin": "shop"})
    embedded.write("a.csv", "id,n\n1,10\n")
    embedded.load()
    embedded.configure(sink=UPSERT)
    assert deep(embedded).ok
    assert deep(embedded).unchecked == ["column origin: neither the source nor extra_columns gives it now"]
    embedded.sql("UPDATE orders SET n = 11")
    assert kinds(embedded) == ["rows_differ"]


def test_an_upsert_of_rows_keeps_the_values_of_a_removed_extra_column(site):
    site.copy(UPSERT, {"extra_columns": {"origin": "shop"}}, cursor="at")
    site.load()
    site.copy(UPSERT, cursor="at")
    assert deep(site).ok
    site.sql("UPDATE orders SET n = 11")
    assert kinds(site) == ["rows_differ"]


def test_a_newer_row_from_before_a_rename_rightly_stays(embedded):
    sink = UPSERT | {"order_by": "version"}
    embedded.configure(sink=sink)
    embedded.write("a.csv", "id,version\n1,9\n")
    embedded.load()
    embedded.write("a.csv", "id,version\n1,1\n2,1\n")
    embedded.sql("ALTER TABLE orders RENAME TO sales")
    embedded.configure(sink=(sink := sink | {"table": "sales"}))
    embedded.load()
    audit = deep(embedded)
    assert (audit.discrepancies, audit.ok) == ([], False)
    embedded.configure(sink=sink | advised(" ".join(audit.unchecked), "unrelated_rows"))
    assert deep(embedded).ok
    embedded.sql("UPDATE sales SET version = 5 WHERE id = 2")
    assert kinds(embedded) == ["rows_differ"]


def test_the_rows_of_a_swapped_source_are_no_difference_after_a_rename(site):
    site.change("CREATE TABLE old (id int PRIMARY KEY, at timestamp, n int)")
    site.change("INSERT INTO old VALUES (7, '2024-01-01 12:00:00', 70)")
    site.copy(table="old", cursor="at")
    site.load()
    site.copy(cursor="at")
    follow(site, site.failure(), "--unrelated")
    site.load()
    site.sql("ALTER TABLE orders RENAME TO sales")
    site.copy({"table": "sales"}, cursor="at")
    follow(site, site.failure(), "--carry-over")
    assert deep(site).ok
    site.sql("DELETE FROM sales WHERE id = 1")
    assert kinds(site) == ["rows_missing"]


def test_a_lakes_files_are_read_in_the_format_that_they_were_written_in(site):
    for id, format in enumerate(["parquet", "csv"], 3):
        source = {"connection": "crm", "table": "src", "cursor": "id"}
        sink = {"connection": "lake", "path": "out/", "format": format}
        site.write_config(pipelines={"orders": {"source": source, "sink": sink}})
        site.insert((id, "2024-01-03 12:00:00", 30))
        if format == "csv":
            follow(site, site.failure(), "--carry-over")
        site.load()
    assert deep(site).verdict == "no difference"
    next(site.inbox.glob("out/*.parquet")).unlink()
    assert kinds(site) == ["output", "rows_missing"]
