"""A container of Blob Storage or ADLS Gen2 as a lake.

obstore lists and reads at a tenth of the SDK's cost. A name that it cannot represent, and a request that it
fails, go to the SDK, which either succeeds or names the cause.
"""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache, partial
from typing import Any, BinaryIO, override

from obstore.exceptions import BaseError
from obstore.store import AzureStore
lazy from obstore import GetOptions, ObjectMeta

from shared.common.credentials import azure_credential
from shared.common.errors import ConfigError, FileChanged, FileUnavailable, LakeloadError
from shared.storage.accounts import CONNECT_SECONDS, READ_SECONDS, RETRIES, StorageAccount
from shared.storage.base import Lake, LakeFile
from shared.storage.streams import VersionStream
lazy from shared.storage.blob_sdk import SdkContainer

REQUESTS_AT_ONCE = 32
BLOCK = 4 * 1024 * 1024  # the most bytes of a stream that are fetched in one piece
_CHUNK = 1024 * 1024
_GROWTH = 8  # a request asks for so many times what was just read in a row

_OBSTORE_ERRORS = (BaseError, OSError, ValueError)
_BEYOND_OBSTORE = re.compile(r"\A/|//|/\Z|[\x00-\x1f\x7f]")
# An HTTP client resolves these before it sends the URL, which could then name another container.
_DOT_NAME = re.compile(r"(?:\A|[/\\])\.\.?(?:[/\\]|\Z)")
# Spark leaves these empty files in every folder that it writes: too many to look up one by one.
_SPARK_FLAG = re.compile(r"(?:\A|/)(?:_SUCCESS|_started_\d+)\Z")
# XML cannot hold U+FFFE or U+FFFF, so a name with either is listed percent-encoded.
_ENCODED_MARK = "%EF%BF%B"


class _NamesAltered(ValueError):
    """obstore's listing drops a slash at either end of a name, and leaves an encoded name encoded."""


class BlobLake(Lake):
    """Lists and reads the blobs of a container, through obstore or, where that fails, the SDK."""

    def __init__(self, account: StorageAccount, container: str) -> None:
        if not re.fullmatch(r"[\w$][\w -]*", container):
            raise ConfigError(f"{container!r} is not a container's name; folders belong in `files`")
        self.account = account
        self.container = container
        self.identity = f"{account.name}/{container}"
        # One line for all loads: the first can then parse while the next downloads.
        self._requests = ThreadPoolExecutor(REQUESTS_AT_ONCE, "lakeload-request")
        self._is_real = lru_cache(maxsize=50_000)(self._exists_as_listed)

    @override
    def files(self, prefix: str = "") -> Iterator[LakeFile]:
        listed: set[str] = set()
        if not _BEYOND_OBSTORE.search(folder := prefix.rpartition("/")[0]) and not prefix.startswith("/"):
            with suppress(*_OBSTORE_ERRORS, LakeloadError):  # such as a look-up that one file's ACL forbids
                for file in self._list(folder, prefix):
                    if file.path not in listed:  # `a.csv/` comes after `a.csv`, under the same name
                        listed.add(file.path)
                        yield file
                return
        yield from (file for file in self._sdk.files(prefix) if file.path not in listed)

    @override
    def folders(self, parent: str = "") -> list[str]:
        folder = parent.rstrip("/")
        start = f"{folder}/" if folder else ""
        names = None
        if not _BEYOND_OBSTORE.search(folder):
            with suppress(*_OBSTORE_ERRORS):
                found = self._store.list_with_delimiter(folder or None)["common_prefixes"]
                names = [path[len(start) :] for path in found]
        return sorted(filter(None, self._sdk.folders(start) if names is None else names))

    @override
    def stat(self, path: str) -> LakeFile | None:
        if not path or len(path) > 1024 or path.endswith("/") or "\0" in path or _DOT_NAME.search(path):
            return None
        if not _BEYOND_OBSTORE.search(path):
            with suppress(*_OBSTORE_ERRORS):
                try:
                    found = self._store.get(path, options={"head": True})
                except FileNotFoundError:
                    return None
                is_folder = found.attributes.get("hdi_isfolder", "").lower() == "true"
                return None if is_folder else _as_file(found.meta)
        return self._sdk.stat(path)

    @override
    def read_many(self, files: Sequence[LakeFile]) -> list[bytes | FileChanged | FileUnavailable]:
        if len(files) == 1:
            return [self._content(files[0])]
        return list(self._requests.map(self._content, files))

    @override
    def open(self, file: LakeFile) -> BinaryIO:
        if not file.size:  # no read would make a request
            self.read_range(file, 0, 0)
        return _BlobStream(self, file).buffered()

    def read_range(self, file: LakeFile, start: int, end: int) -> memoryview:
        """Fetch a range of bytes from just this version of a blob."""
        if _DOT_NAME.search(file.path):
            raise FileUnavailable(
                f"{file.path} has '.' or '..' for a folder, which no URL can name; rename it"
            )
        content = None
        if file.size and not _BEYOND_OBSTORE.search(file.path):
            options: GetOptions = {"if_match": f'"{file.etag}"'}
            if end - start < file.size:
                options["range"] = (start, end)
            with suppress(*_OBSTORE_ERRORS):
                content = memoryview(self._store.get(file.path, options=options).bytes())
        if content is None:
            content = memoryview(self._sdk.read(file, start, end))
        if len(content) != end - start:
            raise FileChanged(f"{file.path} is not of the size that was listed")
        return content

    def chunks(self, file: LakeFile, start: int, end: int) -> Iterator[memoryview]:
        """Yield a range of bytes as they arrive. It may stop short of `end`, as when the link is cut."""
        position = start
        if not _BEYOND_OBSTORE.search(file.path) and not _DOT_NAME.search(file.path):
            options: GetOptions = {"if_match": f'"{file.etag}"', "range": (start, end)}
            with suppress(*_OBSTORE_ERRORS):
                for chunk in filter(len, self._store.get(file.path, options=options).stream(_CHUNK)):
                    position += len(chunk)
                    yield memoryview(chunk)
        if position == start:
            yield self.read_range(file, start, min(end, start + BLOCK))

    def _content(self, file: LakeFile) -> bytes | FileChanged | FileUnavailable:
        try:
            return bytes(self.read_range(file, 0, file.size))
        except (FileChanged, FileUnavailable) as error:
            return error

    def _list(self, folder: str, prefix: str) -> Iterator[LakeFile]:
        # A leading slash sorts before letters and digits, so the first such name shows whether any lost one.
        slashes_ruled_out = bool(folder)
        for page in self._store.list(folder or None, chunk_size=5000):
            files = [_as_file(entry) for entry in page]
            if not slashes_ruled_out and (first := next((f for f in files if f.size and f.path > "/"), None)):
                if not self._is_real(first):
                    raise _NamesAltered
                slashes_ruled_out = True
            empty = []
            for file in files:
                if _ENCODED_MARK in file.path:
                    raise _NamesAltered
                if not file.path.startswith(prefix):
                    continue
                if file.size or _SPARK_FLAG.search(file.path):
                    yield file
                else:
                    empty.append(file)
            # A folder's marker is listed like an empty file.
            verdicts = list(self._requests.map(self._is_real, empty))
            for file, is_real in zip(empty, verdicts, strict=True):
                if is_real:
                    yield file

    def _exists_as_listed(self, file: LakeFile) -> bool:
        current = self.stat(file.path)
        return current is not None and current.etag == file.etag

    @cached_property
    def _store(self) -> AzureStore:
        # Everything is spelt out, since obstore fills gaps from AZURE_* settings and the metadata address.
        return AzureStore(
            self.container,
            account_name=self.account.name,
            endpoint=self.account.endpoint("blob"),
            use_emulator=False,
            skip_signature=False,
            credential_provider=partial(_credential, self.account),
            client_options={
                "allow_http": self.account.endpoint("blob").startswith("http:"),
                "connect_timeout": timedelta(seconds=CONNECT_SECONDS),
                "read_timeout": timedelta(seconds=READ_SECONDS),
                "timeout": timedelta(minutes=10),
            },
            retry_config={"max_retries": RETRIES, "retry_timeout": timedelta(seconds=CONNECT_SECONDS)},
        )

    @cached_property
    def _sdk(self) -> SdkContainer:
        return SdkContainer(self.account, self.container)


class _BlobStream(VersionStream):
    """A reader that moves forward gets few, long requests; one that jumps gets just what it asks for."""

    def __init__(self, lake: BlobLake, file: LakeFile) -> None:
        super().__init__(file.size)
        self._request = partial(lake.chunks, file)
        self._coming: Iterator[memoryview] = iter(())
        self._held = memoryview(b"")
        self._start = self._at = 0  # of the reads in a row, and of what is held

    @override
    def _read_at(self, position: int, into: memoryview) -> int:
        if position != self._at:
            self._start = self._at = position
            self._drop()
        if not self._held:
            self._held = next(self._coming, self._held) or self._ask(position, len(into))
        part, self._held = self._held[: len(into)], self._held[len(into) :]
        into[: len(part)] = part
        self._at += len(part)
        return len(part)

    def _ask(self, position: int, least: int) -> memoryview:
        size = max(least, (position - self._start) * _GROWTH)
        self._coming = self._request(position, min(position + size, self._size))
        return next(self._coming)

    def _drop(self) -> None:
        self._coming, self._held = iter(()), memoryview(b"")

    @override
    def close(self) -> None:
        self._drop()
        super().close()


def _as_file(entry: ObjectMeta) -> LakeFile:
    return LakeFile(entry["path"], entry["size"], entry["last_modified"], (entry["e_tag"] or "").strip('"'))


def _credential(account: StorageAccount) -> Any:
    if account.key:
        return {"access_key": account.key, "expires_at": None}
    if account.sas:
        return {"sas_token": account.sas, "expires_at": None}
    token = azure_credential().get_token("https://storage.azure.com/.default")
    return {"token": token.token, "expires_at": datetime.fromtimestamp(token.expires_on, UTC)}
