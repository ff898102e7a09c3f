"""Drafts as uncommitted blocks, which one request turns into a blob."""

import mimetypes
import secrets
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, override

lazy from azure.core import MatchConditions
lazy from azure.core.exceptions import HttpResponseError, ResourceModifiedError, ResourceNotFoundError
lazy from azure.storage.blob import BlobBlock, ContentSettings

from shared.storage.blob import BlobLake
from shared.storage.errors import error_code
from shared.storage.writer import Draft, LakeWriter, Sealed
lazy from shared.storage.blob_sdk import SdkContainer

BLOCK = 4 * 2**20  # bytes; a blob has at most 50,000 blocks
BLOCKS_IN_FLIGHT = 3
SURELY_KEPT = timedelta(days=6)  # the service drops uncommitted blocks after seven
_MARK = "lakeload_draft"
_DIGITS = 6


def _block_id(draft: str, number: int) -> str:
    # Those of one blob must be of one length, and a rival's must differ from ours.
    return f"{draft}{number:0{_DIGITS}}"


class BlobWriter(LakeWriter):
    """Writes files to a container as uncommitted blocks, and publishes each by committing them."""

    def __init__(self, lake: BlobLake) -> None:
        self._lake = lake

    @cached_property
    def _sdk(self) -> SdkContainer:
        return SdkContainer(self._lake.account, self._lake.container)

    @override
    def draft(self, path: str, replaces: str | None = None) -> Draft:
        return _BlobDraft(self, path, replaces)

    @override
    def try_writing(self, folder: str) -> None:
        """Commit a block that was never sent: the service checks the right to write before it refuses."""
        id = secrets.token_hex(12)
        self.publish(Sealed(id, f"{folder}.lakeload-{id}", None, 1, datetime.now(UTC).isoformat()))

    def stage(self, path: str, block: str, content: bytes) -> None:
        """Upload one uncommitted block of a blob."""
        with self._sdk.writing(path) as blob:
            blob.stage_block(block, content)

    @override
    def is_intact(self, sealed: Sealed) -> bool:
        """Look for every block. With a hierarchical namespace, moving the folder takes them away."""
        staged = set()
        with self._sdk.writing(sealed.path) as blob, suppress(ResourceNotFoundError):
            staged = {block.id for block in blob.get_block_list("uncommitted")[1]}
        return all(_block_id(sealed.id, number) in staged for number in range(sealed.blocks))

    @override
    def publish(self, sealed: Sealed) -> bool:
        # A commit discards every other uncommitted block, so a late repeat of this one must be refused.
        condition: dict[str, Any] = {"match_condition": MatchConditions.IfMissing}
        if sealed.replaces:
            condition = {"etag": f'"{sealed.replaces}"', "match_condition": MatchConditions.IfNotModified}
        blocks = [BlobBlock(_block_id(sealed.id, number)) for number in range(sealed.blocks)]
        type, packing = mimetypes.guess_type(sealed.path)
        settings = ContentSettings(None if packing else type)
        with self._sdk.writing(sealed.path) as blob:
            try:
                blob.commit_block_list(blocks, settings, {_MARK: sealed.id}, **condition)
                return True
            except HttpResponseError as error:
                refusals = ("BlobAlreadyExists", "ConditionNotMet", "InvalidBlockList", "BlobNotFound")
                if error_code(error) not in refusals:
                    raise
        if found := self._found(sealed.path):
            return found[0] == sealed.id
        # Blocks that are gone before their time went into a blob, which a reader has since moved.
        age = datetime.now(UTC) - datetime.fromisoformat(sealed.stamp)
        return sealed.replaces is None and age < SURELY_KEPT

    @override
    def withdraw(self, sealed: Sealed) -> None:
        if (found := self._found(sealed.path)) and found[0] == sealed.id:
            with (
                self._sdk.writing(sealed.path) as blob,
                suppress(ResourceModifiedError, ResourceNotFoundError),
            ):
                blob.delete_blob(etag=found[1], match_condition=MatchConditions.IfNotModified)

    @override
    def forget(self, sealed: Sealed) -> None:
        """Do nothing, since uncommitted blocks expire by themselves."""

    @override
    def sweep(self) -> None:
        """Do nothing, since uncommitted blocks expire by themselves."""

    def _found(self, path: str) -> tuple[str | None, str] | None:
        """The draft that the blob came from, and its ETag."""
        with self._sdk.writing(path) as blob, suppress(ResourceNotFoundError):
            properties = blob.get_blob_properties()
            # Another tool may have replaced the metadata; an empty blob has no blocks.
            blocks = [] if _MARK in properties.metadata else blob.get_block_list()[0]
            return blocks[0].id[:-_DIGITS] if blocks else properties.metadata.get(_MARK), properties.etag
        return None


class _BlobDraft(Draft):
    def __init__(self, writer: BlobWriter, path: str, replaces: str | None) -> None:
        super().__init__(path, replaces)
        self._writer, self._held, self._blocks = writer, bytearray(), 0
        self._threads = ThreadPoolExecutor(BLOCKS_IN_FLIGHT, "lakeload-upload")
        self._sending: deque[Future[None]] = deque()

    @override
    def write(self, data: Any) -> int:
        view = memoryview(data)
        self._held += view
        if len(self._held) >= BLOCK:
            self._send()
        return view.nbytes

    def _send(self) -> None:
        if len(self._sending) == BLOCKS_IN_FLIGHT:
            self._sending.popleft().result()
        block, content = _block_id(self.id, self._blocks), bytes(self._held)
        self._sending.append(self._threads.submit(self._writer.stage, self.path, block, content))
        self._held, self._blocks = bytearray(), self._blocks + 1

    @override
    def seal(self) -> Sealed:
        if self._held:
            self._send()
        for sending in self._sending:
            sending.result()
        self._threads.shutdown()
        return Sealed(self.id, self.path, self.replaces, self._blocks, datetime.now(UTC).isoformat())

    @override
    def discard(self) -> None:
        self._threads.shutdown(cancel_futures=True)
