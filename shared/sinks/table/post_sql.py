"""What follows a run into a table, whatever its source."""

from collections.abc import Iterator
from contextlib import contextmanager

from shared.common.errors import LakeloadError, TransientError
from shared.databases.base import Session
from shared.databases.tables import TableName
from shared.engine.units import RunContext
from shared.sinks.table.own_tables import COMMITS, OwnTables, chunks, marks
from shared.sinks.table.streams import Stream


@contextmanager
def exclusive_transaction(own: OwnTables, stream: str, option: str) -> Iterator[tuple[Session, str]]:
    """Begin a transaction alone on the stream's SQL, and name the table of commits.

    Write the record after the SQL: where that commits early, as MySQL's DDL does, it may still fail.
    """
    try:
        with own.database.transaction() as session:
            session.lock(f"lakeload sql {stream}")
            # In full, since the SQL may change the default schema.
            commits = TableName(COMMITS.name, own.schema or session.default_schema())
            session.spent = True
            yield session, own.database.quote(commits)
    except LakeloadError as error:
        condition = TransientError if isinstance(error, TransientError) else LakeloadError
        raise condition(f"{option} failed: {error}") from None


def run_post_sql(stream: Stream, run: RunContext) -> None:
    """Run it if any commit is owed it. One that lands meanwhile stays owed."""
    own, sql = stream.own, stream.sink.post_sql
    if sql is None or not own.exist():
        return
    # A debt that no other pipeline of this stream claims is ours, so editing or renaming cancels none.
    others = "".join(f" AND owed <> {debt:d}" for debt in stream.debts_of_others)
    owed = f"SELECT commit_id FROM {own.name(COMMITS)} WHERE stream = ? AND owed > 0{others}"
    with own.database.transaction(read_only=True) as session:
        if not session.query(own.database.first_rows(owed, 1), [stream.id]):
            return
    run.check()
    with exclusive_transaction(own, stream.id, "post_sql") as (session, commits):
        if served := [commit for (commit,) in session.query(owed, [stream.id])]:
            session.execute(sql)
        for ids in chunks(served):
            session.execute(f"UPDATE {commits} SET owed = 0 WHERE commit_id IN ({marks(ids)})", ids)
