"""A pipeline that is SQL alone."""

from typing import Any, ClassVar, Self

from pydantic import model_validator

from shared.config.base import Model, Sql
from shared.config.runnable import Runnable
from shared.config.until import Until


class Statement(Model):
    """Names the SQL to run, and the database to run it in."""

    connection: str
    run: Sql
    """The SQL, such as EXEC dbo.Refresh. It runs in one transaction, once for each run."""


class SqlPipeline(Runnable):
    """Runs SQL, in place of loading a source into a sink."""

    sql: Statement
    until: Until | None = None
    """What to wait for first."""
    max_parallel: ClassVar[int] = 1

    @property
    def home(self) -> str:
        """Give the connection that an `until` condition uses when it names none."""
        return self.sql.connection

    @model_validator(mode="after")
    def _waits_for_no_source(self) -> Self:
        if self.until and any(each.new_rows or each.new_files for each in self.until.leaves()):
            raise ValueError("SQL alone has no source to wait for; use a query, a marker or http")
        return self

    @model_validator(mode="before")
    @classmethod
    def _stands_alone(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.keys() & {"source", "sink"}:
            raise ValueError("`sql` takes the place of a source and a sink; after a load, use sink.post_sql")
        return data
