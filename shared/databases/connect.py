"""From a connection string to a database. Only the driver that it needs is imported."""

import re
from pathlib import Path

from shared.common.errors import ConfigError
from shared.databases.addresses import address_of, ado_settings, azure_service, libpq_settings, url_settings
from shared.databases.base import Database
lazy from shared.databases.mssql import SqlServer
lazy from shared.databases.mysql.database import MySql
lazy from shared.databases.postgresql.database import Postgres
lazy from shared.databases.sqlite.database import Sqlite

_SCHEME = re.compile(r"(?:jdbc:)?([a-z]+)(?:\+\w+)?://", re.IGNORECASE)
_SERVER_KEY = re.compile(r"(^|;)\s*(server|data source|address|addr|dsn)\s*=", re.IGNORECASE)
_BY_PORT = {"5432": "postgres", "3306": "mysql"}


def open_database(url: str, directory: Path) -> Database:
    """Open the database that a connection string names.

    Nothing connects until the first statement. A relative SQLite path starts at `directory`.
    """
    text = url.strip()
    product, settings = _recognise(text)
    if product == "sqlite":
        return Sqlite(text.partition("://")[2], directory)
    if product in ("postgres", "postgresql"):
        return Postgres(address_of(settings or url_settings(text.removeprefix("jdbc:"))))
    if product in ("mysql", "mariadb"):
        return MySql(address_of(settings or url_settings(text.removeprefix("jdbc:"))))
    if product in ("mssql", "sqlserver"):
        return SqlServer(text)
    raise ConfigError(
        "the database's connection string is not one that lakeload knows; give a sqlite:///, postgresql://, "
        "mysql:// or mssql:// URL, or a string as the Azure portal shows it"
    )


def _recognise(text: str) -> tuple[str | None, dict[str, str]]:
    """The product, and the settings of a string that is not a URL."""
    if scheme := _SCHEME.match(text):
        return scheme[1].lower(), {}
    if len(settings := libpq_settings(text)) > 1 and re.search(r"(^|\s)dbname\s*=", text):
        return "postgres", settings
    settings = ado_settings(text)
    if product := azure_service(settings.get("host", "")) or _BY_PORT.get(settings.get("port", "")):
        return product, settings
    if _SERVER_KEY.search(text):
        return "mssql", {}
    return "postgres" if "host" in settings else None, settings  # Npgsql alone calls the server Host
