"""A sink that records where its rows came from."""

from contextlib import suppress
from typing import ClassVar, override

from shared.common.errors import ConfigError
from shared.drivers.sink import Sink
from shared.engine.workspace import Workspace
from shared.sinks.provenance.origin import origin_of
from shared.sinks.provenance.registry import Registry


class RecordingSink(Sink):
    """Keeps a stream through a renamed pipeline, and stops an edit that would load its rows again."""

    registry: ClassVar[type[Registry]]

    @classmethod
    @override
    def stream_id(cls, workspace: Workspace, name: str) -> str:
        return origin_of(workspace, name).stream

    @override
    def prepare(self, *, dry_run: bool, by_hand: bool = False) -> None:
        origin = origin_of(self.workspace, self.name)
        origin.check() if dry_run else origin.settle(by_hand=by_hand)

    @override
    def sharing(self) -> list[str]:
        workspace, found = self.workspace, []
        ours = workspace.pipeline(self.name).sink
        for name, pipeline in workspace.config.loads.items():
            with suppress(ConfigError):  # a setting of its own is missing
                is_alike = type(pipeline.sink) is type(ours) and pipeline.sink.connection == ours.connection
                if is_alike and self.stream_id(workspace, name) == self.stream_id(workspace, self.name):
                    found.append(name)
        return found
