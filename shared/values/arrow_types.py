"""How a value of each column type travels in Arrow, from a reader to a database and back."""

import pyarrow as pa

from shared.common.columns import ColumnType, Kind

_SIMPLE = {
    Kind.BOOLEAN: pa.bool_(),
    Kind.BINARY: pa.binary(),
    Kind.DATE: pa.date32(),
    Kind.TIME: pa.time64("us"),
    Kind.TIMESTAMP: pa.timestamp("us"),
    Kind.TIMESTAMPTZ: pa.timestamp("us", "UTC"),
}


def travels_as_text(type: ColumnType) -> bool:
    """Tell whether a date or time type is passed as ISO text.

    Arrow cannot hold the year 9999 with a seventh digit, nor an offset for each row, so ISO text does.
    """
    temporal = type.kind in (Kind.TIME, Kind.TIMESTAMP, Kind.TIMESTAMPTZ)
    return temporal and (type.keeps_offset or (type.scale or 0) > 6)


def arrow_type(type: ColumnType) -> pa.DataType:
    """Give the Arrow type that carries a column's values.

    An unbounded decimal has no one Arrow type: it is text here, and each batch picks its own scale.
    """
    if travels_as_text(type):
        return pa.string()
    if type.kind is Kind.INTEGER:
        # Unsigned values get the next size up, which every driver takes.
        if type.unsigned and type.bits == 64:
            return pa.uint64()
        bits = type.bits * 2 if type.unsigned else type.bits
        return pa.int16() if bits <= 16 else pa.int32() if bits <= 32 else pa.int64()
    if type.kind is Kind.FLOAT:
        return pa.float32() if type.bits == 32 else pa.float64()
    if type.kind is Kind.DECIMAL and type.precision is not None and type.precision <= 76:
        return (pa.decimal128 if type.precision <= 38 else pa.decimal256)(type.precision, type.scale or 0)
    return _SIMPLE.get(type.kind, pa.string())
