"""What every database promises about transactions, locks and errors."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from shared.common.columns import Column, parse_type
from shared.common.errors import BadData, DuplicateKey, LakeloadError, RowsRefused, TransientError
from shared.databases import base, pool
from tests.databases.tables import ID, NOTE, batch, create, insert, read, rows, run

SIZES = pytest.mark.parametrize("count", [2, 3000], ids=["small", "bulk"])


def numbered(count):
    return [(number, f"row {number}") for number in range(count)]


@SIZES
def test_an_error_from_the_batches_propagates_and_loads_nothing(database, count):
    table, fault = create(database, ID, NOTE), BadData("line 7")

    def batches():
        yield batch(table, numbered(count))
        raise fault

    with pytest.raises(BadData) as raised, database.transaction() as session:
        session.insert(table, batches())
    assert raised.value is fault
    assert rows(database, table) == []


def test_empty_and_sliced_batches(database):
    table = create(database, ID, NOTE)
    with database.transaction() as session:
        assert session.insert(table, []) == 0
        assert session.insert(table, [batch(table, []), batch(table, numbered(100)).slice(40, 50)]) == 50
    assert rows(database, table) == numbered(100)[40:90]


@SIZES
def test_a_savepoint_undoes_a_duplicate_and_keeps_the_rest(database, count):
    table = create(database, ID, NOTE, key=("id",))
    with database.transaction() as session:
        session.insert(table, [batch(table, [(-1, "before")])])
        with pytest.raises(DuplicateKey), session.savepoint():
            session.insert(table, [batch(table, [*numbered(count), (-1, "again")])])
        with session.savepoint():
            session.insert(table, [batch(table, [(0, "after")])])
    assert rows(database, table) == [(-1, "before"), (0, "after")]


@SIZES
@pytest.mark.parametrize("bad", [(-1, "negative"), (7, None)], ids=["check", "null"])
def test_a_broken_constraint_refuses_the_rows(database, count, bad):
    run(database, "CREATE TABLE t (id bigint CHECK (id >= 0), note varchar(20) NOT NULL)")
    with pytest.raises(RowsRefused) as raised, database.transaction() as session:
        table = session.pin(database.table_name("t"))
        session.insert(table, [batch(table, [*numbered(count), bad])])
    assert not isinstance(raised.value, DuplicateKey)
    assert rows(database, table) == []


def test_wrong_sql_is_neither_passing_nor_bad_data(database):
    for action in (run, read):
        with pytest.raises(LakeloadError, match="missing") as raised:
            action(database, "SELECT a FROM missing")
        assert not isinstance(raised.value, TransientError | RowsRefused | BadData)


def test_a_later_statement_of_a_script_runs_or_fails(database):
    table = create(database, ID, key=("id",))
    run(database, "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2);")
    with pytest.raises(DuplicateKey):
        run(database, "INSERT INTO t VALUES (3); SELECT 1; INSERT INTO t VALUES (1)")
    assert rows(database, table) == [(1,), (2,)]


def test_an_update_counts_rows_that_it_left_the_same(database):
    insert(database, create(database, ID, NOTE), numbered(3))
    with database.transaction() as session:
        assert session.execute("UPDATE t SET note = note WHERE id > ?", [0]) == 2


def test_staged_rows_merge_and_then_go(database):
    table = create(database, ID, NOTE, key=("id",))
    insert(database, table, [(1, "old"), (2, "kept")])
    with database.transaction() as session:
        staged = session.stage(table.columns, [batch(table, [(1, "new"), (3, "added")])])
        source = f"SELECT id, note FROM {database.quote(staged)}"
        assert session.update_from(table, staged, ["id"], ["note"]) == 1
        assert session.insert_select(table, ["id", "note"], f"{source} WHERE id = 3") == 1
    assert rows(database, table) == [(1, "new"), (2, "kept"), (3, "added")]
    assert database.table_names() == [table.name]
    with pytest.raises(LakeloadError):
        run(database, source)


def test_clearing_and_staging_roll_back(database):
    table = create(database, ID, NOTE)
    insert(database, table, numbered(2))
    with pytest.raises(BadData), database.transaction() as session:
        session.clear(table.name)
        session.stage(table.columns, [batch(table, numbered(2))])
        assert session.query("SELECT count(*) FROM t") == [(0,)]
        raise BadData("the third file")
    assert rows(database, table) == numbered(2)


def test_holders_of_a_lock_take_turns_and_see_each_other(database):
    table = create(database, ID)

    def add_next(_):
        with database.transaction() as session:
            session.lock("counter")
            ((count,),) = session.query("SELECT count(*) FROM t")
            session.execute("INSERT INTO t VALUES (?)", [count])

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add_next, range(24)))
    assert rows(database, table) == [(number,) for number in range(24)]


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_waiting_too_long_for_a_lock_is_transient(kind, request, monkeypatch):
    database = request.getfixturevalue(kind)
    monkeypatch.setattr(base, "LOCK_WAIT_SECONDS", 0.05)
    with database.transaction() as holder:
        holder.lock("schema")
        holder.execute("CREATE TABLE t (id int)")  # which commits, on MySQL
        with pytest.raises(TransientError), database.transaction() as waiter:
            waiter.lock("schema")


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_a_pinned_table_can_be_loaded_but_not_altered(kind, request, monkeypatch):
    database = request.getfixturevalue(kind)
    table = create(database, ID)
    monkeypatch.setattr(base, "LOCK_WAIT_SECONDS", 0.3)
    with database.transaction() as holder:
        assert holder.pin(table.name) == table
        assert insert(database, table, [(1,)]) == 1
        with pytest.raises(TransientError):
            run(database, database.add_column_sql(table.name, NOTE))


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_a_deadlock_is_transient_inside_a_savepoint(kind, request):
    database = request.getfixturevalue(kind)
    insert(database, create(database, ID, NOTE, key=("id",)), numbered(2))
    both = threading.Barrier(2, timeout=60)

    def update(first):
        with database.transaction() as session, session.savepoint():
            session.execute("UPDATE t SET note = 'a' WHERE id = ?", [first])
            both.wait()
            session.execute("UPDATE t SET note = 'b' WHERE id = ?", [1 - first])

    with ThreadPoolExecutor(2) as threads:
        attempts = [threads.submit(update, first) for first in (0, 1)]
    assert {type(attempt.exception()) for attempt in attempts} == {type(None), TransientError}


@pytest.mark.parametrize(
    ("kind", "own_id", "kill"),
    [
        ("postgres", "pg_backend_pid()", "SELECT pg_terminate_backend({}, 5000)"),
        ("mysql", "connection_id()", "KILL {}"),
    ],
)
def test_a_dropped_connection_fails_only_an_open_transaction(kind, own_id, kill, request, opened):
    database, other = request.getfixturevalue(kind), opened(request.getfixturevalue(f"{kind}_url"))
    table = create(database, ID)
    with database.transaction() as session:
        ((idle,),) = session.query(f"SELECT {own_id}")
    run(other, kill.format(idle))
    insert(database, table, [(1,)])
    with pytest.raises(TransientError), database.transaction() as session:
        session.execute("INSERT INTO t VALUES (2)")
        run(other, kill.format(session.query(f"SELECT {own_id}")[0][0]))
    assert rows(database, table) == [(1,)]


def test_a_connection_is_reused_until_it_has_idled_too_long(sqlite, monkeypatch):
    def connection():
        with sqlite.transaction() as session:
            return session.connection

    first = connection()
    assert connection() is first
    monkeypatch.setattr(pool, "IDLE_SECONDS", -1)
    assert connection() is not first


def test_a_read_may_stop_early(database):
    table = create(database, ID, Column("note", parse_type("text(20)")))
    insert(database, table, numbered(400))
    with database.read("SELECT a.id, b.note FROM t a CROSS JOIN t b CROSS JOIN t c") as result:
        assert 0 < next(result.batches).num_rows < 400**3 // 10
    assert read(database, "SELECT note FROM t WHERE id = ?", [7]) == [("row 7",)]
