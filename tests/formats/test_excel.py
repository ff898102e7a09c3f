"""Workbooks."""

import io
import math
import random
import re
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pytest
from openpyxl.utils import column_index_from_string, get_column_letter

from shared.common.errors import BadData
from shared.config.reading import ReadOptions
from shared.formats import excel
from shared.formats.workbook import check_sheet


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def without_addresses(content):
    """Which are optional, and which writers that stream leave out."""
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(saved := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb'<c r="\w+"', b"<c", old.read(name)))
    return saved.getvalue()


def with_damaged_sheet():
    content, name = workbook(S=[["id"], [1]]), b"xl/worksheets/sheet1.xml"
    start = content.index(name) + len(name)
    return content[:start] + b"\xff" + content[start + 1 :]


def test_cells_load_as_excel_shows_them(project):
    header = ["id", "zip", "amount", "paid", "day", "at", "clock"]
    first = [1, "08123", 7082761.69, True, date(2026, 4, 3), datetime(2026, 4, 3, 10, 30), time(9, 30)]
    second = [2, "NA", 0.1 + 0.2, False, date(1900, 3, 1), datetime(2026, 4, 4), None]
    project.configure(source={"files": "*.xlsx"})
    project.write("a.xlsx", workbook(Orders=[["Orders, April"], [], header, first, [], second]))
    project.load()
    assert project.rows() == [
        (1, "08123", Decimal("7082761.69"), *first[3:]),
        (2, "NA", Decimal("0.3"), *second[3:]),
    ]


def test_numbers_are_spelled_in_full(table):
    rows = [["big", "small"], [123456789012345, 0.00000012], [10**15, 1.5]]
    assert table("a.xlsx", workbook(S=rows))[1:] == [
        ["123456789012345", "0.00000012"],
        ["1000000000000000", "1.50000000"],
    ]


def test_options_for_spelling_apply_to_text_cells_only(table):
    content = workbook(S=[["amount"], [1.125], ["1.125"], ["45,38"]])
    assert table("a.xlsx", content, "--decimal", ",")[1:] == [["1.125"], ["1125.000"], ["45.380"]]


def test_a_code_among_number_cells_keeps_the_column_text(table):
    assert table("a.xlsx", workbook(S=[["code"], [7], ["1e5"]]))[1:] == [["7"], ["1e5"]]


def test_an_error_cell_is_a_bad_row_unless_it_stands_for_null(embedded, refusal):
    content = workbook(S=[[], [], [None, "id", "qty"], [None, 1, 5], [None, 2, "#N/A"], [None, 3, "7"]])
    assert refusal("a.xlsx", content).startswith("line 5, column 'qty': the cell holds the error #N/A")
    embedded.configure(source={"files": "*.xlsx", "bad_rows": "skip"})
    embedded.load()
    assert embedded.rows() == [(1, 5), (3, 7)]
    embedded.configure(source={"files": "*.xlsx", "null_values": ["#N/A"]}, sink={"table": "nulls"})
    embedded.load()
    assert embedded.rows("nulls") == [(1, 5), (2, None), (3, 7)]


def test_several_sheets_with_data_need_sheet(table, refusal):
    content = workbook(North=[["id"], [1]], South=[["id"], [2]])
    assert refusal("a.xlsx", content) == "several sheets hold data; set `sheet` to one of 'North', 'South'"
    assert "no sheet 'East'" in refusal("b.xlsx", content, sheet="East")
    assert table("a.xlsx", content, "--sheet", "south") == [["id"], ["2"]]


def test_empty_and_hidden_sheets_are_passed_over(table):
    content = workbook(["Lists"], Empty=[], Data=[["id"], [1]], Lists=[["colour"], ["red"]])
    assert table("a.xlsx", content) == [["id"], ["1"]]


def test_a_row_of_totals_can_be_left_out(table):
    content = workbook(S=[["id", "qty"], [1, 5], [2, 6], ["Total", 11]])
    assert table("a.xlsx", content, "--totals-row", "skip")[1:] == [["1", "5"], ["2", "6"]]


def test_a_sheet_without_a_header(table):
    assert table("a.xlsx", workbook(S=[[1, "a"]]), "--no-header") == [["column_1", "column_2"], ["1", "a"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (workbook(S=[["id", "twice"], [1, "=A2*2"]]), "the formula in cell B2 was never calculated"),
        (workbook(S=[["id"], *[[]] * 20_000, {1000: "stray"}]), "past the limit of 12,000,000 cells"),
        (workbook(S=[["id"], [1]])[:-200], "cut short"),
        (with_damaged_sheet(), "damaged"),
        (b"id,qty\n1,2\n", "set `format: csv`"),
    ],
    ids=["formula", "stray cell", "cut", "damaged", "text"],
)
def test_what_cannot_be_read_names_its_cause(refusal, content, cause):
    assert cause in refusal("a.xlsx", content)


def test_a_workbook_past_the_size_limit_is_refused(refusal, monkeypatch):
    monkeypatch.setattr(excel, "MAX_WORKBOOK_BYTES", 1000)
    assert "larger than the limit" in refusal("a.xlsx", workbook(S=[["id"], [1]]))


def test_a_sheet_without_addresses_loads_and_has_the_same_guards(table, refusal, monkeypatch):
    content = without_addresses(workbook(S=[["id", "name", "n"], [1, "a", 2], [], [3]]))
    monkeypatch.setattr("shared.formats.workbook.MAX_SHEET_CELLS", 12)
    assert table("a.xlsx", content) == [["id", "name", "n"], ["1", "a", "2"], ["3", None, None]]
    formula = without_addresses(workbook(S=[["id", "twice"], [1, "=A2*2"]]))
    assert "a formula was never calculated" in refusal("a.xlsx", formula)
    monkeypatch.setattr("shared.formats.workbook.MAX_SHEET_CELLS", 11)
    assert "4 rows by 3 columns" in refusal("a.xlsx", content)


@pytest.mark.parametrize("seed", range(40))
def test_a_sheet_is_measured_to_its_farthest_cells(monkeypatch, seed):
    chance = random.Random(seed)
    width, height = chance.choice([3, 30, 800]), chance.choice([12, 120, 1200])
    rows = [{get_column_letter(chance.randint(1, width)): 1} for _ in range(chance.randint(1, height))]
    columns = max(column_index_from_string(letters) for row in rows for letters in row)
    content = workbook(S=rows)
    monkeypatch.setattr("shared.formats.workbook._END_BYTES", chance.choice([1, 300, 4096]))
    monkeypatch.setattr("shared.formats.workbook._STRETCH_BYTES", chance.choice([2000, 2**20]))
    monkeypatch.setattr("shared.formats.workbook.MAX_SHEET_CELLS", columns * len(rows))
    check_sheet(content, "S")
    monkeypatch.setattr("shared.formats.workbook.MAX_SHEET_CELLS", columns * len(rows) - 1)
    with pytest.raises(BadData, match=f"{len(rows):,} rows by {columns} columns"):
        check_sheet(content, "S")


def random_cell(chance, kind):
    moment = datetime(1900, 1, 1) + timedelta(seconds=chance.randrange(10**10))
    moment = moment.replace(microsecond=chance.choice([0, 0, 500_000, 123_456]))
    digits = chance.randrange(10 ** chance.randint(1, 18)) * chance.choice([1, -1])
    return [
        float(digits),
        digits / 10 ** chance.randint(0, 25),
        digits * 10.0 ** chance.randint(-300, 280),
        chance.choice([0.0, -0.0, 0.1 + 0.2, 2.0**53, 2.0**53 + 2, 1e15, 1e16, 1e-5, math.nan, -math.inf]),
        digits,
        digits > 0,
        moment,
        moment.date(),
        moment.time(),
        None,
    ][kind]


def test_a_column_is_spelled_as_its_cells_are_one_by_one():
    chance = random.Random(1)
    for _ in range(1000):
        cells = [random_cell(chance, kind) for kind in chance.choices(chance.sample(range(10), 2), k=8)]
        texts, _ = excel._as_text(cells, set(map(type, cells)) - {type(None)})
        assert texts.to_pylist() == list(map(excel._spelled, cells))


def test_long_text_comes_in_batches_of_fewer_rows(monkeypatch):
    monkeypatch.setattr(excel, "BATCH_BYTES", 10_000)
    content = workbook(S=[["id", "note"], *([id, "x" * 1000] for id in range(25))])
    parts = excel.read_excel(io.BytesIO(content), ReadOptions(), [])
    assert [len(part.batch) for part in parts] == [10, 10, 5]
