"""Reads ahead by one item, so that parsing and the database work at the same time."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing


def prefetched[T](items: Generator[T]) -> Generator[T]:
    """Yield the items while a thread fetches the next one. No item may be None."""
    with closing(items), ThreadPoolExecutor(1, "lakeload-prefetch") as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
