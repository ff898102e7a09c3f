"""Whether a deployed app's triggers fire. Only the app itself asks this."""

import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial

from shared.common.errors import LakeloadError
from shared.common.presentation import spoken
from shared.control.clock import utc_now
from shared.engine.checks import CheckWarning
from shared.engine.workspace import Workspace
from shared.operations.check import Finding, finding_of
from shared.triggers.arrivals.load import ARRIVAL
from shared.triggers.pings import is_answered, last_tick, send_ping

PING_SECONDS = 90.0  # an instance may have to start first
_SILENT_TIMER = timedelta(minutes=15)
_RUNS_SEARCHED = 200


def check_triggers(workspace: Workspace) -> Iterator[Finding]:
    """Test whether the deployed app's triggers fire."""
    attempts: dict[str, Callable[[Workspace], str]] = {"timer": _timer, "queue trigger": _queue}
    for name, pipeline in workspace.config.loads.items():
        if pipeline.on_arrival:
            attempts[f"events of {name}"] = partial(_events, name=name)
    return (finding_of(subject, partial(attempt, workspace)) for subject, attempt in attempts.items())


def _timer(workspace: Workspace) -> str:
    if (tick := last_tick(workspace)) is None:
        raise CheckWarning("it has not fired yet; check again in a minute")
    if (ago := utc_now() - tick) > _SILENT_TIMER:
        raise LakeloadError(f"it last fired {spoken(ago)} ago; see whether the function `tick` is disabled")
    return "it fires"


def _queue(workspace: Workspace) -> str:
    ping, began = send_ping(workspace), time.monotonic()
    while not is_answered(workspace, ping):
        if time.monotonic() - began > PING_SECONDS:
            raise LakeloadError(
                f"a message was not taken in {PING_SECONDS:.0f} s; unless the app is busy with a backlog, "
                "its identity lacks the role Storage Queue Data Contributor, or `work_on_run` is disabled"
            )
        time.sleep(0.25)
    return "a test message was delivered"


def _events(workspace: Workspace, name: str) -> str:
    for run in workspace.runs.recent(name, _RUNS_SEARCHED):
        if run.trigger == ARRIVAL:
            return f"one last loaded a file {spoken(utc_now() - run.started)} ago"
    raise CheckWarning(
        "none has loaded a file lately; upload one and check again, then look at the subscription"
    )
