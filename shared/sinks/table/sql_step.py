"""The driver of a pipeline that is SQL alone."""

from typing import override

from shared.common.identifiers import new_id, text_hash, timestamp
from shared.config.sql_pipeline import SqlPipeline, Statement
from shared.engine.audit import Audit
from shared.engine.driver import Driver, Scripts
from shared.engine.units import Outcome, RunContext, Unit
from shared.engine.workspace import Workspace
from shared.sinks.table.own_tables import own_tables
from shared.sinks.table.post_sql import exclusive_transaction


class SqlStep(Driver):
    """Runs a statement once for each run, in one transaction with the record of it."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__(workspace, name)
        self.statement = _statement(workspace, name)
        self.own = own_tables(workspace, self.statement.connection)
        self.stream = text_hash("sql", name)

    @override
    def plan(self, run: RunContext) -> list[Unit]:
        return [Unit(f"SQL on {self.statement.connection}", {})]

    @override
    def load(self, unit: Unit, run: RunContext) -> Outcome:
        self.own.ensure()
        run.check()
        with exclusive_transaction(self.own, self.stream, "sql.run") as (session, commits):
            # The key stands for the run, so a run that resumes a sequence finds the record too.
            idempotency_key = [self.stream, run.idempotency_key.id]
            if not session.query(f"SELECT 1 FROM {commits} WHERE stream = ? AND run_id = ?", idempotency_key):
                session.execute(self.statement.run)
                session.execute(
                    f"INSERT INTO {commits} (stream, run_id, commit_id, recorded_at, "
                    "file_count, row_count, bad_rows, owed) VALUES (?, ?, ?, ?, 0, 0, 0, 0)",
                    [*idempotency_key, new_id(), timestamp()],
                )
        return Outcome()

    @override
    def verify(self, audit: Audit) -> None:
        audit.not_checked("it only runs SQL, so there is nothing to compare")

    @classmethod
    @override
    def write_ddl(cls, workspace: Workspace, name: str, scripts: Scripts) -> None:
        if script := scripts(_statement(workspace, name).connection):
            script.comment(f"Grant also what the SQL of {name} needs.")


def _statement(workspace: Workspace, name: str) -> Statement:
    pipeline = workspace.runnable(name)
    assert isinstance(pipeline, SqlPipeline)
    return pipeline.sql
