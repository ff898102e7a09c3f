"""What `verify` reports of one pipeline."""

from dataclasses import dataclass, field
from enum import StrEnum

LISTED = 1000


class Fault(StrEnum):
    NOT_LOADED = "not_loaded"  # the source has it, and a run should have taken it by now
    SET_ASIDE = "set_aside"
    MISSING = "missing"  # it was loaded, and the source no longer has it
    CHANGED = "changed"
    ROWS_MISSING = "rows_missing"
    ROWS_EXTRA = "rows_extra"
    ROWS_DIFFER = "rows_differ"  # from those of a database source
    OUTPUT = "output"  # a file that was written to a lake is gone or altered
    FAILED = "failed"  # the audit itself


@dataclass(frozen=True)
class Discrepancy:
    kind: Fault
    path: str | None
    message: str


@dataclass
class Audit:
    name: str
    discrepancies: list[Discrepancy] = field(default_factory=list)  # the first thousand
    count: int = 0
    waiting: int = 0  # files that arrived after the last run, which are no fault
    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.count

    def found(self, kind: Fault, path: str | None, message: str) -> None:
        self.count += 1
        if len(self.discrepancies) < LISTED:
            self.discrepancies.append(Discrepancy(kind, path, message))
