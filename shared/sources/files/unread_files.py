"""Knows a file that `start_from` skipped once it is compressed or copied, by its name and its size."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from shared.common.identifiers import number_hash
from shared.sources.files.change_detector import ChangeDetector
from shared.sources.files.contents import FileBytes
from shared.sources.files.duplicates import duplicate, is_asked_for
from shared.sources.files.entries import (
    GIVEN_UP,
    UNREAD,
    Action,
    Change,
    Entry,
    Original,
    Status,
    amended,
    note,
    unread_id,
)
from shared.sources.files.ledger import FileLedger
from shared.sources.files.path_values import PathValues, is_next_delivery, unpacked_path
from shared.storage.base import same_object

_WORD_END = re.compile(r"(?<=[^\W_])[\W_]|\Z")
_NAMES = 4  # a file's own, and those without its last words, as in a_done or a_2026-01-31
_SUFFIXES = ("", ".gz", ".zst", ".zip")
_LOOKED_FOR = 20  # skipped files with one name and size


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(unpacked_path(path)))[0]


def name_key(entry: Entry) -> int | None:
    """Give the id by which a ledger's `originals` finds a file that was never read; None for any other."""
    if entry.content is None or entry.content.content_hash != UNREAD:
        return None
    return number_hash("name", _stem(entry.path), entry.content.content_size)


def _spellings(path: str) -> list[str]:
    return [each for suffix in _SUFFIXES if (each := unpacked_path(path) + suffix) != path]


def _is_new(change: Change) -> bool:
    before = change.before
    return change.action is Action.LOADED and not (before and before.content) and not is_asked_for(before)


class UnreadFiles:
    """Reviews the loads of new paths against the files whose rows came from whatever ran before."""

    def __init__(
        self, detector: ChangeDetector, ledger: FileLedger, decided: Sequence[tuple[Change, FileBytes]]
    ) -> None:
        self._detector, self._ledger, self._lake = detector, ledger, ledger.discovery.lake
        self._start, self._path_values = ledger.discovery.start_from, PathValues(ledger.discovery)
        sources = [source for change, source in decided if _is_new(change)]
        self._beside = ledger.entries([path for each in sources for path in _spellings(each.file.path)])
        self._named: dict[int, list[Original]] = {}
        self._look_up({key for source in sources for key in self._keys(source)})

    def _keys(self, source: FileBytes) -> list[int]:
        stem, sizes = _stem(source.file.path), {source.file.size}
        if source.is_hashed:
            sizes.add(source.content()[1])
        names = [stem[: end.start()] for end in _WORD_END.finditer(stem)][-_NAMES:]
        return [number_hash("name", name, size) for name in reversed(names) for size in sizes]

    def _look_up(self, keys: set[int]) -> None:
        unknown = keys - self._named.keys()
        self._named |= {key: [] for key in unknown} | self._ledger.originals(unknown)

    def review(self, change: Change, source: FileBytes) -> Change:
        """Give the change as it stands, or a skip or a hold in its place."""
        if not _is_new(change):
            return change
        path = change.file.path
        beside = [self._beside[each] for each in _spellings(path) if each in self._beside]
        if source.is_compressed and (self._is_old(change) or any(map(name_key, beside))):
            source.content()  # a large file is unpacked for its size only if there is a sign
        self._look_up(set(keys := self._keys(source)))
        alike = [each.entry for key in keys for each in self._named[key] if each.entry]
        candidates = [
            each
            for each in dict.fromkeys([*filter(name_key, beside), *alike])
            if not (is_asked_for(each) or is_next_delivery(each.path, path))
            and not self._path_values.differ(each.path, path)
        ]
        for entry in candidates[:_LOOKED_FOR]:
            if found := self._verdict(change, source, entry, has_its_size=entry in alike):
                if found.action is Status.HELD and any(each.is_given_up for each in beside):
                    return note(change.file, change.before, Status.SKIPPED, GIVEN_UP)
                return found
        return change

    def _is_old(self, change: Change) -> bool:
        return self._start is not None and change.file.modified < self._start

    def _verdict(self, change: Change, source: FileBytes, old: Entry, *, has_its_size: bool) -> Change | None:
        """Gives None if the file is shown to be another."""
        detector, file, before, key = self._detector, change.file, change.before, name_key(old)
        assert old.content is not None and key is not None
        choice, skipped = detector.source.duplicates, f"{old.path}, which start_from skipped"
        there = self._lake.stat(old.path)
        if there and old.status is Status.SKIPPED and same_object(there.etag, old.etag):
            if FileBytes(self._lake, there, options=detector.source).content() != source.content():
                return None
            what = f"it has the same content as {skipped}"
            return change if choice == "load" else duplicate(detector, file, before, what, key)
        was_compared = before is not None and (before.copy_of, before.etag) == (key, file.etag)
        is_alike = has_its_size and _stem(old.path) == _stem(file.path)
        if was_compared or (is_alike and self._is_old(change)) or (has_its_size and choice == "skip"):
            identity = unread_id(detector.stream, file.etag, file.size)
            content = replace(old.content, content_size=file.size, content_id=identity)
            return amended(note(file, before, Status.SKIPPED, f"moved from {old.path}"), content=content)
        name = detector.pipeline
        reason = (
            f"it has the name{' and the size' * has_its_size} of {skipped}, and which is no longer there to "
            f"compare. If it is that file, run `lakeload skip {name} PATH`"
            f"{', or set `duplicates: skip` in the source for every such file' * has_its_size}; if it is new "
            f"data, run `lakeload backfill {name} --path PATH`"
        )
        return amended(detector.hold(file, before, reason), copy_of=0)
