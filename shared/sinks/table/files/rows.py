"""One file's rows on their way to a table: read, then typed."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import pyarrow as pa

from shared.common.columns import Column, fold_name
from shared.common.errors import BadData, BadRow
from shared.common.prefetch import prefetched
from shared.config.file_source import FileSource
from shared.databases.base import Session
from shared.engine.units import RunContext
from shared.formats.reader import read_records
from shared.formats.records import Records
from shared.formats.skipped_columns import without_row_text
from shared.formats.small_files import read_small_files
from shared.sinks.table.own_tables import FILE_COLUMN
from shared.sinks.table.schema import SchemaEvolution, TableSchema
from shared.sinks.table.writer import TableWriter
from shared.sources.files.contents import FileBytes
from shared.sources.files.entries import Action, Change, Content
from shared.transform.extra_columns import Extras
from shared.values.convert import Target, convert, convert_plain
from shared.values.profiles import Profile, profile

IN_MEMORY = 16 * 2**20  # bytes of rows; measured after decompression, so a small gzip file may still stream
_FILE_FIELD = pa.field(FILE_COLUMN, pa.int64())


class SchemaMismatch(Exception):
    """The table must change, or the whole file must be looked at, before these rows can be typed."""


@dataclass(frozen=True)
class Reading:
    """What the files of one load share."""

    source: FileSource
    evolution: SchemaEvolution
    extras: Extras
    run_id: str

    def table_names(self, shape: TableSchema) -> list[str]:
        """For the columns of a file without a header."""
        if self.source.header or shape.table is None or shape.created:
            return []
        added = {FILE_COLUMN, *(column.name for column in self.extra_columns(shape).values())}
        return [each.name for each in shape.table.columns if not each.generated and each.name not in added]

    def extra_columns(self, shape: TableSchema) -> dict[str, Column]:
        """Those that the table has already."""
        found = {name: self.evolution.column(shape.table, name) for name in self.extras.columns}
        return {name: column for name, column in found.items() if column}

    def require_a_known_column(self, shape: TableSchema, headers: Iterable[str]) -> None:
        """Refuse a file that shares no column with the table, such as a server's error page."""
        added = {FILE_COLUMN, *(column.name for column in self.extra_columns(shape).values())}
        known = {each.name for each in (shape.table.columns if shape.table else ())} - added - shape.unsettled
        found = {column.name for header in headers if (column := self.evolution.column(shape.table, header))}
        if known and not known & found and shape.created and not self.evolution.sink.new_columns:
            raise BadData(
                f"none of its columns is in table {self.evolution.name}. If it does belong there, check "
                "`header` and `columns`, or set sink.new_columns: add"
            )

    def refuse_renamed_skip(self, shape: TableSchema, found: Profile) -> None:
        """Refuse a file that would add a column which may be a skipped one under a new name."""
        if shape.table is None or not self.ignores_new_columns:
            added = [FILE_COLUMN, *self.extras.columns]
            found.skipped.refuse_renamed(lambda header: self.evolution.column(shape.table, header), added)

    @property
    def ignores_new_columns(self) -> bool:
        """Tell whether the sink leaves out the columns that its table lacks."""
        return self.evolution.sink.new_columns == "ignore"

    def unlike_null(self, shape: TableSchema) -> frozenset[str]:
        """The columns for which it matters whether they are given null or left out."""
        upsert, columns = self.evolution.sink.traits.merges, shape.table.columns if shape.table else ()
        return frozenset(each.name for each in columns if each.has_default or upsert)

    def parse_together(
        self, sources: Sequence[FileBytes], shape: TableSchema
    ) -> Iterator[list[Records] | None]:
        """For each file, what its FileRows may be given."""
        files = [(source.file.path, source.data) for source in sources]
        return read_small_files(files, self.source, names=self.table_names(shape))

    def plain(self, batch: pa.RecordBatch, shape: TableSchema) -> pa.RecordBatch | None:
        """The batch, typed, if it fits the table as it is and no value needs its file to be understood."""
        targets = self.targets(batch, shape)
        return None if targets is None else convert_plain(batch, targets, self.source)

    def targets(self, batch: pa.RecordBatch, shape: TableSchema) -> list[Target] | None:
        """None if the batch has a column that the table must gain, or the first values of a waiting one."""
        names = batch.schema.names
        if not self.evolution.has_room(shape, names):
            return None
        targets = self.evolution.targets(shape, names)
        waiting = (each.source for each in targets if each.column.name in shape.unsettled)
        if any(name in names and batch.column(name).null_count < batch.num_rows for name in waiting):
            return None
        return targets


@dataclass(frozen=True)
class Typed:
    batch: pa.RecordBatch
    records: Records
    kept: pa.Array | None = None

    def bad_row(self, index: int, reason: str) -> BadRow:
        index = index if self.kept is None else self.kept[index].as_py()
        values = self.records.batch.slice(index, 1).drop_columns([FILE_COLUMN]).to_pylist()[0].values()
        raw = ",".join("" if value is None else str(value) for value in values)
        return BadRow(reason, self.records.lines([index])[0], raw=raw)


class FileRows:
    """Raises BadData, on creation or at any later step, when the file must be set aside."""

    def __init__(
        self,
        change: Change,
        source: FileBytes,
        reading: Reading,
        shape: TableSchema,
        parsed: list[Records] | None = None,
    ) -> None:
        self.change, self.source, self.reading, self._parsed = change, source, reading, parsed
        self.bad: list[BadRow] = []
        self.profile: Profile | None = None
        self.surveyed = False  # whether the profile is of the whole file
        self._records = self._malformed = self._typed = 0
        self._names, self._constants = reading.table_names(shape), self._constants_for(shape)
        self._options = reading.source.hiding_values() if reading.ignores_new_columns else reading.source
        self._rest: Generator[Records] | None = self._read()
        self.head: list[Records] = []
        self.size = 0
        for records in self._rest:
            self.head.append(records)
            self.size += source.file.size if parsed else records.batch.get_total_buffer_size()
            if self.size > IN_MEMORY or source.data is None:
                self.in_memory = False
                break
        else:
            self.in_memory = True

    def _constants_for(self, shape: TableSchema) -> list[tuple[pa.Field, pa.Scalar]]:
        """The values that all its rows get."""
        types = {name: column.type for name, column in self.reading.extra_columns(shape).items()}
        constants = self.reading.extras.values(self.change.file, self.reading.run_id, types)
        assert self.change.after.content is not None
        return [*constants, (_FILE_FIELD, pa.scalar(self.change.after.content.rows_id, _FILE_FIELD.type))]

    def _read(self) -> Generator[Records]:
        loaded = self._earlier
        skip, skip_malformed = (loaded.records, loaded.malformed) if loaded else (0, 0)
        self._records = self._malformed = 0
        with self.source.open() as stream:
            for records in self._parsed or read_records(
                stream, self.change.file.path, self._options, names=self._names
            ):
                start, first_malformed = (
                    max(skip - self._records, 0),
                    max(skip_malformed - self._malformed, 0),
                )
                self._records += records.batch.num_rows
                self._malformed += len(records.malformed)
                if start or first_malformed:
                    records = _tail(records, start, first_malformed)
                if records.malformed and self.reading.source.bad_rows == "fail":
                    raise BadData(records.malformed[0])
                if records.batch.num_rows or records.malformed:
                    yield replace(records, batch=self._extended(records.batch))

    def _extended(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if FILE_COLUMN in batch.schema.names:
            batch = batch.drop_columns([FILE_COLUMN])  # an export of one of our tables
        if self.reading.extras.columns:
            taken = {fold_name(name) for name in self.reading.extras.columns}
            for name in batch.schema.names:
                if fold_name(name) in taken:
                    raise BadData(BadRow("extra_columns has this name too; rename one of them", column=name))
        for field, value in self._constants:
            batch = batch.append_column(field, pa.repeat(value, batch.num_rows))
        return batch

    def records(self) -> Generator[Records]:
        if self._parsed:  # typing scans a column's whole buffer, which other files share
            self.head = [replace(each, batch=pa.concat_batches([each.batch])) for each in self.head]
            self._parsed = None
        if self.in_memory:
            yield from self.head
            return
        # The first pass goes on from the head; any other starts over.
        head, self.head = self.head, []
        rest, self._rest = self._rest or self._read(), None
        with closing(rest):
            while head:
                yield head.pop(0)
            yield from rest

    @property
    def is_empty(self) -> bool:
        return self.in_memory and not any(records.batch.num_rows for records in self.head)

    def survey(self, *, whole: bool) -> Profile:
        """Work out types and spellings: from the whole file, or as a guess from its first rows."""
        whole = whole or self.in_memory or not self.head
        if self.profile is None or (whole and not self.surveyed):
            self.profile = profile(self.records() if whole else self.head, self.reading.source)
            self.surveyed = whole
        return self.profile

    def fit(self, shape: TableSchema) -> TableSchema:
        found = self.survey(whole=False)
        self.reading.require_a_known_column(shape, found.types)
        self.reading.refuse_renamed_skip(shape, found)
        return self.reading.evolution.fit(shape, found.types, found.widened)

    def typed(self, shape: TableSchema, *, fitted: bool = False) -> Generator[Typed]:
        """Raises Misfit for what a fuller survey might mend, or a table that has not been `fitted` to it."""
        self.bad, self._typed = [], 0
        # One spelling holds for a whole file, so the first rows decide which way all of them go.
        plainly, started = not self.surveyed, False
        fed: set[frozenset[str]] = set()
        unlike_null = self.reading.unlike_null(shape)
        for records in self.records():
            self.reject(records.malformed)
            if not records.batch.num_rows:
                continue
            if records.sparse and self.profile and self.surveyed:
                records = _padded(records, self.profile.types)
            batch = self.reading.plain(records.batch, shape) if plainly else None
            if batch is None and (plainly if started else not fitted and self.fit(shape) != shape):
                raise SchemaMismatch
            plainly, started = batch is not None, True
            typed = self._convert(records, shape) if batch is None else Typed(batch, records)
            if records.sparse:
                # A column that is left out gets its default, which must not depend on where a batch ends.
                fed.add(unlike_null.intersection(typed.batch.schema.names))
                if len(fed) > 1:
                    raise SchemaMismatch
            self._typed += typed.batch.num_rows
            yield typed
        self._require_a_good_row(self._typed)

    def _require_a_good_row(self, good: int) -> None:
        """A file that has grown counts with the rows that it gave before."""
        if self.bad and not good and not (self._earlier and self._earlier.row_count):
            raise BadData(f"every row is bad, so `bad_rows: skip` would load nothing; one is {self.bad[0]}")

    @property
    def _earlier(self) -> Content | None:
        """What was loaded of a file that has since grown."""
        before = self.change.before
        return before.content if before and self.change.action is Action.EXTENDED else None

    def _convert(self, records: Records, shape: TableSchema) -> Typed:
        source, targets = self.reading.source, self.reading.targets(records.batch, shape)
        if targets is None:
            raise SchemaMismatch
        converted = convert(records, targets, self.profile, source, most_bad=source.max_bad_rows + 1)
        if converted.bad and not self.surveyed:
            raise SchemaMismatch
        self.reject(converted.bad)
        return Typed(converted.batch, records, converted.kept)

    def reject(self, bad: Sequence[BadRow]) -> None:
        source = self.reading.source
        self.bad.extend(without_row_text(bad) if self.reading.ignores_new_columns else bad)
        if self.bad and source.bad_rows == "fail":
            raise BadData(self.bad[0])
        if len(self.bad) > source.max_bad_rows:
            raise BadData(
                f"it has more than {source.max_bad_rows} bad rows (max_bad_rows); one is {self.bad[0]}"
            )

    def write(
        self, session: Session, writer: TableWriter, run: RunContext, *, careful: bool, fitted: bool = True
    ) -> None:
        """Stream the rows into the table. A `careful` write finds the refused ones."""
        refused = 0
        with closing(prefetched(self.typed(writer.schema, fitted=fitted))) as stream:
            checked = run.watching(stream)
            if careful:
                for typed in checked:
                    for index, reason in writer.refusals(session, typed.batch):
                        refused += 1
                        self.reject([typed.bad_row(index, f"the database refused it: {reason}")])
            else:
                writer.write(session, (typed.batch for typed in checked))
        self._require_a_good_row(self._typed - refused)
        self.tally(refused=refused)

    def tally(self, *, row_count: int | None = None, refused: int = 0) -> None:
        """Put what a full pass has counted into the change."""
        change, content = self.change, self.change.after.content
        assert content is not None
        change.row_count, change.bad_rows = (
            self._typed - refused if row_count is None else row_count,
            len(self.bad),
        )
        earlier = self._earlier
        content = replace(
            content,
            content_hash=self.source.digest(),
            records=self._records,
            malformed=self._malformed,
            row_count=change.row_count + (earlier.row_count if earlier else 0),
        )
        change.after = replace(change.after, content=content)


def _tail(records: Records, start: int, first_malformed: int) -> Records:
    return replace(
        records,
        batch=records.batch.slice(min(start, records.batch.num_rows)),
        lines=lambda rows: records.lines([row + start for row in rows]),
        malformed=records.malformed[first_malformed:],
    )


def _padded(records: Records, names: Iterable[str]) -> Records:
    """With nulls for those of the file's columns that no row here names."""
    batch, present = records.batch, set(map(fold_name, records.batch.schema.names))
    for folded, name in {fold_name(name): name for name in names}.items():
        if folded not in present:
            batch = batch.append_column(name, pa.nulls(batch.num_rows, pa.string()))
    return replace(records, batch=batch)
