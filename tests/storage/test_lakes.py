"""What holds for folders and containers alike."""

import os
import random
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.common.errors import FileChanged
from shared.storage import blob

CONTENT = random.Random(1).randbytes(400_000)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blob, "BLOCK", 70_000)


def test_a_prefix_need_not_be_a_whole_folder(place):
    place.add("a.csv", "or/a.csv", "orders/a.csv", "orders/2026/b.csv", "orders.csv")
    assert place.paths("orders/") == ["orders/2026/b.csv", "orders/a.csv"]
    assert place.paths("orders") == ["orders.csv", "orders/2026/b.csv", "orders/a.csv"]
    assert place.paths("orders/2") == ["orders/2026/b.csv"]
    assert place.paths("none/") == place.paths("a.csv/") == []


def test_folders_are_those_directly_below(place):
    place.add("a.csv", "r/b c/x/1.csv", "r/a/1.csv", "r/2.csv")
    assert place.lake.folders() == ["r"]
    assert place.lake.folders("r") == place.lake.folders("r/") == ["a", "b c"]
    assert place.lake.folders("none") == []


def test_a_file_is_the_same_by_listing_and_by_name(place):
    place.write("d/a.csv", b"abc")
    (file,) = place.lake.files()
    assert (place.lake.stat("d/a.csv"), file.size, '"' in file.etag) == (file, 3, False)
    assert file.modified.utcoffset() == timedelta(0)
    assert abs(file.modified - datetime.now(UTC)) < timedelta(minutes=10)


@pytest.mark.parametrize(
    "path",
    [
        "",
        "d",
        "d/",
        "none",
        "d/a.csv/",
        "d//a.csv",
        "/d/a.csv",
        "./d/a.csv",
        "d/../d/a.csv",
        "\0",
        "x" * 5000,
    ],
    ids=lambda path: repr(path[:12]),
)
def test_only_a_files_own_path_finds_it(place, path):
    place.add("d/a.csv")
    assert place.lake.stat(path) is None


def test_each_name_is_its_own_file(place):
    names = [
        "a#1.csv",
        "a b.csv",
        "a%20b.csv",
        "a+b.csv",
        "12:30.csv",
        "ü.csv",
        "A.csv",
        "a.csv",
        "a?b&c=<d>.csv",
    ]
    names += ["a%2Fb.csv", "100%.csv", "[x]{y}*.csv", "😀.csv", " a.csv", "a.csv ", "d e/%41/a.csv"]
    names.append("/".join(["x" * 199] * 5) + "y")
    place.add(*names)
    assert place.contents() == [(name, name.encode()) for name in sorted(names)]
    assert {place.lake.stat(name) for name in names} == set(place.lake.files())
    assert place.paths("d e/%41/") == ["d e/%41/a.csv"]


def test_an_empty_file_is_a_file_until_it_is_filled(place):
    place.write("a.csv", b"")
    assert place.contents() == [("a.csv", b"")]
    empty = place.lake.stat("a.csv")
    with place.lake.open(empty) as stream:
        assert stream.read() == b""
    place.write("a.csv", b"id")
    assert isinstance(place.lake.read_many([empty])[0], FileChanged)
    with pytest.raises(FileChanged):
        place.lake.open(empty)


def test_a_file_replaced_or_deleted_after_listing_is_not_read(place):
    place.add("a", "b", "c")
    files = [place.lake.stat(path) for path in "abc"]
    place.lake.read_many(files)
    place.write("a", b"x")
    place.delete("b")
    replaced, deleted, kept = place.lake.read_many(files)
    assert (type(replaced), type(deleted), kept) == (FileChanged, FileChanged, b"c")
    for file in files[:2]:
        with pytest.raises(FileChanged), place.lake.open(file) as stream:
            stream.read()


def test_a_stream_never_mixes_two_versions(place):
    place.write("a", CONTENT)
    with place.lake.open(place.lake.stat("a")) as stream:
        assert stream.read(1000) == CONTENT[:1000]
        place.write("a", CONTENT[::-1])
        with pytest.raises(FileChanged):
            stream.read()


def test_a_stream_seeks_and_reads_like_a_file(place):
    place.write("a", CONTENT)
    file = place.lake.stat("a")

    @settings(max_examples=15)
    @given(st.lists(st.tuples(st.integers(0, 410_000), st.integers(0, 200_000)), max_size=4))
    def check(reads):
        with place.lake.open(file) as stream:
            for start, length in reads:
                stream.seek(start)
                assert stream.read(length) == CONTENT[start : start + length]

    check()
    with place.lake.open(file) as stream:
        assert (stream.read(), stream.seek(-8, os.SEEK_END), stream.read(99)) == (
            CONTENT,
            399_992,
            CONTENT[-8:],
        )
