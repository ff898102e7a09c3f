"""Puts what pydantic found into the words of someone who edits pipelines.yaml."""

import re
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from shared.config.document import Document, Fault, KeyPath
from shared.config.expected_types import ExpectedTypes
from shared.config.suggestions import nearest, suggest

_EXPECTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "decimal": "a number",
    "bool": "true or false",
    "datetime": "a date or a time, such as 2024-01-31 or 2024-01-31T06:00:00Z",
    "date": "a date, such as 2024-01-31",
    "time": "a time of day, such as 06:30",
    "timezone": "a time with its offset, such as 2024-01-31T06:00:00Z",
    "tuple": "a list, such as [a, b]",
    "list": "a list, such as [a, b]",
    "dict": "keys and values, indented below it or as {key: value}",
    "model": "keys and values, indented below it or as {key: value}",
}
# The text is not shown, since it may be what followed a comma in a password.
_STRAY_TEXT = "holds an unknown key with no value; remove it, or quote a value that has a comma or a {"


def is_name(key: str | int) -> bool:
    """Tell whether a key is safe to show. An unquoted comma makes a key of part of a connection string."""
    return not re.search(r"[=;@\n]", str(key))


def explain(error: ValidationError, document: Document, root: ExpectedTypes) -> list[Fault]:
    """Turn pydantic's errors into one fault for each key, with a fix."""
    faults: dict[KeyPath, Fault] = {}
    misspelt: set[KeyPath] = set()
    for detail in error.errors(include_url=False):
        at, parent = _locate(detail, document, root)
        if detail["type"] == "extra_forbidden":
            if meant := nearest(str(at[-1]), parent.fields):
                misspelt.add((*at[:-1], meant))
            elif detail["input"] is None:
                faults[at] = Fault(at[:-1], _STRAY_TEXT, document.lines.get(at))
        # Each member of a plain union reports on the same value, and one report is enough.
        faults.setdefault(at, Fault(at, _problem(detail, at, parent, written=at in document.lines)))
    return [fault for at, fault in faults.items() if at in document.lines or at not in misspelt]


def _locate(
    detail: ErrorDetails, document: Document, expected: ExpectedTypes
) -> tuple[KeyPath, ExpectedTypes]:
    """The key's path, without pydantic's labels for a union's members, and the types of its parent."""
    at: KeyPath = ()
    parent = expected
    for position, step in enumerate(detail["loc"], 1):
        names_a_key = position == len(detail["loc"]) and detail["type"] in ("missing", "extra_forbidden")
        if not names_a_key and (member := expected.member(step)):
            expected = member
        elif names_a_key or (*at, step) in document.lines:
            at, parent, expected = (*at, step), expected, expected.inside(step)
    return at, parent


def _problem(detail: ErrorDetails, at: KeyPath, parent: ExpectedTypes, written: bool) -> str:
    kind, given, context = detail["type"], detail["input"], detail.get("ctx", {})
    if kind == "missing":
        return "needs a value" if written else "is required; add it"
    if kind == "extra_forbidden":
        return f"unknown key; {suggest(str(at[-1]), parent.fields)}"
    if kind in ("value_error", "assertion_error"):
        return str(context["error"])
    if kind == "literal_error":
        return _not_a_choice(given, context["expected"])
    if kind == "union_tag_invalid":
        return _not_a_choice(context["tag"], context["expected_tags"])
    if kind == "union_tag_not_found":
        keys = sorted(parent.inside(at[-1]).fields)
        return f"its keys do not say which kind it is; choose from {', '.join(keys)}"
    if kind == "string_type" and isinstance(given, dict):
        return 'expected text; put quotes round a value that starts with {, such as "{path}"'
    if kind in ("too_short", "string_too_short") and context["min_length"] == 1:
        return "needs a value"
    family, _, failure = kind.partition("_")
    if family in _EXPECTED and re.search("type|parsing|from|aware", failure):
        return f"expected {_EXPECTED[family]}"
    return re.sub(r"^\w+ should", "must", detail["msg"]).replace(" after validation", "")


def _not_a_choice(given: Any, expected: str) -> str:
    match = nearest(given, re.findall(r"'([^']*)'", expected)) if isinstance(given, str) else None
    return f"must be {expected}" + (f"; did you mean {match!r}?" if match else "")
