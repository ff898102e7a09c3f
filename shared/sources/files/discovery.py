"""Finds a source's files, and packs them into units."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import override

from shared.common.identifiers import text_hash
from shared.config.date_formats import FIELD
from shared.config.file_source import FileSource
from shared.config.timezones import zone
from shared.control.clock import utc_now
from shared.engine.units import RunContext, Unit
from shared.engine.workspace import Workspace
from shared.sources.files.contents import SMALL_FILE
from shared.sources.files.dated_paths import Listings, any_date, folders_between
from shared.sources.files.latest_folder import LatestFolder
from shared.storage.base import LakeFile
from shared.storage.patterns import Pattern

FILES_PER_UNIT = 250


class Discovery:
    """Finds the files that a wildcard selects. `is_output` tells those that the pipeline itself writes."""

    def __init__(
        self, workspace: Workspace, name: str, is_output: Callable[[str], bool] = lambda path: False
    ) -> None:
        pipeline = workspace.pipeline(name)
        assert isinstance(pipeline.source, FileSource)
        self.workspace, self.pipeline, self.source = workspace, pipeline, pipeline.source
        self.lake, self.is_output = workspace.lake(self.source.connection), is_output
        self.pattern = Pattern(any_date(self.source.files), self.source.exclude)

    @property
    def start_from(self) -> datetime | None:
        """Give the source's `start_from`, with a time zone."""
        start = self.source.start_from
        return start.replace(tzinfo=zone(self.pipeline.timezone)) if start and not start.tzinfo else start

    def files(self) -> Iterator[LakeFile]:
        """List all the files, as they are now."""
        return self._under(self.pattern.prefix)

    def snapshot(self, run: RunContext) -> Iterable[LakeFile]:
        """List all the files, once this run may take them."""
        return self.files()

    def listing(self, run: RunContext, *, first: bool, also: Collection[str] = ()) -> Iterable[LakeFile]:
        """List the files among which a run finds what is new, and those at the paths `also`."""
        return self.snapshot(run)

    def finish(self, run: RunContext) -> None:
        """Note that the run has loaded what its listing showed."""

    def named(self, paths: Sequence[str]) -> list[LakeFile]:
        """Find the files that events for these paths should load."""
        return self.found(paths)

    def changes_snapshot(self, paths: Sequence[str]) -> bool:
        """Tell whether events for these paths call for a new snapshot."""
        return any(map(self.matches, paths))

    def found(self, paths: Sequence[str]) -> list[LakeFile]:
        """Find the files at those of these paths that the source selects, as they are now."""
        with ThreadPoolExecutor(8) as threads:
            return list(filter(None, threads.map(self.lake.stat, filter(self.matches, dict.fromkeys(paths)))))

    def concerns(self, path: str) -> bool:
        """Tell whether an event for this path may lead to a load. No request is made."""
        return self.matches(path)

    def matches(self, path: str) -> bool:
        """Tell whether the source selects this path."""
        return self.why_not(path) is None

    def why_not(self, path: str) -> str | None:
        """Say why the source does not select this path; None if it does."""
        if reason := self.pattern.why_not(path):
            return reason.replace(repr(any_date(self.source.files)), repr(self.source.files))
        return "it is this pipeline's own output" if self.is_output(path) else None

    def current(self, paths: Iterable[str]) -> set[str]:
        """Pick those of these paths that a run would still look at."""
        return set(filter(self.matches, paths))

    def is_due(self, file: LakeFile, run: RunContext) -> bool:
        """Tell whether the file belongs to this run, and not to a later one."""
        # A date beyond the present is no sign of having just arrived, and waiting would not end.
        return file.modified <= run.until or file.modified > utc_now()

    def relative(self, path: str) -> str:
        """Give the path below the folder that the source spells out."""
        return path.removeprefix(self.pattern.prefix)

    def _under(self, folder: str) -> Iterator[LakeFile]:
        matches, is_output = self.pattern.matches, self.is_output
        return (file for file in self.lake.files(folder) if matches(file.path) and not is_output(file.path))


class _DatedPaths(Discovery):
    @property
    def _listings(self) -> Listings:
        # Any edit, such as a wider pattern, calls for a full listing.
        key = text_hash(self.lake.identity, self.pipeline.model_dump_json())
        return Listings(self.workspace.store, key, self.source.relist_every)

    @override
    def listing(self, run: RunContext, *, first: bool, also: Collection[str] = ()) -> Iterable[LakeFile]:
        since = self._listings.begin(run, full=first or run.by_hand)
        if since is None:
            return self.files()
        folders = folders_between(self.source.files, since, utc_now(), zone(self.pipeline.timezone))
        elsewhere = self.found([path for path in also if not path.startswith(folders)])
        return [*elsewhere, *(file for folder in folders for file in self._under(folder))]

    @override
    def finish(self, run: RunContext) -> None:
        self._listings.finish(run)


class _Latest(Discovery):
    def __init__(self, workspace: Workspace, name: str, is_output: Callable[[str], bool]) -> None:
        super().__init__(workspace, name, is_output)
        self.latest = LatestFolder(self.lake, self.source)

    @override
    def files(self) -> Iterator[LakeFile]:
        folder = self.latest.find()
        return iter(self._chosen(self.lake.files(folder)) if folder else ())

    @override
    def snapshot(self, run: RunContext) -> Iterable[LakeFile]:
        return self.files() if run.by_hand or run.dry_run else self._chosen(self.latest.complete(run.check))

    @override
    def named(self, paths: Sequence[str]) -> list[LakeFile]:
        folders = {self.latest.folder_of(path) for path in paths if self.concerns(path)}
        if not folders or (folder := self.latest.find()) is None or folder not in folders:
            return []
        # The marker's own event is still to come.
        return [] if self.latest.lacks_marker(folder) else self._chosen(self.latest.complete())

    @override
    def changes_snapshot(self, paths: Sequence[str]) -> bool:
        return bool(self.named(paths))

    @override
    def concerns(self, path: str) -> bool:
        return self.matches(path) or self._is_marker(path)

    @override
    def why_not(self, path: str) -> str | None:
        if (folder := self.latest.folder_of(path)) is None:
            return f"it is not in a dated folder under {self.latest.parent!r}"
        if self._is_marker(path):
            return "it is the marker"
        if self.is_output(path):
            return "it is this pipeline's own output"
        return self.pattern.why_not(path.removeprefix(folder))

    @override
    def current(self, paths: Iterable[str]) -> set[str]:
        matching = super().current(paths)
        folder = self.latest.find() if matching else None
        return {path for path in matching if folder and path.startswith(folder)}

    @override
    def is_due(self, file: LakeFile, run: RunContext) -> bool:
        return True  # the folder goes whole, with what came while the run waited for it

    @override
    def relative(self, path: str) -> str:
        return path.removeprefix(self.latest.folder_of(path) or "")

    def _is_marker(self, path: str) -> bool:
        folder = self.latest.folder_of(path)
        return folder is not None and path.removeprefix(folder) == self.source.marker

    def _chosen(self, files: Iterable[LakeFile]) -> list[LakeFile]:
        return [file for file in files if self.matches(file.path)]


def discover(
    workspace: Workspace, name: str, is_output: Callable[[str], bool] = lambda path: False
) -> Discovery:
    """Make the Discovery for a pipeline whose source is files. Nothing is contacted."""
    source = workspace.pipeline(name).source
    assert isinstance(source, FileSource)
    if source.latest_folder is not None:
        return _Latest(workspace, name, is_output)
    return (_DatedPaths if FIELD.search(source.files) else Discovery)(workspace, name, is_output)


def oldest_first(files: Iterable[LakeFile]) -> list[LakeFile]:
    """Sort files by modified time, and then by path."""
    return sorted(files, key=lambda file: (file.modified, file.path))


def packed(files: Iterable[LakeFile], most: int | None = None) -> Iterator[list[LakeFile]]:
    """Group files in order: small ones that can share a transaction, and each large one by itself."""
    most = min(most or FILES_PER_UNIT, FILES_PER_UNIT)
    pack: list[LakeFile] = []
    size = 0
    for file in files:
        if pack and (len(pack) == most or size + file.size > SMALL_FILE):
            yield pack
            pack, size = [], 0
        pack.append(file)
        size += file.size
    if pack:
        yield pack


def unit_of(files: list[LakeFile]) -> Unit:
    """Make the unit of work that loads these files."""
    others = f" and {len(files) - 1} more" if len(files) > 1 else ""
    listed = [[file.path, file.size, file.modified.isoformat(), file.etag] for file in files]
    return Unit(files[0].path + others, {"files": listed})


def files_of(unit: Unit) -> list[LakeFile]:
    """Read a unit's files."""
    listed = unit.work["files"]
    return [
        LakeFile(path, size, datetime.fromisoformat(modified), etag) for path, size, modified, etag in listed
    ]
