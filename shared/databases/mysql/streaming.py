"""Rows out of MySQL, as the text that the server sends; Arrow parses it a column at a time."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import pyarrow as pa
from pymysql.constants import FIELD_TYPE, FLAG
from pymysql.cursors import SSCursor

from shared.common.columns import Column, ColumnType, Kind
from shared.common.errors import BadData, BadRow, LakeloadError
from shared.databases.base import Database, Result, Session
from shared.databases.mysql.session import MySqlSession
from shared.databases.mysql.types import column_type
from shared.databases.pool import discard
from shared.databases.reading import BATCH_BYTES, MOST_VALUES, exact_batch
from shared.databases.tables import TableName

_BINARY_CHARSET = 63
_NAMES = {
    FIELD_TYPE.SHORT: "smallint",
    FIELD_TYPE.INT24: "mediumint",
    FIELD_TYPE.LONG: "int",
    FIELD_TYPE.LONGLONG: "bigint",
    FIELD_TYPE.FLOAT: "float",
    FIELD_TYPE.DOUBLE: "double",
    FIELD_TYPE.DATE: "date",
    FIELD_TYPE.YEAR: "year",
    FIELD_TYPE.JSON: "json",
}
_TEMPORAL = {FIELD_TYPE.TIME: "time", FIELD_TYPE.DATETIME: "datetime", FIELD_TYPE.TIMESTAMP: "timestamp"}
_SHORT_STRINGS = (FIELD_TYPE.VAR_STRING, FIELD_TYPE.STRING, FIELD_TYPE.VARCHAR)
_ANY_DECIMALS = 31  # a FLOAT(7,2) is rounded when it is stored, and is sent whole
_ALL_ROWS = 2**64 - 1


@contextmanager
def stream(
    database: Database, select: str, parameters: Sequence[Any], *, wrappable: bool
) -> Iterator[Result]:
    """Stream a statement's rows. A `wrappable` one can be a subquery, which lets a FLOAT come whole."""
    with database.transaction() as session, _running(session, select, parameters) as (cursor, fields):
        columns = _columns(database, fields)
        floats = [field for field in fields if field.type_code == FIELD_TYPE.FLOAT]
        if not wrappable:
            _refuse_rounded(floats)
        if not (wrappable and floats):
            yield Result(columns, database.translated(_batches(cursor, columns, fields)))
            return
    with (
        database.transaction() as session,
        _running(session, _with_whole_floats(select, fields), parameters) as (cursor, _),
    ):
        yield Result(columns, database.translated(_batches(cursor, columns, fields)))


def _refuse_rounded(floats: Sequence[Any]) -> None:
    for field in floats:
        if field.scale == _ANY_DECIMALS:
            raise LakeloadError(
                f"column {field.name!r} is a FLOAT, of which the server sends only six digits; "
                f"have the procedure select CAST({field.name} AS DOUBLE) AS {field.name}"
            )


def _with_whole_floats(select: str, fields: Sequence[Any]) -> str:
    """The server prints a FLOAT with six digits, and a DOUBLE with all of them."""
    aliases = [f"c{place}" for place in range(len(fields))]
    widened = (
        f"CAST({alias} AS DOUBLE)" if field.type_code == FIELD_TYPE.FLOAT else alias
        for alias, field in zip(aliases, fields, strict=True)
    )
    # MariaDB drops the ORDER BY of a subquery that has no LIMIT.
    limited = re.search(r"\bLIMIT\s+[\d?][\d?,\s]*(OFFSET\s+[\d?]+)?$", select, re.IGNORECASE)
    inner = select if limited else f"{select} LIMIT {_ALL_ROWS}"
    rows = f"WITH lakeload_rows ({', '.join(aliases)}) AS ({inner})"
    return f"{rows} SELECT {', '.join(widened)} FROM lakeload_rows"


@contextmanager
def _running(session: Session, sql: str, parameters: Sequence[Any]) -> Iterator[tuple[SSCursor, list[Any]]]:
    assert isinstance(session, MySqlSession)
    connection, database = session.connection, session.database
    cursor, decoders = connection.cursor(SSCursor), connection.decoders
    connection.use_unicode, connection.decoders = False, {}  # so that values stay the server's bytes
    try:
        with database.translating():
            cursor.execute(*(database.bind(sql, parameters) if parameters else (sql,)))
            while not cursor.description and cursor.nextset():
                pass
        if not cursor.description:
            raise LakeloadError("the source's statement returns no rows; it must be a query")
        yield cursor, _driver_result(cursor).fields
    finally:
        connection.use_unicode, connection.decoders = True, decoders
        if (result := _driver_result(cursor)) and (result.unbuffered_active or result.has_next):
            result.unbuffered_active = False  # or the driver would read all the remaining rows
            discard(connection)
            session.abandoned = True
        cursor.connection = None


def _driver_result(cursor: Any) -> Any:
    """Reach the one private member that PyMySQL offers nothing in place of.

    Its `description` does not say whether a column is unsigned or binary, or which table it comes from.
    """
    return cursor._result


def _batches(cursor: SSCursor, columns: Sequence[Column], fields: Sequence[Any]) -> Iterator[pa.RecordBatch]:
    while rows := _next_rows(cursor, MOST_VALUES // len(columns)):
        sent = (pa.array(values, pa.binary()) for values in zip(*rows, strict=True))
        yield exact_batch(columns, list(map(_decoded, sent, columns, fields, strict=True)), _to_array)
    while cursor.nextset():  # a procedure may yet fail
        deque(cursor, maxlen=0)


def _next_rows(cursor: SSCursor, most: int) -> list[Any]:
    """Fetch a batch of rows. Their bytes are counted, since short rows may be followed by very long ones."""
    rows, size = [], 0
    for row in islice(cursor.fetchall_unbuffered(), most):
        rows.append(row)
        if (size := size + sum(map(len, filter(None, row)))) >= BATCH_BYTES:
            break
    return rows


def _decoded(sent: pa.Array, column: Column, field: Any) -> pa.Array:
    if field.type_code == FIELD_TYPE.BIT:
        numbers = [None if bits is None else str(int.from_bytes(bits)) for bits in sent.to_pylist()]
        return pa.array(numbers, pa.string())
    try:
        return sent if column.type.kind is Kind.BINARY else sent.cast(pa.string())
    except pa.ArrowInvalid:
        raise BadData(BadRow("the source holds text that is not valid UTF-8", column=column.name)) from None


def _to_array(values: pa.Array, type: ColumnType) -> pa.Array:
    return values.cast(pa.int16()) if type.kind is Kind.BOOLEAN else values


def _columns(database: Database, fields: Sequence[Any]) -> tuple[Column, ...]:
    """The catalogue knows more than the protocol: a column's comment, character set and limit in bytes."""
    columns = []
    with database.transaction(read_only=True) as session:
        origins = {(field.db, field.org_table) for field in fields if field.db and field.org_table}
        tables = {(db, name): session.describe(TableName(name, db.decode())) for db, name in origins}
    for field in fields:
        column, table = Column(field.name, _sent_type(field)), tables.get((field.db, field.org_table))
        known = table.column(field.org_name) if table else None
        # A subquery's alias may be the name of some other table.
        if (
            known
            and known.native
            and (known.native == "uuid" or column_type(known.native).kind is column.type.kind)
        ):
            column = replace(column, type=known.type)
        columns.append(column)
    return tuple(columns)


def _sent_type(field: Any) -> ColumnType:
    code, unsigned = field.type_code, " unsigned" if field.flags & FLAG.UNSIGNED else ""
    if code in (FIELD_TYPE.NEWDECIMAL, FIELD_TYPE.DECIMAL):
        digits = field.length - bool(field.scale) - (not unsigned)
        return ColumnType(Kind.DECIMAL, precision=max(digits, field.scale, 1), scale=field.scale)
    if code in _TEMPORAL:
        return column_type(f"{_TEMPORAL[code]}({min(field.scale, 6)})")
    if code in (FIELD_TYPE.TINY, FIELD_TYPE.BIT):
        return column_type(f"{'bit' if code == FIELD_TYPE.BIT else 'tinyint'}({field.length}){unsigned}")
    if code in _NAMES:
        return column_type(_NAMES[code] + unsigned)
    if code == FIELD_TYPE.NULL:
        return ColumnType(Kind.UNKNOWN)
    binary = field.charsetnr == _BINARY_CHARSET
    length = field.length // (1 if binary else 4) if code in _SHORT_STRINGS else None
    return ColumnType(Kind.BINARY if binary else Kind.TEXT, length=length or None)
