"""Comparing a table with its source, and loading a range again."""

from datetime import date

import pytest

from shared.errors import LakeloadError


@pytest.fixture
def loaded(lite):
    lite.create("id int, n int")
    lite.insert(*((id, 0) for id in range(1, 6)))
    lite.copy(cursor="id")
    lite.load()
    return lite


def test_an_audit_names_missing_rows_and_a_backfill_restores_them(loaded):
    assert loaded.loader.audit() == []
    loaded.sql("DELETE FROM orders WHERE id IN (2, 4)")
    assert loaded.loader.audit() == [
        "of the source's rows up to the watermark, table orders lacks 2, with id 2, 4"
    ]
    assert loaded.loader.backfill("2", "4", loaded.context()).rows == 3
    assert (loaded.loader.audit(), loaded.copied(), loaded.ids()) == ([], 0, [1, 2, 3, 4, 5])


def test_a_backfill_never_removes_rows_that_the_source_has_lost(loaded):
    loaded.change("DELETE FROM src WHERE id = 2")
    with pytest.raises(LakeloadError, match="it has 3 rows there, and the source only 2"):
        loaded.loader.backfill("1", "3", loaded.context())
    assert loaded.ids() == [1, 2, 3, 4, 5]


def test_an_audit_does_not_miss_rows_that_left_through_retain(lite):
    lite.create("id int, day date")
    lite.insert((1, "2001-01-01"), (2, date.today()), (3, date.today()))
    lite.copy({"partition_by": "day", "retain": "90d"}, cursor="id")
    lite.load()
    assert (lite.ids(), lite.loader.audit()) == ([2, 3], [])
    lite.sql("DELETE FROM orders WHERE id = 3")
    assert lite.loader.audit()[0].endswith("lacks 1, with id 3")
