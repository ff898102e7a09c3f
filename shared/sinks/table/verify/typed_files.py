"""Reads loaded files again, and types their rows as the load into a table did."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import ColumnType
from shared.common.errors import BadData, FileChanged, FileUnavailable
from shared.formats.records import Records
from shared.sinks.table.files.pipeline import FilePipeline
from shared.sinks.table.files.rows import FileRows, SchemaMismatch
from shared.sinks.table.own_tables import HISTORY, REJECTS
from shared.sinks.table.schema import TableSchema
from shared.sinks.table.verify.file_counts import Load
from shared.sources.files.contents import FileBytes
from shared.sources.files.entries import BY_HAND, LOADS, Action, Change
from shared.storage.base import LakeFile
from shared.transform.extra_columns import Extras
from shared.transform.stage import Typed
from shared.verify.comparer import sequence
from shared.verify.file_source import FileSide


class Miscounted(Exception):
    """Says that a file now gives another number of rows than it did when it was loaded."""


UNREADABLE = (BadData, SchemaMismatch, Miscounted, FileChanged, FileUnavailable)

type Numbered = Iterator[tuple[pa.RecordBatch, pa.Array]]  # with each row's number among the file's records


class _ExtrasAsLoaded(Extras):
    """Goes by the path that a file had when it was loaded, since it may have moved."""

    def __init__(self, extras: Extras, path: str) -> None:
        super().__init__(extras.columns)
        self._path = path

    def values(
        self, file: LakeFile, run_id: str, types: Mapping[str, ColumnType]
    ) -> list[tuple[pa.Field, pa.Scalar]]:
        return super().values(replace(file, path=self._path), run_id, types)


class TypedFiles:
    """Gives the rows that each load should have written."""

    def __init__(self, file_pipeline: FilePipeline, source: FileSide, shape: TableSchema) -> None:
        self._route, self._source, self._shape = file_pipeline, source, shape
        # Whatever was skipped then is skipped again, though the options may have changed since.
        lenient = file_pipeline.source.model_copy(update={"bad_rows": "skip"})
        self._reading = replace(file_pipeline.reading(BY_HAND), source=lenient)
        self._paths: dict[int | None, set[str]] = defaultdict(set)  # under which each was loaded
        self._precedence: dict[int | None, bytes] = {}
        self._has_rejects: set[int | None] = set()
        self._headers: set[str] = set()  # of the rows that were given so far
        self._read_history()

    def _read_history(self) -> None:
        stream = self._route.stream
        names = "load_id, rows_id, path, action, bad_rows, precedence"
        select = f"SELECT {names} FROM {stream.own.name(HISTORY)} WHERE stream = ? AND rows_id IS NOT NULL"
        with stream.database.read(select, [stream.id]) as result:
            for batch in result.batches:
                for id, rows_id, path, action, bad, precedence in zip(
                    *batch.to_pydict().values(), strict=True
                ):
                    if action in LOADS:
                        self._paths[rows_id].add(path)
                    if id == rows_id:
                        self._precedence[id] = precedence
                    if bad:
                        self._has_rejects.add(rows_id)

    def readable(self, loads: Sequence[Load]) -> list[Load]:
        """Pick the loads whose files are intact, in the order in which an upsert ranks them."""
        intact = {(path, it.content and it.content.rows_id) for path, (_, it) in self._source.intact.items()}
        found = (load for load in loads if (load.path, load.rows_id) in intact)
        return sorted(found, key=lambda load: self._precedence.get(load.rows_id, b""))

    def has_several_paths(self, load: Load) -> bool:
        """Tell whether the load's rows differ in what they took from the path."""
        return len(self._paths[load.rows_id]) > 1

    def rows(self, loads: Sequence[Load]) -> Iterator[tuple[Load, Numbered]]:
        """Give each load's rows in turn. Reading them raises one of UNREADABLE."""
        for load, content in zip(loads, self._source.contents([each.path for each in loads]), strict=True):
            yield load, self._numbered(load, content)

    def columns(self, load: Load) -> frozenset[str]:
        """Name the table's columns that a file fills, by its first rows."""
        (content,) = self._source.contents([load.path])
        with closing(self._open(load, content).records()) as records:
            names = next(records).batch.schema.names
        return frozenset(each.column.name for each in self._route.evolution.targets(self._shape, names))

    def filled(self) -> set[str]:
        """Name the table's columns that the files read so far have, or that are extra columns."""
        headers = {*self._headers, *self._route.extras.columns}
        return {
            it.name for header in headers if (it := self._route.evolution.column(self._shape.table, header))
        }

    def lines(self, load: Load, numbers: Sequence[int]) -> list[int]:
        """Read a file once more, to find the lines of these records."""
        (content,) = self._source.contents([load.path])
        return lines_of(self._open(load, content).records(), numbers)

    def why_not(self, error: Exception) -> str:
        """Say why a file could not be compared, without any of its values."""
        if isinstance(error, BadData | SchemaMismatch):
            return f"it no longer fits table {self._route.stream.table} as the pipeline now reads it"
        return str(error)

    def _open(self, load: Load, content: FileBytes | Exception, rejects: int = 0) -> FileRows:
        if isinstance(content, Exception):
            raise content
        file, entry = self._source.intact[load.path]
        extras = _ExtrasAsLoaded(self._route.extras, min(self._paths[load.rows_id], default=file.path))
        options = self._reading.source
        most_bad = {"max_bad_rows": max(options.max_bad_rows, rejects)}
        reading = replace(self._reading, source=options.model_copy(update=most_bad), extras=extras)
        return FileRows(Change(file, None, entry, Action.LOADED, 0), content, reading, self._shape)

    def _numbered(self, load: Load, content: FileBytes | Exception) -> Numbered:
        rejected = self._rejected_lines(load)
        rows = self._open(load, content, len(rejected))
        rows.survey(whole=True)
        start = count = 0
        for typed in rows.typed(self._shape, fitted=True):
            kept = sequence(0, typed.batch.num_rows) if typed.kept is None else typed.kept.cast(pa.int64())
            batch = typed.batch
            self._headers.update(typed.records.batch.schema.names)
            # These fit the table now, or always did but for a constraint.
            if refused := set(rejected) - {bad.line for bad in rows.bad}:
                good = _not_on(refused, typed, kept)
                batch, kept = batch.filter(good), kept.filter(good)
            yield batch, pc.add(kept, start)
            start, count = start + typed.records.batch.num_rows, count + batch.num_rows
        if count != load.rows:
            raise Miscounted(f"it gave {load.rows:,} rows when it was loaded, and gives {count:,} now")

    def _rejected_lines(self, load: Load) -> list[int]:
        if load.rows_id not in self._has_rejects:
            return []
        stream = self._route.stream
        select = f"SELECT line_number FROM {stream.own.name(REJECTS)} WHERE rows_id = ?"
        with stream.database.transaction(read_only=True) as session:
            return [line for (line,) in session.query(select, [load.rows_id]) if line is not None]


def lines_of(parts: Generator[Records], numbers: Sequence[int]) -> list[int]:
    """Find the lines of a file's records with these numbers, which ascend."""
    lines, start = list[int](), 0
    with closing(parts):
        for records in parts:
            end = start + records.batch.num_rows
            if here := [number - start for number in numbers if start <= number < end]:
                lines += records.lines(here)
            if (start := end) > numbers[-1]:
                break
    return lines


def _not_on(lines: set[int], typed: Typed, kept: pa.Array) -> pa.Array:
    found = pa.array(typed.records.lines(kept.to_pylist()), pa.int64())
    return pc.invert(pc.is_in(found, pa.array(lines, pa.int64())))
