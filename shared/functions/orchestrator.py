"""The Durable orchestrator. It decides nothing, so a deployment never changes what a replay expects."""

from collections.abc import Generator
from datetime import UTC, datetime, timedelta
from typing import Any

from azure.durable_functions import (
    DurableOrchestrationClient,
    DurableOrchestrationContext,
    OrchestrationRuntimeStatus,
)

ORCHESTRATOR, ACTIVITY = "conduct", "take_turn"  # deployed names, which instances in the task hub use
_WAIT_AFTER_FAULT = 60  # seconds
_KEPT = timedelta(days=1)  # far longer than a repeat of the message that started it can take


def orchestrate(context: DurableOrchestrationContext) -> Generator[Any, Any]:
    """Run one activity and one timer, then continue as new, so that the history never grows."""
    driving = context.get_input(dict)
    activity = context.call_activity(ACTIVITY, driving | {"now": context.current_utc_datetime.timestamp()})
    try:
        coming = yield activity
    except Exception:  # storage is down, or the worker was stopped: the next activity counts the death
        coming = {"run": driving["run"], "wait": _WAIT_AFTER_FAULT}
    if coming["run"] is None:
        return
    if coming["wait"]:
        yield context.create_timer(context.current_utc_datetime + timedelta(seconds=coming["wait"]))
    context.continue_as_new(driving | {"run": coming["run"]})


async def start_once(client: DurableOrchestrationClient, instance: str, driving: dict[str, Any]) -> None:
    """Start the instance unless it exists. If two callers race, the host starts only one."""
    if (await client.get_status(instance)).runtime_status is None:
        await client.start_new(ORCHESTRATOR, instance, driving)


async def purge_ended(client: DurableOrchestrationClient) -> None:
    """Delete old ended instances, which Durable would keep for ever. The run log has all they did."""
    ended = [OrchestrationRuntimeStatus(name) for name in ("Completed", "Failed", "Terminated")]
    await client.purge_instance_history_by(datetime.fromtimestamp(0, UTC), datetime.now(UTC) - _KEPT, ended)
