"""What the status page shows, as HTML for its shell to put in place."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from shared.common.errors import LakeloadError
from shared.common.redaction import describe_error
from shared.control.runs import RunLog
from shared.operations.run_control import files_of_run
from shared.operations.status import status
from shared.triggers.orchestration.flags import Flags
from shared.web.api import known_name, known_run, runs_before
from shared.web.exchange import Reply, html_reply
from shared.web.routing import Call, Route
from shared.web.templates import render

_RUNS, _FILES = 20, 100  # the most that a view lists


def _history(call: Call, name: str | None) -> dict[str, Any]:
    found = status(call.workspace, [name] if name else ())
    runs = runs_before(call, name, _RUNS + 1)
    chart = days(call.workspace.runs, found.at.date(), name)
    return {"status": found, "days": chart, "runs": runs[:_RUNS], "has_older": len(runs) > _RUNS}


def overview(call: Call) -> Reply:
    """Render the status of every pipeline, with the daily totals and the latest runs."""
    return html_reply(render("overview.html", **_history(call, None)))


def pipeline(call: Call, name: str) -> Reply:
    """Render the status, flags and runs of one pipeline or sequence."""
    history, flags = _history(call, known_name(call, name)), Flags(call.workspace, name).all()
    return html_reply(render("pipeline.html", name=name, flags=flags, **history))


def run(call: Call, id: str) -> Reply:
    """Render one run, with its steps and its files."""
    found, workspace = known_run(call, id), call.workspace
    files, files_error = [], None
    try:
        if found.name in workspace.config.pipelines:
            files = files_of_run(workspace, found, _FILES + 1)
    except LakeloadError as error:  # a database that is down is often why the run is being looked at
        files_error = describe_error(error)
    steps = workspace.runs.children(id)
    return html_reply(
        render("run.html", run=found, steps=steps, files=files, files_error=files_error, most=_FILES)
    )


ROUTES = (
    Route("GET", "/views/overview", overview),
    Route("GET", "/views/pipelines/{name}", pipeline, query={"before": "A run's id"}),
    Route("GET", "/views/runs/{id}", run),
)


DAYS = 30


@dataclass
class Day:
    """Holds one day's totals, for the chart."""

    date: date
    rows: int = 0
    failures: int = 0


def days(runs: RunLog, today: date, name: str | None = None) -> list[Day]:
    """Total the rows and failures of each recent day, oldest first, including days with no run."""
    dates = [today - timedelta(days=back) for back in reversed(range(DAYS))]
    found = {each: Day(each) for each in dates}
    for total in runs.daily_totals(DAYS):
        if name in (None, total.name) and (day := found.get(total.day)):
            day.rows += total.rows
            day.failures += total.failures
    return list(found.values())
