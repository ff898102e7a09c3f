"""Keeps a cursor's fingerprints in temporary files once they are too many for memory."""

import weakref
from collections.abc import Iterable, Iterator, Mapping
from io import SEEK_END
from tempfile import SpooledTemporaryFile

import pyarrow as pa
import pyarrow.compute as pc

from shared.sources.database.fingerprints import FINGERPRINTS, joined, unsigned

_ROWS_IN_MEMORY, _BYTES_IN_MEMORY = 500_000, 8 << 20
_PARTITION_BITS = 6
_ZSTD = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)
_ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)


def serialised(table: pa.Table) -> bytes:
    """Compresses a table."""
    output = pa.BufferOutputStream()
    with pa.ipc.new_stream(output, table.schema, options=_ZSTD) as writer:
        writer.write_table(table)
    return output.getvalue().to_pybytes()


def deserialised(data: bytes) -> pa.Table:
    """Reads what `serialised` gave."""
    return pa.ipc.open_stream(data, options=_ONE_THREAD).read_all()


class SpillFile[Key](Mapping[Key, bytes]):
    """Holds bytes by key, in a temporary file that goes when this object does."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._places: dict[Key, tuple[int, int]] = {}
        weakref.finalize(self, self._file.close)

    def __setitem__(self, key: Key, data: bytes) -> None:
        self._places[key] = self._file.seek(0, SEEK_END), self._file.write(data)

    def __getitem__(self, key: Key) -> bytes:
        start, size = self._places[key]
        self._file.seek(start)
        return self._file.read(size)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


class Partitions:
    """Collects fingerprints, and yields them in tables that keep rows of equal content together.

    A few rows are one table in memory. More are split by the first bits of their content's hash.
    """

    def __init__(self, tables: Iterable[pa.Table] = (), schema: pa.Schema = FINGERPRINTS) -> None:
        self.rows, self._schema = 0, schema
        self._held: list[pa.Table] = []
        self._file = SpillFile[tuple[int, int]]()  # by partition and spill
        self._spills = self._spilled_rows = 0
        for table in tables:
            self.add(table)

    def add(self, table: pa.Table) -> None:
        """Takes more rows."""
        self._held.append(table)
        self.rows += len(table)
        if self.rows - self._spilled_rows > _ROWS_IN_MEMORY:
            self._spill()

    def _spill(self) -> None:
        table = joined(self._held, self._schema).combine_chunks()
        numbers = pc.shift_right(table["content"], unsigned(64 - _PARTITION_BITS)).cast(pa.uint8())
        order, start = pc.sort_indices(numbers), 0
        runs = pc.run_end_encode(numbers.take(order).combine_chunks())
        for number, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            self._file[number, self._spills], start = serialised(table.take(order[start:end])), end
        self._held, self._spills, self._spilled_rows = [], self._spills + 1, self.rows

    def __iter__(self) -> Iterator[pa.Table]:
        if not self._spills:
            yield joined(self._held, self._schema)
            return
        if self._held:
            self._spill()
        for number in range(1 << _PARTITION_BITS):
            pieces = (self._file.get((number, spill)) for spill in range(self._spills))
            yield joined(map(deserialised, filter(None, pieces)), self._schema)

    def beside(self, other: Partitions) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Yields each partition with the other's that has the same hashes."""
        if self._spills or other._spills:
            self._spill()
            other._spill()
        return zip(self, other, strict=True)
