"""Serves the page and the API on loopback, checking a key of its own as the Functions host would."""

import secrets
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import override
from urllib.parse import urlsplit

from shared.common.errors import TransientError
from shared.control.runs import Run, RunStatus
from shared.engine.workspace import Workspace
from shared.triggers.local_run import begin_local_run, run_to_end
from shared.web.exchange import Refusal, Reply, Request, check_length, refusal_reply
from shared.web.site import respond
from shared.web.templates import PAGE_PATH, shell


class LocalServer(ThreadingHTTPServer):
    """Serves the status page and the API on 127.0.0.1, behind a random key."""

    def __init__(self, workspace: Workspace, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.workspace = workspace
        # Other sites in the browser, and other users of the machine, can reach loopback too.
        self.key = secrets.token_urlsafe(24)
        self.origin = f"http://127.0.0.1:{self.server_port}"

    @property
    def link(self) -> str:
        """Give the page's address, with the key after the #, which a browser never sends."""
        return f"{self.origin}{PAGE_PATH}#key={self.key}"


def _start_here(workspace: Workspace, name: str) -> Run:
    run = begin_local_run(workspace, name, log_skip=False)
    if run.status is not RunStatus.SKIPPED:
        threading.Thread(target=list, args=[run_to_end(workspace, run)], daemon=True).start()
        return run
    if under_way := workspace.runs.get(run.details["under_way"] or ""):
        return under_way
    raise TransientError(f"Another run of {name} is being started")


class _Handler(BaseHTTPRequestHandler):
    server: LocalServer
    timeout = 30

    def _serve(self) -> None:
        try:
            reply = self._reply()
        except Refusal as refusal:
            reply = refusal_reply(refusal)
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": str(len(reply.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST = do_PUT = do_DELETE = _serve

    def _reply(self) -> Reply:
        server = self.server
        if self.command == "GET" and urlsplit(self.path).path in ("/", PAGE_PATH):
            return shell()
        if not secrets.compare_digest(self.headers.get("x-functions-key", "").encode(), server.key.encode()):
            raise Refusal(HTTPStatus.UNAUTHORIZED, "Open the link that `lakeload ui` printed")
        if not (length := self.headers.get("Content-Length", "0")).isdecimal():
            raise Refusal(HTTPStatus.BAD_REQUEST, "Content-Length must be a number")
        check_length(int(length))
        request = Request(self.command, server.origin + self.path, self.rfile.read(int(length)))
        return respond(request, lambda: server.workspace, _start_here)

    @override
    def log_message(self, format: str, *args: object) -> None:
        """The page asks every few seconds, which would bury the link."""
