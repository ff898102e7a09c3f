"""An Azure storage account: where its services are, and how to sign in."""

import base64
import re
from collections.abc import Mapping
from typing import Any, Self
from urllib.parse import unquote, urlsplit

lazy from azure.core.credentials import AzureNamedKeyCredential, AzureSasCredential
lazy from azure.data.tables import TableServiceClient
lazy from azure.storage.blob import BlobServiceClient, LinearRetry
lazy from azure.storage.queue import LinearRetry as QueueRetry
lazy from azure.storage.queue import QueueServiceClient

from shared.common.credentials import azure_credential
from shared.common.errors import ConfigError
from shared.common.redaction import keep_secret

_SERVICES = ("blob", "queue", "table")
_SERVICE_IN_HOST = re.compile(r"\.(?:blob|dfs|queue|table)\.")
# Azurite's account and key are published, and the same everywhere.
_EMULATOR = {
    "accountname": "devstoreaccount1",
    "accountkey": "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==",
}
_EXPECTED = "give a connection string, or an account's URL such as https://myaccount.blob.core.windows.net"

# The engine tries again with its own back-off, so the clients give up soon.
RETRIES = 2
CONNECT_SECONDS = 10
READ_SECONDS = 60
_TIMEOUTS: dict[str, Any] = {"connection_timeout": CONNECT_SECONDS, "read_timeout": READ_SECONDS}
_BACKOFF: dict[str, Any] = {"retry_total": RETRIES, "backoff": 0.3, "random_jitter_range": 0.2}


class StorageAccount:
    """Makes the clients of an account, which sign in with its `key` or `sas`, or else the app's identity."""

    def __init__(self, text: str) -> None:
        """Parse a connection string or an account's URL."""
        text = text.strip()
        try:
            fields = _url_fields(text) if re.match(r"\w+://", text) else _connection_string_fields(text)
            self._endpoints = _endpoints(fields)
            self.name = (fields.get("accountname") or _name_in(next(iter(self._endpoints.values())))).lower()
        except ValueError, StopIteration:
            raise ConfigError(f"This does not name a storage account: {_EXPECTED}") from None
        self.key = fields.get("accountkey") or None
        self.sas = fields.get("sharedaccesssignature", "").lstrip("?") or None
        self._clients: dict[str, Any] = {}
        self._guard_credentials()

    @classmethod
    def from_setting(cls, name: str, environ: Mapping[str, str]) -> Self | None:
        """Read the account of a Functions connection: `name`, or an identity's `name__...` settings."""
        settings = {key.lower(): value for key, value in environ.items() if value}
        parts = {"AccountName": "accountname"} | {f"{s}Endpoint": f"{s}serviceuri" for s in _SERVICES}
        found = {field: settings.get(f"{name.lower()}__{part}") for field, part in parts.items()}
        text = settings.get(name.lower()) or settings.get(f"{name.lower()}__serviceuri")
        text = text or ";".join(f"{field}={value}" for field, value in found.items() if value)
        try:
            return cls(text) if text else None
        except ConfigError as error:
            raise ConfigError(f"The setting {name}: {error}") from None

    def __repr__(self) -> str:
        return f"StorageAccount({self.name!r})"

    def endpoint(self, service: str) -> str:
        """Give the URL of the blob, queue or table service, without credentials."""
        if service not in self._endpoints:
            raise ConfigError(
                f"The storage account {self.name} has no address for its {service} service: "
                f"add {service.title()}Endpoint to its connection string"
            )
        return self._endpoints[service]

    def blob_service(self) -> BlobServiceClient:
        """Give the shared client for Blob Storage, made on first use."""
        return self._client("blob", BlobServiceClient, retry_policy=LinearRetry(**_BACKOFF))

    def queue_service(self) -> QueueServiceClient:
        """Give the shared client for Queue Storage, made on first use."""
        return self._client("queue", QueueServiceClient, retry_policy=QueueRetry(**_BACKOFF))

    def table_service(self) -> TableServiceClient:
        """Give the shared client for Table Storage, made on first use."""
        return self._client("table", TableServiceClient, retry_total=RETRIES, retry_backoff_factor=0.2)

    def _client(self, service: str, client_class: Any, **options: Any) -> Any:
        if service not in self._clients:
            credential: object
            if self.key:
                credential = AzureNamedKeyCredential(self.name, self.key)
            else:
                credential = AzureSasCredential(self.sas) if self.sas else azure_credential()
            endpoint = self.endpoint(service)
            self._clients[service] = client_class(endpoint, credential=credential, **_TIMEOUTS, **options)
        return self._clients[service]

    def _guard_credentials(self) -> None:
        if self.key:
            try:
                base64.b64decode(self.key, validate=True)
            except ValueError:
                message = f"The AccountKey of {self.name} is damaged: copy the connection string again"
                raise ConfigError(message) from None
            keep_secret(self.key)
        if self.sas:
            if not (signature := re.search(r"(?:^|&)sig=([^&]+)", self.sas)):
                raise ConfigError(f"The shared access signature of {self.name} has no sig=: copy it again")
            for secret in (self.sas, signature[1], unquote(signature[1])):
                keep_secret(secret)
        if not (self.key or self.sas) and any(url.startswith("http:") for url in self._endpoints.values()):
            raise ConfigError(f"Signing in to {self.name} with an identity needs https://, not http://")


def _url_fields(text: str) -> dict[str, str]:
    url = urlsplit(text)
    depth = 0 if _SERVICE_IN_HOST.search(url.netloc) else 1  # an emulator has the account in its path
    if url.username or len([part for part in url.path.split("/") if part]) > depth:
        raise ConfigError(
            "A storage URL names the account alone, as in https://myaccount.blob.core.windows.net: "
            "put the container in `container`, and folders in `files`"
        )
    return {"blobendpoint": f"{url.scheme}://{url.netloc}{url.path}", "sharedaccesssignature": url.query}


def _connection_string_fields(text: str) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in text.split(";") if part.strip())
    fields = {name.strip().lower(): value.strip() for name, value in pairs}
    if fields.get("usedevelopmentstorage", "").lower() != "true":
        return fields
    host = fields.get("developmentstorageproxyuri", "http://127.0.0.1").rstrip("/")
    ports = enumerate(_SERVICES, start=10000)
    return _EMULATOR | {f"{service}endpoint": f"{host}:{port}/devstoreaccount1" for port, service in ports}


def _endpoints(fields: Mapping[str, str]) -> dict[str, str]:
    given = {s: url.rstrip("/") for s in _SERVICES if (url := fields.get(f"{s}endpoint"))}
    for parts in map(urlsplit, given.values()):
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.port == 0:
            raise ValueError("not an endpoint")
    # An account's services differ in one label of the host, so any of them gives the others.
    model = next((url for url in given.values() if _SERVICE_IN_HOST.search(url)), None)
    if not given and (name := fields.get("accountname")):
        scheme = fields.get("defaultendpointsprotocol", "https").lower()
        model = f"{scheme}://{name}.blob.{fields.get('endpointsuffix', 'core.windows.net')}"
    derived = {s: _SERVICE_IN_HOST.sub(f".{s}.", model, count=1) for s in _SERVICES} if model else {}
    return derived | {service: url.replace(".dfs.", ".blob.", 1) for service, url in given.items()}


def _name_in(endpoint: str) -> str:
    url = urlsplit(endpoint)
    if _SERVICE_IN_HOST.search(url.netloc):
        return url.netloc.partition(".")[0]
    return url.path.strip("/") or url.netloc
