"""Calls to the HTTP addresses that a user names. An address may be a secret, so no error shows it."""

from collections.abc import Mapping
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, override
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from shared.common.errors import ConfigError, LakeloadError, TransientError

LOOPBACK = ("localhost", "127.0.0.1", "::1")
MAX_ANSWER = 4 * 2**20  # bytes
_PASSING = (HTTPStatus.NOT_FOUND, HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would take the headers, and any key in them, to another host."""

    @override
    def redirect_request(self, *_: Any) -> None:
        return None


def call(
    url: str,
    headers: Mapping[str, str],
    body: bytes | None = None,
    seconds: float = 20,
    *,
    quotes_errors: bool = False,
) -> bytes:
    """Send a GET or, with a body, a POST, and return the answer's body. Redirects are not followed."""
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise ValueError
        with build_opener(_NoRedirects).open(Request(url, body, dict(headers)), timeout=seconds) as answer:
            content = answer.read(MAX_ANSWER + 1)
    except HTTPError as error:
        with error:
            said = f" {error.read(2000).decode(errors='replace')}" if quotes_errors else ""
        condition = TransientError if error.code in _PASSING or error.code >= 500 else LakeloadError
        raise condition(f"{parts.hostname} answered with status {error.code}{said}".rstrip()) from None
    except ValueError:
        raise ConfigError(
            "An address must be a plain http:// or https:// URL, and a header one line"
        ) from None
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", None) or type(error).__name__
        raise TransientError(f"{parts.hostname} did not answer: {cause}") from None
    if len(content) > MAX_ANSWER:
        raise LakeloadError(f"{parts.hostname} answered with more than {MAX_ANSWER:,} bytes")
    return content
