"""A memory of rows that is split into partitions on disk loads what one in memory does."""

import random

import pytest

from shared.sources.database import spill
from shared.sources.database.chunks import chunk_names
from tests.support.copying import Copying

NOON = "2026-01-05 12:00:00"


def spill_early(monkeypatch):
    monkeypatch.setattr(spill, "_ROWS_IN_MEMORY", 20)
    monkeypatch.setattr(spill, "_BYTES_IN_MEMORY", 1)
    monkeypatch.setattr(spill, "_PARTITION_BITS", 2)


def test_late_changed_and_deleted_rows_are_told_apart_across_partitions(either, monkeypatch):
    spill_early(monkeypatch)
    either.create("id int PRIMARY KEY, at STAMP NULL, n int")
    either.insert(*((id, NOON, 0) for id in range(0, 200, 2)))
    either.copy(cursor="at")
    either.load()
    state = either.driver.state()
    assert (len(chunk_names(state)), either.copied(), either.driver.state()) == (4, 0, state)
    either.change("UPDATE src SET n = 1 WHERE id < 50")
    either.change("DELETE FROM src WHERE id >= 60")
    either.insert((1, NOON, 0), (3, None, 0))
    assert (either.copied(), either.copied()) == (2, 0)
    either.insert((198, NOON, 0))
    assert (either.copied(), either.ids()) == (0, sorted([1, 3, *range(0, 200, 2)]))


@pytest.mark.parametrize(
    ("seed", "key", "cursor", "mode"),
    [
        (0, "PRIMARY KEY", "at", "append"),
        (1, "PRIMARY KEY", "at", "upsert"),
        (2, "", "at", "append"),
        (3, "", "batch", "append"),
    ],
)
def test_many_partitions_load_the_same_rows_as_one(tmp_path, monkeypatch, seed, key, cursor, mode):
    def history(folder):
        chance, loads = random.Random(seed), []
        folder.mkdir()
        with Copying(folder, "sqlite:///crm.db", "sqlite:///sink.db") as project:
            project.create(f"id int {key}, at STAMP NULL, batch int, n int")
            project.copy({"mode": mode}, cursor=cursor)
            for step in range(5):
                ids = range(step * 100, step * 100 + chance.randrange(15, 60))
                rows = [(id, chance.choice([NOON, NOON, None]), chance.randrange(90), 0) for id in ids]
                if step == 3:  # so that the rows are compared by the older recipe
                    project.change("ALTER TABLE src ADD COLUMN note text")
                rows += [] if key else rows[:5]  # twins
                project.insert(*(row + ("a",) * (step >= 3) for row in rows))
                project.change(f"UPDATE src SET n = n + 1 WHERE id % 7 = {chance.randrange(7)}")
                project.change(f"DELETE FROM src WHERE id % 9 = {chance.randrange(9)}")
                loads.append((project.copied(), project.copied(), sorted(project.rows(), key=repr)))
            return loads, len(chunk_names(project.driver.state()))

    loads, chunks = history(tmp_path / "one")
    spill_early(monkeypatch)
    assert (chunks, history(tmp_path / "many")) == (0, (loads, 4))
    assert all(copied and not again for copied, again, _ in loads)
