"""Results as JSON and as words, alike on the command line, over HTTP and on the page."""

import dataclasses
import json
from datetime import datetime, timedelta
from typing import Any

from shared.common.redaction import redact_value


def json_text(value: Any) -> str:
    """Serialise a result as JSON, without secrets.

    A duration becomes seconds, and a dataclass its `as_json()` or else its fields.
    """
    return json.dumps(_plain(value), indent=2)


def _plain(value: Any) -> Any:
    match value:
        case None | int() | float():
            return value
        case str():
            return redact_value(value)
        case dict():
            return {_plain(key): _plain(each) for key, each in value.items()}
        case list() | tuple():
            return list(map(_plain, value))
        case timedelta():
            return value.total_seconds()
    if hasattr(value, "as_json"):
        return _plain(value.as_json())
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return value.isoformat() if hasattr(value, "isoformat") else _plain(str(value))


def cell_text(value: object) -> str:
    """Format a value for a table that people read, with a dash for None."""
    if isinstance(value, datetime) and value.tzinfo:
        return value.strftime("%Y-%m-%d %H:%M:%S %Z")
    if isinstance(value, timedelta):
        return spoken(value)
    return "-" if value is None else str(value)


def spoken(duration: timedelta) -> str:
    """Format a duration in one rounded unit, such as `3 h` or `1.5 s`."""
    seconds = duration.total_seconds()
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f} s"


def counted(count: int, noun: str) -> str:
    """Put a number before its noun."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
