"""Recognises a converted file under a new path, so that its rows do not reach the lake twice."""

import posixpath
from collections.abc import Iterator
from typing import Any

from shared.config.file_source import FileSource
from shared.control.store import Value
from shared.errors import FileChanged, FileUnavailable
from shared.lake.base import same_object
from shared.loads.files.contents import FileBytes
from shared.loads.files.openings import Loaded, moved_from
from shared.loads.lakes.file_records import CONTENT, FILE, LINEAGE, OPENING, OUTPUT, FileRecords

_ALIKE_KEPT = 5  # a commit's intent holds each of its records twice


class Renames:
    def __init__(self, name: str, source: FileSource, records: FileRecords, *, converts: bool) -> None:
        self.name, self.source, self.records, self.converts = name, source, records, converts
        self.follows = converts and source.latest_folder is None
        self.vacated: set[str] = set()  # paths whose files were renamed, so that what is there now is new
        self.awaited: dict[str, str] = {}  # by a moved file's path, the path whose overwrite would free it

    def keys(self, content: FileBytes) -> Iterator[str]:
        """Of the records that would recognise it."""
        yield from self._openings(content)
        if self.converts:
            yield CONTENT + content.digest()
        if lineage := self.lineage(content):
            yield LINEAGE + lineage

    def remember(self, content: FileBytes, entry: Value) -> None:
        path = content.file.path
        if self.converts:
            self.records.set(CONTENT + entry["hash"], {"path": path})
        for key in self._openings(content)[-1:] if entry["rows"] else ():
            this = Loaded(path, entry["etag"], entry["size"], entry["hash"])
            others = [each for each in self._alike(key) if (each[0], each[3]) != (path, this.digest)]
            self.records.set(key, {"files": [list(this), *others][:_ALIKE_KEPT]})
        if lineage := self.lineage(content):
            self.records.set(LINEAGE + lineage, {"path": path, "entry": entry})

    def lineage(self, content: FileBytes) -> str | None:
        return content.lineage if self.follows else None

    def take_record(self, content: FileBytes) -> Value | None:
        """A renamed file's record, from its old path. It is then judged like any other, changed or not."""
        lineage = self.lineage(content)
        had = self.records.get(LINEAGE + lineage) if lineage else None
        if not had:
            return None
        old, entry = had["path"], had["entry"]
        if (self.records.get(OUTPUT + entry["output"]) or {}).get("lineage") != lineage:
            return None  # another file has been written over its rows
        has_record = (self.records.get(FILE + old) or {}).get("lineage") == lineage
        if old == content.file.path:  # it may have been away, while another was loaded from there
            return None if has_record else entry
        if (there := content.lake.stat(old)) and content.lake.lineage(there) == lineage:
            self._require_present(content)
            return None
        if has_record:
            self.records.set(FILE + old, None)
            self.vacated.add(old)
        return entry

    @staticmethod
    def _require_present(content: FileBytes) -> None:
        """While we held its bytes, another worker may have converted it under a new name."""
        found = content.lake.stat(content.file.path)
        if found is None or found.etag != content.file.etag:
            raise FileChanged(f"{content.file.path} was moved after it was read")

    def original_of(self, content: FileBytes) -> Value | None:
        """The record of the file that this one was, whose rows are in the lake already."""
        had = self.records.get(CONTENT + content.digest()) if self.follows else None
        original = had and self.records.get(FILE + had["path"])
        if not had or not original or original.get("hash") != content.digest():
            return None
        same_name = posixpath.basename(had["path"]) == posixpath.basename(content.file.path)
        related = same_name or same_object(original["etag"], content.file.etag)
        if related and content.lake.stat(had["path"]) is None:
            return original
        self._require_present(content)
        return None

    def _openings(self, content: FileBytes) -> list[str]:
        """The shortest only, since each costs a request."""
        return [f"{OPENING}{each}" for each in content.openings[:2]] if self.follows else []

    def refuse_if_moved(self, content: FileBytes) -> None:
        alike = (Loaded(*each) for key in self._openings(content) for each in self._alike(key))
        for origin in moved_from(content, alike):
            # With on_overwrite: append, its rows are still in the lake once its path has another file.
            record = self.records.get(FILE + origin.path)
            if record and (record.get("hash") == origin.digest or self.source.on_overwrite == "append"):
                if self.source.on_overwrite == "replace":
                    self.awaited[content.file.path] = origin.path
                raise FileUnavailable(
                    f"it begins with all that was converted from {origin.path}, which is no longer there. If "
                    f"it is new data, run `lakeload backfill {self.name} --path PATH`. If it is that file, "
                    "moved, leave it out with `exclude`; or, to get rows that it has gained, delete that "
                    "file's output from the lake and then backfill"
                )

    def _alike(self, key: str) -> list[list[Any]]:
        return (self.records.get(key) or {}).get("files", [])
