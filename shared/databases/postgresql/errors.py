"""What PostgreSQL's errors mean for a load."""

import re

from shared.common.errors import DuplicateKey, LakeloadError, RowsRefused, TransientError

# Connections, rolled-back transactions, memory, too many clients, lock time-outs, shutdowns and start-ups,
# an idle transaction's end, and a primary that has just become a standby.
_PASSING = ("08", "40", "53200", "53300", "55P03", "57P01", "57P02", "57P03", "57P05", "25P03", "25006")
# Bad values, constraints, an index entry that is too long, a view's check, and a trigger's RAISE.
_REFUSALS = ("22", "23", "54000", "44000", "P0001")
# libpq gives no code for a failed connection, only words.
_LASTING = re.compile(
    "authentication|password|does not exist|pg_hba|permission denied|not permitted|certificate|invalid "
    "|not support SSL|not currently accepting|Name or service not known|nodename nor servname"
)
# An error among a query's rows comes through Arrow, which keeps its words and drops its code.
_PASSING_WORDS = re.compile(
    "deadlock detected|lock timeout|conflict with recovery|could not serialize|could not obtain lock"
    "|out of (shared )?memory|could not connect|connection (to|unexpectedly)|closed the connection"
)


def condition_of(code: str | None, message: str, *, writing: bool = True) -> type[LakeloadError]:
    """Choose the class of lakeload's error for a server's code and message."""
    if not code:
        return LakeloadError if _LASTING.search(message) else TransientError
    if code.startswith(_PASSING):
        return TransientError
    if writing and code.startswith(_REFUSALS):
        return DuplicateKey if code == "23505" else RowsRefused
    return LakeloadError


def condition_of_read(code: str | None, report: str) -> type[LakeloadError]:
    """Classify an error from reading rows, given libpq's report with its severity."""
    if not code and re.search(r"\bERROR: ", report):
        return TransientError if _PASSING_WORDS.search(report) else LakeloadError
    return condition_of(code, report, writing=False)
