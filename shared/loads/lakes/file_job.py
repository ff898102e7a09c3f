"""One commit of source files to a lake: which of them are new, and what each is called there."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import TYPE_CHECKING, Any

from shared.control.store import Value
from shared.errors import BadData, FileChanged, FileUnavailable
from shared.lake.base import Lake, LakeFile, same_object
from shared.lake.drafts import Sealed
from shared.lake.folder import FolderLake
from shared.loads.files.contents import FileBytes, fetch
from shared.loads.files.openings import Loaded, grown_from, openings
from shared.loads.identifiers import text_hash, timestamp
from shared.loads.lakes.conversion import Conversion, copied
from shared.loads.lakes.destination import plain_path
from shared.loads.lakes.outbox import MAX_RECORDS, Record
from shared.loads.units import RunContext, Totals

if TYPE_CHECKING:
    from shared.loads.lakes.file_loader import LakeFileLoader

FILE = "file."  # by the source's path: the version that was taken, and where it went
OUTPUT = "output."  # by the sink's path: the source file that it belongs to
CONTENT = "content."  # by hash: the source file that had it, to recognise a rename
LINEAGE = "lineage."  # by a folder's identity for a file, which outlasts a rename: its path and its record
OPENING = "opening."  # by a hash of their first lines: the latest blobs that began so

_ALIKE_KEPT = 5  # a commit's intent holds each of its records twice
_READERS = ThreadPoolExecutor(8, "lakeload-records")  # for all jobs, as the client keeps ten connections
_EXTENSION = re.compile(r"(?<=[^/])(?:\.[A-Za-z]\w{0,6})?(?:\.gz|\.gzip|\.zip)?\Z", re.IGNORECASE)


def files_per_job(lake: Lake) -> int:
    """By the most records that one file can change, which is more where a rename can be followed."""
    return MAX_RECORDS // (7 if isinstance(lake, FolderLake) else 4)


class FileJob:
    def __init__(self, loader: "LakeFileLoader", run: RunContext) -> None:
        self.loader, self.run, self.source = loader, run, loader.options
        self.destination, self.outbox = loader.destination, loader.outbox
        self.converts = self.destination.sink.format != "copy"
        self.is_latest = self.source.latest_folder is not None
        self._read: dict[str, Record] = {}
        self._new: dict[str, Value | None] = {}
        self._drafts: list[Sealed] = []
        self._totals = Totals()
        self.refused: dict[LakeFile, BadData | FileUnavailable] = {}
        self.vacated: set[str] = set()  # paths whose files were renamed, so that what is there now is new

    def load(self, paths: Sequence[str]) -> Totals:
        # The records before the source: whatever is found then is no older than what they tell of.
        self._read_ahead(FILE + path for path in paths)
        taken = {path: (self._value(FILE + path) or {}).get("etag") for path in paths}
        discovery = self.loader.discovery
        current = discovery.current(paths)
        found = discovery.found([path for path in paths if path in current])
        files = [file for file in found if file.etag != taken[file.path]]
        try:
            contents = list(fetch(discovery.lake, files))
            self._read_ahead(
                key for each in contents if isinstance(each, FileBytes) for key in self._keys(each)
            )
            for file, content in zip(files, contents, strict=True):
                try:
                    if isinstance(content, Exception):
                        raise content
                    self._take(content)
                except (BadData, FileUnavailable) as error:
                    self.refused[file] = error
            self.run.check()
        except BaseException:
            for draft in self._drafts:
                self.destination.outlet.forget(draft)
            raise
        changes = [(self._read[key], value) for key, value in self._new.items()]
        return self.outbox.commit(self.run.run_id, self._drafts, changes, self._totals)

    def _read_ahead(self, keys: Iterable[str]) -> None:
        """Side by side, since in Azure each record is a request."""
        wanted = set(keys) - self._read.keys()
        self._read |= {it.key: it for it in _READERS.map(self.outbox.read, wanted, repeat(self.run.run_id))}

    def _keys(self, content: FileBytes) -> Iterator[str]:
        """Of the records that a small new file needs."""
        if content.data is None:
            return
        yield OUTPUT + self._name(content.file.path)
        yield from self._openings(content)
        if self.converts:
            yield CONTENT + content.digest()
        if lineage := self._lineage(content):
            yield LINEAGE + lineage

    def _value(self, key: str) -> Value | None:
        if key not in self._read:
            self._read[key] = self.outbox.read(key, self.run.run_id)
        return self._new.get(key, self._read[key].value)

    def _take(self, content: FileBytes) -> None:
        self._follow_rename(content)
        file, before = content.file, self._value(FILE + content.file.path)
        if before and before.get("size") == file.size and before["hash"] == content.digest():
            entry = {**before, "etag": file.etag}
            if before["output"] and self._owner(before["output"]) == file.path:
                self._keep(content, entry)
            else:
                self._new[FILE + file.path] = entry
            return
        is_backfill = before is not None and not before["etag"]
        if before and before["status"] == "loaded" and not before["output"]:
            before = None  # it had no rows
        if before and not self._has_grown(content, before) and self.source.on_overwrite is None:
            since = "it was skipped by start_from" if before["status"] == "skipped" else "it was written"
            raise BadData(
                f"it has changed since {since}. Set on_overwrite: replace to write over its file in the "
                "lake, or on_overwrite: append to add another"
            )
        conversion = None
        if self.converts:
            conversion = Conversion(self.destination, self.source, self.loader.extras, content, self.run)
            if before is None and conversion.rows and (original := self._renamed_from(content)):
                self._record(content, original["output"], original["rows"])
                return
            if not is_backfill and (before is None or self.source.on_overwrite == "append"):
                self._refuse_if_moved_and_grown(content)
            replaced = before and self.source.on_overwrite == "replace" and before.get("output")
            if replaced and not conversion.has_columns:
                raise BadData(f"it is empty now, so {replaced} was left as it is")
            if not conversion.rows and not replaced:  # a file with no values would have no types either
                self._new[FILE + file.path] = {**(before or self._entry(content, None, 0)), "etag": file.etag}
                return
        output, replaces = self._place(content, before)
        if conversion:
            self._drafts.append(conversion.write(output, replaces))
        else:
            self._drafts.append(copied(content, self.destination.outlet.draft(output, replaces), self.run))
        rows = conversion.rows if conversion else 0
        self._totals += Totals(1, rows)
        self._record(content, output, rows)

    @staticmethod
    def _has_grown(content: FileBytes, before: Value) -> bool:
        size = before.get("size")
        return size is not None and size < content.file.size and content.prefix(size)[0] == before["hash"]

    def _lineage(self, content: FileBytes) -> str | None:
        return content.lineage if self.converts and not self.is_latest else None

    def _follow_rename(self, content: FileBytes) -> None:
        """Move a file's record to its new path, where it is judged like any other, changed or not."""
        lineage = self._lineage(content)
        had = self._value(LINEAGE + lineage) if lineage else None
        if not had or had["path"] == content.file.path:
            return
        old, entry = had["path"], had["entry"]
        if (self._value(OUTPUT + entry["output"]) or {}).get("lineage") != lineage:
            return  # another file has been written over its rows
        if (there := content.lake.stat(old)) and content.lake.lineage(there) == lineage:
            self._require_present(content)
            return
        if (self._value(FILE + old) or {}).get("lineage") == lineage:
            self._new[FILE + old] = None
            self.vacated.add(old)
        self._keep(content, entry)

    @staticmethod
    def _require_present(content: FileBytes) -> None:
        """While we held its bytes, another worker may have converted it under a new name."""
        found = content.lake.stat(content.file.path)
        if found is None or found.etag != content.file.etag:
            raise FileChanged(f"{content.file.path} was moved after it was read")

    def _renamed_from(self, content: FileBytes) -> Value | None:
        """The record of the file that this one was, whose rows are in the lake already."""
        had = None if self.is_latest else self._value(CONTENT + content.digest())
        original = had and self._value(FILE + had["path"])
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
        return (
            [f"{OPENING}{each}" for each in openings(content)[:2]]
            if self.converts and not self.is_latest
            else []
        )

    def _refuse_if_moved_and_grown(self, content: FileBytes) -> None:
        alike = (Loaded(*each) for key in self._openings(content) for each in self._alike(key))
        for origin in grown_from(content, alike, replaces=self.source.on_overwrite == "replace"):
            # With on_overwrite: append, its rows are still in the lake once its path has another file.
            record = self._value(FILE + origin.path)
            if record and (record.get("hash") == origin.digest or self.source.on_overwrite == "append"):
                raise FileUnavailable(
                    f"it begins with all that was converted from {origin.path}, which is no longer there. If "
                    "it is that file, moved and grown, delete that file's output from the lake. Then, or if "
                    f"it is new data, run `lakeload backfill {self.loader.name} --path PATH`"
                )

    def _alike(self, key: str) -> list[list[Any]]:
        return (self._value(key) or {}).get("files", [])

    def _place(self, content: FileBytes, before: Value | None) -> tuple[str, str | None]:
        """The path to write, and the ETag of the file that is there."""
        path, earlier = content.file.path, before and before.get("output")
        rewrites = before and (self.source.on_overwrite == "replace" or self._has_grown(content, before))
        if earlier and rewrites and self._owner(earlier) == path:
            output = earlier
        else:
            output = self._name(path)
            if (owner := self._owner(output)) and not self._takes_over(owner, path, before):
                stem, extension = posixpath.splitext(output)
                output = f"{stem}-{text_hash(path, content.file.etag)[:8]}{extension}"
        owner, present = self._owner(output), self.destination.lake.stat(output)
        if present and owner is None and not self.is_latest:
            raise FileUnavailable(
                f"the lake has a file {output} that this pipeline did not write; move it, or change sink.path"
            )
        return output, present.etag if present else None

    def _takes_over(self, owner: str, path: str, before: Value | None) -> bool:
        if owner == path:
            return before is None  # after a reset
        # A newer dated folder's file stands in for an older one's.
        return self.is_latest and owner not in self.loader.discovery.current([owner])

    def _owner(self, output: str) -> str | None:
        return (self._value(OUTPUT + output) or {}).get("path")

    def _name(self, path: str) -> str:
        name = plain_path(self.loader.discovery.relative(path))
        if self.converts:
            name = _EXTENSION.sub("", name, count=1).replace(":", "-") + f".{self.destination.sink.format}"
        return self.destination.path(run_time=self.run.until) + name

    def _record(self, content: FileBytes, output: str, rows: int) -> None:
        self._keep(content, self._entry(content, output, rows))

    def _keep(self, content: FileBytes, entry: Value) -> None:
        path, lineage = content.file.path, self._lineage(content)
        records = {FILE + path: {**entry, "lineage": lineage}}
        if entry["output"]:
            records[OUTPUT + entry["output"]] = {"path": path, "lineage": lineage}
            if self.converts:
                records[CONTENT + entry["hash"]] = {"path": path}
            for key in self._openings(content)[-1:] if entry["rows"] else ():
                this = Loaded(path, entry["etag"], entry["size"], entry["hash"])
                others = [each for each in self._alike(key) if (each[0], each[3]) != (path, this.digest)]
                records[key] = {"files": [list(this), *others][:_ALIKE_KEPT]}
            if lineage:
                records[LINEAGE + lineage] = {"path": path, "entry": entry}
        for key, value in records.items():
            self._value(key)
            self._new[key] = value

    def _entry(self, content: FileBytes, output: str | None, rows: int) -> Value:
        version = {"etag": content.file.etag, "size": content.file.size, "hash": content.digest()}
        done = {"output": output, "rows": rows, "run": self.run.run_id, "at": timestamp()}
        return {"status": "loaded", **version, **done}
