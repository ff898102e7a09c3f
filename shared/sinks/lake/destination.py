"""Where one pipeline's files go: their lake, their paths, and the outbox that commits them."""

import re
from datetime import datetime

from shared.common.errors import ConfigError
from shared.config.date_formats import fill_dates
from shared.config.file_source import FileSource
from shared.config.lake_sink import LakeSink
from shared.config.timezones import zone
from shared.engine.workspace import Workspace
from shared.sinks.lake.outbox import Outbox
from shared.sinks.lake.paths import any_date_pattern, plain_path
from shared.sinks.provenance.origin import origin_of
from shared.sinks.shrink_guard import ShrinkGuard
from shared.sources.files.dated_paths import any_date
from shared.storage.base import Lake
from shared.storage.connect import open_writer
from shared.storage.folder import FolderLake
from shared.storage.patterns import Pattern


class Destination:
    """Holds a lake sink's folder, its writer and its outbox."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        pipeline = workspace.pipeline(name)
        assert isinstance(pipeline.sink, LakeSink)
        self.sink, self.zone = pipeline.sink, zone(pipeline.timezone)
        self.guard = ShrinkGuard(name, self.sink.max_shrink)
        self.lake = workspace.lake(self.sink.connection)
        path = plain_path(self.sink.path)
        self.template = f"{path}/" if path and self.sink.traits.adds else path
        self.stream = origin_of(workspace, name).stream
        self.lake_writer = open_writer(self.lake, self.stream)
        self.outbox = Outbox(workspace.store, self.lake_writer, self.stream)

    def path(self, **times: datetime) -> str:
        """Fill in the dates of the sink's folder, with its slash, or of a replace's file."""
        return fill_dates(self.template, self.zone, **times)


class OwnOutput:
    """Tells the paths of a source at which its own pipeline writes, through whichever connection."""

    def __init__(self, destination: Destination, lake: Lake, source: FileSource) -> None:
        format, self._source_root = destination.sink.format, _address(lake)
        self._folder = re.compile(
            re.escape(_address(destination.lake)) + any_date_pattern(destination.template)
        )
        self._ending = "" if format == "copy" else f".{format}"
        start = Pattern(any_date(source.files)).prefix
        if source.latest_folder is not None:
            start = f"{plain_path(source.latest_folder)}/".lstrip("/")
        extension = re.search(r"\.\w+\Z", source.files)
        differs = self._ending and extension and extension[0].lower() != self._ending
        if self._folder.match(self._source_root + start) and not differs:
            raise ConfigError(
                f"sink.path: {destination.sink.path!r} holds the source's own files, so the pipeline would "
                "read what it writes; choose another folder"
            )

    def __call__(self, path: str) -> bool:
        """Tell whether the pipeline writes at this path."""
        return path.endswith(self._ending) and self._folder.match(self._source_root + path) is not None


def _address(lake: Lake) -> str:
    root = lake.root.resolve().as_posix() if isinstance(lake, FolderLake) else lake.identity
    return f"{root.rstrip('/')}/"
