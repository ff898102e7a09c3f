"""Binds Python values so that each arrives whole, under a type that lets the server reuse plans."""

import re
from collections.abc import Sequence
from datetime import datetime, time
from typing import Any

from shared.common.errors import LakeloadError
from shared.databases.mssql.types import MAX_BYTES
from shared.databases.placeholders import scanner

# ODBC's SQL types.
NVARCHAR, VARBINARY, UDT, TIME, TIMESTAMP, OFFSET = -9, -3, -151, -154, 93, -155
BIT, BIGINT, DECIMAL, DOUBLE = -7, -5, 3, 8
type InputSize = tuple[int, int, int]  # type, size (0 is max) and scale

SAME_VALUE = "/* the same value */"  # stands for the parameter of the mark before it
QUOTED = ("'[^']*'", '"[^"]*"', r"\[(?:[^\]]|\]\])*\]", r"--[^\n]*")
_TOKENS = scanner(*QUOTED)


def run(cursor: Any, sql: str, parameters: Sequence[Any]) -> None:
    """Run a statement, with an exact type for each parameter."""
    if parameters:
        sql, parameters = _marked(sql, parameters)
    bound = list(map(_bound, parameters))
    cursor.setinputsizes([size for _, size in bound])
    cursor.execute(sql, [value for value, _ in bound])


def _marked(sql: str, parameters: Sequence[Any]) -> tuple[str, list[Any]]:
    """The statement with a mark for each value that is sent, and those values."""
    place, values = -1, []

    def swap(token: re.Match[str]) -> str:
        nonlocal place
        place += token[0] == "?"
        if token[0] not in ("?", SAME_VALUE) or not 0 <= place < len(parameters):
            return token[0]
        if parameters[place] is None:
            return " NULL "  # pyodbc would guess varchar, which does not convert to binary
        values.append(parameters[place])
        return "?"

    marked = _TOKENS.sub(swap, sql)
    if place + 1 != len(parameters):
        raise LakeloadError(f"the statement has {place + 1} ? marks, but {len(parameters)} values for them")
    return marked, values


def _bound(value: Any) -> tuple[Any, InputSize | None]:
    # pyodbc drops an offset and a time's fraction, which the driver and the server keep from text.
    if isinstance(value, datetime):
        return value.isoformat(" "), (OFFSET, 34, 7) if value.tzinfo else (TIMESTAMP, 27, 7)
    if isinstance(value, time):
        value = value.isoformat()
    # Left to pyodbc, each length is a type with a plan of its own, and long text is ntext, which has no `=`.
    if isinstance(value, str):
        return value, (NVARCHAR, MAX_BYTES // 2 if len(value.encode("utf-16-le")) <= MAX_BYTES else 0, 0)
    if isinstance(value, bytes):
        return value, (VARBINARY, MAX_BYTES if len(value) <= MAX_BYTES else 0, 0)
    return value, None
