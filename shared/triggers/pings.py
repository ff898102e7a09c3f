"""Signs of life from the app's triggers."""

from datetime import datetime

from shared.common.identifiers import new_id
from shared.engine.workspace import Workspace
from shared.triggers.messages import Ping, encode
from shared.triggers.queues import RUNS, open_queue

CHORES = "chores"  # the timer notes there when it last did each
_PINGS, _LATEST = "pings", "latest"


def last_tick(workspace: Workspace) -> datetime | None:
    """To within ten minutes."""
    return max(
        (datetime.fromisoformat(it.value["done"]) for it in workspace.store.scan(CHORES)), default=None
    )


def send_ping(workspace: Workspace) -> Ping:
    open_queue(workspace, RUNS).send(encode(ping := Ping(new_id())))
    return ping


def answer(workspace: Workspace, ping: Ping) -> None:
    workspace.store.update(_PINGS, _LATEST, lambda old: {"id": max(ping.id, old["id"] if old else 0)})


def is_answered(workspace: Workspace, ping: Ping) -> bool:
    found = workspace.store.get(_PINGS, _LATEST)
    return found is not None and found.value["id"] >= ping.id
