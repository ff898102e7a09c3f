"""The options that table and lake sinks share."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

from shared.config.base import Model, OneOrMore
from shared.config.modes import MODE_TRAITS, ModeTraits

_SHARE = r"^(?:(100|\d\d?(?:\.\d+)?) ?%|([01](?:\.0+)?|0?\.\d+))$"


def _parse_share(value: Any) -> float:
    if not (match := re.match(_SHARE, str(value))):
        raise ValueError(f"{value!r} is not a share of the rows; write it as 90%, from 0% to 100%")
    return float(match[1]) / 100 if match[1] else float(match[2])


Share = Annotated[
    float, BeforeValidator(_parse_share), WithJsonSchema({"type": ["string", "number"], "pattern": _SHARE})
]


class SinkOptions(Model):
    """Holds the options that every sink has."""

    connection: str
    mode: str = "append"
    max_shrink: Share = 0.5
    """How much of 100 rows or more a replace or a correction may remove. Only 100% lets it leave none."""
    carry_over: OneOrMore = ()
    """After an edit, goes on from the earlier ledger or watermark. `lakeload check` gives the code."""
    unrelated_rows: OneOrMore = ()
    """Says that the rows already in the sink are not this pipeline's. `lakeload check` gives the code."""

    @property
    def place(self) -> str:
        """Name what the sink writes within its connection."""
        raise NotImplementedError

    @property
    def traits(self) -> ModeTraits:
        """Tell what the sink's mode does."""
        return MODE_TRAITS[self.mode]


ADDED_SINKS: dict[str, type[SinkOptions]] = {}  # by the key that picks each; see `register_sink`
