"""Stores a cursor's large tables in chunks beside its state, which names them.

A chunk never changes. The rows decide where chunks end, so a run rewrites only those whose rows differ.
"""

import base64
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_hexdigest

from shared.common.errors import LakeloadError, LostRace
from shared.databases.base import Result
from shared.sources.database.cursors import Cursor
from shared.sources.database.fingerprints import unsigned
from shared.sources.database.ranges import Ranges
from shared.sources.database.source import State
from shared.sources.database.spill import SpillFile, deserialised, serialised

type Stored = dict[str, Any]  # `inline`, a small table itself, or `chunks`, their names

_LEAST_ROWS, _USUAL_ROWS, _MOST_ROWS = 2000, 8192, 10_000  # the most fit one document of the control store
_INLINE_CHARACTERS = 8000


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


class NewChunks(Mapping[str, str]):
    """Gives the text of each chunk that a job has made, by its name."""

    def __init__(self) -> None:
        self.file = SpillFile[str]()

    def __getitem__(self, name: str) -> str:
        return base64.b64encode(self.file[name]).decode()

    def __iter__(self) -> Iterator[str]:
        return iter(self.file)

    def __len__(self) -> int:
        return len(self.file)


def chunk_names(state: State | None) -> set[str]:
    """Lists the chunks that a state needs."""
    tables = ((state or {}).get(name) or {} for name in ("seen_rows", "counts"))
    return {name for table in tables for name in table.get("chunks", ())}


def load(stored: Stored | None, sink: SinkMemory, pipeline: str) -> Iterator[pa.Table]:
    """Reads a stored table, a chunk at a time."""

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
    return (deserialised(base64.b64decode(each)) for each in texts)


def save(
    partitions: Iterable[pa.Table], rows: int, hashes: str, old: Stored | None, new_chunks: NewChunks
) -> Stored | None:
    """Gives what the state must hold for so many rows, and adds to `new_chunks` those that `old` lacks.

    `hashes` names a column of evenly spread numbers.
    """
    known = {name.partition("-")[0]: name for name in (old or {}).get("chunks", ())}
    names = []
    for partition in partitions:
        table = partition.combine_chunks()
        order = pc.sort_indices(table, [(name, "ascending") for name in table.column_names])
        for start, end in _stretches(table[hashes].take(order)):
            data = serialised(table.take(order[start:end]))
            if end - start == rows and len(text := base64.b64encode(data).decode()) <= _INLINE_CHARACTERS:
                return {"inline": text}
            if (digest := xxh3_64_hexdigest(data)) not in known:
                # Never an earlier chunk's name, which another worker may be about to delete.
                known[digest] = f"{digest}-{secrets.token_hex(4)}"
                new_chunks.file[known[digest]] = data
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
