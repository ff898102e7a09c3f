"""After a run: partitions for the rows to come, and the removal of those that `retain` no longer keeps."""

import logging
from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime

from shared.common.columns import Column
from shared.common.errors import ConfigError, LakeloadError, TransientError
from shared.common.identifiers import text_hash
from shared.databases.base import Session
from shared.databases.partitions import Partitions, partitions_of
from shared.engine.units import RunContext
from shared.sinks.table.periods import DATE_KINDS, Periods
from shared.sinks.table.schema import TableSchema
from shared.sinks.table.sink_table import SinkTable
from shared.sinks.table.streams import Stream

log = logging.getLogger("lakeload")


@dataclass(frozen=True)
class Removed:
    """Says that rows with an earlier date than `before` in this column may have left through `retain`."""

    column: str
    before: datetime  # with an offset if the column has zones


def removed_by_retain(stream: Stream, session: Session) -> Removed | None:
    """Read how far `retain` has removed rows from the stream's table, or None if it never has."""
    state = stream.own.read_record(session, _record_key(stream))
    return Removed(state["column"], datetime.fromisoformat(state["before"])) if state else None


def _record_key(stream: Stream) -> str:
    return text_hash(stream.table_key, "retain")


def keep_partitions(sink: SinkTable, run: RunContext) -> None:
    """Add the partitions that are due, and remove the rows that `retain` no longer keeps."""
    if sink.stream.sink.partition_by is None or (schema := sink.shape()).table is None:
        return
    upkeep = _Upkeep(sink, schema)
    try:
        # Most runs find nothing to do, and must not wait for the loads that hold the lock.
        with sink.database.transaction(read_only=True) as session:
            if not upkeep.is_due(session):
                return
        # Apart, so that a table which cannot drop its old rows still gets its new partitions.
        for step in (upkeep.extend, upkeep.remove):
            run.check()
            with sink.database.transaction() as session:
                sink.lock(session)
                step(session)
    except LakeloadError as error:
        if type(error) not in (LakeloadError, TransientError):
            raise
        raise type(error)(f"the rows are loaded, but partition_by or retain failed: {error}") from None


class _Upkeep:
    def __init__(self, sink: SinkTable, schema: TableSchema) -> None:
        assert schema.table is not None
        self.stream, self.table, self.column = sink.stream, schema.table, _date_column(sink.stream, schema)
        self.ours = schema.partitioned_by == self.column.name
        self.periods = Periods(self.stream.sink, self.stream.timezone, self.column)
        if not (self.ours or self.periods.cutoff):
            log.warning("partition_by does nothing: table %s was created without it", self.stream.table)

    def _read(self, session: Session) -> tuple[Partitions, list[datetime]]:
        partitions = partitions_of(session, self.table, self.column)
        return partitions, partitions.bounds() if self.ours else []

    def is_due(self, session: Session) -> bool:
        partitions, bounds = self._read(session)
        return bool(self._missing(partitions, bounds) or self._expired(bounds) or self._has_old(partitions))

    def extend(self, session: Session) -> None:
        partitions, bounds = self._read(session)
        for missing in self._missing(partitions, bounds):
            partitions.extend(missing)

    def remove(self, session: Session) -> None:
        if (cutoff := self.periods.cutoff) is None:
            return
        partitions, bounds = self._read(session)
        if not ((expired := self._expired(bounds)) or self._has_old(partitions)):
            return
        self._record(session, cutoff)  # first, because on MySQL the DDL commits it
        if expired:
            partitions.drop(expired)
        # What is left came late, or is in a table without our partitions.
        session.execute(f"DELETE FROM {partitions.table_sql} WHERE {partitions.before(cutoff)}")
        log.info("Removed the rows of %s from before %s", self.stream.table, cutoff.date())

    def _missing(self, partitions: Partitions, bounds: list[datetime]) -> list[list[datetime]]:
        """The bounds to add after the last, and those before the first, back to the oldest row."""
        if not bounds:
            return []
        later = [bound for bound in self.periods.bounds if bound > bounds[-1]]
        earlier = [bound for bound in self.periods.bounds if bound < bounds[0]]
        if earlier and partitions.holds(partitions.between(earlier[0], bounds[0])):
            oldest = bisect_left(
                earlier[1:], True, key=lambda end: partitions.holds(partitions.between(earlier[0], end))
            )
            return [each for each in (later, earlier[oldest:]) if each]
        return [later] if later else []

    def _expired(self, bounds: list[datetime]) -> list[datetime]:
        """By the bounds that the table has, which another period or time zone may have set."""
        old = [bound for bound in bounds if self.periods.cutoff and bound <= self.periods.cutoff]
        return old if len(old) > 1 else []

    def _has_old(self, partitions: Partitions) -> bool:
        return self.periods.cutoff is not None and partitions.holds(partitions.before(self.periods.cutoff))

    def _record(self, session: Session, cutoff: datetime) -> None:
        known = removed_by_retain(self.stream, session)
        if known and known.column == self.column.name and known.before.date() > cutoff.date():
            return  # a longer `retain` brings no row back
        state = {"column": self.column.name, "before": cutoff.isoformat()}
        self.stream.record_table(session, _record_key(self.stream), state)


def _date_column(stream: Stream, schema: TableSchema) -> Column:
    assert schema.table is not None and stream.sink.partition_by is not None
    name = stream.sink.partition_by.column
    column = schema.table.column(name) or schema.table.column(stream.database.column_name(name))
    if column is None or column.type.kind not in DATE_KINDS:
        found = f"it is {column.type}" if column else "there is no such column"
        raise ConfigError(
            f"sink.partition_by: {name!r} must be a date or timestamp column of {stream.table}, but {found}"
        )
    return column
