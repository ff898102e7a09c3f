"""Whatever happens to files between runs and events, each row is in the sink once, or its file is named."""

import itertools
import os
import random
import re
from collections import Counter
from contextlib import suppress

import pytest

from shared.common.errors import LakeloadError
from shared.engine.audit import Fault
from shared.operations.state import backfill
from shared.operations.verify import verify
from tests.sources.files.events import on_event
from tests.support.site import Site

SEEDS = int(os.environ.get("LAKELOAD_TEST_SEEDS", "2"))
NAMES = [f"in/{number}.csv" for number in range(5)]


def lines(ids):
    return "".join(f"{id}\n" for id in ids)


class History:
    """No id is written twice. A blob is renamed as on a flat namespace, by a copy and a delete."""

    def __init__(self, site, sink, seed):
        self.site, self.sink, self.chance = site, sink, random.Random(seed)
        self.files, self.ids, self.steps = {}, itertools.count(), []
        self.been = set()  # each path with the first id of each file that it has had

    def step(self):
        often = [self.write, self.grow, self.rename, self.event, self.event, self.run]
        seldom = [self.rotate, self.swap, self.delete, self.spoil, self.empty, self.touch, self.backfill]
        step = self.chance.choice(often * 3 + seldom)
        paths = self.chance.sample(NAMES, 2)
        self.steps.append(f"{step.__name__} {paths}")
        step(*paths)

    def _fresh(self):
        return list(itertools.islice(self.ids, self.chance.randint(1, 2)))

    def _put(self, path, ids):
        self.files[path] = ids
        self.been.add((path, ids[0]))
        self.site.write(path, "id\n" + lines(ids))

    def write(self, path, _):
        if self.chance.random() < 0.5:
            self.delete(path, _)  # so that it is another file, and not the same one written over
        self._put(path, self._fresh())

    def grow(self, path, _):
        self._put(path, self.files.get(path, []) + self._fresh())

    def spoil(self, path, _):
        """It is set aside until it is written over."""
        self._put(path, [*self.files.get(path, []), f"{next(self.ids)},too,wide"])

    def empty(self, path, _):
        """As an upload or a new log begins."""
        self.delete(path, _)
        self.files[path] = []
        self.site.write(path, "")

    def touch(self, path, _):
        if self.files.get(path):
            self._put(path, self.files[path])

    def rename(self, old, new):
        if not self.files.get(old):
            return
        if self.site.container:
            # To come back to a path is to overwrite it once more, which on_overwrite: append adds by design.
            if (new, self.files[old][0]) in self.been:
                return
            self._put(new, self.files[old])
            self.delete(old, new)
        else:
            self.site.rename(old, new)
            self.files[new] = self.files.pop(old)

    def rotate(self, *_):
        for old, new in reversed(list(itertools.pairwise(NAMES))):
            self.rename(old, new)
        self._put(NAMES[0], self._fresh())

    def swap(self, one, other):
        away = f"away/{len(self.steps)}"
        for old, new in ((one, away), (other, one), (away, other)):
            self.rename(old, new)

    def delete(self, path, _):
        if self.files.pop(path, None) is not None:
            self.site.delete(path)

    def event(self, path, _):
        on_event(self.site, path)
        self.loaded()

    def backfill(self, path, _):
        if path not in self.run() and path in self.files:
            with suppress(*[LakeloadError] * self.sink.startswith("theirs")):  # its rows may not be found
                backfill(self.site.workspace, "orders", None, None, [path]).apply()
            self.run()

    def run(self, *_):
        aside = self.site.set_aside()
        due = {id for path, ids in self.files.items() if path in NAMES and path not in aside for id in ids}
        assert due - self.loaded() == set(), (self.steps, self.files)
        return aside

    def miscounts(self):
        audit = verify(self.site.workspace, "orders", deep=True)
        return [each for each in audit.discrepancies if each.kind in (Fault.ROWS_MISSING, Fault.ROWS_EXTRA)]

    def loaded(self):
        if self.sink == "lake":
            counts = Counter(self.site.ids())
        else:
            counts = (
                Counter(id for (id,) in self.site.rows(columns=["id"])) if self.site.table() else Counter()
            )
        assert [id for id, count in counts.items() if count > 1] == [], (self.steps, self.files)
        return set(counts)


def set_up(site, sink, source):
    if sink.startswith("theirs"):
        site.sql("CREATE TABLE orders (id int, path text)")
        site.configure(source=source, extra_columns={"path": "{path}"} if "path" in sink else {})
    elif sink == "lake":
        site.convert(source)
    else:
        site.configure(source=source, sink={"mode": "upsert", "key": "id"} if sink == "upsert" else {})


@pytest.fixture
def history(request, tmp_path, sqlite_url, place, sink, on_overwrite, seed):
    storage = map(request.getfixturevalue, ["container", "azurite"] if place == "blobs" else [])
    with Site(tmp_path, sqlite_url, *storage) as site:
        set_up(site, sink, {"on_overwrite": on_overwrite, "max_files": 1 if seed % 2 else 100})
        yield History(site, sink, f"{place} {sink} {on_overwrite} {seed}")


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("on_overwrite", [None, "append", "replace"])
@pytest.mark.parametrize("sink", ["append", "upsert", "theirs", "theirs_with_path", "lake"])
@pytest.mark.parametrize("place", ["folder", "blobs"])
def test_no_row_is_lost_or_doubled(history, place, sink, on_overwrite):
    for _ in range(40):
        history.step()
    aside = history.run()
    if on_overwrite and not sink.startswith("theirs"):
        spoilt = {path for path, ids in history.files.items() if "wide" in lines(ids)}
        assert {path for path in aside if history.files[path]} == spoilt
    assert history.miscounts() == []


@pytest.mark.parametrize("seed", [0])
@pytest.mark.parametrize(
    ("place", "sink", "on_overwrite", "steps", "aside"),
    [
        ("folder", "append", None, "rotate run rotate event0 rotate event1 event0", ""),
        ("folder", "lake", None, "rotate run rotate event0", ""),
        ("folder", "lake", "append", "write0 run write1 swap01 event0 swap01", ""),
        ("folder", "append", "append", "write0 run rename01 spoil0 event0", "0"),
        ("folder", "theirs_with_path", "replace", "write0 write1 run swap01 run swap01", ""),
        ("folder", "theirs_with_path", "replace", "write0 run rename01 write0 run rename10", ""),
        ("folder", "theirs_with_path", "append", "write0 run rename01 grow1 run write1", ""),
        ("folder", "append", "append", "write0 run rename01 empty0 event0", ""),
        ("blobs", "append", "append", "write0 run rename01 empty0 event0", ""),
        ("blobs", "lake", "append", "write0 run rename01 empty0 event0", ""),
        ("blobs", "append", "replace", "write1 write2 run rotate", ""),
        ("blobs", "append", "replace", "rotate run rotate run rotate", ""),
        ("blobs", "lake", "replace", "rotate run rotate event1 run rotate", ""),
        ("blobs", "lake", "replace", "write0 write1 run rename01", ""),
    ],
)
def test_a_history_that_needs_care(history, steps, aside):
    for name, numbers in re.findall(r"([a-z]+)(\d*)", steps):
        getattr(history, name)(*(NAMES[int(number)] for number in (numbers + "00")[:2]))
    assert list(history.run()) == [NAMES[int(number)] for number in aside]
    assert history.miscounts() == []
