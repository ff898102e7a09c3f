"""Splits hashed rows by their key, so that a comparison of any size fits in memory and on temporary disk."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

PARTITIONS = 256
MEMORY_BYTES = 32 * 2**20
DISK_BYTES = 400 * 2**20  # half of an instance's


class Partitions:
    """Keeps the partitions from `start` on. When the disk's share is full it gives up the later ones.

    `shrink` merges rows that are alike, so that millions of equal rows cannot fill one partition.
    """

    def __init__(self, start: int, folder: Callable[[], str], shrink: Callable[[pa.Table], pa.Table]) -> None:
        self.start, self.end, self._folder, self._shrink = start, PARTITIONS, folder, shrink
        self._held: list[pa.RecordBatch] = []
        self._held_bytes = 0
        self._sizes: dict[int, int] = {}  # of the files

    def add(self, batch: pa.RecordBatch) -> None:
        """Keep those of these rows that belong in the partitions."""
        if self.end - self.start < PARTITIONS:
            numbers = _partition(batch["key"])
            batch = batch.filter(pc.and_(pc.greater_equal(numbers, self.start), pc.less(numbers, self.end)))
        self._held.append(batch)
        self._held_bytes += batch.nbytes + 2000  # a tiny batch costs more than its values
        if self._held_bytes > MEMORY_BYTES:
            self._spill()

    def tables(self) -> Iterator[pa.Table]:
        """Yield the rows a few partitions at a time, and free their files."""
        if self._sizes and self._held:
            self._spill()
        for number in sorted(self._sizes):
            with pa.OSFile(str(self._path(number))) as file:
                while file.tell() < self._sizes[number]:
                    self._held += (table := pa.ipc.open_stream(file).read_all()).to_batches()
                    self._held_bytes += table.nbytes
            self._path(number).unlink()
            if self._held_bytes > MEMORY_BYTES // 4:
                yield self._release()
        if self._held:
            yield self._release()

    def _release(self) -> pa.Table:
        table, self._held, self._held_bytes = pa.Table.from_batches(self._held), [], 0
        return table

    def _spill(self) -> None:
        table = self._shrink(self._release())
        table = table.take(pc.sort_indices(_partition(table["key"])))
        options, offset = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False), 0
        for each in pc.value_counts(_partition(table["key"])).to_pylist():
            with self._path(each["values"]).open("ab") as file:
                with pa.ipc.new_stream(file, table.schema, options=options) as writer:
                    writer.write_table(table.slice(offset, each["counts"]))
                self._sizes[each["values"]] = file.tell()
            offset += each["counts"]
        while sum(self._sizes.values()) > DISK_BYTES and self.end - self.start > 1:
            self.end -= 1
            if self._sizes.pop(self.end, None):
                self._path(self.end).unlink()

    def _path(self, number: int) -> Path:
        return Path(self._folder(), f"{number}.arrow")


def _partition(keys: pa.Array) -> pa.Array:
    return pc.bit_wise_and(keys, pa.scalar(PARTITIONS - 1, pa.uint64())).cast(pa.int16())
