"""Small files that are parsed together give what each gives alone."""

import io
from datetime import date

from hypothesis import given, settings
from hypothesis import strategies as st

from shared.config.reading import ReadOptions
from shared.formats.reader import read_records
from shared.formats.small_files import read_small_files

HEADERS = [
    "id,name,amount\n",
    "id,name,amount,\n",
    "id,,amount\n",
    "\ufeffid,name,amount\r\n",
    "Title\n\nid,name,amount\n",
]
ROWS = [
    *["1,Ann,45.38\n", "2,,7\r\n", '3,"two\nlines",8\n', ",Bo,\n"] * 4,
    *["\n", ",,\n", "4,Cy,1,\n", "5,short\n", '6,"open,1\n', "7,last,2", "8,cr,3\r"],
    *["Total,,9\n", ",,kg\n", "\ufffe,,\n", "\ufeff9,mark,1\n"],
]
files = st.builds(
    lambda head, rows: (head + "".join(rows)).encode(),
    st.sampled_from(HEADERS[:1] * 8 + HEADERS),
    st.lists(st.sampled_from(ROWS), max_size=4),
)


def described(parts):
    return [(part.batch.to_pylist(), part.lines(range(len(part.batch))), part.malformed) for part in parts]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(files, min_size=2, max_size=4))
def test_together_or_alone_the_rows_lines_and_faults_are_the_same(contents):
    together = read_small_files([("a.csv", content) for content in contents], ReadOptions())
    for content, parts in zip(contents, together, strict=True):
        if parts is not None:
            assert described(parts) == described(read_records(io.BytesIO(content), "a.csv", ReadOptions()))


def test_files_of_one_layout_are_parsed_together_and_others_are_left():
    files = [
        ("a.csv", b'id,note\n1,"x\ny"\n2,z'),
        ("b.csv", b"id,note\n\n3,\n"),
        ("c.csv", b"note,id\nw,4\n"),
        ("d.json", b"id,note\n5,v\n"),
        ("e.csv", None),
    ]
    assert [parts and described(parts) for parts in read_small_files(files, ReadOptions())] == [
        [([{"id": "1", "note": "x\ny"}, {"id": "2", "note": "z"}], [2, 4], ())],
        [([{"id": "3", "note": None}], [3], ())],
        None,
        None,
        None,
    ]


def test_each_file_still_settles_its_own_order_of_day_and_month(embedded):
    embedded.write("a.csv", "id,day\n1,03/04/2026\n2,31/12/2026\n")
    embedded.write("b.csv", "id,day\n3,03/04/2026\n4,12/31/2026\n")
    embedded.write("c.csv", "id,day\n5,03/04/2026\n")
    assert list(embedded.set_aside()) == ["c.csv"]
    days = [date(2026, 4, 3), date(2026, 12, 31), date(2026, 3, 4), date(2026, 12, 31)]
    assert embedded.rows() == list(enumerate(days, 1))
