"""A source's clock, and its open transactions, whose rows may yet appear behind those that can be read."""

import logging
import re
import time
from functools import cache
from typing import Any, NamedTuple

from shared.databases.base import Database, Session
from shared.databases.tables import Table
from shared.errors import LakeloadError, TransientError
from shared.loads.rows.cursors import SECOND

log = logging.getLogger("lakeload")

# What it takes to see other sessions' transactions.
PRIVILEGES = {
    "mysql": "PROCESS",
    "mssql": "VIEW SERVER STATE or, on Azure SQL Database, VIEW DATABASE STATE "
    "(on Basic, S0, S1 and elastic pools, the role ##MS_ServerStateReader##)",
}
_CLOCKS = {
    "postgresql": "SELECT extract(epoch FROM clock_timestamp())",
    "mysql": "SELECT UNIX_TIMESTAMP(NOW(6))",
    # A float, because Babelfish never answers when this is a decimal.
    "mssql": """
        SELECT CAST(DATEDIFF_BIG(millisecond, CAST('1970-01-01' AS datetime2), SYSUTCDATETIME()) AS float)
            / 1000""",
}
# Each gives a transaction's id, its age in seconds where this user may see that, and whether it has written.
_OPEN = {
    # Anyone may read pg_locks. A prepared transaction has locks, but no session.
    "postgresql": """
        SELECT l.virtualtransaction, extract(epoch FROM clock_timestamp() - min(a.xact_start)),
            bool_or(l.mode = 'RowExclusiveLock' AND (t.oid IS NULL OR l.relation = t.oid))
        FROM pg_locks l LEFT JOIN pg_stat_activity a ON a.pid = l.pid
        LEFT JOIN pg_class t ON t.oid = to_regclass(?) AND t.relkind = 'r' AND NOT t.relhassubclass
            AND NOT t.relispartition
        JOIN pg_database d ON d.datname = current_database() AND d.oid = coalesce(a.datid, l.database)
        WHERE l.pid IS NULL OR (l.pid != pg_backend_pid() AND a.usesysid IS NOT NULL) GROUP BY 1""",
    # A writer may have no session. Type 3 is the server's own work.
    "mssql": """
        SELECT a.transaction_id, DATEDIFF(second, a.transaction_begin_time, GETDATE()) + 1,
            CASE WHEN d.database_transaction_begin_time IS NULL THEN 0 ELSE 1 END
        FROM sys.dm_tran_database_transactions AS d
        JOIN sys.dm_tran_active_transactions AS a ON a.transaction_id = d.transaction_id
        LEFT JOIN sys.dm_tran_session_transactions AS s ON s.transaction_id = d.transaction_id
        WHERE d.database_id = DB_ID() AND (s.session_id <> @@SPID OR (s.session_id IS NULL
            AND d.database_transaction_begin_time IS NOT NULL AND a.transaction_type <> 3))""",
}
# InnoDB renews its list only when nobody has read it for 0.1 s. The list shows the statements that were
# running then, so this one starts with the clock, and can tell from its own kind how old the list is.
_LOOK = "SELECT 'lakeload looks at "
_OPEN_IN_INNODB = f"""{_LOOK}{{now:d}}', CONCAT(t.trx_mysql_thread_id, ' ', t.trx_started),
        TIMESTAMPDIFF(SECOND, t.trx_started, CONVERT_TZ(NOW(), '+00:00', 'SYSTEM')) + 1,
        t.trx_rows_modified > 0 OR t.trx_state = 'LOCK WAIT',
        t.trx_mysql_thread_id != CONNECTION_ID()
            AND COALESCE(p.db, ?, DATABASE()) IN (DATABASE(), COALESCE(?, DATABASE())),
        LEFT(t.trx_query, 60)
    FROM information_schema.innodb_trx t
    LEFT JOIN information_schema.processlist p ON p.id = t.trx_mysql_thread_id"""
UNLISTED = "unlisted"  # stands for any transaction that began after the list was made
_LEAST_ACTIVE = """
    SELECT MIN_ACTIVE_ROWVERSION()
    WHERE CAST(DATABASEPROPERTYEX(DB_NAME(), 'Updateability') AS nvarchar(20)) = 'READ_WRITE'"""
_PATIENCE_SECONDS = 3.0
_POLL_SECONDS = 0.15  # which lets InnoDB renew its list


class Transaction(NamedTuple):
    id: str
    began: int | None  # microseconds, by the source's clock
    writes: bool


def look(database: Database, table: Table | None) -> tuple[int, list[Transaction]]:
    """The clock in microseconds, and the transactions that this user may see."""
    dialect = database.dialect
    if dialect == "sqlite":  # one writer at a time, so rows commit in the order of their ids
        return time.time_ns() // 1000, []
    now, listed = None, []
    try:
        with database.transaction(read_only=True) as session:
            now = int(session.query(_CLOCKS[dialect])[0][0] * SECOND)
            if dialect == "mysql":
                listed = _in_innodb(session, table, now)
            else:
                names = [table and database.quote(table.name)] if dialect == "postgresql" else []
                listed = [_transaction(now, *row) for row in session.query(_OPEN[dialect], names)]
    except LakeloadError as error:
        # MySQL and SQL Server ask a privilege for the list. Without it, the lookback is the guarantee.
        if now is None or isinstance(error, TransientError) or dialect == "postgresql":
            raise
        _warn_once(database.identity, dialect)
    return now, listed


def _transaction(now: int, id: Any, age: Any, writes: Any) -> Transaction:
    return Transaction(str(id), None if age is None else now - int(age * SECOND), bool(writes))


def _in_innodb(session: Session, table: Table | None, now: int) -> list[Transaction]:
    session.execute("START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT")  # which puts it on the list
    try:
        rows = session.query(_OPEN_IN_INNODB.format(now=now), [table and table.name.schema] * 2)
    except LakeloadError as error:
        if isinstance(error, TransientError) or PRIVILEGES["mysql"] in str(error):
            raise
        rows = []  # MySQL gives no list while a running statement holds an emoji or raw bytes
    listed, looks = [], []
    for _, id, age, writes, is_relevant, statement in rows:
        if clock := re.match(rf"{_LOOK}(\d+)'", statement or ""):
            looks.append(int(clock[1]))
        elif is_relevant:
            listed.append(_transaction(now, id, age, writes))
    made = max(looks, default=None)
    return listed if made and made >= now else [*listed, Transaction(UNLISTED, made, True)]


@cache
def _warn_once(identity: str, dialect: str) -> None:
    log.warning(
        "This user may not see the open transactions of %s, so a row must commit within `lookback`. Grant %s",
        identity,
        PRIVILEGES[dialect],
    )


def outlasting(database: Database, table: Table | None, writers: set[str]) -> set[str]:
    """Those that are still open after a short wait."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while writers and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        listed = look(database, table)[1]
        writers = {each.id for each in listed if each.id in writers or (UNLISTED in writers and each.writes)}
    return writers


def least_active_rowversion(database: Database) -> int | None:
    """Every row with a lower rowversion is committed. None on a replica, which does not hand them out."""
    with database.transaction(read_only=True) as session:
        rows = session.query(_LEAST_ACTIVE)
    return int.from_bytes(rows[0][0]) if rows else None
