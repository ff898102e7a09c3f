"""What the triggers are bound to. The host needs it when it indexes the app."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

lazy from azure.functions import QueueMessage

from shared.common.app_settings import BLOB_TRIGGER_SETTING
from shared.common.errors import ConfigError
from shared.storage.accounts import StorageAccount
from shared.triggers.queues import queue_connection, queue_name
lazy from shared.engine.workspace import Workspace


@dataclass(frozen=True)
class BlobSource:
    """Describes a storage connection that an `on_arrival` pipeline reads."""

    name: str  # fit for a function's name
    account: str  # the trigger's client knows it only for the usual host names
    container: str
    setting: str  # the host's own connection to the account


def on_queue(queue: str) -> dict[str, Any]:
    """Return the arguments of a trigger on one of the app's queues."""
    name, connection = queue_name(queue, os.environ), queue_connection(os.environ)
    return {"arg_name": "message", "queue_name": name, "connection": connection}


def text_of(message: QueueMessage) -> str:
    """Decode a queue message's body."""
    return message.get_body().decode(errors="replace")


def blob_sources(open_workspace: Callable[[], Workspace]) -> list[BlobSource]:
    """List the connections with a blob trigger; none if the configuration is wrong, so the app starts."""
    try:
        workspace = open_workspace()
    except ConfigError:
        return []
    sources = {}
    for connection in {each.source.connection for each in workspace.config.loads.values() if each.on_arrival}:
        name = re.sub(r"[^a-z0-9]", "_", connection.lower())
        try:
            container = workspace.connection(connection).container
        except ConfigError:
            continue
        # Without the setting, Event Grid delivers straight to the queue.
        setting = BLOB_TRIGGER_SETTING.format(connection=name.upper())
        if container and (account := StorageAccount.from_setting(setting, workspace.settings)):
            sources[name] = BlobSource(name, account.name, container, setting)
    return [sources[name] for name in sorted(sources)]
