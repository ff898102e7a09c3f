from typing import Annotated, Literal

import pytest
from pydantic import Discriminator, Field, Tag, ValidationError

from shared.common.errors import ConfigError
from shared.config.base import Model
from shared.config.document import Document
from shared.config.errors import explain
from shared.config.expected_types import ExpectedTypes
from shared.config.load import load_config
from tests.config.samples import CONNECTIONS, ORDERS


def test_every_fault_is_reported_at_once(faults):
    assert faults(f"""{CONNECTIONS}pipelines:
  orders:
    source: {{connection: inbx, files: a.csv, delimitr: ";"}}
    sink: {{connection: inbox, table: orders, mode: upsrt}}
    max_parallel: 0
    on_arrival: maybe
    timezone: Sydney
  returns:
    sorce: {{connection: inbox, files: b.csv}}
retry_for: 5
""") == [
        "line 6: pipelines.orders.source.connection: no connection is called 'inbx'; did you mean 'inbox'?",
        "line 6: pipelines.orders.source.delimitr: unknown key; did you mean 'delimiter'?",
        "line 7: pipelines.orders.sink.connection: "
        "'inbox' holds files, but table needs a connection with database",
        "line 7: pipelines.orders.sink.mode: must be 'append', 'upsert' or 'replace'; did you mean 'upsert'?",
        "line 8: pipelines.orders.max_parallel: must be greater than 0",
        "line 9: pipelines.orders.on_arrival: expected true or false",
        "line 10: pipelines.orders.timezone: 'Sydney' is not an IANA or Windows time zone; "
        "did you mean 'Australia/Sydney'?",
        "line 11: pipelines.returns.sink: is required; add it",
        "line 12: pipelines.returns.sorce: unknown key; did you mean 'source'?",
        "line 13: retry_for: '5' is not a duration; write it as 30s, 5m, 4h or 7d",
    ]


def test_files_cannot_come_from_a_database(faults):
    assert faults(ORDERS.replace("connection: inbox", "connection: warehouse")) == [
        "line 8: pipelines.orders.source.connection: "
        "'warehouse' is a database, but files needs a connection with storage or folder"
    ]


def test_a_bad_schedule_is_found_at_load(faults):
    (fault,) = faults(f"{ORDERS}    schedule: 61 * * * *")
    assert fault.startswith("line 10: pipelines.orders.schedule: '61 * * * *' is not a schedule (bad minute)")


@pytest.mark.parametrize("name", ["my orders", "a/b", "..", "x" * 101])
def test_a_name_must_be_plain(faults, name):
    (fault,) = faults(ORDERS.replace("  orders:", f"  {name}:"))
    assert fault.startswith(f"line 5: pipelines.{name}: a name is made of letters")


def test_names_must_differ_by_more_than_case(faults):
    assert faults(ORDERS.replace("  orders:", "  orders: &orders") + "  Orders: *orders") == [
        "line 10: pipelines.Orders: "
        "has the same name as pipelines.orders, ignoring case; rename one of the two"
    ]


def test_a_windows_path_that_became_control_characters(faults):
    (fault,) = faults(ORDERS.replace("./inbox", r'"C:\temp\new"'))
    assert fault.startswith("line 2: connections.inbox.folder: holds a tab or a line break")


def test_a_missing_file(tmp_path):
    with pytest.raises(ConfigError, match=r"none\.yaml does not exist; name another with --config"):
        load_config(tmp_path / "none.yaml")


class Files(Model):
    kind: Literal["files"] = "files"
    files: str
    cursed: bool = False


class Rows(Model):
    kind: Literal["rows"] = "rows"
    cursor: str = ""


@pytest.mark.parametrize(
    "union",
    [
        Annotated[Files | Rows, Field(discriminator="kind")],
        Annotated[
            Annotated[Files, Tag("files")] | Annotated[Rows, Tag("rows")],
            Discriminator(lambda value: value["kind"]),
        ],
    ],
)
def test_a_suggestion_comes_from_the_chosen_member_of_a_union(tmp_path, union):
    class Root(Model):
        source: union

    path = tmp_path / "union.yaml"
    path.write_text("source: {kind: files, files: a, curso: id}")
    document = Document(path, ExpectedTypes.of(Root))
    with pytest.raises(ValidationError) as error:
        Root.model_validate(document.data)
    assert [
        (fault.at, fault.problem) for fault in explain(error.value, document, ExpectedTypes.of(Root))
    ] == [(("source", "curso"), "unknown key; did you mean 'cursed'?")]
