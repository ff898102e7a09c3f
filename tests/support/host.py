"""The Functions host's part on the queues: it takes messages from Azurite and gives them to the worker."""

import json
import os
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

from azure.core.exceptions import HttpResponseError
from azure.data.tables import TableServiceClient
from azure.storage.queue import QueueServiceClient

from shared.triggers.queues import QUEUES, queue_name
from tests.support.databases import unique_name
from tests.support.worker import Worker, WorkerError

APP = Path(__file__).parents[2]
HOST_JSON = json.loads((APP / "host.json").read_bytes())


@contextmanager
def app_storage(azurite):
    """A table and queues for one app. Gives the settings that name them."""
    prefix = unique_name()
    settings = {"AzureWebJobsStorage": azurite, "LAKELOAD_PREFIX": prefix}
    queues = QueueServiceClient.from_connection_string(azurite)
    for queue in QUEUES:
        queues.create_queue(queue_name(queue, settings))
    try:
        yield settings
    finally:
        for queue in QUEUES:
            queues.delete_queue(queue_name(queue, settings))
        TableServiceClient.from_connection_string(azurite).delete_table(prefix)


@contextmanager
def deployed(project, azurite):
    """Moves the project's state into a table and queues of its own, and gives the app's settings."""
    with app_storage(azurite) as storage:
        project.settings |= storage | {"LAKELOAD_BLOB_LAKE": azurite}
        project.reopen()
        yield project.settings | {"LAKELOAD_CONFIG": str(project.config_path)}


class Host:
    """One instance of the app. It reads the configuration when it starts, as a deployment does."""

    def __init__(self, settings, hidden_for=600, durable_url=None):
        self.settings, self.hidden_for, self.durable_url = settings, hidden_for, durable_url
        self.failures = []
        self._service = QueueServiceClient.from_connection_string(settings["AzureWebJobsStorage"])
        self._stack = ExitStack()

    def __enter__(self):
        self._stack.enter_context(patch.dict(os.environ, self.settings))
        self.worker = Worker(APP, self.durable_url)
        self._functions = {
            function.trigger.get("queueName"): name for name, function in self.worker.functions.items()
        }
        self._app = __import__("function_app")
        return self

    def __exit__(self, *_):
        with suppress(Exception):  # a test may have broken the configuration
            self.workspace.close()
        self._stack.close()

    @property
    def workspace(self):
        return self._app.workspace()

    def queue(self, queue):
        return self._service.get_queue_client(queue_name(queue, self.settings))

    def depth(self):
        return sum(self.queue(queue).get_queue_properties().approximate_message_count for queue in QUEUES)

    def step(self, queue):
        """Handles one message, and says whether there was one. A failed one comes back at once."""
        client = self.queue(queue)
        if (message := client.receive_message(visibility_timeout=self.hidden_for)) is None:
            return False
        try:
            self.worker.queue(self._functions[client.queue_name], message.content, message.dequeue_count)
        except WorkerError as error:
            self.failures.append(error)
            if message.dequeue_count < HOST_JSON["extensions"]["queues"]["maxDequeueCount"]:
                client.update_message(message, visibility_timeout=0)
                return True
            self.queue(f"{queue}-poison").send_message(message.content)
        with suppress(HttpResponseError):  # it came back meanwhile, and is another instance's
            client.delete_message(message)
        return True

    def drain(self, seconds=120):
        """Until the queues are empty, of messages that were put off too."""
        deadline = time.monotonic() + seconds
        while (handled := [queue for queue in QUEUES if self.step(queue)]) or self.depth():
            assert time.monotonic() < deadline, f"the queues did not drain: {self.failures}"
            if not handled:
                time.sleep(0.1)
