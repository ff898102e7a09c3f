"""Opens connections through pyodbc and Microsoft's ODBC driver."""

import platform
import re
import ssl  # noqa: F401 - once the driver has loaded the system's OpenSSL, Python's own cannot load
import struct
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

lazy from azure.core.exceptions import AzureError, ClientAuthenticationError

from shared.common.credentials import azure_credential
from shared.common.errors import LakeloadError, TransientError
from shared.common.redaction import describe_error
from shared.databases.mssql.address import Address, connection_string
from shared.databases.mssql.clocks import offset_text
from shared.databases.mssql.parameters import OFFSET

_SCOPE = "https://database.windows.net/.default"
_ACCESS_TOKEN = 1256  # SQL_COPT_SS_ACCESS_TOKEN
_DRIVER_NAME = re.compile(r"ODBC Driver (\d+) for SQL Server")


def odbc() -> Any:
    """Import the pyodbc module."""
    try:
        import pyodbc
    except ImportError as error:
        raise LakeloadError(
            f"SQL Server needs the unixODBC library, which pyodbc could not load ({error}); "
            "install it with `apt-get install unixodbc` or `brew install unixodbc`"
        ) from None
    pyodbc.pooling = False  # a connection that we close must end, with its locks and temporary tables
    return pyodbc


def open_connection(address: Address) -> Any:
    """Connect through ODBC, and sign in."""
    pyodbc = odbc()
    # Without UseFMTONLY the driver cannot describe a temporary table's parameters.
    keywords = {"driver": choose_driver(address.driver, pyodbc.drivers()), "usefmtonly": "yes"}
    # Sessions begin their own transactions: the driver's implicit ones start too late for sp_getapplock
    # and SAVE TRANSACTION, and start afresh, unnoticed, after the server has rolled one back.
    connection = pyodbc.connect(
        connection_string({**keywords, **address.keywords}),
        autocommit=True,
        timeout=address.login_seconds,
        attrs_before=token_attributes() if address.uses_token else {},
    )
    # Else the driver converts varchar to the character set of the process's locale.
    connection.setdecoding(pyodbc.SQL_CHAR, encoding="utf-16le", ctype=pyodbc.SQL_WCHAR)
    connection.add_output_converter(OFFSET, offset_text)
    return connection


def token_attributes() -> dict[int, bytes]:
    """Get an Entra token, as the attributes that ODBC takes before it connects."""
    try:
        token = azure_credential().get_token(_SCOPE).token.encode("utf-16-le")
    except ClientAuthenticationError as error:
        raise LakeloadError(
            "the SQL Server connection has no password, and no Entra identity could sign in; give the app "
            f"a managed identity, or run `az login` ({describe_error(error)})"
        ) from None
    except AzureError as error:
        raise TransientError(f"Entra did not answer: {describe_error(error)}") from None
    return {_ACCESS_TOKEN: struct.pack("<I", len(token)) + token}


def choose_driver(named: str | None, installed: list[str]) -> str:
    """Choose an installed ODBC driver.

    The portal's strings name a version that may not be here, so only another kind of name is binding.
    """
    if named and (named in installed or not _DRIVER_NAME.fullmatch(named)):
        return named
    versions = {int(match[1]): name for name in installed if (match := _DRIVER_NAME.fullmatch(name))}
    if (newest := max(versions, default=0)) >= 17:
        return versions[newest]
    if bundled := _bundled_driver():
        return str(bundled)
    raise LakeloadError("SQL Server needs Microsoft's ODBC Driver 18 for SQL Server; install it")


def _bundled_driver() -> Path | None:
    package = find_spec("mssql_python_odbc")
    if sys.platform not in ("linux", "darwin") or not package or not package.origin:
        return None  # Windows loads registered drivers only
    if sys.platform == "darwin":
        system = "macos"
    elif Path("/etc/alpine-release").exists():
        system = "linux/alpine"
    else:
        system = "linux/debian_ubuntu" if Path("/etc/debian_version").exists() else "linux/rhel"
    machine = platform.machine().replace("aarch64", "arm64")
    return max(Path(package.origin).parent.glob(f"libs/{system}/{machine}/lib/libmsodbcsql*"), default=None)
