"""A PyMySQL connection that loads data from memory, and can be made to send no file."""

import socket
import ssl
from contextlib import suppress
from typing import Any

import pymysql
from pymysql.constants import CLIENT, COMMAND, CR
lazy import certifi

from shared.common.errors import ConfigError
from shared.databases.addresses import Address, plain_key

_PACKET_BYTES = 1 << 18  # under any server's max_allowed_packet
_MODES = {
    **dict.fromkeys(["disabled", "disable", "none"], "disabled"),
    **dict.fromkeys(["preferred", "prefer"], "preferred"),
    **dict.fromkeys(["required", "require"], "required"),
    **dict.fromkeys(["verifyidentity", "verifyfull"], "verify_identity"),
    "verifyca": "verify_ca",
}
_KNOWN = {"sslmode", "sslca", "sslcert", "sslkey", "unixsocket", "ssl", "usessl", "requiressl"}
# Other clients' tuning, which the portal's strings and copied URLs carry.
_IGNORED = {"charset", "characterset", "servertimezone", "pooling", "autoreconnect"}


def tls_mode(address: Address) -> str:
    options = address.options
    if options.keys() - _KNOWN - _IGNORED:
        # Its name is not shown: it may be the end of a password that needed quotes.
        raise ConfigError(
            "the MySQL connection string has a setting that lakeload does not know; "
            "it takes ssl_mode, ssl_ca, ssl_cert, ssl_key and unix_socket"
        )
    wanted = any(options.get(key, "").lower() == "true" for key in ("ssl", "usessl", "requiressl"))
    default = "verifyidentity" if options.get("sslca") else "required" if wanted else "preferred"
    mode = _MODES.get(plain_key(options.get("sslmode", default)).removeprefix("mysqlsslmode."))
    if mode is None:
        raise ConfigError(
            "ssl_mode must be one of disabled, preferred, required, verify_ca and verify_identity"
        )
    # Under `required`, which the portal suggests, any certificate passes.
    return "verify_identity" if address.on_azure and mode in ("preferred", "required") else mode


def _tls_context(options: dict[str, str], mode: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = mode == "verify_identity"
    try:
        if mode == "required":
            context.verify_mode = ssl.CERT_NONE
        else:
            context.load_verify_locations(options.get("sslca") or certifi.where())
        if "sslcert" in options:
            context.load_cert_chain(options["sslcert"], options.get("sslkey"))
    except OSError as error:
        raise ConfigError(f"cannot use the file in ssl_ca, ssl_cert or ssl_key: {error.strerror}") from None
    return context


class Connection(pymysql.Connection):
    def __init__(self, address: Address) -> None:
        mode, socket_path = tls_mode(address), address.host if address.host.startswith("/") else None
        super().__init__(
            host=address.host,
            port=address.port or 3306,
            unix_socket=address.options.get("unixsocket", socket_path),
            user=address.user,
            password=address.password.encode(),
            database=address.database,
            charset="utf8mb4",
            connect_timeout=30,
            read_timeout=30,  # for a server that accepts and never greets
            ssl=None if mode in ("disabled", "preferred") else _tls_context(address.options, mode),
            ssl_disabled=mode == "disabled",
            # With local_infile left off, the driver refuses a server's request for a file.
            client_flag=CLIENT.FOUND_ROWS | CLIENT.MULTI_STATEMENTS | CLIENT.LOCAL_FILES,
            program_name="lakeload",
        )
        self._wait_while_the_server_lives()

    def _wait_while_the_server_lives(self: Any) -> None:
        """A statement may take any time, so only keepalives can tell that the server has gone."""
        self._read_timeout = None
        for name, value in {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}.items():
            if not self.unix_socket and hasattr(socket, name):
                self._sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    def _read_query_result(self, unbuffered: bool = False) -> int:
        try:
            return super()._read_query_result(unbuffered)  # type: ignore[misc]
        except RuntimeError:
            self.abandon()
            raise pymysql.ProgrammingError(
                CR.CR_UNKNOWN_ERROR, "the server asked for a local file, and lakeload sends none"
            ) from None

    def load(self: Any, statement: str, data: memoryview) -> int:
        """Run LOAD DATA LOCAL with these bytes, whichever file the server asks for."""
        self._execute_command(COMMAND.COM_QUERY, statement)
        try:
            self._read_packet()
            for start in range(0, len(data), _PACKET_BYTES):
                self.write_packet(bytes(data[start : start + _PACKET_BYTES]))
            self.write_packet(b"")
        except KeyboardInterrupt:
            self.abandon()
            raise
        return self._read_query_result()

    def abandon(self: Any) -> None:
        """Close without reading the rest of a result."""
        if self._result is not None:
            self._result.unbuffered_active = self._result.has_next = False
        with suppress(pymysql.Error):
            self._force_close()
