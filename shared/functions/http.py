"""Between the Functions runtime's HTTP types and ours."""

import azure.functions as func

from shared.control.runs import Run
from shared.engine.workspace import Workspace
from shared.functions.app import AppWorkspace
from shared.triggers.start import start
from shared.web.exchange import Reply, Request
from shared.web.site import respond


def _start(workspace: Workspace, name: str) -> Run:
    return start(workspace, name, "http")


def serve(request: func.HttpRequest, workspace: AppWorkspace) -> func.HttpResponse:
    """Answer a request of the Functions runtime."""
    return as_response(respond(Request(request.method, request.url, request.get_body()), workspace, _start))


def as_response(reply: Reply) -> func.HttpResponse:
    """Convert a reply to the runtime's type."""
    return func.HttpResponse(reply.body, status_code=reply.status, headers=reply.headers)
