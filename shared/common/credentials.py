"""The identity that signs in to storage and databases when a connection has no key or password."""

import os
import threading
import time
from typing import Any

lazy from azure.core.credentials import AccessToken, TokenCredential
lazy from azure.core.exceptions import ClientAuthenticationError, ServiceRequestError
lazy from azure.identity import DefaultAzureCredential, ManagedIdentityCredential

# Seconds. Longer than the five minutes before expiry at which clients ask again.
_RENEW_BEFORE = 360

_lock = threading.Lock()
_credential: TokenCredential | None = None


def azure_credential() -> TokenCredential:
    """Give the shared credential: the app's managed identity in Azure, or else the developer's sign-in."""
    global _credential
    with _lock:
        if _credential is None:
            _credential = _ambient_credential()
        return _credential


def use_credential(credential: TokenCredential | None) -> None:
    """Sign in with `credential` from now on; None goes back to the ambient one."""
    global _credential
    with _lock:
        _credential = credential


def _ambient_credential() -> TokenCredential:
    if "IDENTITY_ENDPOINT" in os.environ:  # set by Functions, App Service and Container Apps
        return PlatformTokens(ManagedIdentityCredential(client_id=os.environ.get("AZURE_CLIENT_ID")))
    return _RememberedTokens(DefaultAzureCredential())


class PlatformTokens:
    """Wraps a managed identity, so that its failures are retried.

    It calls every fault a failed sign-in, even a passing outage of its service.
    """

    def __init__(self, credential: TokenCredential) -> None:
        self._credential = credential

    def get_token(self, *scopes: str, **options: Any) -> AccessToken:
        """Fetch a token, and raise a failed sign-in as a network error."""
        try:
            return self._credential.get_token(*scopes, **options)
        except ClientAuthenticationError as error:
            raise ServiceRequestError(
                "the app's managed identity gave no token; if that lasts, set AZURE_CLIENT_ID to the "
                f"identity's client id. {error.message}"
            ) from None


class _RememberedTokens:
    """A developer's sign-in starts the Azure CLI for every token, which takes a second or two."""

    def __init__(self, credential: TokenCredential) -> None:
        self._credential = credential
        self._tokens: dict[tuple[str, ...], AccessToken] = {}
        self._lock = threading.Lock()

    def get_token(self, *scopes: str, **options: Any) -> AccessToken:
        if options.get("claims") or options.get("tenant_id"):  # a challenge: the usual token was refused
            return self._credential.get_token(*scopes, **options)
        with self._lock:
            token = self._tokens.get(scopes)
            if token is None or token.expires_on < time.time() + _RENEW_BEFORE:
                token = self._tokens[scopes] = self._credential.get_token(*scopes, **options)
            return token
