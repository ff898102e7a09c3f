from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from shared.common.errors import DuplicateKey, FileChanged, TransientError
from shared.databases.mssql import SqlServer, bulk_copy, loading
from tests.support import mssql
from tests.support.mssql import batch, create, insert, rows, run

server_url, server, bulk, either_path = mssql.server_url, mssql.server, mssql.bulk, mssql.either_path


def staging_tables(database):
    return [name for name in database.table_names() if name.name.startswith("lakeload_bulk_")]


def test_a_large_load_streams_through_a_staging_table_that_then_goes(server):
    table, seen = create(server, "id int PRIMARY KEY"), []
    server.ledger_schema = "etl"
    run(server, "CREATE SCHEMA etl")

    def batches():
        for start in range(0, 30_000, 10_000):
            yield batch(table, id=range(start, start + 10_000))
        seen.extend(staging_tables(server))

    with server.transaction() as session:
        assert session.insert(table, batches()) == 30_000
    server.ledger_schema = None
    assert run(server, f"SELECT COUNT(*), SUM(id) FROM {table.name}") == [(30_000, 449_985_000)]
    assert [name.schema for name in seen] == ["etl"]
    assert staging_tables(server) == []


def test_the_batches_own_error_comes_out_unchanged(server, either_path):
    table, error = create(server, "id int"), FileChanged("a.csv was replaced")

    def batches():
        yield batch(table, id=[1])
        yield batch(table, id=[2])
        raise error

    with pytest.raises(FileChanged) as raised, server.transaction() as session:
        session.insert(table, batches())
    assert raised.value is error
    assert (rows(server, table), staging_tables(server)) == ([], [])


def test_a_long_copy_keeps_in_touch_with_its_transaction(server, bulk, monkeypatch):
    monkeypatch.setattr(bulk_copy, "QUIET_SECONDS", 0)
    table, numbers = create(server, "id int"), iter(range(1000))

    def batches(session_id):
        for number in numbers:
            if number == 2:
                with closing(server.connect()) as admin:
                    admin.execute(f"KILL {session_id}")
            yield batch(table, id=[number])

    with pytest.raises(TransientError), server.transaction() as session:
        session.insert(table, batches(session.query("SELECT @@SPID")[0][0]))
    assert next(numbers) < 999  # it stopped without sending the rest
    insert(server, table, batch(table, id=[7]))
    assert (rows(server, table), staging_tables(server)) == ([(7,)], [])


def test_a_refused_load_leaves_the_transaction_usable(server, either_path):
    table = create(server, "id int IDENTITY PRIMARY KEY")
    with server.transaction() as session:
        session.insert(table, [batch(table, id=[1])])
        with pytest.raises(DuplicateKey), session.savepoint():
            session.insert(table, [batch(table, id=[2, 1, 3])])
        session.insert(table, [batch(table, id=[4])])
    assert (rows(server, table), staging_tables(server)) == ([(1,), (4,)], [])


def test_the_servers_refusal_of_a_copy_is_not_tried_again(server, bulk, monkeypatch):
    table, make = create(server, "id int"), bulk_copy._create

    def make_unique(database, landing):
        make(database, landing)
        run(database, f"CREATE UNIQUE INDEX once ON {landing.name} (c0)")

    monkeypatch.setattr(bulk_copy, "_create", make_unique)
    with pytest.raises(DuplicateKey, match=r"\(error 26(01|27)\)"):
        insert(server, table, batch(table, id=[1, 1]))


def test_a_dead_loads_table_is_swept_and_a_live_ones_is_kept(server, bulk):
    table = create(server, "id int")
    run(server, f"CREATE TABLE lakeload_bulk_{'0' * 32} (c0 int)")
    run(server, "CREATE TABLE lakeload_bulk_of_the_user (c0 int)")

    def batches():
        yield batch(table, id=[1])
        with ThreadPoolExecutor() as other:  # its load sweeps while this copy is under way
            other.submit(insert, server, table, batch(table, id=[2])).result()
        insert(server, table, batch(table, id=[3]))
        yield batch(table, id=[4])

    with server.transaction() as session:
        session.insert(table, batches())
    assert rows(server, table) == [(1,), (2,), (3,), (4,)]
    assert [name.name for name in staging_tables(server)] == ["lakeload_bulk_of_the_user"]
    run(server, "DROP TABLE lakeload_bulk_of_the_user")


def test_a_login_that_may_not_create_tables_still_loads(server, server_url, monkeypatch, caplog):
    monkeypatch.setattr(loading, "BULK_ROWS", 1)
    table, (login, signed_in) = create(server, "id int"), mssql.new_login(server, server_url)
    run(server, f"GRANT SELECT, INSERT ON {table.name} TO {login}")
    with closing(SqlServer(signed_in)) as limited, limited.transaction() as session:
        assert session.insert(table, [batch(table, id=[1]), batch(table, id=[2])]) == 2
        assert session.insert(table, [batch(table, id=[3])]) == 1
    assert rows(server, table) == [(1,), (2,), (3,)]
    assert caplog.text.count("Loading without bulk copy") == 1
