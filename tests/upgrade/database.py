"""A database reached through its own driver, as a user's tools would reach it."""

import re
import sqlite3
import struct
from contextlib import closing
from datetime import UTC, date, datetime, timedelta, timezone
from urllib.parse import unquote, urlsplit

DIALECTS = ("sqlite", "postgresql", "mysql", "mssql")

_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d[.\d]*(Z|[+-]\d\d:\d\d)?")
_DATETIMEOFFSET = -155


class Database:
    def __init__(self, url):
        self.url, self.dialect = url, url.partition(":")[0]
        self._connection = _connect(self.dialect, url)

    def close(self):
        self._connection.close()

    def execute(self, *statements):
        with closing(self._connection.cursor()) as cursor:
            for statement in statements:
                cursor.execute(statement)

    def query(self, sql):
        """The names of the columns, and the rows."""
        with closing(self._connection.cursor()) as cursor:
            cursor.execute(sql)
            return [column[0] for column in cursor.description], [tuple(row) for row in cursor.fetchall()]

    def select(self, sql):
        return self.query(sql)[1]

    def insert(self, table, *rows):
        self.execute(*self.insert_statements(table, rows))

    def insert_statements(self, table, rows):
        lines = [f"({', '.join(map(self._literal, row))})" for row in rows]
        # SQL Server takes 1,000 rows in a statement.
        pages = (lines[start : start + 1000] for start in range(0, len(lines), 1000))
        return [f"INSERT INTO {table} VALUES\n" + ",\n".join(page) for page in pages]

    def rows(self, table, columns="*"):
        """Sorted, without lakeload's own columns, and with dates and times as text in UTC."""
        names, rows = self.query(f"SELECT {columns} FROM {table}")
        kept = [place for place, name in enumerate(names) if not name.startswith("_lakeload")]
        return in_order(tuple(_plain(row[place]) for place in kept) for row in rows)

    def _literal(self, value):
        match value:
            case None:
                return "NULL"
            case int() | float():
                return repr(value)
            case bytes():
                spellings = {"postgresql": "'\\x{}'", "mssql": "0x{}"}
                return spellings.get(self.dialect, "X'{}'").format(value.hex())
        text = str(value).replace("'", "''")
        if self.dialect == "mysql":
            text = text.replace("\\", "\\\\")
        return f"N'{text}'" if self.dialect == "mssql" and not text.isascii() else f"'{text}'"


def in_order(rows):
    return sorted(rows, key=lambda row: [(value is not None, value) for value in row])


def _plain(value):
    if isinstance(value, str) and _TIME.fullmatch(value):
        value = datetime.fromisoformat(value)
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    return str(value) if isinstance(value, date) else value


def _connect(dialect, url):
    if dialect == "sqlite":
        return sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)
    if dialect == "postgresql":
        import psycopg

        return psycopg.connect(url, autocommit=True, options="-c timezone=UTC")
    if dialect == "mysql":
        import pymysql

        parts = urlsplit(url)
        return pymysql.connect(
            host=parts.hostname,
            port=parts.port or 3306,
            user=unquote(parts.username or ""),
            password=unquote(parts.password or ""),
            database=parts.path[1:],
            autocommit=True,
            init_command="SET time_zone = '+00:00'",
        )
    from tests.support.mssql import SqlServer  # which finds the ODBC driver

    connection = SqlServer(url).connect()
    connection.add_output_converter(_DATETIMEOFFSET, _offset_time)
    return connection


def _offset_time(raw):
    *fields, nanoseconds, hours, minutes = struct.unpack("<6hI2h", raw)
    return datetime(*fields, nanoseconds // 1000, timezone(timedelta(hours=hours, minutes=minutes)))
