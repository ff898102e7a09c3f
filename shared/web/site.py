"""Everything that is served behind the key."""

from collections.abc import Callable

from shared.engine.workspace import Workspace
from shared.web import api, views
from shared.web.exchange import Reply, Request, json_reply
from shared.web.routing import Call, Route, Start, answer
lazy from shared.web.openapi import document


def get_openapi(call: Call) -> Reply:
    """Serve the OpenAPI document of the JSON API."""
    return json_reply(document(api.ROUTES))


_ROUTES = (*api.ROUTES, *views.ROUTES, Route("GET", "/openapi.json", get_openapi))


def respond(request: Request, workspace: Callable[[], Workspace], start: Start) -> Reply:
    """Answer a request, whose key has been checked, from the API or the page's views."""
    return answer(_ROUTES, request, workspace, start)
