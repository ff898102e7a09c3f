"""A source of files as a side of a comparison: its listing against the ledger, and the loaded bytes."""

from collections.abc import Iterator, Sequence

from shared.common.errors import FileChanged, FileUnavailable
from shared.common.presentation import counted
from shared.control.successes import Successes
from shared.engine.audit import LISTED, Audit, Fault
from shared.engine.workspace import Workspace
from shared.sources.files.contents import FileBytes, fetch
from shared.sources.files.discovery import packed
from shared.sources.files.entries import PROBLEMS, Content, Entry, Status, was_read
from shared.sources.files.ledger import FileLedger
from shared.storage.base import LakeFile
from shared.verify.messages import listed


class FileSide:
    """Answers for a source of files."""

    def __init__(self, workspace: Workspace, ledger: FileLedger, audit: Audit) -> None:
        self.ledger, self._audit = ledger, audit
        self.discovery, self.pipeline = self.ledger.discovery, workspace.pipeline(audit.name)
        last = Successes(workspace.store).last(audit.name)
        self._covered = last.window_end if last else None
        # With --deep, by path: the files that still hold what was loaded from them.
        self.intact: dict[str, tuple[LakeFile, Entry]] = {}

    def check_against_ledger(self) -> None:
        """Find the files that are not loaded, or have changed or gone since they were."""
        discovery, audit = self.discovery, self._audit
        files = {file.path: file for file in discovery.files()}
        count, unlisted = len(files), {}
        for entry in self.ledger.all_entries():
            if file := files.pop(entry.path, None):
                self._compare(file, entry)
            elif entry.status is not Status.GONE and was_read(entry) and discovery.matches(entry.path):
                unlisted[entry.path] = entry
        for file in files.values():
            self._pending(file)
        # Not those in the older dated folders, and not one that has arrived since the listing.
        gone = discovery.current(unlisted)
        older = unlisted.keys() - gone if audit.deep else set()
        for file in discovery.found([*older, *(gone if len(gone) <= LISTED else ())]):
            gone.discard(file.path)
            if file.path in older and (entry := unlisted[file.path]).status is Status.LOADED:
                self._is_intact(file, entry)
        if audit.archived and gone:
            audit.notes.append(f"{counted(len(gone), 'loaded file')} left the source")
        for path in () if audit.archived else sorted(gone):
            audit.found(Fault.MISSING, path, "it was loaded, and is no longer in the source")
        how = "content" if audit.deep else "version"
        audit.checked.append(f"the {how} of each file in the source ({count:,}), against the ledger")

    def _is_new(self, file: LakeFile) -> bool:
        return self._covered is not None and file.modified > self._covered

    def _pending(self, file: LakeFile) -> None:
        if self._is_new(file):
            self._audit.waiting += 1
        else:
            self._audit.found(Fault.NOT_LOADED, file.path, "it is not loaded; `lakeload run` loads it")

    def _compare(self, file: LakeFile, entry: Entry) -> None:
        is_seen, content = file.etag == entry.etag, was_read(entry)
        if is_seen and entry.status is Status.SKIPPED:
            return
        if is_seen and entry.status in PROBLEMS:
            changed = content and entry.status is Status.HELD
            self._audit.found(Fault.CHANGED if changed else Fault.SET_ASIDE, file.path, entry.reason or "")
        elif content is None or entry.status is Status.AGAIN:
            self._pending(file)
        elif is_seen and not (self._audit.deep and file.size):
            return
        elif self._is_intact(file, entry) is False:
            if not is_seen and self._is_new(file) and self._would_load(file, content):
                self._audit.waiting += 1
            else:
                self._audit.found(Fault.CHANGED, file.path, "it has changed since it was loaded")

    def _is_intact(self, file: LakeFile, entry: Entry) -> bool | None:
        """None if it cannot be read."""
        assert entry.content is not None
        try:
            same_size = file.size == entry.content.content_size
            if not same_size or FileBytes(self.discovery.lake, file).digest() != entry.content.content_hash:
                return False
        except (FileChanged, FileUnavailable) as error:
            self._audit.not_checked(f"{file.path}: {error}", in_doubt=True)
            return None
        if self._audit.deep:
            self.intact[file.path] = file, entry
        return True

    def _would_load(self, file: LakeFile, loaded: Content) -> bool:
        """Whether a run takes this new version without a question."""
        if self.discovery.source.on_overwrite or self.pipeline.sink.traits.replaces:
            return True
        if file.size <= loaded.content_size:
            return False
        return FileBytes(self.discovery.lake, file).stored_prefix(loaded.content_size) == loaded.content_hash

    def contents(self, paths: Sequence[str]) -> Iterator[FileBytes | FileChanged | FileUnavailable]:
        """Fetch each of these intact files in turn."""
        for pack in packed(self.intact[path][0] for path in paths):
            yield from fetch(self.discovery.lake, pack)

    def note_unread(self, paths: Sequence[str]) -> None:
        """Say that the values of these loads could not be compared."""
        if paths:
            names = listed(sorted(set(paths))[:3], len(set(paths)))
            self._audit.not_checked(
                f"the values from {counted(len(paths), 'version')} of files that the source no longer "
                f"has as they were loaded ({names})"
            )
