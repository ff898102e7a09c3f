"""Many small delimited files in one parse, since Arrow's set-up costs more than a hundred rows do."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from shared.common.errors import BadData
from shared.config.reading import ReadOptions
from shared.formats.delimited import Parser
from shared.formats.dialect import Dialect, read_dialect
from shared.formats.reader import data_rows, format_of, is_delimited
from shared.formats.records import Records
from shared.formats.text import Text

_SMALL = 2**17  # bytes


class _Body(NamedTuple):
    dialect: Dialect
    data: bytes
    line: int


def read_small_files(
    files: Sequence[tuple[str, bytes | None]], options: ReadOptions, *, names: Sequence[str] = ()
) -> Iterator[list[Records] | None]:
    """Parse small delimited files together, yielding each one's records, or None for `read_records`."""
    bodies = (_body(name, content, options, names) for name, content in files)
    for dialect, group in groupby(bodies, lambda body: body.dialect if body else None):
        alike, parsed = list(group), None
        if dialect and len(alike) > 1:
            with suppress(BadData):
                parsed = Parser(dialect, options).together([(body.data, body.line) for body in alike if body])
        if parsed is None:
            yield from [None] * len(alike)
        else:
            yield from (list(data_rows([records], options)) for records in parsed)


def _body(name: str, content: bytes | None, options: ReadOptions, names: Sequence[str]) -> _Body | None:
    if content is None or len(content) > _SMALL or not is_delimited(name, options):
        return None
    with suppress(BadData):
        text = Text(io.BytesIO(content), options.encoding, _SMALL)
        dialect = read_dialect(text, options, format_of(name, options) == "tsv", names)
        if dialect and dialect.grammar.whole_records(text.pending, len(text.pending), final=True)[1]:
            return _Body(dialect, text.pending, text.line)
    return None
