"""Loading a range again."""

import pytest

from shared.common.errors import LakeloadError


@pytest.fixture
def loaded(lite):
    lite.create("id int, n int")
    lite.insert(*((id, 0) for id in range(1, 6)))
    lite.copy(cursor="id")
    lite.load()
    return lite


def test_a_backfill_restores_missing_rows(loaded):
    loaded.sql("DELETE FROM orders WHERE id IN (2, 4)")
    assert loaded.driver.target.backfill(loaded.driver.source, "2", "4", loaded.context()).rows == 3
    assert (loaded.copied(), loaded.ids()) == (0, [1, 2, 3, 4, 5])


def test_a_backfill_never_removes_rows_that_the_source_has_lost(loaded):
    loaded.change("DELETE FROM src WHERE id = 2")
    with pytest.raises(LakeloadError, match="it has 3 rows there, and the source only 2"):
        loaded.driver.target.backfill(loaded.driver.source, "1", "3", loaded.context())
    assert loaded.ids() == [1, 2, 3, 4, 5]
