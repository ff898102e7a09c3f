"""The files of one run."""

from dataclasses import dataclass

from shared.control.runs import Run, RunStatus
from shared.engine.workspace import Workspace
from shared.operations.ledgers import loads_files_into_table, route_of
from shared.sinks.table.own_tables import HISTORY

_SET_ASIDE, _LOADED = "('set_aside', 'held')", "('loaded', 'replaced', 'extended')"


@dataclass(frozen=True)
class RunFile:
    path: str
    action: str  # loaded, replaced, extended, set_aside or held
    rows: int
    bad_rows: int
    reason: str | None


def files_of_run(workspace: Workspace, run: Run, limit: int = 100) -> list[RunFile]:
    """Up to `limit` of the files that a run set aside or loaded, in that order."""
    if not loads_files_into_table(workspace, run.name):
        return []
    route = route_of(workspace, run.name)
    if not route.stream.own.exist():
        return []
    # Without ORDER BY, which would sort all that a large run loaded.
    select = (
        f"SELECT path, action, row_count, bad_rows, reason FROM {route.stream.own.name(HISTORY)} "
        "WHERE run_id = ? AND action IN "
    )
    # A run that succeeded set nothing aside, and to look for that would read all its files.
    groups = [_LOADED] if run.status is RunStatus.SUCCEEDED else [_SET_ASIDE, _LOADED]
    found: list[RunFile] = []
    with route.database.transaction(read_only=True) as session:
        for actions in groups:
            rows = session.query(route.database.first_rows(select + actions, limit), [run.id])
            found += [RunFile(*row) for row in sorted(rows, key=lambda row: row[0])]
    return found[:limit]
