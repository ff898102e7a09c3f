"""A lake sink's side of a comparison: its files, and the rows in them."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property

import pyarrow as pa
lazy import pyarrow.parquet as pq
lazy from pyarrow import csv

from shared.common.presentation import counted
from shared.config.lake_sink import LakeSink
from shared.engine.audit import Audit
from shared.engine.workspace import Workspace
from shared.formats.writing import ROW_GROUP_BYTES
from shared.sinks.lake.destination import Destination
from shared.sinks.lake.paths import any_date_pattern, plain_path
from shared.sinks.provenance.other_writers import expects_other_rows, has_other_streams, note_other_rows
from shared.storage.base import LakeFile
from shared.storage.patterns import Pattern
from shared.verify.messages import listed

_BATCH_BYTES = 4 * 2**20
# A file of an append from a database. It keeps its format when the sink's is changed.
PART = re.compile(r"(?:^|/)part-(?P<number>\d+)-\w+\.(?P<format>csv|parquet)\Z")


class Damaged(Exception):
    """Says that a written file cannot be read in its format."""


class LakeSide:
    """Answers for a lake sink."""

    cause = ""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self._workspace, self._name = workspace, name
        self.destination = Destination(workspace, name)
        self.lake, self.options = self.destination.lake, self.destination.sink
        self.label = self.options.path

    @property
    def is_all_ours(self) -> bool:
        """Tell whether each file of ours by its name is known to come from this stream."""
        return not self.has_other_writers

    def files(self) -> dict[str, LakeFile]:
        """List what a reader of the sink's folder would find, by path."""
        template, is_data = self.destination.template, Pattern("**").matches
        fits = re.compile(any_date_pattern(template) + (".+" if self.options.traits.adds else ""))
        found = self.lake.files(template.partition("{")[0])
        return {file.path: file for file in found if fits.fullmatch(file.path) and is_data(file.path)}

    @cached_property
    def has_other_writers(self) -> bool:
        """Tell whether the configuration or the records say that some files come from elsewhere."""
        if self.options.traits.replaces:
            return False
        workspace, ours = self._workspace, _fixed_part(self.options)
        if expects_other_rows(workspace.pipeline(self._name)) or has_other_streams(workspace, self._name):
            return True
        sinks = (each.sink for name, each in workspace.config.loads.items() if name != self._name)
        beside = (it for it in sinks if isinstance(it, LakeSink) and it.connection == self.options.connection)
        return any(theirs.startswith(ours) or ours.startswith(theirs) for theirs in map(_fixed_part, beside))

    def note_other_rows(self, what: str, audit: Audit) -> None:
        """Report rows or files that are not this pipeline's."""
        note_other_rows(self._workspace, what, audit, are_declared=self.has_other_writers)

    def note_other_files(self, paths: Collection[str], audit: Audit) -> None:
        """Report the files in the sink's folder that the pipeline has no record of."""
        ending = "" if self.options.format == "copy" else f".{self.options.format}"
        if others := sorted(path for path in paths if path.endswith(ending)):
            count, names = counted(len(others), "other file"), listed(others[:3], len(others))
            self.note_other_rows(f"{self.label} has {count} ({names})", audit)

    def batches(self, file: LakeFile, names: Collection[str]) -> Iterator[pa.RecordBatch]:
        """Stream a file's rows. A CSV file gives the named columns as text. Raises Damaged."""
        format = part["format"] if (part := PART.search(file.path)) else self.options.format
        with self.lake.open(file) as stream:
            try:
                if format == "csv":
                    as_text = csv.ConvertOptions(
                        column_types=dict.fromkeys(names, pa.string()),
                        null_values=[""],
                        strings_can_be_null=True,
                        quoted_strings_can_be_null=False,
                        include_columns=list(names),
                        include_missing_columns=True,
                    )
                    blocks = csv.ReadOptions(use_threads=False, block_size=ROW_GROUP_BYTES)
                    lines = csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
                    yield from csv.open_csv(stream, blocks, lines, as_text)
                    return
                parquet = pq.ParquetFile(stream)
                for index in range(parquet.num_row_groups):
                    group = parquet.metadata.row_group(index)
                    rows = group.num_rows * _BATCH_BYTES // max(group.total_byte_size, 1)
                    yield from parquet.iter_batches(min(max(rows, 1), 2**16), [index], use_threads=False)
            except pa.ArrowException, OSError:
                raise Damaged(f"{file.path} cannot be read as {format}") from None


def _fixed_part(sink: LakeSink) -> str:
    return f"{plain_path(sink.path)}/".lstrip("/").partition("{")[0]
