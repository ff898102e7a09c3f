"""lakeload's triggers. Each imports its work when it is first called, so that the app indexes quickly."""

import asyncio
from collections.abc import Generator
from pathlib import Path
from typing import Any

import azure.durable_functions as durable
import azure.functions as func
lazy from azurefunctions.extensions.bindings.blob import BlobClient

from shared.common.allocators import reuse_freed_memory
from shared.functions.app import AppWorkspace
from shared.functions.bindings import BlobSource, blob_sources, on_queue, text_of
from shared.functions.orchestrator import orchestrate, purge_ended, start_once
from shared.triggers.queues import (
    ARRIVALS,
    ARRIVALS_POISON,
    BLOB_FUNCTION_PREFIX,
    BLOB_TRIGGER_POISON_QUEUE,
    FLOWS,
    RUNS,
    RUNS_POISON,
)
lazy from shared.functions.http import as_response, serve
lazy from shared.triggers.arrivals.blob_poison import record_failed_blob
lazy from shared.triggers.arrivals.handler import announce_blob, handle_arrival, record_failed_arrival
lazy from shared.triggers.orchestration import activities
lazy from shared.triggers.orchestration.activities import orchestration_for
lazy from shared.triggers.queue_worker import handle_run_message, record_failed_run_message
lazy from shared.triggers.scheduler.tick import dispatch
lazy from shared.web.templates import shell

reuse_freed_memory(one_heap=True)
app = durable.DFApp(http_auth_level=func.AuthLevel.FUNCTION)
workspace = AppWorkspace(Path(__file__).parent)


@app.timer_trigger(arg_name="timer", schedule="0 * * * * *", use_monitor=False)
def tick(timer: func.TimerRequest, context: func.Context) -> None:
    """Start whatever is due, each minute."""
    with workspace.invocation(context) as opened:
        dispatch(opened)


@app.queue_trigger(**on_queue(RUNS))
def work_on_run(message: func.QueueMessage, context: func.Context) -> None:
    """Handle a message of the runs queue."""
    with workspace.invocation(context) as opened:
        handle_run_message(opened, text_of(message))


@app.queue_trigger(**on_queue(ARRIVALS))
def load_arrivals(message: func.QueueMessage, context: func.Context) -> None:
    """Load the files that a message of the arrivals queue names."""
    with workspace.invocation(context) as opened:
        handle_arrival(opened, text_of(message), message.dequeue_count or 1)


@app.queue_trigger(**on_queue(FLOWS))
@app.durable_client_input(client_name="client")
async def start_flow(message: func.QueueMessage, client: durable.DurableOrchestrationClient) -> None:
    """Start the orchestrator of a sequence or a wait."""
    with workspace.invocation() as opened:
        if wanted := await asyncio.to_thread(orchestration_for, opened, text_of(message)):
            await start_once(client, *wanted)


@app.orchestration_trigger(context_name="context")
def conduct(context: durable.DurableOrchestrationContext) -> Generator[Any, Any]:
    """Orchestrate a sequence or a wait."""
    yield from orchestrate(context)


@app.activity_trigger(input_name="asked")
def take_turn(asked: dict, context: func.Context) -> dict:  # type: ignore[type-arg]  # the worker wants it bare
    """Advance a sequence or a wait by one time slice."""
    with workspace.invocation(context) as opened:
        return activities.run_time_slice(opened, asked)


@app.timer_trigger(arg_name="timer", schedule="30 17 * * * *", use_monitor=False)
@app.durable_client_input(client_name="client")
async def purge_flows(timer: func.TimerRequest, client: durable.DurableOrchestrationClient) -> None:
    """Delete old orchestrations from the task hub, each hour."""
    await purge_ended(client)


@app.queue_trigger(**on_queue(RUNS_POISON))
def runs_poison(message: func.QueueMessage) -> None:
    """Store a message of the runs queue that the host has given up on."""
    with workspace.invocation() as opened:
        record_failed_run_message(opened, text_of(message))


@app.queue_trigger(**on_queue(ARRIVALS_POISON))
def arrivals_poison(message: func.QueueMessage) -> None:
    """Store a message of the arrivals queue that the host has given up on."""
    with workspace.invocation() as opened:
        record_failed_arrival(opened, text_of(message))


@app.route("v1/{*path}", trigger_arg_name="request")
def api(request: func.HttpRequest) -> func.HttpResponse:  # the routes are in shared/web/api.py
    """Answer a request to the HTTP API."""
    return serve(request, workspace)


@app.route("ui", trigger_arg_name="request", methods=["GET"], auth_level=func.AuthLevel.ANONYMOUS)
def page(request: func.HttpRequest) -> func.HttpResponse:  # an empty shell, which asks for the key
    """Serve the status page."""
    return as_response(shell())


def add_blob_triggers(source: BlobSource) -> None:
    """Register a storage connection's blob trigger, and the handler of its poison queue."""

    @app.function_name(BLOB_FUNCTION_PREFIX + source.name)
    @app.blob_trigger(
        "blob", f"{source.container}/{{name}}", source.setting, source=func.BlobSource.EVENT_GRID
    )
    def blob_arrived(blob: BlobClient) -> None:  # a client, so that the host downloads nothing
        with workspace.invocation() as opened:
            announce_blob(opened, source.account, blob.container_name, blob.blob_name)

    @app.function_name(f"blob_poison_{source.name}")
    @app.queue_trigger("message", BLOB_TRIGGER_POISON_QUEUE, source.setting)
    def blob_poison(message: func.QueueMessage) -> None:
        with workspace.invocation() as opened:
            record_failed_blob(opened, source.setting, text_of(message), message.expiration_time)


for blob_source in blob_sources(workspace):
    add_blob_triggers(blob_source)
