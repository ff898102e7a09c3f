"""A TCP relay on loopback in front of a test server. Each request passes a hook, which may do harm."""

import os
import re
import selectors
import socket
import socketserver
from contextlib import suppress
from pathlib import Path

from tests.support.serving import Serving

_HTTP_WRITES = (b"PUT ", b"POST ", b"PATCH ", b"DELETE ")
_RECORDS_LOAD = re.compile(rb"(INTO|INTO TABLE|COPY) \S*lakeload_commits")
_CHANGES_PARTITIONS = re.compile(rb"(ALTER|CREATE) TABLE .*PARTITION")


class Cut(Exception):
    """Raised by a hook, to drop the connection."""


class TcpRelay(Serving, socketserver.ThreadingTCPServer):
    """With no `target`, it answers each request itself."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, service, target, on_request):
        super().__init__(("127.0.0.1", 0), Link)
        self.service, self.target, self.on_request = service, target, on_request
        self.port = self.server_address[1]


class Link(socketserver.BaseRequestHandler):
    """One connection."""

    def setup(self):
        self.service = self.server.service
        self.before_answer = None  # called once the server has answered, and before the client hears it
        self.commits = False  # whether this request commits a load, changes partitions, or writes to storage
        self._loading = False

    def handle(self):
        client, target = self.request, self.server.target
        with suppress(Cut, OSError):
            if target is None:
                while data := client.recv(2**16):
                    self._on_request(data)
                    client.sendall(b".")
                return
            with socket.create_connection(target) as server:
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._carry(client, server)

    def _carry(self, client, server):
        ready = selectors.PollSelector()  # select() refuses a high descriptor
        for end in (client, server):
            ready.register(end, selectors.EVENT_READ)
        while True:
            for end in (key.fileobj for key, _ in ready.select()):
                if not (data := end.recv(2**16)):
                    return
                if end is client:
                    self._on_request(data)
                    server.sendall(data)
                    continue
                hook, self.before_answer = self.before_answer, None
                if hook:
                    hook()
                client.sendall(data)

    def _on_request(self, data):
        if self.service in ("blob", "queue", "table"):
            self.commits = data.startswith(_HTTP_WRITES)
        else:
            text = data.replace(b"\0", b"")  # T-SQL travels as UTF-16
            ends = b"COMMIT" in text.replace(b"ON COMMIT", b"").replace(b"COMMITTED", b"")
            self.commits = (ends and self._loading) or bool(_CHANGES_PARTITIONS.search(text))
            if ends or b"ROLLBACK" in text:
                self._loading = False
            elif _RECORDS_LOAD.search(text):
                self._loading = True
        self.server.on_request(self)

    def belongs_to(self, pid):
        ends = [f"0100007F:{port:04X}" for port in (self.client_address[1], self.server.port)]
        table = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
        sockets = {f"socket:[{row[9]}]" for row in table if row[1:3] == ends}
        with suppress(OSError):
            for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(OSError):
                    if os.readlink(descriptor) in sockets:
                        return True
        return False
