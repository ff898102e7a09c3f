"""JSON Lines, arrays of objects, and objects that follow one another."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched
from types import GenericAlias
from typing import Any, BinaryIO

import msgspec

from shared.common.errors import BadData, BadRow
from shared.config.reading import ReadOptions
from shared.formats.json_columns import TOO_DEEP, Rows, keys_of, struct_of, to_batch
from shared.formats.limits import MAX_RECORD_BYTES, MB
from shared.formats.naming import lacking_skipped
from shared.formats.records import Records, lines_from
from shared.formats.text import LINE_END, Text, count_lines

_BLOCK_BYTES = MB * 2  # as Python objects, a block takes ten times this
_SAMPLE_BYTES = 32 * 1024  # of a block, to learn its keys from
_LINES_AT_ONCE = 50_000
_CELLS_AT_ONCE = 2_000_000  # a key that an object leaves out takes a cell too
_NOT_AN_OBJECT = "the record is not a JSON object, so it has no column names"
_ONE_VALUE = "; the records must be the file's lines, or the items of an array that is the whole file"

# A fraction stays as its source text.
_OBJECT = msgspec.json.Decoder(dict[str, Any], float_hook=msgspec.Raw)
_SCANNER = json.JSONDecoder(parse_float=len, parse_int=len, strict=False)
_SPACE = re.compile(r"[ \t\r\n]*")
_NOT_FINITE = re.compile(rb"NaN|Infinity")  # as Python writes them
_COMMA = re.compile(rb"\s*,")

type Piece = tuple[int, bytes]  # a record's line and its text


def read_json(stream: BinaryIO, options: ReadOptions, lines_expected: bool) -> Iterator[Records]:
    """Read JSON Lines, an array of objects or consecutive objects as batches of text columns."""
    text = Text(stream, options.encoding, _BLOCK_BYTES)
    _skip_space(text)
    if text.pending.startswith(b"["):
        text.take(1)
        yield from _read_document(text, options, in_array=True)
    elif text.pending:
        first = text.pending[: next(LINE_END.finditer(text.pending)).start()].strip()
        by_line = first != b"{" if lines_expected else _decoded(_OBJECT.decode, first) is not None
        yield from _read_lines(text, options) if by_line else _read_document(text, options, in_array=False)


def _skip_space(text: Text) -> None:
    while not (rest := text.pending.lstrip()) and not text.ended:
        text.take(text.whole_lines())
        text.read_more()
    text.take(len(text.pending) - len(rest))


def _decoded(decode: Callable[[bytes], Any], data: bytes) -> Any:
    try:
        return decode(data)
    except msgspec.DecodeError, RecursionError:
        return None


def _decoded_rows(data: bytes, in_array: bool) -> Rows | None:
    """As structs if the first objects show all the keys, or else as dicts."""

    def decoded(row: Any, data: bytes) -> Rows | None:
        decoder = msgspec.json.Decoder(GenericAlias(list, row) if in_array else row, float_hook=msgspec.Raw)
        return _decoded(decoder.decode if in_array else decoder.decode_lines, data)

    if len(data) > _SAMPLE_BYTES:
        start = data[:_SAMPLE_BYTES]
        start = start[: _items_end(start)] + b"]" if in_array else start[: start.rfind(b"\n") + 1]
        sample = decoded(dict[str, Any], start) or []
        most_rows = len(data) - len(data.replace(b"{", b""))
        struct = struct_of(sample) if most_rows * len(keys_of(sample)) <= _CELLS_AT_ONCE else None
        if struct and (rows := decoded(struct, data)):
            return rows
    return decoded(dict[str, Any], data)


def _read_lines(text: Text, options: ReadOptions) -> Iterator[Records]:
    facts = {"layout": "one object a line", "encoding": options.encoding}
    while True:
        line = text.line
        if data := text.take(text.whole_lines()):
            yield from _line_records(data, range(line, text.line + (data[-1] not in b"\r\n")), options, facts)
        if text.ended:
            return
        text.read_more(_ONE_VALUE)


def _line_records(
    data: bytes, lines: range, options: ReadOptions, facts: dict[str, str]
) -> Iterator[Records]:
    def pieces() -> list[Piece]:
        return [(number, raw) for number, raw in zip(lines, data.splitlines(), strict=True) if raw.strip()]

    rows = _decoded_rows(data, in_array=False)
    # The decoder also takes two objects on a line, or one on two, which are bad rows here.
    if rows is not None and (len(rows) == len(lines) or len(rows) == len(pieces())):
        yield from _records(rows, partial(_lines_of, data, lines.start, in_array=False), (), options, facts)
    else:
        yield from _one_by_one(pieces(), options, facts)


def _lines_of(data: bytes, line: int, in_array: bool) -> list[int]:
    return [number for number, _ in _scan(data, line, in_array, ended=True, part=True)[0]]


def _read_document(text: Text, options: ReadOptions, in_array: bool) -> Iterator[Records]:
    facts = {"layout": "an array of objects" if in_array else "objects", "encoding": options.encoding}
    closed = False
    while not closed:
        line = text.line
        if in_array and (quick := _whole_items(text)):
            rows, data = quick
            closed = text.ended
            if rows:
                yield from _records(rows, partial(_lines_of, data, line, in_array=True), (), options, facts)
        else:
            pieces, size, closed = _scan(
                text.pending, line, in_array, text.ended, quotes=not options.leaves_out_columns
            )
            text.take(size)
            yield from _one_by_one(pieces, options, facts)
        if not closed:
            text.read_more(_ONE_VALUE)
    _skip_space(text)
    if text.pending:
        raise BadData(BadRow("there is more text after the end of the array" + _ONE_VALUE, text.line))


def _whole_items(text: Text) -> tuple[Rows, bytes] | None:
    data = text.pending
    if text.ended:
        rows = _decoded_rows(b"[" + data, in_array=True)
        return None if rows is None else (rows, text.take(len(data)))
    end = _items_end(data)
    rows = _decoded_rows(b"[%b]" % data[:end], in_array=True)
    return (rows, text.take(data.index(b",", end) + 1)) if rows else None


def _items_end(data: bytes) -> int:
    """Where braces last balance before a comma, or 0. Only the end of an item leaves text that decodes."""
    end, depth = len(data), len(data.replace(b"}", b"")) - len(data.replace(b"{", b""))
    for _ in range(10_000):
        if not (brace := data.rfind(b"}", 0, end - 1) + 1):
            break
        depth -= data.count(b"{", brace, end) - data.count(b"}", brace, end)
        end = brace
        if depth == 0 and _COMMA.match(data, end):
            return end
    return 0


def _scan(
    data: bytes, line: int, in_array: bool, ended: bool, part: bool = False, quotes: bool = False
) -> tuple[list[Piece], int, bool]:
    """The whole values in `data`, their size, and whether they are the last. A `part` may stop short."""
    source = data.decode(errors="ignore")  # only a last character can be incomplete
    pieces: list[Piece] = []
    taken = counted = 0
    while True:
        start = _after_space(source, taken)
        line += count_lines(source[counted:start].encode())
        counted = start
        if in_array and source.startswith("]", start):
            return pieces, len(source[: start + 1].encode()), True
        if start == len(source) and ended and (part or not in_array):
            return pieces, len(data), True
        try:
            end = _SCANNER.raw_decode(source, start)[1]
            after = _after_space(source, end)
            if (in_array and source[after : after + 1] not in (",", "]")) or (
                after == len(source) and not ended
            ):
                raise json.JSONDecodeError("Expecting ',' or ']'", source, after)
        except RecursionError:
            raise BadData(BadRow(TOO_DEEP, line)) from None
        except json.JSONDecodeError as error:
            cut = error.msg.startswith("Unterminated") or error.pos > len(source) - 12
            if cut and not ended and len(source) - start <= MAX_RECORD_BYTES * 2:
                return pieces, len(source[:taken].encode()), False
            at = line + count_lines(source[start : error.pos].encode())
            cause = "is cut short or is not valid JSON" if cut else "is not valid JSON"
            where = _at(source[error.pos : error.pos + 20].encode()) if quotes else ""
            raise BadData(BadRow(f"the file {cause}: {error.msg.removesuffix(' at')}{where}", at)) from None
        pieces.append((line, source[start:end].encode()))
        taken = after + source.startswith(",", after)


def _after_space(source: str, position: int) -> int:
    match = _SPACE.match(source, position)
    return match.end() if match else position


def _one_by_one(pieces: Sequence[Piece], options: ReadOptions, facts: dict[str, str]) -> Iterator[Records]:
    for some in batched(pieces, _LINES_AT_ONCE):
        rows, lines, bad = [], [], []
        for line, raw in some:
            try:
                rows.append(_OBJECT.decode(raw))
                lines.append(line)
            except RecursionError:
                raise BadData(BadRow(TOO_DEEP, line)) from None
            except msgspec.DecodeError as error:
                reason = _reason(str(error), b"" if options.leaves_out_columns else raw)
                bad.append(BadRow(reason, line, raw=raw.decode()))
        yield from _records(rows, lines.copy, tuple(bad), options, facts)


def _reason(error: str, raw: bytes) -> str:
    if error.startswith("Expected `object`"):
        return _NOT_AN_OBJECT
    cause, _, place = error.removeprefix("JSON is malformed: ").partition(" (byte ")
    rest = raw[int(place.rstrip(")")) :] if place else b""
    if word := _NOT_FINITE.match(rest):
        return (
            f"the record holds {word[0].decode()}, which is not valid JSON; write null, or put it in quotes"
        )
    return f"the record is not valid JSON ({cause}{_at(rest)})"


def _at(rest: bytes) -> str:
    return f" at {rest[:20].decode(errors='ignore')!r}" if rest else ""


def _records(
    rows: Rows,
    all_lines: Callable[[], list[int]],
    bad: tuple[BadRow, ...],
    options: ReadOptions,
    facts: dict[str, str],
) -> Iterator[Records]:
    keys = keys_of(rows)
    size = _CELLS_AT_ONCE // max(len(keys), 1) + 1
    for start in range(0, max(len(rows), 1), size):

        def lines(wanted: Sequence[int], start: int = start) -> list[int]:
            return lines_from(all_lines()[start:])(wanted)

        batch = to_batch(rows[start : start + size], keys, options, lines)
        yield Records(
            batch, lines, () if start else bad, facts, sparse=True, lacks=lacking_skipped(keys, options)
        )
