"""Which of a table's first rows is its header. A row is passed over as a title only on evidence."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from shared.common.errors import BadData, BadRow
from shared.config.reading import ReadOptions

SAMPLE_ROWS = 40

_FIGURE = re.compile(r"[-+(]?[$€£]? ?\d[\d.,:/' \xa0TZ+-]*(?:[eE][-+]?\d+)? ?[%)$€£]?|(?i:true|false)")
_YEAR = re.compile(r"(19|20)\d\d")


class Row(NamedTuple):
    """Holds one of a table's first rows that is not empty, with its line."""

    cells: list[str]
    line: int
    after_gap: bool  # an empty row stands above it


def is_figure(cell: str) -> bool:
    """Tell whether a cell looks like a number, date or boolean, as opposed to a name."""
    return _FIGURE.fullmatch(cell.strip()) is not None


def filled_width(cells: Sequence[str]) -> int:
    """Count the cells up to the last one that is not blank."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def usual_width(rows: Sequence[Row]) -> int:
    """Give the number of cells that is commonest among the rows."""
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def is_prose(cells: Sequence[str]) -> bool:
    """Tell whether the cells are a sentence that was split at its commas."""
    return len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])


def find_header(rows: Sequence[Row], options: ReadOptions) -> int:
    """Find the index of the header, below any titles. Raises BadData if it is in doubt."""
    index = _count_titles(rows) if options.skip_rows is None else 0
    if "header" not in options.model_fields_set:
        for place, cell in enumerate(rows[index].cells, 1):
            if not cell[:1].isalpha() and is_figure(cell) and not _YEAR.fullmatch(cell.strip()):
                held = f"a figure in field {place}" if options.leaves_out_columns else repr(cell.strip())
                reason = (
                    f"the header looks like data, as it holds {held}; set `header: false` if the "
                    "file has none, `skip_rows` if it stands lower, or `header: true` if this is it"
                )
                raise BadData(BadRow(reason, rows[index].line))
    return index


def _filled(row: Row) -> int:
    return sum(1 for cell in row.cells if cell.strip())


def _count_titles(rows: Sequence[Row]) -> int:
    if len(rows) < 2 or (len(rows) == 2 and _filled(rows[0]) >= len(rows[1].cells)):
        return 0
    for index in range(1, len(rows)):
        above, row, below = rows[:index], rows[index], rows[index + 1 :]
        if not all(_is_slighter(title, row) for title in above):
            continue
        if below and len(row.cells) < usual_width(below) - 1:
            continue
        if _filled(row) * 2 <= max(map(_filled, below), default=0):
            continue
        if _is_header_below(above, row, below):
            return index
        break
    return 0


def _is_slighter(title: Row, row: Row) -> bool:
    if is_prose(title.cells) and not is_prose(row.cells):
        return _filled(row) > 1
    shorter = filled_width(title.cells) < filled_width(row.cells) and _filled(title) < _filled(row)
    return shorter or _filled(title) * 2 <= _filled(row)


def _is_header_below(above: Sequence[Row], row: Row, below: Sequence[Row]) -> bool:
    """Whether `row` is the header, rather than data under a header that is ragged or partly blank."""
    cells = [cell.strip() for cell in row.cells if cell.strip()]
    if is_figure(cells[0]) or len(set(cells)) < len(cells):
        return False
    named = not any(is_figure(cell) and not _YEAR.fullmatch(cell) for cell in cells)
    over_figures = named and _stands_over_figures(row, below)
    apart = any(other.after_gap for other in [*above[1:], row])
    lone = all(_filled(title) == 1 for title in above)
    sentences = all(
        _filled(title) == 1 or (is_prose(title.cells) and len(title.cells) != len(row.cells))
        for title in above
    )
    if (over_figures and (apart or sentences)) or (named and apart and lone and not is_prose(row.cells)):
        return True
    top = above[0]
    # A header of the wrong width needs no refusal here: each of its rows is malformed.
    fits = len(top.cells) == len(row.cells)
    if fits and (over_figures or (_filled(top) == 1 and top.cells[0].strip())):
        reason = (
            f"this may be a title or the header; set `skip_rows: {row.line - 1}` if the header is on line "
            f"{row.line}, or `skip_rows: {top.line - 1}` if it is this one"
        )
        raise BadData(BadRow(reason, top.line))
    return False


def _stands_over_figures(row: Row, below: Sequence[Row]) -> bool:
    for position, name in enumerate(row.cells):
        values = [cell for other in below for cell in other.cells[position : position + 1] if cell.strip()]
        if name.strip() and not is_figure(name) and sum(map(is_figure, values)) * 2 > len(values):
            return True
    return False
