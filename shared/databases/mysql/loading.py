"""Rows into MySQL: LOAD DATA for many, INSERT for few."""

from collections.abc import Iterable
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
import pymysql

from shared.common.columns import Column, Kind
from shared.common.errors import RowsRefused
from shared.databases.decimals import decimal_texts
from shared.databases.mysql.errors import LOCAL_INFILE_IS_OFF
from shared.databases.tables import Table
from shared.databases.text_rows import pieces, tab_separated
lazy from shared.databases.mysql.session import MySqlSession

FEW_ROWS = 20
_INSERT_BYTES = 1 << 18  # of Arrow data, which grows as SQL text


def load_rows(session: MySqlSession, table: Table, batches: Iterable[pa.RecordBatch]) -> int:
    by_name, total = {column.name: column for column in table.columns}, 0
    for piece in chain.from_iterable(map(pieces, batches)):
        columns = [by_name[name] for name in piece.schema.names]
        piece = pa.record_batch(
            list(map(_prepared, piece.columns, columns, strict=True)), names=piece.schema.names
        )
        if piece.num_rows <= FEW_ROWS or not _load_data(session, table, columns, piece):
            for part in pieces(piece, _INSERT_BYTES):
                _insert(session, table, part)
        total += piece.num_rows
    return total


def _prepared(array: pa.Array, column: Column) -> pa.Array:
    if pa.types.is_floating(array.type):
        if not pc.all(pc.is_finite(array), min_count=0).as_py():
            raise RowsRefused(f"column {column.name!r}: MySQL cannot hold NaN or infinity")
        return array.cast(pa.float64())
    if pa.types.is_timestamp(array.type):
        return array.cast(pa.timestamp("us"))  # the session is in UTC
    if column.type.kind is Kind.DECIMAL and column.type.precision is None:
        return decimal_texts(array, column.type)
    return array


def _load_data(session: MySqlSession, table: Table, columns: list[Column], piece: pa.RecordBatch) -> bool:
    if not session.loads_local_data:
        return False
    quote, targets, conversions = session.database.quote, [], []
    for place, column in enumerate(columns):
        variable = f"@c{place}"
        if pa.types.is_binary(piece.column(place).type):
            value = f"UNHEX({variable})"
        elif (column.native or "").startswith("bit"):
            value = f"CAST({variable} AS UNSIGNED)"
        elif column.identity:  # unless it is in the SET clause, that clause has an id of 0 renumbered
            value = variable
        else:
            targets.append(quote(column.name))
            continue
        targets.append(variable)
        conversions.append(f"{quote(column.name)} = {value}")
    statement = (
        f"LOAD DATA LOCAL INFILE 'rows' INTO TABLE {quote(table.name)} CHARACTER SET utf8mb4 "
        f"({', '.join(targets)}){' SET ' if conversions else ''}{', '.join(conversions)}"
    )
    with session.database.translating():
        try:
            count = session.connection.load(statement, tab_separated(piece.columns))
        except pymysql.Error as error:
            if error.args[0] not in LOCAL_INFILE_IS_OFF:
                raise
            session.loads_local_data = False
            return False
    session.refuse_warnings()
    if count != piece.num_rows:
        raise RowsRefused(f"{table.name} took {count} of {piece.num_rows} rows")
    return True


def _insert(session: MySqlSession, table: Table, part: pa.RecordBatch) -> None:
    database, row = session.database, f"({','.join('?' * part.num_columns)})"
    head = f"INSERT INTO {database.quote(table.name)} ({database.quote_all(part.schema.names)}) VALUES "
    values = chain.from_iterable(zip(*(column.to_pylist() for column in part.columns), strict=True))
    session.execute(head + ",".join([row] * part.num_rows), list(values))
    session.refuse_warnings()
