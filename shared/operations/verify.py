"""Audits one pipeline: its source against what it has recorded, and both against its sink."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from shared.common.errors import ConfigError, LakeloadError, TransientError
from shared.common.redaction import describe_error
from shared.config.lake_sink import LakeSink
from shared.config.pipelines import Pipeline
from shared.engine.audit import Audit, Fault
from shared.engine.workspace import Workspace
from shared.operations.ledgers import ledger_of, reads_files
from shared.operations.state import row_loader
from shared.sinks.lake.verify.files import check_files_in_lake
from shared.sinks.provenance.origin import origin_of
from shared.sinks.table.verify.files import check_files_in_table
from shared.sinks.table.verify.rows import check_database_rows
from shared.verify.file_source import FileSide


def verify(workspace: Workspace, name: str, *, deep: bool = False, archived: bool = False) -> Audit:
    """Audit a pipeline. With `deep`, values are compared. With `archived`, data may have left the source."""
    audit = Audit(name, deep, archived)
    if not isinstance(workspace.runnable(name), Pipeline):
        audit.not_checked("it only runs SQL, so there is nothing to compare")
        return audit
    failure = Fault.STOPPED
    try:
        origin_of(workspace, name).check()
        failure = Fault.FAILED
        if reads_files(workspace, name):
            return _between_loads(audit, partial(_check_files, workspace), ledger_of(workspace, name).mark)
        return _between_loads(
            audit, partial(check_database_rows, workspace), row_loader(workspace, name).state
        )
    except ConfigError:
        raise
    except LakeloadError as error:
        audit.found(
            Fault.FAILED if isinstance(error, TransientError) else failure, None, describe_error(error)
        )
    return audit


def _check_files(workspace: Workspace, audit: Audit) -> None:
    source = FileSide(workspace, audit)
    source.check_against_ledger()
    to_lake = isinstance(workspace.pipeline(audit.name).sink, LakeSink)
    (check_files_in_lake if to_lake else check_files_in_table)(workspace, source, audit)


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
