"""One column of values, through a profile and a conversion."""

import pyarrow as pa

from shared.common.columns import Column, parse_type
from shared.config.reading import ReadOptions
from shared.formats.records import Records
from shared.values.convert import Target, convert, convert_plain
from shared.values.profiles import profile


def records(values, delimiter=",", origin=None):
    array = values if isinstance(values, pa.Array) else pa.array(values, pa.string())
    field = pa.field("v", array.type, metadata=origin and {"lakeload.text": origin})
    schema = pa.schema([field], metadata={"lakeload.delimiter": delimiter})
    return Records(pa.record_batch([array], schema=schema), lambda rows: [row + 2 for row in rows])


def targets(type, inferred=False, nullable=True):
    return [Target(Column("v", parse_type(type) if isinstance(type, str) else type, nullable), "v", inferred)]


def outcome(converted):
    """For each row its value, or the BadRow that left it out."""
    rows = converted.batch["v"].to_pylist()
    for bad in converted.bad:
        rows.insert(bad.line - 2, bad)
    return rows


def profiled(values, delimiter=",", origin=None, **options):
    return profile([records(values, delimiter, origin)], ReadOptions(**options))


def load(values, type=None, *, inferred=False, delimiter=",", origin=None, **options):
    """Into a column of this type, or a new one. Checks on the way that the fast path agrees."""
    rows, options = records(values, delimiter, origin), ReadOptions(**options)
    found = profile([rows], options)
    into = targets(type or found.types["v"], inferred or type is None)
    converted = convert(rows, into, found, options)
    converted.batch.validate(full=True)
    if (plain := convert_plain(rows.batch, into, options)) is not None:
        assert repr(plain.to_pylist()) == repr(converted.batch.to_pylist())
        assert plain.schema == converted.batch.schema
    return outcome(converted)


def refusal(value, type=None, **settings):
    (bad,) = load(value if isinstance(value, pa.Array) else [value], type, **settings)
    return bad.reason
