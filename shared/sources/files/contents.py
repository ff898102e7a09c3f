"""One version of a file: its stored bytes, and its content, which is those bytes after decompression."""

import io
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import BinaryIO, cast

import xxhash

from shared.common.errors import BadData, FileChanged, FileUnavailable
from shared.config.reading import ReadOptions
from shared.formats.reader import ContentObserver, compression_of, read_content
from shared.sources.files.prefix_hashes import CHUNK, HashingStream, PrefixHasher, opening_ids
from shared.storage.base import Lake, LakeFile

SMALL_FILE = 8 * 2**20  # bytes; a larger file streams
_HEAD = 2**16


class _HashingArchive(HashingStream, ContentObserver):
    """Also hashes what a reader unpacks from it."""

    def __init__(self, stream: BinaryIO, stored: PrefixHasher, content: PrefixHasher) -> None:
        super().__init__(stream, stored)
        self._content, self.is_unpacked = content, False

    @contextmanager
    def observe(self, part: BinaryIO) -> Iterator[BinaryIO]:
        self.is_unpacked, hashing = False, HashingStream(part, self._content)
        yield cast(BinaryIO, hashing)
        hashing.drain()
        self.is_unpacked = True


class FileBytes:
    """Reads and hashes one version of a file. Without `options`, its content is its stored bytes."""

    def __init__(
        self, lake: Lake, file: LakeFile, data: bytes | None = None, options: ReadOptions | None = None
    ) -> None:
        self.lake, self.file, self.data, self._options = lake, file, data, options
        self.is_compressed = bool(options and file.size and compression_of(file.path, options) != "none")
        self.known_digest = None if data is None else xxhash.xxh3_128_hexdigest(data)
        self._content: tuple[str, int] | None = None  # its digest and size
        if self.known_digest and not self.is_compressed:
            self._content = self.known_digest, file.size
        self._prefixes: dict[int, str] = {}
        self.watched_sizes: set[int] = set()  # `open` hashes the content's prefixes of these sizes

    def _open(self) -> BinaryIO:
        return self.lake.open(self.file) if self.data is None else io.BytesIO(self.data)

    def _chunks(self, size: int = CHUNK, *, stored: bool = False) -> Generator[bytes]:
        """A damaged archive's content ends at the damage, which its load then reports."""
        with self._open() as stream, suppress(BadData):
            if self.is_compressed and self._options and not stored:
                yield from read_content(stream, self.file.path, self._options, size)
            else:
                yield from iter(lambda: stream.read(size), b"")

    @cached_property
    def openings(self) -> list[int]:
        """Hash the content's first lines, shortest first. Raises if the file cannot be read."""
        head = b""
        with closing(self._chunks(_HEAD)) as chunks:
            while len(head) < _HEAD and (chunk := next(chunks, b"")):
                head += chunk
        return opening_ids(head[:_HEAD])

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Open the stored bytes. Once a block has run to its end, the digests are known."""
        with self._open() as stream:
            if self.known_digest:
                yield stream
                return
            content = PrefixHasher(self.watched_sizes)
            stored = PrefixHasher() if self.is_compressed else content
            archive = _HashingArchive(stream, stored, content) if self.is_compressed else None
            hashing = archive or HashingStream(stream, stored)
            yield cast(BinaryIO, hashing)
            hashing.drain()
            self.known_digest = stored.digest()
            if archive is None or archive.is_unpacked:
                self._learn(content)

    def _learn(self, content: PrefixHasher) -> None:
        self._content = content.digest(), content.size
        self._prefixes |= content.prefixes
        if not self.is_compressed:
            self.known_digest = content.digest()

    @property
    def is_hashed(self) -> bool:
        """Tell whether its content's digest can be had without downloading it."""
        return self.data is not None or self._content is not None

    def content(self) -> tuple[str, int]:
        """Give the digest and the size of the content."""
        if self._content is None:
            hasher = PrefixHasher(self.watched_sizes)
            for chunk in self._chunks():
                hasher.update(chunk)
            self._learn(hasher)
        assert self._content is not None
        return self._content

    def digest(self) -> str:
        """Give the digest of the stored bytes."""
        if self.known_digest is None:
            self.known_digest = (
                self.stored_prefix(self.file.size) if self.is_compressed else self.content()[0]
            )
        assert self.known_digest is not None
        return self.known_digest

    def stored_prefix(self, size: int) -> str | None:
        """Give the digest of the first `size` stored bytes, if there are so many."""
        return self._read_prefixes({size}, stored=True).get(size)

    def prefixes(self, sizes: Collection[int]) -> dict[int, str]:
        """Give the digests of the content's first bytes, for each of these sizes that it reaches."""
        if self._content or not self.is_compressed:
            most = self._content[1] if self._content else self.file.size
            sizes = [size for size in sizes if size <= most]
        if unknown := set(sizes) - self._prefixes.keys():
            self._prefixes |= self._read_prefixes(unknown)
        return {size: self._prefixes[size] for size in sizes if size in self._prefixes}

    def _read_prefixes(self, sizes: set[int], *, stored: bool = False) -> dict[int, str]:
        hasher = PrefixHasher(sizes)
        hasher.update(b"")
        with closing(self._chunks(min(max(sizes), CHUNK), stored=stored)) as chunks:
            while len(hasher.prefixes) < len(sizes) and (chunk := next(chunks, b"")):
                hasher.update(chunk)
        return hasher.prefixes

    def ends_line_at(self, size: int) -> bool:
        """Tell whether a line of the content ends after so many bytes."""
        start, around = max(size - 1, 0), b""
        if self.is_compressed:
            with closing(self._chunks()) as chunks:
                while len(around) < 2 and (chunk := next(chunks, b"")):
                    around += chunk[start : start + 2 - len(around)]
                    start = max(start - len(chunk), 0)
        else:
            with self._open() as stream:
                stream.seek(start)
                around = stream.read(2)
        return b"\n" in around or b"\r" in around


def fetch(
    lake: Lake, files: Sequence[LakeFile], options: ReadOptions | None = None
) -> Iterator[FileBytes | FileChanged | FileUnavailable]:
    """Give each file in turn: the small ones downloaded side by side, the large ones ready to stream."""
    downloads = iter(lake.read_many([file for file in files if file.size <= SMALL_FILE]))
    for file in files:
        data = next(downloads) if file.size <= SMALL_FILE else None
        if isinstance(data, Exception):
            yield data
            continue
        content = FileBytes(lake, file, data, options)
        try:
            content.openings  # noqa: B018 - finds out now whether a large file can be read
        except (FileChanged, FileUnavailable) as error:
            yield error
        else:
            yield content
