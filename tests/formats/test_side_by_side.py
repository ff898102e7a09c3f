"""Readers in one process share its memory and its temporary disk."""

import gzip
import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from shared.common.errors import BadData
from shared.config.reading import ReadOptions
from shared.formats import archives
from shared.formats.one_sheet import one_sheet_at_a_time
from shared.formats.reader import read_records
from tests.formats.test_excel import workbook
from tests.formats.test_packed import parquet, zipped


def reading(name, content):
    return read_records(io.BytesIO(content), name, ReadOptions())


def seen(parts):
    return [
        (
            each.batch.schema.to_string(),
            each.batch.to_pylist(),
            each.lines(range(len(each.batch))),
            each.dialect,
        )
        for each in parts
    ]


@pytest.fixture
def book(monkeypatch):
    monkeypatch.setattr("shared.formats.excel._BATCH_CELLS", 30)
    rows = [[number, "a text" if number % 3 else 1.5] if number % 7 else [] for number in range(1, 200)]
    return workbook(S=[["id", "either"], *rows])


def test_workbooks_that_are_read_at_once_give_the_same_rows_and_lines(book):
    alone = seen(reading("a.xlsx", book))
    readers = [reading("a.xlsx", book) for _ in range(4)]
    firsts = [seen([next(each)]) for each in readers]
    with ThreadPoolExecutor(4) as threads:
        assert [first + rest for first, rest in zip(firsts, threads.map(seen, readers), strict=True)] == [
            alone
        ] * 4


def test_a_sheet_is_let_go_before_the_next_is_opened_and_keeps_its_own_fault(book):
    parts, events = list(reading("a.xlsx", book)), []

    def sheet(name):
        events.append(f"open {name}")
        yield from parts
        events.append(f"end {name}")
        if name == "a":
            raise BadData("a is damaged")

    first, second = one_sheet_at_a_time(sheet("a")), one_sheet_at_a_time(sheet("b"))
    next(first)
    assert seen(second) == seen(parts)
    assert events == ["open a", "end a", "open b", "end b"]
    with pytest.raises(BadData, match="a is damaged"):
        list(first)


@pytest.mark.parametrize("name", ["a.parquet.gz", "a.zip"])
@pytest.mark.parametrize("free", [0, 1, 9])
def test_an_archive_is_read_whatever_the_free_disk_and_gives_it_back(monkeypatch, name, free):
    monkeypatch.setattr(archives, "_FREE_BLOCKS", blocks := threading.Semaphore(free))
    ids = list(range(200_000))
    content = parquet({"id": ids, "twin": ids}, compression="none", row_group_size=70_000)
    packed = zipped({"a.parquet": content}) if name == "a.zip" else gzip.compress(content, 1)
    assert [id for each in reading(name, packed) for id in each.batch["twin"].to_pylist()] == ids
    assert sum(blocks.acquire(blocking=False) for _ in range(10)) == free


def test_the_limit_holds_with_no_free_disk(monkeypatch):
    monkeypatch.setattr(archives, "_FREE_BLOCKS", threading.Semaphore(0))
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 2 * archives.MB)
    with pytest.raises(BadData, match="limit of 2 MB"):
        list(reading("a.parquet.gz", gzip.compress(bytes(3 * archives.MB))))
