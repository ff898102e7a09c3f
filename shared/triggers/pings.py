"""Signs of life from the app's triggers."""

from datetime import datetime

from shared.common.identifiers import new_id
from shared.engine.workspace import Workspace
from shared.triggers.messages import Ping, encode
from shared.triggers.queues import RUNS, open_queue

MAINTENANCE = "chores"  # the partition where the timer notes when it last did each maintenance task
_PINGS, _LATEST = "pings", "latest"


def last_tick(workspace: Workspace) -> datetime | None:
    """Return when the timer last ran, to within ten minutes."""
    return max(
        (datetime.fromisoformat(it.value["done"]) for it in workspace.store.scan(MAINTENANCE)), default=None
    )


def send_ping(workspace: Workspace) -> Ping:
    """Put a ping on the runs queue."""
    open_queue(workspace, RUNS).send(encode(ping := Ping(new_id())))
    return ping


def answer(workspace: Workspace, ping: Ping) -> None:
    """Record that a ping has been received."""
    workspace.store.update(_PINGS, _LATEST, lambda old: {"id": max(ping.id, old["id"] if old else 0)})


def is_answered(workspace: Workspace, ping: Ping) -> bool:
    """Tell whether this ping, or a later one, has been received."""
    found = workspace.store.get(_PINGS, _LATEST)
    return found is not None and found.value["id"] >= ping.id
