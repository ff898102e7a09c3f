"""`flags`."""

from typing import Annotated

import typer

from shared.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, say, say_json, say_table
from shared.workspace import Workspace
lazy from shared.flows.flags import Flags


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
