"""Writes, for each database, the tables and grants that let lakeload load with no right to DDL."""

import copy
from dataclasses import dataclass
from functools import cache

from shared.common.errors import ConfigError, LakeloadError
from shared.common.redaction import describe_error
from shared.config.database_source import DatabaseSource
from shared.config.pipelines import Pipeline
from shared.config.table_sink import TableSink
from shared.databases.ddl_script import Script
from shared.databases.tables import TableName
from shared.engine.drivers import loader_for
from shared.engine.workspace import Workspace
from shared.operations.arguments import pipeline_names
from shared.sinks.table.files.target import TableFileLoader
from shared.sinks.table.infer_table import SAMPLED, infer_from_files, infer_from_rows
from shared.sinks.table.modes.upsert import Merge
from shared.sinks.table.own_tables import DEFINITIONS, FILE_COLUMN, OwnTables
from shared.sinks.table.permissions import ALL_RIGHTS, ledger_connections, own_table_rights, sink_rights
from shared.sinks.table.row_target import RowLoader
from shared.sinks.table.schema import TableSchema


@dataclass(frozen=True)
class Provision:
    connection: str
    database: str
    lines: list[str]  # each a statement or a comment


def provisions(workspace: Workspace, only: str | None = None, user: str | None = None) -> list[Provision]:
    """It connects, to leave out the tables that are there. Nothing is changed."""
    databases = [name for name, each in workspace.config.connections.items() if each.database]
    if only is not None and only not in databases:
        raise ConfigError(f"There is no database connection {only!r}; there are: {', '.join(databases)}")
    wanted = databases if only is None else [only]
    scripts: dict[str, Script] = {}

    @cache
    def script(connection: str) -> Script:
        scripts[connection] = Script(workspace.database(connection), user)
        return scripts[connection]

    for connection in ledger_connections(workspace):
        if connection in wanted:
            _own_tables(script(connection))
    for name in pipeline_names(workspace):
        pipeline = workspace.runnable(name)
        if not isinstance(pipeline, Pipeline):
            if pipeline.sql.connection in wanted:
                script(pipeline.sql.connection).comment(f"Grant also what the SQL of {name} needs.")
            continue
        if isinstance(pipeline.source, DatabaseSource) and pipeline.source.connection in wanted:
            _source(script(pipeline.source.connection), name, pipeline.source)
        if isinstance(pipeline.sink, TableSink) and pipeline.sink.connection in wanted:
            _sink(script(pipeline.sink.connection), workspace, name, pipeline.sink)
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


def _source(script: Script, name: str, source: DatabaseSource) -> None:
    if source.table:
        table = script.database.table_name(source.table)
        script.grant(found.name if (found := script.find(table)) else table, ["SELECT"])
    elif source.procedure:
        script.grant(script.database.table_name(source.procedure), ["EXECUTE"])
    else:
        script.comment(f"Grant also SELECT on what the query of {name} reads.")
    if source.cursor and (privilege := script.database.transactions_privilege):
        script.comment(f"So that {name} can wait for open transactions, grant also {privilege}.")


def _sink(script: Script, workspace: Workspace, name: str, sink: TableSink) -> None:
    loader = loader_for(workspace, name)
    assert isinstance(loader, TableFileLoader | RowLoader)
    wanted = script.database.table_name(sink.table)
    if (table := script.find(wanted)) is None and not script.creates(wanted):
        try:
            shape = (
                infer_from_files(loader.route)
                if isinstance(loader, TableFileLoader)
                else infer_from_rows(loader)
            )
            trouble = "its source has no rows yet"
        except LakeloadError as error:
            shape, trouble = TableSchema(), describe_error(error)
        if shape.table is None:
            script.comment(f"Create table {wanted}, then run this command again. It is left out: {trouble}")
            return
        basis = (
            f"up to {SAMPLED} of its newest files" if isinstance(loader, TableFileLoader) else "its source"
        )
        script.comment(f"The types of {wanted} fit {basis}. Leave room: lakeload cannot widen them.")
        script.create(shape.table, [[FILE_COLUMN]] if shape.has_file_column else [])
    # A backfill deletes, in every mode.
    script.grant(table.name if table else wanted, [*sink_rights(workspace.pipeline(name)), "DELETE"])
    if (right := script.database.identity_right) and table and any(each.identity for each in table.columns):
        script.comment(f"If {name} fills the identity column of {wanted}, grant also {right} on that table.")
    if sink.traits.merges:
        script.grant_staging()
        route = loader.route if isinstance(loader, TableFileLoader) else None
        if table and route and (keys := Merge(route.sink, route.evolution, TableSchema(table)).keys_table):
            if script.find(keys.name) is None:
                script.create(keys)
            script.grant(keys.name, ALL_RIGHTS)
    if sink.partition_by:
        script.comment(f"lakeload adds no partition to {wanted} unless it created that table itself.")
    if sink.post_sql:
        script.comment(f"Grant also what the post_sql of {name} needs.")
