"""The loader of a pipeline that is SQL alone."""

from shared.common.identifiers import new_id, text_hash, timestamp
from shared.config.sql_pipeline import Statement
from shared.engine.units import Outcome, Problem, RunContext, Totals, Unit
from shared.engine.workspace import Workspace
from shared.sinks.table.own_tables import own_tables
from shared.sinks.table.post_sql import turn_to_run


class SqlStep:
    parallel = 1

    def __init__(self, workspace: Workspace, name: str, statement: Statement) -> None:
        self.statement = statement
        self.own = own_tables(workspace, statement.connection)
        self.stream = text_hash("sql", name)

    def plan(self, run: RunContext) -> list[Unit]:
        return [Unit(f"SQL on {self.statement.connection}", {})]

    def load(self, unit: Unit, run: RunContext) -> Outcome:
        self.own.ensure()
        run.check()
        with turn_to_run(self.own, self.stream, "sql.run") as (session, commits):
            # The duty stands for the run, so a run that resumes a sequence finds the record too.
            duty = [self.stream, run.duty.id]
            if not session.query(f"SELECT 1 FROM {commits} WHERE stream = ? AND run_id = ?", duty):
                session.execute(self.statement.run)
                session.execute(
                    f"INSERT INTO {commits} (stream, run_id, commit_id, recorded_at, "
                    "file_count, row_count, bad_rows, owed) VALUES (?, ?, ?, ?, 0, 0, 0, 0)",
                    [*duty, new_id(), timestamp()],
                )
        return Outcome()

    def finish(self, run: RunContext) -> list[Problem]:
        return []

    def totals(self, run_id: str) -> Totals:
        return Totals()
