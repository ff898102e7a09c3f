"""Another session's open transaction."""

from typing import Any, NamedTuple

UNLISTED = "unlisted"  # stands for any transaction that began after the list was made


class Transaction(NamedTuple):
    """Says when a transaction began, and whether it has written."""

    id: str
    began: int | None  # microseconds, by the source's clock
    writes: bool

    @classmethod
    def aged(cls, now: int, id: Any, seconds: Any, writes: Any) -> Transaction:
        """Makes one from a row of a server's list, where its age is null if this user may not see it."""
        return cls(str(id), None if seconds is None else now - in_microseconds(seconds), bool(writes))


def in_microseconds(seconds: Any) -> int:
    """Converts a number of seconds, as a driver gives it."""
    return int(seconds * 1_000_000)
