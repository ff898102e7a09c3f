"""Where a PostgreSQL or MySQL server is, from a URL or a list of settings."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from shared.common.errors import ConfigError
from shared.common.redaction import keep_secret

_AZURE = re.compile(
    r"\.(postgres|mysql|mariadb)\.(database|cosmos)\.(azure\.com|usgovcloudapi\.net|chinacloudapi\.cn)$"
)
_SETTING = re.compile(r"""\s*([^=;]+?)\s*=\s*("(?:[^"]|"")*"|'(?:[^']|'')*'|[^;]*?)\s*(?:;[\s;]*|$)""")
_LIBPQ_SETTING = re.compile(r"\s*(\w+)\s*=\s*('(?:[^'\\]|\\.)*'|(?:[^\s\\']|\\.)(?:[^\s\\]|\\.)*)(?:\s+|$)")
_SYNONYMS = {
    **dict.fromkeys(["server", "datasource", "hostname"], "host"),
    **dict.fromkeys(["userid", "uid", "username"], "user"),
    **dict.fromkeys(["dbname", "initialcatalog"], "database"),
    "pwd": "password",
}


@dataclass(frozen=True)
class Address:
    """Holds the settings of a PostgreSQL or MySQL connection string."""

    host: str
    port: int | None
    database: str
    user: str
    password: str = field(repr=False)
    options: dict[str, str] = field(repr=False)  # by `plain_key`

    @property
    def on_azure(self) -> bool:
        """Tell whether the host is an Azure Database server."""
        return azure_service(self.host) is not None

    def identity(self, scheme: str, port: int) -> str:
        """Name the server and the database, without credentials."""
        local = self.host in ("", "127.0.0.1", "::1") or self.host.startswith("/")
        return f"{scheme}://{'localhost' if local else self.host}:{port}/{self.database}"


def azure_service(host: str) -> str | None:
    """Name the Azure database service that a host belongs to, if any."""
    match = _AZURE.search(host.lower().rstrip("."))
    return match[1] if match else None


def plain_key(key: str) -> str:
    """Reduce a setting's name to what `Ssl Mode`, `ssl-mode` and `sslMode` share."""
    return re.sub(r"[\s_-]", "", key.lower())


def _by_plain_key(settings: list[tuple[str, str]]) -> dict[str, str]:
    return {_SYNONYMS.get(plain_key(key), plain_key(key)): value for key, value in settings}


def _matches(pattern: re.Pattern[str], text: str) -> list[tuple[str, str]]:
    """The keys and values, if the text holds nothing else."""
    return [] if pattern.sub("", text) else pattern.findall(text)


def _unquoted(value: str) -> str:
    quote = value[:1]
    quoted = len(value) > 1 and quote in "'\"" and value.endswith(quote)
    return value[1:-1].replace(quote * 2, quote) if quoted else value


def ado_settings(text: str) -> dict[str, str]:
    """Parse the settings of `Server=x;User Id=y`."""
    return _by_plain_key([(key, _unquoted(value)) for key, value in _matches(_SETTING, text)])


def libpq_settings(text: str) -> dict[str, str]:
    """Parse the settings of `host=x user=y`."""
    pairs = [
        (key, value[1:-1] if value[0] == "'" else value) for key, value in _matches(_LIBPQ_SETTING, text)
    ]
    return _by_plain_key([(key, re.sub(r"\\(.)", r"\1", value)) for key, value in pairs])


def url_settings(url: str) -> dict[str, str]:
    """Parse the settings of a database URL."""
    try:
        parts = urlsplit(url)
        port = parts.port
        # Otherwise a piece of the password would pass for the host or the database, and be shown.
        if "#" in url or "@" in parts.path or "@" in parts.query.partition("=")[0]:
            raise ValueError
    except ValueError:
        raise ConfigError(
            "the database URL is malformed; write scheme://user:password@host:port/database, "
            "with any of / ? # [ ] % in the password percent-encoded"
        ) from None
    keep_secret(parts.password)
    given = {"host": parts.hostname, "user": parts.username, "password": parts.password}
    pairs = [(key, value or "") for key, value in given.items()]
    pairs += [("port", str(port or "")), ("database", parts.path[1:])]
    pairs += [item.partition("=")[::2] for item in parts.query.split("&") if item]
    return _by_plain_key([(key, unquote(value)) for key, value in pairs])


def address_of(settings: dict[str, str]) -> Address:
    """Build an address from settings, and mark its passwords as secrets."""
    options = dict(settings)
    host, port, database, user, password = (
        options.pop(key, "") for key in ("host", "port", "database", "user", "password")
    )
    keep_secret(password)
    keep_secret(options.get("sslpassword"))
    if port and not (port.isdecimal() and 0 < int(port) < 65536):
        raise ConfigError("the port in the database's connection string must be a number from 1 to 65535")
    if not database:
        raise ConfigError("the connection string names no database; add one, as in host:port/database")
    host = host if host.startswith("/") else host.lower().rstrip(".")
    return Address(host, int(port) if port else None, database, user, password, options)
