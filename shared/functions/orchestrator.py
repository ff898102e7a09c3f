"""The Durable orchestrator. It decides nothing, so a deployment never changes what a replay expects."""

from collections.abc import Generator
from datetime import UTC, datetime, timedelta
from typing import Any

from azure.durable_functions import (
    DurableOrchestrationClient,
    DurableOrchestrationContext,
    OrchestrationRuntimeStatus,
)

ORCHESTRATOR, ACTIVITY = "conduct", "take_turn"
_WAIT_AFTER_FAULT = 60  # seconds
_KEPT = timedelta(days=1)  # far longer than a repeat of the message that started it can take


def orchestrate(context: DurableOrchestrationContext) -> Generator[Any, Any]:
    """One turn and one timer, and then it begins anew, so that its history never grows."""
    driving = context.get_input(dict)
    turn = context.call_activity(ACTIVITY, driving | {"now": context.current_utc_datetime.timestamp()})
    try:
        coming = yield turn
    except Exception:  # storage is down, or the worker was stopped: the next turn counts that, and gives up
        coming = {"run": driving["run"], "wait": _WAIT_AFTER_FAULT}
    if coming["run"] is None:
        return
    if coming["wait"]:
        yield context.create_timer(context.current_utc_datetime + timedelta(seconds=coming["wait"]))
    context.continue_as_new(driving | {"run": coming["run"]})


async def start_once(client: DurableOrchestrationClient, instance: str, driving: dict[str, Any]) -> None:
    """Two callers may both find none. The host then starts one, or refuses the second, which is retried."""
    if (await client.get_status(instance)).runtime_status is None:
        await client.start_new(ORCHESTRATOR, instance, driving)


async def purge_ended(client: DurableOrchestrationClient) -> None:
    """Durable keeps an instance for ever. The run log has all that it did."""
    ended = [OrchestrationRuntimeStatus(name) for name in ("Completed", "Failed", "Terminated")]
    await client.purge_instance_history_by(datetime.fromtimestamp(0, UTC), datetime.now(UTC) - _KEPT, ended)
