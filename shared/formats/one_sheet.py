"""A process holds one sheet at a time, since a sheet takes ten times the memory of its packed rows.

A reader that needs the room packs the rest of the other's rows itself. If it waited for them to be loaded, it
could wait for ever: their load may be waiting for its own.
"""

import threading
from array import array
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa

from shared.formats.records import Records, lines_from


def _packed(records: Records) -> Callable[[], Records]:
    sink, schema = pa.BufferOutputStream(), records.batch.schema
    with pa.ipc.new_stream(sink, schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_batch(records.batch)
    data, lines = sink.getvalue().to_pybytes(), array("L", records.lines(range(records.batch.num_rows)))
    rest = replace(records, batch=pa.RecordBatch.from_pylist([]), lines=lines_from(lines))
    return lambda: replace(rest, batch=pa.ipc.open_stream(data).read_next_batch())


class _Reader:
    _room: ClassVar[threading.RLock] = threading.RLock()
    _holder: ClassVar[_Reader | None] = None

    def __init__(self, parts: Iterator[Records]) -> None:
        self._parts = parts
        self._rest: deque[Callable[[], Records]] | None = None
        self._error: Exception | None = None

    def next(self) -> Records | None:
        if self._rest is None:
            with self._room:
                if self._rest is None:
                    if self._holder and self._holder is not self:
                        self._holder._pack()
                    _Reader._holder = self
                    return next(self._parts, None)
        if self._error:
            raise self._error
        return self._rest.popleft()() if self._rest else None

    def _pack(self) -> None:
        try:
            self._rest = deque(map(_packed, self._parts))
        except Exception as error:  # the fault is in this reader's file, not in the caller's
            self._error, self._rest = error, deque()

    def close(self) -> None:
        if self._holder is self:
            with self._room:
                if self._holder is self:
                    _Reader._holder = None


def one_sheet_at_a_time(parts: Iterator[Records]) -> Iterator[Records]:
    """Yield a sheet's batches, after compressing the rest of any other sheet that is being read."""
    with closing(_Reader(parts)) as reader:
        while (records := reader.next()) is not None:
            yield records
