"""Turns rows into hashes that are the same in whichever database or file the values were kept."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Context, Decimal

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from shared.common.columns import Column, Kind
from shared.databases.text_rows import hexadecimal
from shared.sources.database.cursors import Cursor
from shared.values.arrays import Faults, joined, map_distinct
from shared.values.arrow_types import arrow_type, travels_as_text
from shared.values.native import as_text

_MOMENTS = (Kind.DATE, Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)
_PADDED = re.compile(r"(n?char|bpchar|character|binary)\b(?! varying)", re.IGNORECASE)
_EXACT = Context(prec=1000)


@dataclass(frozen=True)
class Collation:
    """Says what a text column overlooks when it compares two values."""

    case: bool = False
    accents: bool = False
    trailing_spaces: bool = False

    def fold(self, text: pa.Array) -> pa.Array:
        """Spell alike the values that the column takes for equal."""
        if self.accents:
            text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFD"), r"\p{Mn}", "")
        text = pc.utf8_lower(text) if self.case else text
        return pc.ascii_rtrim(text, " ") if self.trailing_spaces else text


@dataclass(frozen=True)
class Layout:
    """Says which columns are compared, and which of them identify, order and name a row."""

    columns: Mapping[str, Column]  # a batch that lacks one has nulls in it
    key: tuple[str, ...] = ()  # without one, a row is known by all its values
    order: tuple[str, ...] = ()
    label: tuple[str, ...] = ()  # the only columns whose values a message may show
    collations: Mapping[str, Collation] = field(default_factory=dict)

    def hashes(self, batch: pa.RecordBatch) -> dict[str, pa.Array]:
        """Give each row's `key`, `row` and `label`, and the values that `order_…` sorts it by."""
        count, present = batch.num_rows, set(batch.schema.names)
        values = {name: batch.column(name) if name in present else pa.nulls(count) for name in self.columns}
        texts = {name: canonical(values[name], column) for name, column in self.columns.items()}
        label = _join([texts[name].fill_null("null") for name in self.label] or [pa.repeat("", count)], ", ")
        folded = {name: collation.fold(texts[name]) for name, collation in self.collations.items()}
        # An upsert keeps the first spelling of a key.
        texts |= {name: folded[name] for name in self.key if name in folded}
        row = _hash(list(texts.values()), count)
        key = _hash([texts[name] for name in self.key], count) if self.key else row
        order = [
            each
            for name in self.order
            for each in _sortable(values[name], folded.get(name, texts[name]), self.columns[name])
        ]
        ranks = {f"order_{place}": each for place, each in enumerate(order)}
        return {"key": key, "row": row, "label": label, **ranks}


def canonical(values: pa.Array, column: Column) -> pa.Array:
    """Spell values in one way, whether they come typed or as text, and however the column has widened."""
    kind, is_padded = column.type.kind, _PADDED.match(column.native or "")
    if values.null_count == len(values):
        return pa.nulls(len(values), pa.string())
    if pa.types.is_binary(values.type):
        text = joined("0x", hexadecimal(values))
        return pc.replace_substring_regex(text, "(00)+$", "") if is_padded else text
    if kind is Kind.FLOAT:
        with suppress(pa.ArrowInvalid):  # a damaged CSV file may hold anything
            return pc.add(values.cast(arrow_type(column.type)).cast(pa.float64()), 0.0).cast(pa.string())
    text = as_text(values, Faults())
    if kind is Kind.DECIMAL:
        return pc.if_else(pc.match_substring(text, "."), pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), "."), text)
    if kind in _MOMENTS and not pa.types.is_date(values.type):
        if pa.types.is_string(values.type):
            text = pc.replace_substring(pc.replace_substring(text, "T", " "), "Z", "+00:00")
        text = pc.replace_substring(text, "+00:00", "")
        if column.type.keeps_offset:
            text = pc.replace_substring_regex(text, r"(?:\.0+|(\.\d*[1-9])0+)([+-]|$)", r"\1\2")
        else:
            trimmed = pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), ".")
            text = pc.if_else(pc.match_substring(text, "."), trimmed, text)
        return pc.if_else(pc.ends_with(text, " 00:00:00"), pc.utf8_slice_codeunits(text, 0, 10), text)
    if kind is Kind.JSON:
        return map_distinct(text, _canonical_json, pa.string())
    if kind is Kind.UUID:
        return pc.ascii_lower(text)
    return pc.ascii_rtrim(text, " ") if is_padded else text


def _canonical_json(text: str) -> str:
    """A database may reorder an object's members and respell its numbers."""
    with suppress(ValueError, ArithmeticError, RecursionError):
        value = json.loads(text, parse_float=Decimal, parse_int=Decimal)
        return json.dumps(value, sort_keys=True, default=lambda number: f"\0{_EXACT.normalize(number)}")
    return text


def _sortable(values: pa.Array, text: pa.Array, column: Column) -> list[pa.Array]:
    type = column.type
    if type.kind is Kind.DECIMAL:
        return [text.cast(pa.decimal256(76, type.scale or 0 if type.precision else 38))]
    if travels_as_text(type) and type.kind is not Kind.TIME:
        return [Cursor(column.name, type).positions(values), text]  # the text holds any seventh digit
    return [text if pa.types.is_string(arrow_type(type)) else values.cast(arrow_type(type))]


def _join(texts: list[pa.Array], separator: str) -> pa.Array:
    return pc.binary_join_element_wise(*texts, separator, null_handling="replace", null_replacement="\x1e")


def _hash(texts: list[pa.Array], count: int) -> pa.Array:
    if not texts:
        return pa.repeat(pa.scalar(0, pa.uint64()), count)
    rows = _join(texts, "\x1f").cast(pa.binary()).to_pylist()
    return pa.array(map(xxhash.xxh3_64_intdigest, rows), pa.uint64(), size=count)
