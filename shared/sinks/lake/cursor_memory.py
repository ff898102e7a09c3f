"""Keeps a cursor's chunks in the control store. They count once the checkpoint names them."""

import secrets
from collections.abc import Mapping
from itertools import batched
from typing import override

from shared.sinks.lake.outbox import Outbox, Record
from shared.sources.database.chunks import SinkMemory, chunk_names
from shared.sources.database.source import State

CHECKPOINT = "checkpoint"
_CHUNK, _CHANGE = "chunk.", "change."


class LakeMemory(SinkMemory):
    """Answers for a lake sink."""

    def __init__(self, outbox: Outbox) -> None:
        self.outbox, self.store, self.partition = outbox, outbox.store, f"seen-{outbox.partition}"

    @override
    def state(self) -> State | None:
        return (self.outbox.peek(CHECKPOINT) or {}).get("state")

    @override
    def chunk(self, name: str) -> str | None:
        found = self.store.get(self.partition, _CHUNK + name)
        return found.value["data"] if found else None

    def write(
        self, checkpoint: Record, old: State | None, new: State | None, added: Mapping[str, str]
    ) -> None:
        """Stores the new state's chunks, after a note of all that `tidy` may have to delete."""
        if names := sorted(chunk_names(old) ^ chunk_names(new)):
            change = {"version": checkpoint.version, "chunks": names}
            self.store.put(self.partition, _CHANGE + secrets.token_hex(8), change)
            for some in batched(added.items(), 100):
                self.store.put_many(self.partition, {_CHUNK + name: {"data": data} for name, data in some})

    def tidy(self, run_id: str) -> None:
        """Deletes the chunks that the checkpoint does not name, and never will."""
        if changes := list(self.store.scan(self.partition, _CHANGE)):
            checkpoint = self.outbox.read(CHECKPOINT, run_id)
            needed = chunk_names((checkpoint.value or {}).get("state"))
            for change in changes:
                if change.value["version"] != checkpoint.version:  # so its job has committed, or cannot
                    for name in set(change.value["chunks"]) - needed:
                        self.store.delete(self.partition, _CHUNK + name)
                    self.store.delete(self.partition, change.key)
