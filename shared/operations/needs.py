"""What loads need of a database: `check` tries it, and `ddl` grants it."""

from collections.abc import Sequence

from shared.config.pipelines import Pipeline
from shared.config.sql_pipeline import SqlPipeline
from shared.config.table_sink import TableSink
from shared.datasets import table_sets
from shared.loads.tables.own_tables import FORMAT, Definition
from shared.workspace import Workspace

ALL_RIGHTS = ("SELECT", "INSERT", "UPDATE", "DELETE")


def ledger_connections(workspace: Workspace) -> list[str]:
    """The databases that hold lakeload's own tables."""
    sets = [tables for _, tables in table_sets(workspace.config)]
    used = (
        each.sql if isinstance(each, SqlPipeline) else each.sink
        for each in (*workspace.config.pipelines.values(), *sets)
    )
    return sorted(
        {each.connection for each in used if workspace.config.connections[each.connection].database}
    )


def own_table_rights(definition: Definition) -> Sequence[str]:
    return ["SELECT"] if definition is FORMAT else ALL_RIGHTS


def sink_rights(pipeline: Pipeline) -> list[str]:
    """What its loads cannot do without."""
    assert isinstance(pipeline.sink, TableSink)
    mode = pipeline.sink.mode
    replaces = getattr(pipeline.source, "on_overwrite", None) == "replace"
    deletes = mode != "append" or replaces or pipeline.sink.retain is not None
    return ["SELECT", "INSERT", *["UPDATE"] * (mode == "upsert"), *["DELETE"] * deletes]
