"""What a reader yields: rows as the file holds them, before any typing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
import pyarrow as pa
lazy import pyarrow.compute as pc

from shared.common.errors import BadRow

# A text field's metadata says what its text is. Text as people spell it, such as a CSV's, has none.
TEXT_KEY = b"lakeload.text"
LITERAL = {TEXT_KEY: b"literal"}  # the format declares it text
STRING = {TEXT_KEY: b"string"}  # JSON strings: perhaps dates, never numbers
PLAIN = {TEXT_KEY: b"plain"}  # numbers, dates and booleans in machine spelling
JSON = {TEXT_KEY: b"json"}  # nested values
DELIMITER_KEY = b"lakeload.delimiter"  # in the schema's metadata


def mixed(values: pa.Array, is_plain: pa.Array, meaning: dict[bytes, bytes] | None) -> pa.Array:
    """Build a union column of numbers and texts, so that 1.500 is read as its own row means it."""
    null = pa.scalar(None, pa.string())
    plain, text = pc.if_else(is_plain, values, null), pc.if_else(is_plain, null, values)
    origins = [(each or {}).get(TEXT_KEY, b"").decode() for each in (PLAIN, meaning)]
    return pa.UnionArray.from_sparse(text.is_valid().cast(pa.int8()), [plain, text], origins)


@dataclass(frozen=True)
class Records:
    """Holds one batch of a file's untyped rows, with their lines and the malformed rows among them."""

    batch: pa.RecordBatch  # under the sink's column names, after `columns` has selected and renamed
    lines: Callable[[Sequence[int]], list[int]]  # of these rows of the batch; slow, so only for messages
    malformed: tuple[BadRow, ...] = ()  # records in this stretch that could not be split into the columns
    dialect: Mapping[str, str] = field(default_factory=dict)  # how the file was read, for people
    sparse: bool = False  # rows name their own columns, so the batch may lack some that the file has
    lacks: tuple[str, ...] = ()  # the columns that `columns` skips, and that this stretch does not have


def lines_from(numbers: Sequence[int]) -> Callable[[Sequence[int]], list[int]]:
    """Make the function for `Records.lines` from each row's line number."""
    return lambda rows: [numbers[row] for row in rows]


_NULL, _NULL_WORD = pa.scalar(None, pa.string()), pa.scalar("null", pa.string())

json_lines = msgspec.json.Encoder().encode_lines


def column_of(lines: bytes) -> pa.Array:
    """Split the output of `json_lines` into a text column, with JSON's null as null."""
    texts = pc.split_pattern(pa.array([lines], pa.string()), "\n").values[:-1]
    return pc.if_else(pc.equal(texts, _NULL_WORD), _NULL, texts) if b"n" in lines else texts
