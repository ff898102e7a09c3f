"""`pause`, `resume`, `cancel`, `retry` and `flags`."""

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
from shared.cli.run import say_run
from shared.common.presentation import counted
from shared.control.runs import Run, RunStatus
from shared.engine.workspace import Workspace
lazy from shared.operations import run_control
lazy from shared.triggers.local_run import run_pipeline
lazy from shared.triggers.orchestration.flags import Flags


def flags(
    name: Annotated[str, typer.Argument(metavar="SEQUENCE")],
    to_raise: Annotated[
        list[str] | None, typer.Option("--set", help="Raise this dataset's flag.", metavar="DATASET")
    ] = None,
    to_clear: Annotated[
        list[str] | None, typer.Option("--clear", help="Clear this dataset's flag.", metavar="DATASET")
    ] = None,
    set_all: Annotated[bool, typer.Option("--set-all", help="Raise every flag first.")] = False,
    clear_all: Annotated[bool, typer.Option("--clear-all", help="Clear every flag first.")] = False,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """List, set or clear the process flags of a sequence's datasets."""
    workspace = Workspace.open(config)
    workspace.sequence(name)
    if set_all and clear_all:
        raise typer.BadParameter("give --set-all or --clear-all, not both")
    state = Flags(workspace, name)
    if set_all or clear_all:
        state.set(None, raised=set_all)
    for datasets, raised in ((to_raise, True), (to_clear, False)):
        for dataset in datasets or ():
            state.set(dataset, raised=raised)
    if as_json:
        say_json(state.all())
    elif found := state.all():
        rows = ([it.position, it.dataset, "raised" if it.raised else "clear", it.result] for it in found)
        say_table(["step", "dataset", "flag", "last result"], rows)
    else:
        say(f"{name} has not run yet. Its first start raises every flag.")


NameArgument = Annotated[str, typer.Argument(help="A pipeline or sequence.")]


def pause(name: NameArgument, config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False) -> None:
    """Stop the triggers of a pipeline or sequence."""
    run_control.pause(Workspace.open(config), name)
    say_json({"name": name, "paused": True}) if as_json else say(f"{name} is paused")


def resume(name: NameArgument, config: ConfigOption = DEFAULT_CONFIG, as_json: JsonOption = False) -> None:
    """Restart the triggers of a pipeline or sequence."""
    run_control.resume(Workspace.open(config), name)
    say_json({"name": name, "paused": False}) if as_json else say(f"{name} is resumed")


def cancel(
    run_id: Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")],
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Stop a run before its next commit."""
    run = run_control.cancel(Workspace.open(config), run_id)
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
    retried = run_control.retry(workspace, names or (), paths or ())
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
