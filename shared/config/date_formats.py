"""Dates in the names of folders and files."""

import re
from collections.abc import Collection
from datetime import datetime, tzinfo

from shared.common.errors import ConfigError

# {date} or {date:%Y/%m/%d}. A wildcard's {a,b} has a comma where this has a colon or ends.
FIELD = re.compile(r"\{([A-Za-z_]\w*)(?::([^{}]*))?\}")
DIRECTIVE = re.compile(r"%(.?)")
DAY = "%Y-%m-%d"  # the format of a field that gives none


def check_format(format: str) -> None:
    """Raise ConfigError unless this strftime format can spell a date in a path."""
    if not (found := DIRECTIVE.findall(format)) or not set(found) <= set("YymdbBHMS"):
        raise ConfigError(
            f"{format!r} is not a format for a date in a path; write it as in %Y/%m/%d, "
            "with %Y %y %m %b %B %d %H %M %S"
        )


def check_fields(template: str, known: Collection[str]) -> None:
    """Raise ConfigError if a `{field}` of the template is unknown or has a bad date format."""
    for name, format in FIELD.findall(template):
        if name not in known:
            choices = ", ".join(f"{{{each}:%Y/%m/%d}}" for each in known)
            raise ConfigError(f"{{{name}}} is not known here; use {choices}")
        check_format(format or DAY)


def fill_dates(template: str, zone: tzinfo, **times: datetime) -> str:
    """Replace each `{field:format}` of the template with that time, in the given zone."""
    return FIELD.sub(lambda field: times[field[1]].astimezone(zone).strftime(field[2] or DAY), template)
