"""A sequence around the pipeline, whose other steps have no cursor or ledger to keep them from repeating."""

from collections import Counter

from shared.loads.lifecycle import request_cancel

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
        """Often an operator gives up on the run, so that the next one has to resume it."""
        workspace = self._project.workspace
        for run in workspace.runs.unfinished(NAME, abandoned=True) if self._chance.random() < 0.5 else ():
            request_cancel(workspace, run.id)

    def compare(self, read):
        """The rows that are expected and those that are found. The last round may be unfinished."""
        found = Counter(("closed", id) for (id,) in self._project.rows("closed"))
        found += Counter(("copied", id) for (id,) in read("copied", ["id"]))
        last = len(self._project.rows("opened"))
        every = [(step, number) for step in ("copied", "closed") for number in range(1, last + 1)]
        return Counter(row for row in every if row[1] < last or row in found), found
