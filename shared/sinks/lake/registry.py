"""A lake sink's records of its streams, which are kept in the control state."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import override

from shared.common.identifiers import text_hash
from shared.config.date_formats import FIELD
from shared.config.file_source import FileSource
from shared.config.lake_sink import LakeSink
from shared.control.store import Value, Write
from shared.engine.workspace import Workspace
from shared.sinks.lake.file_records import FILE, OUTPUT
from shared.sinks.lake.paths import any_date_pattern, plain_path
from shared.sinks.provenance.registry import Progress, Registry, StreamRecord
from shared.storage.patterns import Pattern

_PARTITION = "lake-origins"


class LakeRegistry(Registry):
    """Answers for a lake sink."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        super().__init__(workspace, name)
        assert isinstance(self.pipeline.sink, LakeSink)
        self.sink, self.store = self.pipeline.sink, workspace.store
        self.lake, self.path = workspace.lake(self.sink.connection), plain_path(self.sink.path)
        # Without its dates, so that respelling those writes nothing again.
        undated = plain_path(FIELD.sub("", self.path))
        whole = text_hash(self.source, self.lake.identity, undated, self.sink.format, self.pipeline.id or "")
        self.label, self.location = f"{self.path}/ in {self.lake.identity}", "lakes"
        self.own = self._describe(
            whole, text_hash(self.lake.identity, undated), f"{self.source} to {self.label}"
        )

    @override
    def get(self, identity: str) -> StreamRecord | None:
        if found := self.store.get(_PARTITION, identity):
            return StreamRecord.of(found.value)
        if any(self.store.scan(f"lake-{identity}", limit=1)):
            return replace(self.own, identity=identity, stream=identity, is_saved=False)
        return None

    @override
    def records(self) -> list[StreamRecord]:
        saved = [StreamRecord.of(each.value) for each in self.store.scan(_PARTITION)]
        whole = self.get(self.own.whole)
        return saved + ([whole] if whole and not whole.is_saved else [])

    def _values(self, record: StreamRecord, prefix: str) -> Iterator[tuple[str, Value]]:
        found = self.store.scan(f"lake-{record.stream}", prefix)
        return ((each.key.removeprefix(prefix), each.value["value"]) for each in found if each.value["value"])

    @override
    def progress(self, record: StreamRecord) -> Progress:
        for _, checkpoint in self._values(record, "checkpoint"):
            return Progress(checkpoint["files"], None, checkpoint["state"] or {})
        loads = [file["at"] for _, file in self._values(record, FILE) if file.get("output")]
        return Progress(len(loads), datetime.fromisoformat(max(loads)) if loads else None, None)

    @override
    def loaded_paths(self, record: StreamRecord) -> Iterable[str]:
        return (path for path, file in self._values(record, FILE) if file.get("output"))

    @override
    def has_other_format(self, record: StreamRecord) -> bool:
        def ending(path: str) -> str:
            return posixpath.splitext(path)[1] if self.sink.format == "copy" else f".{self.sink.format}"

        files = (each for each in self._values(record, FILE) if each[1].get("output"))
        return any(not file["output"].endswith(ending(path)) for path, file in files)

    def _outputs(self) -> Iterator[str]:
        """The files that a reader would take together with this pipeline's."""
        folder = any_date_pattern(f"{self.path}/" if self.path else "")
        name = ".+" if isinstance(self.pipeline.source, FileSource) else "[^/]+"
        fits, is_data = re.compile(folder + name), Pattern("**").matches
        start = f"{self.path}/".lstrip("/").partition("{")[0]
        return (
            file.path for file in self.lake.files(start) if fits.fullmatch(file.path) and is_data(file.path)
        )

    @override
    def has_rows(self) -> bool:
        return any(self._outputs())

    @override
    def has_other_rows(self, known: Sequence[StreamRecord]) -> bool:
        return not known and any(self._outputs())

    @override
    def is_cut_over(self, *, alone: bool) -> bool:
        # A procedure needs a start_from in any case, so that says nothing.
        return not getattr(self.pipeline.source, "takes_last_value", False)

    @override
    def save(self, records: Sequence[StreamRecord], carried: StreamRecord | None) -> None:
        if carried and carried.place != self.own.place:
            self._follow_moved_outputs(carried)
        self.store.commit(_PARTITION, [Write(each.identity, each.stored()) for each in records])

    def _follow_moved_outputs(self, carried: StreamRecord) -> None:
        """Points the records at the files' new folder. It is safe to repeat."""
        old, new = (
            each.description.rpartition(" to ")[2].partition("/ in ")[0] for each in (carried, self.own)
        )
        old, new = (f"{each}/".lstrip("/").partition("{")[0] for each in (old, new))
        present, partition = set(self._outputs()), f"lake-{carried.stream}"
        for path, file in self._values(carried, FILE):
            output = file.get("output") or ""
            if output not in present and (moved := new + output.removeprefix(old)) in present:
                owner = self.store.get(partition, OUTPUT + output)
                changes = [Write(FILE + path, {"value": file | {"output": moved}})]
                self.store.commit(
                    partition, changes + ([Write(OUTPUT + moved, owner.value)] if owner else [])
                )
