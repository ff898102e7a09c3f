"""A cursor's stored state, and how far one run may take it."""

from dataclasses import asdict, dataclass, field
from datetime import UTC, timedelta
from typing import Any

from shared.columns import Kind
from shared.config.database_source import DEFAULT_LOOKBACK
from shared.errors import LakeloadError
from shared.loads.rows.cursors import DAY, MICROSECOND, Cursor, microseconds, wall_clock
from shared.loads.rows.memory import LISTED
from shared.loads.rows.ranges import LEAST, MOST, Ranges, common, span, union
from shared.loads.rows.readers import Reader
from shared.loads.rows.relation import Relation
from shared.loads.rows.source import State, stored_state
from shared.loads.rows.transactions import UNLISTED, Transaction, least_active_rowversion, look, outlasting

OPEN_IDS = 100_000  # rows; nothing tells the age of an id, so the lookback reaches no further than these
_FURTHEST_ZONE = DAY * 14 // 24
_MOST_MARKS = 40
_MOST_HIDDEN = 50


@dataclass
class Progress:
    cursor: str
    is_time: bool
    floor: int = LEAST  # no row is expected below this any more
    spans: Ranges = field(default_factory=list)  # what has been read above the floor
    watermark: str | None = None  # for people
    seen: int | None = None  # the greatest position read, apart from those in the future
    marks: list[list[int]] = field(default_factory=list)  # a time, and the greatest position by then
    recipe: list[Any] | None = None
    recent: dict[str, str] | None = None  # the memory of the rows in `spans`
    nulls: dict[str, str] | None = None  # and of those without a cursor value
    top_key: dict[str, int] = field(default_factory=dict)  # an integer key's greatest value in either memory
    # The rest is of the last run that stored anything.
    at: int | None = None
    aim: list[int] = field(default_factory=list)
    hidden: dict[str, int] = field(default_factory=dict)  # at the earliest, when these transactions began

    @classmethod
    def of(cls, state: State) -> Progress:
        return cls(**{name: value for name, value in state.items() if name != "format"})

    def stored(self) -> State:
        return stored_state(**asdict(self))

    @property
    def covered(self) -> Ranges:
        return union(span(LEAST, self.floor), self.spans)


@dataclass(frozen=True)
class Survey:
    """The source at one moment."""

    at: int  # by its own clock
    now: int  # that time as a position
    bands: Ranges  # where its rows lie: up to now, within reach of a time zone, and in the far future
    top: int | None  # the greatest position up to now
    near_top: int | None  # and the greatest that a time zone could explain
    transactions: list[Transaction]
    final: bool = False  # whether all that lies in the bands is known to be committed


def survey(relation: Relation, reader: Reader, start: int = LEAST) -> Survey:
    cursor, database = reader.cursor, relation.database
    column = reader.table.column(cursor.name)
    if column and column.native == "rowversion" and (end := least_active_rowversion(database)):
        top = reader.nth(span(start), descending=True)
        at, _ = look(database, None)
        return Survey(at, MOST, span(LEAST, min(end, top + 1)) if top else [], top, top, [], final=True)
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


def require_forwards(relation: Relation, cursor: Cursor, progress: Progress, found: Survey) -> None:
    if progress.seen is not None and found.near_top is not None and found.near_top < progress.seen:
        name, top, seen = relation.name, cursor.text(found.near_top), cursor.text(progress.seen)
        raise LakeloadError(
            f"cursor {cursor.name} has gone backwards: {relation.label} ends at {top}, but {seen} was "
            "copied. If the source was restored or reseeded, or its newest rows were deleted, go on from a "
            f"value with `lakeload state {name} --set VALUE`, or start again with `--reset`"
        )


def take_aim(relation: Relation, reader: Reader, progress: Progress, found: Survey) -> None:
    """Set `aim`: the floor once the run has read everything, and the position before which it stops."""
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
    floor, stop = _settled(cursor, progress, found, oldest - lookback // MICROSECOND), MOST
    if writers and (full := reader.nth(common(found.bands, span(floor)), LISTED)) is not None:
        table = reader.table if relation.source.table else None
        if writers := outlasting(relation.database, table, writers):
            # More rows than can be listed lie where these may yet commit any number, so the rest wait.
            since = min(began.get(id) or began[UNLISTED] for id in writers)
            is_old = cursor.is_time and (found.near_top or 0) < since - DAY
            stop = MOST if is_old else max(full, _settled(cursor, progress, found, since))
    else:
        writers = set()
    is_small = found.top is not None and (found.top - floor <= OPEN_IDS or 0 <= found.top <= OPEN_IDS)
    if not cursor.is_time and not writers and found.top is not None and not is_small:
        newest = reader.nth(span(floor, found.top + 1), OPEN_IDS, descending=True)
        floor = floor if newest is None else newest
    progress.aim = [floor, stop]
    marks = [mark for mark in progress.marks if mark[1] > floor]
    if found.top is not None and found.top > max([floor, *(position for _, position in marks)]):
        marks.append([found.at, found.top])
    progress.marks = marks[::2] if len(marks) > _MOST_MARKS else marks


def _settled(cursor: Cursor, progress: Progress, found: Survey, since: int) -> int:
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
        position -= max(repeated // MICROSECOND, 0)  # this hour comes twice when the clocks go back
    return max(position, progress.floor)
