"""Set LAKELOAD_TEST_BURST to the number of files, such as 10000."""

import os
import random
import time
from collections import Counter
from contextlib import ExitStack

import pytest

from shared.triggers.poison import list_poison
from shared.triggers.queues import ARRIVALS
from tests.support.instances import Instance, eventually

FILES = int(os.environ.get("LAKELOAD_TEST_BURST", "200"))
WAVES = max(FILES // 250, 5)


@pytest.mark.timeout(600 + FILES / 4)
def test_every_row_is_loaded_once_whatever_befalls_events_and_workers(app, threads):
    chance = random.Random(3)
    app.deploy(on_arrival=True, schedule="*/10 * * * * *")

    def write(id):
        app.write(f"{id % 7}/{id}.csv", f"id,amount\n{2 * id},1.10\n{2 * id + 1},2.20\n")

    def rows():
        with app.database.transaction(read_only=True) as session:
            return session.query("SELECT count(*) FROM orders")[0][0]

    with ExitStack() as stack:
        instances = [stack.enter_context(Instance(app.host.settings, timer=True)) for _ in range(4)]
        for instance in instances:
            instance.wait_until_ready()
        late = []
        for wave in range(WAVES):
            ids = range(wave, FILES, WAVES)
            list(threads.map(write, ids))
            announced = chance.sample(ids, len(ids) * 95 // 100)
            announced += chance.choices(announced, k=len(ids) // 4) + late
            chance.shuffle(announced)
            late = [announced.pop() for _ in range(len(ids) // 10 if wave < WAVES - 1 else 0)]
            events = [app.event(f"{id % 7}/{id}.csv", cloud=id % 2) for id in announced]
            victim = chance.randrange(4)
            instances[victim].wait_until_ready()
            list(threads.map(app.send, events))
            time.sleep(chance.uniform(0, 0.5))
            instances[victim].kill()
            instances[victim] = stack.enter_context(Instance(app.host.settings, timer=True))

        def drained():
            waiting = app.host.queue(ARRIVALS).get_queue_properties().approximate_message_count
            return not waiting and app.table() and rows() >= 2 * FILES

        eventually(drained, 120 + FILES / 10)

    assert app.ids() == list(range(2 * FILES))
    assert list_poison(app.workspace) == []
    runs = app.workspace.runs.recent(limit=FILES)
    loaded = Counter()
    for run in runs:
        loaded[run.trigger] += run.files
    print(f"{WAVES} workers were killed. Files in the runs that were logged: {dict(loaded)}")
    assert loaded["arrival"] > 0
    assert [run.error for run in runs if run.error] == []
