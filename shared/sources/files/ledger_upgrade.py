"""Upgrades a ledger from format 1, where content could not be looked up. No table is altered."""

import heapq
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import batched
from typing import Any

from shared.common.errors import FileChanged, FileUnavailable
from shared.engine.units import RunContext
from shared.formats.reader import compression_of
from shared.sources.files.contents import FileBytes
from shared.sources.files.entries import UNREAD, Content, Entry, content_id, size_id, unread_id
from shared.sources.files.ledger import LEDGER_FORMAT, FileLedger
from shared.sources.files.unread_files import name_key

_RECENT = 50  # files that are still recognised if they grow and move
_UNPACKED_FILES, _UNPACKED_BYTES = 2000, 2**30  # of the latest compressed files, which are read again


def upgrade(ledger: FileLedger, run: RunContext) -> dict[str, Any]:
    """Give each entry's content its ids, and return the new header. It is safe to repeat, or to run twice."""
    recent: list[Entry] = []
    compressed: list[Entry] = []
    has_skips = False
    for page in batched((entry for entry in ledger.all_entries() if entry.content), 5000):
        # Loads begin only once there is a header, so without one this page is still of format 1.
        if header := ledger.header():
            return header
        run.check()
        entries = [
            replace(it, content=_reindexed(ledger.stream, it.content, it.etag, name_key(it))) for it in page
        ]
        ledger.reindex(entries, run.run_id)
        has_skips |= any(it.content and it.content.content_hash == UNREAD for it in entries)
        for entry in (it for it in entries if it.content and it.content.row_count):
            is_plain = compression_of(entry.path, ledger.discovery.source) == "none"
            (recent if is_plain else compressed).append(entry)
        recent, compressed = _latest(recent, _RECENT), _latest(compressed, _UNPACKED_FILES)
    ledger.reindex(_unpacked(ledger, compressed, run), run.run_id)
    ledger.reindex_displaced(partial(_reindexed, ledger.stream))
    sizes = [[it.content.content_size, it.content.content_id] for it in recent if it.content]
    header = {"format": LEDGER_FORMAT, "has_skips": has_skips, "recent": sizes}
    ledger.save_header(header, run.run_id)
    return header


def _latest(entries: list[Entry], count: int) -> list[Entry]:
    return heapq.nlargest(count, entries, key=lambda entry: entry.recorded_at or "")


def _reindexed(stream: str, content: Content | None, etag: str = "", key: int | None = None) -> Content:
    assert content is not None
    opening = key or size_id(stream, content.content_size)
    if content.content_hash == UNREAD:
        return replace(content, content_id=unread_id(stream, etag, content.content_size), opening_id=opening)
    return replace(content, content_id=content_id(stream, content.content_hash), opening_id=opening)


def _unpacked(ledger: FileLedger, entries: list[Entry], run: RunContext) -> list[Entry]:
    """The others are known by their stored bytes, so as copies, but not once they are unpacked."""
    discovery, room, found = ledger.discovery, _UNPACKED_BYTES, []
    files = {file.path: file for file in discovery.found([entry.path for entry in entries])}
    for entry in run.watching(entries):
        file, content = files.get(entry.path), entry.content
        if file and content and file.size == content.content_size <= room:
            room -= file.size
            with suppress(FileChanged, FileUnavailable):
                source = FileBytes(discovery.lake, file, options=discovery.source)
                if source.digest() == content.content_hash:
                    content = replace(content, content_id=content_id(ledger.stream, source.content()[0]))
                    found.append(replace(entry, content=content))
    return found
