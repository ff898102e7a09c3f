"""What a pipeline waits for before it loads."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from shared.config.base import Duration, Model, OneOrMore, Sql, checked_by
from shared.config.date_formats import check_fields
from shared.config.settings import Setting

_KINDS = ("new_rows", "new_files", "marker", "query", "http", "any", "all")


def _check_marker(path: str) -> None:
    check_fields(path, ["run_time"])


class Endpoint(Model):
    """Waits for a value in the answer of an HTTP address."""

    url: Setting = Field(repr=False)
    """Asked with GET. It must answer with JSON."""
    headers: dict[str, Setting] = Field(default={}, repr=False)
    field: str
    """The path to a value in the answer, such as status.code or jobs.0.state."""
    equals: Annotated[OneOrMore, Field(min_length=1)]
    """The value to wait for, or a list of them."""


class Condition(Model):
    """Names one thing to wait for, or combines several with any or all."""

    new_rows: Literal[True] | None = None
    """The source has rows that have not been copied."""
    new_files: Literal[True] | None = None
    """The source has files that have not been loaded."""
    marker: Annotated[str, AfterValidator(checked_by(_check_marker))] | None = None
    """A file exists at this path, which may hold the day on which the wait began, as {run_time:%Y-%m-%d}."""
    query: Sql | None = None
    """A SELECT whose first value is true, or a number other than 0."""
    connection: str | None = None
    """Where the marker or the query is; by default, the source's."""
    http: Endpoint | None = None
    any: Annotated[tuple[Condition, ...], Field(min_length=1)] | None = None
    all: Annotated[tuple[Condition, ...], Field(min_length=1)] | None = None

    def leaves(self) -> Iterator[Condition]:
        """Yield the single conditions, from within any nesting of `any` and `all`."""
        if parts := self.any or self.all:
            for part in parts:
                yield from part.leaves()
        else:
            yield self

    @model_validator(mode="after")
    def _is_one_condition(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError(f"give exactly one of {', '.join(_KINDS)}")
        if self.connection and self.marker is None and self.query is None:
            raise ValueError("`connection` goes with a marker or a query; remove it")
        if self.marker is not None and (set(self.marker) & set("*?") or ".." in self.marker.split("/")):
            raise ValueError("marker is one file's path within its connection, such as exports/_SUCCESS")
        return self


class Until(Condition):
    """Makes a pipeline wait for a condition before it runs."""

    every: Duration = timedelta(seconds=30)
    """The time between two tests."""
    timeout: Duration = timedelta(days=7)
    """After this long, the run ends as timed out."""
    keep_watching: bool = False
    """After each load, begin to wait again."""

    @model_validator(mode="after")
    def _has_a_pace(self) -> Self:
        if not timedelta() < self.every <= timedelta(days=1):
            raise ValueError("`every` must be more than 0s, and at most 1d")
        return self
