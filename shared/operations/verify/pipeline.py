"""Audits a pipeline's source against what it has recorded, and that against its sink. Nothing changes."""

from shared.config.pipelines import Pipeline
from shared.control.successes import Successes
from shared.errors import ConfigError, FileChanged, FileUnavailable, LakeloadError
from shared.lake.base import LakeFile
from shared.loads.files.contents import FileBytes
from shared.loads.files.file_ledger import FileLedger
from shared.loads.files.ledger import Entry, Status, was_read
from shared.loads.files.table_ledger import TableLedger
from shared.loads.lakes.lake_ledger import LakeLedger
from shared.loads.lakes.row_loader import LakeRowLoader
from shared.operations.ledgers import ledger_of, reads_files, route_of
from shared.operations.states import row_loader
from shared.operations.verify.file_counts import audit_table, retained
from shared.operations.verify.lake_files import audit_outputs, audit_parts
from shared.operations.verify.report import LISTED, Audit, Fault
from shared.operations.verify.row_counts import row_differences
from shared.redaction import describe_error
from shared.workspace import Workspace


def verify(workspace: Workspace, name: str, *, deep: bool = False, archived: bool = False) -> Audit:
    """With `deep`, every loaded file is read again. With `archived`, one may have left the source."""
    audit = Audit(name)
    if not isinstance(workspace.runnable(name), Pipeline):
        audit.unchecked.append("it only runs SQL, so there is nothing to compare")
        return audit
    try:
        if not reads_files(workspace, name):
            _audit_rows(workspace, audit)
            return audit
        ledger = ledger_of(workspace, name)
        _SourceAudit(workspace, ledger, audit, deep).run(archived)
        if isinstance(ledger, TableLedger):
            audit_table(route_of(workspace, name), audit, deep=deep)
        elif isinstance(ledger, LakeLedger):
            audit_outputs(ledger, audit, deep=deep)
    except ConfigError:
        raise
    except LakeloadError as error:
        audit.found(Fault.FAILED, None, describe_error(error))
    return audit


def _audit_rows(workspace: Workspace, audit: Audit) -> None:
    loader = row_loader(workspace, audit.name)
    if isinstance(loader, LakeRowLoader):
        audit_parts(loader, audit)
    elif loader.state() is None:
        audit.unchecked.append("it has loaded nothing yet")
    elif (source := loader.relation.source).is_dated and not source.cursor:
        audit.unchecked.append("the rows: nothing in the table tells which window a row came from")
    else:
        for difference in row_differences(loader):
            audit.found(Fault.ROWS_DIFFER, None, difference)
        by = f"at each {source.cursor} up to the watermark" if source.cursor else "in all"
        audit.checked.append(f"the number of rows {by}, in the source and in table {loader.stream.table}")
        audit.unchecked.append("the values in the rows")
        audit.unchecked += filter(None, [retained(loader.stream)])


class _SourceAudit:
    def __init__(self, workspace: Workspace, ledger: FileLedger, audit: Audit, deep: bool) -> None:
        self.ledger, self.discovery, self.audit, self.deep = ledger, ledger.discovery, audit, deep
        last = Successes(workspace.store).last(audit.name)
        self.covered = last and last.window_end

    def run(self, archived: bool) -> None:
        discovery = self.discovery
        files = {file.path: file for file in discovery.files()}
        listed, unlisted = len(files), []
        for entry in self.ledger.all_entries():
            if file := files.pop(entry.path, None):
                self._compare(file, entry)
            elif entry.status is not Status.GONE and was_read(entry) and not archived:
                unlisted.append(entry.path)
        for file in files.values():
            self._pending(file)
        # Not those in the older dated folders, and not one that has arrived since the listing.
        gone = discovery.current(unlisted)
        if len(gone) <= LISTED:
            gone -= {file.path for file in discovery.found(list(gone))}
        if archived:
            self.audit.unchecked.append("whether the loaded files are still in the source")
        for path in sorted(gone):
            self.audit.found(Fault.MISSING, path, "it was loaded, and is no longer in the source")
        how = "content" if self.deep else "version"
        self.audit.checked.append(f"the {how} of each file in the source ({listed:,}), against the ledger")

    def _pending(self, file: LakeFile) -> None:
        if self.covered and file.modified > self.covered:
            self.audit.waiting += 1
        else:
            self.audit.found(Fault.NOT_LOADED, file.path, "it is not loaded; `lakeload run` loads it")

    def _compare(self, file: LakeFile, entry: Entry) -> None:
        is_seen, content = file.etag == entry.etag, was_read(entry)
        if is_seen and entry.status is Status.SKIPPED:
            return
        if is_seen and entry.status in (Status.SET_ASIDE, Status.HELD):
            changed = content and entry.status is Status.HELD
            self.audit.found(Fault.CHANGED if changed else Fault.SET_ASIDE, file.path, entry.reason or "")
        elif content is None or entry.status is Status.AGAIN:
            self._pending(file)
        elif (self.deep or not is_seen) and not (is_seen and not file.size):
            try:
                same_size = file.size == content.content_size
                if not same_size or FileBytes(self.discovery.lake, file).digest() != content.content_hash:
                    self.audit.found(Fault.CHANGED, file.path, "it has changed since it was loaded")
            except (FileChanged, FileUnavailable) as error:
                self.audit.unchecked.append(f"{file.path}: {error}")
