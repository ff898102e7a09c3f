import gzip
import random
from datetime import UTC, datetime, timedelta

import pytest
from azure.storage.blob import ContentSettings, generate_container_sas

from shared.common.errors import ConfigError, FileChanged, FileUnavailable, LakeloadError, TransientError
from shared.config.connections import Connection
from shared.storage.accounts import StorageAccount
from shared.storage.blob import BlobLake
from shared.storage.connect import open_lake
from tests.support.relay import Relay


def test_folder_markers_are_not_files(blobs):
    blobs.write("out.csv", b"", metadata={"hdi_isfolder": "true"})
    blobs.write("empty.csv", b"", metadata={"Hdi_isfolder": "True"})
    blobs.write("marker/", b"")
    blobs.write("out.csv/_SUCCESS", b"")
    blobs.add("a.csv", "a.csv/", "out.csv/part.csv")
    expected = ["a.csv", "out.csv/_SUCCESS", "out.csv/part.csv"]
    assert blobs.paths() == expected
    assert [blobs.lake.stat(path) for path in ("out.csv", "empty.csv", "marker", "marker/")] == [None] * 4
    blobs.add("z//odd.csv")
    assert blobs.paths() == [*expected, "z//odd.csv"]


@pytest.mark.parametrize("odd", ["a//b.csv", "/a.csv", "/z.csv", "d/tab\there.csv", "d//", "d/del\x7f.csv"])
def test_one_odd_name_neither_breaks_nor_shortens_a_listing(blobs, odd):
    names = ["#.csv", "a.csv", "d/a.csv", "y.csv", odd]
    blobs.add(*names)
    files = sorted(name for name in names if not name.endswith("/"))
    assert blobs.contents() == [(name, name.encode()) for name in files]
    assert {blobs.lake.stat(name) for name in files} == set(blobs.lake.files())
    for prefix in ("/", "a//", "d/"):
        assert blobs.paths(prefix) == [name for name in files if name.startswith(prefix)]
    assert "d" in blobs.lake.folders()
    assert blobs.lake.folders("d") == []


def test_a_name_that_azure_may_have_encoded_is_listed_by_the_sdk(blobs):
    """Azurite cannot list a name with U+FFFF, so this one only looks like what Azure sends for it."""
    blobs.add("d/a.csv", "d/b%EF%BF%BF.csv")
    assert blobs.paths("d/") == ["d/a.csv", "d/b%EF%BF%BF.csv"]
    assert "_sdk" in vars(blobs.lake)


@pytest.mark.parametrize("path", ["a.csv", "odd//a.csv"])
def test_content_encoding_is_not_undone(blobs, path):
    packed = gzip.compress(b"id\n1\n" * 100)
    blobs.write(path, packed, content_settings=ContentSettings(content_encoding="gzip"))
    assert blobs.contents() == [(path, packed)]


def test_an_archived_blob_is_unavailable_and_stops_no_other(blobs, container):
    blobs.add("a.csv", "b.csv")
    container.get_blob_client("a.csv").set_standard_blob_tier("Archive")
    (_, archived), good = blobs.contents()
    assert (type(archived), good) == (FileUnavailable, ("b.csv", b"b.csv"))
    with pytest.raises(FileUnavailable, match="archived"):
        blobs.lake.open(blobs.lake.stat("a.csv")).read()


def test_a_missing_container_is_an_error(blobs, container):
    blobs.add("a.csv")
    file = blobs.lake.stat("a.csv")
    container.delete_container()
    for look in (blobs.paths, blobs.lake.folders, lambda: blobs.lake.read_many([file, file])):
        with pytest.raises(LakeloadError, match=f"There is no container {blobs.lake.identity}"):
            look()


def test_a_container_with_a_path_is_refused(azurite):
    with pytest.raises(ConfigError, match="folders belong in `files`"):
        BlobLake(StorageAccount(azurite), "lake/orders")


def signed_lake(lake, hours):
    account, expiry = lake.account, datetime.now(UTC) + timedelta(hours=hours)
    sas = generate_container_sas(account.name, lake.container, account.key, permission="rl", expiry=expiry)
    return BlobLake(StorageAccount(f"{account.endpoint('blob')}?{sas}"), lake.container)


def test_a_signature_lists_and_reads(blobs):
    blobs.add("d/a b.csv", "odd//a.csv")
    blobs.lake = signed_lake(blobs.lake, hours=1)
    assert blobs.contents("d/") + blobs.contents("odd/") == [
        ("d/a b.csv", b"d/a b.csv"),
        ("odd//a.csv", b"odd//a.csv"),
    ]


def test_an_expired_signature_is_reported_without_itself(blobs):
    blobs.lake = signed_lake(blobs.lake, hours=-1)
    with pytest.raises(LakeloadError, match="Check the key, signature or identity") as raised:
        blobs.paths()
    assert (type(raised.value), "sig=" in str(raised.value)) == (LakeloadError, False)


def test_other_azure_settings_do_not_redirect_a_lake(blobs, monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", "other")
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_KEY", "b3RoZXI=")
    blobs.add("a.csv")
    assert blobs.contents() == [("a.csv", b"a.csv")]
    assert "_sdk" not in vars(blobs.lake)


def test_plain_work_costs_one_request_each_and_an_outage_is_transient(blobs, azurite):
    blobs.add("d/a.csv", "d/b.csv")
    with Relay(azurite, "blob") as relay:
        lake = BlobLake(relay.account, blobs.lake.container)
        files = list(lake.files("d/"))
        lake.read_many(files)
        assert relay.requests == ["GET"] * 3
        relay.down = True
        with pytest.raises(TransientError, match=r"Could not read d/.\.csv"):
            lake.read_many(files)


def test_a_url_and_a_connection_string_give_one_identity(tmp_path):
    forms = ["https://Acme.dfs.core.windows.net/", "AccountName=acme;AccountKey=YWNtZS1rZXktMQ=="]
    lakes = [open_lake(Connection(storage=form, container="lake"), tmp_path) for form in forms]
    assert [lake.identity for lake in lakes] == ["acme/lake"] * 2


def test_a_long_read_takes_few_requests_and_survives_a_cut_link(blobs, azurite):
    blobs.write("a.bin", content := random.Random(1).randbytes(12_000_000))
    with Relay(azurite, "blob") as relay:
        lake = BlobLake(relay.account, blobs.lake.container)
        file = lake.stat("a.bin")
        with lake.open(file) as stream:
            assert b"".join(iter(lambda: stream.read(1_000_000), b"")) == content
        assert relay.requests == ["HEAD", "GET", "GET", "GET"]
        relay.cut_after = 1_500_000
        with lake.open(file) as stream:
            assert b"".join(iter(lambda: stream.read(1_000_000), b"")) == content


def test_a_cut_link_is_not_resumed_from_another_version(blobs, azurite):
    blobs.write("a.bin", b"1" * 12_000_000)
    with Relay(azurite, "blob") as relay:
        lake, relay.cut_after = BlobLake(relay.account, blobs.lake.container), 3_000_000
        with lake.open(lake.stat("a.bin")) as stream, pytest.raises(FileChanged):
            assert stream.read(1_000_000) + stream.read(1_000_000) == b"1" * 2_000_000
            blobs.write("a.bin", b"2" * 12_000_000)
            while data := stream.read(1_000_000):
                assert b"2" not in data
