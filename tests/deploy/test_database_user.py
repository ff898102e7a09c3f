import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from infra.hooks import database_user
from infra.hooks.database_user import SKIP_SETTING, firewall_open, main, refused_address, user_statements
from shared.common.credentials import use_credential
from shared.common.errors import LakeloadError
from shared.databases.mssql import SqlServer
from shared.databases.mssql.errors import classify
from tests.deploy.bicep import deploy

CLIENT_ID = "00112233-4455-6677-8899-aabbccddeeff"


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def management():
    """Stands in for Azure's management API, and notes what it is asked."""

    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.calls.append((self.command, self.headers["Authorization"], body and json.loads(body)))
            self.send_response(server.status)
            self.end_headers()

        do_DELETE = do_PUT

    use_credential(SimpleNamespace(get_token=lambda _scope: SimpleNamespace(token="t0ken")))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/servers/s"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_the_sid_is_the_client_id_as_sql_server_casts_it_and_names_stay_names():
    create, grant = user_statements(SqlServer("mssql://127.0.0.1/d"), "app-1", CLIENT_ID, ["a; DROP"])
    assert create.endswith("CREATE USER [app-1] WITH SID = 0x33221100554477668899AABBCCDDEEFF, TYPE = E")
    assert grant == "ALTER ROLE [a; DROP] ADD MEMBER [app-1]"


def test_the_address_is_read_from_the_firewalls_refusal():
    text = (
        "[42000] [Microsoft][ODBC Driver 18 for SQL Server][SQL Server]Cannot open server 's' requested "
        "by the login. Client with IP address '203.0.113.7' is not allowed to access the server. "
        "(40615) (SQLDriverConnect)"
    )
    kind, message = classify(Exception("42000", text))
    assert refused_address(kind(message)) == "203.0.113.7"
    assert refused_address(LakeloadError("Login failed")) is None


def test_the_firewall_is_closed_again_after_a_failure(management):
    with pytest.raises(ZeroDivisionError), firewall_open(management.url, "203.0.113.7"):
        raise ZeroDivisionError
    rule = {"properties": {"startIpAddress": "203.0.113.7", "endIpAddress": "203.0.113.7"}}
    assert management.calls == [("PUT", "Bearer t0ken", rule), ("DELETE", "Bearer t0ken", b"")]


def test_a_refused_rule_is_reported(management):
    management.status = 403
    with (
        pytest.raises(LakeloadError, match=r"firewall rule.*403"),
        firewall_open(management.url, "203.0.113.7"),
    ):
        pass


def test_a_database_that_cannot_be_reached_gives_the_sql_for_an_administrator(
    closed_port, capsys, monkeypatch
):
    monkeypatch.setattr(database_user, "_PATIENCE_SECONDS", 0)
    outputs = deploy().outputs | {"WAREHOUSE": f"mssql://u:secret-word@127.0.0.1:{closed_port}/d?Timeout=1"}
    assert main(outputs) == 1
    printed = capsys.readouterr().err
    assert f"ALTER ROLE [db_ddladmin] ADD MEMBER [{outputs['LAKELOAD_APP_NAME']}];" in printed
    assert SKIP_SETTING in printed
    assert "secret-word" not in printed
    assert main(outputs | {SKIP_SETTING: "true"}) == 0


def test_without_a_database_there_is_nothing_to_do():
    assert main(deploy(sql=None).outputs) == 0
    assert main({}) == 1
