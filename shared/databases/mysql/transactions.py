"""InnoDB's open transactions."""

import re

from shared.common.errors import LakeloadError, TransientError
from shared.databases.base import Database
from shared.databases.tables import Table
from shared.databases.transactions import UNLISTED, Transaction, in_microseconds

PRIVILEGE = "PROCESS"
# InnoDB renews its list only when nobody has read it for 0.1 s. The list shows the statements that were
# running then, so this one starts with the clock, and can tell from its own kind how old the list is.
_LOOK = "SELECT 'lakeload looks at "
_OPEN = f"""{_LOOK}{{now:d}}', CONCAT(t.trx_mysql_thread_id, ' ', t.trx_started),
        TIMESTAMPDIFF(SECOND, t.trx_started, CONVERT_TZ(NOW(), '+00:00', 'SYSTEM')) + 1,
        t.trx_rows_modified > 0 OR t.trx_state = 'LOCK WAIT',
        t.trx_mysql_thread_id = CONNECTION_ID(),
        COALESCE(p.db, ?, DATABASE()) IN (DATABASE(), COALESCE(?, DATABASE())),
        LEFT(t.trx_query, 60)
    FROM information_schema.innodb_trx t
    LEFT JOIN information_schema.processlist p ON p.id = t.trx_mysql_thread_id"""


def open_transactions(database: Database, table: Table | None) -> tuple[int, list[Transaction] | None]:
    """Give the server's clock and its open transactions."""
    with database.transaction(read_only=True) as session:
        now = in_microseconds(session.query("SELECT UNIX_TIMESTAMP(NOW(6))")[0][0])
        session.execute("START TRANSACTION READ ONLY, WITH CONSISTENT SNAPSHOT")  # which puts it on the list
        try:
            rows = session.query(_OPEN.format(now=now), [table and table.name.schema] * 2)
        except TransientError:
            raise
        except LakeloadError as error:
            if PRIVILEGE in str(error):
                return now, None
            rows = []  # MySQL gives no list while a running statement holds an emoji or raw bytes
    listed, looks = [], []
    for _, id, age, writes, is_ours, is_here, statement in rows:
        if clock := re.match(rf"{_LOOK}(\d+)'", statement or ""):
            looks.append(int(clock[1]))
        elif not is_ours and (writes or is_here):  # a connection can write outside its current database
            listed.append(Transaction.aged(now, id, age, writes))
    made = max(looks, default=None)
    return now, listed if made and made >= now else [*listed, Transaction(UNLISTED, made, True)]
