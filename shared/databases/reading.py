"""A driver's values as Arrow: exactly, or not at all."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import Column, ColumnType, Kind
from shared.common.errors import BadData, BadRow
from shared.values.arrow_types import arrow_type

BATCH_BYTES = 4 << 20
MOST_VALUES = 200_000  # in a batch, while they are still Python objects
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_DAY = 86_400_000_000  # microseconds
_LIMITS = {
    pa.date32(): (date.min, date.max),
    pa.timestamp("us"): (datetime.min, datetime.max),
    pa.timestamp("us", "UTC"): (datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)),
}
_REFUSALS = (pa.ArrowException, ValueError, TypeError, OverflowError)


def fetch_batches(
    fetch: Callable[[int], Sequence[Sequence[Any]]],
    columns: Sequence[Column],
    to_array: Callable[[Sequence[Any], ColumnType], pa.Array],
) -> Iterator[pa.RecordBatch]:
    """Yield batches from a cursor's `fetchmany`, which grow while the rows prove to be small."""
    size = 16
    while rows := fetch(size):
        batch = exact_batch(columns, list(zip(*rows, strict=True)), to_array)
        size = max(
            1, min(size * 8, MOST_VALUES // len(columns), len(rows) * BATCH_BYTES // (batch.nbytes + 1))
        )
        yield batch


def exact_batch(
    columns: Sequence[Column], values: Sequence[Any], to_array: Callable[[Any, ColumnType], pa.Array]
) -> pa.RecordBatch:
    """Build a batch from each column's values, and raise BadData for one that would change."""
    arrays = [_exact_column(*pair, to_array) for pair in zip(columns, values, strict=True)]
    return pa.RecordBatch.from_arrays(arrays, names=[column.name for column in columns])


def _exact_column(column: Column, values: Any, to_array: Callable[[Any, ColumnType], pa.Array]) -> pa.Array:
    def attempt(part: Any) -> pa.Array | None:
        try:
            return _typed(to_array(part, column.type), column.type)
        except _REFUSALS:
            return None

    if (array := attempt(values)) is not None:
        return array
    while len(values) > 1:
        first, second = values[: len(values) // 2], values[len(values) // 2 :]
        values = first if attempt(first) is None else second
    found = "a value"
    if not isinstance(values, pa.Array) or pa.types.is_string(values.type):
        found = repr(values[0].as_py() if isinstance(values, pa.Array) else values[0])[:80]
    reason = f"the source holds {found}, which is not a valid {column.type}"
    raise BadData(BadRow(f"{reason}; correct it, or cast the column to text in a query", column=column.name))


def _typed(array: pa.Array, type: ColumnType) -> pa.Array:
    target = arrow_type(type)
    if pa.types.is_string(array.type):
        array = _parsed(array, type, target)
    elif type.kind is Kind.BOOLEAN and pa.types.is_integer(array.type):
        _require_within(array, 0, 1)
    array = array.cast(target)
    if limits := _LIMITS.get(target):
        _require_within(array, *(pa.scalar(limit, target) for limit in limits))
    elif pa.types.is_time(target):
        _require_within(array.cast(pa.int64()), 0, _DAY - 1)
    return array


def _parsed(text: pa.Array, type: ColumnType, target: pa.DataType) -> pa.Array:
    if type.kind is Kind.DECIMAL and pa.types.is_string(target):
        if not pc.all(pc.match_substring_regex(text, _NUMBER), min_count=0).as_py():
            raise ValueError("not a number")
    elif pa.types.is_time(target):
        return pc.binary_join_element_wise("1970-01-01 ", text, "").cast(pa.timestamp("us"))
    elif pa.types.is_timestamp(target) and target.tz:
        # Text without an offset is in UTC, as SQLite's functions and our MySQL sessions write it.
        return pc.replace_substring_regex(text, r"([ T][\d:.]+)$", r"\1Z")
    return text


def _require_within(array: pa.Array, least: Any, greatest: Any) -> None:
    found = pc.min_max(array)
    if pc.less(found["min"], least).as_py() or pc.greater(found["max"], greatest).as_py():
        raise ValueError("out of range")
