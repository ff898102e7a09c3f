"""The engine's contract: plan, then serialisable units, then an idempotent load of each, then finish."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

IDEMPOTENCY_KEY = "duty"  # in the details of a step's run
ACCEPTED = "accepted"  # in the details of a run by `lakeload accept`


@dataclass(frozen=True)
class Unit:
    """Describes a share of a run that any process can load, any number of times, as JSON."""

    description: str
    work: dict[str, Any]


@dataclass(frozen=True)
class Totals:
    """Counts the files, rows and bad rows of some commits."""

    files: int = 0
    rows: int = 0
    bad_rows: int = 0

    def __add__(self, other: Totals) -> Totals:
        return Totals(self.files + other.files, self.rows + other.rows, self.bad_rows + other.bad_rows)


@dataclass(frozen=True)
class Outcome:
    """Holds what one job committed."""

    totals: Totals = Totals()
    more: bool = False  # the job reached its cap, so the unit must be loaded again


@dataclass(frozen=True)
class Problem:
    """Names something that is set aside until it, or the configuration, changes."""

    path: str
    reason: str


class IdempotencyKey(NamedTuple):
    """Identifies work to be done once, though several runs may try. It commits with the rows."""

    owner: str  # a sequence's name, or nothing for a run by itself
    id: str


@dataclass(frozen=True)
class RunContext:
    """Tells a driver which run it works for, and whether to go on."""

    run_id: str
    until: datetime  # the trigger time, where the window ends
    dry_run: bool = False  # `plan` must write nothing
    by_hand: bool = False  # started from the command line: it lists every folder, and waits for none
    check: Callable[[], None] = lambda: None  # raises Cancelled when the run must stop
    # True if the units before this one have all ended; if not, it waits for one of them to end.
    earlier_units_ended: Callable[[], bool] = lambda: True
    step_key: Sequence[str] | None = None  # as a sequence stored it in the run's details
    accepted: Sequence[str] = ()  # the files, or else the pipeline, that may remove any number of rows

    def accepts(self, path: str | None) -> bool:
        """Tells whether this file, or with None the whole sink, may shrink without limit."""
        return path in self.accepted if path else bool(self.accepted)

    @property
    def idempotency_key(self) -> IdempotencyKey:
        """Give the key of the sequence's step, or else of this run."""
        return IdempotencyKey(*self.step_key or ("", self.run_id))

    def watching[T](self, items: Iterable[T]) -> Iterator[T]:
        """Yield the same items, with a check for a cancel before each."""
        for item in items:
            self.check()
            yield item
