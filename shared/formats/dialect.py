"""How a delimited file is laid out, judged from its first rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

from shared.common.errors import BadData, BadRow
from shared.config.reading import ReadOptions
from shared.formats.grammar import Grammar, grammar_of
from shared.formats.header import (
    SAMPLE_ROWS,
    Row,
    filled_width,
    find_header,
    is_figure,
    is_prose,
    usual_width,
)
from shared.formats.limits import check_columns
from shared.formats.naming import given_names, headerless_names
from shared.formats.text import LINE_END, Text, count_lines

DELIMITERS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe"}
NEVER_ENDS = ", or a quote is never closed; if quotes are ordinary text in this file, set `quote: none`"

_HINT = re.compile(rb'"?sep=([^\r\n\w])"?[,;\t]*(?:\r\n?|\n|\Z)', re.IGNORECASE)
_FIRST_LINES = re.compile(rb"(?:[\r\n]*+[^\r\n]*+){3}")
_OTHER_FORMAT = re.compile(rb'\s*(?:(\[\s*)?\{\s*"[^"\r\n]*"\s*:|<\?xml|<!doctype|<html)', re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"\s*[-+]?\d[\d.]*,\d+\s*")


@dataclass(frozen=True)
class Dialect:
    """Describes a delimited file's layout: its delimiter, quoting, header and number of fields."""

    grammar: Grammar
    headers: Sequence[str]
    width: int  # fields in a row; those past the headers come from a trailing delimiter, and must be empty
    header_line: int | None
    advice: str = ""  # for a row of another width, where the fault may lie in how the file is read
    delimited: bool = True  # a single column of decimal commas is not
    spaced: bool = False  # a space follows each delimiter, as in a file typed by hand


class _Sample(NamedTuple):
    grammar: Grammar
    rows: list[Row]
    ends: list[int]  # of each row, in the pending text
    faults: dict[int, str]  # by the row's index


def is_blank(cells: Sequence[str]) -> bool:
    """Tell whether a row holds nothing but spaces or an end-of-file mark."""
    return not "".join(cells).strip(" \t\xa0\x1a")


def read_dialect(text: Text, options: ReadOptions, tabs: bool, table: Sequence[str]) -> Dialect | None:
    """Detect a file's layout, and consume `text` up to its first row of data. None if it is empty."""
    if options.format is None and _OTHER_FORMAT.match(text.pending):
        raise BadData("the file holds JSON, XML or HTML, not delimited text; for JSON, set `format: json`")
    delimiter = options.delimiter or ("\t" if options.format == "tsv" else None)
    if hint := _HINT.match(text.pending):
        delimiter = options.delimiter or hint[1].decode()
        text.take(hint.end())
    while text.line <= (options.skip_rows or 0) and (text.pending or not text.ended):
        if end := text.whole_lines():
            *_, last = islice(
                LINE_END.finditer(text.pending, 0, end), (options.skip_rows or 0) + 1 - text.line
            )
            text.take(last.end())
        else:
            text.read_more()
    usual = "\t" if tabs else ","
    sample = _plain_sample(text, options, delimiter) or _best_sample(text, options, delimiter, usual)
    if not sample.rows:
        return None
    if not options.header:
        return _without_header(sample, options, table)
    index = find_header(sample.rows, options)
    if delimiter is None and len(sample.rows[index].cells) == 1:
        return _one_column(text, sample, options, usual)
    return _with_header(text, sample, index, options)


def _sample(text: Text, options: ReadOptions, delimiter: str, size: int) -> _Sample:
    grammar = grammar_of(delimiter, options.quote, options.escape)
    while True:
        sample, line, after_gap = _Sample(grammar, [], [], {}), text.line, False
        for start, end, fault in grammar.spans(text.pending, text.whole_lines(), text.ended):
            record = text.pending[start:end]
            cells = [record.decode()] if fault else grammar.fields(record)
            if not (blank := is_blank(cells)):
                if fault:
                    sample.faults[len(sample.rows)] = fault
                sample.rows.append(Row(cells, line, after_gap))
                sample.ends.append(end)
                if len(sample.rows) == size:
                    break
            line, after_gap = line + count_lines(record), blank
        if sample.rows or text.ended:
            return sample
        text.read_more(NEVER_ENDS)


def _plain_sample(text: Text, options: ReadOptions, delimiter: str | None) -> _Sample | None:
    """Most files start with a full header and a row to match, and need no closer look."""
    start = next(_FIRST_LINES.finditer(text.pending))[0]
    found = [delimiter] if delimiter else [one for one in DELIMITERS if one.encode() in start]
    if len(found) != 1 or not options.header:
        return None
    sample = _sample(text, options, found[0], 2)
    if len(sample.rows) < 2:
        return None
    header, row = sample.rows[0].cells, sample.rows[1].cells
    named = all(name[:1].isalpha() for name in header)
    # Two fields may be a label and its value, in a block above the table.
    is_data = row[-1] or is_figure(row[0])  # and not a header with a trailing delimiter, under a title
    return sample if named and len(header) == len(row) > 2 and is_data else None


def _best_sample(text: Text, options: ReadOptions, delimiter: str | None, usual: str) -> _Sample:
    first = _sample(text, options, delimiter or usual, SAMPLE_ROWS)
    if delimiter or not first.rows:
        return first
    start = text.pending[: first.ends[-1]]
    others = [one for one in DELIMITERS if one != usual and one.encode() in start]
    if not others or (usual == "\t" and len(first.rows[0].cells) > 1):
        return first
    samples = [first, *(_sample(text, options, other, SAMPLE_ROWS) for other in others)]
    best, second, *_ = sorted(samples, key=_fitness, reverse=True)
    agreeing = _fitness(best)[0]
    if agreeing == 0 or (not options.header and agreeing * 2 <= len(best.rows)):
        return first
    if _fitness(best) == _fitness(second):
        one, other = (DELIMITERS[sample.grammar.delimiter] for sample in (best, second))
        reason = f"the fields may be separated by {one} or by {other}; set `delimiter` to one of them"
        raise BadData(BadRow(reason, best.rows[0].line))
    return best


def _fitness(sample: _Sample) -> tuple[int, int, bool]:
    """How many rows agree on a width; how many of those not just by commas in numbers or sentences."""
    split = [row for row in sample.rows if len(row.cells) > 1]
    if not split:
        return 0, 0, False
    width = usual_width(split)
    # A trailing delimiter may stand on the header alone, or on the rows alone.
    agreeing = [row for row in split if len(row.cells) == width]
    if len(split[0].cells) != width and filled_width(split[0].cells) == filled_width(agreeing[0].cells):
        agreeing.insert(0, split[0])
    telling = [
        row for row in agreeing if sample.grammar.delimiter != "," or not _incidental_commas(row.cells)
    ]
    return len(agreeing), len(telling), agreeing[0] is sample.rows[0]


def _incidental_commas(cells: Sequence[str]) -> bool:
    pairs = pairwise(cells)
    return all(after[:1] == " " or (before[-1:].isdigit() and after[:1].isdigit()) for before, after in pairs)


def _one_column(text: Text, sample: _Sample, options: ReadOptions, usual: str) -> Dialect:
    """The header has no delimiter, so one in the rows is part of a value, unless the header is a title."""
    header, *rows = sample.rows
    split = [row for row in rows if len(row.cells) > 1]
    if sample.grammar.delimiter == "," and split:
        if all(_DECIMAL_COMMA.fullmatch(",".join(row.cells)) for row in split):
            text.take(sample.ends[0])
            grammar = grammar_of(";", options.quote, options.escape)
            return Dialect(grammar, header.cells, 1, header.line, delimited=False)
    elif len(split) * 2 <= len(rows):
        sample = _sample(text, options, usual, SAMPLE_ROWS)
    return _with_header(text, sample, 0, options)


def _with_header(text: Text, sample: _Sample, index: int, options: ReadOptions) -> Dialect:
    header, rows = sample.rows[index], sample.rows[index + 1 :]
    if index in sample.faults:
        raise BadData(BadRow(sample.faults[index], header.line))
    check_columns(named := filled_width(header.cells))
    width, advice = len(header.cells), ""
    if options.trailing_delimiter is not None:
        width = named + 1 if options.trailing_delimiter else width
    elif rows and all(len(row.cells) != width for row in rows):
        usual = usual_width(rows)
        padded = all(filled_width(row.cells) <= named for row in rows if len(row.cells) == usual)
        width = usual if named <= usual < width or (usual > width and padded) else width
    if rows and sum(len(row.cells) == usual_width(rows) != width for row in rows) * 2 > len(rows):
        advice = (
            f"; if line {header.line} is a title, set `skip_rows` to the number of lines above the header, "
            f"and if fields are not separated by {sample.grammar.delimiter!r}, set `delimiter`"
        )
        if is_prose(rows[0].cells) and width == 1:
            advice = "; if the file has one column, set `delimiter` to a character that it lacks, such as tab"
    text.take(sample.ends[index])
    headers = header.cells[: named if options.trailing_delimiter else width]
    spaced = options.delimiter is None and is_prose(headers) and _mostly_spaced(rows)
    return Dialect(sample.grammar, headers, width, header.line, advice, spaced=spaced)


def _mostly_spaced(rows: Sequence[Row]) -> bool:
    """Not all, since a quoted field follows its delimiter at once."""
    cells = [cell for row in rows for cell in row.cells[1:] if cell]
    return sum(cell.startswith(" ") for cell in cells) * 2 > len(cells)


def _without_header(sample: _Sample, options: ReadOptions, table: Sequence[str]) -> Dialect:
    expected = len(given_names(options, table))
    width = usual_width(sample.rows)
    trailing = options.trailing_delimiter
    if trailing is None and any(len(row.cells) == expected for row in sample.rows):
        width = expected
    elif trailing is None:
        trailing = width == expected + 1 > 1 and not any(any(row.cells[expected:]) for row in sample.rows)
    return Dialect(sample.grammar, headerless_names(width - bool(trailing), options, table), width, None)
