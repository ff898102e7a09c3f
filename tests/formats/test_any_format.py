"""One table, saved in any format and packed in any way, reads back as itself."""

import csv
import gzip
import io
import json
import zipfile
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.config.reading import ReadOptions
from shared.operations.preview import preview_file

ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "id": st.integers(-(10**14), 10**14),
            "note": st.none() | st.text(st.sampled_from(list("ab é漢😀,;|\t\"'\n\\={}[]"))).map("x{}".format),
            "amount": st.none() | st.decimals(-(10**9), 10**9, places=2),
            "day": st.none() | st.dates().filter(lambda day: day.year > 1900),
            "paid": st.none() | st.booleans(),
        }
    ).map(lambda row: dict(sorted(row.items()))),
    min_size=1,
    max_size=6,
)


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue().encode()


def as_json(value, **layout):
    def plain(value):
        return float(value) if isinstance(value, Decimal) else value.isoformat()

    return json.dumps(value, default=plain, **layout).encode()


def as_parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO(), row_group_size=2)
    return file.getvalue()


def as_workbook(rows):
    book = openpyxl.Workbook()
    for row in [rows[0], *(row.values() for row in rows)]:
        book.active.append(list(row))
    book.save(file := io.BytesIO())
    return file.getvalue()


def zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return "a.zip", file.getvalue()


WRITERS = {
    "a.csv": as_csv,
    "a.jsonl": lambda rows: b"\r\n".join(map(as_json, rows)),
    "compact.json": lambda rows: as_json(rows, separators=",:"),
    "indented.json": lambda rows: as_json(rows, indent=2, ensure_ascii=False),
    "a.parquet": as_parquet,
    "a.xlsx": as_workbook,
}
PACKERS = {
    "none": lambda name, content: (name, content),
    "gzip": lambda name, content: (f"{name}.gz", gzip.compress(content)),
    "zip": zipped,
}
READERS = {"id": int, "note": str, "amount": Decimal, "day": str, "paid": json.loads}


@settings(max_examples=300)
@given(rows=ROWS, name=st.sampled_from(list(WRITERS)), packing=st.sampled_from(list(PACKERS)))
def test_a_table_saved_in_any_format_reads_back(rows, name, packing):
    name, content = PACKERS[packing](name, WRITERS[name](rows))
    found = preview_file(lambda: io.BytesIO(content), name, ReadOptions(), len(rows))
    assert [
        {column: text and READERS[column](text) for column, text in zip(found.types, row, strict=True)}
        for row in found.rows
    ] == [row | {"day": row["day"] and row["day"].isoformat()} for row in rows]
