"""Azurite, and a credential that keeps tests away from real sign-ins."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

lazy from azure.core.exceptions import ResourceNotFoundError, ServiceRequestError
lazy from azure.storage.blob import BlobServiceClient, ContainerClient

from tests.support.databases import reaching, required_setting, unique_name


class NoTokens:
    """Azure's own credentials would call the metadata address, or sign in as the developer."""

    def get_token(self, *scopes, **options):
        raise AssertionError(f"A test asked for a token for {scopes}; give it one with use_credential")


def azurite_connection_string() -> str:
    text = required_setting("LAKELOAD_TEST_AZURITE")
    with reaching("LAKELOAD_TEST_AZURITE", ServiceRequestError):
        BlobServiceClient.from_connection_string(text, retry_total=0).get_account_information()
    return text


@contextmanager
def fresh_container(connection_string: str) -> Iterator:
    with ContainerClient.from_connection_string(connection_string, unique_name(), retry_total=0) as client:
        client.create_container()
        try:
            yield client
        finally:
            with suppress(ResourceNotFoundError):
                client.delete_container()


@contextmanager
def own_azurite(folder, *options, **environment) -> Iterator[dict[str, str]]:
    """Another Azurite, on free ports of the loopback. Gives the address of each service."""
    command = [*shlex.split(required_setting("LAKELOAD_TEST_AZURITE_COMMAND")), *options]
    command += ["--inMemoryPersistence", "--silent", "--disableTelemetry", "--skipApiVersionCheck"]
    for service in ("blob", "queue", "table"):
        command += [f"--{service}Host", "127.0.0.1", f"--{service}Port", "0"]
    environment = os.environ | environment
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            found = {}
            for line in server.stdout:
                if listening := re.search(r"(\w+) service is successfully listening at (\S+)", line):
                    found[listening[1]] = listening[2]
                if len(found) == 3:
                    break
            assert len(found) == 3, "Azurite did not start"
            yield found
        finally:
            server.kill()
