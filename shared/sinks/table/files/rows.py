"""One file's rows on their way to a table: read, then typed."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace

import pyarrow as pa

from shared.common.columns import fold_name
from shared.common.errors import BadData, BadRow
from shared.common.prefetch import prefetched
from shared.databases.base import Session
from shared.engine.units import RunContext
from shared.formats.reader import read_records
from shared.formats.records import Records
from shared.formats.skipped_columns import refusal, without_row_text
from shared.sinks.table.files.reading import Reading
from shared.sinks.table.own_tables import FILE_COLUMN
from shared.sinks.table.schema import TableSchema
from shared.sinks.table.writer import TableWriter
from shared.sources.files.contents import FileBytes
from shared.sources.files.entries import Action, Change, Content
from shared.transform.extra_columns import Constants, refuse_taken_names
from shared.transform.stage import RowCounts, Transform, Typed
from shared.values.profiles import Profile, profile

IN_MEMORY = 16 * 2**20  # bytes of rows; measured after decompression, so a small gzip file may still stream
_FILE_FIELD = pa.field(FILE_COLUMN, pa.int64())


class SchemaMismatch(Exception):
    """Says that the table must change, or the whole file be surveyed, before rows can be typed."""


class FileRows:
    """Reads and types one file's rows. Any step, even making it, raises BadData to set the file aside."""

    def __init__(
        self,
        change: Change,
        source: FileBytes,
        reading: Reading,
        schema: TableSchema,
        parsed: list[Records] | None = None,
    ) -> None:
        self.change, self.source, self.reading, self._parsed = change, source, reading, parsed
        self.bad: list[BadRow] = []
        self.profile: Profile | None = None
        self.surveyed = False  # whether the profile is of the whole file
        self._records = self._malformed = 0
        self.counts = RowCounts()  # of the latest pass
        self._names = reading.table_names(schema)
        self._options = reading.source.hiding_values() if reading.ignores_new_columns else reading.source
        self._transform = Transform(self._options, self._constants_for(schema))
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

    def _constants_for(self, schema: TableSchema) -> Constants:
        """The values that all its rows get."""
        types = {name: column.type for name, column in self.reading.extra_columns(schema).items()}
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
                    yield self._extended(records)

    def _extended(self, records: Records) -> Records:
        if FILE_COLUMN in records.batch.schema.names:  # an export of one of our tables
            records = replace(records, batch=records.batch.drop_columns([FILE_COLUMN]))
        if self.reading.extras.columns:
            refuse_taken_names(records.batch.schema.names, self.reading.extras.columns)
        return self._transform.extend(records)

    def records(self) -> Generator[Records]:
        """Give the file's rows, with the extra columns, before any typing."""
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
        """Tell whether the file has no rows."""
        return self.in_memory and not any(records.batch.num_rows for records in self.head)

    def survey(self, *, whole: bool) -> Profile:
        """Work out types and spellings: from the whole file, or as a guess from its first rows."""
        whole = whole or self.in_memory or not self.head
        if self.profile is None or (whole and not self.surveyed):
            self.profile = profile(self.records() if whole else self.head, self.reading.source)
            self.surveyed = whole
        return self.profile

    def fit(self, schema: TableSchema) -> TableSchema:
        """Give the schema that the table needs for this file."""
        found = self.survey(whole=False)
        self.reading.require_a_known_column(schema, found.types)
        self.reading.refuse_renamed_skip(schema, found)
        return self.reading.evolution.fit(schema, found.types, found.widened)

    def typed(self, schema: TableSchema, *, fitted: bool = False) -> Generator[Typed]:
        """Type the rows. Raises SchemaMismatch for what a fuller survey or a `fitted` table might mend."""
        self.bad, self.counts = [], RowCounts()
        # One spelling holds for a whole file, so the first rows decide which way all of them go.
        plainly, started = not self.surveyed, False
        fed: set[frozenset[str]] = set()
        unlike_null = self.reading.unlike_null(schema)
        for records in self.records():
            self.reject(records.malformed)
            if not records.batch.num_rows:
                continue
            if records.sparse and self.profile and self.surveyed:
                records = _padded(records, self.profile.types)
            typed = self.plain(records, schema) if plainly else None
            if typed is None and (plainly if started else not fitted and self.fit(schema) != schema):
                raise SchemaMismatch
            plainly, started = typed is not None, True
            typed = typed or self._convert(records, schema)
            if records.sparse:
                # A column that is left out gets its default, which must not depend on where a batch ends.
                fed.add(unlike_null.intersection(typed.batch.schema.names))
                if len(fed) > 1:
                    raise SchemaMismatch
            self.counts += typed.counts
            yield typed
        self._require_a_good_row(self.counts.written)

    def plain(self, records: Records, schema: TableSchema) -> Typed | None:
        """Type rows that fit the table as it is, if no value needs its file to be understood."""
        targets = self.reading.targets(records.batch, schema)
        return None if targets is None else self._transform.convert_plain(records, targets)

    def _require_a_good_row(self, good: int) -> None:
        """A file that has grown counts with the rows that it gave before."""
        if self.bad and not good and not (self._earlier and self._earlier.row_count):
            raise BadData(f"every row is bad, so `bad_rows: skip` would load nothing; one is {self.bad[0]}")

    @property
    def _earlier(self) -> Content | None:
        """What was loaded of a file that has since grown."""
        before = self.change.before
        return before.content if before and self.change.action is Action.EXTENDED else None

    def _convert(self, records: Records, schema: TableSchema) -> Typed:
        source, targets = self.reading.source, self.reading.targets(records.batch, schema)
        if targets is None:
            raise SchemaMismatch
        typed = self._transform.convert(records, targets, self.profile, source.max_bad_rows + 1)
        if typed.bad and not self.surveyed:
            raise SchemaMismatch
        self.reject(typed.bad)
        return typed

    def reject(self, bad: Sequence[BadRow]) -> None:
        """Note bad rows, and raise BadData if the pipeline allows no more."""
        source = self.reading.source
        self.bad.extend(without_row_text(bad) if self._options.leaves_out_columns else bad)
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
                        self.reject([_bad_row(typed, index, refusal(reason, self._options))])
            else:
                writer.write(session, (typed.batch for typed in checked))
        self._require_a_good_row(self.counts.written - refused)
        self.tally(refused=refused)

    def tally(self, *, refused: int = 0) -> None:
        """Put what a full pass has counted into the change."""
        change, content = self.change, self.change.after.content
        assert content is not None
        change.row_count, change.bad_rows = self.counts.written - refused, len(self.bad)
        earlier = self._earlier
        content = replace(
            content,
            content_hash=self.source.digest(),
            records=self._records,
            malformed=self._malformed,
            row_count=change.row_count + (earlier.row_count if earlier else 0),
        )
        change.after = replace(change.after, content=content)


def _bad_row(typed: Typed, row: int, reason: str) -> BadRow:
    index = typed.record_index(row)
    values = typed.records.batch.slice(index, 1).drop_columns([FILE_COLUMN]).to_pylist()[0].values()
    raw = ",".join("" if value is None else str(value) for value in values)
    return BadRow(reason, typed.records.lines([index])[0], raw=raw)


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
