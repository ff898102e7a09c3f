"""A source's table, query or procedure, and the statements that read it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from shared.common.columns import Column, Kind
from shared.common.errors import LakeloadError
from shared.config.database_source import SQL_FIELD, DatabaseSource
from shared.config.pipelines import Pipeline
from shared.config.suggestions import nearest
from shared.config.timezones import zone
from shared.databases.base import Database, Result
from shared.databases.placeholders import as_subquery, scanner
from shared.databases.tables import Table, TableName
from shared.sources.database.cursors import Sql

_QUOTED = (r"'[^']*'", r'"[^"]*"', "`[^`]*`", r"--[^\n]*")
_TOKENS = scanner(*_QUOTED)
# Data Factory's users put quotes around a field.
_FIELDS = scanner(f"N?'{SQL_FIELD.pattern}'", SQL_FIELD.pattern, *_QUOTED)

Values = Mapping[str, Any]  # of a query's fields


class Relation:
    """Describes and reads a source's table, query or procedure."""

    def __init__(self, database: Database, name: str, pipeline: Pipeline) -> None:
        assert isinstance(pipeline.source, DatabaseSource)
        self.database, self.name, self.pipeline, self.source = database, name, pipeline, pipeline.source
        self.zone = zone(pipeline.timezone)
        self.label = self.source.table or self.source.procedure or "the query"
        self.upserts = pipeline.sink.traits.merges
        self._table: Table | None = None

    @property
    def identity(self) -> str:
        """Name the server, database and object, without secrets and without connecting."""
        if self.source.query:
            return f"{self.database.identity} {' '.join(as_subquery(self.source.query, _TOKENS).split())}"
        name = self.database.table_name(self.label)
        usual = (name.schema or "").casefold() in ("dbo", "public", "main")
        return f"{self.database.identity} {str(TableName(name.name) if usual else name).casefold()}"

    @property
    def key(self) -> tuple[str, ...]:
        """Give the table's primary key, if it has one and all of it is copied."""
        if not self.source.table:
            return ()
        table = self._table or self.describe({})
        return table.key if set(table.key) <= {column.name for column in self.chosen(table)} else ()

    def describe(self, values: Values) -> Table:
        """Describe a table or query as it is now."""
        if not self.source.table:
            sql, parameters = self.select("*", ("1 = 0", []), values)
            with self.read((sql, parameters)) as result:
                return Table(TableName(self.label), result.columns)
        with self.database.transaction(read_only=True) as session:
            table = session.describe(self.database.table_name(self.source.table))
        if table is None:
            close = nearest(self.label, [name.name for name in self.database.table_names()])
            hint = f"did you mean {close!r}?" if close else "check its name, and this user's right to read it"
            raise LakeloadError(f"source.table: {self.database.identity} has no table {self.label}; {hint}")
        self._table = table
        return table

    def column(self, table: Table, name: str, option: str) -> Column:
        """Find the column that an option names, or raise an error that suggests another."""
        if column := table.column(name):
            return column
        names = [column.name for column in table.columns]
        close = nearest(name, names)
        hint = f"did you mean {close!r}?" if close else f"it has {', '.join(names[:30])}"
        raise LakeloadError(f"source.{option}: {self.label} has no column {name!r}; {hint}")

    def chosen(self, table: Table) -> tuple[Column, ...]:
        """List the columns that are copied."""
        return tuple(self.column(table, name, "columns") for name in self.source.columns) or table.columns

    def select(self, what: str, condition: Sql, values: Values) -> Sql:
        """Write a SELECT from a query, or from a table that has been described."""
        where, parameters = condition
        if self._table:
            return f"SELECT {what} FROM {self.database.quote(self._table.name)} WHERE {where}", parameters
        query, bound = self.statement(values)
        before, query = self.database.derived_table(query)
        return f"{before}SELECT {what} FROM ({query}\n) q WHERE {where}", [*bound, *parameters]

    def statement(self, values: Values) -> Sql:
        """Write the user's query or procedure, with a parameter for each field."""
        if self.source.procedure:
            arguments = [values["last_value"]] if self.source.cursor else []
            return self.database.call_sql(self.source.procedure, len(arguments)), arguments
        parameters: list[Any] = []

        def mark(token: re.Match[str]) -> str:
            field, format = token[1] or token[3], token[2] or token[4]
            if field is None:
                if token[0].startswith("'") and SQL_FIELD.search(token[0]):
                    raise LakeloadError(
                        f"source.query: a field is a parameter, so it cannot be a part of {token[0]}; "
                        "give it a format, as in {window_start:%Y-%m-%d 00:00}"
                    )
                return token[0]
            parameters.append(self._parameter(field, values[field], format))
            return "?"

        return _FIELDS.sub(mark, as_subquery(self.source.query or "", _TOKENS)), parameters

    def _parameter(self, field: str, value: Any, format: str | None) -> Any:
        if field == "last_value":
            return value
        local: datetime = value.astimezone(self.zone if value.year > 1900 else UTC)
        return local.strftime(format) if format else self.database.time_parameter(local)

    @contextmanager
    def read(self, statement: Sql) -> Iterator[Result]:
        """Stream a statement's rows, and refuse columns without names of their own."""
        with self.database.read(*statement) as result:
            _require_names(result.columns, self.label)
            if not self.database.enforces_types:
                result = replace(result, columns=tuple(map(_unbounded, result.columns)))
            yield result


def _unbounded(column: Column) -> Column:
    return (
        replace(column, type=replace(column.type, length=None)) if column.type.kind is Kind.TEXT else column
    )


def _require_names(columns: Sequence[Column], label: str) -> None:
    names = [column.name for column in columns]
    if "" in names or len(set(names)) < len(names):
        raise LakeloadError(f"each column of {label} needs a name of its own; give one with AS")
