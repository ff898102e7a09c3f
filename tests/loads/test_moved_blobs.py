"""A blob has no identity that outlasts both a move and a write, so only its bytes can tell."""

import pytest

from shared.loads.files import contents
from tests.loads.events import on_event
from tests.support.command import lakeload
from tests.support.site import Site


def csv(*ids):
    return "id\n" + "".join(f"{each}\n" for each in ids)


@pytest.fixture(params=["table", "lake"])
def blobs(request, tmp_path, sqlite_url, container, azurite):
    with Site(tmp_path, sqlite_url, container, azurite) as site:
        site.to_table = request.param == "table"
        site.set_up = lambda **source: (site.configure if site.to_table else site.convert)(source=source)
        site.loaded = lambda: [each for (each,) in site.rows()] if site.to_table else site.ids()
        site.set_up()
        yield site


def move_and_grow(site, first, tail):
    site.write("in/a.csv", first)
    site.load()
    site.delete("in/a.csv")
    site.write("in/b.csv", first + tail)


@pytest.mark.parametrize(("rows", "ending"), [(1, "\n"), (1, ""), (7, "\n"), (63, ""), (20_000, "\n")])
def test_one_that_is_moved_and_grown_is_held(blobs, rows, ending):
    move_and_grow(blobs, csv(*range(rows)).rstrip() + ending, "\n"[len(ending) :] + "-1\n" * 70)
    assert "from in/a.csv, which is no longer there" in blobs.set_aside()["in/b.csv"]
    assert blobs.loaded() == list(range(rows))


def test_one_that_is_copied_to_another_name_and_deleted_is_held(blobs):
    move_and_grow(blobs, csv(1, 2), "")
    assert "from in/a.csv, which is no longer there" in blobs.set_aside()["in/b.csv"]
    assert blobs.loaded() == [1, 2]


def test_each_database_finds_a_large_one(tmp_path, database_url, container, azurite, monkeypatch):
    monkeypatch.setattr(contents, "SMALL_FILE", 0)
    with Site(tmp_path, database_url, container, azurite) as site:
        move_and_grow(site, csv(1), "2\n")
        assert (list(site.set_aside()), site.rows()) == (["in/b.csv"], [(1,)])


def test_the_fix_that_it_names_loads_it(blobs):
    move_and_grow(blobs, csv(1), "2\n")
    command = blobs.set_aside()["in/b.csv"].split("`")[1].replace("PATH", "in/b.csv").split()[1:]
    blobs.sql("DELETE FROM orders") if blobs.to_table else blobs.delete("out/a.parquet")
    assert lakeload(*command, "--yes", project=blobs).code == 0
    blobs.load()
    assert blobs.loaded() == [1, 2]


@pytest.mark.parametrize(
    ("on_overwrite", "loaded"), [(None, [1]), ("append", [1, 3]), ("replace", [1, 2, 3])]
)
def test_a_log_that_grew_and_was_rotated_doubles_no_row(blobs, on_overwrite, loaded):
    blobs.set_up(on_overwrite=on_overwrite)
    move_and_grow(blobs, csv(1), "2\n")
    blobs.write("in/a.csv", csv(3))
    blobs.run()
    assert blobs.loaded() == loaded


@pytest.mark.parametrize("tail", ["", "2\n"])
def test_a_rotated_log_that_is_seen_after_its_successor_is_held(blobs, tail):
    blobs.set_up(on_overwrite="append")
    for rows in (csv(1), csv(3), csv(4)):
        blobs.write("in/a.csv", rows)
        blobs.load()
    blobs.write("in/b.csv", csv(1) + tail)
    assert "from in/a.csv, which is no longer there" in blobs.set_aside()["in/b.csv"]
    assert blobs.loaded() == [1, 3, 4]


@pytest.mark.parametrize("events", ["ab", "ba"])
def test_events_alone_load_a_rotated_log_that_may_be_replaced(blobs, events):
    blobs.set_up(on_overwrite="replace")
    move_and_grow(blobs, csv(1), "2\n")
    blobs.write("in/a.csv", csv(3))
    for name in events:
        on_event(blobs, f"in/{name}.csv")
    assert blobs.loaded() == [1, 2, 3]


def test_a_rotated_log_that_may_be_replaced_gets_the_extra_columns_of_its_new_path(
    tmp_path, sqlite_url, container, azurite
):
    with Site(tmp_path, sqlite_url, container, azurite) as site:
        site.sql("CREATE TABLE orders (id int, path text)")
        site.configure(source={"on_overwrite": "replace"}, extra_columns={"path": "{path}"})
        move_and_grow(site, csv(1), "")
        for id in (2, 3):
            site.write("in/a.csv", csv(id))
            site.load()
            assert site.rows() == [(1, "in/b.csv"), (id, "in/a.csv")]


def test_the_fix_that_it_names_doubles_no_row_of_the_logs_successor(blobs):
    blobs.set_up(on_overwrite="append")
    move_and_grow(blobs, csv(1), "2\n")
    blobs.write("in/a.csv", csv(3))
    command = blobs.set_aside()["in/b.csv"].split("`")[1].replace("PATH", "in/b.csv").split()[1:]
    blobs.sql("DELETE FROM orders WHERE id = 1") if blobs.to_table else blobs.delete("out/a.parquet")
    assert lakeload(*command, "--yes", project=blobs).code == 0
    blobs.load()
    assert blobs.loaded() == [1, 2, 3]


def test_one_that_only_begins_alike_or_whose_original_stays_is_new(blobs):
    blobs.write("in/a.csv", csv(1, 2))
    blobs.write("in/b.csv", csv(5))
    blobs.load()
    blobs.delete("in/a.csv")
    blobs.write("in/c.csv", csv(1, 3, 4))
    blobs.write("in/d.csv", csv(5, 6))
    blobs.load()
    assert blobs.loaded() == [1, 1, 2, 3, 4, 5, 5, 6]


def test_an_upsert_just_loads_it(tmp_path, sqlite_url, container, azurite):
    with Site(tmp_path, sqlite_url, container, azurite) as site:
        site.configure(sink={"mode": "upsert", "key": "id"})
        move_and_grow(site, csv(1), "2\n")
        site.load()
        assert site.rows() == [(1,), (2,)]
