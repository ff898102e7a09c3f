"""Drives a database source into any sink: each job's rows commit with the source's state."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import override

from shared.common.errors import ConfigError, LakeloadError
from shared.config.database_source import DatabaseSource
from shared.control.clock import utc_now
from shared.control.runs import Run, RunStatus
from shared.control.successes import Successes
from shared.drivers.base import SourceDriver
from shared.engine.audit import Audit
from shared.engine.driver import Proposal, Scripts, SinkStatus, StateSummary
from shared.engine.lifecycle import begin_run
from shared.engine.proposals import proposal_between_runs, under_way
from shared.engine.runner import execute_run
from shared.engine.units import Outcome, Problem, RunContext, Unit
from shared.engine.workspace import Workspace
from shared.sources.database.chunks import SinkMemory
from shared.sources.database.cursor_source import CursorSource
from shared.sources.database.source import RowSource, State, relation_of
from shared.sources.database.whole_source import WholeSource
lazy from shared.databases.ddl_script import Script
lazy from shared.engine.checks import (
    NOT_CALLED,
    CheckWarning,
    created_database,
    ledger_connections,
)
lazy from shared.verify.database_source import database_side


def open_row_source(workspace: Workspace, name: str, sink: SinkMemory | None = None) -> RowSource:
    """Open the source of a pipeline that reads a database. Only with `sink` can it read on from a state."""
    relation = relation_of(workspace, name)
    return CursorSource(relation, sink or SinkMemory()) if relation.source.cursor else WholeSource(relation)


class RowDriver(SourceDriver):
    """Copies rows by a cursor, by windows or whole, in one unit of one or more jobs."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__(workspace, name)
        self.target = self.sink.row_target()
        self.source = open_row_source(workspace, name, self.target.memory)
        self.options = self.source.relation.source

    @override
    def state(self) -> State | None:
        return self.target.memory.state()

    def _watermark(self, state: State | None) -> str | None:
        return self.source.describe_state(state)["watermark"]

    @override
    def plan(self, run: RunContext) -> list[Unit]:
        description = f"rows of {self.source.relation.label}"
        if run.dry_run:
            state = self.state()
            if not self.source.has_new_rows(state) and not self.pipeline.sink.traits.replaces:
                return []
            description += f" after {watermark}" if (watermark := self._watermark(state)) else ""
        return [Unit(description, {"bound": self.source.bound(run.until, run.idempotency_key)})]

    @override
    def load(self, unit: Unit, run: RunContext) -> Outcome:
        if "backfill" in unit.work:
            start, end = unit.work["backfill"]
            return Outcome(self.target.backfill(self.source, start, end, run))
        return self.target.load(self.source, unit.work["bound"], run)

    @override
    def finish(self, run: RunContext) -> list[Problem]:
        self.sink.finish(run)
        return self.source.problems(self.state())

    @override
    def status(self) -> SinkStatus:
        problems = self.source.problems(state := self.state())
        return SinkStatus(self._watermark(state), len(problems), problems)

    @override
    def summary(self) -> StateSummary:
        return StateSummary(self.name, self.options.cursor, self._watermark(self.state()))

    @override
    def load_mark(self) -> object:
        return self.state()

    @override
    def compare(self, audit: Audit) -> None:
        if (state := self.state()) is None:
            audit.not_checked("it has loaded nothing yet")
        else:
            self.target.verify(database_side(self.source, state, audit), audit)

    @override
    def set_watermark(self, value: str) -> Proposal:
        state = self.source.state_at(value)
        old, new = self._watermark(self.state()), self._watermark(state)
        effects = [
            f"Move the watermark of {self.name} from {old or 'nothing'} to {new}.",
            "No run copies a row at or below it, and the next run copies every row above it.",
        ]
        if old and self.pipeline.sink.traits.adds:
            effects.append(f"A row above it that was copied before is then there twice{self._instead}.")
        return self._setting(state, effects)

    @override
    def reset(self) -> Proposal:
        old = self._watermark(self.state())
        effects = [f"Forget the watermark of {self.name}, {old or 'none'}. The next run copies everything."]
        if self.pipeline.sink.traits.adds and (warning := self.target.rows_that_stay()):
            effects.append(f"{warning}{self._instead}.")
        return self._setting(None, effects)

    def _setting(self, state: State | None, effects: list[str]) -> Proposal:
        # The state first: with only the mark stored, a run would copy everything.
        changes = partial(self.target.set_state, state), self.mark_as_set_by_hand
        return proposal_between_runs(self.workspace, [self.name], effects, *changes)

    @property
    def _instead(self) -> str:
        has_backfill = self.target.can_backfill and self.options.cursor
        return "; `lakeload backfill` reloads a range without that" if has_backfill else ""

    @override
    def backfill(self, start: str | None, end: str | None, paths: Sequence[str]) -> Proposal:
        workspace, name, cursor = self.workspace, self.name, self.options.cursor
        if paths:
            raise ConfigError(f"{name} loads no files; give the range of its cursor with --from and --to")
        if not cursor:
            back = f"move its window back with `lakeload state {name} --set TIME`"
            instead = back if self.options.is_dated else f"`lakeload run {name}` copies all of it"
            raise ConfigError(f"{name} has no cursor, so it has no range; {instead}")
        effects = [
            f"Copy again the rows with {cursor} from {start or 'the first'} to {end or 'the watermark'}.",
            self.target.describe_backfill(),
        ]

        def apply() -> Run:
            # It brings nothing newer, so the lag stays what it was.
            last = Successes(workspace.store).last(name)
            plan = {"unit": asdict(Unit(f"a range of {cursor}", {"backfill": [start, end]}))}
            until = last.window_end if last else None
            run = begin_run(workspace, name, "backfill", until=until, log_skip=False, details=plan)
            if run.status is RunStatus.SKIPPED:
                raise under_way(name, run.details["under_way"])
            return execute_run(workspace, run)

        return Proposal(effects, apply)

    @classmethod
    @override
    def write_ddl(cls, workspace: Workspace, name: str, scripts: Scripts) -> None:
        source = relation_of(workspace, name).source
        if script := scripts(source.connection):
            _grant_reading(script, name, source)
        super().write_ddl(workspace, name, scripts)

    @staticmethod
    @override
    def check_source(workspace: Workspace, name: str) -> str:
        relation = relation_of(workspace, name)
        options = relation.source
        if options.procedure:
            return NOT_CALLED
        created_database(workspace, options.connection)
        try:
            table = relation.describe(dict.fromkeys(("window_start", "window_end", "run_time"), utc_now()))
        except LakeloadError as error:
            if options.connection in ledger_connections(workspace):
                raise CheckWarning(
                    f"unless another pipeline creates what it reads, it will fail: {error}"
                ) from None
            raise
        relation.chosen(table)
        if options.cursor:
            relation.column(table, options.cursor, "cursor")
        return "it can be read"


def _grant_reading(script: Script, name: str, source: DatabaseSource) -> None:
    if source.table:
        table = script.database.table_name(source.table)
        script.grant(found.name if (found := script.find(table)) else table, ["SELECT"])
    elif source.procedure:
        script.grant(script.database.table_name(source.procedure), ["EXECUTE"])
    else:
        script.comment(f"Grant also SELECT on what the query of {name} reads.")
    if source.cursor and (privilege := script.database.transactions_privilege):
        script.comment(f"So that {name} can wait for open transactions, grant also {privilege}.")
