"""Recognises a loaded file that has moved, and perhaps grown, where the lake keeps no lineage."""

import io
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import xxhash

from shared.errors import FileUnavailable
from shared.loads.files.contents import FileBytes

_CHUNK = 2**22
MOST_ALIKE = 50  # of the files with one opening, only the latest are compared


class Loaded(NamedTuple):
    path: str
    etag: str  # empty if the file has changed since
    size: int
    digest: str


def moved_from(source: FileBytes, loaded: Iterable[Loaded]) -> Iterator[Loaded]:
    """Those whose bytes it begins with, and which are no longer at their own path."""
    others = [each for each in loaded if each.size <= source.file.size and each.path != source.file.path]
    digests = _digests(source, {each.size for each in others}) if others else {}
    for each in others:
        if digests[each.size] != each.digest:
            continue
        there = source.lake.stat(each.path)
        if there is None or not _still_has(FileBytes(source.lake, there), each):
            yield each


def _digests(source: FileBytes, sizes: set[int]) -> dict[int, str]:
    """Of its first bytes, in one pass."""
    digests, running, position = {}, xxhash.xxh3_128(), 0
    with io.BytesIO(source.data) if source.data else source.lake.open(source.file) as stream:
        for size in sorted(sizes):
            while position < size and (data := stream.read(min(size - position, _CHUNK))):
                running.update(data)
                position += len(data)
            digests[size] = running.hexdigest()
    return digests


def _still_has(present: FileBytes, loaded: Loaded) -> bool:
    try:
        # The size too, since a version without rows is noted under the record of the one before it.
        is_same = (present.file.etag, present.file.size) == (loaded.etag, loaded.size)
        return is_same or present.prefix(loaded.size)[0] == loaded.digest
    except FileUnavailable:
        return False
