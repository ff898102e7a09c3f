"""A release's ledgers of files, on each database. making/files.py tells how they came about."""

import pytest

from tests.upgrade.commands import (
    assert_old_runs_are_listed,
    changes,
    differences,
    set_aside,
    status,
    succeed,
)
from tests.upgrade.database import DIALECTS

ORDERS = [(1, "apple"), (2, "pear"), (3, "plum"), (4, "date"), (5, "fig"), (6, "lime")]
TABLES = {
    "orders": ORDERS,
    "customers": [(1, 2, "Ann Lee"), (2, 1, "Bob"), (3, 1, "Cy")],
    "products": [(1, "saw"), (2, "kite")],
    "stock": [(1, 10), (2, 21), (3, 31)],
    "payments": [(1, 100, "payments/march.csv"), (3, 300, "payments/april.csv")],
    "invoices": [(1, 50)],
    "invoice_counts": [(1,)],  # once the post_sql that the release owed has run
    "visits": [(1, "north"), (2, "south"), (3, "west"), (4, "west")],
    "readings": [("2025-01-01", 7)],
}
SET_ASIDE = ["customers/bad.csv", "customers/held.csv", "orders/bad.csv", "orders/held.csv"]
NOTHING_NEW = {"orders": ("partial", 0), "customers": ("partial", 0)}


@pytest.fixture(params=DIALECTS)
def site(request, restored):
    return restored(f"files-{request.param}", request.param)


def tables(site):
    return {name: site.database.rows(name) for name in TABLES}


def rejects(site):
    return site.database.rows("lakeload_rejects", "path, line_number, column_name")


def test_nothing_loads_again_and_the_advised_cures_work(site, release):
    assert_old_runs_are_listed(site, release / f"files-{site.database.dialect}")
    health = {"orders": "set_aside", "products": "ok", "invoices": "failed"}
    assert {name: each["health"] for name, each in status(site, *health).items()} == health

    assert changes(site) == NOTHING_NEW
    assert tables(site) == TABLES
    assert rejects(site) == [("payments/march.csv", 3, "amount")]
    reasons = set_aside(site, "orders", "customers")
    assert sorted(reasons) == SET_ASIDE
    assert "on_overwrite: replace" in reasons["orders/held.csv"]
    assert "on_overwrite: replace" in reasons["customers/held.csv"]

    site.set_source_option("orders", on_overwrite="replace")
    site.set_source_option("customers", on_overwrite="replace")
    site.write("inbox/orders/bad.csv", "id,item\n7,kiwi\n8,yam\n")
    site.write("inbox/customers/bad.csv", "id,version,name\n4,1,Di\n")
    results = changes(site, "orders", "customers", "invoices")
    assert {name: result for name, (result, _) in results.items()} == {
        "orders": "succeeded",
        "customers": "succeeded",
    }
    assert tables(site) == TABLES | {
        "orders": [*ORDERS[:5], (6, "lemon"), (7, "kiwi"), (8, "yam")],
        "customers": [(1, 2, "Ann Lee"), (2, 1, "Bob"), (3, 2, "Cyrus"), (4, 1, "Di")],
    }
    assert differences(site) == [("west", "missing", "west/deleted.csv")]


def test_files_that_came_or_changed_during_the_upgrade_load_once(site):
    site.write("inbox/orders/new.csv", "id,item,note\n10,melon,ripe\n")
    site.append("inbox/orders/growing.csv", "11,cherry\n")
    site.rename("inbox/orders/plain.csv", "inbox/orders/plain-2.csv")
    site.rename("inbox/orders/renamed.csv", "inbox/orders/renamed-2.csv")
    site.append("inbox/orders/renamed-2.csv", "12,grape\n")
    site.write("inbox/customers/late.csv", "id,version,name\n1,1,Stale\n2,2,Robert\n")
    site.delete("inbox/products/tools.csv")
    site.write("inbox/products/books.csv", "id,name\n3,atlas\n")
    site.write("inbox/stock/2.csv", "id,units\n3,32\n")  # which gives the key 2 back to 1.csv
    site.write("inbox/payments/march.csv", "id,amount\n1,100\n2,200\n")
    site.write("inbox/payments/renamed.csv", "id,amount\n3,333\n")
    site.write("inbox/invoices/2.csv", "id,total\n2,60\n")
    site.write("inbox/south/2.csv", "id,shop\n5,south\n")
    site.append("inbox/west/1.csv", "6,west\n")
    site.write("inbox/readings/2.csv", "taken_on,level\n2026-06-01,8\n")
    expected = {
        "orders": [
            *((*row, None) for row in ORDERS),
            (10, "melon", "ripe"),
            (11, "cherry", None),
            (12, "grape", None),
        ],
        "customers": [(1, 2, "Ann Lee"), (2, 2, "Robert"), (3, 1, "Cy")],
        "products": [(2, "kite"), (3, "atlas")],
        "stock": [(1, 10), (2, 20), (3, 32)],
        "payments": [
            (1, 100, "payments/march.csv"),
            (2, 200, "payments/march.csv"),
            (3, 333, "payments/renamed.csv"),
        ],
        "invoices": [(1, 50), (2, 60)],
        "invoice_counts": [(2,)],
        "visits": [*TABLES["visits"], (5, "south"), (6, "west")],
        "readings": [("2025-01-01", 7), ("2026-06-01", 8)],
    }

    assert changes(site)["orders"] == ("partial", 3)
    assert tables(site) == expected
    assert rejects(site) == []
    assert changes(site) == NOTHING_NEW
    assert tables(site) == expected
    assert sorted({path for _, _, path in differences(site, "--archived")}) == SET_ASIDE


def test_a_backfill_swaps_the_rows_that_the_release_loaded(restored):
    site = restored("files-sqlite")
    site.database.execute("UPDATE visits SET shop = 'wrong' WHERE id = 1")

    succeed(site, "backfill", "north", "--yes")

    assert site.database.rows("visits") == TABLES["visits"]


def test_files_restored_from_a_backup_do_not_load_again(restored):
    site = restored("files-sqlite")
    for path in site.paths("inbox"):
        site.write("copy", site.read(path).decode())
        site.rename("copy", path)
    site.delete("inbox/invoices/before-start.csv")  # never read, so its bytes are not known
    site.delete("inbox/orders/skipped.csv")  # a new version of it is tried again

    assert (
        changes(site, "orders", "customers", "stock", "payments", "invoices", "north", "west") == NOTHING_NEW
    )
    assert tables(site) == TABLES
