"""Rows by their cursor's position: the database picks those of a table, and we pick those of a procedure."""

import copy
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any, Protocol, override

import pyarrow as pa

from shared.common.columns import Column, Kind
from shared.common.errors import LakeloadError
from shared.config.timezones import zone
from shared.databases.base import Result
from shared.databases.tables import Table, TableName
from shared.sources.database.cursors import (
    DAY,
    MICROSECOND,
    SECOND,
    Cursor,
    id_parameter,
    microseconds,
    wall_clock,
)
from shared.sources.database.pages import Page
from shared.sources.database.ranges import LEAST, WIDE, Ranges, common, span, within
from shared.sources.database.relation import Relation

_FIRST_DATETIME = microseconds(datetime(1753, 1, 1))  # of SQL Server
_FIRST_SMALLDATETIME = microseconds(datetime(1900, 1, 1))


class Reader(Protocol):
    """Reads a source's rows by the position of their cursor."""

    cursor: Cursor
    table: Table

    def rows(
        self, ranges: Ranges, *, nulls: bool = False, only_cursor: bool = False
    ) -> AbstractContextManager[Result]:
        """Stream the rows in the ranges, in any order, with the cursor among the columns."""

    def nth(self, ranges: Ranges, skipped: int = 0, *, descending: bool = False) -> int | None:
        """Find the position of the row that follows so many others."""

    def at(self, run_time: datetime) -> Reader:
        """Gives a reader for another {run_time}."""


def open_reader(relation: Relation, run_time: datetime) -> Reader:
    """Choose the reader that suits the source."""
    kind = Calls if relation.source.takes_last_value else Selects
    return kind(relation, run_time)


class Selects(Reader):
    """Reads a table or a query, whose rows the database picks."""

    def __init__(self, relation: Relation, run_time: datetime) -> None:
        source = relation.source
        self.relation, self.database, self.values = relation, relation.database, {"run_time": run_time}
        self.table = relation.describe(self.values)
        column = relation.column(self.table, source.cursor or "", "cursor")
        self.cursor = Cursor.of(column, self.database, _zone(relation))
        self.names = list(dict.fromkeys(each.name for each in (*relation.chosen(self.table), column)))

    @override
    def rows(
        self, ranges: Ranges, *, nulls: bool = False, only_cursor: bool = False
    ) -> AbstractContextManager[Result]:
        condition = self.cursor.condition(self.database, ranges, nulls=nulls)
        names = self.database.quote_all([self.cursor.name] if only_cursor else self.names)
        return self.relation.read(self.relation.select(names, condition, self.values))

    @override
    def nth(self, ranges: Ranges, skipped: int = 0, *, descending: bool = False) -> int | None:
        if not ranges:
            return None
        database, cursor = self.database, self.cursor
        condition = cursor.condition(database, ranges)
        sql, parameters = self.relation.select(database.quote(cursor.name), condition, self.values)
        order = cursor.ordered(database, "DESC" if descending else "ASC")
        with database.transaction(read_only=True) as session:
            found = session.query(database.nth_row(f"{sql} ORDER BY {order}", skipped), parameters)
        return cursor.position(found[0][0]) if found else None

    @override
    def at(self, run_time: datetime) -> Reader:
        return Selects(self.relation, run_time)


class Calls(Reader):
    """Reads a procedure, or a query with {last_value}: the rows after a value, or the first of them."""

    def __init__(self, relation: Relation, run_time: datetime) -> None:
        source = relation.source
        assert source.cursor and source.start_from
        self.relation, self.run_time = relation, run_time
        self.cursor = Cursor.like(source.cursor, source.start_from, _zone(relation))
        self.table = Table(TableName(relation.label), ())
        self.start = self.cursor.parse(source.start_from)
        self._recent = LEAST  # a position with few rows after it

    @override
    def at(self, run_time: datetime) -> Reader:
        other = copy.copy(self)
        other.run_time = run_time
        return other

    def learn(self, position: int) -> None:
        """Ask for the rows from here, to be told the columns."""
        self._recent = position
        with self._call(self._before(position)) as result:
            self.table = replace(self.table, columns=result.columns)
        column: Column = self.relation.column(self.table, self.cursor.name, "cursor")
        found = Cursor.of(column, self.relation.database, self.cursor.zone)
        self.cursor = replace(self.cursor, name=found.name) if found.type.kind is Kind.UNKNOWN else found

    @override
    @contextmanager
    def rows(self, ranges: Ranges, *, nulls: bool = False, only_cursor: bool = False) -> Iterator[Result]:
        with closing(self._pages(ranges, nulls)) as pages:
            yield Result(self.table.columns, pages)

    def _pages(
        self, ranges: Ranges, nulls: bool, enough: Callable[[], bool] = lambda: False
    ) -> Generator[pa.RecordBatch]:
        """Call again until nothing more comes, since the procedure may give only so many rows at a time."""
        # A procedure that gives rows without a cursor value does so whatever its argument.
        after, fullest = self._before(ranges[0][0] if ranges else self._recent), 0
        unproven: tuple[int, Page] | None = None  # an argument, and its page whose ties were taken as whole
        promised: int | None = None  # the position at which this page must start
        while (ranges or nulls or unproven) and not enough():
            page = Page(self.cursor)
            with self._call(after) as result:
                yield from self._wanted(page.read(result.batches), ranges, nulls)
            if promised is not None and page.first > promised and self.cursor.is_time:
                yield from self._skipped(common(ranges, span(LEAST, page.first)), promised, page)
            if unproven and (page.last, page.ties) > (unproven[1].last, unproven[1].ties):
                self._require_whole(*unproven)
            ends = page.last <= after or page.count < fullest
            if not ends and page.previous > after and page.holds_all_ties:
                # The next page brings these ties, all of them.
                after, unproven, promised = page.previous, None, page.last
            else:
                yield from self._wanted(page.held, ranges, nulls=False)
                after, unproven, promised = page.last, (after, page) if page.count > 1 else None, None
            if ends:
                return
            ranges, nulls, fullest = common(ranges, span(after + 1)), False, max(fullest, page.count)

    def _skipped(self, ranges: Ranges, start: int, following: Page) -> Iterator[pa.RecordBatch]:
        """Gives the rows that a call passed over, because its parameter rounded the argument up."""
        page = Page(self.cursor)
        with self._call(self._before(start)) as result:
            yield from self._wanted(page.read(result.batches), ranges, nulls=False)
        yield from self._wanted(page.held, ranges, nulls=False)
        if following.count and page.last < following.first:
            raise LakeloadError(
                f"{self.relation.label} rounds its argument, and gives too few rows at a time to get past "
                f"{self.cursor.name} {self.cursor.text(start)} without losing some. Give its parameter the "
                f"type of {self.cursor.name}"
            )

    def _wanted(
        self, batches: Iterable[pa.RecordBatch], ranges: Ranges, nulls: bool
    ) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            positions = self.cursor.positions(batch.column(self.cursor.name))
            yield batch.filter(within(positions, ranges, nulls=nulls))

    def _require_whole(self, after: int, page: Page) -> None:
        """Rows follow this page. Either they have only just come, or a limit has cut it short."""
        with self._call(after) as result:
            count = sum(len(batch) - batch.column(self.cursor.name).null_count for batch in result.batches)
        if count == page.count:
            raise LakeloadError(
                f"{self.relation.label} gives {count:,} rows at a time, too few to get past those with "
                f"{self.cursor.name} {self.cursor.text(page.last)} without losing some. Raise its limit, or "
                "remove it and cap each job with max_rows"
            )

    @override
    def nth(self, ranges: Ranges, skipped: int = 0, *, descending: bool = False) -> int | None:
        best = pa.array([], pa.int64())
        with closing(self._pages(ranges, False, lambda: not descending and len(best) > skipped)) as batches:
            for batch in batches:
                positions = self.cursor.positions(batch.column(self.cursor.name))
                type = WIDE if WIDE in (best.type, positions.type) else best.type
                best = pa.concat_arrays([best.cast(type), positions.cast(type)])
                best = best.sort("descending" if descending else "ascending")[: skipped + 1]
        return int(best[skipped].as_py()) if len(best) > skipped else None

    def _before(self, position: int) -> int:
        """Far enough back that no rounding of the argument can hide the row at this position."""
        position = position if position > LEAST else self.start
        if not self.cursor.is_time:
            return position - 1
        step = self.relation.database.parameter_rounding // MICROSECOND
        if self.cursor.type.kind is Kind.DATE:
            step = DAY
        elif position == _FIRST_SMALLDATETIME:  # anything further back is out of its range
            step = SECOND
        return position if position == _FIRST_DATETIME else position - step

    def _call(self, after: int) -> AbstractContextManager[Result]:
        values = {"last_value": self._argument(after), "run_time": self.run_time}
        return self.relation.read(self.relation.statement(values))

    def _argument(self, position: int) -> Any:
        if not self.cursor.is_time:
            return id_parameter(position, self.cursor.type)
        return self.relation.database.time_argument(wall_clock(position))


def _zone(relation: Relation) -> Any:
    return zone(relation.source.assume_timezone or relation.pipeline.timezone)
