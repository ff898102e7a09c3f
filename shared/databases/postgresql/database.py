"""PostgreSQL."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from typing import Any, override

import psycopg
from psycopg.conninfo import make_conninfo
lazy import certifi

from shared.common.columns import Column, ColumnType
from shared.common.errors import ConfigError, LakeloadError, RowsRefused, TransientError
from shared.databases.addresses import Address, plain_key
from shared.databases.base import Database, Result
from shared.databases.placeholders import as_subquery, scanner, to_format_style
from shared.databases.pool import Pool
from shared.databases.postgresql import transactions, types
from shared.databases.postgresql.errors import condition_of
from shared.databases.postgresql.partitions import DatePartitions
from shared.databases.postgresql.session import RELATIONS, PostgresSession, local_settings
from shared.databases.tables import Table, TableName
from shared.databases.transactions import Transaction
lazy from shared.databases.postgresql.streaming import selected, stream

_TOKENS = scanner(
    r"(?<!\w)[eE]'(?:[^'\\]|\\.|'')*'",
    "'[^']*'",
    '"[^"]*"',
    r"--[^\n]*",
    r"(?<![\w$])\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?\$(?P=tag)\$",
)
_DEFAULTS = {
    "application_name": "lakeload",
    "connect_timeout": "30",
    "keepalives_idle": "60",
    "keepalives_interval": "10",
    "keepalives_count": "6",
}
_SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_NPGSQL = {"timeout": "connecttimeout", "rootcertificate": "sslrootcert"}
_CLIENT_TUNING = ("pooling", "minpoolsize", "maxpoolsize", "commandtimeout", "trustservercertificate", "ssl")


def connection_settings(address: Address) -> dict[str, str]:
    """Convert an address to libpq's keywords."""
    keywords = {
        plain_key(name := option.keyword.decode()): name for option in psycopg.pq.Conninfo.get_defaults()
    }
    given = {
        _NPGSQL.get(key, key): value for key, value in address.options.items() if key not in _CLIENT_TUNING
    }
    if given.keys() - keywords.keys():
        # Its name is not shown: it may be the end of a password that needed quotes.
        raise ConfigError(
            "the PostgreSQL connection string has a setting that libpq does not know; remove it"
        )
    settings = _DEFAULTS | {keywords[key]: value for key, value in given.items()}
    if mode := settings.get("sslmode", "require" if address.options.get("ssl") == "true" else None):
        modes = {plain_key(name): name for name in _SSL_MODES}
        if plain_key(mode) not in modes:
            raise ConfigError(f"sslmode must be one of {', '.join(_SSL_MODES)}")
        settings["sslmode"] = modes[plain_key(mode)]
    if address.on_azure and settings.get("sslmode") != "disable":
        # Under libpq's `require`, which the portal suggests, any certificate passes.
        settings["sslmode"] = "verify-ca" if settings.get("sslmode") == "verify-ca" else "verify-full"
        settings.setdefault("sslrootcert", certifi.where())
    place = {"host": address.host, "port": str(address.port or 5432), "dbname": address.database}
    login = {"user": address.user, "password": address.password, "client_encoding": "UTF8"}
    return {key: value for key, value in (settings | place | login).items() if value}


class Postgres(Database):
    """Connects to PostgreSQL, and writes its SQL."""

    dialect = "postgresql"
    partitions_class = DatePartitions
    session_class = PostgresSession
    cascading_keys_sql = """
        SELECT n.nspname, r.relname, k.conname, theirs.attname, ours.attname
        FROM pg_constraint k CROSS JOIN unnest(k.conkey, k.confkey) AS pair (theirs, ours)
        JOIN pg_class r ON r.oid = k.conrelid JOIN pg_namespace n ON n.oid = r.relnamespace
        JOIN pg_attribute theirs ON theirs.attrelid = k.conrelid AND theirs.attnum = pair.theirs
        JOIN pg_attribute ours ON ours.attrelid = k.confrelid AND ours.attnum = pair.ours
        WHERE k.confrelid = to_regclass(quote_ident(?) || '.' || quote_ident(?))
            AND k.confdeltype IN ('c', 'n', 'd') AND k.conparentid = 0"""
    driver_errors = (psycopg.Error,)

    def __init__(self, address: Address) -> None:
        # On Azure, port 6432 is the same server's pooler.
        port = 5432 if address.on_azure and address.port == 6432 else address.port or 5432
        super().__init__(address.identity("postgresql", port))
        self._conninfo = make_conninfo("", **connection_settings(address))
        self._readers = Pool()

    @override
    def close(self) -> None:
        super().close()
        self._readers.close()

    @override
    def connect(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self._conninfo, autocommit=True, prepare_threshold=None)

    @override
    def classify(self, error: Exception) -> tuple[type[LakeloadError], str]:
        assert isinstance(error, psycopg.Error)
        report = error.diag
        if not error.sqlstate:
            message = " ".join(str(error).split())
            if isinstance(error, psycopg.OperationalError | psycopg.InterfaceError):
                return condition_of(None, message), message
            return RowsRefused if isinstance(error, psycopg.DataError) else LakeloadError, message
        # COPY's line is not the file's, so only its column is kept.
        column = re.match(r"COPY .*?, line \d+, (column [^:\n]*)", report.context or "")
        parts = [column and column[1], report.message_primary, report.message_detail, report.message_hint]
        message = ": ".join(part[:500] for part in parts if part)
        if error.sqlstate == "23505" and report.schema_name == "pg_catalog":
            return TransientError, message  # someone else created the same object just now
        return condition_of(error.sqlstate, message), message

    @override
    def bind(self, sql: str, parameters: Sequence[Any]) -> tuple[str, Sequence[Any]]:
        return to_format_style(sql, _TOKENS, len(parameters)), tuple(parameters)

    @override
    @contextmanager
    def read(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Result]:
        select = as_subquery(sql, _TOKENS)
        with self.transaction(read_only=True) as session:
            if parameters:  # COPY takes none, so the driver writes them as literals
                with self.translating(), psycopg.ClientCursor(session.connection) as writer:
                    select = writer.mogrify(*self.bind(select, parameters))
            with session.cursor(f"SELECT * FROM ({select}) q LIMIT 0") as cursor:
                described = cursor.pgresult
                oids = [described.ftype(place) for place in range(described.nfields)]
                columns = tuple(
                    Column(column.name, types.column_type(oids[place], described.fmod(place)))
                    for place, column in enumerate(cursor.description)
                )
        aliases = [f"c{place}" for place in range(len(oids))]
        values = ", ".join(map(selected, aliases, oids, strict=True))
        outer = f"SELECT {values} FROM ({select}) q ({', '.join(aliases)})"
        with closing(stream(self._conninfo, self._readers, local_settings(), outer, columns)) as batches:
            yield Result(columns, batches)

    @override
    def open_transactions(self, table: Table | None) -> tuple[int, list[Transaction] | None]:
        return transactions.open_transactions(self, table)

    @override
    def table_names(self) -> list[TableName]:
        ours = "n.nspname !~ '^pg_' AND n.nspname != 'information_schema' AND NOT c.relispartition"
        with self.transaction(read_only=True) as session:
            return [TableName(*row) for row in session.query(f"{RELATIONS} AND {ours} ORDER BY 2, 1")]

    @override
    def table_name(self, text: str) -> TableName:
        name = super().table_name(text)
        if not self.name_fits(name.name):  # the server would cut it, and two names could become one
            raise ConfigError(f"{text!r} is too long: PostgreSQL's names have at most 63 bytes")
        return name

    @override
    def name_fits(self, name: str) -> bool:
        return len(name.encode()) <= 63

    @override
    def column_name(self, header: str) -> str:
        reserved = header in ("tableoid", "xmin", "xmax", "cmin", "cmax", "ctid")  # every table has these
        return f"{header}_" if reserved else super().column_name(header)

    @override
    def storable(self, type: ColumnType, *, key: bool = False) -> ColumnType:
        return types.storable(type, key)

    @override
    def type_sql(self, type: ColumnType, *, key: bool = False) -> str:
        return types.type_sql(type, key)

    @override
    def storage_sql(self, table: Table) -> str:
        return types.storage_sql(table)

    @override
    def create_schema_sql(self, table: TableName) -> list[str]:
        if not table.schema:
            return []
        # IF NOT EXISTS would need the right to create schemas even where this one is there.
        schema = self.quote(table.schema)
        block = (
            f"BEGIN IF to_regnamespace({_literal(schema)}) IS NULL THEN CREATE SCHEMA {schema}; END IF; END"
        )
        return [f"DO {_literal(block)}"]

    @override
    def finds(self, table: Table, key: Sequence[str], alias: str, staged: str) -> str:
        arrays = any("[]" in (column.native or "") for column in table.columns if column.name in key)
        if set(key) != set(table.key) or arrays:
            return super().finds(table, key, alias, staged)
        # Only the index can serve ANY; for an `=`, the whole table may be read for each chunk of a load.
        return " AND ".join(f"{alias}.{name} = ANY (ARRAY[{staged}.{name}])" for name in map(self.quote, key))

    @override
    def call_sql(self, procedure: str, arguments: int) -> str:
        quoted = self.quote(self.table_name(procedure))
        # The server folds a name without quotes, as it did when the function was made.
        name = procedure if re.fullmatch(r"[\w.]+", procedure) else quoted
        return f"SELECT * FROM {name}({', '.join('?' * arguments)})"

    @override
    def time_parameter(self, local: datetime) -> Any:
        # The server reads such text as the instant or as the wall clock, whichever the column holds.
        return local.isoformat(" ")

    @override
    def time_argument(self, moment: datetime) -> Any:
        return self.time_parameter(moment.replace(tzinfo=UTC))

    @override
    def equals_exactly(self, column: str) -> str:
        # The first test can use an index, under any collation; the second decides.
        name = self.quote(column)
        return f'({name}::text, {name}::text COLLATE "C") IN (SELECT v, v FROM (SELECT ?::text) p (v))'


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
