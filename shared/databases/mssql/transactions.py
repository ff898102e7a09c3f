"""SQL Server's open transactions."""

import re

from shared.common.errors import LakeloadError, TransientError
from shared.databases.base import Database
from shared.databases.transactions import Transaction, in_microseconds

PRIVILEGE = (
    "VIEW SERVER STATE or, on Azure SQL Database, VIEW DATABASE STATE "
    "(on Basic, S0, S1 and elastic pools, the role ##MS_ServerStateReader##)"
)
# A float, because Babelfish never answers when this is a decimal.
_CLOCK = """
    SELECT CAST(DATEDIFF_BIG(millisecond, CAST('1970-01-01' AS datetime2), SYSUTCDATETIME()) AS float) / 1000,
        @@VERSION"""
# A writer may have no session. Type 3 is the server's own work.
_OPEN = """
    SELECT a.transaction_id, DATEDIFF(second, a.transaction_begin_time, GETDATE()) + 1,
        CASE WHEN d.database_transaction_begin_time IS NULL THEN 0 ELSE 1 END
    FROM sys.dm_tran_database_transactions AS d
    JOIN sys.dm_tran_active_transactions AS a ON a.transaction_id = d.transaction_id
    LEFT JOIN sys.dm_tran_session_transactions AS s ON s.transaction_id = d.transaction_id
    WHERE d.database_id = DB_ID() AND (s.session_id <> @@SPID OR (s.session_id IS NULL
        AND d.database_transaction_begin_time IS NOT NULL AND a.transaction_type <> 3))"""
_LEAST_ACTIVE = """
    SELECT MIN_ACTIVE_ROWVERSION()
    WHERE CAST(DATABASEPROPERTYEX(DB_NAME(), 'Updateability') AS nvarchar(20)) = 'READ_WRITE'"""
_DENIED = re.compile(r"\(error (229|262|297|300|371|15562)\)")
_WITHOUT_LIST = re.compile("Babelfish|Data Warehouse")  # the second is Synapse and Fabric


def open_transactions(database: Database) -> tuple[int, list[Transaction] | None]:
    """Give the clock and the open transactions.

    Any error but a missing privilege is raised, or rows could be lost.
    """
    now = None
    try:
        with database.transaction(read_only=True) as session:
            ((seconds, version),) = session.query(_CLOCK)
            now = in_microseconds(seconds)
            rows = [] if _WITHOUT_LIST.search(version) else session.query(_OPEN)
    except LakeloadError as error:
        if now is None or isinstance(error, TransientError) or not _DENIED.search(str(error)):
            raise
        return now, None
    return now, [Transaction.aged(now, *row) for row in rows]


def least_active_rowversion(database: Database) -> int | None:
    """Gives the rowversion below which every row is committed; None on a replica, which hands none out."""
    with database.transaction(read_only=True) as session:
        rows = session.query(_LEAST_ACTIVE)
    return int.from_bytes(rows[0][0]) if rows else None
