"""`state`, `skip`, `accept`, `discard` and `backfill`. Each change is shown before it is made."""

import sys
from typing import Annotated

import typer

from shared.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, say, say_json, say_table
from shared.cli.run import say_run
from shared.common.errors import ConfigError
from shared.control.runs import RunStatus
from shared.engine.workspace import Workspace
lazy from shared.engine.driver import Proposal
lazy from shared.operations import accept as accepting
lazy from shared.operations import carry_over as answering
lazy from shared.operations import run_control
lazy from shared.operations import state as states
lazy from shared.operations.arguments import pipeline_names

PipelineArgument = Annotated[str, typer.Argument(help="A pipeline.")]
YesOption = Annotated[bool, typer.Option("--yes", help="Go ahead without asking.")]


def state(
    name: Annotated[str | None, typer.Argument(help="A pipeline; by default, show all.")] = None,
    value: Annotated[
        str | None, typer.Option("--set", help="Count all up to this value as copied.", metavar="VALUE")
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Start again, as before the first run.")] = False,
    forget: Annotated[
        list[str] | None, typer.Option("--forget", help="Load this file as a new one.", metavar="PATH")
    ] = None,
    carry_over: Annotated[
        bool, typer.Option("--carry-over", help="After an edit, go on from the earlier state.")
    ] = False,
    earlier: Annotated[
        str | None, typer.Option("--from", help="Which earlier state, of several.", metavar="CODE")
    ] = None,
    unrelated: Annotated[
        bool, typer.Option("--unrelated", help="The rows already in the sink are not this pipeline's.")
    ] = False,
    yes: YesOption = False,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Show, set, reset or carry over a watermark or a ledger."""
    changes = (value is not None) + reset + bool(forget) + (carry_over or bool(earlier)) + unrelated
    if changes > 1 or (changes and name is None):
        raise ConfigError(
            "Name one pipeline, and give just one of --set, --reset, --forget, --carry-over and --unrelated"
        )
    workspace = Workspace.open(config)
    if name and value is not None:
        _propose(states.set_watermark(workspace, name, value), yes, as_json)
    elif name and reset:
        _propose(states.reset(workspace, name), yes, as_json)
    elif name and forget:
        _propose(states.forget(workspace, name, forget), yes, as_json)
    elif name and (carry_over or earlier):
        _propose(answering.carry_over(workspace, name, earlier), yes, as_json)
    elif name and unrelated:
        _propose(answering.declare_unrelated(workspace, name), yes, as_json)
    else:
        found = [
            states.state_of(workspace, each) for each in pipeline_names(workspace, [name] if name else ())
        ]
        rows = ([each.name, each.cursor, each.watermark, _counts(each.files)] for each in found)
        say_json(found) if as_json else say_table(["name", "cursor", "watermark", "files"], rows)


def _counts(files: dict[str, int] | None) -> str | None:
    counts = ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in (files or {}).items())
    return None if files is None else counts or "none"


def skip(
    name: PipelineArgument,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="The files.")],
    yes: YesOption = False,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Give up on files that are set aside or waiting."""
    _propose(states.skip(Workspace.open(config), name, paths), yes, as_json)


def accept(
    name: PipelineArgument,
    paths: Annotated[list[str] | None, typer.Option("--path", help="Only this file.", metavar="PATH")] = None,
    yes: YesOption = False,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Let a replace or a correction remove more rows than max_shrink allows, once."""
    _propose(accepting.accept(Workspace.open(config), name, paths or ()), yes, as_json)


def discard(
    ids: Annotated[list[str] | None, typer.Argument(help="Poison messages; by default, all.")] = None,
    yes: YesOption = False,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Delete poison messages that no retry will cure."""
    _propose(run_control.discard(Workspace.open(config), ids or ()), yes, as_json)


def backfill(
    name: PipelineArgument,
    start: Annotated[
        str | None, typer.Option("--from", help="The first cursor value or modified time.", metavar="VALUE")
    ] = None,
    end: Annotated[str | None, typer.Option("--to", help="The last one.", metavar="VALUE")] = None,
    paths: Annotated[list[str] | None, typer.Option("--path", help="Only this file.", metavar="PATH")] = None,
    yes: YesOption = False,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Load a range again, without duplicates."""
    _propose(states.backfill(Workspace.open(config), name, start, end, paths or ()), yes, as_json)


def _propose(proposal: Proposal, yes: bool, as_json: bool) -> None:
    asks = not yes and sys.stdin.isatty()
    for line in proposal.effects if asks or not as_json else ():
        say(line, error=as_json)
    agreed = yes or (asks and typer.confirm("Go ahead?", err=True))
    run = proposal.apply() if agreed else None
    if as_json:
        say_json({"effects": proposal.effects, "done": agreed, "run": run})
    elif agreed:
        say_run(run) if run else say("Done")
    if not agreed:
        say("Nothing was changed" + ("" if asks else "; add --yes to go ahead"), error=True)
        raise typer.Exit(1 if asks else 2)
    if run and run.status is not RunStatus.SUCCEEDED:
        raise typer.Exit(1)
