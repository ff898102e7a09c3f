"""A cursor's stored state, and how far one run may take it."""

from dataclasses import asdict, dataclass, field
from datetime import UTC, timedelta
from typing import Any

from shared.common.columns import Kind
from shared.config.database_source import DEFAULT_LOOKBACK
from shared.databases.transactions import UNLISTED, Transaction
from shared.sources.database.cursors import DAY, MICROSECOND, Cursor, microseconds, wall_clock
from shared.sources.database.ranges import INT64, LEAST, MOST, Ranges, common, span, union
from shared.sources.database.readers import Reader
from shared.sources.database.relation import Relation
from shared.sources.database.source import FORMAT_VERSION, State
from shared.sources.database.transactions import look, outlasting
lazy from shared.databases.mssql.transactions import least_active_rowversion

OPEN_IDS = 100_000  # rows; nothing tells the age of an id, so the lookback reaches no further than these
NEWEST_IDS = 1000  # rows that stay remembered however old, to show whether their ids are used again
MOST_BEHIND_WRITER = 5_000_000  # rows that are remembered for an open transaction; the rest wait for it
_HOUR = DAY // 24
_CLOCK_CHANGE_HOURS = (23, 0, 1, 2, 3)  # every zone's repeated hour lies within these
_FURTHEST_ZONE = DAY * 14 // 24
_MOST_MARKS = 40
_MOST_HIDDEN = 50


@dataclass
class Progress:
    """Holds a cursor's stored state: how far it has read, and the recent rows that it remembers."""

    cursor: str
    is_time: bool
    floor: int = LEAST  # no row is expected below this any more
    spans: Ranges = field(default_factory=list)  # what has been read above the floor
    watermark: str | None = None  # for people
    seen: int | None = None  # the greatest position read, apart from those in the future
    marks: list[list[int]] = field(default_factory=list)  # a time, and the greatest position by then
    start: int | None = None  # the first floor, where it is known
    recipe: dict[str, Any] | None = None
    seen_rows: dict[str, Any] | None = None  # those in `spans`, and those without a cursor value
    released: dict[str, Any] | None = None  # the same in format 1, until a job has converted it
    counts: dict[str, Any] | None = None  # of the rows from `counted_from` to the floor
    counted_from: int | None = None
    count_digits: int = 0
    compared: list[list[int]] = field(default_factory=list)  # when counts were compared, and the floor then
    reported: list[list[Any]] = field(default_factory=list)  # ranges of late rows, with both ends as text
    # The rest is of the last run that stored anything.
    at: int | None = None
    aim: list[int] = field(default_factory=list)
    hidden: dict[str, int] = field(default_factory=dict)  # at the earliest, when these transactions began

    @classmethod
    def of(cls, state: State) -> Progress:
        """Loads a stored state, converting one of format 1."""
        values = {name: value for name, value in state.items() if name != "format"}
        return cls(**(_from_format_1(values) if state.get("format", 1) == 1 else values))

    def stored(self) -> State:
        """Gives the state as JSON values, with its format number."""
        return {"format": FORMAT_VERSION, **asdict(self)}

    @property
    def covered(self) -> Ranges:
        """Gives the ranges that have been read: all below the floor, and the spans above it."""
        return union(span(LEAST, self.floor), self.spans)


def _from_format_1(values: dict[str, Any]) -> dict[str, Any]:
    def widened(positions: list[int]) -> list[int]:
        return [{INT64.start: LEAST, INT64.stop: MOST}.get(each, each) for each in positions]

    memory = {name: values.pop(name, None) for name in ("recipe", "recent", "nulls", "top_key")}
    return values | {
        "floor": widened([values["floor"]])[0],
        "spans": [widened(each) for each in values["spans"]],
        "aim": widened(values["aim"]),
        "released": memory if memory["recipe"] else None,
    }


@dataclass(frozen=True)
class Survey:
    """Records where the source's rows lie, and which transactions are open, at one moment."""

    at: int  # by its own clock
    now: int  # that time as a position
    bands: Ranges  # where its rows lie: up to now, within reach of a time zone, and in the far future
    top: int | None  # the greatest position up to now
    near_top: int | None  # and the greatest that a time zone could explain
    transactions: list[Transaction]
    final: bool = False  # whether all that lies in the bands is known to be committed


def survey(relation: Relation, reader: Reader, start: int = LEAST) -> Survey:
    """Asks the source for its greatest cursor values, its clock and its open transactions."""
    cursor, database = reader.cursor, relation.database
    column = reader.table.column(cursor.name)
    if column and column.native == "rowversion" and (end := least_active_rowversion(database)):
        top = reader.nth(span(start), descending=True)
        at, _ = look(database, None)
        bands = span(LEAST, min(end, top + 1)) if top else []
        return Survey(at, MOST, bands, top, max(top or 0, end - 1), [], final=True)
    top = reader.nth(span(start), descending=True)
    # In this order: a transaction that holds a lower value has either ended by now, or is listed.
    at, transactions = look(database, reader.table if relation.source.table else None)
    now = _position_of(at, cursor, relation) if cursor.is_time else MOST
    near_top, bands = top, []
    for edge in (now + _FURTHEST_ZONE, now):
        near_top = top
        if top is not None and top > edge:
            least = reader.nth(span(edge + 1, top + 1))
            bands += span(top if least is None else least, top + 1)
            top = reader.nth(span(start, edge + 1), descending=True)
    bands = union(bands, [] if top is None else span(LEAST, top + 1))
    return Survey(at, now, bands, top, near_top, transactions)


def _position_of(at: int, cursor: Cursor, relation: Relation) -> int:
    if cursor.type.kind is Kind.TIMESTAMPTZ or not relation.source.assume_timezone:
        return at
    return microseconds(wall_clock(at).replace(tzinfo=UTC).astimezone(cursor.zone).replace(tzinfo=None))


def take_aim(relation: Relation, reader: Reader, progress: Progress, found: Survey) -> None:
    """Sets `aim`: the floor once the run has read everything, and the position before which it stops."""
    cursor = reader.cursor
    unknown = found.at - DAY if progress.at is None else progress.at
    began = {each.id: each.began or progress.hidden.get(each.id, unknown) for each in found.transactions}
    hidden = sorted((began[each.id], each.id) for each in found.transactions if each.began is None)
    progress.at, progress.hidden = found.at, {id: since for since, id in hidden[:_MOST_HIDDEN]}
    if found.final:
        progress.aim = [max([progress.floor, *(end for _, end in found.bands)]), MOST]
        return
    lookback = DEFAULT_LOOKBACK if relation.source.lookback is None else relation.source.lookback
    writers = {each.id for each in found.transactions if each.writes}
    # A transaction can stamp a row with its own start long before it writes it.
    oldest = min([found.at, *(since for id, since in began.items() if cursor.is_time or id in writers)])
    floor, stop = _settled(relation, cursor, progress, found, oldest - lookback // MICROSECOND), MOST
    oldest_id = None if cursor.is_time else _newest(reader, found, floor, OPEN_IDS)
    if writers and (cursor.is_time or oldest_id is not None):
        full = reader.nth(common(found.bands, span(floor)), MOST_BEHIND_WRITER)
        if oldest_id is not None or full is not None:
            writers = outlasting(relation.database, reader.table if relation.source.table else None, writers)
        if writers and full is not None:
            since = min(began.get(id) or began[UNLISTED] for id in writers)
            is_old = cursor.is_time and (found.near_top or 0) < since - DAY
            stop = MOST if is_old else max(full, _settled(relation, cursor, progress, found, since))
    if oldest_id is not None and not writers:
        floor = oldest_id
    # A procedure is asked for no more than it must give, unless the sink could take what that finds.
    elif (
        not cursor.is_time
        and floor > progress.floor
        and (relation.upserts or not relation.source.takes_last_value)
    ):
        kept = _newest(reader, found, progress.floor, NEWEST_IDS)
        floor = progress.floor if kept is None else min(floor, kept)
    progress.aim = [floor, stop]
    marks = [mark for mark in progress.marks if mark[1] > floor]
    if found.top is not None and found.top > max([floor, *(position for _, position in marks)]):
        marks.append([found.at, found.top])
    progress.marks = marks[::2] if len(marks) > _MOST_MARKS else marks


def _newest(reader: Reader, found: Survey, floor: int, rows: int) -> int | None:
    """The id that so many rows follow, if it is above the floor."""
    if found.top is None or found.top - floor <= rows or 0 <= found.top <= rows:
        return None
    return reader.nth(span(floor, found.top + 1), rows, descending=True)


def _settled(relation: Relation, cursor: Cursor, progress: Progress, found: Survey, since: int) -> int:
    """The least position that a row made after this time can have."""
    known = [position for at, position in progress.marks if at <= since]
    if found.top is not None and (cursor.is_time or since >= found.at):
        # Counted back from the data and not from the clock, so the stamps may be in any time zone.
        known.append(found.top - (found.at - since))
    if not known:
        return progress.floor
    position = max(known)
    if cursor.type.kind is Kind.DATE:
        position -= position % DAY
    elif cursor.is_time and cursor.type.kind is not Kind.TIMESTAMPTZ:
        local = wall_clock(position).replace(tzinfo=cursor.zone)
        repeated = (local.utcoffset() or timedelta()) - (local.replace(fold=1).utcoffset() or timedelta())
        if relation.source.assume_timezone:
            position -= max(repeated // MICROSECOND, 0)  # this hour comes twice when the clocks go back
        elif local.hour in _CLOCK_CHANGE_HOURS:  # and in an unknown zone, it may
            position -= _HOUR
    return max(position, progress.floor)
