"""Hashes that tell a source's rows apart. They are stored, so changing one changes the stored format."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from shared.common.columns import Column, Kind
from shared.common.identifiers import text_hash
from shared.sources.database.cursors import Cursor
from shared.sources.database.readers import Reader
from shared.sources.database.relation import Relation
from shared.values.arrow_types import arrow_type

# A row's cursor value, its key (0 without one), and a hash of all of it.
FINGERPRINTS = pa.schema([("position", pa.int64()), ("key", pa.uint64()), ("content", pa.uint64())])
MIXER, _NULL = 0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93
_INTEGER = "integer"


def unsigned(number: int) -> pa.Scalar:
    """Makes a scalar that keeps Arrow's arithmetic in 64 unsigned bits."""
    return pa.scalar(number, pa.uint64())


def mixed(numbers: pa.Array, rounds: int = 2) -> pa.Array:
    """Scatters unsigned numbers, one to one."""

    def folded(values: pa.Array) -> pa.Array:
        return pc.bit_wise_xor(values, pc.shift_right(values, unsigned(32)))

    for _ in range(rounds):
        numbers = pc.multiply(folded(numbers), unsigned(MIXER))
    return folded(numbers)


def text_hashes(columns: Sequence[pa.Array]) -> pa.Array:
    """Hashes each row of the columns as text."""
    texts = [
        each if pa.types.is_binary(each.type) else each.cast(pa.string()).cast(pa.binary())
        for each in columns
    ]
    joined = pc.binary_join_element_wise(*texts, b"\x1f", null_handling="replace", null_replacement="\x00")
    return pa.array(map(xxh3_64_intdigest, joined.to_pylist()), pa.uint64(), size=len(joined))


def _is_number(type: pa.DataType) -> bool:
    return pa.types.is_primitive(type) and not pa.types.is_null(type)


def bits(values: pa.Array) -> pa.Array:
    """Gives the low 64 bits of numbers, times or positions."""
    if pa.types.is_floating(values.type):
        values = values.cast(pa.float64()).view(pa.int64())
    elif pa.types.is_temporal(values.type):
        values = values.view(pa.int32() if values.type.bit_width == 32 else pa.int64())
    return values.cast(pa.uint64(), safe=False).fill_null(unsigned(_NULL))


def _hashes(first: pa.Array, columns: Sequence[pa.Array]) -> pa.Array:
    numbers = [bits(each) for each in columns if _is_number(each.type)]
    if others := [each for each in columns if not _is_number(each.type)]:
        numbers.append(text_hashes(others))
    for each in numbers:
        first = pc.bit_wise_xor(mixed(first, rounds=1), each)
    return mixed(first)


def identities(rows: pa.Table) -> pa.Array:
    """Hashes each fingerprint's cursor value with its key."""
    return pc.bit_wise_xor(mixed(pc.add(bits(rows["position"]), unsigned(MIXER))), rows["key"])


def joined(tables: Iterable[pa.Table], schema: pa.Schema = FINGERPRINTS) -> pa.Table:
    """Concatenates tables, of which some may have positions wider than 64 bits."""
    filled = [table for table in tables if len(table)]
    return pa.concat_tables(filled, promote_options="permissive") if filled else schema.empty_table()


def _types(columns: Iterable[Column]) -> dict[str, str]:
    return {
        each.name.casefold(): _INTEGER if each.type.kind is Kind.INTEGER else str(arrow_type(each.type))
        for each in columns
    }


@dataclass(frozen=True)
class Recipe:
    """Says what fingerprints are made of. It is stored with them, since the source may change."""

    columns: dict[str, str]  # the type of each, by its name in lower case
    key: list[str]
    query: str  # a hash
    volatile: list[str]  # columns that are left out, since each reading gives them new values

    @classmethod
    def of(cls, relation: Relation, reader: Reader, volatile: Sequence[str] = ()) -> Recipe:
        """Makes the recipe for the source as it is now."""
        types = _types(relation.chosen(reader.table))
        named = [name.casefold() for name in relation.key or getattr(relation.pipeline.sink, "key", ())]
        key = sorted(named) if set(named) <= types.keys() else []
        query = text_hash(*(relation.source.query or "").casefold().split())
        return cls(
            {name: types[name] for name in sorted(types) if name not in volatile}, key, query, [*volatile]
        )

    def keeps_key_of(self, old: Recipe) -> bool:
        """Tells whether the older recipe has a key that still gives the same hashes."""
        return bool(old.key) and all(self.columns.get(name) == old.columns.get(name) for name in old.key)

    def keeps_content_of(self, old: Recipe) -> bool:
        """Tells whether an unchanged row still gives the same hash by the older recipe."""
        return self.query == old.query and old.columns.items() <= self.columns.items()

    def has_integer_key_in(self, columns: Iterable[Column]) -> bool:
        """Tells whether a copy holds the key as whole numbers, which no database spells differently."""
        types = _types(columns)
        return bool(self.key) and all(
            self.columns.get(name) == types.get(name) == _INTEGER for name in self.key
        )

    def fingerprints(self, batch: pa.RecordBatch, cursor: Cursor) -> pa.Table:
        """Gives a row of FINGERPRINTS for each row of the batch."""
        found = dict(zip(map(str.casefold, batch.schema.names), batch.columns, strict=True))
        positions = cursor.positions(found.pop(cursor.name.casefold()))
        key = [found[name] for name in self.key if name in found]
        keys = pa.repeat(unsigned(0), len(batch))
        if key:
            # An integer stays as it is: new rows then sort last, and leave the earlier chunks alone.
            keys = bits(key[0]) if len(key) == 1 and _is_number(key[0].type) else _hashes(keys, key)
        content = _hashes(bits(positions), [found[name] for name in self.columns if name in found])
        return pa.table([positions, keys, content], names=FINGERPRINTS.names)
