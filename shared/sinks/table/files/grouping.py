"""Small files that are typed and committed together."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from shared.common.errors import BadData
from shared.formats.records import Records
from shared.sinks.table.files.rows import IN_MEMORY, FileRows
from shared.sinks.table.schema import TableSchema
from shared.transform.stage import RowCounts


def grouped(files: Iterable[FileRows]) -> Iterator[list[FileRows]]:
    """Give, in order, runs of small files that fit in memory together, and each large one by itself."""
    group: list[FileRows] = []
    size = 0
    for rows in files:
        if group and (not rows.in_memory or size + rows.size > IN_MEMORY):
            yield group
            group, size = [], 0
        if rows.in_memory:
            group.append(rows)
            size += rows.size
        else:
            yield [rows]
    if group:
        yield group


def plain_together(files: Sequence[FileRows], schema: TableSchema) -> list[pa.RecordBatch] | None:
    """Type small files in one go, which is much cheaper, or give None if any needs a closer look."""
    records = [each for rows in files for each in rows.head]
    if not files[0].in_memory or any(each.malformed for each in records):
        return None
    if any(len(rows.head) > 1 and rows.head[0].sparse for rows in files):
        return None
    batches = []
    for alike in _runs_of_one_schema([each.batch for each in records]):
        try:
            typed = files[0].plain(Records(pa.concat_batches(alike), list), schema)
        except BadData:
            return None
        if typed is None or typed.kept is not None:  # rows that a step leaves out are counted file by file
            return None
        batches.append(typed.batch)
    for rows in files:
        count = sum(each.batch.num_rows for each in rows.head)
        rows.bad, rows.counts = [], RowCounts(count, count)
        rows.tally()
    return batches


def _runs_of_one_schema(batches: Sequence[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    run: list[pa.RecordBatch] = []
    for batch in batches:
        if run and not batch.schema.equals(run[0].schema, check_metadata=True):
            yield run
            run = []
        run.append(batch)
    if run:
        yield run
