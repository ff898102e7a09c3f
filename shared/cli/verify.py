"""`verify` and `explain`."""

from typing import Annotated

import typer

from shared.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, NamesArgument, say, say_json
from shared.common.presentation import cell_text, counted
from shared.engine.workspace import Workspace
lazy from shared.operations import explain as explaining
lazy from shared.operations import verify as verifying
lazy from shared.operations.arguments import pipeline_names


def verify(
    names: NamesArgument = None,
    deep: Annotated[bool, typer.Option("--deep", help="Read the source again, and compare values.")] = False,
    archived: Annotated[
        bool, typer.Option("--archived", help="Loaded files and rows may have left the source.")
    ] = False,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Audit the source against the ledger, and both against the sink."""
    workspace, audits = Workspace.open(config), []
    for name in pipeline_names(workspace, names or ()):
        audits.append(audit := verifying.verify(workspace, name, deep=deep, archived=archived))
        if as_json:
            continue
        say(f"{name}: {audit.verdict}" + (f" ({counted(audit.count, 'difference')})" if audit.count else ""))
        for each in audit.discrepancies:
            say(f"  {each.path}: {each.message}" if each.path else f"  {each.message}")
        if unlisted := audit.count - len(audit.discrepancies):
            say(f"  and {unlisted:,} more")
        if audit.waiting:
            say(f"  Waiting for the next run: {counted(audit.waiting, 'file')}")
        for label, lines in (
            ("Note", audit.notes),
            ("Checked", audit.checked),
            ("Not checked", audit.unchecked),
        ):
            for line in lines:
                say(f"  {label}: {line}")
    if as_json:
        say_json(audits)
    if not all(audit.ok for audit in audits):
        raise typer.Exit(1)


def explain(
    path: Annotated[str, typer.Argument(help="A file's path in its connection, or its URL.")],
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Tell why a file was, or was not, loaded."""
    found = explaining.explain(Workspace.open(config), path)
    if as_json:
        say_json(found)
    for each in () if as_json else found:
        if each.verdict is explaining.Verdict.UNMATCHED:
            say(f"No pipeline matches {each.path}: {each.reason}")
            continue
        say(f"{each.pipeline}: {each.path} is {each.verdict.replace('_', ' ')}")
        if each.reason:
            say(f"  {each.reason}")
        if each.rows is not None:
            gave = f"{each.output}" if each.output and not each.rows else counted(each.rows, "row")
            when = f" at {cell_text(each.loaded_at)}, by run {each.run}" if each.run else ""
            say(f"  Loaded{when}: {gave}" + (f", in {each.output}" if each.output and each.rows else ""))
        for event in each.history if len(each.history) > 1 else ():
            detail = event.reason or counted(event.rows, "row")
            say(f"  {cell_text(event.at)}  {event.run}  {event.action.replace('_', ' ')}: {detail}")
    if any(each.verdict is not explaining.Verdict.LOADED for each in found):
        raise typer.Exit(1)
