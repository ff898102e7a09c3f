"""The one stage between reading and writing: it adds columns, types the rows, runs steps and counts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from shared.common.columns import ColumnType, Kind
from shared.common.errors import BadRow
from shared.config.reading import ReadOptions
from shared.formats.records import JSON, LITERAL, PLAIN, Records
from shared.transform.extra_columns import Constants, with_constants
from shared.values.convert import Target, convert, convert_plain
from shared.values.profiles import Profile

_ORIGINS = {Kind.TEXT: LITERAL, Kind.JSON: JSON}


@dataclass(frozen=True)
class RowCounts:
    """Counts the rows that went into the stage, and those that came out for the sink to write."""

    read: int = 0
    written: int = 0

    def __add__(self, other: RowCounts) -> RowCounts:
        return RowCounts(self.read + other.read, self.written + other.written)


@dataclass(frozen=True)
class Typed:
    """Holds typed rows, with the records that they came from."""

    batch: pa.RecordBatch
    records: Records
    kept: pa.Array | None = None  # each row's index among the records; None if none was left out
    bad: Sequence[BadRow] = ()

    @property
    def counts(self) -> RowCounts:
        """Count the rows read and the rows to write."""
        return RowCounts(self.records.batch.num_rows, self.batch.num_rows)

    def record_index(self, row: int) -> int:
        """Find the record that a row of the batch came from."""
        return row if self.kept is None else self.kept[row].as_py()


# One that leaves rows out must narrow `kept` too, by which messages find a row's line.
type Step = Callable[[Typed], Typed]


def add_columns(constants: Constants) -> Step:
    """Make a step that adds columns whose values are typed already."""
    return lambda rows: replace(rows, batch=with_constants(rows.batch, constants))


@dataclass(frozen=True)
class Transform:
    """Turns a source's batches into a sink's. It keeps no state, so a batch may pass through it again."""

    options: ReadOptions = field(default_factory=ReadOptions)
    constants: Constants = ()  # extra columns that are profiled and typed like the source's own
    steps: Sequence[Step] = ()  # run in order, on the typed rows
    enforced: Mapping[str, ColumnType] = frozendict()  # the types that the source holds its values to

    def extend(self, records: Records) -> Records:
        """Add the extra columns to rows that are yet to be typed."""
        return replace(records, batch=with_constants(records.batch, self.constants))

    def convert(
        self, records: Records, targets: Sequence[Target], profile: Profile | None = None, most_bad: int = 1
    ) -> Typed:
        """Type the rows for their targets. Those that do not fit are left out, and `most_bad` are listed."""
        rest = [target for target in targets if not self._is_typed(target, records.batch)]
        converted = convert(records, rest, profile, self.options, most_bad)
        batch, kept = converted.batch, converted.kept
        if len(rest) < len(targets):
            source = records.batch if kept is None else records.batch.take(kept)
            done = dict(zip(batch.schema.names, batch.columns, strict=True))
            same = {it.column.name: source[it.source] for it in targets if it.column.name not in done}
            batch = pa.record_batch(same | done).select([it.column.name for it in targets])
        return self._run_steps(Typed(batch, records, kept, converted.bad))

    def convert_plain(self, records: Records, targets: Sequence[Target]) -> Typed | None:
        """Type the rows without a profile, or give None if a value needs one or does not fit."""
        batch = convert_plain(records.batch, targets, self.options)
        return None if batch is None else self._run_steps(Typed(batch, records))

    def keep_types(self, batch: pa.RecordBatch) -> Typed:
        """Pass on rows whose sink takes the source's types."""
        return self._run_steps(Typed(batch, Records(batch, list)))

    def _run_steps(self, rows: Typed) -> Typed:
        for step in self.steps:
            rows = step(rows)
        return rows

    def _is_typed(self, target: Target, batch: pa.RecordBatch) -> bool:
        """Tell whether the source has held these values to the very same type already."""
        type = target.column.type
        return (
            self.enforced.get(target.source) == type
            and (type.kind is not Kind.DECIMAL or type.precision is not None)
            and (target.column.nullable or not batch.column(target.source).null_count)
        )


def database_records(batch: pa.RecordBatch, types: Mapping[str, ColumnType]) -> Records:
    """Make records of these columns of a database's rows. A row's line is its index in the batch."""
    batch = batch.select(list(types))
    fields = [each.with_metadata(_ORIGINS.get(types[each.name].kind, PLAIN)) for each in batch.schema]
    return Records(pa.RecordBatch.from_arrays(batch.columns, schema=pa.schema(fields)), list)
