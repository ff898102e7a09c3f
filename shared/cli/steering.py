"""`pause`, `resume`, `cancel` and `retry`."""

from typing import Annotated

import typer

from shared.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, NamesArgument, say, say_json
from shared.cli.running import say_run
from shared.control.runs import Run, RunStatus
from shared.presenting import counted
from shared.workspace import Workspace
lazy from shared.flows.launching import run_pipeline
lazy from shared.operations import steering

NameArgument = Annotated[str, typer.Argument(help="A pipeline or sequence.")]


def pause(name: NameArgument, config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False) -> None:
    """Stop the triggers of a pipeline or sequence."""
    steering.pause(Workspace.open(config), name)
    say_json({"name": name, "paused": True}) if as_json else say(f"{name} is paused")


def resume(name: NameArgument, config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False) -> None:
    """Restart the triggers of a pipeline or sequence."""
    steering.resume(Workspace.open(config), name)
    say_json({"name": name, "paused": False}) if as_json else say(f"{name} is resumed")


def cancel(
    run_id: Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")],
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Stop a run before its next commit."""
    run = steering.cancel(Workspace.open(config), run_id)
    if as_json:
        say_json(run)
    elif run.status.is_final:
        say(f"Run {run.id} of {run.name} has ended: {run.status.replace('_', ' ')}")
    else:
        say(f"Run {run.id} of {run.name} will stop before its next commit, and keeps what it has loaded")


def retry(
    names: NamesArgument = None,
    paths: Annotated[list[str] | None, typer.Option("--path", help="Only this file.", metavar="PATH")] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Try again the files that are set aside, and poison messages."""
    workspace = Workspace.open(config)
    retried = steering.retry(workspace, names or (), paths or ())
    if not as_json and retried.messages:
        say(f"Sent {counted(retried.messages, 'poison message')} again")
    elif not as_json and not retried.files:
        say("Nothing is set aside" + (" at that path" if paths else ""))
    runs: list[Run] = []
    for name in retried.files:
        runs.append(run_pipeline(workspace, name))
        if not as_json:
            say_run(runs[-1])
    if as_json:
        say_json(vars(retried) | {"runs": runs})
    if any(run.status is not RunStatus.SUCCEEDED for run in runs):
        raise typer.Exit(1)
