"""Whether runs would work: settings, connections, permissions, state and queues. Nothing lasting changes."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path

from shared.common.errors import ConfigError, LakeloadError, TransientError
from shared.common.redaction import describe_error
from shared.config.sequences import PipelineStep, Question, TableSet
from shared.config.until import Condition
from shared.control.clock import utc_now
from shared.databases.mssql import SqlServer
from shared.databases.mssql.driver import choose_driver, odbc
from shared.databases.sqlite.database import Sqlite
from shared.engine.checks import (
    NOT_CALLED,
    CheckWarning,
    created_database,
    has_no_file_yet,
    ledger_connections,
)
from shared.engine.drivers import driver_class, sink_class
from shared.engine.table_sets import dataset_names
from shared.engine.workspace import Workspace
from shared.sinks.table import permissions
from shared.sinks.table.own_tables import own_tables
from shared.triggers.orchestration.conditions import connections_of, holds, says_yes
from shared.triggers.queues import queue_depth


class Level(StrEnum):
    """Grades a finding."""

    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    MISCONFIGURED = "misconfigured"


@dataclass(frozen=True)
class Finding:
    """Holds the result of one check."""

    subject: str
    level: Level
    message: str

    @property
    def is_fault(self) -> bool:
        """Tell whether runs would fail."""
        return self.level in (Level.FAILED, Level.MISCONFIGURED)


def check(workspace: Workspace) -> list[Finding]:
    """Try all that runs need. What depends on a connection that failed is left out."""
    config = workspace.config
    findings = [Finding("configuration", Level.OK, "it is valid")]
    working = set()
    for name in config.connections:
        findings.append(finding_of(f"connection {name}", partial(_connection, workspace, name)))
        if not findings[-1].is_fault:
            working.add(name)
    for name in ledger_connections(workspace):
        if name in working and not has_no_file_yet(workspace.database(name)):
            attempt = partial(permissions.try_own_tables, own_tables(workspace, name))
            findings.append(finding_of(f"connection {name}", attempt))
    for name, pipeline in config.loads.items():
        if {pipeline.source.connection, pipeline.sink.connection} <= working:
            findings += _of_pipeline(workspace, name)
    for name, step in config.pipelines.items():
        for leaf in step.until.leaves() if step.until else ():
            if not leaf.new_files and connections_of(step, leaf) <= working:  # its files were tried above
                findings.append(finding_of(f"until of {name}", partial(_condition, workspace, name, leaf)))
    for name in config.sequences:
        findings += _of_sequence(workspace, name, working)
    findings.append(finding_of("state", partial(_state, workspace)))
    findings.append(finding_of("queues", partial(_queues, workspace)))
    return findings


def finding_of(subject: str, attempt: Callable[[], str]) -> Finding:
    """Make one attempt, and turn its result or its error into a finding."""
    try:
        return Finding(subject, Level.OK, attempt())
    except Exception as error:
        levels: dict[type, Level] = {CheckWarning: Level.WARNING, ConfigError: Level.MISCONFIGURED}
        return Finding(subject, levels.get(type(error), Level.FAILED), describe_error(error))


def _require_writable(path: Path) -> None:
    nearest = next(each for each in (path, *path.parents) if each.exists())
    if not os.access(nearest, os.W_OK):
        raise LakeloadError(f"this user may not write to {nearest}")


def _connection(workspace: Workspace, name: str) -> str:
    if workspace.connection(name).database is None:
        return f"its settings name {workspace.lake(name).identity}"
    database = workspace.database(name)
    if isinstance(database, Sqlite) and has_no_file_yet(database):
        _require_writable(database.path)
        return f"{database.identity} will be created"
    with database.transaction(read_only=True) as session:
        session.default_schema()
    if isinstance(database, SqlServer):
        driver = Path(choose_driver(database.address.driver, odbc().drivers())).name
        return f"signed in to {database.identity}, through {driver}"
    return f"signed in to {database.identity}"


def _of_pipeline(workspace: Workspace, name: str) -> Iterator[Finding]:
    yield finding_of(
        f"source of {name}", partial(driver_class(workspace, name).check_source, workspace, name)
    )
    yield finding_of(f"sink of {name}", partial(sink_class(workspace, name).check, workspace, name))


def _of_sequence(workspace: Workspace, name: str, working: set[str]) -> Iterator[Finding]:
    for step in workspace.sequence(name).pipelines:
        if isinstance(step, TableSet) and {step.source.connection, step.sink.connection} <= working:
            yield from _of_tables(workspace, name, step)
        elif (
            isinstance(step, PipelineStep) and step.finished_when and step.finished_when.connection in working
        ):
            subject = f"finished_when of {step.name} in {name}"
            yield finding_of(subject, partial(_question, workspace, step.finished_when))


def _of_tables(workspace: Workspace, name: str, tables: TableSet) -> Iterator[Finding]:
    datasets: list[str] = []

    def expand() -> str:
        datasets.extend(dataset_names(workspace.config, name, tables, partial(created_database, workspace)))
        if not datasets:
            raise CheckWarning("every table that it names is excluded, or belongs to an earlier set")
        return f"its tables were found ({len(datasets):,})"

    yield finding_of(f"{tables.name} of {name}", expand)
    for dataset in datasets:
        yield from _of_pipeline(workspace, dataset)


def _condition(workspace: Workspace, name: str, leaf: Condition) -> str:
    if leaf.new_rows and getattr(workspace.pipeline(name).source, "procedure", None):
        return NOT_CALLED
    for connection in connections_of(workspace.runnable(name), leaf):
        if workspace.config.connections[connection].database:
            created_database(workspace, connection)
    try:
        return "it holds now" if holds(workspace, name, leaf, utc_now()) else "it does not hold yet"
    except TransientError as error:
        raise CheckWarning(f"a wait would go on through this fault: {error}") from None


def _question(workspace: Workspace, question: Question) -> str:
    created_database(workspace, question.connection)
    try:
        says_yes(workspace, question.connection, question.query)
    except LakeloadError as error:
        raise CheckWarning(f"it fails now, so it needs what the step will create: {error}") from None
    return "it can be asked"


def _state(workspace: Workspace) -> str:
    if (account := workspace.state_account) is None:
        _require_writable(workspace.directory / ".lakeload" / "state.db")
        return "it is kept in .lakeload, beside the configuration"
    workspace.store.get("checks", "nothing")
    workspace.store.delete("checks", "nothing")  # needs the right to write, and leaves no trace
    return f"Table Storage in {account.name} can be read and written"


def _queues(workspace: Workspace) -> str:
    depths = ", ".join(f"{count:,} in {queue}" for queue, count in queue_depth(workspace).items())
    return f"they can be read; messages: {depths}" if depths else "none are used without a storage account"
