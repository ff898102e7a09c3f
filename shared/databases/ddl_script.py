"""The SQL that a DBA runs in one database: statements and comments, in that database's dialect."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from shared.databases.base import Database
from shared.databases.tables import Table, TableName

_CURRENT_DATABASE = {"mssql": "DB_NAME()", "mysql": "DATABASE()", "postgresql": "current_database()"}
_SEQUENCES = """
SELECT format('%I.%I', n.nspname, s.relname) FROM pg_depend d
JOIN pg_class s ON s.oid = d.objid AND s.relkind = 'S' JOIN pg_namespace n ON n.oid = s.relnamespace
JOIN pg_class t ON t.oid = d.refobjid JOIN pg_namespace tn ON tn.oid = t.relnamespace
WHERE d.deptype = 'a' AND tn.nspname = ? AND t.relname = ?
"""


class Script:
    """Collects the statements, comments and grants for one database."""

    def __init__(self, database: Database, user: str | None) -> None:
        """`user` is the one who loads; by default, the one that the connection signs in as."""
        self.database, self.dialect = database, database.dialect
        self._lines: list[str] = []
        self._rights: dict[TableName, dict[str, None]] = defaultdict(dict)
        self._created: set[TableName] = set()
        self._stages = False
        self.schema = self.user = self.database_name = None
        if self.dialect != "sqlite":
            who_and_where = f"SELECT CURRENT_USER, {_CURRENT_DATABASE[self.dialect]}"
            with database.transaction(read_only=True) as session:
                ((signed_in, self.database_name),) = session.query(who_and_where)
                self.user, self.schema = user or signed_in, session.default_schema()

    def placed(self, name: TableName) -> TableName:
        """Add the schema to a name, since the DBA's default may be another."""
        return replace(name, schema=name.schema or self.schema)

    def find(self, name: TableName) -> Table | None:
        """Describe a table, if it exists."""
        with self.database.transaction(read_only=True) as session:
            return session.describe(name)

    def comment(self, text: str) -> None:
        """Add a comment of one line."""
        self._add([f"-- {' '.join(text.split())}"])

    def run(self, statements: Iterable[str]) -> None:
        """Add statements, leaving out those that are there already."""
        self._add(f"{statement};" for statement in statements)

    def _add(self, lines: Iterable[str]) -> None:
        self._lines += [line for line in lines if line not in self._lines]

    def create(self, table: Table, indexes: Sequence[Sequence[str]] = ()) -> None:
        """Add the statements that create a table and its indexes."""
        self._created.add(self.placed(table.name))
        self.need_schema(table.name.schema)
        self.run(self.database.create_table_sql(replace(table, name=self.placed(table.name)), indexes))

    def creates(self, name: TableName) -> bool:
        """Tell whether the script creates this table."""
        return self.placed(name) in self._created

    def need_schema(self, schema: str | None) -> None:
        """Create a schema on MySQL. The other databases' statements for a table create its schema."""
        if self.dialect == "mysql" and schema and schema != self.schema:
            self.run([f"CREATE DATABASE IF NOT EXISTS {self.database.quote(schema)}"])

    def grant(self, name: TableName, rights: Iterable[str]) -> None:
        """Grant rights on a table or a procedure."""
        self._rights[self.placed(name)] |= dict.fromkeys(rights)

    def grant_staging(self) -> None:
        """Grant the right to create temporary tables."""
        self._stages = True

    def lines(self) -> list[str]:
        """List the statements and comments, and then the grants."""
        return self._lines + [f"GRANT {grant} TO {self._grantee};" for grant in self._grants()]

    @property
    def _grantee(self) -> str:
        assert self.user is not None
        if self.dialect != "mysql":
            return self.database.quote(self.user)
        name, _, host = self.user.rpartition("@") if "@" in self.user else (self.user, "", "%")
        return f"{self.database.quote(name)}@{self.database.quote(host)}"

    def _grants(self) -> list[str]:
        if self.database_name is None:
            return []
        quote, grants = self.database.quote, []
        if self.dialect == "postgresql":
            schemas = sorted({name.schema for name in self._rights if name.schema})
            grants += [f"USAGE ON SCHEMA {quote(schema)}" for schema in schemas]
            grants += [f"TEMPORARY ON DATABASE {quote(self.database_name)}"] * self._stages
            grants += [f"USAGE ON SEQUENCE {sequence}" for sequence in self._sequences()]
        if self.dialect == "mysql":
            grants += [f"CREATE TEMPORARY TABLES ON {quote(self.database_name)}.*"] * self._stages
        for name, rights in self._rights.items():
            routine = "ROUTINE " if self.dialect == "postgresql" else "PROCEDURE " * (self.dialect == "mysql")
            grants.append(f"{', '.join(rights)} ON {routine * ('EXECUTE' in rights)}{quote(name)}")
        return grants

    def _sequences(self) -> list[str]:
        """Those behind the serial columns of the tables that are written."""
        written = [(name.schema, name.name) for name, rights in self._rights.items() if "INSERT" in rights]
        with self.database.transaction(read_only=True) as session:
            return [sequence for place in written for (sequence,) in session.query(_SEQUENCES, place)]
