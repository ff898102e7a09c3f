"""Memory that one load frees must serve the next, though each runs on threads of its own."""

import ctypes
import os
import platform

_M_ARENA_MAX = -8


def share_memory_between_threads() -> None:
    """For a process that runs many loads on a small instance. Call it before Arrow is imported."""
    if platform.libc_ver()[0] == "glibc" and platform.machine() == "x86_64":
        # Arrow's default, mimalloc, is left holding twice as much.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "jemalloc")
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
