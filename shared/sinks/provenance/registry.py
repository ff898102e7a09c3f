"""What a sink records of the streams that load it. A stream is one source with one sink."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from shared.common.identifiers import text_hash
from shared.config.file_source import FileSource
from shared.config.pipelines import Pipeline
from shared.engine.workspace import Workspace
lazy from shared.sources.database.relation import Relation


class Use(StrEnum):
    """Says whether a stream may be resumed."""

    ACTIVE = "active"
    ANSWERED = "answered"  # no pipeline has it, and the user has said what its rows mean
    VACANT = "vacant"  # the identity's stream has passed to another, and it starts afresh


@dataclass(frozen=True)
class StreamRecord:
    """Ties a pipeline, as it was configured, to its ledger or watermark."""

    identity: str  # a hash of the source, the sink, the `id` and any `members` or `sheet`
    stream: str  # the id of its ledger or watermark, which outlives an edit that is carried over
    whole: str  # the identity without `members` and `sheet`
    source: str
    place: str  # a hash of the sink's table or folder
    description: str
    use: Use = Use.ACTIVE
    ledger_schema: str | None = None  # set on one that was found in another ledger
    is_saved: bool = True  # False for a stream that is older than these records

    def vacated(self) -> Self:
        """Give the record that this identity keeps once its stream has passed to another."""
        return replace(self, stream=text_hash(self.identity, self.stream), use=Use.VACANT)

    def stored(self) -> dict[str, Any]:
        """Give the fields that are saved."""
        return {
            name: value for name, value in vars(self).items() if name not in ("ledger_schema", "is_saved")
        }

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Self:
        """Build a record from its saved fields."""
        return replace(cls(**stored), use=Use(stored["use"]))


@dataclass(frozen=True)
class Progress:
    """What a stream has loaded."""

    rows: int
    last_load: datetime | None
    state: dict[str, Any] | None  # of a database source; None for files


class Registry(ABC):
    """The records of one pipeline's sink."""

    own: StreamRecord  # the pipeline as it is configured
    label: str  # the sink, for messages
    location: str  # what tells one registry from another

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace, self.name, self.pipeline = workspace, name, workspace.pipeline(name)
        self.source = source_identity(workspace, name, self.pipeline)

    def _describe(self, whole: str, place: str, description: str) -> StreamRecord:
        source = self.pipeline.source
        parts = {"members": source.members, "sheet": source.sheet} if isinstance(source, FileSource) else {}
        part = ", ".join(f"{key} {value}" for key, value in parts.items() if value not in (None, "*"))
        identity = text_hash(whole, part) if part else whole
        description += f" ({self.pipeline.id})" if self.pipeline.id else ""
        return StreamRecord(
            identity, identity, whole, self.source, place, description + (f", {part}" if part else "")
        )

    @abstractmethod
    def get(self, identity: str) -> StreamRecord | None:
        """Find the record of an identity."""

    @abstractmethod
    def records(self) -> list[StreamRecord]:
        """List all that are kept beside this pipeline's, whatever their sink."""

    def records_elsewhere(self) -> list[StreamRecord]:
        """List this sink's streams in other ledgers."""
        return []

    def former_places(self) -> set[str]:
        """List the sinks from which a stream was carried over to this one, as after a rename."""
        records = self.records()
        here = {each.stream for each in records if each.place == self.own.place}
        vacant = (each for each in records if each.use is Use.VACANT and each.place != self.own.place)
        return {it.place for it in vacant if any(replace(it, stream=id).vacated() == it for id in here)}

    def has_other_format(self, record: StreamRecord) -> bool:
        """Tell whether a stream has written files that this pipeline would write over in another format."""
        return False

    @abstractmethod
    def progress(self, record: StreamRecord) -> Progress:
        """Tell what a stream has loaded."""

    @abstractmethod
    def loaded_paths(self, record: StreamRecord) -> Iterable[str]:
        """List the source files that a stream has loaded."""

    @abstractmethod
    def has_rows(self) -> bool:
        """Tell whether the sink holds anything, or passes its rows on."""

    @abstractmethod
    def has_other_rows(self, known: Sequence[StreamRecord]) -> bool:
        """Tell whether the sink holds more than these streams have loaded."""

    @abstractmethod
    def is_cut_over(self, *, alone: bool) -> bool:
        """Tell whether `start_from` leaves out rows that came by other means. No other stream is `alone`."""

    @abstractmethod
    def save(self, records: Sequence[StreamRecord], carried: StreamRecord | None) -> None:
        """Store these records together, and hand the `carried` stream's state to this pipeline."""


def source_identity(workspace: Workspace, name: str, pipeline: Pipeline) -> str:
    """Name where a pipeline reads, without secrets and without connecting."""
    if isinstance(pipeline.source, FileSource):
        return workspace.lake(pipeline.source.connection).identity
    return Relation(workspace.database(pipeline.source.connection), name, pipeline).identity
