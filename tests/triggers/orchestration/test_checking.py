"""`lakeload check` on sequences and waits."""

from shared.operations.check import check


def levels(tables):
    skipped = ("configuration", "connection", "state", "queues")
    return [(it.subject, it.level) for it in check(tables.workspace) if not it.subject.startswith(skipped)]


def table_set(tables, *names):
    source = {"connection": "warehouse", "cursor": "id"}
    step = {
        "tables": list(names),
        "source": source,
        "sink": {"connection": "warehouse", "table": "c_{table}"},
    }
    tables.write_config(sequences={"nightly": {"pipelines": [step]}})


def test_each_table_of_a_set_is_tried(tables_everywhere):
    tables = tables_everywhere
    tables.fill(dim_a=1)
    tables.sql("CREATE TABLE dim_b (other int)")
    table_set(tables, "dim_*")
    before = tables.database.table_names()
    assert levels(tables) == [
        ("tables of nightly", "ok"),
        ("source of nightly:dim_a", "ok"),
        ("sink of nightly:dim_a", "ok"),
        ("source of nightly:dim_b", "failed"),
        ("sink of nightly:dim_b", "ok"),
    ]
    assert tables.database.table_names() == before


def test_a_pattern_that_matches_nothing_fails(tables):
    tables.fill(a=1)
    table_set(tables, "dim_*")
    assert levels(tables) == [("tables of nightly", "failed")]


def test_each_part_of_a_condition_is_tested_and_none_need_hold(tables, endpoint):
    tables.fill(a=1)
    tables.settings["JOB"] = endpoint.url
    endpoint.answers = [(200, {"code": 5}), (503, ""), (401, "")]
    http = {"http": {"url": "${JOB}", "field": "code", "equals": 6}}
    parts = [
        ({"new_rows": True}, "ok"),
        ({"query": "SELECT 0"}, "ok"),
        ({"query": "SELECT * FROM missing"}, "failed"),
        ({"marker": "go", "connection": "lake"}, "ok"),
        *((http, level) for level in ("ok", "warning", "failed")),
        ({"http": http["http"] | {"url": "${UNSET}"}}, "misconfigured"),
    ]
    tables.write_config(pipelines={"a": tables.copy("a", until={"any": [part for part, _ in parts]})})
    assert levels(tables)[2:] == [("until of a", level) for _, level in parts]
    assert [each.name for each in tables.database.table_names()] == ["a"]


def test_what_an_earlier_step_may_create_is_only_doubted(tables):
    tables.fill(a=1)
    asked = {"pipeline": "a", "finished_when": {"connection": "warehouse", "query": "SELECT 1 FROM copy_a"}}
    pipelines = {"a": tables.copy("a"), "b": tables.copy("copy_a")}
    tables.write_config(pipelines=pipelines, sequences={"nightly": {"pipelines": [asked, "b"]}})
    doubts = [("source of b", "warning"), ("finished_when of a in nightly", "warning")]
    assert [each for each in levels(tables) if each[1] != "ok"] == doubts
    tables.start()
    assert {level for _, level in levels(tables)} == {"ok"}
