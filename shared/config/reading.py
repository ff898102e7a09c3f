"""The options that say how a file is read."""

import codecs
import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, field_validator, model_validator

from shared.common.columns import ColumnType, fold_name, parse_type
from shared.config.base import Model, OneOrMore
from shared.config.timezones import TimeZone

Format = Literal["csv", "tsv", "jsonl", "json", "parquet", "excel"]

_CHARACTERS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "none": ""}
_SAME_PART = str.maketrans("ybBAIZ", "YmmaHz")  # of a date format


class ColumnOptions(Model):
    """Renames a column of a file, sets its type or leaves it out."""

    name: str | None = None
    """The column's name in the sink."""
    type: str | None = None
    """Such as text, integer, decimal(19,4), date or timestamp."""
    skip: bool = False
    """Leave this column out."""

    @field_validator("type")
    @classmethod
    def _known_type(cls, declaration: str | None) -> str | None:
        if declaration is not None:
            parse_type(declaration)
        return declaration


def _as_mapping(written: Any) -> Any:
    if not isinstance(written, dict | list | tuple):
        return written
    columns: dict[str, Any] = {}
    for entry in [{name: written[name]} for name in written] if isinstance(written, dict) else written:
        if isinstance(entry, dict) and len(entry) != 1:
            raise ValueError(
                "write each column as its name, as `name: type`, or as `name: {name: new_name, type: text}`; "
                'inside [ ] or { }, quote a type that has a comma: "decimal(19,4)"'
            )
        name, value = next(iter(entry.items())) if isinstance(entry, dict) else (entry, None)
        if isinstance(name, bool) or name is None:
            raise ValueError(f"YAML reads one column's name as {name}; put that name in quotes")
        if fold_name(str(name)) in map(fold_name, columns):
            raise ValueError(f"the column {name!r} is listed twice")
        columns[str(name)] = {"type": value} if value is None or isinstance(value, str) else value
    return columns


_Written = dict[str, ColumnOptions | str | None]
Columns = Annotated[
    dict[str, ColumnOptions],
    BeforeValidator(_as_mapping, json_schema_input_type=_Written | list[str | _Written]),
]


class ReadOptions(Model):
    """Says how a file is unpacked, split into columns and typed."""

    format: Format | None = None
    """By default, what the file's extension says; csv for an unknown one."""
    compression: Literal["gzip", "zstd", "zip", "none"] | None = None
    """By default, what the file's extension says."""
    members: str = "*"
    """A wildcard for the files to read inside a zip."""
    encoding: str = "utf-8"
    """Of a text file, such as windows-1252 or utf-16."""
    delimiter: str | None = None
    """One character, or tab. By default comma, semicolon, tab or pipe, whichever the file uses."""
    quote: str = '"'
    """The character that encloses a field, or none."""
    escape: str = ""
    """The character that escapes a quote, in files that do not double it. Data Factory writes a backslash."""
    trailing_delimiter: bool | None = None
    """Whether each row ends with a delimiter. By default, as the first rows do."""
    skip_rows: NonNegativeInt | None = None
    """How many lines stand above the header, empty ones too. By default a title is recognised."""
    header: bool = True
    """Whether the first row names the columns."""
    units_row: Literal["skip", "load"] | None = None
    """What a row of units under the header, such as (kg) or €, does. By default it is a bad row."""
    totals_row: Literal["skip", "load"] | None = None
    """What a last row of figures that is labelled Total does. By default it is a bad row."""
    columns: Columns = Field(default_factory=dict)
    """Types and new names, by the file's column names. A list also selects; without a header it names."""
    select: Literal["all", "listed"] = "all"
    """With listed, which a list of columns implies, only the columns in `columns` load."""
    date_format: OneOrMore = ()
    """How dates are spelled, such as %d/%m/%Y."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. By default, the only one that the column's values allow."""
    thousands: Literal[",", ".", " ", "'", ""] | None = None
    """The thousands separator, or "" for none. By default, the only one that the column's values allow."""
    assume_timezone: TimeZone | None = None
    """The zone of times that name none, where one side has time zones and the other does not."""
    null_values: OneOrMore = ()
    """Texts that stand for null, besides an empty field."""
    sheet: str | None = None
    """The name of the sheet to read, in a workbook that has data on several."""
    _sink_leaves_out: bool = False

    @model_validator(mode="before")
    @classmethod
    def _a_list_selects(cls, written: Any) -> Any:
        if (
            isinstance(written, dict)
            and isinstance(columns := written.get("columns"), list | tuple)
            and columns
        ):
            return {"select": "listed", **written}
        return written

    @field_validator("sheet", mode="before")
    @classmethod
    def _a_year_is_a_name(cls, sheet: Any) -> Any:
        return str(sheet) if type(sheet) is int else sheet

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is not an encoding; try utf-8, windows-1252 or utf-16") from None
        return codecs.lookup(encoding).name

    @field_validator("date_format")
    @classmethod
    def _readable_formats(cls, formats: tuple[str, ...]) -> tuple[str, ...]:
        for format in formats:
            parts = "".join(re.findall("%(.?)", format.replace("%%", ""))).translate(_SAME_PART)
            dated = {"Y", "m"} <= set(parts) or ("H" in parts and not set(parts) & set("Ymdz"))
            if (
                not dated
                or set(parts) - set("YmdaHMSfpz")
                or len(set(parts)) < len(parts)
                or format[-1] == "%"
            ):
                raise ValueError(
                    f"{format!r} is not a date format; write it as in %d/%m/%Y %H:%M:%S, "
                    "with %Y %y %m %b %B %d %a %A %H %I %M %S %f %p %z %Z"
                )
            if "%I" in format and "%p" not in format:
                raise ValueError(f"{format!r} has %I without %p; for a 24-hour clock write %H")
        return formats

    @field_validator("delimiter", "quote", "escape")
    @classmethod
    def _one_character(cls, written: str | None) -> str | None:
        character = written and _CHARACTERS.get(written.lower(), written)
        if character and (len(character) > 1 or not character.isascii() or character in "\r\n\0"):
            raise ValueError(f"{written!r} is not one ASCII character; write it as in ';', '|' or tab")
        return character

    @model_validator(mode="after")
    def _consistent_reading(self) -> Self:
        if self.delimiter == "":
            raise ValueError("`delimiter` is empty; leave it out, or write it as in ';', '|' or tab")
        if self.delimiter in (self.quote, self.escape):
            raise ValueError("`delimiter` must differ from `quote` and `escape`")
        if self.decimal and self.decimal == self.thousands:
            raise ValueError("`decimal` and `thousands` must differ")
        if self.select == "listed" and not self.columns:
            raise ValueError("`select: listed` needs `columns`")
        loaded = [fold_name(column.name or name) for name, column in self.columns.items() if not column.skip]
        if twice := [name for name in loaded if loaded.count(name) > 1]:
            raise ValueError(f"`columns` gives two columns the name {twice[0]!r}")
        return self

    @property
    def leaves_out_columns(self) -> bool:
        """Tell whether a file may hold values that must not be kept or shown."""
        skips = any(column.skip for column in self.columns.values())
        return skips or self.select == "listed" or self._sink_leaves_out

    def hiding_values(self) -> Self:
        """Copy the options for a sink that leaves columns out itself."""
        copy = self.model_copy()
        copy._sink_leaves_out = True
        return copy

    def declared_types(self) -> dict[str, ColumnType]:
        """Give the types that `columns` sets, by the sink's column names, which a reader's batches use."""
        return {
            column.name or name: parse_type(column.type)
            for name, column in self.columns.items()
            if column.type and not column.skip
        }
