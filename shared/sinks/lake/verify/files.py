"""Compares the files that were written to a lake with those that they came from."""

from collections.abc import Generator, Iterator
from dataclasses import replace

from shared.common.columns import Column, ColumnType, Kind, fold_name
from shared.common.errors import BadData, FileChanged, FileUnavailable
from shared.engine.audit import Audit, Fault
from shared.engine.workspace import Workspace
from shared.formats.reader import read_records
from shared.formats.records import Records
from shared.sinks.lake.file_records import OUTPUT, TYPES
from shared.sinks.lake.verify.sink import Damaged, LakeSide
from shared.sinks.table.verify.typed_files import lines_of
from shared.sources.files.contents import FileBytes
from shared.sources.files.entries import Content, Entry, Status
from shared.storage.base import LakeFile
from shared.transform.extra_columns import Extras
from shared.values.convert import Target, convert
from shared.values.profiles import profile
from shared.verify.comparer import Mismatch, Role, Rows, Rules, compare
from shared.verify.extra_columns import constants, from_path, stamps, with_constants
from shared.verify.file_source import FileSide
from shared.verify.hashing import Layout
from shared.verify.messages import FAULTS, describe


def check_files_in_lake(workspace: Workspace, source: FileSide, audit: Audit) -> None:
    """Look for each written file and, with `deep`, compare its bytes or its rows."""
    _Outputs(source, LakeSide(workspace, audit.name), audit).check()


class _Outputs:
    def __init__(self, source: FileSide, sink: LakeSide, audit: Audit) -> None:
        self.source, self.sink, self.audit, self.discovery = source, sink, audit, source.discovery
        self.outbox, self.copies = sink.destination.outbox, sink.options.format == "copy"
        self.extras, self.types = Extras(source.pipeline.extra_columns), self.outbox.peek(TYPES) or {}
        self.fix = f"`lakeload backfill {audit.name} --path PATH` writes it again"
        self.unread: list[str] = []

    def check(self) -> None:
        sink, audit, discovery = self.sink, self.audit, self.discovery
        # The records first: then each file that they name was published before the listing.
        entries = [each for each in self.source.ledger.all_entries() if discovery.matches(each.path)]
        owners = {key.removeprefix(OUTPUT): value["path"] for key, value in self.outbox.peek_all(OUTPUT)}
        present, named = sink.files(), set()
        current = discovery.current(each.path for each in entries)
        for entry in entries:
            if not (content := entry.content) or not (output := content.rows_path):
                continue
            named.add(output)
            if (file := present.get(output) or sink.lake.stat(output)) is None:
                audit.found(Fault.OUTPUT, entry.path, f"{output} is gone from the lake; {self.fix}")
            # A newer dated folder's file may have taken its place.
            elif entry.path in current or owners.get(output) == entry.path:
                self._compare(entry, content, file)
        for output in sorted(owners.keys() - named):
            if audit.deep and output in present and discovery.matches(owners[output]):
                self.unread.append(owners[output])
        self.source.note_unread(self.unread)
        is_source = discovery.matches if discovery.lake.identity == sink.lake.identity else lambda _: False
        sink.note_other_files(
            [it for it in present.keys() - owners.keys() - named if not is_source(it)], audit
        )
        what = "content" if audit.deep else "size" if self.copies else "presence"
        audit.checked.append(f"the {what} of each file that was written ({len(named):,})")
        if not audit.deep:
            audit.not_checked("what the files that were written hold; --deep compares it")

    def _compare(self, entry: Entry, content: Content, file: LakeFile) -> None:
        audit = self.audit
        try:
            if entry.status is Status.AGAIN:
                return
            if self.copies:
                altered = audit.deep and FileBytes(self.sink.lake, file).digest() != content.content_hash
                if altered or file.size != content.content_size:
                    raise Damaged(f"{file.path} differs from what was copied")
            elif audit.deep and entry.path in self.source.intact:
                self._compare_rows(entry.path, file)
            elif audit.deep:
                self.unread.append(entry.path)
                if (held := sum(map(len, self.sink.batches(file, [""])))) != content.row_count:
                    raise Damaged(f"{file.path} has {held:,} rows, and {content.row_count:,} were written")
        except Damaged as error:
            audit.found(Fault.OUTPUT, entry.path, f"{error}; {self.fix}")
        except BadData:
            audit.not_checked(f"{entry.path}: it has a bad row as the pipeline now reads it", in_doubt=True)
        except (FileChanged, FileUnavailable) as error:
            audit.not_checked(f"{entry.path}: {error}", in_doubt=True)

    def _compare_rows(self, path: str, output: LakeFile) -> None:
        (content,), options = self.source.contents([path]), self.discovery.source
        if isinstance(content, Exception):
            raise content

        def records() -> Generator[Records]:
            with content.open() as stream:
                yield from read_records(stream, path, options)

        found = profile(records(), options)
        targets = [self._target(header, type) for header, type in found.types.items()]
        added = constants(self.extras, content.file, self._left_out(path, output))

        def both() -> Iterator[Rows]:
            for part in records():
                converted = convert(part, targets, found, options, most_bad=1)
                if bad := (*part.malformed, *converted.bad):
                    raise BadData(bad[0])
                yield Rows(with_constants(converted.batch, added), Role.EXPECTED)
            for batch in self.sink.batches(output, layout.columns):
                yield Rows(with_constants(batch, added), Role.HELD)

        layout = Layout({column.name: column for column in (*(it.column for it in targets), *added)})
        result = compare(layout, Rules(from_files=True), both)
        for mismatch, kind in FAULTS.items():
            if (finding := result.of(mismatch)).count:
                numbers = [number for number, _ in finding.first]
                lines = () if mismatch is Mismatch.EXTRA else lines_of(records(), numbers)
                message = describe(mismatch, finding, output.path, layout, lines)
                self.audit.found(kind, path, f"{message}; {self.fix}")

    def _target(self, header: str, type: ColumnType) -> Target:
        """In the type that the column has come to have, which holds the values of each earlier file."""
        declared = {fold_name(name): it for name, it in self.discovery.source.declared_types().items()}
        known = self.types.get(folded := fold_name(header), {"name": header})
        if stored := known.get("type"):
            type = replace(ColumnType(**stored), kind=Kind(stored["kind"]))
        return Target(Column(known["name"], declared.get(folded, type)), header, folded not in declared)

    def _left_out(self, path: str, output: LakeFile) -> set[str]:
        names, stem = stamps(self.extras, self.audit), self.discovery.relative(path).partition(".")[0]
        if f"/{stem}" in f"/{output.path}" or not (moved := from_path(self.extras) - names):
            return names
        self.audit.not_checked(
            f"column {', '.join(sorted(moved))}, where a file has moved since it was loaded"
        )
        return names | moved
