"""Which datasets of a sequence must run again when it resumes."""

from shared.common.errors import LakeloadError
from shared.config.file_source import FileSource
from shared.config.pipelines import Pipeline
from shared.config.sequences import Step
from shared.control.runs import Run, RunStatus
from shared.engine.drivers import driver_for
from shared.engine.workspace import Workspace


def is_incremental(workspace: Workspace, dataset: str) -> bool:
    """Tell whether a ledger or a watermark keeps a further run from loading anything twice."""
    if not isinstance(pipeline := workspace.runnable(dataset), Pipeline):
        return False
    source = pipeline.source
    return isinstance(source, FileSource) or bool(source.cursor or source.is_dated)


def changed_data(workspace: Workspace, run: Run, *, ran_before: bool) -> bool:
    """Tell whether a step's run may have changed what later steps have read already."""
    if not isinstance(workspace.runnable(run.name), Pipeline):
        return ran_before and run.status is RunStatus.SUCCEEDED
    if run.rows or run.files or run.status is RunStatus.SUCCEEDED:
        return bool(run.rows or run.files)
    try:  # its worker may have stopped before it could log what it had committed
        totals = driver_for(workspace, run.name).totals(run.id)
    except LakeloadError:
        return True
    return bool(totals.rows or totals.files)


def builds_on(workspace: Workspace, dataset: str, step: Step, earlier: str, earlier_step: str) -> bool:
    """Tell whether a dataset must follow a change to an earlier one.

    SQL may read anything. A whole append would add its rows again, so it must say that it depends.
    """
    later, other = workspace.runnable(dataset), workspace.runnable(earlier)
    if not isinstance(later, Pipeline) or earlier_step in (*step.after_all, *step.after_any):
        return True
    written = other.sink.connection if isinstance(other, Pipeline) else other.sql.connection
    connections = workspace.config.connections
    reads_it = connections[later.source.connection] == connections[written]
    return reads_it and not later.sink.traits.adds
