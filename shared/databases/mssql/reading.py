"""Streams a result as Arrow, with the seventh digit of a second and each row's offset."""

import ctypes
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import Column, ColumnType, Kind
from shared.common.errors import LakeloadError
from shared.databases.base import Result
from shared.databases.mssql.clocks import time_text, timestamp_text
from shared.databases.mssql.driver import odbc
from shared.databases.mssql.errors import reading_rows
from shared.databases.mssql.parameters import TIME, TIMESTAMP, UDT
from shared.databases.mssql.statements import StatementSession, drain, next_result
from shared.databases.mssql.types import column_type
from shared.databases.reading import fetch_batches
from shared.values.arrow_types import arrow_type, travels_as_text

_TYPE_NAME = 14  # SQL_DESC_TYPE_NAME


@contextmanager
def read(session: StatementSession, sql: str, parameters: Sequence[Any]) -> Iterator[Result]:
    """Run a statement, and stream the rows of its first result."""
    with ExitStack() as stack:
        with reading_rows():
            cursor = stack.enter_context(session.cursor(sql, parameters))
            while not cursor.description:  # a procedure's row counts
                with session.database.translating():
                    if not next_result(cursor):
                        raise LakeloadError("the source returned no result; it must end in a SELECT")
        columns = tuple(_column(cursor, number) for number in range(len(cursor.description)))
        converters = {TIME: time_text, UDT: _same}
        if any(column.type.kind is Kind.TIMESTAMP and travels_as_text(column.type) for column in columns):
            converters[TIMESTAMP] = timestamp_text  # slower than pyodbc's own, so only for a seventh digit
        for type, converter in converters.items():
            session.connection.add_output_converter(type, converter)
        try:
            yield Result(columns, _batches(session, cursor, columns))
        finally:
            with suppress(*session.database.driver_errors):
                for type in converters:
                    session.connection.remove_output_converter(type)
                if cursor.description:
                    session.cancelled = True
                    cursor.cancel()  # or closing would fetch the rows that are left


def _batches(session: StatementSession, cursor: Any, columns: tuple[Column, ...]) -> Iterator[pa.RecordBatch]:
    with reading_rows(), session.database.translating():
        yield from fetch_batches(cursor.fetchmany, columns, _array)
        drain(cursor)


def _array(values: Sequence[Any], type: ColumnType) -> pa.Array:
    if type.kind is Kind.UUID:
        return pc.ascii_lower(pa.array(values, pa.string()))
    if type.kind not in (Kind.TIME, Kind.TIMESTAMP) or travels_as_text(type):
        return pa.array(values, arrow_type(type))
    array = pa.array(values)
    return pc.utf8_slice_codeunits(array, 0, -1) if array.type == pa.string() else array  # the seventh is 0


def _column(cursor: Any, number: int) -> Column:
    name, _, _, size, precision, scale, nullable = cursor.description[number]
    type = _type_name(cursor, number + 1).removesuffix(" identity").removesuffix("()")
    if type == "sql_variant":
        raise LakeloadError(f"column {name!r} is a sql_variant; CAST it to one type in a `query`")
    type = {"timestamp": "rowversion", "sysname": "nvarchar"}.get(type, type)
    return Column(name, column_type(type, size or None, precision, scale), nullable=nullable is not False)


def _type_name(cursor: Any, position: int) -> str:
    """pyodbc gives only Python's classes, which do not tell a datetimeoffset from a varbinary."""
    name, size = ctypes.create_string_buffer(512), ctypes.c_short()
    describe = _driver_manager().SQLColAttributeW
    status = describe(cursor.hstmt, position, _TYPE_NAME, name, len(name), ctypes.byref(size), None)
    if ctypes.c_short(status).value not in (0, 1):
        raise LakeloadError(f"the ODBC driver did not tell the type of column {position}")
    return name.raw[: size.value].decode("utf-16-le")


@cache
def _driver_manager() -> ctypes.CDLL:
    if sys.platform == "win32":
        return ctypes.WinDLL("odbc32")
    return ctypes.CDLL(odbc().__file__)  # its symbols include those of the unixODBC that it is linked with


def _same(raw: bytes | None) -> bytes | None:
    return raw
