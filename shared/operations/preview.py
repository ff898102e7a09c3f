"""How a file would be read into a new table, by the steps that a load takes. Nothing is written."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import BinaryIO

from shared.common.columns import Column, fold_name
from shared.common.errors import BadRow
from shared.config.reading import ReadOptions
from shared.formats.reader import compression_of, format_of, read_records
from shared.formats.records import Records
from shared.values.convert import Target, convert
from shared.values.native import shown
from shared.values.profiles import profile

MOST_BAD_ROWS = 10


@dataclass
class Preview:
    """Holds how a file would be read."""

    dialect: dict[str, str]
    types: dict[str, str] = field(default_factory=dict)  # by the column's name, in the file's order
    rows: list[list[str | None]] = field(default_factory=list)  # the first good ones; text keeps them exact
    row_count: int = 0
    bad_rows: list[BadRow] = field(default_factory=list)  # the first ones
    bad_row_count: int = 0


def preview_file(
    opened: Callable[[], AbstractContextManager[BinaryIO]], name: str, options: ReadOptions, rows: int
) -> Preview:
    """Reads the whole file twice, since its last value may decide a type. Raises BadData if it cannot."""

    def read() -> Iterator[Records]:
        with opened() as stream:
            yield from read_records(stream, name, options)

    found = profile(read(), options)
    declared = {fold_name(column): type for column, type in options.declared_types().items()}
    targets = [
        Target(
            Column(column, declared.get(fold_name(column), type)), column, fold_name(column) not in declared
        )
        for column, type in found.types.items()
    ]
    preview = Preview(
        {"format": format_of(name, options), "compression": compression_of(name, options)},
        {target.source: str(target.column.type) for target in targets},
    )
    for records in read():
        converted = convert(records, targets, found, options, MOST_BAD_ROWS)
        first = converted.batch.slice(0, rows - len(preview.rows))
        bad = sorted([*records.malformed, *converted.bad], key=lambda row: row.line or 0)
        preview.dialect |= records.dialect
        preview.rows += map(list, zip(*map(shown, first.columns), strict=True))
        preview.row_count += len(converted.batch)
        preview.bad_rows += bad[: MOST_BAD_ROWS - len(preview.bad_rows)]
        preview.bad_row_count += len(records.malformed) + len(records.batch) - len(converted.batch)
    return preview
