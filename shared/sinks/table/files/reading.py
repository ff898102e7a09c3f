"""How the columns of a load's files meet those of its table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from shared.common.columns import Column
from shared.common.errors import BadData
from shared.config.file_source import FileSource
from shared.formats.records import Records
from shared.formats.small_files import read_small_files
from shared.sinks.table.own_tables import FILE_COLUMN
from shared.sinks.table.schema import SchemaEvolution, TableSchema
from shared.sources.files.contents import FileBytes
from shared.transform.extra_columns import Extras
from shared.values.convert import Target
from shared.values.profiles import Profile


@dataclass(frozen=True)
class Reading:
    """Holds the options that the files of one load share, and matches their columns to the table's."""

    source: FileSource
    evolution: SchemaEvolution
    extras: Extras
    run_id: str

    def table_names(self, schema: TableSchema) -> list[str]:
        """Name the columns of a file without a header, after the table's."""
        if self.source.header or schema.table is None or schema.created:
            return []
        added = {FILE_COLUMN, *(column.name for column in self.extra_columns(schema).values())}
        return [each.name for each in schema.table.columns if not each.generated and each.name not in added]

    def extra_columns(self, schema: TableSchema) -> dict[str, Column]:
        """Find the extra columns that the table has already."""
        found = {name: self.evolution.column(schema.table, name) for name in self.extras.columns}
        return {name: column for name, column in found.items() if column}

    def require_a_known_column(self, schema: TableSchema, headers: Iterable[str]) -> None:
        """Refuse a file that shares no column with the table, such as a server's error page."""
        added = {FILE_COLUMN, *(column.name for column in self.extra_columns(schema).values())}
        known = (
            {each.name for each in (schema.table.columns if schema.table else ())} - added - schema.unsettled
        )
        found = {column.name for header in headers if (column := self.evolution.column(schema.table, header))}
        if known and not known & found and schema.created and not self.evolution.sink.new_columns:
            raise BadData(
                f"none of its columns is in table {self.evolution.name}. If it does belong there, check "
                "`header` and `columns`, or set sink.new_columns: add"
            )

    def refuse_renamed_skip(self, schema: TableSchema, found: Profile) -> None:
        """Refuse a file that would add a column which may be a skipped one under a new name."""
        if schema.table is None or not self.ignores_new_columns:
            added = [FILE_COLUMN, *self.extras.columns]
            found.skipped.refuse_renamed(lambda header: self.evolution.column(schema.table, header), added)

    @property
    def ignores_new_columns(self) -> bool:
        """Tell whether the sink leaves out the columns that its table lacks."""
        return self.evolution.sink.new_columns == "ignore"

    def unlike_null(self, schema: TableSchema) -> frozenset[str]:
        """Name the columns for which it matters whether they are given null or left out."""
        upsert, columns = self.evolution.sink.traits.merges, schema.table.columns if schema.table else ()
        return frozenset(each.name for each in columns if each.has_default or upsert)

    def parse_together(
        self, sources: Sequence[FileBytes], schema: TableSchema
    ) -> Iterator[list[Records] | None]:
        """Parse small files in one go, and give each one's records, or None if it must be read alone."""
        files = [(source.file.path, source.data) for source in sources]
        return read_small_files(files, self.source, names=self.table_names(schema))

    def targets(self, batch: pa.RecordBatch, schema: TableSchema) -> list[Target] | None:
        """Match the batch's columns to the table's, or give None if one must first be added or typed."""
        names = batch.schema.names
        if not self.evolution.has_room(schema, names):
            return None
        targets = self.evolution.targets(schema, names)
        waiting = (each.source for each in targets if each.column.name in schema.unsettled)
        if any(name in names and batch.column(name).null_count < batch.num_rows for name in waiting):
            return None
        return targets
