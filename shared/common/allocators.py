"""Memory that one load frees must serve the next, though each runs on threads of its own."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def reuse_freed_memory(*, one_heap: bool) -> None:
    """Tune the allocators, so that memory which one thread frees serves the others.

    Call it before Arrow is imported. One heap is smallest, but several cores would queue for it.
    """
    if platform.libc_ver()[0] == "glibc" and platform.machine() == "x86_64":
        # Arrow's default, mimalloc, is left holding twice as much.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "jemalloc")
        mallopt = ctypes.CDLL(None).mallopt
        if one_heap:
            mallopt(_M_ARENA_MAX, 1)
        # Otherwise each block of a file is handed back to the kernel, and the next is faulted in afresh.
        mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        mallopt(_M_TRIM_THRESHOLD, 32 << 20)
