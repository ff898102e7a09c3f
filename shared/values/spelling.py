"""How one column of one file writes its numbers and dates."""

import sys
from dataclasses import dataclass, replace
from typing import Literal

from shared.config.reading import ReadOptions

DateOrder = Literal["day first", "month first"]

UNFORESEEN = "is written more finely than its column's type; set the type under `columns`"


@dataclass(frozen=True)
class Spelling:
    """Says how a column writes its numbers and dates.

    By default nothing is known of the file, so only values with a single reading can be read.
    """

    decimal: str | None = None  # as the options fix it
    thousands: str | None = None  # as the options fix it
    date_formats: tuple[str, ...] = ()
    machine: bool = False  # a program wrote these numbers, so 1e5 is no product code
    marks: frozenset[str] = frozenset(".,")  # decimal marks that do not contradict the column's other values
    mark: str | None = None  # the decimal mark that settles a value such as 9,265
    usual_point: bool = False  # nothing proves a mark, but 1.500 may be taken for one and a half
    order: DateOrder | None = None
    # 5.0 fits an integer, but widens an inferred one. Were it let in before a profile has seen it, the
    # column's type would depend on how the files were batched. So these say what the profile has seen.
    scale_seen: int = 0
    time_seen: bool = False
    offset_seen: bool = False

    @staticmethod
    def of(options: ReadOptions) -> Spelling:
        """Make the spelling that the options fix, before any value is seen."""
        implied = {",": ".", ".": ","}.get(options.thousands or "")
        return Spelling(options.decimal or implied, options.thousands, options.date_format)

    def by_machine(self) -> Spelling:
        """Copy the spelling for numbers that a program wrote: a decimal point, and no separators."""
        return replace(self, decimal=".", thousands="", machine=True)


PLAIN = Spelling(scale_seen=sys.maxsize, time_seen=True, offset_seen=True).by_machine()
