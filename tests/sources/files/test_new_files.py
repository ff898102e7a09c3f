"""Which files a run takes."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from shared.engine.runner import dry_run
from shared.sources.files.discovery import files_of
from shared.triggers.local_run import run_pipeline
from tests.sources.files.events import on_event
from tests.support.project import Project

ODD_NAMES = ["a#1.csv", "a b.csv", "a%20b.csv", "a+b.csv", "12:30.csv", "ü.csv", "A.csv", "a.csv"]
LONG_PATH = "/".join(["d" * 99] * 9) + "/" + "f" * 96 + ".csv"


@pytest.fixture
def blobs(tmp_path, database_url, container, azurite):
    with Project(tmp_path, database_url, container, azurite) as made:
        yield made


def test_a_second_run_loads_only_what_is_new(project):
    project.write("a.csv", "id,item\n1,tea\n2,jam\n")
    assert project.load() == (1, 2)
    assert project.load() == (0, 0)
    project.write("2026/b.csv", "id,item\n3,oats\n")
    assert project.load() == (1, 1)
    assert project.rows() == [(1, "tea"), (2, "jam"), (3, "oats")]


@pytest.mark.parametrize("modified", ["2026-03-01T10:00:00Z", "2026-03-01T12:00:00Z", "2099-01-01T00:00:00Z"])
def test_a_file_loads_whatever_its_date(project, modified):
    project.write("a.csv", "id\n1\n", "2026-03-01T12:00:00Z")
    project.load()
    project.write("b.csv", "id\n2\n", modified)
    assert project.load() == (1, 1)
    assert project.rows() == [(1,), (2,)]


@pytest.mark.parametrize("short_listing", [1, 2, 3])
def test_a_listing_of_any_length_is_compared_with_the_ledger(project, monkeypatch, short_listing):
    monkeypatch.setattr("shared.drivers.files._SHORT_LISTING", short_listing)
    project.write("a.csv", "id\n1\n")
    project.write("b.csv", "id\n2\n")
    project.load()
    assert dry_run(project.workspace, "orders") == []
    project.write("c.csv", "id\n3\n")
    (unit,) = dry_run(project.workspace, "orders")
    assert [file.path for file in files_of(unit)] == ["c.csv"]


@pytest.mark.parametrize("second_event", [True, False])
def test_an_event_for_an_empty_file_leads_to_one_full_load(blobs, second_event):
    blobs.write("a.csv", "")
    on_event(blobs, "a.csv")
    blobs.write("a.csv", "id\n1\n2\n")
    if second_event:
        on_event(blobs, "a.csv")
    assert blobs.load() == ((0, 0) if second_event else (1, 2))
    assert blobs.rows() == [(1,), (2,)]


def test_markers_are_not_data_and_capitals_are(blobs):
    blobs.configure(source={"files": "**/*", "format": "csv"})
    for name in ["_SUCCESS", "~$book.xlsx", "part.csv.tmp"]:
        blobs.write(f"day/{name}", "id\n9\n")
    blobs.container.upload_blob("day", b"", metadata={"hdi_isfolder": "true"})
    blobs.write("day/a.csv", "id\n1\n")
    assert blobs.load() == (1, 1)
    blobs.configure(source={"files": "*.csv"})
    blobs.write("ORDERS.CSV", "id\n2\n")
    assert blobs.load() == (1, 1)
    assert blobs.rows() == [(1,), (2,)]


@pytest.mark.parametrize("by_event", [False, True])
def test_each_odd_name_is_its_own_file(blobs, by_event):
    blobs.configure(source={"on_overwrite": "replace"}, extra_columns={"file": "{path}"})
    names = [*ODD_NAMES, LONG_PATH]
    for number, name in enumerate(names):
        blobs.write(name, f"id\n{number}\n")
    if by_event:
        on_event(blobs, *names)
    else:
        assert blobs.load() == (9, 9)
    assert blobs.load() == (0, 0)
    assert blobs.rows() == list(enumerate(names))


def test_a_renamed_pipeline_with_a_wider_pattern_loads_only_the_rest(project):
    project.write("eu/a.csv", "id\n1\n")
    project.write("us/b.csv", "id\n2\n")
    project.configure(source={"files": "eu/*.csv"})
    project.load()
    schema = {"sqlite": "main.", "postgresql": "public.", "mssql": "dbo."}.get(project.database.dialect, "")
    project.configure("sales", source={"files": "*/*.csv"}, sink={"table": f"{schema}Orders"})
    assert project.load("sales") == (1, 1)
    assert project.rows() == [(1,), (2,)]


def test_an_id_makes_a_stream_of_its_own(embedded):
    embedded.write("a.csv", "id\n1\n")
    embedded.load()
    embedded.configure(id="second")
    embedded.beside_other_rows()
    assert embedded.load() == (1, 1)


def test_a_moved_checkout_reloads_nothing(tmp_path):
    with Project(tmp_path / "here", "sqlite:///warehouse.db") as project:
        project.write("a.csv", "id\n1\n")
        project.load()
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    with Project(tmp_path / "there", "sqlite:///warehouse.db") as project:
        assert project.load() == (0, 0)
        assert project.rows() == [(1,)]


def test_excluded_files_stay_out(embedded):
    embedded.configure(source={"exclude": "archive/"})
    embedded.write("archive/a.csv", "id\n1\n")
    embedded.write("b.csv", "id\n2\n")
    embedded.load()
    assert embedded.rows() == [(2,)]


def test_a_file_that_arrives_after_the_trigger_waits_for_the_next_run(embedded):
    embedded.write("a.csv", "id\n1\n", "2026-03-01T12:00:00Z")
    embedded.write("b.csv", "id\n2\n", "2026-03-01T12:00:01Z")
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
    first = run_pipeline(embedded.workspace, "orders", until=noon)
    assert embedded.rows() == [(1,)]
    second = run_pipeline(embedded.workspace, "orders", until=noon + timedelta(hours=1))
    assert embedded.rows() == [(1,), (2,)]
    assert (first.window_start, first.window_end) == (None, noon)
    assert (second.window_start, second.window_end) == (noon, noon + timedelta(hours=1))


def test_start_from_applies_once_and_includes_its_instant(project):
    project.configure(source={"start_from": "2026-03-01T13:00:00"}, timezone="Europe/Amsterdam")
    project.write("before.csv", "id\n1\n", "2026-03-01T11:59:59Z")
    project.write("boundary.csv", "id\n2\n", "2026-03-01T12:00:00Z")
    project.load()
    project.write("late.csv", "id\n3\n", "2025-01-01T00:00:00Z")
    project.rename("before.csv", "archive/before.csv")
    project.load()
    assert project.rows() == [(2,), (3,)]


def test_start_from_holds_for_each_pipeline_that_shares_a_table(embedded):
    def pipeline(folder):
        source = {"connection": "lake", "files": f"{folder}/*.csv", "start_from": "2026-01-01T00:00:00Z"}
        return {"source": source, "sink": {"connection": "warehouse", "table": "orders"}}

    embedded.write_config(pipelines={"eu": pipeline("eu"), "us": pipeline("us")})
    embedded.write("eu/new.csv", "id\n1\n")
    embedded.write("us/old.csv", "id\n2\n", "2025-01-01T00:00:00Z")
    assert (embedded.load("eu"), embedded.load("us")) == ((1, 1), (0, 0))


def test_a_dry_run_shows_the_plan_and_writes_nothing(project):
    project.configure(source={"max_files": 2})
    for number in range(3):
        project.write(f"{number}.csv", "id\n1\n", "2026-03-01T12:00:00Z")
    assert [unit.description for unit in dry_run(project.workspace, "orders")] == [
        "0.csv and 1 more",
        "2.csv",
    ]
    assert project.database.table_names() == []


def test_a_dropped_table_stops_the_run_and_names_the_reset(project):
    project.write("a.csv", "id\n1\n")
    project.load()
    project.sql("DROP TABLE orders")
    assert "lakeload state orders --reset" in project.run().error
    project.configure(id="another")
    project.load()
    project.configure()
    assert "lakeload state orders --reset" in project.run().error
