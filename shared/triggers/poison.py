"""Messages that could not be handled. A poison queue would drop them after a week, so they are stored."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from shared.common.errors import LakeloadError, LostRace
from shared.common.identifiers import text_hash
from shared.common.run_logging import POISON_MESSAGE, log_marked
from shared.control.clock import utc_now
from shared.control.store import Document
from shared.engine.workspace import Workspace
from shared.triggers.queues import open_queue

HOST_GAVE_UP = "It failed, or its worker stopped, each time that it was tried; the app's log has the errors"

_PARTITION = "poison"


@dataclass(frozen=True)
class PoisonMessage:
    """Describes a stored message that could not be handled."""

    id: str
    queue: str  # where a retry sends it
    since: datetime
    reason: str
    subject: str  # what it is about, in a few words
    pipeline: str | None


def record_poison(
    workspace: Workspace, queue: str, text: str, reason: str, subject: str, pipeline: str | None = None
) -> None:
    """Store and log a message that could not be handled. The same text is kept once."""
    id = text_hash(queue, text)[:12]
    shown = {"queue": queue, "reason": reason[:1000], "subject": subject, "pipeline": pipeline}
    workspace.store.put(_PARTITION, id, {**shown, "since": utc_now().isoformat(), "text": text})
    log_marked(logging.ERROR, POISON_MESSAGE, id=id, **shown | {"reason": reason})


def list_poison(workspace: Workspace) -> list[PoisonMessage]:
    """List the poison messages, oldest first."""
    return sorted(map(_shown, workspace.store.scan(_PARTITION)), key=lambda each: each.since)


def retry_poison(workspace: Workspace, ids: Iterable[str] | None = None) -> list[PoisonMessage]:
    """Send these, or all, to their queues again. One that fails again is recorded again."""
    chosen = _chosen(workspace, ids)
    for found in chosen:
        open_queue(workspace, found.value["queue"]).send(found.value["text"])
        with suppress(LostRace):  # it has failed again already
            workspace.store.delete(_PARTITION, found.key, found.version)
    return list(map(_shown, chosen))


def drop_poison(workspace: Workspace, ids: Iterable[str] | None = None) -> list[PoisonMessage]:
    """Forget these, or all. A sweep still loads their files."""
    chosen = _chosen(workspace, ids)
    for found in chosen:
        workspace.store.delete(_PARTITION, found.key)
    return list(map(_shown, chosen))


def _chosen(workspace: Workspace, ids: Iterable[str] | None) -> list[Document]:
    stored = {found.key: found for found in workspace.store.scan(_PARTITION)}
    try:
        return [stored[id] for id in dict.fromkeys(stored if ids is None else ids)]
    except KeyError as missing:
        raise LakeloadError(f"There is no poison message {missing}; `lakeload status` lists them") from None


def _shown(found: Document) -> PoisonMessage:
    value = found.value
    since = datetime.fromisoformat(value["since"])
    return PoisonMessage(
        found.key, value["queue"], since, value["reason"], value["subject"], value["pipeline"]
    )
