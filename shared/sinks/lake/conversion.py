"""One source file into one draft: byte for byte, or read, typed and written in another format."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, replace

import pyarrow as pa

from shared.common.columns import Column, ColumnType, Kind, fold_name
from shared.common.errors import BadData
from shared.common.prefetch import prefetched
from shared.config.file_source import FileSource
from shared.control.store import Value
from shared.engine.units import RunContext
from shared.formats.reader import read_records
from shared.formats.records import Records
from shared.sinks.lake.destination import Destination
from shared.sinks.lake.encoding import discarding, encoding, stored_type
from shared.sinks.lake.file_records import TYPES
from shared.sources.files.contents import FileBytes
from shared.storage.writer import Draft, Sealed
from shared.transform.extra_columns import Extras, constants_of
from shared.transform.stage import Transform, Typed
from shared.values.convert import Target
from shared.values.profiles import Profile, profile

_CHUNK = 2**22


def copied(content: FileBytes, draft: Draft, run: RunContext) -> Sealed:
    """Draft a file byte for byte."""
    with discarding(draft):
        with content.open() as stream:
            for chunk in run.watching(iter(lambda: stream.read(_CHUNK), b"")):
                draft.write(chunk)
        return draft.seal()


class _WrongGuess(Exception):
    """A later row does not fit the types of the first ones."""


class Conversion:
    """Drafts a file in another format, with types guessed from its first rows or learnt from all."""

    def __init__(
        self,
        destination: Destination,
        source: FileSource,
        extras: Extras,
        content: FileBytes,
        run: RunContext,
    ) -> None:
        self._destination, self._source, self._content, self._run = destination, source, content, run
        self._constants = constants_of(extras, content.file, run.run_id)
        self.rows = 0  # until the file is written, those that were looked at
        self._is_guess = content.data is None
        with closing(self._records()) as records:
            self._profile = profile(self._first(records) if self._is_guess else records, source)

    @property
    def has_columns(self) -> bool:
        """Tell whether the file names any column."""
        return bool(self._profile.types)

    def write(self, path: str, replaces: str | None, *, empty: bool = False) -> Sealed:
        """Draft the converted file or, if `empty`, one with its columns and no rows."""
        try:
            return self._write(path, replaces, empty=empty)
        except _WrongGuess:
            self._profile, self._is_guess = profile(self._records(), self._source), False
            return self._write(path, replaces)

    def _write(self, path: str, replaces: str | None, *, empty: bool = False) -> Sealed:
        outbox, format = self._destination.outbox, self._destination.sink.format
        record = outbox.read(TYPES, self._run.run_id)
        targets, known = self._targets(record.value or {})
        schema = pa.schema([(each.column.name, stored_type(each.column.type)) for each in targets])
        draft = self._destination.lake_writer.draft(path, replaces)
        with (
            encoding(draft, format, schema, self._constants) as encoder,
            closing(prefetched(self._records())) as read,
        ):
            transform, written = replace(encoder.transform, options=self._source), 0
            for records in () if empty else read:
                encoder.encode(typed := self._typed(transform, records, targets))
                written += typed.counts.written
            if not empty:
                self.rows = written
            if known != record.value:
                outbox.change([(record, known)])
            return encoder.seal()

    def _typed(self, transform: Transform, records: Records, targets: list[Target]) -> Typed:
        converted = transform.convert(records, targets, self._profile)
        if self._is_guess:
            untyped = [each.column.name for each in targets if each.column.type.kind is Kind.UNKNOWN]
            filled = any(converted.batch.column(name).null_count < len(converted.batch) for name in untyped)
            if converted.bad or filled or set(records.batch.schema.names) - self._profile.types.keys():
                raise _WrongGuess
        if converted.bad:
            raise BadData(converted.bad[0])
        return converted

    def _records(self) -> Generator[Records]:
        self.rows = 0
        with self._content.open() as stream:
            for records in self._run.watching(read_records(stream, self._content.file.path, self._source)):
                if records.malformed:
                    raise BadData(records.malformed[0])
                self.rows += records.batch.num_rows
                yield records

    def _first(self, parts: Iterable[Records]) -> Iterator[Records]:
        for records in parts:
            yield records
            if self.rows:
                return

    def _targets(self, before: Value) -> tuple[list[Target], Value]:
        """So that the files agree, a column keeps its earlier name, and its type or a wider one."""
        declared = {fold_name(name): type for name, type in self._source.declared_types().items()}
        self._profile.skipped.refuse_renamed(lambda header: fold_name(header) in before)
        known, targets = dict(before), []
        for header in self._profile.types:
            earlier = known.get(folded := fold_name(header), {"name": header})
            type = declared.get(folded) or _widened(self._profile, header, earlier.get("type"))
            known[folded] = {"name": earlier["name"], "type": asdict(type) | {"bounds": None}}
            targets.append(Target(Column(earlier["name"], type), header, inferred=folded not in declared))
        return targets, known


def _widened(found: Profile, header: str, stored: Value | None) -> ColumnType:
    if stored is None:
        return found.types[header]
    return found.widened(header, ColumnType(**{**stored, "kind": Kind(stored["kind"])}))
