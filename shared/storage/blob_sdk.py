"""A container through Microsoft's SDK: slow, but right for every name, and clear about failures."""

from collections.abc import Iterator
from contextlib import contextmanager

from azure.core import MatchConditions
from azure.core.exceptions import HttpResponseError
from azure.storage.blob import BlobClient, BlobPrefix, BlobProperties

from shared.common.errors import FileChanged, FileUnavailable, LakeloadError
from shared.storage.accounts import StorageAccount
from shared.storage.base import LakeFile
from shared.storage.errors import error_code, storage_errors


class SdkContainer:
    """Reaches a container through the Azure SDK, and translates its errors."""

    def __init__(self, account: StorageAccount, container: str) -> None:
        self._client = account.blob_service().get_container_client(container)
        self._name = f"{account.name}/{container}"

    def files(self, prefix: str) -> Iterator[LakeFile]:
        """List the blobs under a prefix, without folder markers."""
        with self._errors(f"list {self._name}/{prefix}"):
            for blob in self._client.list_blobs(prefix or None, include=["metadata"]):
                if file := _as_file(blob.name, blob):
                    yield file

    def folders(self, parent: str) -> list[str]:
        """List the names of the folders directly under `parent`, which is empty or ends in a slash."""
        with self._errors(f"list {self._name}/{parent}"):
            entries = self._client.walk_blobs(parent or None)
            return [entry.name[len(parent) : -1] for entry in entries if isinstance(entry, BlobPrefix)]

    def stat(self, path: str) -> LakeFile | None:
        """Look up the current version of a blob; None if it is missing or marks a folder."""
        with self._errors(f"look up {path} in {self._name}"):
            try:
                return _as_file(path, self._client.get_blob_client(path).get_blob_properties())
            except HttpResponseError as error:
                if error.status_code == 404 and error_code(error) != "ContainerNotFound":
                    return None
                if error_code(error) == "AuthorizationPermissionMismatch":  # its folder's ACL may allow this
                    return next((file for file in self.files(path) if file.path == path), None)
                raise

    def read(self, file: LakeFile, start: int, end: int) -> bytes:
        """Download a range of just this version. Raises FileChanged or FileUnavailable."""
        blob = self._client.get_blob_client(file.path)
        etag, condition = f'"{file.etag}"', MatchConditions.IfNotModified
        with self._errors(f"read {file.path} in {self._name}"), _file_errors(file):
            if file.size:
                return blob.download_blob(
                    start, end - start, etag=etag, match_condition=condition, decompress=False
                ).readall()
            # The target of a copy looks like an empty file until the copy has succeeded.
            copy = blob.get_blob_properties(etag=etag, match_condition=condition).copy
            if copy.status not in (None, "success"):
                raise FileUnavailable(f"{file.path} is the target of an unfinished copy ({copy.status})")
            return b""

    @contextmanager
    def writing(self, path: str) -> Iterator[BlobClient]:
        """Give a blob's client, and report the block's errors as a failure to write it."""
        with self._errors(f"write {path} in {self._name}"):
            yield self._client.get_blob_client(path)

    @contextmanager
    def _errors(self, doing: str) -> Iterator[None]:
        with storage_errors(doing):
            try:
                yield
            except HttpResponseError as error:
                if error_code(error) == "ContainerNotFound":
                    raise LakeloadError(
                        f"There is no container {self._name}; create it, or correct `container`"
                    ) from None
                raise


@contextmanager
def _file_errors(file: LakeFile) -> Iterator[None]:
    try:
        yield
    except HttpResponseError as error:
        status, code = error.status_code, error_code(error)
        if status in (404, 412, 416) and code != "ContainerNotFound":
            raise FileChanged(f"{file.path} was replaced or deleted after it was listed") from None
        if code in ("BlobArchived", "BlobBeingRehydrated"):
            raise FileUnavailable(f"{file.path} is archived; it loads once it is in an online tier") from None
        if status == 409:
            raise FileUnavailable(f"{file.path} cannot be read yet ({code})") from None
        if code == "AuthorizationPermissionMismatch":
            raise FileUnavailable(
                f"{file.path} may not be read; grant Storage Blob Data Reader, or read access in its ACL"
            ) from None
        raise


def _as_file(path: str, blob: BlobProperties) -> LakeFile | None:
    metadata = {name.lower(): str(value).lower() for name, value in (blob.metadata or {}).items()}
    if path.endswith("/") or metadata.get("hdi_isfolder") == "true":
        return None
    return LakeFile(path, blob.size, blob.last_modified, blob.etag.strip('"'))
