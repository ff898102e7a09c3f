"""Tries a write of files again, after a change of the table or a row that the database refused."""

from collections.abc import Callable

from shared.common.errors import BadData, LostRace, RowsRefused
from shared.databases.tables import TableName
from shared.sinks.table.files.rows import SchemaMismatch


def write_until_it_fits[T](
    table: TableName,
    write: Callable[[bool], T],
    is_surveyed: Callable[[], bool],
    survey: Callable[[], object],
) -> T:
    """Call `write(careful)` until it commits.

    Rows that do not fit get one `survey` of all their values, and a refusal gets one careful write.
    """
    careful = False
    while True:
        try:
            return write(careful)
        except SchemaMismatch:
            if is_surveyed():
                raise LostRace(f"table {table} changed during the load") from None
            survey()
        except RowsRefused as error:
            if careful:
                raise BadData(f"the database refused it: {error}") from None
            careful = True
