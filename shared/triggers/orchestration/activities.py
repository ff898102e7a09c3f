"""What the Durable orchestrator's starter and its activity do. Their JSON is stored in the task hub."""

from datetime import UTC, datetime
from typing import Any

from shared.engine.workspace import Workspace
from shared.triggers.messages import OrchestrateRun, UnreadableMessage, own_message, read_json
from shared.triggers.orchestration.driver import advance
from shared.triggers.orchestration.steps import TimeSlice
from shared.triggers.poison import record_poison
from shared.triggers.queues import FLOWS, HANDLER_SECONDS
from shared.triggers.start import QUEUED_LEASE


def orchestration_for(workspace: Workspace, text: str) -> tuple[str, dict[str, Any]] | None:
    """Return the id and input of the instance that a message asks for. A repeat gives the same."""
    try:
        if not isinstance(message := own_message(read_json(text)), OrchestrateRun):
            raise UnreadableMessage("It is no message for the flows queue")
    except UnreadableMessage as error:
        record_poison(workspace, FLOWS, text, str(error), "an unreadable message")
        return None
    if (run := workspace.runs.get(message.run)) is None:
        return None
    # As text, since the host may read a JSON number as a float.
    return f"{run.id}-{message.driver}", {"run": run.id, "driver": str(message.driver)}


def run_time_slice(workspace: Workspace, asked: dict[str, Any]) -> dict[str, Any]:
    """Advance a run for the orchestrator, and return which run comes next and after what wait."""
    time_slice = TimeSlice(datetime.fromtimestamp(asked["now"], UTC), HANDLER_SECONDS, QUEUED_LEASE)
    coming = advance(workspace, asked["run"], time_slice, int(asked["driver"]))
    return {"run": coming.run_id, "wait": coming.after.total_seconds()} if coming else {"run": None}
