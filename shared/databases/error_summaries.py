"""Sums up a driver's error without its text, in which a server may quote any row."""

import re

from shared.common.errors import LakeloadError

_SQLSTATE = re.compile(r"[0-9A-Z]{5}")
# By SQLSTATE or its class, by MySQL's number, or by SQLite's name.
_MEANINGS = {
    "the database cannot be reached": ("08", "57P", "HYT", 2002, 2003, 2006, 2013, "SQLITE_CANTOPEN"),
    "the database refused the login": ("28", 1044, 1045),
    "a permission is missing": ("42501", 1142, 1143),
    "a table or column is missing": ("42P01", "42703", "42S02", "42S22", 1054, 1146),
}


def summarize_driver_error(condition: type[LakeloadError], error: Exception) -> str:
    """Give what the error means, with its class and its code."""
    code = _code(error)
    keys = {code, code[:2], code[:3]} if isinstance(code, str) else {code}
    fallback = "the database reported an error" if condition is LakeloadError else condition.meaning
    meaning = next((words for words, codes in _MEANINGS.items() if keys.intersection(codes)), fallback)
    return f"{meaning} ({type(error).__name__}{f' {code}' if code else ''})"


def _code(error: Exception) -> str | int | None:
    first = error.args[0] if len(error.args) == 2 else None
    is_code = isinstance(first, int) or (isinstance(first, str) and _SQLSTATE.fullmatch(first))
    named = getattr(error, "sqlstate", None) or getattr(error, "sqlite_errorname", None)
    return first if is_code and first else named
