"""A source's clock, and its open transactions, whose rows may yet appear behind those that can be read."""

import logging
import time
from functools import cache

from shared.databases.base import Database
from shared.databases.tables import Table
from shared.databases.transactions import UNLISTED, Transaction

log = logging.getLogger("lakeload")

_PATIENCE_SECONDS = 3.0
_POLL_SECONDS = 0.15  # which lets InnoDB renew its list


def look(database: Database, table: Table | None) -> tuple[int, list[Transaction]]:
    """Gives the clock in microseconds, and the transactions that this user may see."""
    now, listed = database.open_transactions(table)
    if listed is None:
        _warn_once(database.identity, database.transactions_privilege)
    return now, listed or []


@cache
def _warn_once(identity: str, privilege: str | None) -> None:
    log.warning(
        "This user may not see the open transactions of %s, so a row must commit within `lookback`. Grant %s",
        identity,
        privilege,
    )


def outlasting(database: Database, table: Table | None, writers: set[str]) -> set[str]:
    """Wait a short while, and give those of the writers whose transactions are still open."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while writers and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        listed = look(database, table)[1]
        writers = {each.id for each in listed if each.id in writers or (UNLISTED in writers and each.writes)}
    return writers
