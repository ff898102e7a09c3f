import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from shared.common.errors import FileUnavailable, LakeloadError
from shared.config.connections import Connection
from shared.storage.base import same_object
from shared.storage.connect import open_lake
from shared.storage.folder import FolderLake


def test_a_missing_root_is_an_error(folder):
    shutil.rmtree(folder.lake.root)
    for look in (
        folder.paths,
        lambda: folder.paths("orders/"),
        folder.lake.folders,
        lambda: folder.lake.stat("a"),
    ):
        with pytest.raises(LakeloadError, match=r"There is no folder .*inbox"):
            look()


@pytest.fixture
def as_ordinary_user():
    """Permissions do not bind root."""
    user = os.geteuid()
    os.seteuid(user or 65534)
    yield
    os.seteuid(user)


def test_what_may_not_be_read_is_reported(as_ordinary_user):
    with tempfile.TemporaryDirectory() as name:
        lake = FolderLake(Path(name), "inbox")
        (lake.root / "a.csv").touch(mode=0)
        (lake.root / "private").mkdir(mode=0)
        assert isinstance(lake.read_many([lake.stat("a.csv")])[0], FileUnavailable)
        with pytest.raises(LakeloadError, match="private: permission denied"):
            list(lake.files())


def test_no_path_or_link_leaves_the_root(folder, tmp_path, caplog):
    (tmp_path / "inbox2").mkdir()
    (outside := tmp_path / "inbox2" / "other.csv").write_text("x")
    (folder.lake.root / "link.csv").symlink_to(outside)
    (folder.lake.root / "linked").symlink_to(outside.parent)
    paths = ["../inbox2/other.csv", str(outside), "link.csv", "linked/other.csv"]
    assert [folder.lake.stat(path) for path in paths] == [None] * 4
    assert folder.paths() == folder.lake.folders() == []
    assert "'link.csv' is left out" in caplog.text
    for prefix in ("../", "/", "linked/"):
        with pytest.raises(LakeloadError, match="not a plain path within"):
            folder.paths(prefix)


def test_links_loops_and_pipes_add_no_files_twice(folder):
    folder.add("2026/a.csv")
    for name, target in {"latest": "2026", "2026/up": "..", "broken": "none", "self": "self"}.items():
        (folder.lake.root / name).symlink_to(target)
    os.mkfifo(folder.lake.root / "pipe.csv")
    assert folder.paths() == ["2026/a.csv"]
    assert folder.contents("latest/") == [("latest/a.csv", b"2026/a.csv")]


def test_a_write_that_keeps_the_size_and_date_changes_the_etag(folder):
    folder.write("a.csv", b"1")
    before, status = folder.lake.stat("a.csv"), (folder.lake.root / "a.csv").stat()
    folder.lake.read_many([before])
    folder.write("a.csv", b"2")
    os.utime(folder.lake.root / "a.csv", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert folder.lake.stat("a.csv").etag != before.etag


def test_a_rename_is_the_same_object_and_a_copy_is_not(folder):
    folder.add("a.csv")
    root, before = folder.lake.root, folder.lake.stat("a.csv")
    shutil.copy2(root / "a.csv", root / "copy.csv")
    (root / "a.csv").rename(root / "moved.csv")
    assert [same_object(before.etag, folder.lake.stat(p).etag) for p in ("moved.csv", "copy.csv")] == [
        True,
        False,
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_is_reported_and_stops_no_other(folder):
    folder.write(os.fsdecode(b"caf\xe9.csv"), b"x")
    folder.add("a.csv")
    good, (path, error) = folder.contents()
    assert (good, path, type(error)) == (("a.csv", b"a.csv"), "caf\ufffd.csv", FileUnavailable)


def test_a_folders_identity_survives_moving_the_checkout(tmp_path):
    def identities(folder):
        return {open_lake(Connection(folder=folder), tmp_path / at).identity for at in ("app", "deep/er/app")}

    assert identities("./inbox/") == identities("inbox") == {"inbox"}
    assert identities("../inbox") == {"../inbox"}
    assert identities(str(tmp_path / "share")) == {(tmp_path / "share").as_posix()}
    assert open_lake(Connection(folder=str(tmp_path / "inbox")), tmp_path).identity == "inbox"
