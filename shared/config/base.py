"""What the models of pipelines.yaml share."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema

from shared.common.errors import ConfigError

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION = r"^(\d+(?:\.\d+)?) ?(ms|s|m|h|d|w)$"
_NAME = r"^(?=.*[A-Za-z0-9])[A-Za-z0-9_.-]{1,100}$"


class Model(BaseModel):
    """Makes a part of pipelines.yaml immutable, and refuses unknown keys in it."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def parse_duration(value: Any) -> timedelta:
    """Parse a duration such as 30s, 5m, 4h or 7d. Raises ValueError."""
    if isinstance(value, timedelta):
        return value
    match = re.match(_DURATION, str(value))
    if not match:
        raise ValueError(f"{value!r} is not a duration; write it as 30s, 5m, 4h or 7d")
    seconds = float(match[1]) * _SECONDS[match[2]]
    if seconds > 36500 * _SECONDS["d"]:
        raise ValueError(f"{value!r} is too long; the most is 36500d")
    return timedelta(seconds=seconds)


def checked_by(check: Callable[[str], object]) -> Callable[[str], str]:
    """Make a validator that keeps the text, and reports the check's ConfigError at the key's line."""

    def validate(text: str) -> str:
        try:
            check(text)
        except ConfigError as error:
            raise ValueError(str(error)) from None
        return text

    return validate


def _check_name(name: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise ValueError(
            "a name is made of letters (a to z), digits, _, - and ., at most 100 in all; rename it"
        )
    return name


def _check_sql(sql: str) -> str:
    if not sql.strip():
        raise ValueError("needs a statement, such as EXEC dbo.Refresh")
    return sql


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Duration = Annotated[
    timedelta, BeforeValidator(parse_duration), WithJsonSchema({"type": "string", "pattern": _DURATION})
]
Name = Annotated[str, AfterValidator(_check_name), WithJsonSchema({"type": "string", "pattern": _NAME})]
Sql = Annotated[str, AfterValidator(_check_sql)]
OneOrMore = Annotated[tuple[str, ...], BeforeValidator(_as_list, json_schema_input_type=str | list[str])]
