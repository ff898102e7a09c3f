"""The app's queues: their names, their clients, and the time limits of their handlers."""

import math
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from datetime import timedelta

lazy from azure.core.exceptions import HttpResponseError, ResourceExistsError, ResourceNotFoundError
lazy from azure.storage.queue import QueueMessage

from shared.common.app_settings import HOST_STORAGE_SETTING, STATE_SETTING, name_prefix
from shared.common.errors import ConfigError
from shared.storage.accounts import StorageAccount
from shared.storage.errors import storage_errors
lazy from shared.engine.workspace import Workspace

HANDLER_SECONDS = 300.0  # then it takes nothing new: a platform update leaves a function ten minutes to end


def back_off(waits: int, longest: int) -> timedelta:
    """Return the wait until the next multiple of a doubling step, so what waits comes back together."""
    step = min(2 ** min(abs(waits), 20), longest)
    return timedelta(seconds=math.ceil(step - time.time() % step))


# Each is the end of a name: see queue_name.
RUNS = "runs"
ARRIVALS = "arrivals"
FLOWS = "flows"  # it needs no poison handler: the timer sends a run again until it is taken up
RUNS_POISON = f"{RUNS}-poison"
ARRIVALS_POISON = f"{ARRIVALS}-poison"
QUEUES = (RUNS, ARRIVALS, FLOWS, RUNS_POISON, ARRIVALS_POISON)
BLOB_FUNCTION_PREFIX = "blob_arrived_"
BLOB_TRIGGER_POISON_QUEUE = "webjobs-blobtrigger-poison"  # a whole name, and the host's choice

_PAGE = 32  # the most messages that one request gives
_REQUESTS_AT_ONCE = 6


def queue_name(queue: str, settings: Mapping[str, str]) -> str:
    """Return a queue's whole name: by default `lakeload-runs`, `lakeload-arrivals` and so on."""
    return f"{name_prefix(settings)}-{queue}"


def queue_connection(settings: Mapping[str, str]) -> str:
    """Return the setting that names the queues' account. A trigger can be bound to a setting only."""
    return STATE_SETTING if StorageAccount.from_setting(STATE_SETTING, settings) else HOST_STORAGE_SETTING


def open_queue(workspace: Workspace, queue: str) -> Queue:
    """Return the workspace's client for one of the app's queues."""

    def make() -> Queue:
        if (account := _account(workspace)) is None:
            raise ConfigError(f"There is no storage account for the queues; set {HOST_STORAGE_SETTING}")
        return Queue(account, queue_name(queue, workspace.settings))

    return workspace.once(("queue", queue), make)


def queue_depth(workspace: Workspace) -> dict[str, int]:
    """Count roughly the messages in RUNS and in ARRIVALS. Empty when embedded."""
    if _account(workspace) is None:
        return {}
    return {queue: open_queue(workspace, queue).depth() for queue in (RUNS, ARRIVALS)}


def _account(workspace: Workspace) -> StorageAccount | None:
    settings = workspace.settings
    return StorageAccount.from_setting(queue_connection(settings), settings) or workspace.state_account


class Queue:
    """Sends and receives the messages of a storage queue, which it creates at the first send."""

    def __init__(self, account: StorageAccount, name: str) -> None:
        self._client = account.queue_service().get_queue_client(name)
        self._name = f"{account.name}/{name}"
        # For all handlers together: past the client's ten, each request would open a connection of its own.
        self._deleters = ThreadPoolExecutor(_REQUESTS_AT_ONCE, "lakeload-delete")

    def send(self, text: str, delay: timedelta = timedelta(), life: timedelta | None = None) -> None:
        """Send a message. Without a `life`, it never expires."""
        hidden, seconds = round(delay.total_seconds()), round(life.total_seconds()) if life else -1
        with self._errors():
            with suppress(ResourceNotFoundError):
                self._client.send_message(text, visibility_timeout=hidden, time_to_live=seconds)
                return
            with suppress(ResourceExistsError):
                self._client.create_queue()
            self._client.send_message(text, visibility_timeout=hidden, time_to_live=seconds)

    def receive(self, most: int, hidden_for: timedelta) -> list[QueueMessage]:
        """Take up to `most` messages, which come back after `hidden_for` unless they are deleted."""
        # One page after another: requests side by side would race for the messages at the head.
        with self._errors(), suppress(ResourceNotFoundError):
            seconds = round(hidden_for.total_seconds())
            pages = self._client.receive_messages(
                messages_per_page=_PAGE, max_messages=most, visibility_timeout=seconds
            ).by_page()
            messages: list[QueueMessage] = []
            for page in map(list, pages):
                messages += page
                if len(page) < _PAGE:
                    break
            return messages
        return []

    def delete(self, messages: Sequence[QueueMessage]) -> None:
        """Delete received messages, except those that another worker has received since."""

        def delete(message: QueueMessage) -> None:
            try:
                self._client.delete_message(message)
            except HttpResponseError as error:
                if error.status_code not in (400, 404):  # it came back, and is another worker's now
                    raise

        with self._errors():
            list(self._deleters.map(delete, messages))

    def depth(self) -> int:
        """Count roughly the messages that wait or are being handled."""
        with self._errors(), suppress(ResourceNotFoundError):
            return self._client.get_queue_properties().approximate_message_count or 0
        return 0

    def _errors(self) -> AbstractContextManager[None]:
        return storage_errors(f"use the queue {self._name}")
