"""What lakeload puts on its queues: small JSON objects with a format version, in base64."""

import base64
import json
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from shared.common.errors import LakeloadError

FORMAT = 1
_PATHS_BYTES = 40_000  # a message holds 64 KiB, which is 48 KiB before base64


class UnreadableMessage(LakeloadError):
    """Marks a message to keep as poison, since a later lakeload may read it."""


class Message(msgspec.Struct, frozen=True, tag_field="type"):
    """Gives each of lakeload's messages its `type` field."""


class WorkOnRun(Message, frozen=True, tag="run"):
    """Asks a worker to do whatever this run needs next."""

    run: str
    waits: int = 0  # how often in a row it has been put back


class OrchestrateRun(Message, frozen=True, tag="flow"):
    """Starts an orchestrator for this sequence or wait. It takes over from any with a lower number."""

    run: str
    driver: int


class Ping(Message, frozen=True, tag="ping"):
    """Tests that the queue's trigger works."""

    id: int


class Prune(Message, frozen=True, tag="prune"):
    """Asks a worker to delete old runs from the log."""


class BlobArrived(Message, frozen=True, tag="blob"):
    """Announces one blob."""

    account: str
    container: str
    path: str


class FilesWaiting(Message, frozen=True, tag="files"):
    """Lists files that were put back, for one pipeline."""

    pipeline: str
    paths: tuple[str, ...]
    waits: int = 0


def encode(message: Message) -> str:
    """Return the message as it goes on a queue."""
    return base64.b64encode(
        msgspec.json.encode({"lakeload": FORMAT, **msgspec.to_builtins(message)})
    ).decode()


def read_json(text: str) -> Any:
    """Parse JSON, plain or in base64: Event Grid has been seen to send both."""
    try:
        return json.loads(text if text.lstrip().startswith(("{", "[")) else base64.b64decode(text))
    except ValueError, RecursionError:
        raise UnreadableMessage("It is not JSON, either plain or in base64") from None


def own_message(data: Any) -> Message | None:
    """Convert JSON to one of lakeload's messages; None if it does not claim to be one."""
    if not isinstance(data, dict) or "lakeload" not in data:
        return None
    if data["lakeload"] != FORMAT:
        raise UnreadableMessage(
            f"It has format {data['lakeload']!r:.20}, and this lakeload reads format {FORMAT}; "
            "upgrade lakeload, then retry it"
        )
    try:
        return msgspec.convert(data, WorkOnRun | OrchestrateRun | Ping | Prune | BlobArrived | FilesWaiting)
    except msgspec.ValidationError as error:
        raise UnreadableMessage(f"It is no message that this lakeload knows: {error}") from None


def files_waiting(pipeline: str, paths: Sequence[str], waits: int = 0) -> Iterator[FilesWaiting]:
    """Yield as few messages as will hold the paths."""
    if len(paths) > 1 and len(json.dumps(paths)) > _PATHS_BYTES:
        yield from files_waiting(pipeline, paths[: len(paths) // 2], waits)
        yield from files_waiting(pipeline, paths[len(paths) // 2 :], waits)
    else:
        yield FilesWaiting(pipeline, tuple(paths), waits)
