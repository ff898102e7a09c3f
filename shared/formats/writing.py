"""Arrow batches as one Parquet or CSV file, streamed."""

from contextlib import suppress
from typing import Any, BinaryIO, Literal

import pyarrow as pa
lazy import pyarrow.parquet as pq
lazy from pyarrow import csv

ROW_GROUP_BYTES = 16 * 2**20  # in memory


class FileWriter:
    """Streams batches into one Parquet or CSV file.

    In CSV all text is quoted, so that an empty text, "", differs from a null, which is an empty field.
    """

    def __init__(
        self, stream: Any, format: Literal["parquet", "csv"], schema: pa.Schema, group_bytes: int
    ) -> None:
        self.schema = schema
        self._group_bytes = min(group_bytes, ROW_GROUP_BYTES) if format == "parquet" else 0
        self._held: list[pa.RecordBatch] = []
        self._held_bytes = 0
        self._stream = pa.PythonFile(stream, mode="w")
        if format == "parquet":
            # A column of mostly distinct values gives up its dictionary early, which halves the time.
            self._writer = pq.ParquetWriter(
                self._stream, schema, compression="snappy", dictionary_pagesize_limit=128 << 10
            )
        else:
            self._writer = csv.CSVWriter(
                self._stream, schema, write_options=csv.WriteOptions(batch_size=8192)
            )

    @property
    def size(self) -> int:
        """Give the bytes written so far, without the row group that is being gathered."""
        return self._stream.tell()

    def write(self, batch: pa.RecordBatch) -> None:
        """Add a batch. Parquet holds it back until a row group is full."""
        self._held.append(batch)
        self._held_bytes += batch.nbytes
        if self._held_bytes >= self._group_bytes:
            self._flush()
        elif len(self._held) > 500:  # a tiny batch costs more than its values
            self._held = [pa.concat_batches(self._held)]

    def close(self) -> None:
        """Write the rows that are held back, and finish the file."""
        self._flush()
        self._writer.close()

    def abandon(self) -> None:
        """Close the file after a failure, ignoring errors and the rows that are held back."""
        with suppress(Exception):  # left open, it would write its footer when it is collected
            self._writer.close()

    def _flush(self) -> None:
        if self._held:
            self._writer.write_table(pa.Table.from_batches(self._held, self.schema))
        self._held, self._held_bytes = [], 0


def count_rows(stream: BinaryIO, format: str) -> int:
    """Count the rows of a file that a lake sink is about to write over; 0 if it cannot be read."""
    with suppress(pa.ArrowInvalid):
        if format == "parquet":
            return pq.read_metadata(stream).num_rows
        first = csv.ConvertOptions(include_columns=["f0"], column_types={"f0": pa.binary()})
        unnamed = csv.ReadOptions(
            autogenerate_column_names=True, use_threads=False, block_size=ROW_GROUP_BYTES
        )
        lines = csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
        return sum(map(len, csv.open_csv(stream, unnamed, lines, first))) - 1
    return 0
