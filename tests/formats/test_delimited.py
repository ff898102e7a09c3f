"""CSV as people save it."""

import csv
import io
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.config.reading import ReadOptions
from shared.formats import delimited
from shared.operations.preview import preview_file

CLEAN = [["id", "name", "amount"], ["1", "Ann", "45.38"], ["2", "Bo", "7.00"]]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffid,name,amount\r\n1,Ann,45.38\r\n2,Bo,7\r\n",
        "id,name,amount\r1,Ann,45.38\r2,Bo,7",
        "sep=;\nid;name;amount\n1;Ann;45,38\n2;Bo;7\n",
        "Sales report\n\nid,name,amount\n1,Ann,45.38\n2,Bo,7\n",
        "Sales report,,\n,,\nid,name,amount\n1,Ann,45.38\n,,\n\n2,Bo,7\n,,\n",
        "id,name,amount,\n1,Ann,45.38,\n2,Bo,7,\n",
        "id,name,amount\n1,Ann,45.38,\n2,Bo,7,\n",
        'id\tname\tamount\n"1"\t"Ann"\t"45.38"\n2\tBo\t7\n',
        "id, name, amount\n1, Ann, 45.38\n2, Bo, 7\n",
        " id | name | amount \n1|Ann|45.38\n2|Bo|7\n",
    ],
)
def test_each_way_of_saving_gives_the_clean_table(table, content):
    assert table("a.csv", content) == CLEAN


def test_a_space_that_is_no_part_of_the_dialect_stays(table):
    assert table("a.csv", "id, note\n1,a\n2, b\n3,c\n")[2] == ["2", " b"]


def test_words_for_nothing_stay_text(table):
    assert table("a.csv", "id,note\n1,NA\n2,null\n3,None\n4,\n")[1:] == [
        ["1", "NA"],
        ["2", "null"],
        ["3", "None"],
        ["4", None],
    ]


def test_a_quoted_line_end_after_many_plain_rows_is_one_record(embedded):
    embedded.write("a.csv", "id,note\r\n" + "1,plain\r\n" * 100_000 + '2,"one\r\ntwo"\r\n')
    assert embedded.load() == (1, 100_001)
    assert embedded.rows()[-1] == (2, "one\r\ntwo")


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("3,c,d", "line 5: the row has 3 fields, not 2"),
        ("3", "line 5: the row has 1 field, not 2"),
        ('3,"c', "line 5: a quote is never closed"),
    ],
)
def test_a_malformed_row_names_the_line_that_an_editor_shows(refusal, row, reason):
    assert refusal("a.csv", f'id,note\n1,"a\nb"\n\n{row}\n4,d\n').startswith(reason)


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
def test_another_encoding_needs_its_option(table, refusal, encoding):
    content = "name\ncafé\n".encode(encoding)
    assert "set `encoding" in refusal("a.csv", content)
    assert table("a.csv", content, "--encoding", encoding) == [["name"], ["café"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,name,ID\n1,a,2\n", "columns 1 and 3 are both named 'ID'"),
        ("1,a\n2,b\n", "set `header: false`"),
        ("a,b;c\nd,e;f\n", "set `delimiter`"),
        ('{"id": 1}\n', "set `format: json`"),
    ],
)
def test_an_ambiguous_file_names_the_cause(refusal, content, cause):
    assert cause in refusal("a.csv", content)


def test_a_row_of_totals_is_neither_loaded_nor_dropped_unasked(table, refusal):
    content = "name,note,amount\nAnn,a,1\nBo,b,2\nTotal,,3\n\n"
    assert refusal("a.csv", content).startswith("line 4: the last row looks like a row of totals")
    assert table("a.csv", content, "--totals-row", "skip")[-1] == ["Bo", "b", "2"]
    assert table("a.csv", content, "--totals-row", "load")[-1] == ["Total", None, "3"]
    assert table("a.csv", content + "Cy,c,4\n")[-2] == ["Total", None, "3"]
    assert table("a.csv", content.replace(",,", ",oil,"))[-1] == ["Total", "oil", "3"]


@pytest.mark.parametrize("units", [",€,kg", "-,(net),[t/ha]", ",%,"])
def test_a_row_of_units_is_neither_loaded_nor_dropped_unasked(table, refusal, units):
    content = f"name,price,weight\n{units}\nAnn,1,2\n"
    assert refusal("a.csv", content).startswith("line 2: the first row looks like a row of units")
    assert table("a.csv", content, "--units-row", "skip")[1:] == [["Ann", "1", "2"]]
    assert len(table("a.csv", content, "--units-row", "load")[1:]) == 2


def test_rows_under_skipped_units_keep_their_lines(refusal):
    content = "name,price\n,€\nAnn,1\nBo,1.5\n"
    assert refusal("a.csv", content, units_row="skip", columns={"price": "integer"}).startswith("line 4")


def test_a_log_that_starts_with_units_alone_loses_no_row_as_it_grows(embedded):
    embedded.configure(source={"units_row": "skip"})
    embedded.sql("CREATE TABLE orders (weight text)")
    for content in ("weight\nkg\n", "weight\nkg\n1\n2\n"):
        embedded.write("a.csv", content)
        embedded.load()
    assert embedded.rows() == [("1",), ("2",)]


@pytest.mark.parametrize("rows", ["EUR,€\nUSD,$\n", "Ann,kg\nBo,1\n", "-,-\n1,2\n", ",(5)\n1,2\n"])
def test_data_that_resembles_units_loads(table, rows):
    assert len(table("a.csv", f"one,other\n{rows}")[1:]) == 2


def test_versions_are_told_from_amounts_by_their_name(table):
    content = "app_version,osVersion,conversion\n1.2,1.1,1.2\n1.10,1.10,1.10\n"
    assert table("a.csv", content)[1:] == [["1.2", "1.1", "1.20"], ["1.10", "1.10", "1.10"]]


def test_whole_versions_widen_to_text(embedded):
    embedded.write("a.csv", "version\n1\n")
    embedded.write("b.csv", "version\n1.10\n")
    embedded.load()
    assert embedded.rows() == [("1",), ("1.10",)]


TEXTS = st.text(st.sampled_from(list("ab é漢😀,;|\t\"'\r\n\\=")), max_size=8).map("x{}".format)
ROWS = st.lists(st.tuples(TEXTS, st.decimals(-(10**7), 10**7, places=2), st.dates()), min_size=1, max_size=8)


@settings(max_examples=400)
@given(rows=ROWS, data=st.data())
def test_a_table_written_in_any_dialect_reads_back(monkeypatch, rows, data):
    def any_of(*choices):
        return data.draw(st.sampled_from(choices))

    delimiter, end, encoding = any_of(*",;\t|"), any_of("\n", "\r\n", "\r"), any_of("utf-8", "utf-16")
    marks, grouping = str.maketrans(",.", any_of(",.", ".,", " ,", "'.")), any_of("", ",")
    quoting, trailing = any_of(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), any_of([], [""])
    text = any_of("", "\ufeff" * (encoding == "utf-8")) + any_of(
        "", f"sep={delimiter}{end}", f"Sales{end}{end}"
    )
    spelled = [[note, f"{amount:{grouping}f}".translate(marks), day] for note, amount, day in rows]
    for row in [["note", "amount", "day"], *spelled]:
        csv.writer(line := io.StringIO(), delimiter=delimiter, quoting=quoting).writerow(row + trailing)
        text += line.getvalue().removesuffix("\r\n") + end * any_of(1, 2)
    monkeypatch.setattr(delimited, "BATCH_BYTES", any_of(400, 4096))
    found = preview_file(
        lambda: io.BytesIO(text.encode(encoding)), "a.csv", ReadOptions(encoding=encoding), 9
    )
    assert found.types == {"note": "text", "amount": "decimal(38,2)", "day": "date"}
    assert [(note, Decimal(amount), day) for note, amount, day in found.rows] == [
        (note, amount, day.isoformat()) for note, amount, day in rows
    ]


@pytest.mark.parametrize("padding", range(24))
def test_a_block_may_end_anywhere_in_a_record(table, monkeypatch, padding):
    monkeypatch.setattr(delimited, "BATCH_BYTES", 64)
    content = f"id,note\r\n1,a\r\n2,{'b' * (24 + padding)}\r\n" + '3,"é\r\n""漢"\r\n4,d\r\n'
    assert table("a.csv", content)[3:] == [["3", 'é\r\n"漢'], ["4", "d"]]
