"""The JSON calls. A caller names what the configuration holds, and can supply nothing to load or run."""

from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import quote, urlencode

from shared.common.version import VERSION
from shared.control.runs import Run, RunStatus
from shared.operations import check, run_control
from shared.operations.status import Status, status
from shared.operations.trigger_checks import check_triggers
from shared.triggers.orchestration.flags import Flag, Flags, UnknownDataset
from shared.web.exchange import Refusal, Reply, json_reply
from shared.web.routing import KEY_PARAMETER, Call, Route

MOST_RUNS = 200
_POLL_SECONDS = 5


@dataclass(frozen=True)
class Runs:
    """Lists runs from the run log."""

    runs: list[Run]


@dataclass(frozen=True)
class Findings:
    """Lists what the checks found."""

    findings: list[check.Finding]


@dataclass(frozen=True)
class FlagList:
    """Lists the process flags of a sequence's datasets."""

    flags: list[Flag]


@dataclass(frozen=True)
class Liveness:
    """Says that the app works, and which version it is."""

    status: str
    version: str


def known_name(call: Call, name: str) -> str:
    """Return the name if it is a pipeline's or a sequence's, or refuse with 404."""
    if name not in call.workspace.config.startable:
        raise Refusal(HTTPStatus.NOT_FOUND, f"There is no pipeline or sequence {name!r:.100}")
    return name


def known_run(call: Call, id: str) -> Run:
    """Look up a run by its id, or refuse with 404."""
    if (run := call.workspace.runs.get(id) if id.isascii() and id.isalnum() else None) is None:
        raise Refusal(HTTPStatus.NOT_FOUND, f"There is no run {id!r:.100}")
    return run


def runs_before(call: Call, name: str | None, limit: int) -> list[Run]:
    """List a page of runs, newest first, from before the run that the query's `before` names."""
    before = call.query.get("before")
    if before and not (before.isascii() and before.isalnum() and len(before) < 100):
        raise Refusal(HTTPStatus.BAD_REQUEST, "`before` must be the id of a run")
    return call.workspace.runs.recent(name, limit, before)


def _under_way(call: Call, run: Run) -> Reply:
    url = f"{call.base_url}/runs/{quote(run.id)}/result"
    # Data Factory polls this address as it stands, so a key that came in the URL must go back in it.
    if key := call.query.get(KEY_PARAMETER):
        url += "?" + urlencode({KEY_PARAMETER: key})
    return json_reply(run, HTTPStatus.ACCEPTED, {"Location": url, "Retry-After": str(_POLL_SECONDS)})


def start_run(call: Call, name: str) -> Reply:
    """Start a pipeline or a sequence, or give its run that is under way."""
    return _under_way(call, call.start(call.workspace, known_name(call, name)))


def list_runs(call: Call) -> Reply:
    """List runs, newest first."""
    limit = call.query.get("limit", "20")
    if limit not in map(str, range(1, MOST_RUNS + 1)):
        raise Refusal(HTTPStatus.BAD_REQUEST, f"`limit` must be a number from 1 to {MOST_RUNS}")
    name = call.query.get("name")
    return json_reply(Runs(runs_before(call, name and known_name(call, name), int(limit))))


def get_run(call: Call, id: str) -> Reply:
    """Get a run."""
    return json_reply(known_run(call, id))


def list_steps(call: Call, id: str) -> Reply:
    """List the runs that a sequence's run started, oldest first."""
    return json_reply(Runs(call.workspace.runs.children(known_run(call, id).id)))


def get_result(call: Call, id: str) -> Reply:
    """Poll a run: the status code tells whether it has ended, and how."""
    run = known_run(call, id)
    if not run.status.is_final:
        return _under_way(call, run)
    return json_reply(run, 200 if run.status is RunStatus.SUCCEEDED else HTTPStatus.UNPROCESSABLE_ENTITY)


def cancel_run(call: Call, id: str) -> Reply:
    """Stop a run before its next commit."""
    run = run_control.cancel(call.workspace, known_run(call, id).id)
    if run.status.is_final and run.status is not RunStatus.CANCELLED:
        raise Refusal(HTTPStatus.CONFLICT, f"The run has ended already: {run.status.replace('_', ' ')}")
    return json_reply(run, HTTPStatus.ACCEPTED)


def retry(call: Call, name: str) -> Reply:
    """Try a pipeline's files that are set aside again, in a run."""
    run_control.retry(call.workspace, [known_name(call, name)])
    return start_run(call, name)


def get_status(call: Call) -> Reply:
    """Tell how every pipeline is doing."""
    return json_reply(status(call.workspace))


def get_health(call: Call) -> Reply:
    """Tell whether the app has a valid configuration and reaches its state. It wakes no database."""
    call.workspace.runs.recent(limit=1)
    return json_reply(Liveness("ok", VERSION))


def run_checks(call: Call) -> Reply:
    """Test the app's connections, permissions and triggers."""
    triggers = check_triggers(call.workspace) if call.workspace.state_account else ()
    return json_reply(Findings([*check.check(call.workspace), *triggers]))


def list_flags(call: Call, name: str) -> Reply:
    """List the process flags of a sequence's datasets."""
    return json_reply(FlagList(_flags(call, name).all()))


def set_flags(call: Call, name: str) -> Reply:
    """Raise one dataset's flag, or all."""
    return _change_flags(call, name, raised=True)


def clear_flags(call: Call, name: str) -> Reply:
    """Clear one dataset's flag, or all."""
    return _change_flags(call, name, raised=False)


def _flags(call: Call, name: str) -> Flags:
    if name not in call.workspace.config.sequences:
        raise Refusal(HTTPStatus.NOT_FOUND, f"There is no sequence {name!r:.100}")
    return Flags(call.workspace, name)


def _change_flags(call: Call, name: str, *, raised: bool) -> Reply:
    try:
        return json_reply(FlagList(_flags(call, name).set(call.query.get("dataset"), raised=raised)))
    except UnknownDataset as error:
        raise Refusal(HTTPStatus.NOT_FOUND, str(error)) from None


_STARTED = {202: ("The run is under way; poll the address in the Location header", Run)}
_ENDED = {200: ("It succeeded", Run), 422: ("It failed, timed out, was cancelled or set a file aside", Run)}
_PAGING = {
    "name": "Only this pipeline or sequence",
    "limit": f"From 1 to {MOST_RUNS}; the default is 20",
    "before": "The id of the last run of the page before",
}
_FLAGS = {200: ("The flags", FlagList)}
_DATASET = {"dataset": "Only this dataset; by default, all"}

ROUTES = (
    Route("POST", "/pipelines/{name}/runs", start_run, _STARTED),
    Route("POST", "/pipelines/{name}/retry", retry, _STARTED),
    Route("GET", "/runs", list_runs, {200: ("The runs", Runs)}, _PAGING),
    Route("GET", "/runs/{id}", get_run, {200: ("The run", Run)}),
    Route("GET", "/runs/{id}/steps", list_steps, {200: ("The steps", Runs)}),
    Route("GET", "/runs/{id}/result", get_result, _STARTED | _ENDED),
    Route("POST", "/runs/{id}/cancel", cancel_run, {202: ("It will stop", Run), 409: ("It has ended", None)}),
    Route("GET", "/sequences/{name}/flags", list_flags, _FLAGS),
    Route("PUT", "/sequences/{name}/flags", set_flags, _FLAGS, _DATASET),
    Route("DELETE", "/sequences/{name}/flags", clear_flags, _FLAGS, _DATASET),
    Route("GET", "/status", get_status, {200: ("The status", Status)}),
    Route("GET", "/health", get_health, {200: ("The app works", Liveness)}),
    Route("POST", "/checks", run_checks, {200: ("What was found, faults included", Findings)}),
)
