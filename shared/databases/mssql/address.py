"""Where a database is and how to sign in, from a URL or from a string as the Azure portal shows it."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from shared.common.errors import ConfigError
from shared.common.redaction import keep_secret
from shared.databases.addresses import plain_key, url_settings

_FORMS = "write mssql://user:password@host:1433/database, or paste the string that the Azure portal shows"
# ADO.NET's and JDBC's keywords, in lower case and without spaces, that ODBC spells otherwise.
_KEYWORDS = {
    **dict.fromkeys(["datasource", "address", "addr", "networkaddress", "servername"], "server"),
    **dict.fromkeys(["initialcatalog", "databasename"], "database"),
    **dict.fromkeys(["userid", "user", "username", "msiclientid"], "uid"),
    **dict.fromkeys(["connectiontimeout", "connecttimeout", "logintimeout"], "timeout"),
    "password": "pwd",
    "applicationname": "app",
    **dict.fromkeys(["integratedsecurity", "trustedconnection"], "trusted_connection"),
}
_SWITCHES = {"encrypt", "trustservercertificate", "multisubnetfailover", "trusted_connection"}
_SWITCH_VALUES = {"true": "yes", "sspi": "yes", "mandatory": "yes", "false": "no", "optional": "no"}
_UNUSED = {"persistsecurityinfo", "multipleactiveresultsets", "marsconnection", "pooling", "maxpoolsize"}
_MANAGED_IDENTITY = {"activedirectorymanagedidentity", "activedirectorymsi"}
_AMBIENT = {"activedirectorydefault", "activedirectoryintegrated", "activedirectoryinteractive"}
_BRACED, _QUOTED = r"\{(?:[^}]|\}\})*\}", r""""(?:[^"]|"")*"|'(?:[^']|'')*'"""
_SERVER = re.compile(r"(?:tcp:)?\s*([^,\s][^,]*?)\s*(?:,\s*(\d+))?", re.IGNORECASE)
_LOGIN_SECONDS = 30


@dataclass(frozen=True)
class Address:
    """Holds the settings of a SQL Server connection string."""

    identity: str
    keywords: Mapping[str, str] = field(repr=False)  # ODBC's, in lower case
    driver: str | None
    login_seconds: int
    uses_token: bool


def parse_address(text: str) -> Address:
    """Parse a SQL Server URL or connection string."""
    given: dict[str, str] = {}
    for written, value in _pairs(text.strip()):
        name = plain_key(written)
        name = _KEYWORDS.get(name, name)
        if value and name not in _UNUSED:
            given[name] = _SWITCH_VALUES.get(value.lower(), value.lower()) if name in _SWITCHES else value
    keep_secret(given.get("pwd"))
    server = _SERVER.fullmatch(given.get("server", ""))
    if not server or "database" not in given:
        raise ConfigError(f"the SQL Server connection must name a server and a database; {_FORMS}")
    host, port = server[1], given.pop("portnumber", server[2])
    if not (seconds := given.pop("timeout", str(_LOGIN_SECONDS))).isdecimal():
        raise ConfigError("the SQL Server connection's timeout must be a whole number of seconds")
    if given.get("hostnameincertificate", "").startswith("*"):
        del given["hostnameincertificate"]  # JDBC needs the wildcard; ODBC matches it to the host by itself
    uses_token, driver = _settle_sign_in(given), given.pop("driver", None)
    given["server"] = f"tcp:{host},{port}" if port else f"tcp:{host}"
    place = host if "\\" in host and not port else f"{host}:{port or 1433}"
    keywords = {"encrypt": "yes", "trustservercertificate": "no", "app": "lakeload", **given}
    return Address(f"mssql://{place}/{given['database']}".lower(), keywords, driver, int(seconds), uses_token)


def connection_string(keywords: Mapping[str, str]) -> str:
    """Write keywords as an ODBC connection string."""
    return ";".join(f"{name}={{{value.replace('}', '}}')}}}" for name, value in keywords.items())


def _settle_sign_in(given: dict[str, str]) -> bool:
    """Whether an Entra token signs in. If so, drop the keywords that the driver refuses beside one."""
    written = given.pop("authentication", "").replace(" ", "")
    method = written.lower()
    if given.get("trusted_connection") == "yes":
        return False
    given.pop("trusted_connection", None)
    if method in _MANAGED_IDENTITY:
        if "uid" in given and given["uid"].lower() != os.environ.get("AZURE_CLIENT_ID", "").lower():
            raise ConfigError(
                "the SQL Server connection names a managed identity that the app does not use; "
                "put its client id in the AZURE_CLIENT_ID setting"
            )
    elif "pwd" in given and method not in _AMBIENT:
        if method not in ("", "sqlpassword", "notspecified"):
            given["authentication"] = written
        return False
    given.pop("uid", None)
    given.pop("pwd", None)
    return True


def _pairs(text: str) -> Iterator[tuple[str, str]]:
    if re.match(r"(mssql(\+\w+)?|sqlserver)://", text, re.IGNORECASE):
        yield from _url_pairs(text)
    elif jdbc := re.fullmatch(r"jdbc:sqlserver://([^;:]*)(?::(\d+))?(?:;(.*))?", text, re.I | re.S):
        yield "server", f"{jdbc[1]},{jdbc[2]}" if jdbc[2] else jdbc[1]
        yield from _keyword_pairs(jdbc[3] or "", _BRACED)
    else:
        # ODBC quotes with braces and ADO.NET with quotation marks; the other's marks are part of a password.
        is_odbc = re.search(r"(^|;)\s*(driver|pwd)\s*=", text, re.IGNORECASE)
        yield from _keyword_pairs(text, _BRACED if is_odbc else _QUOTED)


def _url_pairs(text: str) -> Iterator[tuple[str, str]]:
    settings = url_settings(text)
    host, port = settings.pop("host"), settings.pop("port")
    yield "server", f"{host},{port}" if port else host
    yield from settings.items()


def _keyword_pairs(text: str, quoted: str) -> Iterator[tuple[str, str]]:
    pair = re.compile(rf"([\w ]+?)\s*=\s*(?:({quoted})\s*|([^;]*))(?:;[;\s]*|$)")
    position = 0
    while position < len(text):
        if not (match := pair.match(text, position)):
            raise ConfigError(
                f"the SQL Server connection is not a list of Keyword=value (quote a password that holds ;); "
                f"{_FORMS}"
            )
        name, inside, bare = match.groups()
        yield name, inside[1:-1].replace(inside[-1] * 2, inside[-1]) if inside else bare.strip()
        position = match.end()
