"""What each write mode does to a sink. Other code asks this, and never compares a mode's name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModeTraits:
    """Declares what a write mode does."""

    adds: bool = False  # every row that it is given is one more, so loading again doubles
    merges: bool = False  # it keeps the newest row of each key
    replaces: bool = False  # one commit takes the place of all the rows


MODE_TRAITS = frozendict(
    append=ModeTraits(adds=True), upsert=ModeTraits(merges=True), replace=ModeTraits(replaces=True)
)
