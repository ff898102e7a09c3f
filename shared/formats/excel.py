"""One sheet of a workbook. Text cells stay as they are; the others are spelled as a machine would."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import reduce
from itertools import batched, chain, islice
from operator import iadd
from types import NoneType
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from shared.common.columns import fold_name
from shared.common.errors import BadData, BadRow
from shared.config.reading import ReadOptions
from shared.formats.header import SAMPLE_ROWS, Row, find_header
from shared.formats.limits import BATCH_BYTES, MAX_WORKBOOK_BYTES, MB, check_columns
from shared.formats.naming import Chosen, choose_columns, given_names, headerless_names, lacking_skipped
from shared.formats.records import PLAIN, Records, column_of, json_lines, lines_from, mixed
from shared.formats.workbook import check_sheet, check_workbook

_BATCH_CELLS = 250_000
_XLS = b"\xd0\xcf\x11\xe0"
_EXACT_INTEGERS = 2**53
_SPACE_FOR_T = bytes.maketrans(b"T", b" ")
# Where JSON's spelling may not be ours: an exponent, minus zero, noise past 15 digits, or a padded fraction.
_UNLIKE_JSON = r"\de|^-0$|^[-\d.]{16}|\.\d*0$"

type Numbered = tuple[int, list[Any]]  # a row's number, as Excel shows it, and its cells


def read_excel(stream: BinaryIO, options: ReadOptions, table: Sequence[str]) -> Iterator[Records]:
    """Read one sheet of a workbook as batches of text columns. A cell with an error makes a bad row."""
    content = stream.read(MAX_WORKBOOK_BYTES + 1)
    if len(content) > MAX_WORKBOOK_BYTES:
        raise BadData(
            f"the workbook is larger than the limit of {MAX_WORKBOOK_BYTES // MB} MB; save it as CSV"
        )
    sheet = _load_sheet(content, options) if content else None
    del content
    if sheet is None:
        return
    check_columns(sheet.width)
    rows = _filled_rows(sheet, options.skip_rows or 0)
    first = list(islice(rows, SAMPLE_ROWS))
    if not first:
        return
    facts = {"sheet": sheet.name, "header": "none"}
    if options.header:
        sample = [
            Row(
                [_spelled(cell) or "" for cell in cells],
                number,
                index > 0 and number > first[index - 1][0] + 1,
            )
            for index, (number, cells) in enumerate(first)
        ]
        index = find_header(sample, options)
        headers: Sequence[str] = sample[index].cells
        facts["header"], first = f"row {sample[index].line}", first[index + 1 :]
    else:
        # A sheet does not store its empty last columns.
        width = max(sheet.width, len(given_names(options, table)))
        headers = headerless_names(width, options, table)
    chosen, rows = choose_columns(headers, options), chain(first, rows)
    characters = sum(len(cell) for _, cells in first for cell in cells if type(cell) is str)
    size = min(_BATCH_CELLS // sheet.width, BATCH_BYTES // (characters // (len(first) or 1) + 1) + 1)
    lacks = lacking_skipped(headers, options)
    for some in chain([tuple(islice(rows, size))], batched(rows, size)):
        yield replace(_records(some, chosen, options, facts), lacks=lacks)


def _load_sheet(content: bytes, options: ReadOptions) -> CalamineSheet | None:
    if zipped := content.startswith(b"PK"):
        check_workbook(content)
    elif not content.startswith(_XLS):
        raise BadData("the file is not a workbook, whatever its name; if it is text, set `format: csv`")
    try:
        with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
            found, names = None, _candidates(workbook, options.sheet)
            for name in names:
                if zipped:
                    check_sheet(content, name)
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                if sheet.height and found:
                    raise BadData(f"several sheets hold data; set `sheet` to one of {_listed(names)}")
                found = sheet if sheet.height else found
            return found
    except PasswordError:
        raise BadData("the workbook is protected by a password; save it without one") from None
    except BaseException as error:
        # Damage can make the library panic, which is not an Exception.
        if isinstance(error, CalamineError | OSError) or type(error).__name__ == "PanicException":
            cause = "" if options.leaves_out_columns else f" ({error})"  # it may quote any cell
            raise BadData(f"the workbook is cut short, damaged or encrypted{cause}") from None
        raise


def _candidates(workbook: CalamineWorkbook, wanted: str | None) -> list[str]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    matching = (
        [wanted] if wanted in names else [name for name in names if fold_name(name) == fold_name(wanted)]
    )
    if not matching:
        raise BadData(f"the workbook has no sheet {wanted!r}; set `sheet` to one of {_listed(names)}")
    return matching


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names))


def _filled_rows(sheet: CalamineSheet, skip: int) -> Iterator[Numbered]:
    for number, cells in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1):
        if number > skip and (any(cells) or any(cell is not None and cell != "" for cell in cells)):
            yield number, cells


def _records(
    rows: Sequence[Numbered], chosen: Sequence[Chosen], options: ReadOptions, facts: dict[str, str]
) -> Records:
    cells: list[Any] = reduce(iadd, (row for _, row in rows), [])
    width = len(rows[0][1]) if rows else 0
    fields, columns, bad = [], [], dict[int, BadRow]()
    for position, name, nameless in chosen:
        values = cells[position::width] if position < width else [None] * len(rows)
        types = set(map(type, values)) - {NoneType}
        if CellError in types:
            for index, cell in enumerate(values):
                if type(cell) is CellError and cell.value not in options.null_values:
                    reason = (
                        f"the cell holds the error {cell.value}; correct it, or list it under `null_values`"
                    )
                    bad.setdefault(index, BadRow(reason, rows[index][0], name, cell.value))
        column, meaning = _as_text(values, types)
        if not nameless or column.null_count < len(column):
            fields.append(pa.field(name, column.type, metadata=meaning))
            columns.append(column)
    batch = pa.RecordBatch.from_arrays(columns, schema=pa.schema(fields))
    if bad:
        batch = batch.filter(pa.array([index not in bad for index in range(len(rows))]))
    numbers = [number for index, (number, _) in enumerate(rows) if index not in bad]
    return Records(batch, lines_from(numbers), tuple(bad[index] for index in sorted(bad)), facts)


def _as_text(cells: Sequence[Any], types: set[type]) -> tuple[pa.Array, dict[bytes, bytes] | None]:
    if types <= {str}:
        texts = pa.array(cells, pa.string())
        return pc.if_else(pc.equal(texts, ""), pa.scalar(None, pa.string()), texts), None
    if (
        types <= {float, int, bool, date, datetime, time}
        and (texts := _through_json(cells, types)) is not None
    ):
        return texts, PLAIN
    texts = pa.array(map(_spelled, cells), pa.string(), size=len(cells))
    if str in types:
        return mixed(texts, pa.array([type(cell) is not str for cell in cells]), None), None
    return texts, PLAIN


def _through_json(cells: Sequence[Any], types: set[type]) -> pa.Array | None:
    """What `_spelled` gives, which is called only for the few cells that JSON spells otherwise."""
    lines = json_lines(cells).translate(_SPACE_FOR_T, b'"').replace(b".0\n", b"\n")
    texts = column_of(lines)
    if texts.null_count and texts.null_count != cells.count(None):  # JSON has null for NaN too
        return None
    if not types & {float, int} and b"." not in lines:
        return texts
    unlike = pc.match_substring_regex(texts, _UNLIKE_JSON)
    respelled = [_spelled(cells[index]) for index in pc.indices_nonzero(unlike).to_pylist()]
    return pc.replace_with_mask(texts, unlike, pa.array(respelled, pa.string())) if respelled else texts


def _spelled(cell: Any) -> str | None:
    if cell is None or type(cell) is str:
        return cell or None
    if type(cell) is float:
        if cell.is_integer() and abs(cell) <= _EXACT_INTEGERS:
            return str(int(cell))
        shown = f"{cell:.15g}"  # the digits past these are noise, as in 0.1 + 0.2
        return f"{Decimal(shown):f}" if "e" in shown and 1e-20 < abs(cell) < 1e20 else shown
    if isinstance(cell, datetime | time):
        return str(cell).rstrip("0") if cell.microsecond else str(cell)
    if isinstance(cell, timedelta):
        minutes, rest = divmod(abs(cell), timedelta(minutes=1))
        seconds = f"{rest.total_seconds():09.6f}".rstrip("0").rstrip(".")
        return f"{'-' * (cell.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds}"
    return cell.value if isinstance(cell, CellError) else str(cell).lower()
