"""Words what a comparison has found. A message names keys and lines, and never another value."""

from collections.abc import Sequence

from shared.common.presentation import counted
from shared.engine.audit import Fault
from shared.verify.comparer import Finding, Mismatch
from shared.verify.hashing import Layout

FAULTS = {
    Mismatch.MISSING: Fault.ROWS_MISSING,
    Mismatch.EXTRA: Fault.ROWS_EXTRA,
    Mismatch.DOUBLED: Fault.ROWS_DOUBLED,
    Mismatch.ALTERED: Fault.ROWS_DIFFER,
}
NEEDS_DEEP = "the values in the rows; --deep compares them"
_WORDS = {
    Mismatch.MISSING: "{sink} lacks {rows} of the source",
    Mismatch.EXTRA: "{sink} has {rows} that the source lacks",
    Mismatch.DOUBLED: "{sink} has {rows} more often than the source",
    Mismatch.ALTERED: "{sink} has other values than the source in {rows}",
    Mismatch.OUTDATED: "the source has changed {rows} since the last run",
    Mismatch.WAITING: "the next run loads {rows}",
}
_LONGEST_KEY = 100


def listed(names: Sequence[str], count: int) -> str:
    """Join the first of `count` names."""
    return ", ".join(names) + ", …" * (count > len(names))


def describe(
    mismatch: Mismatch, finding: Finding, sink: str, layout: Layout, lines: Sequence[int] = ()
) -> str:
    """Say how many rows have a mismatch, and name the first."""
    text = _WORDS[mismatch].format(sink=sink, rows=counted(finding.count, "row"))
    if layout.label:
        form = "({})" if len(layout.label) > 1 else "{}"
        keys = [form.format(label[:_LONGEST_KEY]) for _, label in finding.first]
        text += f", with {form.format(', '.join(layout.label))} {listed(keys, finding.count)}"
    return text + (f", at line {listed(list(map(str, lines)), finding.count)}" if lines else "")


LAST_WINDOW = "the values in the rows: only the last window's are kept, and its start is not recorded"
