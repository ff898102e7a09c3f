"""The comparison itself, against plain counting."""

import random
from collections import Counter

import pyarrow as pa
import pytest

from shared.common.columns import INTEGER, Column
from shared.verify import partitions
from shared.verify.comparer import Mismatch, Role, Rows, Rules, compare
from shared.verify.hashing import Layout

COLUMNS = {name: Column(name, INTEGER) for name in ("id", "n")}


def side(rows, role):
    for start in range(0, len(rows), 100):
        batch = pa.RecordBatch.from_pylist([{"id": id, "n": n} for id, n in rows[start : start + 100]])
        yield Rows(batch, role)


def counts(result):
    return {each: result.of(each).count for each in Mismatch if result.of(each).count}


@pytest.fixture(params=["in memory", "on disk", "in passes"])
def room(request, monkeypatch):
    if request.param != "in memory":
        monkeypatch.setattr(partitions, "MEMORY_BYTES", 40_000)
    if request.param == "in passes":
        monkeypatch.setattr(partitions, "DISK_BYTES", 400_000)
    return request.param


@pytest.mark.parametrize("seed", range(2))
def test_it_counts_as_a_multiset_does_however_little_room_it_has(room, seed):
    chance, reads = random.Random(seed), []
    source, sink = ([(chance.randrange(300), chance.choice([None, 0])) for _ in range(700)] for _ in range(2))

    def read():
        reads.append(1)
        return [*side(source, Role.EXPECTED), *side(sink, Role.HELD)]

    result = compare(Layout(COLUMNS), Rules(), read)
    surplus = Counter(sink) - Counter(source)
    doubled = sum(count for row, count in surplus.items() if row in source)
    assert counts(result) == {
        Mismatch.MISSING: (Counter(source) - Counter(sink)).total(),
        Mismatch.DOUBLED: doubled,
        Mismatch.EXTRA: surplus.total() - doubled,
    }
    assert (len(reads) > 1) == (room == "in passes")


def test_an_upsert_expects_the_last_row_of_each_key_and_names_the_first_that_differ(room):
    chance = random.Random(1)
    source = [(chance.randrange(300), number) for number in range(900)]
    newest = sorted(dict(source).items(), key=lambda row: row[1])
    sink = [(id, -1) for id, _ in newest[:7]] + newest[7:]
    layout, rules = Layout(COLUMNS, ("id",), label=("id",)), Rules(upsert=True, from_files=True)
    result = compare(layout, rules, lambda: [*side(source, Role.EXPECTED), *side(sink, Role.HELD)])
    assert counts(result) == {Mismatch.ALTERED: 7}
    assert result.of(Mismatch.ALTERED).first == [(number, str(id)) for id, number in newest[:5]]
