"""Times as text, from the bytes that the ODBC driver gives. Python's own classes lose the seventh digit."""

import struct
from datetime import datetime, timedelta

_EPOCH = datetime(1900, 1, 1)
_CLOCK = "%02d:%02d:%02d.%09d"
_STAMP = f"%04d-%02d-%02d {_CLOCK}"


def timestamp_text(raw: bytes | None) -> str | None:
    """Convert the driver's bytes of a timestamp to ISO text."""
    if raw is None:
        return None
    if len(raw) == 16:
        return (_STAMP % struct.unpack("<6HI", raw))[:-2]
    if len(raw) == 8:
        days, ticks = struct.unpack("<iI", raw)
        since = timedelta(days, milliseconds=round(ticks * 10 / 3))
    else:
        days, minutes = struct.unpack("<2H", raw)
        since = timedelta(days, minutes=minutes)
    return (_EPOCH + since).isoformat(" ", "microseconds") + "0"


def time_text(raw: bytes | None) -> str | None:
    """Convert the driver's bytes of a time to ISO text."""
    return None if raw is None else (_CLOCK % struct.unpack("<3H2xI", raw))[:-2]


def offset_text(raw: bytes | None) -> str | None:
    """Convert the driver's bytes of a datetimeoffset to ISO text."""
    if raw is None:
        return None
    hours, minutes = struct.unpack("<2h", raw[16:])
    sign = "-" if hours < 0 or minutes < 0 else "+"
    return f"{timestamp_text(raw[:16])}{sign}{abs(hours):02}:{abs(minutes):02}"
