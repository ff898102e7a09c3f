"""The transform stage, by itself."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import Column, parse_type
from shared.formats.records import Records, lines_from
from shared.transform.stage import RowCounts, Transform, add_columns, database_records
from shared.values.convert import Target

BIGINT, TEXT = parse_type("bigint"), parse_type("text")


def targets(**types):
    return [Target(Column(name, type), name, False) for name, type in types.items()]


def text_records(*ids):
    return Records(pa.record_batch({"id": list(ids)}), lines_from(range(2, len(ids) + 2)))


def constant(name, value):
    return [(pa.field(name, pa.scalar(value).type), pa.scalar(value))]


def test_a_bad_row_is_read_but_not_written():
    typed = Transform().convert(text_records("1", "x", "3"), targets(id=BIGINT))
    assert typed.batch.to_pylist() == [{"id": 1}, {"id": 3}]
    assert [(bad.line, bad.column, bad.raw) for bad in typed.bad] == [(3, "id", "x")]
    assert (typed.counts, typed.record_index(1)) == (RowCounts(read=3, written=2), 2)


def test_an_extra_column_is_typed_for_its_target():
    transform = Transform(constants=constant("shop", "7"))
    typed = transform.convert(transform.extend(text_records("1")), targets(shop=BIGINT, id=BIGINT))
    assert typed.batch.to_pylist() == [{"shop": 7, "id": 1}]


def test_steps_run_in_order_however_the_rows_are_typed():
    def above_least(rows):
        kept = pc.indices_nonzero(pc.greater(rows.batch["id"], rows.batch["least"]))
        return replace(rows, batch=rows.batch.take(kept), kept=kept)

    transform = Transform(steps=[add_columns(constant("least", 1)), above_least])
    for typed in (
        transform.convert(text_records("1", "2"), targets(id=BIGINT)),
        transform.convert_plain(text_records("1", "2"), targets(id=BIGINT)),
        transform.keep_types(pa.record_batch({"id": [1, 2]})),
    ):
        assert (typed.batch.to_pylist(), typed.counts) == ([{"id": 2, "least": 1}], RowCounts(2, 1))


def test_plain_typing_gives_up_on_a_value_that_does_not_fit():
    assert Transform().convert_plain(text_records("1", "x"), targets(id=BIGINT)) is None


def test_a_column_of_the_same_type_stays_in_line_with_converted_ones():
    types = {"n": TEXT, "id": BIGINT}
    records = database_records(pa.record_batch({"n": ["x", "5"], "id": [1, 2]}), types)
    typed = Transform(enforced=types).convert(records, targets(n=BIGINT, id=BIGINT))
    assert (typed.batch.schema.names, typed.batch.to_pylist()) == (["n", "id"], [{"n": 5, "id": 2}])
