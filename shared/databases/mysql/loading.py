"""Rows into MySQL, by multi-row INSERT statements whose text Arrow builds a column at a time."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import Column, Kind
from shared.common.errors import DuplicateKey, RowsRefused
from shared.common.redaction import redact
from shared.databases.base import Session
from shared.databases.decimals import decimal_texts
from shared.databases.mysql.errors import condition_of
from shared.databases.tables import Table
from shared.databases.text_rows import contents, hexadecimal, pieces

_STATEMENT_BYTES = 1 << 18  # under any server's max_allowed_packet


def load_rows(session: Session, table: Table, batches: Iterable[pa.RecordBatch]) -> int:
    """Insert the batches, and return the number of rows."""
    database, by_name, total = session.database, {column.name: column for column in table.columns}, 0
    # The driver knows whether a user's SQL has set NO_BACKSLASH_ESCAPES.
    escapes = {"\\": session.connection.escape("\\")[1:-1], "'": "''"}
    for piece in chain.from_iterable(map(pieces, batches)):
        names = piece.schema.names
        head = f"INSERT INTO {database.quote(table.name)} ({database.quote_all(names)}) VALUES "
        values = (_literals(_prepared(piece[name], by_name[name]), escapes) for name in names)
        rows = pc.binary_join_element_wise(",(", pc.binary_join_element_wise(*values, ","), ")", "")
        for part in _statement_sized(rows):
            _insert(session, head + str(contents(part)[1:], "utf-8"))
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


def _literals(array: pa.Array, escapes: dict[str, str]) -> pa.Array:
    if pa.types.is_binary(array.type):
        text = pc.binary_join_element_wise("X'", hexadecimal(array), "'", "")
    elif pa.types.is_integer(array.type) or pa.types.is_boolean(array.type):
        text = array.cast(pa.string())  # without quotes, or a BIT column would take the digits as bytes
    else:  # a decimal too, since the server would read a bare 1E-7 as a float
        text = array.cast(pa.string())
        present = bytes(contents(text))
        for character, escape in escapes.items():
            if character.encode() in present:
                text = pc.replace_substring(text, character, escape)
        text = pc.binary_join_element_wise("'", text, "'", "")
    return text.fill_null("NULL")


def _statement_sized(rows: pa.Array) -> Iterator[pa.Array]:
    """Slice the rows by the length of their text. A row that is too long to share a statement is alone."""
    ends, start = pc.cumulative_sum(pc.binary_length(rows)), 0
    while start < len(rows):
        limit = _STATEMENT_BYTES + (ends[start - 1].as_py() if start else 0)
        end = bisect_right(ends, limit, start + 1, key=lambda end: end.as_py())
        yield rows[start:end]
        start = end


def _insert(session: Session, statement: str) -> None:
    if (size := len(statement.encode())) > 2 * _STATEMENT_BYTES:
        # The server would drop the connection, which looks like a passing fault.
        [(limit,)] = session.query("SELECT @@max_allowed_packet")
        if size + 1 >= limit:
            raise RowsRefused(
                f"a row takes {size:,} bytes as SQL, and the server's max_allowed_packet is {limit:,}; "
                "raise that setting"
            )
    with session.cursor(statement) as cursor:
        warned = cursor.warning_count
    if warned:  # even a strict server only warns when it rounds a decimal
        warnings = session.query("SHOW WARNINGS LIMIT 1") or [("", 0, "the server changed or skipped a row")]
        _, code, message = warnings[0]
        raise (DuplicateKey if condition_of(code, message) is DuplicateKey else RowsRefused)(redact(message))
