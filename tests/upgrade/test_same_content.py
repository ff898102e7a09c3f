"""Content that a release loaded is found under other paths."""

import gzip

import pytest

from tests.upgrade.commands import changes, set_aside


@pytest.mark.parametrize("fixture", ["files-sqlite", "lakes"])
def test_a_copy_is_held_and_a_compressed_file_is_a_move(restored, fixture):
    site = restored(fixture)
    site.write("inbox/orders/renamed (1).csv", site.read("inbox/orders/renamed.csv").decode())
    packed = gzip.compress(site.read("inbox/orders/plain.csv"))
    (site.directory / "inbox/orders/plain.csv.gz").write_bytes(packed)
    site.delete("inbox/orders/plain.csv")
    site.set_source_option("orders", files="orders/*")

    assert changes(site, "orders") == {"orders": ("partial", 0)}
    assert sorted(set_aside(site, "orders")) == [
        "orders/bad.csv",
        "orders/held.csv",
        "orders/renamed (1).csv",
    ]
