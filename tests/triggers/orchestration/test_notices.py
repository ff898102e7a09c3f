import json
import math
from unittest.mock import patch

import pytest

from shared.common import http_client
from shared.common.errors import ConfigError
from shared.engine.webhooks import deliver_pending
from shared.triggers.arrivals.load import ArrivalLoad
from tests.support.command import lakeload


@pytest.fixture
def hook(tables, endpoint):
    tables.settings["HOOK"] = endpoint.url
    return {"url": "${HOOK}"}


def test_a_failure_is_told_once_until_a_run_succeeds(tables, endpoint, hook):
    tables.fill(a=1)
    tables.sequence("ab", on_failure=hook)
    first = tables.start()
    tables.start()
    assert [(it["name"], it["run"], it["pipeline"], it["step"]) for it in endpoint.accepted] == [
        ("nightly", first.id, "b", "2: load")
    ]
    tables.fill(b=1)
    tables.start()
    tables.sql("DROP TABLE b")
    tables.start()
    assert len(endpoint.accepted) == 2


def test_another_steps_failure_is_news(tables, endpoint, hook):
    tables.sequence("ab", on_failure=hook)
    tables.start()
    tables.fill(a=1)
    tables.start()
    assert [it["pipeline"] for it in endpoint.accepted] == ["a", "b"]


def test_a_webhook_that_is_down_is_told_later(tables, endpoint, hook):
    endpoint.answers = [(503, ""), (200, "")]
    tables.write_config(pipelines={"a": tables.copy("a")}, on_failure=hook)
    assert (tables.start("a").status, endpoint.accepted) == ("failed", [])
    deliver_pending(tables.workspace)
    deliver_pending(tables.workspace)
    assert [it["name"] for it in endpoint.accepted] == ["a"]


@pytest.mark.parametrize(("format", "plain"), [("slack", "plain_text"), ("teams", "TextRun")])
def test_a_files_name_reaches_chat_as_plain_text(tables, endpoint, hook, format, plain):
    tables.write("<!channel>.csv", "id,name\n1,x\n2,x,y\n3,z\n")
    tables.configure(on_failure=hook | {"format": format})
    tables.run()
    tables.run()
    holders = []
    [told] = endpoint.accepted
    json.loads(json.dumps(told), object_hook=lambda it: holders.append(it) or {})
    assert [it["type"] for it in holders if "<!channel>" in str(it.get("text"))] == [plain]


def test_the_address_must_be_a_setting(tables):
    with pytest.raises(ConfigError, match="put it in a setting"):
        tables.configure(on_failure={"url": "https://example.com/hook"})


def test_a_standing_problem_hides_no_later_failure(tables, endpoint, hook):
    tables.sequence("ab", on_failure=hook, on_error="continue")
    tables.fill(b=1)
    for change in ["SELECT 1", "ALTER TABLE b RENAME TO x", "ALTER TABLE x RENAME TO b", "DROP TABLE b"]:
        tables.sql(change)
        lakeload("flags", "nightly", "--set-all", project=tables)
        tables.start()
    assert [(it["pipeline"], it["error"][:2]) for it in endpoint.accepted] == [
        ("a", "a:"),
        ("b", "b:"),
        ("b", "b:"),
    ]


def test_a_steps_own_webhook_is_told(tables, endpoint, hook):
    tables.sequence("a", {"a": tables.copy("a", on_failure=hook)})
    tables.start()
    assert [(it["name"], it["step"]) for it in endpoint.accepted] == [("a", "1: load")]


def test_a_file_that_an_event_sets_aside_is_told_at_once_and_not_again_by_the_sweep(tables, endpoint, hook):
    tables.configure(on_failure=hook, on_arrival=True)
    tables.write("a.csv", "id,name\n1,x\n2,x,y\n3,z\n")
    ArrivalLoad(tables.workspace, "orders", ["a.csv"], print, print).run(math.inf)
    assert len(endpoint.accepted) == 1
    assert (tables.run().status, len(endpoint.accepted)) == ("partial", 1)


def test_a_message_that_a_crash_repeats_keeps_its_id(tables, endpoint, hook):
    tables.write_config(pipelines={name: tables.copy(name) for name in "ab"}, on_failure=hook)
    real = http_client.call

    def send_and_die(*arguments):
        real(*arguments)
        raise SystemExit

    with patch("shared.engine.webhooks.call", send_and_die), pytest.raises(SystemExit):
        tables.start("a")
    deliver_pending(tables.workspace)
    other, [first] = tables.start("b"), tables.workspace.runs.recent("a")
    assert [it["Idempotency-Key"] for it in endpoint.headers] == [first.id, first.id, other.id]
    assert endpoint.accepted[0] == endpoint.accepted[1]
