"""A row that commits after later ones, written on a connection of its own."""

import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import pytest

from shared.databases.mssql import transactions as mssql_transactions
from shared.sources.database import progress, transactions
from tests.support.mssql import is_babelfish, skip_on_babelfish

NOON = "2026-01-05 12:00:00"


def now():
    return datetime.now(UTC).replace(tzinfo=None)


@pytest.mark.parametrize("columns", ["id int PRIMARY KEY, at STAMP NULL", "id int, at STAMP NULL"])
@pytest.mark.parametrize("cursor", ["id", "at"])
def test_a_row_that_commits_late_loads_once(server, cursor, columns):
    server.create(columns)
    server.copy(cursor=cursor)
    with server.uncommitted((2, NOON)):
        server.insert((3, "2026-01-05 12:00:01"))
        assert (server.copied(), server.copied()) == (1, 0)
        assert not server.has_new_rows()
    assert server.has_new_rows()
    assert (server.copied(), server.copied(), server.ids()) == (1, 0, [2, 3])


def outlast_the_lookback(project, cursor):
    project.create()
    project.insert((1, NOON))
    copy_around_an_open_transaction(project, cursor, "0s")


def copy_around_an_open_transaction(project, cursor, lookback):
    project.copy(cursor=cursor, lookback=lookback)
    project.load()
    with project.uncommitted((2, now())):
        for id in (3, 4):
            project.insert((id, now()))
            assert project.copied() == 1
    assert (project.copied(), project.copied(), project.ids()) == (1, 0, [1, 2, 3, 4])


@pytest.mark.parametrize("cursor", ["id", "at"])
def test_an_open_transaction_is_waited_for_beyond_the_lookback(server, cursor):
    skip_on_babelfish(server.crm, "does not list open transactions")
    outlast_the_lookback(server, cursor)


@contextmanager
def monitored(database):
    """InnoDB renews its list of transactions only when nobody has read it for 0.1 s."""
    done = threading.Event()

    def monitor():
        with database.transaction() as session:
            while not done.wait(0.01):
                session.query("SELECT 1 FROM information_schema.innodb_trx")

    with ThreadPoolExecutor(1) as thread:
        monitoring = thread.submit(monitor)
        try:
            yield
        finally:
            done.set()
        monitoring.result()


@pytest.mark.parametrize("cursor", ["id", "at"])
def test_a_transaction_that_a_stale_list_leaves_out_is_waited_for(copying, mysql_url, cursor):
    with copying(mysql_url) as project, monitored(project.crm):
        outlast_the_lookback(project, cursor)


def test_a_statement_that_mysql_cannot_list_hides_no_transaction(copying, mysql_url):
    """MySQL refuses to give the list while a running statement holds an emoji. MariaDB gives it."""
    with copying(mysql_url) as project, ThreadPoolExecutor(1) as thread:
        project.change("CREATE TABLE notes (size int)")
        with project.crm.transaction() as gate:
            gate.query("SELECT GET_LOCK(DATABASE(), 0)")
            waits = "INSERT INTO notes VALUES (LENGTH('\U0001f600')), (GET_LOCK(DATABASE(), 60))"
            running = thread.submit(project.change, waits)
            try:
                outlast_the_lookback(project, "at")
            finally:
                gate.query("SELECT RELEASE_LOCK(DATABASE())")
        running.result()


def test_a_list_that_nobody_else_reads_holds_nothing_back(copying, mysql_url):
    with copying(mysql_url) as project:
        for _ in range(300):  # other tests may be reading it
            time.sleep(0.15)
            if not (listed := transactions.look(project.crm, None)[1]):
                break
        assert listed == []


@pytest.mark.parametrize("cursor", ["id", "at"])
@pytest.mark.parametrize(("url", "lookback"), [("postgres_url", "0s"), ("mysql_url", "15m")])
def test_a_user_without_privileges_gets_late_rows(copying, request, url, lookback, cursor):
    with copying(request.getfixturevalue(url)) as project:
        project.create()
        project.insert((1, NOON))
        with project.as_a_user_who_may_only_read():
            copy_around_an_open_transaction(project, cursor, lookback)


@pytest.mark.parametrize("seed", range(3))
def test_rows_in_any_order_within_the_lookback_load_once(lite, seed):
    chance = random.Random(seed)
    ids = sorted(range(200), key=lambda id: id + chance.randrange(60))
    stamps = [None, NOON, "2026-01-05 12:01:00", "2026-01-05 12:09:00", "2099-01-01 00:00:00"]
    lite.create()
    lite.copy(cursor="at", max_rows=chance.choice([5, 1000]))
    for start in range(0, 200, 20):
        lite.insert(*((id, chance.choice(stamps)) for id in ids[start : start + 20]))
        assert lite.copied() == 20
    assert (lite.copied(), lite.ids()) == (0, list(range(200)))


@pytest.mark.parametrize(("most", "first"), [(progress.MOST_BEHIND_WRITER, 6000), (4000, 4000)])
def test_a_late_transaction_of_any_size_loads_once(server, monkeypatch, most, first):
    skip_on_babelfish(server.crm, "does not list open transactions")
    monkeypatch.setattr(progress, "MOST_BEHIND_WRITER", most)
    monkeypatch.setattr(progress, "OPEN_IDS", 2000)
    monkeypatch.setattr(transactions, "_PATIENCE_SECONDS", 0.2)
    server.create()
    server.copy(cursor="id")
    with server.uncommitted(*((id, None) for id in range(0, 12_000, 2))):
        server.insert(*((id, None) for id in range(1, 12_000, 2)))
        assert server.copied() == first
    monkeypatch.setattr(transactions, "_PATIENCE_SECONDS", 5)  # InnoDB's list may be out of date
    monkeypatch.setattr(progress, "MOST_BEHIND_WRITER", 12_000)  # and another test may be writing
    assert (server.copied(), server.ids()) == (12_000 - first, list(range(12_000)))


def test_a_writer_whose_current_database_is_another_is_waited_for(copying, mysql_url):
    with copying(mysql_url) as project:
        project.create()
        project.insert((1, NOON))
        project.copy(cursor="at", lookback="0s")
        project.load()
        with project.crm.transaction() as session:
            home = session.default_schema()
            session.execute("USE information_schema")
            session.execute(f"INSERT INTO {home}.src VALUES (2, '{now()}')")
            for id in (3, 4):
                time.sleep(0.15)  # which lets InnoDB renew its list
                project.insert((id, now()))
                assert project.copied() == 1
        assert (project.copied(), project.ids()) == (1, [1, 2, 3, 4])


def test_an_error_in_sql_servers_list_is_not_taken_for_a_missing_privilege(copying, mssql_url, monkeypatch):
    monkeypatch.setattr(mssql_transactions, "_WITHOUT_LIST", re.compile("no such server"))
    monkeypatch.setattr(mssql_transactions, "_OPEN", "SELECT 1 / 0, 0, 0")
    with copying(mssql_url) as project:
        project.create()
        project.copy(cursor="id")
        assert "(error 8134)" in project.failure()


def test_late_rows_that_are_twins_of_copied_ones_load_once(lite):
    lite.create("id int, at STAMP NULL")
    lite.insert(*((id, NOON) for id in range(8000)))
    lite.copy(cursor="at")
    lite.load()
    lite.insert(*((id, NOON) for id in range(1000)))  # each the twin of a row that was copied
    assert (lite.copied(), lite.copied()) == (1000, 0)
    assert lite.ids() == sorted([*range(8000), *range(1000)])


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_rows_that_keep_coming_with_one_date_load_once_however_many(lite, mode):
    lite.create("id int PRIMARY KEY, day date")
    lite.copy({"mode": mode}, cursor="day")
    for start in range(0, 15_000, 5000):
        lite.insert(*((id, "2026-01-05") for id in range(start, start + 5000)))
        lite.load()
    assert (lite.copied(), lite.ids()) == (0, list(range(15_000)))


def test_thousands_of_late_rows_without_a_key_load_once(lite):
    lite.create("id int, day date")
    lite.copy(cursor="day")
    lite.insert(*((id, "2026-01-05") for id in range(5000)))
    lite.load()
    lite.insert(*((id, "2026-01-05") for id in range(5000, 10_000)))
    assert (lite.copied(), lite.copied(), lite.ids()) == (5000, 0, list(range(10_000)))


def test_a_rowversion_stops_before_the_oldest_open_transaction(copying, mssql_url):
    with copying(mssql_url) as project:
        if is_babelfish(project.crm):
            pytest.skip("Not run on Babelfish, which has no MIN_ACTIVE_ROWVERSION")
        project.create("id int PRIMARY KEY, version rowversion")
        project.copy({"mode": "upsert"}, cursor="version")
        with project.uncommitted((2, "DEFAULT")):
            project.insert((3, "DEFAULT"))
            assert project.copied() == 0
        assert (project.copied(), project.copied(), project.ids()) == (2, 0, [2, 3])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cursor", ["id", "at"])
def test_writers_that_commit_in_any_order_lose_and_repeat_nothing(postgres, cursor, seed):
    chance, writers = random.Random(seed), []
    postgres.create("id int, at STAMP NULL")
    postgres.copy(cursor=cursor, lookback="0s", max_rows=chance.choice([2, 100]))
    for id in range(20):
        with ExitStack() as opening:
            session = opening.enter_context(postgres.crm.transaction())
            postgres.insert((id, now()), session=session)
            writers.append(opening.pop_all())
        while writers and chance.random() < 0.5:
            writers.pop(chance.randrange(len(writers))).close()
        if chance.random() < 0.6:
            postgres.load()
    for writer in writers:
        writer.close()
    postgres.load()
    assert postgres.ids() == list(range(20))


def test_a_late_row_cannot_hide_among_many_that_were_deleted(lite):
    lite.create("id int, at STAMP NULL")
    lite.insert(*((id, NOON) for id in range(8000)))
    lite.copy(cursor="at")
    lite.load()
    lite.change("DELETE FROM src")
    lite.insert((-1, NOON))
    assert (lite.copied(), lite.ids()) == (1, list(range(-1, 8000)))
