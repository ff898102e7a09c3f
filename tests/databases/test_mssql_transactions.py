from contextlib import closing, suppress

import pytest

from shared.common.columns import INTEGER, Column
from shared.common.errors import BadData, LakeloadError, TransientError
from shared.databases.mssql import statements
from shared.databases.tables import TableName
from tests.support import mssql
from tests.support.mssql import batch, create, is_babelfish, read, rows, run

server_url, server, bulk, either_path = mssql.server_url, mssql.server, mssql.bulk, mssql.either_path


def test_row_counts_ignore_triggers_and_nocount(server):
    table, audit = create(server, "id int"), create(server, "id int")
    body = f"INSERT INTO {audit.name} VALUES (1), (2), (3), (4), (5)"
    run(server, f"CREATE TRIGGER audits ON {table.name} AFTER INSERT, UPDATE AS {body}")
    with server.transaction() as session:
        assert session.insert(table, [batch(table, id=[1, 2])]) == 2
        assert session.query(f"SELECT COUNT(*) FROM {audit.name}") == [(5,)]  # it fired once
        assert session.execute(f"UPDATE {table.name} SET id = 3 WHERE id = ?", [1]) == 1
        session.execute("SET NOCOUNT ON")
        assert session.execute(f"UPDATE {table.name} SET id = 4 WHERE id = ? -- none", [1]) == 0
        assert session.execute(f"DELETE FROM {table.name};") == 2


@pytest.mark.parametrize("call", [run, read, "execute"])
def test_an_error_after_a_procedures_first_result_is_raised(server, call):
    table = create(server, "id int")
    body = f"SELECT 1 AS a; INSERT INTO {table.name} VALUES (1); SELECT 2 AS b; RAISERROR('late', 16, 1)"
    run(server, f"CREATE PROCEDURE {table.name}_after AS {body}")
    with pytest.raises(LakeloadError, match="late"):
        if call == "execute":
            with server.transaction() as session:
                session.execute(f"EXEC {table.name}_after")
        else:
            call(server, f"EXEC {table.name}_after")
    assert rows(server, table) == []


def test_a_sources_own_error_is_not_a_refusal_of_rows(server):
    with pytest.raises(LakeloadError, match="zero") as raised:
        read(server, "SELECT 1 / ?", 0)
    assert type(raised.value) is LakeloadError


def test_nothing_commits_after_the_server_has_rolled_back(server):
    table = create(server, "id int")
    with pytest.raises(TransientError, match="rolled the transaction back"), server.transaction() as session:
        session.execute(f"INSERT INTO {table.name} VALUES (1)")
        with suppress(LakeloadError):
            session.execute("ROLLBACK; RAISERROR('undone', 16, 1)")
        session.execute(f"INSERT INTO {table.name} VALUES (2)")
    assert rows(server, table) == []


def test_a_triggers_refusal_is_bad_data_and_is_not_tried_again(server):
    table = create(server, "id int")
    body = "IF EXISTS (SELECT 1 FROM inserted WHERE id < 0) THROW 51000, 'no negative ids', 1"
    run(server, f"CREATE TRIGGER refuses ON {table.name} AFTER INSERT AS {body}")
    with pytest.raises(BadData, match="no negative ids"), server.transaction() as session:
        session.insert(table, [batch(table, id=[1])])
        with session.savepoint():
            session.insert(table, [batch(table, id=[-1])])
    assert rows(server, table) == []


@pytest.mark.parametrize("statement", ["BEGIN TRANSACTION", "ROLLBACK"])
def test_sql_that_unbalances_the_transaction_is_an_error(server, statement):
    table = create(server, "id int")
    with pytest.raises(LakeloadError, match="pair BEGIN with COMMIT"), server.transaction() as session:
        session.execute(f"INSERT INTO {table.name} VALUES (1)")
        session.execute(statement)
        session.execute(f"INSERT INTO {table.name} VALUES (2)")
    assert rows(server, table) == []


def test_a_users_use_does_not_move_the_load_to_another_database(server):
    if run(server, "SELECT CAST(SERVERPROPERTY('EngineEdition') AS int)") == [(5,)] and not is_babelfish(
        server
    ):
        pytest.skip("Azure SQL Database refuses USE")
    with server.transaction() as session:
        before = session.query("SELECT DB_NAME()")
        session.execute("USE master; SELECT 1")
        assert session.query("SELECT DB_NAME()") == before


def test_a_lock_that_is_not_granted_is_an_error(server, monkeypatch):
    monkeypatch.setattr(statements, "LOCK_WAIT_SECONDS", 0.05)
    with server.transaction() as holder, server.transaction() as waiter:
        holder.lock("x" * 300 + "a")
        waiter.lock("x" * 300 + "b")
        with pytest.raises(TransientError, match="did not grant"):
            waiter.lock("x" * 300 + "a")


def test_a_pinned_table_can_be_loaded_but_not_retyped(server, monkeypatch):
    table = create(server, "id int")
    monkeypatch.setattr(statements, "LOCK_WAIT_SECONDS", 0.05)
    with server.transaction() as holder:
        assert holder.pin(TableName(table.name.name)) == table
        with server.transaction() as other:
            assert other.insert(other.pin(table.name), [batch(table, id=[1])]) == 1
        with pytest.raises(TransientError, match="did not grant"), server.transaction() as other:
            other.retype_column(TableName(table.name.name), Column("id", INTEGER), empty=False)


@pytest.mark.parametrize("abort", ["ON", "OFF"])
def test_a_procedure_that_is_left_unread_is_undone(server, abort):
    table = create(server, "id int")
    many = "SELECT REPLICATE('x', 1000) AS x FROM " + ", ".join(
        f"(VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)) AS t{n} (n)" for n in range(5)
    )
    body = f"SET XACT_ABORT {abort}; BEGIN TRANSACTION; INSERT INTO {table.name} VALUES (1); {many}; COMMIT"
    run(server, f"CREATE PROCEDURE {table.name}_many AS {body}")
    with server.read(f"EXEC {table.name}_many") as result:
        assert [column.name for column in result.columns] == ["x"]
    assert rows(server, table) == []


def test_a_commit_on_a_lost_connection_is_transient(server):
    table = create(server, "id int")
    with pytest.raises(TransientError), server.transaction() as session:
        session.execute(f"INSERT INTO {table.name} VALUES (1)")
        with closing(server.connect()) as admin:
            admin.execute(f"KILL {session.query('SELECT @@SPID')[0][0]}")
            admin.execute(f"DELETE FROM {table.name} WITH (TABLOCKX)")
    assert rows(server, table) == []
