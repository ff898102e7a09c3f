"""What a file's path says about its rows, by which two files with the same content can differ."""

import posixpath
import re
from contextlib import suppress
from datetime import date

from shared.config.date_formats import DAY, DIRECTIVE, FIELD
from shared.config.file_source import FileSource
from shared.config.reading import ReadOptions
from shared.formats.reader import compression_of
from shared.sources.files.discovery import Discovery
from shared.transform.extra_columns import date_in

_WILDCARD = re.compile(r"\*+/?|\?|\[[^]]*]|\{[^}]*}")
_DATE_PARTS = {"Y": r"(\d{4})", "b": r"([^\W\d]+)", "B": r"([^\W\d]+)"}
_NUMBER = re.compile(r"\d+")
_BY_NAME = ReadOptions()
_BEFORE_YEAR = re.compile(r"(?<!\d)(?=\d{4})")


def _dates_pattern(source: FileSource) -> re.Pattern[str]:
    """Its groups are the parts of each {date} in `files`."""
    pattern, position = "", 0
    for field in FIELD.finditer(source.files):
        pattern += ".*?".join(map(re.escape, _WILDCARD.split(source.files[position : field.start()])))
        pattern += DIRECTIVE.sub(lambda it: _DATE_PARTS.get(it[1], r"(\d\d?)"), re.escape(field[2] or DAY))
        position = field.end()
    rest = ".*?".join(map(re.escape, _WILDCARD.split(source.files[position:])))
    return re.compile(pattern + rest, re.IGNORECASE | re.DOTALL)


class PathValues:
    """Compares paths by their dated folder, and by each `{date}` and `match` of the pipeline."""

    def __init__(self, discovery: Discovery) -> None:
        self._discovery, columns = discovery, discovery.pipeline.extra_columns.values()
        self._dates = _dates_pattern(discovery.source)
        self._matches = [re.compile(each.match) for each in columns if each.match]
        self._has_date_column = any("date" in each.fields for each in columns)
        self._merges = discovery.pipeline.sink.traits.merges

    def differ(self, one: str, other: str) -> bool:
        """Tell whether both paths give a value, and not the same. To an upsert, any date is such a value."""
        if self._merges and has_other_date(one, other):
            return True
        pairs = zip(self._values(one), self._values(other), strict=True)
        return any(ours and theirs and ours != theirs for ours, theirs in pairs)

    def _values(self, path: str) -> list[object]:
        dates, day = self._dates.fullmatch(path), None
        if self._has_date_column:
            with suppress(ValueError):
                day = date_in(path)
        is_latest = self._discovery.source.latest_folder is not None
        return [
            is_latest and path.removesuffix(self._discovery.relative(path)),
            dates and [part.lstrip("0").lower() for part in dates.groups()],
            day,
            *((found := match.search(path)) and found[1] for match in self._matches),
        ]


def unpacked_path(path: str) -> str:
    """Give a path without its compression suffix."""
    return path if compression_of(path, _BY_NAME) == "none" else path.rpartition(".")[0]


def dates_in(path: str) -> set[date]:
    """Find every date in a path that is written with the year first."""
    dates = set()
    for part in _BEFORE_YEAR.split(path):
        with suppress(ValueError):
            dates.add(date_in(part))
    return dates


def has_other_date(earlier: str, path: str) -> bool:
    """Tell whether a path lacks a date of the earlier one, and has another."""
    old, new = dates_in(earlier), dates_in(path)
    return bool(old - new and new - old)


def is_next_delivery(earlier: str, path: str) -> bool:
    """Tell whether a path is named like another of a series, and not like a copy or an archive of it."""
    (old_folder, old_name), (folder, name) = map(posixpath.split, (earlier, path))
    if _NUMBER.sub("0", old_folder) != _NUMBER.sub("0", folder):
        return False
    return _NUMBER.sub("0", old_name) == _NUMBER.sub("0", name) or old_name.partition(".")[0] not in name
