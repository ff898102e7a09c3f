"""What the checks of connections, sources and sinks share."""

from shared.common.errors import LakeloadError
from shared.config.sql_pipeline import SqlPipeline
from shared.databases.base import Database
from shared.databases.sqlite.database import Sqlite
from shared.engine.table_sets import table_sets
from shared.engine.workspace import Workspace


class CheckWarning(LakeloadError):
    """Says that runs will work, but perhaps not as meant."""


def has_no_file_yet(database: Database) -> bool:
    """Tell whether it is a SQLite file that connecting would create."""
    return isinstance(database, Sqlite) and not database.path.exists()


def created_database(workspace: Workspace, connection: str) -> Database:
    """Give a database, or raise a warning if it has yet to be created."""
    if has_no_file_yet(database := workspace.database(connection)):
        raise CheckWarning(f"it cannot be tried until {database.identity} has been created")
    return database


NOT_CALLED = "its procedure was not called, since a call may change something"


def ledger_connections(workspace: Workspace) -> list[str]:
    """List the databases that hold lakeload's own tables."""
    sets = [tables for _, tables in table_sets(workspace.config)]
    used = (
        each.sql if isinstance(each, SqlPipeline) else each.sink
        for each in (*workspace.config.pipelines.values(), *sets)
    )
    return sorted(
        {each.connection for each in used if workspace.config.connections[each.connection].database}
    )
