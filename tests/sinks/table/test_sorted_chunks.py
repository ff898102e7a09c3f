import random

import pytest

from shared.sinks.table.modes.upsert import Merge


@pytest.mark.parametrize("seed", range(3))
def test_keys_that_rise_repeat_or_go_back_all_end_with_their_last_row(project, seed):
    chance, model, top = random.Random(seed), {}, 0
    project.configure(sink={"mode": "upsert", "key": "id"})
    for number in range(8):
        steps = chance.choice([[1, 2], [1, 2], [0, 1], [-3, 1, 2]])
        top += chance.choice([0, 1])
        rows = [(top := top + chance.choice(steps) * bool(line), number * 10 + line) for line in range(5)]
        project.write(f"{number}.csv", "id,n\n" + "".join(f"{id},{n}\n" for id, n in rows))
        model |= dict(rows)
        if chance.random() < 0.6:
            project.load()
    project.load()
    assert project.rows() == sorted(model.items())


@pytest.fixture
def small_chunks(monkeypatch):
    """Each seven rows are merged by themselves."""
    monkeypatch.setattr("shared.sinks.table.sorted_chunks._MOST_ROWS", 7)
    monkeypatch.setattr("shared.sinks.table.sorted_chunks._TAKEN_AT_ONCE", 3)
    write = Merge.write

    def in_sevens(merge, session, batches):
        slices = (batch.slice(start, 7) for batch in batches for start in range(0, len(batch), 7))
        return write(merge, session, slices)

    monkeypatch.setattr(Merge, "write", in_sevens)


@pytest.mark.parametrize(
    ("key", "order_by", "table"),
    [
        (["id"], [], None),
        (["code", "id"], ["version"], None),
        (["id", "code"], [], "PRIMARY KEY (code, id)"),
        (["id"], ["version"], "CHECK (n >= 0)"),
    ],
)
def test_the_newest_row_wins_across_portions_files_and_runs(project, small_chunks, key, order_by, table):
    chance, newest = random.Random(repr([key, order_by])), {}
    if table:
        project.sql(f"CREATE TABLE orders (id int, code varchar(9), version int, n int, {table})")
    project.configure(sink={"mode": "upsert", "key": key, "order_by": order_by})
    for day in chance.sample(range(1, 6), 5):
        ids = chance.sample(range(60), 20) if day % 2 else chance.choices(range(12), k=20)
        rows = [(id, chance.choice("xy"), chance.randrange(3), day * 100 + n) for n, id in enumerate(ids)]
        lines = "".join(f"{id},{code},{version},{n}\n" for id, code, version, n in rows)
        project.write(f"{day}.csv", f"id,code,version,n\n{lines}", f"2026-03-0{day}T00:00:00Z")
        for row in rows:
            rivals = [row, newest.get(row[: len(key)], row)]
            newest[row[: len(key)]] = max(rivals, key=lambda each: each[2:] if order_by else each[3])
        if day != 3:
            project.load()
    project.load()
    assert project.rows() == sorted(newest.values())


@pytest.mark.parametrize("prefix", ["", "key "])
def test_a_repeat_after_many_new_keys_still_replaces_its_row(project, small_chunks, prefix):
    ids = [*random.Random(0).sample(range(30), 30), 5, *range(30, 50), 49, *range(50, 70)]
    project.configure(sink={"mode": "upsert", "key": "id"})
    project.write("a.csv", "id,n\n" + "".join(f"{prefix}{id},{n}\n" for n, id in enumerate(ids)))
    assert project.load() == (1, len(ids))
    assert dict(project.rows()) == {f"{prefix}{id}" if prefix else id: n for n, id in enumerate(ids)}


def test_keys_that_only_the_database_takes_for_equal_end_with_their_last_row(embedded):
    embedded.sql("CREATE TABLE orders (id text COLLATE NOCASE PRIMARY KEY, n int)")
    embedded.configure(sink={"mode": "upsert"})
    embedded.write("a.csv", "id,n\nab,1\nAB,2\nCD,3\ncd,4\n")
    embedded.load()
    assert embedded.rows() == [("AB", 2), ("cd", 4)]


def test_a_row_that_the_user_deleted_comes_back_with_a_later_file(project):
    project.sql("CREATE TABLE orders (id int PRIMARY KEY, n int)")
    project.configure(sink={"mode": "upsert"})
    project.write("a.csv", "id,n\n1,1\n", "2026-03-01T00:00:00Z")
    project.load()
    project.sql("DELETE FROM orders")
    for day in (3, 2):
        project.write(f"{day}.csv", f"id,n\n1,{day}\n", f"2026-03-0{day}T00:00:00Z")
        project.load()
    assert project.rows() == [(1, 3)]
