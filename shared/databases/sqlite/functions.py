"""Single values as SQLite stores them, and the SQL functions that order those kept as text."""

import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

_COMPLEMENT = str.maketrans("0123456789", "9876543210")
_EXPONENT_BIAS = 5_000_000


def parameter(value: Any) -> Any:
    """Convert a value to the form in which SQLite stores it."""
    if isinstance(value, datetime):
        return (value.astimezone(UTC) if value.tzinfo else value).isoformat(" ")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(value) if isinstance(value, UUID) else value


def number_order(value: Any) -> str | None:
    """Give text that sorts as the number does, however many digits it has."""
    if value is None:
        return None
    number = Decimal(str(value))
    if not number:
        return "1"
    digits = "".join(map(str, number.as_tuple().digits)).rstrip("0")
    magnitude = f"{number.adjusted() + _EXPONENT_BIAS:07}{digits}"
    return f"2{magnitude}" if number > 0 else f"0{magnitude.translate(_COMPLEMENT)}~"


def instant_order(value: str | None) -> str | None:
    """Give text that sorts as the instant does, whatever its offset."""
    if value is None:
        return None
    moment = datetime.fromisoformat(value)
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC, microsecond=0).timestamp()
    fraction = re.search(r"\.(\d+)", value)
    return f"{int(seconds) + 10**12:013}{fraction[1].rstrip('0') if fraction else ''}"
