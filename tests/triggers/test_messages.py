import json
from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.triggers.arrivals.events import read_arrivals
from shared.triggers.messages import UnreadableMessage, encode, files_waiting, own_message, read_json
from shared.triggers.queues import back_off
from tests.support.events import ACCOUNT

ODD = [None, True, -5000, 10**30, 1.5, "", "\ud83d", "a.csv", "x" * 2000, [], ["\ud83d.csv"], {"\ud83d": 1}]


def variants(message):
    """The message with each field in turn given each odd value."""
    for key, value in message.items():
        for odd in [*ODD, *(variants(value) if isinstance(value, dict) else ())]:
            yield message | {key: odd}
    yield message | {"\ud83d": 1}


@pytest.mark.parametrize("kind", ["event", "blob", "files"])
def test_a_damaged_message_is_refused_or_gives_files_that_can_be_put_back(app, kind):
    app.configure(on_arrival=True)
    blob = {"account": ACCOUNT, "container": app.container.container_name, "path": "a.csv"}
    fields = blob if kind == "blob" else {"pipeline": "orders", "paths": ["a.csv"], "waits": 1}
    message = app.event("a.csv") if kind == "event" else {"lakeload": 1, "type": kind, **fields}
    found = []
    for variant in [message, *variants(message)]:
        with suppress(UnreadableMessage):
            found += read_arrivals(app.workspace, json.dumps(variant)).files
    assert {path for files in found for path in files.paths} == {"a.csv"}
    for files in found:
        assert own_message(read_json(encode(files))) == files
        assert timedelta() < back_off(files.waits, 4) <= timedelta(seconds=4)


@given(st.lists(st.tuples(st.sampled_from('a"\\\x01ü😀'), st.integers(1, 1024)), min_size=1, max_size=200))
def test_paths_are_shared_out_over_messages_that_a_queue_takes(names):
    paths = [character * length for character, length in names]
    texts = [encode(message) for message in files_waiting("orders", paths)]
    assert max(map(len, texts)) <= 64 * 1024
    assert [path for text in texts for path in own_message(read_json(text)).paths] == paths
