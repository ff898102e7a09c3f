"""The `lakeload` command. Exit 0: all is loaded. 1: something failed or is set aside. 2: wrong usage."""

import logging
import os
import sys
from typing import Annotated

import typer

from shared.cli import ddl, demo, init, preview, run, run_control, state, status, verify
from shared.cli.common import say
from shared.common.errors import ConfigError, LakeloadError
from shared.common.redaction import describe_error
from shared.common.version import VERSION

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
    init.init,
    preview.preview,
    run.run,
    run.runs,
    status.check,
    status.status,
    verify.explain,
    verify.verify,
    status.ui,
    run_control.pause,
    run_control.resume,
    run_control.cancel,
    run_control.retry,
    state.skip,
    state.accept,
    state.discard,
    state.backfill,
    state.state,
    run_control.flags,
    ddl.ddl,
    ddl.schema,
):
    app.command()(command)


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and turn an error into a message and an exit code."""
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
