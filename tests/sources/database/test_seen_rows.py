"""A cursor remembers exactly which recent rows it has copied."""

import json
import random
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest

from shared.common.errors import LostRace
from shared.sources.database import matching
from shared.sources.database.chunks import chunk_names
from tests.support.command import follow, lakeload

NOON, DAY = "2026-01-05 12:00:00", "2026-01-05"


def stored_chunks(project):
    """How many there are, in either kind of sink."""
    if project.table("lakeload_tables"):
        return sum(name.startswith("seen rows") for (name,) in project.rows("lakeload_tables", ["name"]))
    return len(list(project.workspace.store.scan(project.driver.target.memory.partition, "chunk.")))


@pytest.mark.parametrize(
    "source", [{"table": "recent"}, {"query": "SELECT * FROM src"}], ids=["view", "query"]
)
def test_a_row_that_takes_the_place_of_a_deleted_one_is_loaded(either, source):
    either.create("id int, day date")
    either.change("CREATE VIEW recent AS SELECT * FROM src")
    either.insert((1, DAY), (2, DAY))
    either.copy(cursor="day", **source)
    either.load()
    either.change("DELETE FROM src WHERE id = 2")
    either.insert((3, DAY))
    assert (either.copied(), either.copied(), either.ids()) == (1, 0, [1, 2, 3])


@pytest.mark.parametrize("cursor", ["n", "at"])
def test_the_newest_row_may_be_deleted_and_its_value_taken_again(either, cursor):
    either.create("id int, n int, at STAMP NULL")
    either.insert((1, 1, "2026-01-01 00:00:00"), (2, 2, NOON))
    either.copy(cursor=cursor, lookback="0s")
    either.load()
    either.change("DELETE FROM src WHERE id = 2")
    assert (either.copied(), either.copied()) == (0, 0)
    either.insert((3, 2, NOON))
    assert (either.copied(), either.copied(), either.ids()) == (1, 0, [1, 2, 3])


@pytest.mark.parametrize("cursor", ["id", "at"])
def test_rows_that_go_and_come_back_are_not_copied_again(either, cursor):
    either.create()
    either.insert((1, NOON), (2, NOON))
    either.copy(cursor=cursor)
    either.load()
    either.change("DELETE FROM src")
    either.load()
    either.insert((1, NOON), (2, NOON), (3, NOON))
    assert (either.copied(), either.ids()) == (1, [1, 2, 3])


@pytest.mark.parametrize(
    ("rows", "reused", "grown"), [(100, 20, 5), (3000, 20, 5), (3000, 1500, 5), (3000, 2500, -2000)]
)
def test_an_upsert_loads_the_ids_that_a_restored_source_uses_again(lite, rows, reused, grown):
    lite.create("id int PRIMARY KEY, n int")
    lite.insert(*((id, 0) for id in range(rows)))
    lite.copy({"mode": "upsert"}, cursor="id", lookback="0s")
    lite.load()
    lite.change(f"DELETE FROM src WHERE id >= {rows - reused}")
    lite.insert(*((id, 1) for id in range(rows - reused, rows + grown)))
    lite.load()
    assert [id for id, n in lite.rows() if n] == list(range(rows - reused, rows + grown))
    assert lite.copied() == 0


def test_thousands_of_updates_among_rows_with_one_stamp_are_new_versions(either):
    either.create()
    either.insert(*((id, NOON) for id in range(10_000)))
    either.copy(cursor="at")
    either.load()
    either.change("UPDATE src SET at = '2026-02-05 12:00:00' WHERE id % 5 = 0")
    assert (either.copied(), either.copied()) == (2000, 0)
    assert either.ids() == sorted([*range(10_000), *range(0, 10_000, 5)])


def test_a_run_rewrites_only_the_chunks_that_change_and_a_reset_leaves_none(either):
    either.create()
    either.insert(*((id, NOON) for id in range(30_000)))
    either.copy(cursor="at")
    either.load()
    state = either.driver.state()
    assert (either.copied(), either.driver.state()) == (0, state)
    either.insert((30_000, NOON))
    assert either.copied() == 1
    names = chunk_names(either.driver.state())
    assert (len(names - chunk_names(state)), stored_chunks(either)) == (1, len(names))
    assert len(names) > 2
    assert lakeload("state", "orders", "--reset", "--yes", project=either).code == 0
    assert stored_chunks(either) == 0


def test_chunks_commit_with_the_rows_in_each_database(copying, database_url):
    with copying("sqlite:///crm.db", database_url) as project:
        project.create()
        project.insert(*((id, NOON) for id in range(0, 4000, 2)))
        project.copy(cursor="at")
        project.load()
        project.insert((1, NOON))
        assert (project.copied(), project.copied(), stored_chunks(project)) == (1, 0, 1)


def test_a_lake_job_that_loses_its_race_leaves_no_chunk_and_takes_none(lite, monkeypatch):
    lite.create()
    lite.insert(*((id, NOON) for id in range(2000)))
    lite.copy_to_lake(cursor="at")
    lite.load()
    lite.insert((2000, NOON))
    outbox = type(lite.driver.target.outbox)

    def after_a_rival(*arguments):
        monkeypatch.undo()
        lite.load()
        return outbox.commit(*arguments)

    monkeypatch.setattr(outbox, "commit", after_a_rival)
    with pytest.raises(LostRace):
        list(lite.jobs())
    assert (lite.copied(), lite.ids_in_lake(), stored_chunks(lite)) == (0, list(range(2001)), 1)


def test_chunks_go_along_to_another_ledger_schema(lite):
    lite.create()
    lite.insert(*((id, NOON) for id in range(2000)))
    lite.copy(cursor="at")
    lite.load()
    lite.connections["warehouse"]["ledger_schema"] = "etl"
    lite.copy(cursor="at")
    lite.insert((2000, NOON))
    follow(lite, lite.failure(), "--carry-over")
    assert (lite.copied(), lite.ids(), stored_chunks(lite)) == (1, list(range(2001)), 0)


def test_a_deleted_chunk_stops_the_run_and_names_the_way_on(lite):
    lite.create()
    lite.insert(*((id, NOON) for id in range(2000)))
    lite.copy(cursor="at")
    lite.load()
    lite.sql("DELETE FROM lakeload_tables WHERE name LIKE 'seen rows%'")
    follow(lite, lite.failure(), "--set", VALUE=NOON)
    lite.insert((2000, "2026-01-05 12:00:01"))
    assert (lite.copied(), lite.ids()) == (1, list(range(2001)))


def test_a_column_that_changes_with_each_reading_makes_no_row_new(either):
    either.create("id int, day date")
    either.insert((1, DAY), (2, DAY))
    either.copy(cursor="day", query="SELECT id, day, random() AS noise FROM src")
    assert (either.copied(), either.copied()) == (2, 0)
    either.insert((3, DAY))
    assert (either.copied(), either.ids()) == (1, [1, 2, 3])


def test_a_dropped_column_makes_no_row_new(lite):
    lite.create("id int, day date, note text")
    lite.insert((1, DAY, "a"), (3, DAY, "b"))
    lite.copy(cursor="day")
    lite.load()
    lite.change("ALTER TABLE src DROP COLUMN note")
    lite.insert((2, DAY))
    lite.change("UPDATE src SET rowid = 0 WHERE id = 2")  # so that it is read first
    assert (lite.copied(), lite.copied(), lite.ids()) == (1, 0, [1, 2, 3])


def test_the_hour_that_comes_twice_is_loaded_though_no_zone_is_given(either):
    either.create()
    either.copy(cursor="at")
    for id, time in enumerate(["01:59", "01:00", "01:30", "02:20", "01:59"]):
        either.insert((id, f"2025-11-02 {time}:00"))
        assert either.copied() == 1, time


@pytest.mark.parametrize(
    "source", [{}, {"query": "SELECT * FROM src WHERE id > {last_value}", "start_from": 0}]
)
def test_an_id_may_outgrow_64_bits(each, source):
    types = {"mysql": "bigint unsigned", "sqlite": "decimal_text(20,0)"}
    if source and each.dialect == "sqlite":
        pytest.skip("SQLite itself compares such numbers as text")
    each.create(f"id {types.get(each.dialect, 'decimal(20,0)')}")
    each.copy_to_lake(cursor="id", **source)
    ids = [5, 2**63 - 1, 2**63 + 1, 2**63, 2**64 - 1]
    for id in ids:
        each.insert((str(id),))
        assert each.copied() == 1, id
    assert (each.copied(), each.watermark) == (0, str(2**64 - 1))
    assert sorted(map(int, each.ids_in_lake())) == sorted(ids)


@pytest.mark.parametrize("seed", range(3))
def test_any_inserts_and_deletes_within_the_lookback_load_each_row_once(either, seed):
    chance, expected, present = random.Random(seed), [], []
    either.create("id int, at STAMP NULL")
    either.copy(cursor="at", max_rows=chance.choice([300, 10_000]))
    for step in range(6):
        stamps = [None, NOON, "2026-01-05 12:01:00", "2026-01-05 12:09:00"]
        rows = [(step * 1000 + id, chance.choice(stamps)) for id in range(chance.randrange(400))]
        rows += chance.sample(present, min(len(present), 20))  # twins
        either.insert(*rows)
        expected += [id for id, _ in rows]
        divisor = chance.randrange(2, 9)
        doomed = {id for id, _ in present if id % divisor == 0} - {id for id, _ in rows}
        either.change(f"DELETE FROM src WHERE id IN ({', '.join(map(str, doomed))})")
        present = [row for row in present + rows if row[0] not in doomed]
        assert either.copied() == len(rows)
    assert either.ids() == sorted(expected)


@pytest.mark.parametrize("seed", range(5))
def test_equal_hashes_pair_off_one_for_one(seed, monkeypatch):
    monkeypatch.setattr(matching, "_SORTED_AT_ONCE", 50)
    chance = random.Random(seed)
    left, right = ([chance.randrange(80) for _ in range(chance.randrange(300))] for _ in range(2))
    ours, theirs = matching.unmatched(pa.array(left, pa.uint64()), pa.array(right, pa.uint64()))
    assert Counter(left[at] for at in ours.to_pylist()) == Counter(left) - Counter(right)
    assert Counter(right[at] for at in theirs.to_pylist()) == Counter(right) - Counter(left)


def with_format_1_state(project):
    """The state that the first release stored for these rows, which holds a Bloom table."""
    project.create()
    project.insert(*((id, NOON) for id in range(0, 12_000, 2)), (1, None))
    project.copy(cursor="at")
    project.load()
    project.driver.target.set_state(json.loads(Path(__file__).with_name("format_1_state.json").read_text()))
    return [1, *range(0, 12_000, 2)]


def test_a_bloom_table_is_converted_with_the_rows_that_came_since(either):
    ids = with_format_1_state(either)
    either.insert((3, NOON), (5, None), (20_000, NOON))
    assert (either.copied(), either.copied(), either.ids()) == (3, 0, sorted([*ids, 3, 5, 20_000]))


def test_after_more_changes_than_a_bloom_table_tells_apart_the_sink_is_asked(lite):
    ids = with_format_1_state(lite)
    lite.change("UPDATE src SET at = '2026-02-05 12:00:00' WHERE id % 6 = 0")
    lite.insert((3, NOON))
    assert (lite.copied(), lite.copied(), lite.ids()) == (2001, 0, sorted([*ids, 3, *range(0, 12_000, 6)]))


def test_a_lake_that_cannot_be_asked_goes_on_and_reports_the_doubt(lite):
    lite.copy = lite.copy_to_lake
    with_format_1_state(lite)
    lite.change("UPDATE src SET at = '2026-02-05 12:00:00' WHERE id % 6 = 0")
    assert "with at 2026-01-05T12:00:00." in lite.set_aside()["src"]
    assert len(lite.ids_in_lake()) == 8001
