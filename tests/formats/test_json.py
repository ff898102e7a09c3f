"""JSON Lines and arrays."""

import io
import json
import random
from decimal import Decimal

import pytest

from shared.common.errors import BadData
from shared.config.reading import ReadOptions
from shared.formats import json_records

OBJECTS = ['{"id": 1, "amount": 12345678901234567.89, "tags": {"a": [1.10]}}', '{"ID": 2, "zip": "8123"}']


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "\n".join(OBJECTS)),
        ("a.ndjson", "\ufeff" + "\r\n\r\n".join(OBJECTS) + "\r\n"),
        ("a.json", "\n".join(OBJECTS)),
        ("a.json", "[\n" + ",\n".join(OBJECTS) + "\n]\n"),
    ],
)
def test_numbers_stay_exact_and_nested_values_become_json(table, name, content):
    assert table(name, content) == [
        ["id", "amount", "tags", "zip"],
        ["1", "12345678901234567.89", '{"a":[1.10]}', None],
        ["2", None, None, "8123"],
    ]


def test_an_array_reads_alike_wherever_its_blocks_end(table, monkeypatch):
    content = json.dumps([{"id": id, "note": '},{"é' * (id % 3 + 1)} for id in range(10)], indent=1)
    for size in range(20, 120, 7):
        monkeypatch.setattr(json_records, "_BLOCK_BYTES", size)
        assert table("a.json", content)[1:] == [[str(id), '},{"é' * (id % 3 + 1)] for id in range(10)]


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_number_beside_strings_keeps_its_point(project, options):
    project.sql("CREATE TABLE orders (id int, amount decimal(10,3))")
    project.configure(source={"files": "*.jsonl", **options})
    amounts = ["1.500", '"2,5"', '"1.500"', "null"]
    project.write("a.jsonl", "".join(f'{{"id":{id},"amount":{each}}}\n' for id, each in enumerate(amounts)))
    project.load()
    assert project.rows() == [(0, Decimal("1.5")), (1, Decimal("2.5")), (2, 1500), (3, None)]


def test_a_new_column_of_numbers_and_strings_is_text_as_written(embedded):
    embedded.configure(source={"files": "*.jsonl"})
    for name in ("a.jsonl", "b.jsonl"):
        embedded.write(name, f'{{"code": 1.500}}\n{{"code": "{name}"}}\n')
        embedded.load()
    assert embedded.rows() == [("1.500",), ("1.500",), ("a.jsonl",), ("b.jsonl",)]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.jsonl", '{"id": 1}\n\n{"id": }\n', "line 3: the record is not valid JSON"),
        ("a.jsonl", '{"id": 1}\n[2]\n', "line 2: the record is not a JSON object"),
        ("a.json", '[{"id": 1},\n{"id": 2', "line 2: the file is cut short"),
        (
            "a.json",
            '// April\n[{"id": 1}]',
            "line 1: the file is not valid JSON: Expecting value at '// April",
        ),
    ],
)
def test_a_fault_names_its_line(refusal, name, content, reason):
    assert refusal(name, content).startswith(reason)


@pytest.mark.parametrize(
    ("value", "cause"),
    [("NaN", "holds NaN"), ("-Infinity", "holds Infinity"), ("'é'", "invalid character at \"'é'}\"")],
)
def test_what_python_prints_is_named_where_it_is_no_json(refusal, value, cause):
    assert cause in refusal("a.jsonl", f'{{"a": 1}}\n{{"a": {value}}}\n')


def test_keys_may_change_their_order_and_their_names(table):
    assert table("a.jsonl", '{"a": 1, "b": 2}\n{"b": 3, "a": 4}\n')[1:] == [["1", "2"], ["4", "3"]]
    assert table("a.jsonl", '{"a": 1, "b": 2}\n{"a": 3, "c": 4}\n')[1:] == [
        ["1", "2", None],
        ["3", None, "4"],
    ]


@pytest.mark.parametrize("value", ["1.50", "7", "true", "[1]", '{"b":1}'])
def test_a_value_after_strings_is_not_taken_for_one(value):
    [(batch, *_)] = outcome(f'{{"a": null}}\n{{"a": "x"}}\n{{"a": {value}}}\n')
    assert batch["a"].to_pylist() == [None, "x", value]
    assert (batch["a"].type == "string") == (value[0] in "[{")


def outcome(content):
    try:
        parts = json_records.read_json(io.BytesIO(content.encode()), ReadOptions(), lines_expected=True)
        return [
            (
                one.batch,
                [field.metadata for field in one.batch.schema],
                one.lines(range(len(one.batch))),
                one.malformed,
            )
            for one in parts
        ]
    except BadData as error:
        return str(error)


def random_objects(chance):
    names = ["id", "ID", "é", "\\u00e9", "", "a b", 'q\\"', "field_1", "__class__", "x", "y", "z"]
    values = [
        "1",
        "-0",
        "1.50",
        "1E+3",
        "9" * 30,
        "true",
        "null",
        '""',
        '"a,\\n"',
        '"}"',
        "[1.0]",
        '{"a": 1}',
    ]
    usual = {key: chance.choice(values) for key in chance.sample(names, chance.randint(1, 4))}
    for _ in range(chance.randint(1, 20)):
        pairs = [
            (key, chance.choice(values) if chance.random() < 0.1 else value) for key, value in usual.items()
        ]
        if chance.random() < 0.1:
            pairs.append((chance.choice(names), chance.choice([*values, "NaN"])))
            pairs = chance.sample(pairs, chance.randint(0, len(pairs)))
        yield "{" + ", ".join(f'"{key}": {value}' for key, value in pairs) + "}"


@pytest.mark.parametrize(("whole", "between"), [("%s", "\n"), ("%s\r\n", "\r\n\r\n"), ("[%s]", ",\n")])
def test_structs_read_as_dicts_do(monkeypatch, whole, between):
    chance = random.Random(1)
    files = [whole % between.join(random_objects(chance)) for _ in range(300)]
    monkeypatch.setattr(json_records, "_BLOCK_BYTES", 300)
    with_dicts = list(map(outcome, files))
    monkeypatch.setattr(json_records, "_SAMPLE_BYTES", 100)
    many = (whole % between.join(['{"a": 1}', '{"b": 2}'] * 20)).encode()
    assert type(json_records._decoded_rows(many, in_array=whole[0] == "[")[0]) is not dict
    assert list(map(outcome, files)) == with_dicts


def test_a_column_spells_each_value_as_the_file_does():
    chance = random.Random(2)
    plain = ["7", "-12", "9" * 30, "1.50", "-0.0", "1E+3", "1e400", "true", "false", "null"]
    strings = ['"null"', '""', '"1.5"', '"a\\nb"', '"[{"', '"\\u00e9\\"\\\\"', '"東京"']
    nested = ["[]", '{"a":[1.10,null]}', '["a\\nb"]']
    for _ in range(300):
        values = chance.choices(chance.sample(plain + strings + nested, 3), k=6)
        [(batch, *_)] = outcome("".join(f'{{"a": {value}}}\n' for value in values))
        assert batch["a"].to_pylist() == [
            json.loads(value) if value in (*strings, "null") else value for value in values
        ]


def test_rows_that_leave_out_most_keys_come_in_small_batches(monkeypatch):
    monkeypatch.setattr(json_records, "_CELLS_AT_ONCE", 1000)
    parts = outcome("".join(f'{{"k{line % 100}": {line}}}\n' for line in range(1, 501)))
    assert max(len(batch) for batch, *_ in parts) <= 11
    assert [line for _, _, lines, _ in parts for line in lines] == list(range(1, 501))
    assert [value for batch, *_ in parts for value in batch["k0"].drop_null().to_pylist()] == [
        str(line) for line in range(100, 501, 100)
    ]


def test_two_objects_on_a_line_keep_their_line_beside_an_empty_one():
    [(_, _, lines, _)] = outcome('{"a": 1}\n\n{"a": 2} {"a": 3}\n')
    assert lines == [1, 3, 3]


@pytest.mark.parametrize("depth", [100, 101])
def test_nesting_has_a_limit(depth):
    found = outcome(f'{{"a": "{"[" * 300}"}}\n{{"a": {"[" * depth}{"]" * depth}}}\n')
    assert (found == "line 2, column 'a': a value is nested deeper than the limit of 100") == (depth > 100)
