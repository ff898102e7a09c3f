"""The sources, sinks and servers that the operator works with, and the figures of a campaign."""

import math
from collections import Counter
from dataclasses import dataclass

from tests.campaign.operator.history import Outcome, run_history

LONGEST_HISTORY = 20  # changes


@dataclass(frozen=True)
class Scenario:
    source: str  # files, whole, or the cursor's column: id or stamp
    sink: str  # table or lake
    mode: str
    on: str = "sqlite"  # another database, or blobs

    def __str__(self):
        return f"{self.source}-{self.sink}-{self.mode}-{self.on}"

    @property
    def dialect(self):
        return "sqlite" if self.on == "blobs" else self.on

    @property
    def share(self):
        """Servers are slower, and files have the most kinds of change."""
        return {"sqlite": 12 if self.source == "files" else 5, "mssql": 1}.get(self.on, 2)


SCENARIOS = [
    *(Scenario("files", "table", mode) for mode in ("append", "upsert", "replace")),
    *(Scenario(cursor, "table", mode) for cursor in ("id", "stamp") for mode in ("append", "upsert")),
    *(Scenario("whole", "table", mode) for mode in ("append", "upsert", "replace")),
    *(Scenario(source, "lake", "append") for source in ("files", "id", "stamp")),
    Scenario("whole", "lake", "replace"),
    *(Scenario("files", "table", mode, "blobs") for mode in ("append", "upsert")),
    *(Scenario(source, "lake", "append", "blobs") for source in ("files", "id")),
    *(
        Scenario(source, "table", mode, server)
        for server in ("postgresql", "mysql", "mssql")
        for source, mode in [
            ("files", "append"),
            ("files", "upsert"),
            ("stamp", "append"),
            ("whole", "replace"),
        ]
    ),
]


def shares(scenarios, changes):
    """Give each scenario's number of changes."""
    total = sum(each.share for each in scenarios)
    return [math.ceil(changes * each.share / total) for each in scenarios]


def run_scenario(scenario, changes, seed, directory):
    """Run histories until they have made this many changes."""
    outcomes = []
    while (left := changes - total(outcomes).changes.total()) > 0:
        length = min(left, LONGEST_HISTORY)
        outcomes.append(run_history(scenario, f"{seed}.{len(outcomes)}", length, directory))
        if not outcomes[-1].changes:  # its first run failed
            break
    return total(outcomes)


def total(outcomes):
    return Outcome(
        sum((each.changes for each in outcomes), Counter()),
        sum((each.stops for each in outcomes), Counter()),
        [finding for each in outcomes for finding in each.findings],
    )
