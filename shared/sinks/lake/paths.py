"""The paths of a lake sink."""

import re

from shared.config.date_formats import DAY, DIRECTIVE, FIELD

_DATE_PARTS = {"Y": r"\d{4}", "b": r"\w+", "B": r"\w+"}


def plain_path(path: str) -> str:
    """Drop the empty and `.` parts of a path."""
    return "/".join(name for name in path.split("/") if name not in ("", "."))


def any_date_pattern(template: str) -> str:
    """Make the regular expression for a sink's folder on any date."""

    def part(found: re.Match[str]) -> str:
        if found[1] is None:
            return re.escape(found[0])
        return DIRECTIVE.sub(lambda each: _DATE_PARTS.get(each[1], r"\d\d"), re.escape(found[2] or DAY))

    return re.sub(f"{FIELD.pattern}|[^{{]+", part, template)
