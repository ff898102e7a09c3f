"""The row of totals under a report, which would double every sum if it loaded as data."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from shared.common.errors import BadRow
from shared.config.reading import ReadOptions
from shared.formats.header import is_figure
from shared.formats.records import Records

_LABEL = re.compile(r"(?i)(?:grand ?)?(?:totals?|totale|totaal|sum|summe|gesamt(?:summe|ergebnis)?) ?:?")
_LABEL_COLUMNS = 3
_REASON = (
    "the last row looks like a row of totals; set `totals_row: skip` to leave it out, "
    "or `totals_row: load` if it is data"
)


def without_totals(parts: Iterator[Records], options: ReadOptions) -> Iterator[Records]:
    """Take out a last row of totals.

    Total may be a customer's name, so by default the row is neither loaded nor dropped, but a bad row.
    """
    held: list[Records] = []  # a part that ends in totals, until it is known whether any row follows
    for part in parts:
        if part.batch.num_rows:
            yield from held
            held = []
        if held or (options.totals_row != "load" and _ends_in_totals(part.batch)):
            held.append(part)
        else:
            yield part
    if held:
        part, last = held[0], held[0].batch.num_rows - 1
        raw = ",".join(column[last].as_py() or "" for column in part.batch.columns)
        bad = () if options.totals_row else (BadRow(_REASON, part.lines([last])[0], raw=raw),)
        yield replace(part, batch=part.batch.slice(0, last), malformed=(*part.malformed, *bad))
        yield from held[1:]


def _ends_in_totals(batch: pa.RecordBatch) -> bool:
    if not batch.num_rows:
        return False
    cells = (batch.column(position)[-1].as_py() for position in range(batch.num_columns))
    label = next(filter(None, islice(cells, _LABEL_COLUMNS)), "")
    if not _LABEL.fullmatch(label.strip()):
        return False
    figures = [cell for cell in cells if cell and cell.strip()]
    return bool(figures) and all(map(is_figure, figures))
