"""What SQL Server's error numbers and ODBC's states mean for a load."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from shared.common.errors import DuplicateKey, LakeloadError, RowsRefused, TransientError
from shared.common.redaction import describe_error, redact

_ENDED = {64, 233, 596, 6005, 10053, 10054}
_TRANSIENT = {
    *(615, 926, 4060, 4221, 40143, 40197, 40501, 40540, 40613, 42108, 42109, 49918, 49919, 49920),  # Azure
    *(10928, 10929, 10936, 701, 8645, 8651),  # out of workers, sessions or memory
    *(921, 941, 952, 982, 988, 18401),  # the database or its replica is starting, or being upgraded
    *(2021, 2816, 3947, 3948, 3950, 3966),  # the metadata or the row versions that it needed have gone
    *(*_ENDED, 10060),  # the session was ended, or the server did not answer
    *(539, 601, 1204, 1205, 1222, 3960, 3961, 41301, 41302, 41305, 41325, 41839),  # other transactions
}
_DUPLICATE = {2601, 2627}
# Null, check, foreign key, overflow, conversion, truncation, and a row or key that is too wide.
_REFUSED = {220, 232, 241, 242, 244, 245, 248, 295, 511, 515, 547, 550, 1946, 2628, 8114, 8115, 8152, 8169}
_REFUSED |= {6522, 13609, *range(9400, 9466)}  # not a valid geography, JSON or XML
_FIRST_USER_ERROR = 50_000
_ROLLED_BACK_BY_TRIGGER = 3609
_ADVICE = {
    4060: "check the database's name, and that the login has a user in it",
    # On Linux pyodbc keeps only the first message, so this hides a 4060 that follows it.
    18456: "check the password, and that the database exists and is online; "
    "an Entra identity needs CREATE USER ... FROM EXTERNAL PROVIDER",
    40613: "a paused serverless database resumes in about a minute",
    40615: "allow this address in the server's firewall",
    229: "grant the permission to the user that lakeload signs in as",
    262: "grant the permission, or have an administrator create the table",
    511: "a row's columns may take 8,060 bytes, and a long text takes 26 of them; load fewer columns",
    1088: "loading an identity column, or changing a table, needs ALTER on it",
    1105: "the database is full; give its files room to grow",
    2760: "grant ALTER on the schema to the user that lakeload signs in as",
    40544: "the database is full; raise its maximum size",
}
_UNTRUSTED = re.compile(r"certificate verify failed|certificate chain|principal name is incorrect", re.I)
# pyodbc writes `[state] [vendor][driver][server]text (number) (function)`.
_RECORD = re.compile(r"(?:\[[^\]]*\] ?)*(.*) \((-?\d+)\) \(SQL\w+[^;]*\)", re.DOTALL)
_BULK_RECORD = re.compile(r"Sql Error: (\d+): Class \d+: State \d+: (.*?) on \S* in \S* at line ", re.DOTALL)


@contextmanager
def writing_rows() -> Iterator[None]:
    """Treat a THROW or a ROLLBACK in the block as a trigger that refuses the rows."""
    try:
        yield
    except LakeloadError as error:
        numbers = [int(number) for number in re.findall(r"\(error (\d+)\)$", str(error))]
        if any(number >= _FIRST_USER_ERROR or number == _ROLLED_BACK_BY_TRIGGER for number in numbers):
            raise RowsRefused(str(error)) from None
        raise


@contextmanager
def reading_rows() -> Iterator[None]:
    """Keep a source's failure to convert a value from passing for the sink's refusal of it."""
    try:
        yield
    except RowsRefused as error:
        raise LakeloadError(str(error)) from None


def classify(error: Exception) -> tuple[type[LakeloadError], str]:
    """Give the condition that a driver's error stands for, and what to tell the user."""
    state, text = (str(part) for part in (*error.args, "", "")[:2])
    record = _RECORD.match(text)
    number = int(record[2]) if record else 0
    message = _message(record[1] if record else " ".join(filter(None, [state, text])), number)
    if "Can't open lib" in text:  # unixODBC says "file not found" of a library that the driver needs, too
        return LakeloadError, f"{message}; check the driver's name, and install libltdl7 and libgssapi-krb5-2"
    if state == "08001" and _UNTRUSTED.search(text):
        return LakeloadError, f"{message}; for a self-signed certificate, add TrustServerCertificate=yes"
    if state in ("08001", "HYT00") and "SQLDriverConnect" in text:
        message += "; check the server's name and port, and that the network lets this app reach it"
    elif state == "08S01" or number in _ENDED:
        message += "; the connection was lost"
    return _condition(number, state), message


def bulk_copy_fault(error: Exception) -> LakeloadError:
    """Translate an error of bulk copy, whose driver raises ValueError for a value that it refuses."""
    if record := _BULK_RECORD.search(str(error)):
        return _condition(int(record[1]))(redact(_message(record[2], int(record[1]))))
    condition = RowsRefused if isinstance(error, ValueError) else TransientError
    return condition(f"SQL Server's bulk copy failed: {describe_error(error)}")


def _message(text: str, number: int) -> str:
    message = f"SQL Server: {text} (error {number})" if number > 0 else f"SQL Server: {text}"
    return f"{message}; {_ADVICE[number]}" if number in _ADVICE else message


def _condition(number: int, state: str = "") -> type[LakeloadError]:
    if number in _TRANSIENT or state.startswith(("08", "HYT", "IMC")) or state in ("40001", "40003"):
        return TransientError
    if number in _DUPLICATE:
        return DuplicateKey
    return RowsRefused if number in _REFUSED or state.startswith(("22", "23")) else LakeloadError
