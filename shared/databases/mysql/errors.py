"""What the errors and warnings of MySQL and MariaDB mean for a load."""

from shared.common.errors import DuplicateKey, LakeloadError, RowsRefused, TransientError

# Too many connections; shutdown; network faults; lock time-outs and deadlocks; a table that changed under a
# transaction; a primary turned read-only; a killed or idle connection; a server that is away.
_PASSING = {1040, 1203, 1226, 1053, 1152, *range(1154, 1162), 1205, 1213, 1412, 1290, 1836, 1927, 4031}
_PASSING |= {0, 2002, 2003, 2006, 2013, 2055}
_DUPLICATES = {1022, 1062, 1586}
# Nulls, ranges, truncation, bad values, foreign keys, checks, SIGNAL, no partition, and too big a row.
_REFUSALS = {1048, 1263, 1364, 1264, 1690, 1265, 1406, 1292, 1300, 1366, 1367, 1416, 3140, 1216, 1217, 1451}
_REFUSALS |= {1452, 1369, 3819, 4025, 1644, 1526, 1118, 1153}
_LASTING = ("CERTIFICATE_VERIFY_FAILED", "Name or service not known", "nodename nor servname")

LOCAL_INFILE_IS_OFF = {1148, 3948, 4166}


def condition_of(code: int, message: str) -> type[LakeloadError]:
    """Choose the class of lakeload's error for a server's code and message."""
    if code in _PASSING:
        lasting = any(words in message for words in _LASTING) or (code == 1290 and "read" not in message)
        return LakeloadError if lasting else TransientError
    if code in _DUPLICATES:
        return DuplicateKey
    return RowsRefused if code in _REFUSALS else LakeloadError
