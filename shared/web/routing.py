"""Finds a request's handler, checks its input, and turns each condition into its status."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from shared.common.errors import LakeloadError, TransientError
from shared.common.http_client import LOOPBACK
from shared.common.redaction import describe_error
from shared.control.runs import Run
from shared.engine.workspace import Workspace
from shared.web.exchange import Refusal, Reply, Request, refusal_reply

log = logging.getLogger("lakeload")

BASE = "/api/v1"
KEY_PARAMETER = "code"  # where the Functions host looks for a key, besides its header

type Start = Callable[[Workspace, str], Run]


@dataclass(frozen=True)
class Call:
    """Gives a handler the workspace, a way to start runs, and the request's query."""

    workspace: Workspace
    start: Start
    base_url: str
    query: Mapping[str, str]


@dataclass(frozen=True)
class Route:
    """Maps a method and a path to a handler, whose docstring is the summary in OpenAPI.

    The handler takes the Call and the path's parameters.
    """

    method: str
    path: str
    handler: Callable[..., Reply]
    # Each with its meaning and its type, which is None for an error.
    replies: Mapping[int, tuple[str, Any]] = field(default_factory=dict)
    query: Mapping[str, str] = field(default_factory=dict)  # each with its meaning

    @property
    def pattern(self) -> re.Pattern[str]:
        """Compile the path to a regular expression, with a named group for each parameter."""
        return re.compile(re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", re.escape(BASE + self.path)) + "/?")


def answer(
    routes: Sequence[Route], request: Request, workspace: Callable[[], Workspace], start: Start
) -> Reply:
    """Check a request and call its route's handler, turning any error into a response."""
    try:
        url = urlsplit(request.url)
        route, parameters = _find(routes, request.method, url.path)
        request.check_body()
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        if unknown := query.keys() - route.query.keys() - {KEY_PARAMETER}:
            takes = ", ".join(route.query) or "none"
            raise Refusal(
                HTTPStatus.BAD_REQUEST, f"Unknown parameter {min(unknown)!r:.50}; this takes {takes}"
            )
        # Azure's front end passes a request on as plain HTTP, and an address we give may hold the key.
        scheme = url.scheme if url.hostname in LOOPBACK else "https"
        call = Call(workspace(), start, f"{scheme}://{url.netloc}{BASE}", query)
        return route.handler(call, **parameters)
    except Refusal as refusal:
        return refusal_reply(refusal)
    except TransientError as error:
        again = {"Retry-After": "30"}
        return refusal_reply(Refusal(HTTPStatus.SERVICE_UNAVAILABLE, describe_error(error), again))
    except Exception as error:
        log.error(
            "A request failed: %s", describe_error(error), exc_info=not isinstance(error, LakeloadError)
        )
        return refusal_reply(Refusal(HTTPStatus.INTERNAL_SERVER_ERROR, describe_error(error)))


def _find(routes: Sequence[Route], method: str, path: str) -> tuple[Route, dict[str, str]]:
    found = {route.method: (route, match) for route in routes if (match := route.pattern.fullmatch(path))}
    if not found:
        raise Refusal(HTTPStatus.NOT_FOUND, f"There is no such route; {BASE}/openapi.json lists them")
    if method not in found:
        allowed = ", ".join(found)
        raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, f"This route takes {allowed}", {"Allow": allowed})
    route, match = found[method]
    return route, {name: unquote(text) for name, text in match.groupdict().items()}
