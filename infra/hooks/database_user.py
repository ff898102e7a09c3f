"""azd's hook that gives the app's identity a user in the database. Bicep cannot run SQL."""

import os
import re
import sys
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from urllib.parse import urljoin

import requests
from azure.core.exceptions import ClientAuthenticationError
from azure.identity import AzureDeveloperCliCredential

from shared.common.credentials import azure_credential, use_credential
from shared.common.errors import LakeloadError, TransientError
from shared.databases.mssql import SqlServer

SKIP_SETTING = "LAKELOAD_SKIP_DATABASE_USER"
_PATIENCE_SECONDS = 300  # the longest that a firewall rule takes to act
_PAUSE_SECONDS = 10


def user_statements(database: SqlServer, name: str, client_id: str, roles: Sequence[str]) -> list[str]:
    """By SID, since FROM EXTERNAL PROVIDER needs the right to read the directory."""
    user, sid = database.quote(name), f"0x{uuid.UUID(client_id).bytes_le.hex().upper()}"
    return [
        f"IF NOT EXISTS (SELECT 1 FROM sys.database_principals WHERE sid = {sid}) "
        f"CREATE USER {user} WITH SID = {sid}, TYPE = E",
        *(f"ALTER ROLE {database.quote(role)} ADD MEMBER {user}" for role in roles),
    ]


def refused_address(error: LakeloadError) -> str | None:
    """This computer's address as the server's firewall saw it."""
    found = re.search(r"IP address '([\d.]+)' is not allowed", str(error))
    return found[1] if found else None


@contextmanager
def firewall_open(server_url: str, address: str) -> Iterator[None]:
    def call(method: str, body: dict[str, dict[str, str]] | None = None) -> None:
        try:
            token = azure_credential().get_token(urljoin(server_url, "/.default")).token
            requests.request(
                method,
                f"{server_url}/firewallRules/lakeload-deploying?api-version=2021-11-01",
                json=body,
                headers={"Authorization": f"Bearer {token}"},
                timeout=60,
            ).raise_for_status()
        except requests.RequestException as error:
            raise LakeloadError(f"Could not change the firewall rule lakeload-deploying: {error}") from None

    call("PUT", {"properties": {"startIpAddress": address, "endIpAddress": address}})
    try:
        yield
    finally:
        call("DELETE")


def execute(database: SqlServer, statements: Sequence[str], own_server_url: str) -> None:
    """Only a server that the template created has its firewall opened."""
    deadline, opened = time.monotonic() + _PATIENCE_SECONDS, False
    with ExitStack() as stack:
        while True:
            try:
                with database.transaction() as session:
                    for statement in statements:
                        session.execute(statement)
                return
            except LakeloadError as error:
                address = refused_address(error)
                may_pass = bool(own_server_url) if address else isinstance(error, TransientError)
                if not may_pass or time.monotonic() > deadline:
                    raise
            if address and not opened:
                stack.enter_context(firewall_open(own_server_url, address))
                opened = True
            time.sleep(_PAUSE_SECONDS)


def main(outputs: Mapping[str, str]) -> int:
    """`outputs` are those of main.bicep."""
    if not outputs.get("LAKELOAD_APP_CLIENT_ID"):
        print("The deployment's outputs are missing; run: azd hooks run postprovision", file=sys.stderr)
        return 1
    if not outputs.get("WAREHOUSE") or outputs.get(SKIP_SETTING) == "true":
        return 0
    database, name = SqlServer(outputs["WAREHOUSE"]), outputs["LAKELOAD_APP_NAME"]
    roles = [role for role in outputs["LAKELOAD_SQL_ROLES"].split(",") if role]
    statements = user_statements(database, name, outputs["LAKELOAD_APP_CLIENT_ID"], roles)
    try:
        execute(database, statements, outputs["LAKELOAD_SQL_SERVER_URL"])
    except (LakeloadError, ClientAuthenticationError) as error:
        script = "".join(f"{statement};\n" for statement in statements)
        print(
            f"Could not create the app's database user: {error}\n\n"
            f"Have an Entra administrator run this in the database:\n\n{script}\n"
            f"Then run `azd env set {SKIP_SETTING} true`, and `azd up` again.",
            file=sys.stderr,
        )
        return 1
    finally:
        database.close()
    rights = f"the roles {', '.join(roles)}" if roles else f"no role; see `lakeload ddl --user {name}`"
    print(f"The database has the user {name}, with {rights}.")
    return 0


if __name__ == "__main__":
    use_credential(AzureDeveloperCliCredential(tenant_id=os.environ.get("AZURE_TENANT_ID", "")))
    sys.exit(main(os.environ))
