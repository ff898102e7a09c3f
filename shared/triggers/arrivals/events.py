"""Reads a message of the arrivals queue, and finds the pipelines that it concerns."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import msgspec

from shared.common.errors import ConfigError
from shared.common.redaction import describe_error
from shared.engine.workspace import Workspace
from shared.sources.files.discovery import Discovery, discover
from shared.triggers.messages import BlobArrived, FilesWaiting, UnreadableMessage, own_message, read_json

log = logging.getLogger("lakeload")

_CREATED, _RENAMED, _FOLDER_RENAMED = (
    f"Microsoft.Storage.{name}" for name in ("BlobCreated", "BlobRenamed", "DirectoryRenamed")
)
_UPLOAD_BEGINS = ("CreateFile", "SftpCreate")  # another event follows when the file is whole
_BLOB_NAME = re.compile(r"[^\0\ud800-\udfff]{1,1024}")  # any other would fail the files that it travels with
# An emulator has the account in its path.
_URL = re.compile(
    r"https?://(?:(?P<host>[^./]+)\.(?:[^/]+\.)?(?:blob|dfs)\.[^/]+|[^/]+/(?P<emulated>[^/]+))"
    r"/(?P<container>[^/]+)/(?P<path>.+)",
    re.DOTALL,
)


class _Data(msgspec.Struct, rename="camel"):
    api: str = ""
    url: str = ""
    destination_url: str = ""


class _Event(msgspec.Struct, rename="camel"):
    event_type: str = ""  # in Event Grid's own schema
    type: str = ""  # in CloudEvents
    subject: str = ""
    data: _Data = msgspec.field(default_factory=_Data)


@dataclass
class Arrivals:
    """Lists the files to load, and the pipelines to sweep, for one message."""

    files: list[FilesWaiting] = field(default_factory=list)
    sweeps: set[str] = field(default_factory=set)  # pipelines into whose source a folder may have moved


def read_arrivals(workspace: Workspace, text: str) -> Arrivals:
    """Read what a message means for the `on_arrival` pipelines. No request is made."""
    try:
        return _arrivals_in(workspace, read_json(text))
    except UnicodeError:  # JSON can spell half a character, which is no text to anything else
        raise UnreadableMessage("It holds text that is not valid Unicode") from None


def _arrivals_in(workspace: Workspace, data: Any) -> Arrivals:
    arrivals = Arrivals()
    match own_message(data):
        case FilesWaiting() as waiting:
            source = _sources(workspace).get(waiting.pipeline)
            if source and (paths := tuple(path for path in waiting.paths if _is_in(source, path))):
                arrivals.files.append(FilesWaiting(waiting.pipeline, paths, waiting.waits))
        case BlobArrived() as blob:
            arrivals.files += files_of_blob(workspace, blob)
        case None:
            for event in _events(data):
                _add_event(workspace, event, arrivals)
        case _:
            raise UnreadableMessage("It belongs on another queue")
    return arrivals


def files_of_blob(workspace: Workspace, blob: BlobArrived) -> list[FilesWaiting]:
    """List the blob once for each `on_arrival` pipeline whose source holds it."""
    return [
        FilesWaiting(name, (blob.path,))
        for name, source in _sources_in(workspace, blob)
        if _is_in(source, blob.path)
    ]


def _is_in(source: Discovery, path: str) -> bool:
    return _BLOB_NAME.fullmatch(path) is not None and source.concerns(path)


def _events(data: Any) -> list[_Event]:
    try:
        events = msgspec.convert(data if isinstance(data, list) else [data], list[_Event])
    except msgspec.ValidationError as error:
        raise UnreadableMessage(f"It is no storage event: {error}") from None
    if not all(event.event_type or event.type for event in events):
        raise UnreadableMessage("It is neither lakeload's message nor an event from Event Grid")
    return events


def _add_event(workspace: Workspace, event: _Event, arrivals: Arrivals) -> None:
    kind = event.event_type or event.type
    if kind not in (_CREATED, _RENAMED, _FOLDER_RENAMED) or event.data.api in _UPLOAD_BEGINS:
        return
    for blob in _readings(event, event.data.url if kind == _CREATED else event.data.destination_url):
        if kind != _FOLDER_RENAMED:
            arrivals.files += files_of_blob(workspace, blob)
            continue
        folder = blob.path.rstrip("/") + "/"
        for name, source in _sources_in(workspace, blob):
            within = (source.source.latest_folder or source.pattern.prefix).lstrip("/")
            if folder.startswith(within) or within.startswith(folder):
                arrivals.sweeps.add(name)


def _readings(event: _Event, url: str) -> list[BlobArrived]:
    """Azure does not say whether a name is percent-encoded, so each reading is looked up."""
    if not (found := _URL.fullmatch(url)):
        raise UnreadableMessage("The event has no URL of a blob")
    paths = [unquote(found["path"]), found["path"]]
    if event.subject.startswith(start := f"/blobServices/default/containers/{found['container']}/blobs/"):
        named = event.subject.removeprefix(start)
        if named == paths[0] != paths[1]:  # the two agree, and only the URL is encoded
            del paths[1]
        paths.append(named)
    account = found["host"] or found["emulated"]
    return [BlobArrived(account, found["container"], path) for path in dict.fromkeys(paths)]


def _sources_in(workspace: Workspace, blob: BlobArrived) -> Iterator[tuple[str, Discovery]]:
    identity = f"{blob.account.lower()}/{blob.container}"
    return (
        (name, source) for name, source in _sources(workspace).items() if source.lake.identity == identity
    )


def _sources(workspace: Workspace) -> dict[str, Discovery]:
    def make() -> dict[str, Discovery]:
        sources = {}
        for name, pipeline in workspace.config.loads.items():
            try:
                if pipeline.on_arrival:
                    sources[name] = discover(workspace, name)
            except ConfigError as error:  # the others go on, and each of its sweeps fails with this
                log.error("Pipeline %s cannot take events: %s", name, describe_error(error))
        return sources

    return workspace.once("arrival sources", make)
