"""A secret setting turns up in a file, in a database's refusal and in an address, and is shown nowhere."""

import html
import json
from urllib.parse import quote

import pytest

from shared.common.presentation import json_text
from shared.common.redaction import keep_secret, redact_value
from shared.triggers.local_run import begin_local_run, run_to_end
from shared.web.exchange import Request
from shared.web.site import respond
from shared.web.templates import _templates
from tests.support.command import lakeload
from tests.support.endpoint import Endpoint

PASSWORD = "Tr0ub<4>dor&é"
SPELLINGS = ["Tr0ub", "s3cret-path", "k3y-of-the-job"]  # which every escaping leaves as they are


@pytest.fixture
def leaky(embedded):
    with Endpoint() as endpoint:
        endpoint.answers = [(401, "")]
        embedded.settings |= {
            "CRM": f"postgresql://loader:{quote(PASSWORD)}@127.0.0.1:{endpoint.server_port}/crm",
            "HOOK": endpoint.url,
            "KEY": "k3y-of-the-job",
        }
        embedded.connections["crm"] = {"database": "${CRM}"}
        source = {"connection": "lake", "files": "in/*.csv", "columns": {"id": "integer"}}
        table = {"source": source, "sink": {"connection": "warehouse", "table": "orders"}}
        job = {"url": "${HOOK}", "headers": {"X-Key": "${KEY}"}, "field": "done", "equals": 1}
        pipelines = {
            "orders": table,
            "export": {"source": source, "sink": {"connection": "lake", "path": "out/"}},
            "waits": table | {"until": {"http": job}},
            "fails": {
                "sql": {"connection": "warehouse", "run": "SELECT json_extract('{}', word) FROM words"}
            },
        }
        sequences = {"nightly": {"pipelines": list(pipelines), "on_error": "continue"}}
        embedded.write_config(pipelines=pipelines, sequences=sequences, on_failure={"url": "${HOOK}"})
        embedded.workspace.connection("crm")
        embedded.sql("CREATE TABLE words (word text)", f"INSERT INTO words VALUES ('{PASSWORD}')")
        embedded.write("in/a.csv", f"id\n{PASSWORD}\n")
        list(run_to_end(embedded.workspace, begin_local_run(embedded.workspace, "nightly")))
        yield embedded


def leaks(text):
    return [each for each in SPELLINGS if each in text]


def test_none_is_stored_in_the_run_log_or_the_ledger(leaky):
    with leaky.workspace.store._database() as database:
        state = str(database.execute("SELECT body FROM documents").fetchall())
    reasons = str([leaky.rows(table, ["reason"]) for table in ("lakeload_files", "lakeload_history")])
    assert "***" in state and "***" in reasons
    assert leaks(state + reasons) == []


def test_none_reaches_a_page_or_the_api(leaky):
    runs = leaky.workspace.runs.recent()
    paths = ["status", "runs", "views/overview", "sequences/nightly/flags"]
    paths += [f"views/pipelines/{run.name}" for run in runs]
    paths += [form.format(run.id) for run in runs for form in ("runs/{}", "runs/{}/result", "views/runs/{}")]
    requests = (Request("GET", f"http://localhost/api/v1/{path}") for path in paths)
    replies = [respond(request, lambda: leaky.workspace, None) for request in requests]
    assert 404 not in [reply.status for reply in replies]
    shown = b"".join(reply.body for reply in replies).decode()
    assert ("***" in shown, leaks(shown)) == (True, [])


@pytest.mark.parametrize("as_json", [[], ["--json"]])
def test_none_is_printed(leaky, as_json, caplog):
    commands = [["run", "nightly"], ["runs"], ["status"], ["explain", "in/a.csv"], ["verify"], ["retry"]]
    results = [lakeload(*command, *as_json, project=leaky) for command in commands]
    shown = "".join(each.out + each.err for each in results) + caplog.text
    assert ("***" in shown, leaks(shown)) == (True, [])


def test_one_that_was_stored_unknowingly_is_taken_out_before_it_is_escaped():
    keep_secret(PASSWORD)
    page = _templates().from_string("{{ reason }} {{ path }}").render(reason=f"a {PASSWORD}", path=PASSWORD)
    assert html.unescape(page) == "a *** ***"
    assert json.loads(json_text({PASSWORD: [f"a {PASSWORD}"]})) == {"***": ["a ***"]}


def test_a_short_password_leaves_names_usable():
    keep_secret("qz7")
    assert json.loads(json_text(["qz7_orders", "password qz7"])) == ["qz7_orders", "password ***"]


def test_a_secret_may_be_learnt_while_another_thread_redacts():
    class Interrupted(str):
        def __contains__(self, part):
            keep_secret(f"learnt-meanwhile-{len(part)}")
            return super().__contains__(part)

    keep_secret("known-beforehand")
    assert redact_value(Interrupted("orders")) == "orders"
