"""Where the records and fields of delimited text begin and end.

Arrow does the parsing, but it knows no lines, and it forgives an unclosed quote, which swallows rows.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from shared.formats.text import LINE_END

_UNCLOSED = "a quote is never closed; if quotes are ordinary text in this file, set `quote: none`"
_STRAY = (
    "a quote is not closed where its field ends; if quotes are written as \\\", set `escape: '\\'`, "
    "and if they are ordinary text, `quote: none`"
)


class Span(NamedTuple):
    """Locates one record in a block of bytes, with any fault in its quoting."""

    start: int
    end: int  # past the line end
    fault: str | None = None


class _Patterns(NamedTuple):
    opened: str  # a quoted field without its closing quote
    field: str
    delimiter: str


@dataclass(frozen=True)
class Grammar:
    """Splits text into records and fields by one delimiter, quote and escape character."""

    delimiter: str
    quote: str
    escape: str

    def spans(self, data: bytes, end: int, final: bool) -> Iterator[Span]:
        """Yield the records before `end`, a line's end. Unless `final`, stop at one that may go on."""
        position, record = 0, self._record.match
        while position < end:
            if match := record(data, position, end):
                if not (final or match[1]):
                    return
                span = Span(position, match.end())
            else:
                field = _end_of(self._whole_fields, data, position, end)
                unclosed = _end_of(self._opened, data, field, end) >= end
                if unclosed and not final:
                    return
                line_end = next(LINE_END.finditer(data, field, end)).end()
                span = Span(position, line_end, _UNCLOSED if unclosed else _STRAY)
            yield span
            position = span.end

    def whole_records(self, data: bytes, end: int, final: bool) -> tuple[int, bool]:
        """Find the end of the last whole record before `end`, and whether all quotes so far close well."""
        if self.escape and self.escape.encode() in data:
            if _end_of(self._records, data, 0, end) == end:
                return end, True
        elif not self.quote:
            return end, True
        else:
            closed = _end_of(self._sound_quotes, data, 0, end)
            if (opens := data.find(self.quote.encode(), closed, end)) < 0:
                return end, True
            # As a rule, `end` has merely cut a quoted field of several lines.
            line_end = data.rfind(b"\n", closed, opens)
            if not final and line_end >= 0 and _end_of(self._opened, data, opens, end) == end:
                return line_end + 1, True
        if final:
            return end, False
        whole, sound = 0, True
        for span in self.spans(data, end, final=False):
            whole, sound = span.end, sound and not span.fault
        return whole, sound

    def fields(self, record: bytes) -> list[str]:
        """Split one record into its fields, without their quotes and escapes."""
        line = record.decode().rstrip("\r\n")
        if not ((self.quote and self.quote in line) or (self.escape and self.escape in line)):
            return line.split(self.delimiter)
        return [self._unquoted(field) for field in self._field.findall(line + self.delimiter)]

    def _unquoted(self, field: str) -> str:
        if self.quote and field.startswith(self.quote):
            field = field[1:-1].replace(self.quote * 2, self.quote)
        return re.sub(f"(?s){re.escape(self.escape)}(.)", r"\1", field) if self.escape else field

    @cached_property
    def _patterns(self) -> _Patterns:
        d, q, e = map(re.escape, (self.delimiter, self.quote, self.escape))
        if e:
            opened = rf"{q}(?:[^{q}{e}]++|{q}{q}|{e}[\s\S]?)*+"
            bare = rf"(?:[^{d}{e}\r\n]++|{e}[\s\S])*+"
        else:
            opened = rf"{q}[^{q}]*+(?:{q}{q}[^{q}]*+)*+"
            bare = rf"[^{d}\r\n]*+"
        return _Patterns(opened, f"(?:{opened}{q}|(?!{q}){bare})", d) if q else _Patterns("", bare, d)

    @cached_property
    def _field(self) -> re.Pattern[str]:
        return re.compile(f"({self._patterns.field}){self._patterns.delimiter}")

    @cached_property
    def _opened(self) -> re.Pattern[bytes]:
        return re.compile(f"(?:{self._patterns.opened})?".encode())

    @cached_property
    def _whole_fields(self) -> re.Pattern[bytes]:
        return re.compile(f"(?:{self._patterns.field}{self._patterns.delimiter})*+".encode())

    @cached_property
    def _record(self) -> re.Pattern[bytes]:
        _, field, delimiter = self._patterns
        return re.compile(rf"{field}(?:{delimiter}{field})*+(\r\n?|\n|\Z)".encode())

    @cached_property
    def _records(self) -> re.Pattern[bytes]:
        return re.compile(rf"(?:{self._patterns.field}[{self._patterns.delimiter}\r\n])*+".encode())

    @cached_property
    def _sound_quotes(self) -> re.Pattern[bytes]:
        """Leaps from quote to quote. One in the middle of a bare field, as in 5" disk, is ordinary text."""
        q, inside = re.escape(self.quote), rf"[^{re.escape(self.delimiter)}\r\n]"
        quoted = f"(?<!{inside}){q}[^{q}]*+(?:{q}{q}[^{q}]*+)*+{q}(?!{inside})"
        return re.compile(f"(?:[^{q}]*+(?:{quoted}|(?<={inside}){q}))*+".encode())


def _end_of(pattern: re.Pattern[bytes], data: bytes, start: int, end: int) -> int:
    match = pattern.match(data, start, end)
    return match.end() if match else start


@cache
def grammar_of(delimiter: str, quote: str, escape: str) -> Grammar:
    """Give the shared Grammar for these characters, so that its patterns are compiled once."""
    return Grammar(delimiter, quote, "" if escape == quote else escape)
