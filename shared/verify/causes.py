"""Tells what a database source has done since a load from what is wrong in the sink.

No load keeps its rows' values, so this goes by what is known: the cursor, and how many rows were committed.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from shared.engine.audit import Audit, Fault
from shared.verify.comparer import Comparison, Mismatch, Role
from shared.verify.database_source import DatabaseSide
from shared.verify.hashing import Layout
from shared.verify.messages import FAULTS, NEEDS_DEEP, describe


class Sink(Protocol):
    """Says whose rows a sink holds."""

    label: str
    cause: str  # what else may have changed them

    @property
    def is_all_ours(self) -> bool:
        """Tell whether each row is known to come from this pipeline."""

    @property
    def has_other_writers(self) -> bool:
        """Tell whether some rows are known to come from elsewhere."""

    def note_other_rows(self, what: str, audit: Audit) -> None:
        """Report rows that are not this pipeline's."""


@dataclass(frozen=True)
class Written:
    """Bounds the number of rows that the commits have left in the sink."""

    least: int
    most: int | None  # None if it is not known
    is_sum: bool  # whether each row that was committed added one
    can_backfill: bool = False  # whether `lakeload backfill` can write a range of the cursor again


class Causes:
    """Sorts each mismatch into a difference, a change of the source, or something that cannot be told."""

    def __init__(
        self, source: DatabaseSide, sink: Sink, layout: Layout, written: Written, audit: Audit
    ) -> None:
        self.source, self.sink, self.layout, self.written, self.audit = source, sink, layout, written, audit

    def check_count(self, held: int, told: tuple[Mismatch, ...] = (), undecided: int = 0) -> None:
        """Report a number of rows that the commits rule out, unless a mismatch has `told` of it.

        The sink holds `undecided` more, which may or may not be from those commits.
        """
        sink, written, audit = self.sink, self.written, self.audit
        if held + undecided < written.least and Mismatch.MISSING not in told:
            message = f"{sink.label} has {held + undecided:,} rows, and {written.least:,} were committed"
            audit.found(Fault.ROWS_MISSING, None, message + sink.cause)
        elif self._has_too_many(held) and not {Mismatch.EXTRA, Mismatch.DOUBLED}.intersection(told):
            message = f"{sink.label} has {held:,} rows, and only {written.most:,} were committed{sink.cause}"
            audit.found(Fault.ROWS_EXTRA, None, message) if sink.is_all_ours else sink.note_other_rows(
                message, audit
            )
        if written.most is not None:
            audit.checked.append(f"the number of rows in {sink.label}, against what was committed")

    def _has_too_many(self, held: int) -> bool:
        return self.written.most is not None and held > self.written.most

    def report(self, result: Comparison) -> None:
        """Put a comparison's findings into the audit."""
        audit, sink = self.audit, self.sink
        held = result.rows[Role.HELD] + result.rows[Role.FOREIGN] * sink.is_all_ours
        found = {mismatch: finding for mismatch in Mismatch if (finding := result.of(mismatch)).count}
        wrong = tuple(mismatch for mismatch in found if mismatch in FAULTS)
        for mismatch, finding in found.items():
            message = describe(mismatch, finding, sink.label, self.layout)
            if mismatch not in FAULTS:
                audit.notes.append(message)
            elif self._may_be_others(mismatch, held):
                sink.note_other_rows(message, audit)
            elif self._is_fault(mismatch, held):
                message += self._detail(mismatch, held) + sink.cause + self._fix(mismatch, found)
                audit.found(FAULTS[mismatch], None, message)
            elif wrong == (mismatch,) and self._has_all_it_was_given(mismatch, held, result):
                since = "added them" if mismatch is Mismatch.MISSING else "changed or deleted them"
                audit.notes.append(f"{message}: the source has {since} since")
            else:
                self._cannot_tell(mismatch, message, result)
        if not (self._has_too_many(held) and self._is_all_matched(held, wrong, result)):
            self.check_count(held, wrong, result.rows[Role.FOREIGN] * (not sink.is_all_ours))
        if earlier := result.rows[Role.FOREIGN]:
            audit.not_checked(f"the rows ({earlier:,}) from before the pipeline's start")
        what = "values" if audit.deep else "key and cursor" if self.layout.columns else "presence"
        audit.checked.append(f"the {what} of each row ({result.rows[Role.HELD]:,}) in {sink.label}")
        if not audit.deep:
            audit.not_checked(NEEDS_DEEP)

    def _is_all_matched(self, held: int, wrong: tuple[Mismatch, ...], result: Comparison) -> bool:
        """Whether each row is one of the source's, once, and no run will add it again."""
        due = result.rows[Role.EXPECTED] - result.rows[Role.NEXT] * self.written.is_sum
        return not wrong and held == result.rows[Role.HELD] <= due

    def _may_be_others(self, mismatch: Mismatch, held: int) -> bool:
        """Whether the rows may rightly be someone else's."""
        if self.sink.has_other_writers:
            return mismatch is Mismatch.EXTRA or (mismatch is Mismatch.DOUBLED and self.written.is_sum)
        return mismatch is Mismatch.EXTRA and self._has_too_many(held) and not self.sink.is_all_ours

    def _is_fault(self, mismatch: Mismatch, held: int) -> bool:
        match mismatch:
            case Mismatch.MISSING:
                return self.source.is_incremental or held < self.written.least
            case Mismatch.ALTERED:
                return self.source.cursor is not None
            case Mismatch.DOUBLED:
                return self.source.is_incremental or self._has_too_many(held) or not self.written.is_sum
        return self._has_too_many(held)

    def _has_all_it_was_given(self, mismatch: Mismatch, held: int, result: Comparison) -> bool:
        """Whether the count shows that no row was added here, or that none was removed."""
        written = self.written
        if mismatch is Mismatch.ALTERED or result.copies > 1:
            return False
        if written.is_sum:
            return held == written.most
        return mismatch is Mismatch.MISSING and 0 < written.least <= held

    def _detail(self, mismatch: Mismatch, held: int) -> str:
        if mismatch is Mismatch.EXTRA:
            return f"; at least {held - (self.written.most or 0):,} of them came from no load"
        if mismatch is Mismatch.ALTERED and self.source.cursor:
            return f"; no run mends that, since {self.source.cursor.name} has not moved past the watermark"
        return ""

    def _fix(self, mismatch: Mismatch, found: Collection[Mismatch]) -> str:
        cursor, command = self.source.cursor, f"lakeload backfill {self.audit.name}"
        if not (cursor and self.written.can_backfill and mismatch in (Mismatch.MISSING, Mismatch.ALTERED)):
            return ""
        # An append's backfill first deletes its range, so it would lose the rows that only the sink has.
        if self.written.is_sum and (Mismatch.EXTRA in found or Mismatch.OUTDATED in found):
            return (
                f"; `{command} --from FIRST --to LAST` loads that range of {cursor.name} again, and deletes "
                "the rows in it that the source no longer has"
            )
        return f"; `{command}` loads them again, and --from and --to limit it to a range of {cursor.name}"

    def _cannot_tell(self, mismatch: Mismatch, message: str, result: Comparison) -> None:
        audit = self.audit
        there, here = {
            Mismatch.MISSING: ("added", "removed"),
            Mismatch.ALTERED: ("changed", "altered"),
        }.get(mismatch, ("changed or deleted", "added"))
        message += f". It cannot be told whether they were {there} there or {here} here"
        if result.copies > 1:
            audit.not_checked(f"{message}, since each run adds a copy of the source as it then is")
        elif mismatch is Mismatch.EXTRA and (self.source.is_incremental or not self.written.is_sum):
            advice = "" if audit.archived else "; --archived accepts rows that have left the source"
            audit.not_checked(message + advice, in_doubt=not audit.archived)
        else:
            advice = f"; verify just after `lakeload run {audit.name}`" * (not self.source.is_incremental)
            audit.not_checked(message + advice, in_doubt=True)
