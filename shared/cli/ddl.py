"""`ddl` and `schema`."""

from typing import Annotated

import typer

from shared.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, say, say_json
from shared.common.presentation import json_text
from shared.engine.workspace import Workspace
lazy from shared.config.json_schema import json_schema
lazy from shared.operations.ddl import provisions


def ddl(
    connection: Annotated[str | None, typer.Argument(help="A database connection; by default, all.")] = None,
    user: Annotated[
        str | None, typer.Option("--user", help="Who loads; by default, who connects.", metavar="NAME")
    ] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Print the tables and grants that lakeload needs, for a DBA who grants no DDL."""
    found = provisions(Workspace.open(config), connection, user)
    if as_json:
        say_json(found)
        return
    for each in found:
        if each.lines:
            say(f"-- Run this in {each.database!r}, the database of connection {each.connection!r}.")
            say("\n".join(each.lines) + "\n")


def schema(as_json: JsonOption = False) -> None:
    """Print the JSON Schema of pipelines.yaml, for editors."""
    typer.echo(json_text(json_schema()))
