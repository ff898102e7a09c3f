"""A folder of a lake as a sink."""

import re
from typing import Annotated, Any, Literal, Self, override

from pydantic import AfterValidator, BeforeValidator, WithJsonSchema, model_validator

from shared.common.errors import ConfigError
from shared.config.base import checked_by
from shared.config.database_source import WINDOW_FIELDS, DatabaseSource
from shared.config.date_formats import FIELD, check_fields
from shared.config.file_source import FileSource
from shared.config.sink import SinkOptions

_BYTES = {"KB": 2**10, "MB": 2**20, "GB": 2**30}
_SIZE = r"^([1-9]\d{0,5}) ?(KB|MB|GB)$"


def _parse_size(value: Any) -> int:
    if not (match := re.match(_SIZE, str(value))):
        raise ValueError(f"{value!r} is not a size; write it as 500KB, 128MB or 1GB")
    return int(match[1]) * _BYTES[match[2]]


def _check_path(path: str) -> None:
    check_fields(path, WINDOW_FIELDS)
    if found := re.search(r'[:*?"<>|{}\\\x00-\x1f]', FIELD.sub(lambda field: field[2] or "", path)):
        raise ConfigError(
            f"{found[0]!r} breaks Spark or Windows; write a path as in logs/{{run_time:%Y-%m-%d/%H%M}}/"
        )
    if ".." in path.split("/"):
        raise ConfigError("it leaves its connection with '..'; move the connection instead")


Size = Annotated[int, BeforeValidator(_parse_size), WithJsonSchema({"type": "string", "pattern": _SIZE})]


class LakeSink(SinkOptions):
    """Writes files to a folder or a storage container."""

    path: Annotated[str, AfterValidator(checked_by(_check_path))]
    """A folder, with any of {run_time}, {window_start} and {window_end}. With mode: replace, a file."""
    format: Literal["parquet", "csv", "copy"] = "parquet"
    """With copy, files keep their names and their bytes."""
    mode: Literal["append", "replace"] = "append"
    """With replace, each run writes all of a database source over one file."""
    file_size: Size = 256 * 2**20
    """The size at which rows from a database go on in a new file."""

    @property
    @override
    def place(self) -> str:
        return self.path

    @model_validator(mode="after")
    def _path_suits_the_mode(self) -> Self:
        if self.traits.adds and self.path.lower().endswith((".parquet", ".csv")):
            raise ValueError(
                "`path` is a folder, in which lakeload names the files; end it with /, or set mode: replace"
            )
        if self.traits.replaces and self.format != "copy":
            if not self.path.lower().endswith(f".{self.format}"):
                raise ValueError(f"with mode: replace, `path` names one {self.format} file: x.{self.format}")
            if "file_size" in self.model_fields_set:
                raise ValueError("mode: replace writes one file; remove `file_size`")
        return self

    def check_source(self, source: FileSource | DatabaseSource, has_extra_columns: bool) -> None:
        """Raise ValueError if this sink's options do not suit the pipeline's source."""
        if isinstance(source, DatabaseSource):
            if self.format == "copy":
                raise ValueError("format: copy is for files; write a database's rows as parquet or csv")
            return
        if self.traits.replaces or "file_size" in self.model_fields_set:
            raise ValueError(
                "each source file becomes one file in the lake; remove the sink's `mode` and `file_size`"
            )
        if any(name != "run_time" for name, _ in FIELD.findall(self.path)):
            raise ValueError("files are not picked by a window; use {run_time} in the sink's path")
        if source.bad_rows == "skip":
            raise ValueError("a lake has no table for rejected rows; remove bad_rows: skip")
        if self.format == "copy" and (has_extra_columns or source.columns):
            raise ValueError("format: copy changes no byte; remove `columns` and `extra_columns`")
