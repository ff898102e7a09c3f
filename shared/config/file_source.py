"""A source of files."""

import re
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, PositiveInt, model_validator

from shared.config.base import Duration, OneOrMore, checked_by
from shared.config.date_formats import DIRECTIVE, FIELD, check_fields, check_format
from shared.config.reading import ReadOptions


def _check_dates(files: str) -> None:
    check_fields(files, ["date"])


def _not_seconds(written: Any) -> Any:
    """pydantic would take 20240131 for a count of seconds since 1970."""
    if re.fullmatch(r"[-+]?[\d.]+", str(written)):
        raise ValueError("write a date as 2024-01-31, or a time as 2024-01-31T06:00:00Z")
    return written


class FileSource(ReadOptions):
    """Reads the files that match a wildcard, in a folder or a storage container."""

    connection: str
    files: Annotated[str, AfterValidator(checked_by(_check_dates))]
    """A wildcard: * and ? stay within a folder, ** crosses folders, and {date:%Y/%m/%d} is any date."""
    relist_every: Duration = timedelta(days=1)
    """With {date} in `files`, how often a triggered run lists the old folders as well as the recent ones."""
    latest_folder: str | None = None
    """The folder that holds dated folders. `files` then applies within the one with the greatest date."""
    folder_format: Annotated[str, AfterValidator(checked_by(check_format))] | None = None
    """How the dated folders are named, such as %d-%m-%Y. By default, any usual way with the year first."""
    marker: str | None = None
    """The name of a file, such as _SUCCESS, that a triggered run waits for in the latest folder."""
    quiet_for: Duration = timedelta(seconds=30)
    """Without a marker, how long the latest folder must be unchanged before a triggered run takes it."""
    wait_for: Duration = timedelta(minutes=20)
    """How long a triggered run waits for the latest folder to be complete, before it fails."""
    exclude: OneOrMore = ()
    start_from: Annotated[datetime | None, BeforeValidator(_not_seconds)] = None
    """On the first run only, files modified before this are recorded as skipped."""
    on_overwrite: Literal["replace", "append"] | None = None
    """What a loaded file's new content does to its rows. With neither, the file is held."""
    duplicates: Literal["skip", "load"] | None = None
    """What to do with a copy of a loaded file that is still there. With neither, the copy is held."""
    bad_rows: Literal["fail", "skip"] = "fail"
    """With skip, good rows load and bad ones go to the rejects table."""
    max_bad_rows: PositiveInt = 100
    """With bad_rows: skip, a file with more bad rows than this is set aside whole."""
    max_files: PositiveInt | None = None
    """The most files that one job, which is one commit, may load."""

    @model_validator(mode="after")
    def _consistent_dates(self) -> Self:
        dated = FIELD.search(self.files)
        if "relist_every" in self.model_fields_set and not dated:
            raise ValueError("relist_every applies only where `files` holds a {date}; remove it")
        if self.latest_folder is None:
            if needless := {"folder_format", "marker", "quiet_for", "wait_for"} & self.model_fields_set:
                raise ValueError(f"{min(needless)} applies to latest_folder only; add that, or remove it")
            return self
        if dated or set(self.latest_folder) & set("*?{") or ".." in self.latest_folder.split("/"):
            raise ValueError(
                "latest_folder is the plain name of the folder that holds the dated ones, such as "
                "reference/, and `files` a wildcard within one of them; their dates go in folder_format"
            )
        if self.folder_format and not {"Y", "y"} & set(DIRECTIVE.findall(self.folder_format)):
            raise ValueError("folder_format needs the year, %Y, to tell which folder is the latest")
        if self.marker is not None and (not self.marker or set(self.marker) & set("*?")):
            raise ValueError("marker is one file's exact name, such as _SUCCESS")
        if self.marker is None and self.wait_for <= self.quiet_for:
            raise ValueError("wait_for must be longer than quiet_for")
        return self
