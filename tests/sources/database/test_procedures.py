import itertools
import time

import pytest

NOON = "2026-01-05 12:00:00"


def test_ten_new_customers_are_all_that_the_procedure_copies(server):
    server.create("CustomerKey int PRIMARY KEY, Name varchar(50)")
    server.insert(*((id, f"customer {id}") for id in range(11_000, 11_500)))
    server.procedure("int", "CustomerKey > LAST", name="Usp_GetDeltaFromDimCustomer")
    probe = "SELECT MAX(CustomerKey) FROM src"
    server.copy(procedure="Usp_GetDeltaFromDimCustomer", cursor="CustomerKey", start_from=0, probe=probe)
    assert (server.copied(), server.has_new_rows()) == (500, False)
    server.insert(*((id, f"customer {id}") for id in range(11_500, 11_510)))
    assert (server.has_new_rows(), server.copied(), server.copied(), server.watermark) == (
        True,
        10,
        0,
        "11509",
    )
    assert server.rows() == [(id, f"customer {id}") for id in range(11_000, 11_510)]


def test_a_procedure_is_not_asked_for_settled_rows_again(server, monkeypatch):
    server.create("id int, at STAMP NULL")
    server.insert(*((id, None) for id in range(1, 100)))
    server.procedure("int", "id > LAST")
    server.copy(procedure="delta", cursor="id", start_from=0, lookback="0s")
    server.load()
    database, arguments = server.workspace.database("crm"), []
    read = database.read
    monkeypatch.setattr(database, "read", lambda sql, values: arguments.extend(values) or read(sql, values))
    tries = 300 if server.dialect == "mysql" else 1  # another test may keep InnoDB's list stale
    for id in range(100, 100 + tries):
        server.insert((id, None))
        assert server.copied() == 1
        if min(arguments) == id - 2:
            return
        arguments.clear()
        time.sleep(0.15)
    pytest.fail("each run asked for settled rows")


@pytest.mark.parametrize(("cursor", "type", "first"), [("id", "int", 0), ("at", "STAMP", "1900-01-01")])
def test_a_procedure_gives_a_row_that_commits_late_once(server, cursor, type, first):
    server.create()
    server.procedure(type, f"{cursor} > LAST")
    server.copy(procedure="delta", cursor=cursor, start_from=first)
    assert server.copied() == 0
    with server.uncommitted((2, NOON), (4, "2026-01-05 12:00:01")):
        server.insert((3, "2026-01-05 12:00:01"))
        assert server.copied() == 1
    assert (server.copied(), server.copied(), server.ids()) == (2, 0, [2, 3, 4])


def test_rows_without_a_cursor_value_that_a_procedure_gives_load_once(server):
    server.create()
    server.procedure("STAMP", "at > LAST OR at IS NULL")
    server.copy(procedure="delta", cursor="at", start_from="1900-01-01")
    for row in [(1, None), (2, NOON), (3, None), (4, "2099-01-01 00:00:00"), (5, "2026-01-06 00:00:00")]:
        server.insert(row)
        assert server.copied() == 1, row
    assert (server.copied(), server.ids()) == (0, [1, 2, 3, 4, 5])


@pytest.mark.parametrize("cap", [{}, {"max_rows": 4}])
def test_a_procedure_that_gives_a_page_at_a_time_is_drained_ties_too(server, cap):
    server.create()
    server.insert(*((id, f"2026-01-05 12:00:{id // 3:02}") for id in range(14)))
    server.procedure("STAMP", "at > LAST", page=5)
    server.copy(procedure="delta", cursor="at", start_from="1900-01-01", **cap)
    assert (server.copied(), server.copied(), server.ids()) == (14, 0, list(range(14)))


def test_more_ties_than_a_procedures_page_holds_are_refused(server):
    server.create()
    server.insert(*((id, NOON) for id in range(6)), (6, "2026-01-05 13:00:00"))
    server.procedure("STAMP", "at > LAST", page=5)
    server.copy(procedure="delta", cursor="at", start_from="1900-01-01")
    assert "gives 5 rows at a time, too few to get past those with at 2026-01-05T12:00:00" in server.failure()
    assert server.watermark is None


@pytest.mark.parametrize("probe", [{}, {"probe": "SELECT MAX(id) FROM src"}], ids=["alone", "probed"])
def test_a_procedure_whose_newest_row_was_deleted_goes_on(server, probe):
    server.create("id int, at STAMP NULL")
    server.insert((1, None), (9, None))
    server.procedure("int", "id > LAST")
    server.copy(procedure="delta", cursor="id", start_from=0, lookback="0s", **probe)
    server.load()
    server.change("DELETE FROM src WHERE id = 9")
    assert server.copied() == 0
    server.insert((2, NOON), (9, NOON))
    assert (server.copied(), server.copied(), server.ids()) == (2, 0, [1, 2, 9, 9])


def test_a_parameter_that_rounds_its_argument_up_hides_no_row(server):
    type = {"mssql": "smalldatetime", "mysql": "datetime(0)", "postgresql": "timestamp"}[server.dialect]
    server.create()
    server.procedure(
        type, "at > CAST(LAST AS timestamp(0))" if server.dialect == "postgresql" else "at > LAST"
    )
    server.copy(procedure="delta", cursor="at", start_from="2026-01-05 12:00:00", lookback="0s")
    steps = [["12:00:00"], ["12:01:40.6", "12:01:40.8"], ["12:01:50", "12:02:00"], ["12:02:00"]]
    ids = itertools.count()
    for stamps in steps:
        server.insert(*((next(ids), f"2026-01-05 {stamp}") for stamp in stamps))
        assert server.copied() == len(stamps), stamps
    assert (server.copied(), server.ids()) == (0, [0, 1, 2, 3, 4, 5])


def test_a_procedure_without_a_cursor_takes_no_argument(server):
    server.create()
    server.insert((1, None))
    server.procedure(None, "1 = 1")
    server.copy({"mode": "replace"}, procedure="delta")
    assert (server.copied(), server.copied(), server.ids()) == (1, 1, [1])


def test_a_float_that_mysql_would_round_is_refused_from_a_procedure(copying, mysql_url):
    with copying(mysql_url) as project:
        project.create("id int, weight float")
        project.insert((1, "1234567.5"))
        project.procedure("int", "id > LAST")
        project.copy(procedure="delta", cursor="id", start_from=0)
        assert "CAST(weight AS DOUBLE)" in project.failure()


def test_sqlite_has_no_procedures(lite):
    lite.create()
    lite.copy(procedure="delta", cursor="id", start_from=0)
    assert "use a table or a query" in lite.failure()
