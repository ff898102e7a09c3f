"""Append: each row is one more."""

from collections.abc import Iterable, Sequence
from typing import override

import pyarrow as pa

from shared.databases.base import Session
from shared.sinks.table.deletes import delete_rows
from shared.sinks.table.modes.base import Mode
from shared.sinks.table.own_tables import FILE_COLUMN, chunks, marks


class Append(Mode):
    """Inserts rows, while other loads of the table do too."""

    exclusive = False

    @override
    def supersede(self, session: Session, loads: Sequence[int]) -> None:
        if self.schema.has_file_column:
            for ids in chunks(loads):
                delete_rows(session, self.table, f"{FILE_COLUMN} IN ({marks(ids)})", ids)

    @override
    def write(self, session: Session, batches: Iterable[pa.RecordBatch]) -> int:
        return session.insert(self.table, batches)
