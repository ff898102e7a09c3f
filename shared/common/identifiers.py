"""Hashes and ids that are stored. Changing one is a change of the stored format."""

import random
import threading
import time
from datetime import UTC, datetime

import xxhash

_lock = threading.Lock()
_last_id = 0


def _joined(parts: tuple[object, ...]) -> bytes:
    return "\0".join(map(str, parts)).encode("utf-8", "surrogateescape")


def text_hash(*parts: object) -> str:
    """Hash the parts to 32 hexadecimal digits, which every collation compares alike."""
    return xxhash.xxh3_128_hexdigest(_joined(parts))


def number_hash(*parts: object) -> int:
    """Hash the parts to a number that fits a signed 64-bit column."""
    return xxhash.xxh3_64_intdigest(_joined(parts)) >> 1


def new_id() -> int:
    """Make an id that rises with time, to keep indexes compact.

    A primary key catches the rare clash between processes.
    """
    global _last_id
    with _lock:
        _last_id = max(_last_id + 1, time.time_ns() + random.randrange(1_000_000))
        return _last_id


def timestamp(instant: datetime | None = None) -> str:
    """Format an instant, by default now, as text that sorts by time on every database."""
    return (instant or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="microseconds")
