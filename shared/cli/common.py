"""What the commands share: their options, and how they print."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from shared.common.presentation import cell_text, json_text
from shared.common.redaction import redact

DEFAULT_CONFIG = Path("pipelines.yaml")

ConfigOption = Annotated[Path, typer.Option("--config", help="The configuration file.", metavar="FILE")]
NamesArgument = Annotated[list[str] | None, typer.Argument(help="Pipelines; by default, all.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

# A file's name or a cell may hold an escape sequence, which a terminal would obey.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(10), *range(11, 32), *range(127, 160))}


def say(text: str = "", *, error: bool = False) -> None:
    """Print a line without secrets, and with its control characters escaped."""
    typer.echo(redact(text).translate(_CONTROLS), err=error)


def say_json(value: Any) -> None:
    """Print a result as JSON, without secrets."""
    typer.echo(json_text(value))


def say_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows under their headers, in aligned columns."""
    lines = [list(headers), *([cell_text(cell).replace("\n", "\\n") for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
