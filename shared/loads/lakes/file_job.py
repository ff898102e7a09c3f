"""One commit of source files to a lake: which of them are new, and what each is called there."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from shared.control.store import Value
from shared.errors import BadData, FileUnavailable, TooFewRows
from shared.lake.base import Lake, LakeFile
from shared.lake.drafts import Sealed
from shared.lake.folder import FolderLake
from shared.loads.files.contents import FileBytes, fetch
from shared.loads.identifiers import text_hash, timestamp
from shared.loads.lakes.conversion import Conversion, copied
from shared.loads.lakes.file_records import FILE, OUTPUT, FileRecords
from shared.loads.lakes.outbox import MAX_RECORDS
from shared.loads.lakes.paths import plain_path
from shared.loads.lakes.renames import Renames
from shared.loads.units import RunContext, Totals
lazy from shared.loads.lakes.file_loader import LakeFileLoader

_EXTENSION = re.compile(r"(?<=[^/])(?:\.[A-Za-z]\w{0,6})?(?:\.gz|\.gzip|\.zstd?|\.zip)?\Z", re.IGNORECASE)


def files_per_job(lake: Lake) -> int:
    """By the most records that one file can change, which is more where a rename can be followed."""
    return MAX_RECORDS // (7 if isinstance(lake, FolderLake) else 4)


class FileJob:
    def __init__(self, loader: LakeFileLoader, run: RunContext) -> None:
        self.loader, self.run, self.source = loader, run, loader.options
        self.destination, self.outbox = loader.destination, loader.outbox
        self.converts = self.destination.sink.format != "copy"
        self.is_latest = self.source.latest_folder is not None
        self.records = FileRecords(self.outbox, run.run_id)
        self.renames = Renames(loader.name, self.source, self.records, converts=self.converts)
        self._drafts: list[Sealed] = []
        self._totals = Totals()
        self.refused: dict[LakeFile, BadData | FileUnavailable] = {}

    def load(self, paths: Sequence[str]) -> Totals:
        # The records before the source: whatever is found then is no older than what they tell of.
        self.records.read_ahead(FILE + path for path in paths)
        taken = {path: (self.records.get(FILE + path) or {}).get("etag") for path in paths}
        discovery = self.loader.discovery
        current = discovery.current(paths)
        found = discovery.found([path for path in paths if path in current])
        files = [file for file in found if file.etag != taken[file.path]]
        try:
            contents = list(fetch(discovery.lake, files))
            self.records.read_ahead(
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
        return self.outbox.commit(self.run.run_id, self._drafts, self.records.changes, self._totals)

    def _keys(self, content: FileBytes) -> Iterator[str]:
        """Of the records that a small new file needs."""
        if content.data is None:
            return
        yield OUTPUT + self._name(content.file.path)
        yield from self.renames.keys(content)

    def _take(self, content: FileBytes) -> None:
        if moved := self.renames.take_record(content):
            self._keep(content, moved)
        file, before = content.file, self.records.get(FILE + content.file.path)
        if before and before.get("size") == file.size and before["hash"] == content.digest():
            entry = {**before, "etag": file.etag}
            if before["output"] and self._owner(before["output"]) == file.path:
                self._keep(content, entry)
            else:
                self.records.set(FILE + file.path, entry)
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
            if before is None and conversion.rows and (original := self.renames.original_of(content)):
                self._record(content, original["output"], original["rows"])
                return
            if not is_backfill and not (before and self._has_grown(content, before)):
                self.renames.refuse_if_moved(content)
            replaced = before and self.source.on_overwrite == "replace" and before.get("output")
            if replaced and not conversion.has_columns:
                raise BadData(f"it is empty now, so {replaced} was left as it is")
            if not conversion.rows and not replaced:  # a file with no values would have no types either
                self.records.set(
                    FILE + file.path, {**(before or self._entry(content, None, 0)), "etag": file.etag}
                )
                return
        output, replaces = self._place(content, before)
        if conversion:
            self._drafts.append(conversion.write(output, replaces))
        else:
            self._drafts.append(copied(content, self.destination.outlet.draft(output, replaces), self.run))
        rows = conversion.rows if conversion else 0
        if before and before.get("output") == output:
            self._guard(content, before, rows)
        self._totals += Totals(1, rows)
        self._record(content, output, rows)

    def _guard(self, content: FileBytes, before: Value, rows: int) -> None:
        """A copy's rows are not counted, so only an empty one is refused."""
        counts = (before["rows"], rows) if self.converts else (min(before["size"], 1), content.file.size)
        try:
            self.destination.guard.check(self.run, *counts, content.file.path)
        except TooFewRows:
            self.destination.outlet.forget(self._drafts.pop())
            raise

    @staticmethod
    def _has_grown(content: FileBytes, before: Value) -> bool:
        size = before.get("size")
        return size is not None and size < content.file.size and content.prefix(size)[0] == before["hash"]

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
        return (self.records.get(OUTPUT + output) or {}).get("path")

    def _name(self, path: str) -> str:
        name = plain_path(self.loader.discovery.relative(path))
        if self.converts:
            name = _EXTENSION.sub("", name, count=1).replace(":", "-") + f".{self.destination.sink.format}"
        return self.destination.path(run_time=self.run.until) + name

    def _record(self, content: FileBytes, output: str, rows: int) -> None:
        self._keep(content, self._entry(content, output, rows))

    def _keep(self, content: FileBytes, entry: Value) -> None:
        path, lineage = content.file.path, self.renames.lineage(content)
        self.records.set(FILE + path, {**entry, "lineage": lineage})
        if entry["output"]:
            self.records.set(OUTPUT + entry["output"], {"path": path, "lineage": lineage})
            self.renames.remember(content, entry)

    def _entry(self, content: FileBytes, output: str | None, rows: int) -> Value:
        version = {"etag": content.file.etag, "size": content.file.size, "hash": content.digest()}
        done = {"output": output, "rows": rows, "run": self.run.run_id, "at": timestamp()}
        return {"status": "loaded", **version, **done}
