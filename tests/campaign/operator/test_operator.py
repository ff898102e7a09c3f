"""A few short histories of changes. `scripts/campaign --changes 1000` has every scenario."""

import pytest

from shared.sinks.provenance import origin
from shared.sinks.shrink_guard import ShrinkGuard
from tests.campaign.operator.history import run_history
from tests.campaign.operator.scenarios import Scenario

SEED = 1


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario("files", "table", "append"),
        Scenario("files", "table", "upsert"),
        Scenario("files", "table", "replace"),
        Scenario("files", "lake", "append"),
        Scenario("stamp", "table", "upsert"),
        Scenario("whole", "table", "replace"),
        Scenario("whole", "lake", "replace"),
    ],
    ids=str,
)
def test_the_sink_equals_the_model_after_each_change(scenario, tmp_path):
    outcome = run_history(scenario, SEED, 10, tmp_path)
    assert outcome.findings == [], f"the log is in {tmp_path}"
    assert outcome.changes


def test_it_catches_an_edited_query_that_loads_its_rows_again(tmp_path, monkeypatch):
    monkeypatch.setattr(origin, "question", lambda first: None)
    outcome = run_history(Scenario("stamp", "lake", "append"), SEED, 1, tmp_path, only="edit the query")
    (finding,) = outcome.findings
    assert "the sink is wrong" in finding and "extra" in finding


def test_it_catches_an_emptied_source_that_empties_the_sink(tmp_path, monkeypatch):
    monkeypatch.setattr(ShrinkGuard, "check", lambda *arguments, **options: None)
    outcome = run_history(Scenario("whole", "table", "replace"), SEED, 1, tmp_path, only="empty the source")
    (finding,) = outcome.findings
    assert "the sink is wrong" in finding and "lost" in finding


def test_it_catches_a_needless_stop(tmp_path, monkeypatch):
    monkeypatch.setattr("shared.sinks.shrink_guard.SMALL_TABLE", 0)
    outcome = run_history(Scenario("files", "table", "replace"), SEED, 5, tmp_path, only="cut a file down")
    (finding,) = outcome.findings
    assert "a needless stop" in finding
