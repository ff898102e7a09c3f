"""Parquet, gzip, Zstandard and zip, and the limits of every format."""

import gzip
import io
import random
import zipfile
from compression import zstd
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shared.common.errors import BadData
from shared.formats.archives import decompressed
from shared.formats.limits import MB


def parquet(columns, **options):
    pq.write_table(pa.table(columns), saved := io.BytesIO(), **options)
    return saved.getvalue()


def streamed_zstd(window_log):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: window_log})
    return compressor.compress(b"id\n1\n") + compressor.flush()


def zipped(members):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return saved.getvalue()


def test_parquet_from_spark(table):
    columns = {"zip": ["8123"], "amount": [Decimal("1.10")], "at": [datetime(9999, 12, 31)], "tags": [[1, 2]]}
    content = parquet(columns, use_deprecated_int96_timestamps=True)
    assert table("a.parquet", content)[1:] == [["8123", "1.10", "9999-12-31 00:00:00.000000", "[1,2]"]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(b"id\n1\n") + gzip.compress(b"2\n")),
        ("a.JSONL.GZ", gzip.compress(b'{"id":1}\n{"id":2}\n')),
        ("a.parquet.gz", gzip.compress(parquet({"id": [1, 2]}))),
        ("a.csv.zst", zstd.compress(b"id\n1\n") + zstd.compress(b"2\n")),
        ("long.csv.zst", streamed_zstd(27) + zstd.compress(b"2\n")),
        ("a.parquet.zst", zstd.compress(parquet({"id": [1, 2]}))),
        ("a.zip", zipped({"b.json": '{"id":2}', "a.csv": "id\n1\n", "__MACOSX/._a.csv": "", "README": "Hi"})),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_archive_reads_as_what_it_holds(table, name, content):
    assert table(name, content) == [["id"], ["1"], ["2"]]


REFUSED = {
    "long.csv.zst": (lambda: streamed_zstd(28), "--long=27 or less"),
    "cut.csv.gz": (lambda: gzip.compress(b"id\n1\n")[:-6], "cut short"),
    "packed.csv": (lambda: gzip.compress(b"id\n1\n"), "set `compression: gzip`"),
    "cut.csv.zst": (lambda: zstd.compress(b"id\n1\n")[:-2], "cut short"),
    "plain.csv.zst": (lambda: b"id\n1\n", "not zstd"),
    "zstd.csv": (lambda: zstd.compress(b"id\n1\n"), "set `compression: zstd`"),
    "swollen.csv.zst": (lambda: zstd.compress(b"a,b\n1,2" + b"\n" * 70 * MB), "more than 500 times its size"),
    "cut.parquet": (lambda: parquet({"id": [1]})[:-6], "cut short"),
    "faulty.zip": (
        lambda: zipped({"a.csv": "id,qty\n1,2\n3\n"}),
        "line 3: the row has 1 field, not 2 (in a.csv)",
    ),
    "long.csv": (
        lambda: b"id,note\n1," + b"x" * 24 * MB + b"\n",
        "line 2: a record is longer than the limit of 16 MB",
    ),
    "long.jsonl": (lambda: b'{"a":"' + b"x" * 24 * MB + b'"}\n', "longer than the limit of 16 MB"),
    "wide.csv": (lambda: ",".join(f"c{n}" for n in range(4097)), "4,097 columns, past the limit of 4,096"),
    "wide.jsonl": (lambda: "".join(f'{{"c{n}":1}}\n' for n in range(4097)), "past the limit of 4,096"),
    "deep.jsonl": (lambda: '{"a":' + "[" * 101 + "]" * 101 + "}", "deeper than the limit of 100"),
    "deeper.json": (lambda: '[{"a":' + "[" * 10**6, "deeper than the limit of 100"),
    "swollen.zip": (lambda: zipped({"a.csv": b"\n" * 70 * MB}), "more than 500 times its size"),
    "swollen.csv.gz": (
        lambda: gzip.compress(b"a,b,c\n1,2,3" + b"\n" * 70 * MB),
        "more than 500 times its size",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_damage_and_limits_name_their_cause(refusal, name):
    content, cause = REFUSED[name]
    assert cause in refusal(name, content())


def _gunzip(packed):
    with decompressed(io.BytesIO(packed), "gzip") as stream:
        return b"".join(iter(lambda: stream.read(2**20), b""))


def test_every_member_of_a_gzip_file_is_read_wherever_it_ends():
    chance = random.Random(1)
    # Stored as they are, so that a member ends on each side of the reader's buffer, and on its edge.
    for size in [*range(2**19 - 100, 2**19 + 10), *range(2**17 - 60, 2**17)]:
        first = chance.randbytes(size)
        assert _gunzip(gzip.compress(first, 0) + gzip.compress(b"tail")) == first + b"tail"


def test_a_gzip_file_that_is_cut_anywhere_is_refused():
    packed = gzip.compress(b"id\n" + b"".join(b"%d\n" % number for number in range(200)))
    for size in range(1, len(packed)):
        with pytest.raises(BadData, match="cut short"):
            _gunzip(packed[:size])
