"""The lakeload_* tables in the destination database."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched
from typing import Any

import pyarrow as pa

from shared.common.columns import INTEGER, TEXT, Column, ColumnType, Kind
from shared.common.errors import DuplicateKey, LakeloadError, LostRace
from shared.common.identifiers import text_hash
from shared.databases.base import Database, Session
from shared.databases.tables import Table, TableName
from shared.engine.workspace import Workspace
from shared.values.arrow_types import arrow_type

FORMAT_VERSION = 1
FILE_COLUMN = "_lakeload_file"  # of a created table; joins to lakeload_history.load_id
LONGEST_PATH = 4096  # bytes: Blob Storage's 1,024 characters, or Linux's limit

_HASH = ColumnType(Kind.TEXT, length=32)
_SHORT = ColumnType(Kind.TEXT, length=100)


@dataclass(frozen=True)
class Definition:
    """Describes one of the lakeload_* tables."""

    name: str
    columns: Mapping[str, ColumnType]
    key: tuple[str, ...]
    indexes: tuple[tuple[str, ...], ...] = ()


FORMAT = Definition("lakeload_format", {"version": INTEGER}, ("version",))
STREAMS = Definition(
    "lakeload_streams",
    {
        "stream": _HASH,
        "generation": INTEGER,
        "table_key": _HASH,
        "table_lost": INTEGER,
        "description": TEXT,
        "state": TEXT,
        "recorded_at": _SHORT,
    },
    ("stream",),
)
TABLES = Definition("lakeload_tables", {"table_key": _HASH, "name": TEXT, "state": TEXT}, ("table_key",))
COMMITS = Definition(
    "lakeload_commits",
    {
        "commit_id": INTEGER,
        "stream": _HASH,
        "run_id": _SHORT,
        "file_count": INTEGER,
        "row_count": INTEGER,
        "bad_rows": INTEGER,
        "owed": INTEGER,
        "recorded_at": _SHORT,
    },
    ("commit_id",),
    (("run_id",), ("stream", "owed")),
)
FILES = Definition(
    "lakeload_files",
    {
        "stream": _HASH,
        "path_hash": _HASH,
        "generation": INTEGER,
        "path": TEXT,
        "status": _SHORT,
        "reason": TEXT,
        "version_id": INTEGER,
        "etag": _SHORT,
        "run_id": _SHORT,
        "recorded_at": _SHORT,
        "content_hash": _HASH,
        "content_size": INTEGER,
        "object_id": INTEGER,
        "name_id": INTEGER,
        "opening_id": INTEGER,
        "records": INTEGER,
        "malformed": INTEGER,
        "row_count": INTEGER,
        "rows_id": INTEGER,
        "rows_path": TEXT,
    },
    ("stream", "path_hash"),
    (("stream", "status"), ("object_id",), ("name_id",), ("opening_id",)),
)
HISTORY = Definition(
    "lakeload_history",
    {
        "load_id": INTEGER,
        "stream": _HASH,
        "path_hash": _HASH,
        "path": TEXT,
        "action": _SHORT,
        "reason": TEXT,
        "etag": _SHORT,
        "content_hash": _HASH,
        "row_count": INTEGER,
        "bad_rows": INTEGER,
        "rows_id": INTEGER,
        "replaced_id": INTEGER,
        "displaced": TEXT,
        "displaced_object_id": INTEGER,
        "displaced_opening_id": INTEGER,
        "precedence": ColumnType(Kind.BINARY, length=8 + LONGEST_PATH),
        "run_id": _SHORT,
        "recorded_at": _SHORT,
    },
    ("load_id",),
    (("path_hash",), ("run_id",), ("displaced_object_id",), ("displaced_opening_id",)),
)
REJECTS = Definition(
    "lakeload_rejects",
    {
        "reject_id": INTEGER,
        "stream": _HASH,
        "rows_id": INTEGER,
        "path": TEXT,
        "line_number": INTEGER,
        "column_name": TEXT,
        "raw_text": TEXT,
        "reason": TEXT,
        "run_id": _SHORT,
        "recorded_at": _SHORT,
    },
    ("reject_id",),
    (("rows_id",),),
)
# FORMAT comes last: its row says that all the others are there.
DEFINITIONS = (STREAMS, TABLES, COMMITS, FILES, HISTORY, REJECTS, FORMAT)


def chunks[T](items: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """Split items into pieces small enough for an IN list on every database."""
    return batched(items, size)


def marks(items: Sequence[object]) -> str:
    """Write one parameter mark for each item."""
    return ", ".join("?" * len(items))


def _storable(value: Any) -> Any:
    """Bad data and odd file names are recorded too, and may hold what a text column cannot."""
    if not isinstance(value, str) or (value.isascii() and "\0" not in value):
        return value
    return value.encode("utf-8", "backslashreplace").decode().replace("\0", "\\0")


class OwnTables:
    """Creates, reads and writes the lakeload_* tables of one database."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.schema = database.ledger_schema
        self._tables = {definition.name: self._table(definition) for definition in DEFINITIONS}
        self._found = False

    def _table(self, definition: Definition) -> Table:
        indexed = {name for index in (definition.key, *definition.indexes) for name in index}

        def column(name: str, type: ColumnType) -> Column:
            made = Column(name, self.database.storable(type, key=name in indexed), name not in definition.key)
            # Spelt as a key everywhere, since SQL Server refuses to compare columns of two collations.
            return (
                replace(made, native=self.database.column_type_sql(made, key=True)) if type == _HASH else made
            )

        columns = tuple(column(name, type) for name, type in definition.columns.items())
        return Table(TableName(definition.name, self.schema), columns, definition.key)

    @cached_property
    def default_schema(self) -> str | None:
        """Find where a table goes whose name has no schema."""
        with self.database.transaction(read_only=True) as session:
            return session.default_schema()

    def table(self, definition: Definition) -> Table:
        """Describe one of these tables."""
        return self._tables[definition.name]

    def name(self, definition: Definition) -> str:
        """Quote a table's full name."""
        return self.database.quote(self._tables[definition.name].name)

    def create_sql(self, definition: Definition) -> list[str]:
        """Write the statements that create a table."""
        statements = self.database.create_table_sql(self._tables[definition.name], definition.indexes)
        if definition is FORMAT:
            statements.append(f"INSERT INTO {self.name(FORMAT)} (version) VALUES ({FORMAT_VERSION})")
        return statements

    def exist(self) -> bool:
        """Tell whether they are there. Refuses a format that this release cannot read."""
        if not self._found:
            with self.database.transaction(read_only=True) as session:
                self._found = self._has_format(session)
        return self._found

    def ensure(self) -> None:
        """Create the tables that are missing."""
        if self.exist():
            return
        with self.database.transaction() as session:
            session.lock("lakeload tables")
            if self._has_format(session):
                return
            for definition in DEFINITIONS:
                *structure, last = self.create_sql(definition)
                missing = session.describe(self._tables[definition.name].name) is None
                # Where DDL commits by itself, a crash can leave the format's table without its row.
                for statement in [*structure, last] if missing else [last] if definition is FORMAT else []:
                    session.execute(statement)
        self._found = True

    def _has_format(self, session: Session) -> bool:
        if session.describe(self._tables[FORMAT.name].name) is None:
            return False
        version = session.query(f"SELECT MAX(version) FROM {self.name(FORMAT)}")[0][0]
        if version is not None and version > FORMAT_VERSION:
            raise LakeloadError(
                f"the lakeload tables in {self.database.identity} have format {version}, and this release "
                f"reads format {FORMAT_VERSION}; upgrade lakeload"
            )
        return version is not None

    def insert(self, session: Session, definition: Definition, rows: Sequence[Mapping[str, Any]]) -> None:
        """Add rows. A key that is taken means that someone else came first."""
        if not rows:
            return
        table = self._tables[definition.name]
        arrays = {
            column.name: pa.array([_storable(row.get(column.name)) for row in rows], arrow_type(column.type))
            for column in table.columns
        }
        try:
            session.insert(table, [pa.record_batch(arrays)])
        except DuplicateKey:
            raise LostRace(f"another load wrote to {definition.name} first") from None

    def update(
        self, session: Session, definition: Definition, values: Mapping[str, Any], **where: Any
    ) -> int:
        """Set columns of the rows that have the given values, and count those rows."""
        changes = ", ".join(f"{name} = ?" for name in values)
        condition = " AND ".join(f"{name} = ?" for name in where)
        return session.execute(
            f"UPDATE {self.name(definition)} SET {changes} WHERE {condition}",
            [*map(_storable, values.values()), *where.values()],
        )

    def select(
        self, session: Session, definition: Definition, condition: str, parameters: Sequence[Any]
    ) -> list[dict[str, Any]]:
        """Read whole rows; the condition may end in ORDER BY."""
        names = list(definition.columns)
        sql = f"SELECT {', '.join(names)} FROM {self.name(definition)} WHERE {condition}"
        return [dict(zip(names, row, strict=True)) for row in session.query(sql, parameters)]

    def read_record(self, session: Session, key: str) -> dict[str, Any] | None:
        """Read a JSON record from lakeload_tables."""
        rows = self.select(session, TABLES, "table_key = ?", [key])
        return json.loads(rows[0]["state"]) if rows else None

    def write_record(self, session: Session, key: str, name: str, state: dict[str, Any]) -> None:
        """Store a JSON record in lakeload_tables, in place of any with its key."""
        values = {"name": name, "state": json.dumps(state)}
        if not self.update(session, TABLES, values, table_key=key):
            self.insert(session, TABLES, [{**values, "table_key": key}])


def own_tables(workspace: Workspace, connection: str) -> OwnTables:
    """Give the lakeload_* tables of a connection."""
    return workspace.once(("own tables", connection), lambda: OwnTables(workspace.database(connection)))


def table_key(table: TableName, default_schema: str | None) -> str:
    """Hash a table's name. `orders` and `DBO.Orders` are one table, so respelling it reloads nothing."""
    return text_hash((table.schema or default_schema or "").casefold(), table.name.casefold())
