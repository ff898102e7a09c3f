"""Decoded JSON objects as columns of text, with every number as the file spells it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from itertools import chain, repeat
from operator import iadd
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import fold_name
from shared.common.errors import BadData, BadRow
from shared.config.reading import ReadOptions
from shared.formats.limits import MAX_NESTING, check_columns
from shared.formats.naming import choose_columns, clean_name
from shared.formats.records import JSON, PLAIN, STRING, column_of, json_lines, mixed

TOO_DEEP = f"a value is nested deeper than the limit of {MAX_NESTING}"

_MAX_UNORDERED_KEYS = 100  # a struct searches among all its keys for one that is out of order
_MANY_BRACKETS = rf"^(?:[^\[{{]*[\[{{]){{{MAX_NESTING + 1}}}"
_PLAIN_TYPES = {int, bool, msgspec.Raw}

type Lines = Callable[[Sequence[int]], list[int]]
type Rows = list[Any]  # all dicts, or all of one `struct_of`


def keys_of(rows: Rows) -> tuple[str, ...]:
    """List every key that the objects have, in the order first seen."""
    if rows and isinstance(rows[0], msgspec.Struct):
        return rows[0].__struct_encode_fields__
    return tuple(dict.fromkeys(chain.from_iterable(rows)))


def struct_of(sample: list[dict[str, Any]]) -> type[msgspec.Struct] | None:
    """Make a struct type for the sample's keys, which decodes faster than a dict; None if none suits."""
    keys = keys_of(sample)
    if len(keys) <= _MAX_UNORDERED_KEYS or (len(sample) > 1 and all(tuple(row) == keys for row in sample)):
        return _struct(keys)
    return None


@lru_cache(maxsize=16)
def _struct(keys: tuple[str, ...]) -> type[msgspec.Struct] | None:
    if keys and len({fold_name(clean_name(key)) for key in keys}) == len(keys):
        names = {f"field_{place}": key for place, key in enumerate(keys)}
        fields = [(name, Any, None) for name in names]
        with suppress(ValueError):  # a key that JSON must escape
            return msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)
    return None


def to_batch(rows: Rows, all_keys: Sequence[str], options: ReadOptions, lines: Lines) -> pa.RecordBatch:
    """Turn decoded objects into a batch of text columns, under the sink's column names."""
    spellings: dict[str, list[str]] = {}
    for key in all_keys:
        spellings.setdefault(fold_name(clean_name(key)), []).append(key)
    check_columns(len(spellings))
    if rows and not spellings:
        raise BadData(BadRow("the objects have no keys, so there is no column to load", lines([0])[0]))
    keys = list(spellings.values())
    structs = bool(rows) and isinstance(rows[0], msgspec.Struct)
    cells: list[Any] = reduce(iadd, map(msgspec.structs.astuple, rows), []) if structs else []
    fields, columns = [], []
    for position, name, _ in choose_columns([each[0] for each in keys], options):
        values = cells[position :: len(keys)] if structs else _values(rows, keys[position], lines)
        column, meaning = _as_text(values, name, lines)
        fields.append(pa.field(name, column.type, metadata=meaning))
        columns.append(column)
    return pa.RecordBatch.from_arrays(columns, schema=pa.schema(fields))


def _values(rows: list[dict[str, Any]], spellings: list[str], lines: Lines) -> list[Any]:
    first, *others = spellings
    if not others:
        return list(map(dict.get, rows, repeat(first)))
    values = []
    for index, row in enumerate(rows):
        present = [key for key in spellings if key in row]
        if len(present) > 1:
            reason = f"the keys {present[0]!r} and {present[1]!r} name one column; rename one in the file"
            raise BadData(BadRow(reason, lines([index])[0]))
        values.append(row[present[0]] if present else None)
    return values


def _as_text(values: list[Any], name: str, lines: Lines) -> tuple[pa.Array, dict[bytes, bytes]]:
    if type(next((value for value in values if value is not None), None)) is str:
        with suppress(pa.ArrowTypeError):  # unless a later one is no string
            return pa.array(values, pa.string()), STRING
    spelled = json_lines(values)
    texts = column_of(spelled)
    if not any(mark in spelled for mark in b'"[{'):
        return texts, PLAIN
    for index in pc.indices_nonzero(pc.match_substring_regex(texts, _MANY_BRACKETS)).to_pylist():
        if type(values[index]) is not str and _is_too_deep(values[index]):
            raise BadData(BadRow(TOO_DEEP, lines([index])[0], name))
    types = set(map(type, values))
    if str in types:
        strings = pa.array([value if type(value) is str else None for value in values], pa.string())
        texts = pc.coalesce(strings, texts)
    if not types & _PLAIN_TYPES:
        return texts, STRING if str in types else JSON
    return mixed(texts, pa.array([type(value) in _PLAIN_TYPES for value in values]), STRING), STRING


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING):
        inside = chain.from_iterable(one.values() if type(one) is dict else one for one in level)
        if not (level := [one for one in inside if type(one) in (dict, list)]):
            return False
    return True
