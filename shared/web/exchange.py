"""A request and its reply, apart from whichever server carries them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from shared.common.presentation import json_text

MAX_BODY = 16 * 1024  # bytes

_ALWAYS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
}


class Refusal(Exception):
    """Ends a request with an error status and a message."""

    def __init__(self, status: HTTPStatus, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or {}


@dataclass(frozen=True)
class Request:
    """Holds an HTTP request, whichever server received it."""

    method: str
    url: str  # whole, as the caller sent it
    body: bytes = b""

    def check_body(self) -> None:
        """Refuse any body but an empty one or `{}`. Data Factory cannot send a POST without a body."""
        check_length(len(self.body))
        try:
            is_empty = not self.body.strip() or json.loads(self.body) == {}
        except ValueError, RecursionError:
            is_empty = False
        if not is_empty:
            raise Refusal(
                HTTPStatus.BAD_REQUEST, "The body must be empty, or {}; what to load is set in pipelines.yaml"
            )


def check_length(length: int) -> None:
    """Refuse a body of more than MAX_BODY bytes, with 413."""
    if length > MAX_BODY:
        raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"A body may hold {MAX_BODY:,} bytes at most")


@dataclass(frozen=True)
class Reply:
    """Holds an HTTP response, for whichever server sends it."""

    status: int
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)


def json_reply(value: Any, status: int = HTTPStatus.OK, headers: Mapping[str, str] | None = None) -> Reply:
    """Make a response of a value as JSON, with the security headers and without secrets."""
    kind = {"Content-Type": "application/json"}
    return Reply(int(status), json_text(value).encode(), {**_ALWAYS, **kind, **(headers or {})})


def html_reply(html: str, headers: Mapping[str, str] | None = None) -> Reply:
    """Make a 200 response of HTML, with the security headers."""
    kind = {"Content-Type": "text/html; charset=utf-8"}
    return Reply(200, html.encode(errors="backslashreplace"), {**_ALWAYS, **kind, **(headers or {})})


def refusal_reply(refusal: Refusal) -> Reply:
    """Make the JSON error response for a refused request."""
    return json_reply({"error": str(refusal)}, refusal.status, refusal.headers)
