"""A short campaign, over each sink, mode and kind of source. scripts/campaign has every combination."""

import sys

import pytest

if sys.platform != "linux":
    pytest.skip("The campaign finds a connection's process in /proc", allow_module_level=True)

from shared.sinks.table.own_tables import FILES, HISTORY
from shared.sinks.table.streams import Stream
from tests.campaign.faults import PAUSED
from tests.campaign.trial import Scenario, Trial, run_trial

SEED = 1


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario("files", "sqlite", "replace"),
        Scenario("files", "postgresql", "upsert"),
        Scenario("rows", "mysql", "append", "partitions"),
        Scenario("rows", "postgresql", "append", "sequence"),
        Scenario("files", "mssql", "append"),
        Scenario("rows", "lake", "append"),
    ],
    ids=str,
)
def test_no_row_is_lost_or_doubled(scenario, tmp_path):
    verdict = run_trial(scenario, SEED, faults=8, directory=tmp_path)
    assert verdict.findings == [], f"the log is in {tmp_path}"
    assert verdict.rows


def test_it_catches_a_ledger_without_its_unique_keys(tmp_path):
    # Only new files: a known one has a row in the ledger, whose lock would still keep the others out.
    with Trial(Scenario("files", "postgresql", "append", "new"), SEED, tmp_path) as trial:
        workspace = trial.project.workspace
        Stream(workspace, "orders").own.ensure()
        trial.project.sql(*(f"ALTER TABLE {t.name} DROP CONSTRAINT {t.name}_pkey" for t in (FILES, HISTORY)))
        # Any mix of faults finds it in time. Soonest is a pause just before a commit, past the run's lease.
        # One at a time, since the clock's jump for a second pause would end the first.
        pause = {"kind": PAUSED, "service": "sink", "at_commit": True, "after_answer": False}
        verdict = trial.run(30, **pause, lets_pass=0, expires_all=True, most_paused=1)
    assert verdict.doubled
