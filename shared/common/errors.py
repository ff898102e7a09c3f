"""The conditions that lakeload tells apart. Each message names its cause and, where there is one, the fix."""

from dataclasses import dataclass


class LakeloadError(Exception):
    """An expected failure, shown without a traceback. A retry will not help, unless a subclass says so.

    Its message may quote a row, so webhooks and logs get its `summary`, or else its class's `meaning`.
    """

    meaning = "it failed"

    def __init__(self, *args: object, summary: str | None = None) -> None:
        super().__init__(*args)
        self.summary = summary


class ValueFreeError(LakeloadError):
    """A failure whose own words quote no row, so that webhooks and logs may carry them."""


class ConfigError(ValueFreeError):
    """The configuration or the command is wrong."""


class TransientError(LakeloadError):
    """A passing fault, such as a dropped connection, a deadlock or a paused database."""

    meaning = "a passing fault"


class LostRace(ValueFreeError):
    """Someone else changed the stored state first; read it and the source again."""


class FileChanged(ValueFreeError):
    """The file was replaced or deleted after it was listed."""


class FileUnavailable(ValueFreeError):
    """The file is listed but cannot be read yet: it is archived, still being copied, or not ours to read."""


class RowsRefused(LakeloadError):
    """The database refused data: a constraint, or a value that a column cannot hold."""

    meaning = "the database refused a row"


class DuplicateKey(RowsRefused):
    """The database refused a row because of a unique key."""

    meaning = "the database refused a row with a duplicate key"


class Cancelled(ValueFreeError):
    """The run was cancelled, or its lease passed to another worker."""


class TimedOut(ValueFreeError):
    """A wait, or a sequence, has passed its timeout."""


@dataclass(frozen=True)
class BadRow:
    """Says why a row cannot be loaded, and where in its file it is."""

    reason: str
    line: int | None = None  # as an editor shows it; the row's number where a format has no lines
    column: str | None = None
    raw: str | None = None

    def __str__(self) -> str:
        line = f"line {self.line}" if self.line is not None else None
        column = f"column {self.column!r}" if self.column is not None else None
        place = ", ".join(filter(None, [line, column]))
        return f"{place}: {self.reason}" if place else self.reason


class BadData(LakeloadError):
    """A file, or a source's row, cannot be loaded faithfully."""

    meaning = "the data cannot be loaded faithfully"

    def __init__(self, problem: BadRow | str, *, summary: str | None = None) -> None:
        super().__init__(str(problem), summary=summary)


class TooFewRows(BadData, ValueFreeError):
    """A replace or a correction would remove more rows than `max_shrink` allows."""
