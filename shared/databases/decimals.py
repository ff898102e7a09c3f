"""Decimals in columns that store them as text."""

from decimal import Decimal
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from shared.common.columns import ColumnType


def decimal_text(value: Any, scale: int | None) -> str | None:
    """Spell each number in one way, so that equal keys are equal text."""
    if value is None:
        return None
    number = Decimal(str(value))
    if scale is not None:
        return f"{number:z.{scale}f}"
    text = f"{number:zf}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def decimal_texts(array: pa.Array, type: ColumnType) -> pa.Array:
    """Spell a column of numbers as `decimal_text` does."""
    text = array.cast(pa.string())
    if not pa.types.is_decimal(array.type) or pc.any(pc.match_substring(text, "E")).as_py():
        # Arrow writes tiny numbers with an exponent, and text may be spelt in any way.
        return pa.array([decimal_text(value, type.scale) for value in text.to_pylist()], pa.string())
    if type.scale is None and array.type.scale > 0:
        return pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), ".")
    return text
