"""Writes, for each database, the tables and grants that let lakeload load with no right to DDL."""

import copy
from dataclasses import dataclass
from functools import cache

from shared.common.errors import ConfigError
from shared.databases.ddl_script import Script
from shared.databases.tables import TableName
from shared.engine.checks import ledger_connections
from shared.engine.drivers import driver_class
from shared.engine.workspace import Workspace
from shared.operations.arguments import pipeline_names
from shared.sinks.table.own_tables import DEFINITIONS, OwnTables
from shared.sinks.table.permissions import own_table_rights


@dataclass(frozen=True)
class Provision:
    """Holds the script for one database."""

    connection: str
    database: str
    lines: list[str]  # each a statement or a comment


def provisions(workspace: Workspace, only: str | None = None, user: str | None = None) -> list[Provision]:
    """Write the scripts. It connects, to leave out the tables that are there, and changes nothing."""
    databases = [name for name, each in workspace.config.connections.items() if each.database]
    if only is not None and only not in databases:
        raise ConfigError(f"There is no database connection {only!r}; there are: {', '.join(databases)}")
    wanted = databases if only is None else [only]
    scripts: dict[str, Script] = {}

    @cache
    def script(connection: str) -> Script | None:
        if connection in wanted:
            scripts[connection] = Script(workspace.database(connection), user)
        return scripts.get(connection)

    for each in filter(None, map(script, ledger_connections(workspace))):
        _own_tables(each)
    for name in pipeline_names(workspace):
        driver_class(workspace, name).write_ddl(workspace, name, script)
    return [Provision(name, each.database.identity, each.lines()) for name, each in scripts.items()]


def _own_tables(script: Script) -> None:
    placed = copy.copy(script.database)
    placed.ledger_schema = placed.ledger_schema or script.schema
    own = OwnTables(placed)
    for definition in DEFINITIONS:
        name = TableName(definition.name, own.schema)
        if script.find(name) is None:
            script.need_schema(own.schema)
            script.run(own.create_sql(definition))
        script.grant(name, own_table_rights(definition))
    if advice := script.database.bulk_rights_advice:
        script.comment(advice.format(own.schema))
