"""A webhook or a log line carries no row's values, whoever worded the error."""

import json
import logging

import pytest

from shared.common.errors import ConfigError, LakeloadError, RowsRefused, TransientError
from shared.common.redaction import describe_error
from shared.common.retries import retry
from shared.common.run_logging import log

VALUE = "078051120"


def told(project, endpoint, caplog, **config):
    """Runs `orders`, and gives the run with all that left lakeload."""
    caplog.set_level(logging.DEBUG, "lakeload")
    project.settings["HOOK"] = endpoint.url
    project.write_config(on_failure={"url": "${HOOK}", "format": "teams"}, **config)
    run = project.start("nightly" if "sequences" in config else "orders")
    assert len(endpoint.accepted) == 1 and "LAKELOAD_RUN_ENDED" in caplog.text
    return run, json.dumps(endpoint.accepted) + caplog.text


@pytest.mark.parametrize("rule", ["UNIQUE", "CHECK (code = 'x')"])
def test_a_row_that_the_database_refuses_is_not_told(tables_everywhere, endpoint, caplog, rule):
    tables = tables_everywhere
    tables.sql(
        "CREATE TABLE a (id int PRIMARY KEY, code varchar(20))",
        f"INSERT INTO a VALUES (1, '{VALUE}'), (2, '{VALUE}')",
        f"CREATE TABLE copy_a (id int, code varchar(20) {rule})",
    )
    sequences = {"nightly": {"pipelines": ["orders"]}}
    run, text = told(tables, endpoint, caplog, pipelines={"orders": tables.copy("a")}, sequences=sequences)
    assert (run.status, VALUE in text, "the database refused a row" in text) == ("failed", False, True)


@pytest.mark.parametrize("kind", ["sql", "query"])
def test_a_value_that_sql_cannot_convert_is_in_the_run_log_only(tables_on_postgres, endpoint, caplog, kind):
    tables, query = tables_on_postgres, "SELECT CAST(code AS date) AS day FROM a"
    tables.sql(f"CREATE TABLE a AS SELECT 'x{VALUE}' AS code")
    source, sink = {"connection": "warehouse", "query": query}, tables.copy("a")["sink"] | {"mode": "append"}
    pipeline = tables.statement(query) if kind == "sql" else {"source": source, "sink": sink}
    run, text = told(tables, endpoint, caplog, pipelines={"orders": pipeline})
    assert (VALUE in run.error, VALUE in text) == (True, False)


@pytest.mark.parametrize(
    "sink", [{"connection": "warehouse", "table": "o"}, {"connection": "lake", "path": "o/"}]
)
def test_a_file_that_is_set_aside_is_told_by_its_path_alone(tables, endpoint, caplog, sink):
    tables.write("in/a.csv", f"id\nx{VALUE}\n")
    source = {"connection": "lake", "files": "in/*.csv", "columns": {"id": "integer"}}
    run, text = told(tables, endpoint, caplog, pipelines={"orders": {"source": source, "sink": sink}})
    assert VALUE in run.details["set_aside"][0]["reason"]
    assert (VALUE in text, "in/a.csv is set aside" in text) == (False, True)


def wrapped(inner, outer):
    try:
        try:
            raise inner
        except Exception as error:
            raise outer(f"until: {error}") from None
    except LakeloadError as error:
        return error


@pytest.mark.parametrize(
    ("error", "summary"),
    [
        (LakeloadError(f"the cursor fell to {VALUE}"), "it failed"),
        (KeyError(VALUE), "KeyError"),
        (ConfigError("sink.key is missing"), "sink.key is missing"),
        (wrapped(RowsRefused(VALUE), ConfigError), "until: the database refused a row"),
        (wrapped(OSError(VALUE), TransientError), "a passing fault (OSError)"),
        (wrapped(OSError(28, "No space"), TransientError), "until: [Errno 28] No space"),
    ],
)
def test_a_summary_keeps_only_words_that_are_known_to_hold_no_value(error, summary):
    assert describe_error(error).summary == summary


def test_a_retry_and_a_traceback_are_logged_without_the_message(caplog):
    def fail():
        raise TransientError(f"deadlock on key {VALUE}")

    try:
        retry(fail, 0.01)
    except TransientError:
        log.exception("It gave up")
    assert (VALUE in caplog.text, "Trying again" in caplog.text, "in fail" in caplog.text) == (
        False,
        True,
        True,
    )
