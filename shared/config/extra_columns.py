"""Columns that a load adds to a file's own."""

import re
from string import Formatter
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from shared.common.columns import parse_type
from shared.config.base import Model

FIELDS = ("path", "folder", "name", "stem", "part", "date", "modified", "run_id", "load_time")


class ExtraColumn(Model):
    """Adds a column, whose value comes from a template or from a match in the file's path."""

    value: str | None = None
    """Text with any of {path} {folder} {name} {stem} {part[N]} {date} {modified} {run_id} {load_time}."""
    match: str | None = None
    """A regular expression, searched for in the path; its first group is the value."""
    type: str | None = None
    """The column's type, where the value is not to be text."""

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if (self.value is None) == (self.match is None):
            raise ValueError("give either value or match")
        if self.type:
            parse_type(self.type)
        try:
            if self.match is not None and not re.compile(self.match).groups:
                raise ValueError("match needs a group in parentheses, which becomes the value")
        except re.error as error:
            raise ValueError(f"match is not a regular expression: {error}") from None
        for field in self.fields:
            if not re.fullmatch(r"part\[\d+]", field) and (field not in FIELDS or field == "part"):
                known = ", ".join(f"{{{name}}}" for name in FIELDS).replace("part", "part[0]")
                raise ValueError(f"{{{field}}} is not known; use {known}")
        return self

    @property
    def fields(self) -> list[str]:
        """List the `{fields}` that the template uses."""
        return [field for _, field, _, _ in Formatter().parse(self.value or "") if field is not None]


def _from_template(value: Any) -> Any:
    return {"value": value} if isinstance(value, str) else value


ExtraColumns = dict[
    str, Annotated[ExtraColumn, BeforeValidator(_from_template, json_schema_input_type=str | ExtraColumn)]
]
