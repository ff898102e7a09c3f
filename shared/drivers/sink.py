"""What a driver asks of a sink. A sink commits rows together with the record that they were loaded."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol

from shared.common.errors import ConfigError
from shared.common.identifiers import text_hash
from shared.control.runs import Run
from shared.engine.audit import Audit
from shared.engine.driver import RunFile, Scripts, SinkStatus
from shared.engine.units import Outcome, Problem, RunContext, Totals
from shared.engine.workspace import Workspace
from shared.storage.base import LakeFile
lazy from shared.sources.database.chunks import SinkMemory
lazy from shared.sources.database.source import Bound, RowSource, State
lazy from shared.sources.files.entries import Entry
lazy from shared.sources.files.ledger import FileLedger
lazy from shared.sources.files.load import FileLoad
lazy from shared.verify.database_source import DatabaseSide
lazy from shared.verify.file_source import FileSide

LISTED = 100  # files that are set aside, in `status`


class Replacement(Protocol):
    """Replaces all of a sink's rows with those of the files as they are when it is made."""

    files: list[LakeFile]

    @property
    def is_due(self) -> bool:
        """Tell whether the sink differs from these files."""

    def load(self) -> Totals:
        """Commit them all, or none."""


class FileTarget(ABC):
    """Takes files for a sink, and keeps their ledger."""

    ledger: FileLedger
    parallel = 1  # how many units may load side by side
    files_per_unit: int | None = None  # if it must be fewer than usual

    @abstractmethod
    def context(self) -> str:
        """Describe what a file is tried against. When that changes, one that is set aside is tried again."""

    @abstractmethod
    def attempt(self, run: RunContext, header: dict[str, Any]) -> FileLoad:
        """Begin one attempt to load some files."""

    @abstractmethod
    def verify(self, source: FileSide, audit: Audit) -> None:
        """Compare what the sink holds with the loaded files."""

    def snapshot(self, run: RunContext) -> Replacement | None:
        """Begin a replace, if that is the sink's mode."""
        return None

    def to_merge_again(self) -> list[Entry]:
        """List the files to which a correction may have given keys back."""
        return []

    def status(self) -> SinkStatus:
        """Count the files that are set aside, and list the first."""
        problems = [Problem(entry.path, entry.reason or "") for entry in self.ledger.set_aside()]
        return SinkStatus(None, len(problems), problems[:LISTED])

    def files_of_run(self, run: Run, limit: int) -> list[RunFile]:
        """List the files that a run set aside or loaded, if the sink keeps a history."""
        return []

    def before_forgetting(self, paths: Sequence[str] | None) -> list[str]:
        """Say what forgetting these files, or all, means for the sink. Raises if rows would be doubled."""
        return []

    def before_backfill(self, chosen: Sequence[tuple[LakeFile, Entry]]) -> list[tuple[LakeFile, Entry]]:
        """Give the other files that must load again with these. Raises if rows would be doubled."""
        return []


class RowTarget(ABC):
    """Takes a database's rows for a sink, and keeps their watermark."""

    memory: SinkMemory
    can_backfill = False

    @abstractmethod
    def load(self, source: RowSource, bound: Bound, run: RunContext) -> Outcome:
        """Commit the next rows that the stored state does not cover, together with their state."""

    @abstractmethod
    def set_state(self, state: State | None) -> None:
        """Store a state, or with None start over. The rows stay."""

    @abstractmethod
    def verify(self, source: DatabaseSide, audit: Audit) -> None:
        """Compare what the sink holds with the source's rows."""

    def rows_that_stay(self) -> str | None:
        """Warn of the rows that an append would hold twice after a reset."""
        return None

    def describe_backfill(self) -> str:
        """Say what a backfill does to the rows of its range. Raises if the sink cannot take one."""
        raise ConfigError("this sink cannot load a range again")

    def backfill(self, source: RowSource, start: str | None, end: str | None, run: RunContext) -> Totals:
        """Load again the rows whose cursor is from `start` to `end`, both included."""
        raise ConfigError(self.describe_backfill())


class Sink(ABC):
    """Answers for one pipeline's destination, with a target for each kind of source."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace, self.name = workspace, name

    @classmethod
    def stream_id(cls, workspace: Workspace, name: str) -> str:
        """Identify the pipeline's ledger or watermark."""
        sink = workspace.pipeline(name).sink
        return text_hash(name, sink.connection, sink.place)

    @abstractmethod
    def file_target(self) -> FileTarget:
        """Open the sink for a source of files."""

    @abstractmethod
    def row_target(self) -> RowTarget:
        """Open the sink for a database source."""

    @abstractmethod
    def totals(self, run_id: str) -> Totals:
        """Add up a run's commits."""

    def prepare(self, *, dry_run: bool, by_hand: bool = False) -> None:
        """Raise if a load could repeat rows that the sink holds, unless its state was set `by_hand`."""

    def recover(self, run: RunContext) -> None:
        """Complete the commits that a crash left half done."""

    def finish(self, run: RunContext) -> None:
        """Do what follows a run's commits."""

    def sharing(self) -> list[str]:
        """List the pipelines that have this one's ledger, itself included."""
        return [self.name]

    @classmethod
    def check(cls, workspace: Workspace, name: str) -> str:
        """Try what a load needs of the sink, and say what worked. Nothing lasting changes."""
        return "it was not tried"

    @classmethod
    def write_ddl(cls, workspace: Workspace, name: str, scripts: Scripts) -> None:
        """Add the tables and grants that the sink needs."""
