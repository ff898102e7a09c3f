"""PostgreSQL's open transactions."""

from shared.databases.base import Database
from shared.databases.tables import Table
from shared.databases.transactions import Transaction, in_microseconds

# Anyone may read pg_locks. A prepared transaction has locks, but no session.
_OPEN = """
    SELECT l.virtualtransaction, extract(epoch FROM clock_timestamp() - min(a.xact_start)),
        bool_or(l.mode = 'RowExclusiveLock' AND (t.oid IS NULL OR l.relation = t.oid))
    FROM pg_locks l LEFT JOIN pg_stat_activity a ON a.pid = l.pid
    LEFT JOIN pg_class t ON t.oid = to_regclass(?) AND t.relkind = 'r' AND NOT t.relhassubclass
        AND NOT t.relispartition
    JOIN pg_database d ON d.datname = current_database() AND d.oid = coalesce(a.datid, l.database)
    WHERE l.pid IS NULL OR (l.pid != pg_backend_pid() AND a.usesysid IS NOT NULL) GROUP BY 1"""


def open_transactions(database: Database, table: Table | None) -> tuple[int, list[Transaction]]:
    """Give the server's clock and its open transactions."""
    with database.transaction(read_only=True) as session:
        now = in_microseconds(session.query("SELECT extract(epoch FROM clock_timestamp())")[0][0])
        rows = session.query(_OPEN, [table and database.quote(table.name)])
    return now, [Transaction.aged(now, *row) for row in rows]
