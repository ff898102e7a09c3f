"""Replace: one commit's rows take the place of all the table's."""

from typing import override

from shared.databases.base import Session
from shared.engine.units import RunContext
from shared.sinks.table.deletes import delete_all
from shared.sinks.table.modes.append import Append


class Replace(Append):
    """Empties the table and then inserts, unless that would leave too few rows."""

    exclusive = True
    _removed = 0

    @override
    def clear(self, session: Session) -> None:
        self._removed = delete_all(session, self.table)

    @override
    def guard(self, run: RunContext, written: int) -> None:
        self.sink.stream.guard.check(run, self._removed, written)
