"""The row of units under a header, which would turn each column of figures into text if it loaded as data."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa

from shared.common.errors import BadRow
from shared.config.reading import ReadOptions
from shared.formats.header import is_figure
from shared.formats.records import Records

_MEASURE = r"[%‰$€£¥]|°[CF]?|EUR|USD|GBP|CHF|[kcm]?m[23²³]?|[km]?g|t|m?[lL]|m?s|min|h|[kM]?Wh?|V|[hk]?Pa|pcs"
_UNIT = re.compile(rf"(?:{_MEASURE})(?:/(?:{_MEASURE}))?|[(\[][^\d()\[\]][^()\[\]]{{0,11}}[)\]]")
_NO_UNIT = ("", "-")
_REASON = (
    "the first row looks like a row of units; set `units_row: skip` to leave it out, "
    "or `units_row: load` if it is data"
)


def without_units(parts: Iterable[Records], options: ReadOptions) -> Iterator[Records]:
    """Take out a first row of units. By default the row is neither loaded nor dropped, but a bad row."""
    searching = options.header and options.units_row != "load"
    for part in parts:
        if searching and part.batch.num_rows:
            searching = False
            if _starts_with_units(part.batch):
                yield _from_second_row(part, options)
                continue
        yield part


def _from_second_row(part: Records, options: ReadOptions) -> Records:
    raw = ",".join(column[0].as_py() or "" for column in part.batch.columns)
    bad = () if options.units_row else (BadRow(_REASON, part.lines([0])[0], raw=raw),)
    return replace(
        part,
        batch=part.batch.slice(1),
        lines=lambda rows: part.lines([row + 1 for row in rows]),
        malformed=(*bad, *part.malformed),
    )


def _starts_with_units(batch: pa.RecordBatch) -> bool:
    columns = []
    for position in range(batch.num_columns):
        cell = (batch.column(position)[0].as_py() or "").strip()
        if _UNIT.fullmatch(cell):
            columns.append(batch.column(position))
        elif cell not in _NO_UNIT:
            return False
    if batch.num_rows == 1:  # had it loaded, it would count as a row once the file has grown
        return bool(columns)
    below = [cell for column in columns if (cell := column[1].as_py())]
    return bool(below) and all(map(is_figure, below))
