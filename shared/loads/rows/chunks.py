"""Stores a cursor's large tables in chunks beside its state, which names them.

A chunk never changes. The rows decide where chunks end, so a run rewrites only those whose rows differ.
"""

import base64
import secrets
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_hexdigest

from shared.databases.base import Result
from shared.errors import LakeloadError, LostRace
from shared.loads.rows.cursors import Cursor
from shared.loads.rows.fingerprints import joined, unsigned
from shared.loads.rows.ranges import Ranges
from shared.loads.rows.source import State

type Stored = dict[str, Any]  # `inline`, a small table itself, or `chunks`, their names

_LEAST_ROWS, _USUAL_ROWS, _MOST_ROWS = 2000, 8192, 10_000  # the most fit one document of the control store
_INLINE_CHARACTERS = 8000
_ZSTD = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)


class SinkMemory:
    """Tells a cursor what its sink knows of the rows that it has copied. This one knows nothing."""

    def state(self) -> State | None:
        """Reads the committed state."""
        return None

    def chunk(self, name: str) -> str | None:
        """Reads a chunk, if it is there."""
        return None

    def copied_rows(
        self, cursor: Cursor, ranges: Ranges, nulls: bool
    ) -> AbstractContextManager[tuple[Cursor, Result] | None]:
        """Reads the sink's own rows in the ranges, with their cursor, if it can tell which those are."""
        return nullcontext()


def chunk_names(state: State | None) -> set[str]:
    """Lists the chunks that a state needs."""
    tables = ((state or {}).get(name) or {} for name in ("seen_rows", "counts"))
    return {name for table in tables for name in table.get("chunks", ())}


def load(stored: Stored | None, sink: SinkMemory, schema: pa.Schema, pipeline: str) -> pa.Table:
    """Reads a stored table."""

    def text(name: str) -> str:
        if (found := sink.chunk(name)) is not None:
            return found
        if name not in chunk_names(sink.state()):
            raise LostRace(f"another load moved {pipeline} on first")
        raise LakeloadError(
            f"a record of the rows that {pipeline} has copied was deleted. Restore it, or go on after the "
            f"greatest cursor value in the sink with `lakeload state {pipeline} --set VALUE`"
        )

    stored = stored or {}
    texts = [stored["inline"]] if "inline" in stored else map(text, stored.get("chunks", ()))
    return joined((pa.ipc.open_stream(base64.b64decode(each)).read_all() for each in texts), schema)


def save(table: pa.Table, hashes: str, old: Stored | None, new_chunks: dict[str, str]) -> Stored | None:
    """Gives what the state must hold, and adds to `new_chunks` those that `old` does not have.

    `hashes` names a column of evenly spread numbers.
    """
    known = {name.partition("-")[0]: name for name in (old or {}).get("chunks", ())}
    order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
    table, names = table.combine_chunks(), []
    for start, end in _stretches(table[hashes].take(order)):
        data = _serialised(table.take(order[start:end]))
        text, digest = base64.b64encode(data).decode(), xxh3_64_hexdigest(data)
        if end - start == len(table) and len(text) <= _INLINE_CHARACTERS:
            return {"inline": text}
        if digest not in known:
            # Never an earlier chunk's name, which another worker may be about to delete.
            known[digest] = f"{digest}-{secrets.token_hex(4)}"
            new_chunks[known[digest]] = text
        names.append(known[digest])
    return {"chunks": names} if names else None


def _stretches(hashes: pa.ChunkedArray) -> Iterator[tuple[int, int]]:
    if not len(hashes):
        return
    is_end = pc.equal(pc.bit_wise_and(hashes, unsigned(_USUAL_ROWS - 1)), 1)
    ends: Sequence[int] = [*pc.indices_nonzero(is_end).to_pylist(), len(hashes)]
    start = 0
    for end in ends:
        if end - start >= _LEAST_ROWS or end == len(hashes):
            yield from ((at, min(at + _MOST_ROWS, end)) for at in range(start, end, _MOST_ROWS))
            start = end


def _serialised(table: pa.Table) -> pa.Buffer:
    output = pa.BufferOutputStream()
    with pa.ipc.new_stream(output, table.schema, options=_ZSTD) as writer:
        writer.write_table(table)
    return output.getvalue()
