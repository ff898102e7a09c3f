"""What `verify` reports of one pipeline."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

LISTED = 1000


class Fault(StrEnum):
    """Names a kind of difference."""

    NOT_LOADED = "not_loaded"  # the source has it, and a run should have taken it by now
    SET_ASIDE = "set_aside"
    MISSING = "missing"  # it was loaded, and the source no longer has it
    CHANGED = "changed"
    ROWS_MISSING = "rows_missing"
    ROWS_EXTRA = "rows_extra"
    ROWS_DOUBLED = "rows_doubled"
    ROWS_DIFFER = "rows_differ"  # in their values
    OUTPUT = "output"  # a file that was written to a lake is gone or altered
    STOPPED = "stopped"  # the next run would stop with a question
    FAILED = "failed"  # the audit itself


class Verdict(StrEnum):
    """Sums up one pipeline's report."""

    NO_DIFFERENCE = "no difference"
    DIFFERS = "differs"
    NOT_FULLY_CHECKED = "not fully checked"


@dataclass(frozen=True)
class Discrepancy:
    """Describes one difference."""

    kind: Fault
    path: str | None
    message: str


@dataclass
class Audit:
    """Gathers what was found, what was checked and what was not."""

    name: str
    deep: bool = False
    archived: bool = False  # the user accepts that files or rows have left the source
    discrepancies: list[Discrepancy] = field(default_factory=list)  # the first thousand
    count: int = 0
    waiting: int = 0  # files that arrived after the last run, which are no fault
    notes: list[str] = field(default_factory=list)  # what the source has done since, which is no fault
    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    in_doubt: bool = False  # something was to be checked and could not be

    @property
    def verdict(self) -> Verdict:
        """Give "no difference" only if nothing is left unchecked."""
        if self.count:
            return Verdict.DIFFERS
        return Verdict.NOT_FULLY_CHECKED if self.unchecked else Verdict.NO_DIFFERENCE

    @property
    def ok(self) -> bool:
        """Tell whether the command exits with 0."""
        return not self.count and not (self.deep and self.in_doubt)

    def found(self, kind: Fault, path: str | None, message: str) -> None:
        """Record a difference."""
        self.count += 1
        if len(self.discrepancies) < LISTED:
            self.discrepancies.append(Discrepancy(kind, path, message))

    def not_checked(self, what: str, *, in_doubt: bool = False) -> None:
        """Record a gap. One that is not `in_doubt` is to be expected of the pipeline's configuration."""
        self.in_doubt |= in_doubt
        if len(self.unchecked) < LISTED and what not in self.unchecked:
            self.unchecked.append(what)

    def as_json(self) -> dict[str, Any]:
        """Give the fields, with the verdict."""
        return {"name": self.name, "verdict": self.verdict, "ok": self.ok} | vars(self)
