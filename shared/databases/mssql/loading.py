"""Adds rows to a table. They land in a plain table first, and one INSERT ... SELECT moves them.

So both ways in, bulk copy and parameter arrays, meet constraints, triggers and conversions alike,
and an error can never leave a part of the rows behind.
"""

import itertools
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import Column, ColumnType, Kind
from shared.common.errors import LakeloadError, RowsRefused
from shared.databases.mssql.bulk_copy import bulk_copy
from shared.databases.mssql.parameters import BIGINT, BIT, DECIMAL, DOUBLE, NVARCHAR, VARBINARY, InputSize
from shared.databases.mssql.statements import StatementSession, drain
from shared.databases.mssql.types import MAX_BYTES, storable, type_sql
from shared.databases.tables import Table, TableName
from shared.values.arrow_types import arrow_type, travels_as_text

# Below both of these, bulk copy's two logins and its table cost more than it saves.
BULK_ROWS, BULK_BYTES = 10_000, 8 << 20
_BUFFER_BYTES = 16 << 20  # pyodbc gives every row room for the longest value of each column


def insert(session: StatementSession, table: Table, batches: Iterable[pa.RecordBatch]) -> int:
    """Insert the batches, and return the number of rows."""
    rest = (batch for batch in batches if batch.num_rows)
    if (first := next(rest, None)) is None:
        return 0
    names, by_name = first.schema.names, {column.name: column for column in table.columns}
    # Numbered columns: a user's names never reach the drivers' own SQL.
    columns = tuple(Column(f"c{n}", _carrier(by_name[name])) for n, name in enumerate(names))
    landing = Table(TableName(f"lakeload_bulk_{uuid.uuid4().hex}"), columns)
    carried = (_carry(batch, names, columns) for batch in itertools.chain([first], rest))
    head, is_large = _take_head(carried)

    if is_large and (copied := bulk_copy(session, landing, head, carried)):
        source, sent = copied
    else:
        source = session.create_staging(landing)
        session.staged.append(source)
        sent = sum(_send(session, source, batch) for batch in itertools.chain(head, carried))

    quoted = session.database.quote(source)
    # The INSERT's own count would miss rows that an index or a trigger is meant to ignore.
    [(arrived,)] = session.query(f"SELECT COUNT_BIG(*) FROM {quoted}")
    if arrived != sent:
        raise LakeloadError(f"{sent} rows were sent to SQL Server but {arrived} arrived; none were loaded")
    values = (_restored(f"c{number}", by_name[name]) for number, name in enumerate(names))
    session.insert_select(table, names, f"SELECT {', '.join(values)} FROM {quoted}")
    return sent


def _stored(column: Column) -> ColumnType:
    return column.type if column.native else storable(column.type)


def _restored(carried: str, column: Column) -> str:
    type = _stored(column)
    return f"CAST({carried} AS {type_sql(storable(type))})" if travels_as_text(type) else carried


def _carrier(column: Column) -> ColumnType:
    """A type that holds the column's values, converts to its type exactly, and suits both drivers."""
    type = _stored(column)
    if travels_as_text(type) or type.kind is Kind.UUID:
        return ColumnType(Kind.TEXT, length=40, length_unit="utf-16")
    return storable(type)


def _carry(batch: pa.RecordBatch, names: list[str], columns: tuple[Column, ...]) -> pa.RecordBatch:
    arrays = []
    for name, column in zip(names, columns, strict=True):
        try:
            array = batch.column(name).cast(arrow_type(column.type))
        except pa.ArrowInvalid as error:
            raise RowsRefused(f"column {name!r} cannot hold a value: {error}") from None
        if column.type.kind is Kind.FLOAT and pc.all(pc.is_finite(array)).as_py() is False:
            raise RowsRefused(f"column {name!r}: SQL Server cannot hold NaN or infinity")
        arrays.append(array)
    return pa.record_batch(arrays, names=[column.name for column in columns])


def _take_head(batches: Iterator[pa.RecordBatch]) -> tuple[list[pa.RecordBatch], bool]:
    """The first batches as one, and whether they are enough to be worth a bulk copy."""
    head, rows, size = [], 0, 0
    for batch in batches:
        head.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows >= BULK_ROWS or size >= BULK_BYTES:
            return head, True
    return [pa.concat_batches(head)], False


def _send(session: StatementSession, table: TableName, batch: pa.RecordBatch) -> int:
    # pyodbc loses offsets and fractions, and Python's dates are slow to make; ISO text has neither fault.
    arrays = [array.cast(pa.string()) if pa.types.is_temporal(array.type) else array for array in batch]
    sizes = [_input_size(array) for array in arrays]
    step = max(1, _BUFFER_BYTES // sum(2 * size + 32 for _, size, _ in sizes))
    sql = f"INSERT INTO {session.database.quote(table)} VALUES ({', '.join('?' * len(arrays))})"
    for start in range(0, batch.num_rows, step):
        rows: list[Any] = list(zip(*(array.slice(start, step).to_pylist() for array in arrays), strict=True))
        with session.blank_cursor() as cursor:
            cursor.fast_executemany = True
            cursor.setinputsizes(sizes)
            cursor.executemany(sql, rows)
            drain(cursor)
    return batch.num_rows


def _input_size(array: pa.Array) -> InputSize:
    type = array.type
    if pa.types.is_string(type) or pa.types.is_binary(type):
        # UTF-8 bytes are never fewer than UTF-16 units. Few distinct sizes make few plans.
        longest = pc.max(pc.binary_length(array)).as_py() or 0
        size = next((size for size in (64, 512, MAX_BYTES // 2) if longest <= size), 0)
        return NVARCHAR if pa.types.is_string(type) else VARBINARY, size, 0
    if pa.types.is_decimal(type):
        return DECIMAL, type.precision, type.scale
    if pa.types.is_floating(type):
        return DOUBLE, 53, 0
    return (BIT, 1, 0) if pa.types.is_boolean(type) else (BIGINT, 19, 0)
