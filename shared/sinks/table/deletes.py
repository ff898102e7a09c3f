"""Deletes a sink's rows, but never those of another table through a foreign key."""

from collections.abc import Sequence
from typing import Any

from shared.common.errors import BadData, LakeloadError
from shared.databases.base import Session
from shared.databases.tables import Table


def _cascade(session: Session, table: Table, condition: str, parameters: Sequence[Any]) -> str | None:
    """Why the rows that meet the condition must stay, if they must."""
    database = session.database
    quote, parent = database.quote, database.quote(table.name)
    for key in session.cascading_keys(table):
        if key.table == table.name:
            continue
        joined = " AND ".join(f"{parent}.{quote(ours)} = c.{quote(theirs)}" for theirs, ours in key.columns)
        deleted = f"SELECT 1 FROM {parent} WHERE ({condition}) AND {joined}"
        select = f"SELECT 1 AS found FROM {quote(key.table)} c WHERE EXISTS ({deleted})"
        if session.query(database.first_rows(select, 1), parameters):
            return (
                f"removing rows from {table.name} would also remove or change rows of {key.table}, whose "
                "foreign key has an ON DELETE action. Nothing was changed. Use mode: upsert, which updates "
                "rows in place, or drop that foreign key"
            )
    return None


def delete_rows(session: Session, table: Table, condition: str, parameters: Sequence[Any] = ()) -> int:
    """Delete the rows that meet the condition, and return how many."""
    if reason := _cascade(session, table, condition, parameters):
        raise BadData(f"{reason} and run `lakeload retry`")
    return session.execute(f"DELETE FROM {session.database.quote(table.name)} WHERE {condition}", parameters)


def delete_all(session: Session, table: Table) -> int:
    """Empty the table within the transaction, and return how many rows it had."""
    if reason := _cascade(session, table, "1 = 1", ()):
        raise LakeloadError(reason)
    return session.clear(table.name)
