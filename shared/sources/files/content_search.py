"""Finds the loaded content that files have, or begin with, in a few look-ups for a whole unit."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from shared.sources.files.contents import FileBytes
from shared.sources.files.entries import Change, Original, content_id, size_id, unread_id
from shared.sources.files.ledger import FileLedger
from shared.sources.files.path_values import PathValues


class Match(NamedTuple):
    """Holds the loads of the longest content that a file begins with, latest first."""

    originals: list[Original]
    is_whole: bool  # the file has nothing more

    @property
    def rows_ids(self) -> frozenset[int | None]:
        """Identify the loads."""
        return frozenset(each.content.rows_id for each in self.originals)


class ContentSearch:
    """Looks these files up in the ledger. A large one is read for that only if it has a loaded one's size.

    `open` then hashes what the search needs, so a second search, after the load, needs no second read.
    """

    def __init__(
        self,
        ledger: FileLedger,
        header: dict[str, Any],
        decided: Sequence[tuple[Change, FileBytes]],
        ignored: Collection[str] = (),
    ) -> None:
        self._stream, self._header, self._ignored = ledger.stream, header, ignored
        self._path_values = PathValues(ledger.discovery)
        # Loaded last in format 1, which kept no openings: a log among them may have grown and moved since.
        self._recent: dict[int, int] = {id: size for size, id in header.get("recent", [])}
        sizes = ledger.sizes({key for _, source in decided for key in self._keys(source)})
        self._ids = {change.file.path: self._candidates(change, source, sizes) for change, source in decided}
        self._originals = ledger.originals({id for ids in self._ids.values() for id, _ in ids})
        self._coming: dict[int, dict[int, list[Change]]] = defaultdict(lambda: defaultdict(list))

    def _keys(self, source: FileBytes) -> list[int]:
        is_unknown = source.data is None and "recent" in self._header
        return source.openings + [size_id(self._stream, source.file.size)] * is_unknown

    def _candidates(
        self, change: Change, source: FileBytes, sizes: dict[int, set[int]]
    ) -> list[tuple[int, bool]]:
        """Each id that its content may be recorded under, longest first, and whether that is all of it."""
        file, stream = source.file, self._stream
        alike = {size for key in self._keys(source) for size in sizes.get(key, ())}
        source.watched_sizes |= alike | {*self._recent.values()}
        ids = [unread_id(stream, file.etag, file.size)] * self._header["has_skips"]
        if not source.is_hashed and file.size not in alike:
            return [(id, True) for id in ids]
        digest, size = source.content()
        ids.append(content_id(stream, digest))
        if source.is_compressed and "recent" in self._header:
            ids.append(content_id(stream, source.digest()))
        own = change.before.content if change.has_grown and change.before else None
        least = own.content_size if own else 0
        prefixes = source.prefixes([each for each in source.watched_sizes if least < each < size])
        starts = ((content_id(stream, prefixes[each]), each) for each in sorted(prefixes, reverse=True))
        return [(id, True) for id in ids] + [
            (id, False) for id, each in starts if each in alike or id in self._recent
        ]

    def match(self, change: Change, source: FileBytes) -> Match | None:
        """Find the loads, from other paths or of earlier versions, that would give the same rows."""
        path, own = change.file.path, change.before.content if change.before else None
        for id, is_whole in self._ids[path]:
            originals = [
                each
                for each in self._originals.get(id, ())
                if not (each.entry and (each.path == path or each.path in self._ignored))
                and not (own and own.rows_id and own.rows_id == each.content.rows_id)
                and (is_whole or not each.has_grown)
                and not self._path_values.differ(each.path, path)
            ]
            if originals:
                return Match(originals, is_whole)
        return None

    def expect(self, change: Change) -> None:
        """Note a load that is not yet in the ledger."""
        if (content := change.after.content) and content.opening_id:
            self._coming[content.opening_id][content.content_id].append(change)

    def awaited(self, source: FileBytes, *, grown: bool) -> int | None:
        """Find the id of an expected load that has this file's content or, if `grown`, the start of it."""
        if not source.is_hashed:
            return None
        alike = [self._coming[key] for key in source.openings if key in self._coming]
        digests = [source.content()[0]] if alike else []
        if grown and alike:
            digests += source.prefixes({loads[0].file.size for it in alike for loads in it.values()}).values()
        for id in (content_id(self._stream, digest) for digest in digests):
            loads = (load for it in alike for load in it.get(id, ()))
            if any(not self._path_values.differ(load.file.path, source.file.path) for load in loads):
                return id
        return None
