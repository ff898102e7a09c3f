"""A result's row packets, split into columns in bulk: the driver would spend Python on every value."""

import struct
from array import array
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shared.databases.reading import BATCH_BYTES

_MOST_VALUES = 500_000  # in a batch; a null is one byte as sent, and up to 32 once typed
_HEADER = struct.Struct("<IB")  # three bytes of size, one of sequence, and the payload's first
_NOT_A_ROW = 0xFE  # an end or an error begins with this or more
# A value's first byte is its length, up to 250. 251 is a null; the rest say how many bytes hold the length.
_NULL = 251
_SHORT_LENGTHS = pa.array([*range(_NULL), 0, 0, 0, 0], pa.int64())
_PREFIX_BYTES = pa.array([1] * _NULL + [1, 3, 4, 9], pa.int64())


def column_batches(connection: Any) -> Iterator[list[pa.Array]]:
    """The rest of the connection's unbuffered result, as a binary array for each column."""
    result = connection._result
    while result.unbuffered_active:
        data, starts = bytearray(), array("q")
        while len(data) < BATCH_BYTES and len(starts) * result.field_count < _MOST_VALUES:
            # The driver waits, joins a long row's packets, checks the sequence and raises errors.
            packet = connection._read_packet()
            if result._check_packet_is_eof(packet):
                result.unbuffered_active, result.connection = False, None
                break
            starts.append(len(data))
            data += packet.get_all_data()
            _take_buffered_rows(connection, data, starts)
        if starts:
            yield list(_columns(data, starts, result.field_count))


def _take_buffered_rows(connection: Any, data: bytearray, starts: array[int]) -> None:
    buffered = b""
    with suppress(OSError):  # the driver's next read reports a lost connection
        buffered = connection._rfile.peek()
    place, size, before, payload = 0, len(buffered), len(starts), len(data) + 4
    while place + _HEADER.size <= size:
        header, first = _HEADER.unpack_from(buffered, place)
        end = place + 4 + (header & 0xFFFFFF)
        if end > size or first >= _NOT_A_ROW:
            break
        starts.append(payload + place)
        place = end
    data += connection._rfile.read(place)
    connection._next_seq_id = (connection._next_seq_id + len(starts) - before) % 256


def _columns(data: bytearray, starts: array[int], count: int) -> Iterator[pa.Array]:
    """Step through all the rows at once, a value at a time."""
    rows, buffer = len(starts), pa.py_buffer(data)
    octets = pa.Array.from_buffers(pa.uint8(), len(data), [None, buffer])
    places, evens = (
        pa.Array.from_buffers(pa.int64(), rows, [None, pa.py_buffer(starts)]),
        pa.arange(0, 2 * rows, 2),
    )
    alternating = pc.sort_indices(pa.concat_arrays([evens, evens]))
    for _ in range(count):
        first = octets.take(places)
        begins = pc.add(places, _PREFIX_BYTES.take(first))
        ends = pc.add(begins, _lengths(octets, first, places, begins))
        # Cut at both ends of each value, every other piece of the data is a value.
        cuts = pa.concat_arrays([begins, ends]).take(alternating)
        pieces = pa.Array.from_buffers(pa.large_binary(), 2 * rows - 1, [None, cuts.buffers()[1], buffer])
        pieces.validate(full=True)
        present = pc.not_equal(first, pa.scalar(_NULL, pa.uint8()))
        yield pieces.take(pc.if_else(present, evens, pa.scalar(None, pa.int64()))).cast(pa.binary())
        places = ends


def _lengths(octets: pa.Array, first: pa.Array, places: pa.Array, begins: pa.Array) -> pa.Array:
    lengths = _SHORT_LENGTHS.take(first)
    for byte in range(1, _PREFIX_BYTES[pc.max(first).as_py()].as_py()):
        at = pc.add(places, byte)
        digits = octets.take(pc.if_else(pc.less(at, begins), at, None)).fill_null(0)
        lengths = pc.add(lengths, pc.multiply(digits, 256 ** (byte - 1)))
    return lengths
