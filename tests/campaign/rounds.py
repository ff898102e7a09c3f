"""A sequence around the pipeline, whose other steps have no cursor or ledger to keep them from repeating."""

from collections import Counter

from shared.engine.lifecycle import request_cancel
from shared.engine.units import IDEMPOTENCY_KEY

NAME = "nightly"


class Rounds:
    """Each round takes the next number in SQL, appends it from a query, loads, and notes it in SQL again."""

    def __init__(self, project, to_lake, chance):
        self._project, self._to_lake, self._chance = project, to_lake, chance
        project.sql(*(f"CREATE TABLE {table} (id int)" for table in ("opened", "closed")))

    def config(self, pipeline):
        def statement(sql):
            return {"sql": {"connection": "warehouse", "run": sql}}

        place = {"connection": "warehouse", "table": "copied"}
        steps = {
            "open": statement("INSERT INTO opened SELECT COUNT(*) + 1 FROM opened"),
            "copy": {
                "source": {"connection": "warehouse", "query": "SELECT MAX(id) AS id FROM opened"},
                "sink": ({"connection": "lake", "path": "copied/"} if self._to_lake else place)
                | {"mode": "append"},
            },
            "orders": {key: value for key, value in pipeline.items() if key != "schedule"},
            "close": statement("INSERT INTO closed SELECT MAX(id) FROM opened"),
        }
        return {
            "pipelines": steps,
            "sequences": {NAME: {"pipelines": list(steps), "schedule": pipeline["schedule"]}},
        }

    def after_a_fault(self):
        """Often an operator gives up on the run, so that the next start finds it unfinished."""
        workspace = self._project.workspace
        for run in workspace.runs.unfinished(NAME, abandoned=True) if self._chance.random() < 0.5 else ():
            request_cancel(workspace, run.id)

    def compare(self, read):
        """The commits that are expected and those that are found.

        A step commits once for each raising of its flag that succeeded, and at most once for any other.
        """
        steps = {"open": "opened", "copy": "copied", "close": "closed"}
        least = {step: len(self._duties(step, "succeeded")) for step in steps}
        found = Counter(
            {(step, "commit"): len(self._project.rows(steps[step])) for step in ("open", "close")}
        )
        found["copy", "commit"] = len(list(read("copied", ["id"])))
        expected = {
            (step, "commit"): min(max(found[step, "commit"], least[step]), len(self._duties(step)))
            for step in steps
        }
        return Counter(expected), found

    def _duties(self, step, status=None):
        runs = self._project.workspace.runs.recent(step, limit=100_000)
        return {tuple(run.details[IDEMPOTENCY_KEY]) for run in runs if status in (None, run.status)}
