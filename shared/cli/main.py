"""The `lakeload` command. Exit 0: all is loaded. 1: something failed or is set aside. 2: wrong usage."""

import logging
import os
import sys
from typing import Annotated

import typer

from shared.cli import (
    auditing,
    browsing,
    demo,
    flagging,
    mending,
    previewing,
    printing,
    running,
    starter,
    steering,
    watching,
)
from shared.cli.common import say
from shared.errors import ConfigError, LakeloadError
from shared.redaction import describe_error
from shared.version import VERSION

app = typer.Typer(
    help="Incremental loads into SQL, exactly once.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"lakeload {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Declares the options that stand before a command."""


for command in (
    demo.demo,
    starter.init,
    previewing.preview,
    running.run,
    running.runs,
    watching.check,
    watching.status,
    auditing.explain,
    auditing.verify,
    browsing.ui,
    steering.pause,
    steering.resume,
    steering.cancel,
    steering.retry,
    mending.skip,
    mending.accept,
    mending.discard,
    mending.backfill,
    mending.state,
    flagging.flags,
    printing.ddl,
    printing.schema,
):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    debugging = bool(os.environ.get("LAKELOAD_DEBUG"))
    logging.basicConfig(format="%(message)s")
    logging.getLogger("lakeload").setLevel(logging.DEBUG if debugging else logging.WARNING)
    try:
        app(arguments, prog_name="lakeload")
    except Exception as error:
        if debugging:
            raise
        say(describe_error(error), error=True)
        if not isinstance(error, LakeloadError | OSError):
            say("This is a fault in lakeload. Set LAKELOAD_DEBUG=1 to see where it is.", error=True)
        sys.exit(2 if isinstance(error, ConfigError) else 1)
