"""`preview`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer
lazy from pydantic import ValidationError

from shared.cli.common import DEFAULT_CONFIG, ConfigOption, JsonOption, say, say_json, say_table
from shared.common.errors import ConfigError
from shared.common.presentation import counted
lazy from shared.config.file_source import FileSource
lazy from shared.config.reading import ReadOptions
lazy from shared.engine.workspace import Workspace
lazy from shared.operations.preview import Preview, preview_file

_SHOWN = 40  # characters of a value in the table


def preview(
    file: Annotated[str, typer.Argument(help="A file here or, with --pipeline, a path in its source.")],
    pipeline: Annotated[str | None, typer.Option(help="Read with this pipeline's options.")] = None,
    rows: Annotated[int, typer.Option(min=0, help="How many rows to show.")] = 10,
    format: Annotated[str | None, typer.Option(help="csv, tsv, jsonl, json, parquet or excel.")] = None,
    compression: Annotated[str | None, typer.Option(help="gzip, zstd, zip or none.")] = None,
    members: Annotated[str | None, typer.Option(help="A wildcard for the files inside a zip.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as windows-1252 or utf-16.")] = None,
    delimiter: Annotated[str | None, typer.Option(help="One character, or tab.")] = None,
    quote: Annotated[str | None, typer.Option(help="What encloses a field, or none.")] = None,
    escape: Annotated[str | None, typer.Option(help="What escapes a quote that is not doubled.")] = None,
    skip_rows: Annotated[int | None, typer.Option(help="How many lines stand above the header.")] = None,
    header: Annotated[bool | None, typer.Option(help="Whether the first row names the columns.")] = None,
    units_row: Annotated[str | None, typer.Option(help="skip or load a first row of units.")] = None,
    totals_row: Annotated[str | None, typer.Option(help="skip or load a last row of totals.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark.")] = None,
    thousands: Annotated[str | None, typer.Option(help="The thousands separator.")] = None,
    date_format: Annotated[list[str] | None, typer.Option(help="Such as %d/%m/%Y; may repeat.")] = None,
    null_values: Annotated[list[str] | None, typer.Option(help="A text that means null; may repeat.")] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    as_json: JsonOption = False,
) -> None:
    """Show how a file will be read: its dialect, columns, types and first rows."""
    arguments = dict(locals())
    written = {key: value for key, value in arguments.items() if value is not None}
    opened: Callable[[], BinaryIO] | None = partial(_open_here, file) if Path(file).is_file() else None
    if pipeline:
        configured, opened = _from_pipeline(config, pipeline, file, opened)
        written = configured | written
    if opened is None:
        raise ConfigError(
            f"There is no file {file}" + f", here or in the source of {pipeline}" * bool(pipeline)
        )
    options = _options({key: value for key, value in written.items() if key in ReadOptions.model_fields})
    found = preview_file(opened, Path(file).name, options, rows)
    if as_json:
        say_json(found)
    else:
        _show(found)
    if found.bad_row_count:
        raise typer.Exit(1)


def _open_here(file: str) -> BinaryIO:
    return open(file, "rb")


def _from_pipeline(
    config: Path, name: str, path: str, opened: Callable[[], BinaryIO] | None
) -> tuple[dict[str, Any], Callable[[], BinaryIO] | None]:
    """The options that it sets and, unless the file is here, a way to open the one in its source."""
    workspace = Workspace.open(config)
    source = workspace.pipeline(name).source
    if not isinstance(source, FileSource):
        raise ConfigError(f"Pipeline {name!r} reads a database, so it has no options for files")
    if opened is None and (file := (lake := workspace.lake(source.connection)).stat(path)):
        opened = partial(lake.open, file)
    return {key: getattr(source, key) for key in source.model_fields_set}, opened


def _options(written: dict[str, Any]) -> ReadOptions:
    try:
        return ReadOptions.model_validate(written)
    except ValidationError as error:
        fault = error.errors()[0]
        flag = "".join(f"--{str(key).replace('_', '-')}: " for key in fault["loc"][:1])
        raise ConfigError(flag + fault["msg"].removeprefix("Value error, ")) from None


def _show(found: Preview) -> None:
    for fact, value in found.dialect.items():
        say(f"{fact}: {value}")
    say()
    if found.types:
        shortened = ([_short(value) for value in row] for row in found.rows)
        say_table(list(found.types), [list(found.types.values()), *shortened])
        say()
    say(f"{counted(found.row_count, 'row')}, {counted(found.bad_row_count, 'bad row')}")
    for row in found.bad_rows:
        say(f"  {row}")


def _short(value: str | None) -> str | None:
    return value and value[:_SHOWN] + "…" * (len(value) > _SHOWN)
