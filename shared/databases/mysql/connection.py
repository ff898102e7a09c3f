"""Opens a PyMySQL connection, with TLS as the address asks. It never sends the server a local file."""

import socket
import ssl
import threading
from contextlib import suppress

import pymysql
from pymysql.constants import CLIENT, CR
lazy import certifi

from shared.common.errors import ConfigError
from shared.databases.addresses import Address, plain_key

CONNECT_SECONDS = 30.0
# A statement may take any time, so only keepalives can tell that the server has gone.
_KEEPALIVES = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}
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
    """Give the TLS mode that an address asks for, and refuse an unknown setting."""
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


def open_connection(address: Address) -> pymysql.Connection:
    """Connect and sign in."""
    mode, socket_path = tls_mode(address), address.host if address.host.startswith("/") else None
    # Leave local_infile off: with it, the driver sends whichever file the server names.
    connection = pymysql.Connection(
        host=address.host,
        port=address.port or 3306,
        unix_socket=address.options.get("unixsocket", socket_path),
        user=address.user,
        password=address.password.encode(),
        database=address.database,
        charset="utf8mb4",
        ssl=None if mode in ("disabled", "preferred") else _tls_context(address.options, mode),
        ssl_disabled=mode == "disabled",
        client_flag=CLIENT.FOUND_ROWS | CLIENT.MULTI_STATEMENTS,
        program_name="lakeload",
        defer_connect=True,
    )
    if connection.unix_socket:
        connection.connect()
        return connection
    try:
        _connect_over_tcp(connection)
    except OSError as error:
        message = f"Can't connect to MySQL server on {connection.host!r} ({error})"
        raise pymysql.OperationalError(CR.CR_CONN_HOST_ERROR, message) from None
    return connection


def _connect_over_tcp(connection: pymysql.Connection) -> None:
    with socket.create_connection((connection.host, connection.port), CONNECT_SECONDS) as tcp:
        tcp.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in {"TCP_NODELAY": 1, **_KEEPALIVES}.items():
            if hasattr(socket, name):
                tcp.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

        def hang_up() -> None:
            with suppress(OSError):
                tcp.shutdown(socket.SHUT_RDWR)

        # For a server that accepts and never greets. The driver's read_timeout would limit statements too.
        timer = threading.Timer(CONNECT_SECONDS, hang_up)
        timer.start()
        try:
            connection.connect(tcp.dup())
        finally:
            timer.cancel()
