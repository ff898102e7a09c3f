import copy
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.common.errors import LakeloadError, LostRace, TransientError
from shared.control import store as store_module
from shared.control.sqlite_store import SqliteStore
from shared.control.store import ABSENT, Write
from shared.control.table_store import TableStore
from shared.storage.accounts import StorageAccount
from tests.support.databases import unique_name


def contents(store, partition="p", **options):
    return [(document.key, document.value) for document in store.scan(partition, **options)]


def keys(store, **options):
    return [key for key, _ in contents(store, **options)]


def count_up(value):
    return {"n": (value or {"n": 0})["n"] + 1}


def test_a_new_store_is_empty(store):
    store.delete("p", "k")
    assert (store.get("p", "k"), contents(store)) == (None, [])


def test_only_the_first_create_wins(store):
    created = store.create("p", "k", {"n": 1})
    with pytest.raises(LostRace):
        store.create("p", "k", {"n": 2})
    assert store.get("p", "k") == created
    assert store.get("other", "k") is None


def test_a_stale_version_neither_replaces_nor_deletes(store):
    first = store.create("p", "k", {"n": 1, "old": True})
    second = store.replace("p", "k", {"n": 2}, first.version)
    with pytest.raises(LostRace):
        store.replace("p", "k", {"n": 3}, first.version)
    with pytest.raises(LostRace):
        store.delete("p", "k", first.version)
    assert contents(store) == [("k", {"n": 2})]
    store.delete("p", "k", second.version)
    store.delete("p", "k", second.version)
    with pytest.raises(LostRace):
        store.replace("p", "k", {"n": 3}, second.version)
    assert contents(store) == []


@pytest.mark.parametrize("loser", [Write("b", {}, ABSENT), Write("missing", None)], ids=["create", "delete"])
def test_a_commit_is_all_or_nothing(store, loser):
    store.put_many("p", {"a": {"n": 1}, "b": {"n": 1}, "c": {"n": 1}})
    version = store.get("p", "a").version
    writes = [Write("a", {"n": 2}, version), Write("c", None), Write("d", {"n": 2})]
    with pytest.raises(LostRace):
        store.commit("p", [*writes, loser])
    assert contents(store) == [("a", {"n": 1}), ("b", {"n": 1}), ("c", {"n": 1})]
    store.commit("p", writes)
    assert contents(store) == [("a", {"n": 2}), ("b", {"n": 1}), ("d", {"n": 2})]


def test_scan_goes_in_key_order_from_a_start_up_to_a_limit(store):
    store.put_many("p", [(key, {}) for key in ["b", "a_1", "a.2", "a-3", "a", "A", "a0", "a/ü", "9"]])
    assert keys(store) == ["9", "A", "a", "a-3", "a.2", "a0", "a_1", "a/ü", "b"]
    assert keys(store, prefix="a", start="a.2", limit=2) == ["a.2", "a0"]
    assert keys(store, prefix="a/") == ["a/ü"]
    assert keys(store, prefix="a", start="b") == keys(store, limit=0) == []


def test_scan_passes_the_end_of_a_page(store):
    store.put_many("p", {f"{n:04}": {} for n in range(1005)})
    assert keys(store) == [f"{n:04}" for n in range(1005)]


def test_awkward_keys_stay_apart(store):
    awkward = ["", "!", "'", "a/b", "a~2fb", "a#?\\\0\n%20", "\ud800", "😀" * 2048, "x" * 300, "x" * 301]
    store.put_many("o'dd/\n", {key: {"n": n} for n, key in enumerate(awkward)})
    assert [store.get("o'dd/\n", key).value["n"] for key in awkward] == list(range(len(awkward)))
    assert contents(store, "o'dd/\n", prefix="x" * 301) == [("x" * 301, {"n": 9})]
    assert len(contents(store, "o'dd/\n")) == len(awkward)


@settings(max_examples=15)
@given(items=st.dictionaries(st.text(), st.text(), max_size=4), prefix=st.text(max_size=1))
def test_any_text_comes_back(store, items, prefix):
    partition = unique_name()
    store.put_many(partition, {key: {"text": text} for key, text in items.items()})
    found = {key: value["text"] for key, value in contents(store, partition, prefix=prefix)}
    assert found == {key: text for key, text in items.items() if key.startswith(prefix)}


def test_a_large_value_comes_back_and_shrinks_again(store):
    value = {"text": "0123456789" * 40_000, "big": 2**70, "odd": 'é"\\😀'}
    store.put("p", "k", value)
    assert store.get("p", "k").value == value
    store.put("p", "k", {})
    assert store.get("p", "k").value == {}


def test_sizes_past_the_limits_are_refused(store):
    with pytest.raises(LakeloadError, match="the limit is 450,000"):
        store.put("p", "k", {"text": "x" * 450_000})
    with pytest.raises(LakeloadError, match="longer than 2,048"):
        store.get("p", "k" * 2049)


def test_a_newer_format_is_refused(store, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(store_module, "FORMAT", 2)
        store.put("p", "k", {})
    with pytest.raises(LakeloadError, match=r"format 2.*Upgrade lakeload"):
        store.update("p", "k", count_up)


def test_an_update_that_declines_changes_nothing(store):
    assert store.update("p", "k", lambda value: None) is None
    created = store.create("p", "k", {"n": 1})
    assert store.update("p", "k", lambda value: value.clear()) == {"n": 1}
    assert store.get("p", "k") == created


def test_an_update_needs_no_read_of_what_this_process_saw_last(relay, table):
    store = TableStore(relay.account, table)
    store.put("p", "k", {"n": 0})
    relay.requests.clear()
    assert (store.update("p", "k", count_up), relay.requests) == ({"n": 1}, ["PUT"])


@pytest.mark.parametrize("seen", [None, {"n": 1}])
def test_what_this_process_saw_last_never_overrules_another(store, seen):
    rival = copy.copy(store)
    store.put("p", "k", seen) if seen else store.get("p", "k")
    rival.put("p", "k", {"n": 5})
    assert store.update("p", "k", count_up) == {"n": 6}
    rival.put("p", "k", {"n": 9})
    assert store.update("p", "k", lambda value: None if value["n"] == 6 else {"n": 0}) == {"n": 0}
    rival.delete("p", "k")
    assert store.update("p", "k", count_up) == {"n": 1}


def test_racing_updates_all_count(store):
    with ThreadPoolExecutor(4) as pool:
        counts = list(pool.map(lambda _: store.update("p", "k", count_up)["n"], range(24)))
    assert sorted(counts) == list(range(1, 25))


def test_racing_processes_share_a_new_file(tmp_path):
    script = """import sys
from shared.control.sqlite_store import SqliteStore
store = SqliteStore(sys.argv[1])
for _ in range(25):
    store.update("p", "k", lambda value: {"n": (value or {"n": 0})["n"] + 1})"""
    workers = [subprocess.Popen([sys.executable, "-c", script, tmp_path / "control.db"]) for _ in range(4)]
    assert [worker.wait() for worker in workers] == [0] * 4
    assert contents(SqliteStore(tmp_path / "control.db")) == [("k", {"n": 100})]


def test_a_writer_killed_at_work_leaves_whole_commits(tmp_path):
    script = """import itertools, sys
from shared.control.sqlite_store import SqliteStore
from shared.control.store import Write
store = SqliteStore(sys.argv[1])
for n in itertools.count():
    store.commit("p", [Write(str(key), {"n": n}) for key in range(50)])
    print(n, flush=True)"""
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path / "c.db"], stdout=subprocess.PIPE
    ) as worker:
        confirmed = [int(worker.stdout.readline()) for _ in range(5)]
        worker.kill()
    (stored,) = {value["n"] for _, value in contents(SqliteStore(tmp_path / "c.db"))}
    assert stored >= confirmed[-1]
    with closing(sqlite3.connect(tmp_path / "c.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "control.db").write_text("not a database" * 100)
    with pytest.raises(LakeloadError, match=r"control\.db: file is not a database"):
        SqliteStore(tmp_path / "control.db").get("p", "k")


def test_a_lost_answer_is_not_a_lost_race(relay, table):
    store = TableStore(relay.account, table)
    store.put("p", "other", {})
    relay.lose_next_write()
    created = store.create("p", "k", {"n": 1})
    relay.lose_next_write()
    replaced = store.replace("p", "k", {"n": 2}, created.version)
    assert store.get("p", "k") == replaced
    relay.lose_next_write()
    store.commit("p", [Write("k", {"n": 3}, replaced.version), Write("other", None)])
    assert contents(store) == [("k", {"n": 3})]


def test_an_update_with_a_lost_answer_counts_once_though_another_followed(relay, azurite, table):
    store, rival = TableStore(relay.account, table), TableStore(StorageAccount(azurite), table)
    store.put("p", "k", {"n": 0})
    relay.lose_next_write(meanwhile=lambda: rival.update("p", "k", count_up))
    store.update("p", "k", count_up)
    assert contents(store) == [("k", {"n": 2})]


def test_an_outage_is_transient(relay, table):
    relay.down = True
    with pytest.raises(TransientError, match=f"control state in the table devstoreaccount1/{table}"):
        TableStore(relay.account, table).put("p", "k", {})
    assert len(relay.requests) == 3
