"""`check`, `status` and `ui`."""

from contextlib import suppress
from typing import Annotated

import typer

from shared.cli.common import (
    DEFAULT_CONFIG,
    ConfigOption,
    JsonOption,
    NamesArgument,
    say,
    say_json,
    say_table,
)
from shared.common.presentation import counted
from shared.engine.workspace import Workspace
lazy from shared.operations import check as checking
lazy from shared.operations.remote_check import check_app
lazy from shared.operations.status import PipelineStatus, Status
lazy from shared.operations.status import status as read_status
lazy from shared.web.local_server import LocalServer


def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; by default, a free one.")] = 0,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Serve the status page on this computer."""
    with LocalServer(Workspace.open(config), port) as server, suppress(KeyboardInterrupt):
        say(f"Open {server.link}\nPress Ctrl+C to stop.")
        server.serve_forever()


def check(
    url: Annotated[
        str | None,
        typer.Option("--url", help="Check this deployed app, with the key in LAKELOAD_KEY.", metavar="URL"),
    ] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Test the configuration, the connections and the permissions."""
    findings = check_app(url) if url else checking.check(Workspace.open(config))
    if as_json:
        say_json(findings)
    else:
        say_table(["result", "of", "found"], ([each.level, each.subject, each.message] for each in findings))
    if faults := {each.level for each in findings if each.is_fault}:
        raise typer.Exit(2 if checking.Level.MISCONFIGURED in faults else 1)


def status(
    names: NamesArgument = None, config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False
) -> None:
    """Show each pipeline's lag, watermark, last result and files set aside."""
    found = read_status(Workspace.open(config), names or ())
    if as_json:
        say_json(found)
    else:
        _say_status(found)
    if found.needs_attention:
        raise typer.Exit(1)


def _say_status(found: Status) -> None:
    headers = ["name", "health", "last run", "rows", "lag", "watermark", "next run", "set aside"]
    say_table(headers, map(_cells, found.pipelines))
    for each in found.pipelines:
        if each.running:
            say(f"{each.name}: run {each.running.id} is {each.running.status}")
        if (progress := each.progress) and progress.next:
            say(f"{each.name}: {progress.done} of {progress.datasets} done; next is {progress.next}")
        if each.last_run and each.last_run.error:
            say(f"{each.name}: {each.last_run.error}")
        for problem in each.set_aside:
            say(f"{each.name}: {problem.path}: {problem.reason}")
        if (unlisted := (each.set_aside_count or 0) - len(each.set_aside)) > 0:
            say(f"{each.name}: and {unlisted:,} more")
    if found.queues:
        say("Messages: " + ", ".join(f"{count:,} in {queue}" for queue, count in found.queues.items()))
    if found.poison_count:
        say(f"{counted(found.poison_count, 'poison message')}; `lakeload retry` sends them again")
    for message in found.poison:
        say(f"  {message.id}  {message.subject}: {message.reason}")
    for what, why in found.unreachable.items():
        say(f"Could not reach {what}: {why}", error=True)


def _cells(each: PipelineStatus) -> list[object]:
    last = each.last_run
    return [
        each.name,
        each.health.replace("_", " "),
        last and last.status.replace("_", " "),
        last and last.rows,
        each.lag,
        each.watermark,
        "paused" if each.paused else each.next_run,
        each.set_aside_count,
    ]
