"""What the drivers of files and of rows do alike."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import override

from shared.common.errors import ConfigError, LakeloadError, TransientError
from shared.common.redaction import describe_error
from shared.drivers.sink import Sink
from shared.engine.audit import Audit, Fault
from shared.engine.driver import Driver, Scripts
from shared.engine.drivers import sink_class
from shared.engine.units import RunContext, Totals
from shared.engine.workspace import Workspace


class SourceDriver(Driver):
    """Drives a pipeline that has a source and a sink."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__(workspace, name)
        self.pipeline = workspace.pipeline(name)
        self.sink: Sink = sink_class(workspace, name)(workspace, name)
        self.mark_as_set_by_hand: Callable[[], None] = partial(self.sink.prepare, dry_run=False, by_hand=True)

    @override
    def prepare(self, run: RunContext) -> None:
        self.sink.prepare(dry_run=run.dry_run)

    @override
    def totals(self, run_id: str) -> Totals:
        return self.sink.totals(run_id)

    @classmethod
    @override
    def write_ddl(cls, workspace: Workspace, name: str, scripts: Scripts) -> None:
        sink_class(workspace, name).write_ddl(workspace, name, scripts)

    @abstractmethod
    def compare(self, audit: Audit) -> None:
        """Read the source and the sink once, and record how they differ."""

    @abstractmethod
    def load_mark(self) -> object:
        """Give a value that changes with every load."""

    @override
    def verify(self, audit: Audit) -> None:
        try:
            self.sink.prepare(dry_run=True)
        except ConfigError, TransientError:
            raise
        except LakeloadError as error:
            audit.found(Fault.STOPPED, None, describe_error(error))
            return
        vars(audit).update(vars(_between_loads(audit, self.compare, self.load_mark)))


def _between_loads(blank: Audit, check: Callable[[Audit], None], mark: Callable[[], object]) -> Audit:
    """A load that commits while the two sides are read would show as a difference. It changes `mark`."""
    audits = []
    for _ in range(2):
        audits.append(audit := Audit(blank.name, blank.deep, blank.archived))
        before = mark()
        try:
            check(audit)
        except ConfigError:
            raise
        except LakeloadError as error:
            audit.found(Fault.FAILED, None, describe_error(error))
        if audit.ok or mark() == before:
            return audit
    lasting = [each for each in audit.discrepancies if each in audits[0].discrepancies]
    audit = replace(audit, discrepancies=lasting, count=len(lasting))
    fix = f"`lakeload pause {audit.name}` holds them back"
    audit.not_checked(f"the rows that were loaded while it looked; {fix}", in_doubt=True)
    return audit
