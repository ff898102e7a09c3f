"""Python values as a column of text, with no Python call for each."""

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

_NULL, _NULL_WORD = pa.scalar(None, pa.string()), pa.scalar("null", pa.string())

json_lines = msgspec.json.Encoder().encode_lines


def column_of(lines: bytes) -> pa.Array:
    """A value for each of `json_lines`, none of which holds a line end."""
    texts = pc.split_pattern(pa.array([lines], pa.string()), "\n").values[:-1]
    return pc.if_else(pc.equal(texts, _NULL_WORD), _NULL, texts) if b"n" in lines else texts
