"""Raw batches to typed ones. A row that a column cannot hold exactly is left out and reported."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import Column, ColumnType, Kind
from shared.common.errors import BadRow
from shared.config.reading import ReadOptions
from shared.formats.records import Records
from shared.values import native, numbers, texts
from shared.values.arrays import Faults, trimmed
from shared.values.arrow_types import arrow_type
from shared.values.date_spelling import check_foreseen, read_dates, read_times
from shared.values.moments import bare_dates, fit_moments
from shared.values.profiles import Profile
from shared.values.spelling import PLAIN, Spelling
from shared.values.widening import widen

_NUMBERS = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)
_DATES = (Kind.DATE, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)
_SHOWN = 60  # characters of a value that a reason quotes


@dataclass(frozen=True)
class Target:
    """Pairs a column of the sink with the batch's column that feeds it."""

    column: Column
    source: str  # the batch's column that feeds it; all null if the batch has none
    inferred: bool  # lakeload chose the type, so 08123 is a code and no integer


@dataclass(frozen=True)
class Converted:
    """Holds a typed batch, and the rows that were left out of it."""

    batch: pa.RecordBatch
    bad: list[BadRow]  # the first `most_bad` of the rows left out, in their order
    kept: pa.Array | None  # indices into the input; None if all were kept


def convert(
    records: Records,
    targets: Sequence[Target],
    profile: Profile | None,
    options: ReadOptions,
    most_bad: int = 1000,
) -> Converted:
    """Convert raw records to the targets' types, leaving out and reporting the rows that do not fit.

    Without a profile, spelling is plain. With one of part of the file, what it does not settle is bad.
    """
    arrays: list[pa.Array] = []
    found: list[tuple[Target, pa.Array, str]] = []
    for target in targets:
        faults = Faults()
        spelling = profile.spelling(target.source) if profile else PLAIN
        arrays.append(_column(records.batch, target, spelling, options, faults))
        found += [(target, rows, reason) for rows, reason in faults.found]
    batch = _batch(arrays, targets, records.batch)
    if not found:
        return Converted(batch, [], None)
    is_bad = reduce(pc.or_, (rows for _, rows, _ in found))
    kept = pc.indices_nonzero(pc.invert(is_bad))
    listed = pc.indices_nonzero(is_bad).slice(0, max(most_bad, 0))
    return Converted(batch.take(kept), _bad_rows(records, listed, found, options), kept)


def convert_plain(
    batch: pa.RecordBatch, targets: Sequence[Target], options: ReadOptions
) -> pa.RecordBatch | None:
    """Convert a batch without a profile; None unless each value fits and can be read in only one way."""
    spelling, faults, arrays = Spelling.of(options), Faults(), []
    for target in targets:
        arrays.append(_column(batch, target, spelling, options, faults))
        if faults.found or (target.inferred and _would_widen(batch, target)):
            return None
    return _batch(arrays, targets, batch)


def _would_widen(batch: pa.RecordBatch, target: Target) -> bool:
    """A typed source widens a column by its type, even where these values happen to fit."""
    index, type = batch.schema.get_field_index(target.source), target.column.type
    if index < 0 or pa.types.is_string(batch.schema.field(index).type):
        return False
    values, _ = native.source_column(batch, index, null_values=())
    return values.null_count < len(values) and widen(type, native.native_type(values)) != type


def _batch(arrays: list[pa.Array], targets: Sequence[Target], source: pa.RecordBatch) -> pa.RecordBatch:
    if not arrays:
        return source.select([])
    return pa.RecordBatch.from_arrays(arrays, names=[target.column.name for target in targets])


def _column(
    batch: pa.RecordBatch, target: Target, spelling: Spelling, options: ReadOptions, faults: Faults
) -> pa.Array:
    index = batch.schema.get_field_index(target.source)
    parts = (
        native.source_parts(batch, index, options.null_values)
        if index >= 0
        else [(pa.nulls(len(batch)), None)]
    )
    typed, *others = (_typed(values, origin, target, spelling, options, faults) for values, origin in parts)
    typed = pc.coalesce(typed, *others) if others else typed
    if typed.null_count and not target.column.nullable:
        faults.add(typed.is_null(), "is empty, but the column needs a value")
    return typed


def _typed(
    values: pa.Array,
    origin: bytes | None,
    target: Target,
    spelling: Spelling,
    options: ReadOptions,
    faults: Faults,
) -> pa.Array:
    type = target.column.type
    typed = _from_native(values, type, options, faults)
    if typed is None:
        if not pa.types.is_string(values.type):
            # Text is the common ground between kinds, and is checked as strictly as a file's.
            if pa.types.is_boolean(values.type) and type.kind in _NUMBERS:
                values = values.cast(pa.int8())
            values, spelling = native.as_text(values, faults), PLAIN
        elif origin in (b"plain", b"json"):
            spelling = spelling.by_machine()
        typed = _from_text(values, origin, target, spelling, options, faults)
    return typed


def _from_native(values: pa.Array, type: ColumnType, options: ReadOptions, faults: Faults) -> pa.Array | None:
    """None unless the values are of the column's own kind, or all null."""
    source, kind = values.type, type.kind
    if values.null_count == len(values):
        return _nulls(len(values), type)
    if kind is Kind.INTEGER and pa.types.is_integer(source):
        return numbers.fit_integers(values, type, faults)
    if kind is Kind.FLOAT and pa.types.is_floating(source) and source.bit_width <= type.bits:
        return numbers.check_floats(values.cast(arrow_type(type)), type, faults)
    if kind is Kind.DECIMAL and pa.types.is_decimal(source) and type.precision and type.precision <= 76:
        scale = type.scale or 0
        if 0 <= source.scale <= scale and source.precision - source.scale <= type.precision - scale:
            return numbers.check_decimals(values.cast(arrow_type(type)), type, faults)
    clock = pa.types.is_time(source) or pa.types.is_duration(source)
    if (kind in _DATES and native.is_moment(source)) or (kind is Kind.TIME and clock):
        return fit_moments(native.native_moments(values), type, options.assume_timezone, faults)
    if kind is Kind.BINARY and isinstance(source, pa.UuidType):
        return texts.check_binary(values.storage.cast(pa.binary()), type, faults)
    if kind is Kind.BINARY and pa.types.is_binary(source):
        return texts.check_binary(values, type, faults)
    return values if kind is Kind.BOOLEAN and pa.types.is_boolean(source) else None


def _nulls(count: int, type: ColumnType) -> pa.Array:
    unbounded = type.kind is Kind.DECIMAL and type.precision is None
    return pa.nulls(count, pa.decimal128(38, 0) if unbounded else arrow_type(type))


def _from_text(
    text: pa.Array,
    origin: bytes | None,
    target: Target,
    spelling: Spelling,
    options: ReadOptions,
    faults: Faults,
) -> pa.Array:
    type = target.column.type
    if type.kind in (Kind.TEXT, Kind.UNKNOWN):
        return texts.check_text(text, type, faults)
    if type.kind is Kind.JSON:
        return texts.check_json(text, type, origin == b"json", faults)
    if type.kind is Kind.INTEGER and (bare := numbers.bare_integers(text)) is not None:
        return numbers.fit_integers(bare, type, faults)
    if type.kind is Kind.DATE and not spelling.date_formats and (bare := bare_dates(text, type)) is not None:
        return bare
    if type.kind is Kind.BOOLEAN and (bare := texts.bare_booleans(text)) is not None:
        return bare
    text = trimmed(text)
    if text.null_count == len(text):
        return _nulls(len(text), type)
    if type.kind in _NUMBERS:
        return numbers.to_number(text, type, spelling, target.inferred, faults)
    if type.kind is Kind.BOOLEAN:
        return texts.to_boolean(text, target.inferred, faults)
    if type.kind is Kind.UUID:
        return texts.to_uuid(text, faults)
    if type.kind is Kind.BINARY:
        return texts.check_binary(texts.from_hex(text, faults), type, faults)
    read = read_times if type.kind is Kind.TIME else read_dates
    moments = read(text, spelling, faults)
    typed = fit_moments(moments, type, options.assume_timezone, faults)
    if target.inferred:
        check_foreseen(moments, type, spelling, faults)
    return typed


def _bad_rows(
    records: Records, listed: pa.Array, found: list[tuple[Target, pa.Array, str]], options: ReadOptions
) -> list[BadRow]:
    if not len(listed):
        return []
    lines = records.lines(listed.to_pylist())
    bad: dict[int, BadRow] = {}
    for target, faulty, reason in found:
        places = pc.indices_nonzero(faulty.take(listed))
        raws = _raw(records.batch, target.source, listed.take(places))
        for place, value in zip(places.to_pylist(), raws, strict=True):
            if place not in bad:
                # In a row whose fields are out of order, any of them may hold a value that is left out.
                raw = None if options.leaves_out_columns else value
                shown = "the value" if raw is None else repr(raw[:_SHOWN]) + "…" * (len(raw) > _SHOWN)
                bad[place] = BadRow(f"{shown} {reason}", lines[place], target.column.name, raw)
    return [bad[place] for place in sorted(bad)]


def _raw(batch: pa.RecordBatch, name: str, rows: pa.Array) -> list[str | None]:
    index = batch.schema.get_field_index(name)
    if index < 0 or not len(rows):
        return [None] * len(rows)
    return native.shown(native.source_column(batch, index, null_values=())[0].take(rows))
