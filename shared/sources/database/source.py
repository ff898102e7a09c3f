"""What a sink asks of a database source. A source keeps nothing: the sink commits its state with its rows."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from shared.common.columns import Column
from shared.common.errors import LakeloadError
from shared.databases.base import Batches
from shared.engine.units import IdempotencyKey, Problem
from shared.engine.workspace import Workspace
lazy from shared.sources.database.relation import Relation

type State = dict[str, Any]  # JSON; what is large is in chunks, which it names
type Bound = dict[str, Any]  # JSON

FORMAT_VERSION = 2  # of a cursor; in 1, its memory of rows had a fixed size


def require_format(state: State) -> None:
    """Refuse a state that a later release has stored."""
    if state.get("format", FORMAT_VERSION) > FORMAT_VERSION:
        raise LakeloadError("the watermark was stored by a later release; upgrade lakeload")


@dataclass
class Part:
    """Holds the rows of one job, which is one commit."""

    columns: tuple[Column, ...]  # may be empty when there are no rows
    batches: Batches  # each column as `arrow_type` gives it
    start: datetime  # of the window; both have a time zone
    end: datetime
    # These three are set once the batches are exhausted.
    state: State = field(default_factory=dict)  # equal to the state given when nothing need be stored
    chunks: Mapping[str, str] = field(default_factory=dict)  # by name, those that only the new state has
    more: bool = False  # a cap ended the part, so read again with the same bound


class RowSource(Protocol):
    """Reads a database's rows from a given state on. It is shared between threads."""

    relation: Relation

    def bound(self, until: datetime, idempotency_key: IdempotencyKey | None = None) -> Bound:
        """Fix where a run stops, when it plans, so that a growing source cannot keep it going."""

    def has_new_rows(self, state: State | None) -> bool:
        """Tell whether a run would copy something. A row that committed late counts."""

    def read(self, state: State | None, bound: Bound) -> AbstractContextManager[Part]:
        """Read the next rows that `state` does not cover. None come twice within one bound."""

    def describe_state(self, state: State | None) -> dict[str, Any]:
        """Describe a state for people, by its `cursor` and its `watermark`."""

    def problems(self, state: State | None) -> list[Problem]:
        """Lists what a person must look at."""

    def state_at(self, value: str) -> State:
        """Make the state in which everything up to this value, itself included, is copied."""


def relation_of(workspace: Workspace, name: str) -> Relation:
    """Give the table, query or procedure that a pipeline reads. Nothing is contacted."""
    pipeline = workspace.pipeline(name)
    return Relation(workspace.database(pipeline.source.connection), name, pipeline)
