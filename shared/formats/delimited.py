"""CSV and its kin. Every column is text, and only an empty field is null."""

import codecs
from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from itertools import islice, pairwise
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.csv as csv
lazy import pyarrow.compute as pc

from shared.common.errors import BadRow
from shared.config.reading import ReadOptions
from shared.formats.dialect import DELIMITERS, NEVER_ENDS, Dialect, is_blank, read_dialect
from shared.formats.grammar import Grammar
from shared.formats.limits import BATCH_BYTES, MB
from shared.formats.naming import Chosen, choose_columns, lacking_skipped
from shared.formats.records import DELIMITER_KEY, Records, lines_from
from shared.formats.text import Text, count_lines

_SORTED_AT_ONCE = 50_000  # records; each costs Python objects
_DIVIDER = "\ufffe"  # Unicode keeps it out of texts


def read_delimited(
    stream: BinaryIO, options: ReadOptions, tabs: bool, table: Sequence[str]
) -> Iterator[Records]:
    """Read CSV or other delimited text as batches of text columns, a block at a time."""
    text = Text(stream, options.encoding, _block_bytes(1))
    dialect = read_dialect(text, options, tabs, table)
    if dialect is None:
        return
    text.block_bytes = _block_bytes(dialect.width)
    parser = Parser(dialect, options)
    grammar, nothing_yet = dialect.grammar, True
    while True:
        line = text.line
        end, sound = grammar.whole_records(text.pending, text.whole_lines(), text.ended)
        if end or (text.ended and nothing_yet):
            nothing_yet = False
            yield from parser.records(text.take(end), line, sound)
        if text.ended:
            return
        text.read_more(NEVER_ENDS)


def _block_bytes(width: int) -> int:
    """Small blocks save memory, but each costs a few calls for every column."""
    return min(BATCH_BYTES, MB + width * 32 * 1024)


class Parser:
    """Parses the records of one dialect into batches, and sets the malformed ones apart."""

    def __init__(self, dialect: Dialect, options: ReadOptions) -> None:
        self._dialect = dialect
        self._chosen = choose_columns(dialect.headers, options)
        self._lacks = lacking_skipped(dialect.headers, options)
        self._has_nameless = any(column.nameless for column in self._chosen)
        delimiter = dialect.grammar.delimiter
        self._delimiter = delimiter if dialect.delimited else ""
        self._facts = {
            "delimiter": DELIMITERS.get(delimiter, delimiter) if dialect.delimited else "none",
            "encoding": options.encoding,
            "header": f"line {dialect.header_line}" if dialect.header_line else "none",
        }

    def records(self, data: bytes, line: int, sound: bool) -> Iterator[Records]:
        """Parse whole records that start on `line`. `sound` says that all their quotes close properly."""
        batch = self._parse(data) if sound else None
        if batch is None:
            yield from self._sorted_records(data, line)
        else:
            yield self._faultless(self._named(batch), data, line)

    def together(self, stretches: Sequence[tuple[bytes, int]]) -> list[Records] | None:
        """Parse several well-quoted blocks, each with its line, in one call; None if any has a fault.

        The batches are slices of one.
        """
        divider = f"\n{_DIVIDER}{self._dialect.grammar.delimiter * (self._dialect.width - 1)}\n".encode()
        batch = self._parse(b"".join(data + divider for data, _ in stretches))
        if batch is None:
            return None
        ends = pc.indices_nonzero(pc.equal(batch.column(0), _DIVIDER)).to_pylist()
        if len(ends) != len(stretches):
            return None
        whole = batch if self._has_nameless else self._named(batch)
        parts = (whole.slice(before + 1, end - before - 1) for before, end in pairwise([-1, *ends]))
        return [
            self._faultless(self._named(part) if self._has_nameless else part, *stretch)
            for part, stretch in zip(parts, stretches, strict=True)
        ]

    def _faultless(self, batch: pa.RecordBatch, data: bytes, line: int) -> Records:
        def lines(rows: Sequence[int]) -> list[int]:
            return lines_from(
                [number for number, _, fault in self._checked_records(data, line) if not fault]
            )(rows)

        return Records(batch, lines, (), self._facts, lacks=self._lacks)

    def _sorted_records(self, data: bytes, line: int) -> Iterator[Records]:
        """The slow way, for a stretch that holds a fault: Arrow gets only the good records."""
        checked = self._checked_records(data, line)
        while True:
            some = list(islice(checked, _SORTED_AT_ONCE))
            bad = tuple(
                BadRow(fault, at, raw=raw.decode().rstrip("\r\n")) for at, raw, fault in some if fault
            )
            batch = self._arrow(b"".join(raw for _, raw, fault in some if not fault))
            lines = lines_from([number for number, _, fault in some if not fault])
            yield Records(self._named(batch), lines, bad, self._facts, lacks=self._lacks)
            if len(some) < _SORTED_AT_ONCE:
                return

    def _checked_records(self, data: bytes, line: int) -> Iterator[tuple[int, bytes, str | None]]:
        """Each record that is not empty, with its line and its fault."""
        grammar, width, named = self._dialect.grammar, self._dialect.width, len(self._dialect.headers)
        for start, end, fault in grammar.spans(data, len(data), final=True):
            record = data[start:end]
            if fault:
                yield line, record, fault
            elif len(cells := grammar.fields(record)) != width:
                if not is_blank(cells):
                    fault = f"the row has {len(cells)} field{'s' * (len(cells) > 1)}, not {width}"
                    yield line, record, fault + self._dialect.advice
            elif any(cells[named:]):
                yield line, record, f"the row has a value after its last column, which is number {named}"
            elif any(cells):
                yield line, record, None
            line += count_lines(record)

    def _parse(self, data: bytes) -> pa.RecordBatch | None:
        try:
            batch = self._arrow(data)
        except pa.ArrowInvalid:
            return None
        spare = range(len(self._dialect.headers), self._dialect.width)
        if any(batch.column(position).null_count < batch.num_rows for position in spare):
            return None
        if all(batch.column(position).null_count for position in range(batch.num_columns)):
            batch = batch.filter(reduce(pc.or_, (column.is_valid() for column in batch.columns)))
        return batch

    def _arrow(self, data: bytes) -> pa.RecordBatch:
        # Arrow refuses an empty file, and would drop a mark that starts a value.
        if not data or data.startswith(codecs.BOM_UTF8):
            data = b"\n" + data
        table = csv.read_csv(pa.py_buffer(data), *_arrow_options(self._dialect.grammar, self._dialect.width))
        batches = table.combine_chunks().to_batches()
        batch = batches[0] if batches else pa.RecordBatch.from_pylist([], table.schema)
        return _unspaced(batch) if self._dialect.spaced else batch

    def _named(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        chosen = self._chosen
        if self._has_nameless:
            size = batch.num_rows
            chosen = tuple(one for one in chosen if not one.nameless or batch[one.position].null_count < size)
        columns = [batch.column(column.position) for column in chosen]
        return pa.RecordBatch.from_arrays(columns, schema=_schema(chosen, self._delimiter))


def _unspaced(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Without the one space after each delimiter."""
    columns = batch.columns[:1]
    for column in batch.columns[1:]:
        bare = pc.if_else(pc.starts_with(column, " "), pc.utf8_slice_codeunits(column, 1), column)
        columns.append(pc.if_else(pc.equal(bare, ""), pa.scalar(None, pa.string()), bare))
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)


@lru_cache(maxsize=64)
def _schema(chosen: tuple[Chosen, ...], delimiter: str) -> pa.Schema:
    return pa.schema([(column.name, pa.string()) for column in chosen], {DELIMITER_KEY: delimiter})


@lru_cache(maxsize=64)
def _arrow_options(grammar: Grammar, width: int) -> tuple[Any, Any, Any]:
    names = [str(position) for position in range(width)]
    return (
        csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 30),
        csv.ParseOptions(
            delimiter=grammar.delimiter,
            quote_char=grammar.quote or False,
            escape_char=grammar.escape or False,
            newlines_in_values=True,
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,  # decoding has checked it
        ),
    )
