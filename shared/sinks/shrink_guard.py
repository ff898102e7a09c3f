"""Refuses a replace or a correction that would remove too many rows, as a junk upload does."""

from dataclasses import dataclass

from shared.common.errors import TooFewRows
from shared.engine.units import RunContext

SMALL_TABLE = 100  # rows; fewer may shrink by any share, short of all
ACCEPT_COMMAND = "lakeload accept"


@dataclass(frozen=True)
class ShrinkGuard:
    """Holds one pipeline's replaces and corrections to its `max_shrink`."""

    pipeline: str
    max_shrink: float

    def check(self, run: RunContext, before: int, after: int, path: str | None = None) -> None:
        """Raises TooFewRows unless the user has accepted it. `path` is the file whose rows these are."""
        removed = before - after
        if removed <= before * self.max_shrink or (after and before < SMALL_TABLE) or run.accepts(path):
            return
        what = "its" if path else "the sink's"
        raise TooFewRows(
            f"{what} {before:,} row{'s' * (before != 1)} would be replaced by {after:,}, so nothing was "
            f"removed. If that is right, run `{ACCEPT_COMMAND} {self.pipeline}`; if it is usual, raise "
            "sink.max_shrink"
        )
