"""A database source's side of a comparison: the rows that it has now, and which of them a run has reached."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import override

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import Column
from shared.common.errors import LakeloadError, TransientError
from shared.common.redaction import describe_error
from shared.control.clock import utc_now
from shared.databases.tables import Table
from shared.engine.audit import Audit, Fault
from shared.sources.database.cursor_source import CursorSource
from shared.sources.database.cursors import Cursor
from shared.sources.database.ranges import LEAST, span, within
from shared.sources.database.source import RowSource, State
from shared.verify.comparer import Role, Rows
from shared.verify.hashing import Layout


class DatabaseSide:
    """Answers for a table, query or procedure that has no cursor."""

    cursor: Cursor | None = None

    def __init__(self, source: RowSource, state: State, audit: Audit) -> None:
        self.source, self.relation, self.state, self.audit = source, source.relation, state, audit
        self.options = self.relation.source
        self.columns = self._columns()

    @property
    def is_incremental(self) -> bool:
        """Tell whether each row is read once, so that no run brings one that was missed."""
        return self.options.is_dated

    def _columns(self) -> tuple[Column, ...]:
        if self.options.procedure:
            with self.source.read(None, self.source.bound(utc_now())) as part:
                return part.columns
        times = dict.fromkeys(("window_start", "window_end", "run_time"), utc_now())
        return self.relation.chosen(self.relation.describe(times))

    def rows(self) -> Iterator[Rows]:
        """Give the rows as the source has them. Each window is an origin."""
        if not self.options.is_dated:
            yield from self._windows(None, utc_now(), Role.EXPECTED)
            return
        yield from self._windows(None, datetime.fromisoformat(self.state["end"]), Role.EXPECTED)
        yield from self._windows(self.state, utc_now(), Role.PENDING)

    def _windows(self, state: State | None, until: datetime, role: Role) -> Iterator[Rows]:
        bound, origin, more = self.source.bound(until), 0, True
        while more:
            origin += 1
            with self.source.read(state, bound) as part:
                yield from (Rows(batch, role, origin) for batch in part.batches)
            state, more = part.state, part.more

    def held(self, batch: pa.RecordBatch, copy: Cursor | None) -> Iterator[Rows]:
        """Tell the sink's rows that the pipeline answers for from any others, by its `copy` of the cursor."""
        yield Rows(batch, Role.HELD)


class CursorSide(DatabaseSide):
    """Answers for a source with a cursor."""

    source: CursorSource
    cursor: Cursor
    is_incremental = True

    def __init__(self, source: CursorSource, state: State, audit: Audit) -> None:
        self._reader = source.reader(state)
        self.cursor = self._reader.cursor
        self._progress = source.progress(state, self.cursor)
        self._start = LEAST if self._progress.start is None else self._progress.start
        super().__init__(source, state, audit)

    @override
    def _columns(self) -> tuple[Column, ...]:
        with self._reader.rows([]) as result:
            return self.relation.chosen(Table(self._reader.table.name, result.columns))

    @override
    def rows(self) -> Iterator[Rows]:
        with self._reader.rows(span(self._start), nulls=True) as result:
            for batch in result.batches:
                positions = self.cursor.positions(batch[self.cursor.name])
                rows, covered = (
                    Rows(batch, Role.EXPECTED),
                    within(positions, self._progress.covered, nulls=True),
                )
                yield rows.where(covered)
                yield rows.where(pc.invert(covered), Role.PENDING)
        try:
            yield from self._late_rows()
        except TransientError:
            raise
        except LakeloadError as error:
            if all(each.kind is not Fault.STOPPED for each in self.audit.discrepancies):
                self.audit.found(Fault.STOPPED, None, describe_error(error))

    def _late_rows(self) -> Iterator[Rows]:
        """Those within the lookback that have come since the last run, and which a run's first job takes."""
        with self.source.read(self.state, self.source.bound(utc_now())) as part:
            for batch in part.batches:
                rows = Rows(batch, Role.NEXT)
                if self.cursor.name in batch.schema.names:
                    positions = self.cursor.positions(batch[self.cursor.name])
                    rows = rows.where(within(positions, self._progress.spans, nulls=True))
                yield rows

    @override
    def held(self, batch: pa.RecordBatch, copy: Cursor | None) -> Iterator[Rows]:
        rows = Rows(batch, Role.HELD)
        if copy and self._start > LEAST and copy.name in batch.schema.names:
            ours = within(copy.positions(batch[copy.name]), span(self._start), nulls=True)
            yield rows.where(pc.invert(ours), Role.FOREIGN)
            rows = rows.where(ours)
        yield rows


def database_side(source: RowSource, state: State, audit: Audit) -> DatabaseSide:
    """Give the side for a source's kind."""
    if isinstance(source, CursorSource):
        return CursorSide(source, state, audit)
    return DatabaseSide(source, state, audit)


def appended_layout(
    columns: Mapping[str, Column], key: Sequence[str], source: DatabaseSide, copy: str | None
) -> Layout:
    """Lay out an append, which keeps each version of a row, so that its cursor helps to identify it."""
    cursor = [copy] if copy in columns and copy else []
    key = [*key] if key and columns.keys() >= {*key} else []
    is_id = source.cursor is not None and not source.cursor.is_time
    identity = tuple(dict.fromkeys([*key, *cursor])) if key or is_id else ()
    return Layout(columns, identity, label=tuple(key or cursor))
