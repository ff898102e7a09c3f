"""A stand-in for the network between a client and Azurite: it counts requests and can lose answers."""

import re
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from shared.storage.accounts import StorageAccount
from tests.support.serving import Serving


class Relay(Serving, ThreadingHTTPServer):
    def __init__(self, azurite, service):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.target = urlsplit(StorageAccount(azurite).endpoint(service)).netloc
        self.connection_string = azurite.replace(self.target, f"127.0.0.1:{self.server_port}")
        self.account = StorageAccount(self.connection_string)
        self.forbidden = None  # a request whose URL this pattern is found in is refused, as by an ACL
        self.requests = []
        self.down = False
        self.cut_after = None  # bytes of each answer
        self.on_lost_answer = None

    def lose_next_write(self, meanwhile=lambda: None):
        """The next write reaches Azurite, `meanwhile` is called, and the client is told of a timeout."""
        self.on_lost_answer = meanwhile


class _Forward(BaseHTTPRequestHandler):
    def forward(self):
        relay = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        relay.requests.append(self.command)
        if relay.down:
            return self.send_error(503)
        if relay.forbidden and re.search(relay.forbidden, self.path):
            self.send_response(403)
            self.send_header("x-ms-error-code", "AuthorizationPermissionMismatch")
            self.send_header("Content-Length", "0")
            return self.end_headers()
        with closing(HTTPConnection(relay.target)) as azurite:
            azurite.request(self.command, self.path, body, dict(self.headers))
            answer = azurite.getresponse()
            content = answer.read()
        if self.command not in ("GET", "HEAD") and relay.on_lost_answer:
            meanwhile, relay.on_lost_answer = relay.on_lost_answer, None
            meanwhile()
            return self.send_error(504)
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() not in ("transfer-encoding", "connection", "keep-alive"):
                self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        return self.wfile.write(content[: relay.cut_after])

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def log_message(self, *_):
        pass
