"""What the engine and the commands ask of a pipeline, whatever its source and its sink."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from shared.common.errors import ConfigError
from shared.control.runs import Run
from shared.engine.audit import Audit
from shared.engine.units import Outcome, Problem, RunContext, Totals, Unit
from shared.engine.workspace import Workspace
lazy from shared.databases.ddl_script import Script

type Scripts = Callable[[str], Script | None]  # by connection; None for one that was not asked for


@dataclass(frozen=True)
class Proposal:
    """Describes a change before it is made."""

    effects: list[str]  # a sentence each
    apply: Callable[[], Run | None]  # gives the run, if it makes one


@dataclass(frozen=True)
class SinkStatus:
    """Holds where a pipeline stands, by its ledger or its watermark."""

    watermark: str | None = None
    set_aside_count: int = 0
    set_aside: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class StateSummary:
    """Holds what `lakeload state` shows of a pipeline."""

    name: str
    cursor: str | None = None
    watermark: str | None = None
    files: dict[str, int] | None = None  # how many have each status


@dataclass(frozen=True)
class RunFile:
    """Describes what one run did with one file."""

    path: str
    action: str  # loaded, replaced, extended, set_aside or held
    rows: int
    bad_rows: int
    reason: str | None


class Driver(ABC):
    """Moves one kind of source into any sink. It is shared between threads, and any call may be repeated."""

    parallel = 1  # how many units may load side by side

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace, self.name = workspace, name

    def prepare(self, run: RunContext) -> None:
        """Raise if this run could load again what the sink holds."""

    @abstractmethod
    def plan(self, run: RunContext) -> list[Unit]:
        """Split what there is to load into units."""

    def plan_paths(self, paths: Sequence[str]) -> list[Unit]:
        """Give units for the files that events name, as they are now."""
        return []

    @abstractmethod
    def load(self, unit: Unit, run: RunContext) -> Outcome:
        """Commit one job of a unit."""

    def finish(self, run: RunContext) -> list[Problem]:
        """Do what follows a run's units, and return what is set aside, by earlier runs too."""
        return []

    def passed_over(self) -> list[Problem]:
        """List what the source holds that no run takes, and that no ledger records."""
        return []

    def totals(self, run_id: str) -> Totals:
        """Add up a run's commits, wherever they were made."""
        return Totals()

    def state(self) -> object:
        """Give what each job must move, where a unit takes several."""
        return object()

    def status(self) -> SinkStatus:
        """Tell the watermark, and what is set aside."""
        return SinkStatus()

    def summary(self) -> StateSummary:
        """Sum up the ledger or the watermark."""
        return StateSummary(self.name)

    def files_of_run(self, run: Run, limit: int) -> list[RunFile]:
        """List the files that a run set aside or loaded, in that order."""
        return []

    @abstractmethod
    def verify(self, audit: Audit) -> None:
        """Compare the source, the records and the sink."""

    def set_watermark(self, value: str) -> Proposal:
        """Propose that everything up to the value, itself included, counts as copied."""
        raise self._has_no_state()

    def reset(self) -> Proposal:
        """Propose to start as before the first run. No row is deleted."""
        raise self._has_no_state()

    def backfill(self, start: str | None, end: str | None, paths: Sequence[str]) -> Proposal:
        """Propose to load a range again, both ends included, in place of what it gave before."""
        raise self._has_no_state()

    def _has_no_state(self) -> ConfigError:
        return ConfigError(f"Pipeline {self.name!r} only runs SQL, so it has no source or sink")

    @staticmethod
    def check_source(workspace: Workspace, name: str) -> str:
        """Try reading the source, without the sink, and say what worked."""
        return "it has no source"

    @classmethod
    def write_ddl(cls, workspace: Workspace, name: str, scripts: Scripts) -> None:
        """Add the tables and grants that the pipeline needs."""
