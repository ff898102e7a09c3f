"""Finds the folder with the greatest date in its name, and tells whether its upload has ended."""

import calendar
import functools
import heapq
import itertools
import re
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

from shared.common.errors import ValueFreeError
from shared.config.date_formats import DIRECTIVE
from shared.config.file_source import FileSource
from shared.control.clock import utc_now
from shared.engine.units import Problem
from shared.engine.workspace import Workspace
from shared.sources.files.dated_paths import is_padded, month_number
from shared.storage.base import Lake, LakeFile

type Levels = tuple[str, ...]  # a regular expression for each nested folder's name
type Parts = dict[str, int]  # of a date, by the letter of each one's directive

_KEY = r"(?:\w+=)?"
_TIME = r"(?:[T _-]?(?P<H>\d\d)(?:[-:._]?(?P<M>\d\d)(?:[-:._]?(?P<S>\d\d))?)?Z?)?"
_YEAR = r"(?P<Y>(?:19|20)\d\d)"
_YEAR_FIRST: list[Levels] = [
    (rf"{_KEY}{_YEAR}[-_.](?P<m>\d\d?)(?:[-_.](?P<d>\d\d?)(?!\d){_TIME})?",),
    (rf"{_KEY}{_YEAR}(?P<m>\d\d)(?P<d>\d\d){_TIME}",),
    (_KEY + _YEAR, rf"{_KEY}(?P<m>\d\d?)", rf"{_KEY}(?P<d>\d\d?)"),
]
_GREATEST = {"Y": 9999, "m": 12, "d": 31, "H": 23, "M": 59, "S": 59}
_LEAST = {"Y": 2000, "m": 1, "d": 1, "H": 0, "M": 0, "S": 0}
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 10.0  # seconds
_FUTURE = timedelta(days=31)  # a folder may be named for the end of its month


class LatestFolder:
    """Finds the latest dated folder, and waits for its upload to end."""

    def __init__(self, lake: Lake, source: FileSource) -> None:
        self.lake, self.source = lake, source
        names = (source.latest_folder or "").replace("\\", "/").split("/")
        self.parent = "".join(f"{name}/" for name in names if name not in ("", "."))
        format = source.folder_format
        self._layouts = [tuple(map(_regex, format.strip("/").split("/")))] if format else _YEAR_FIRST
        self._quiet: set[LakeFile] = set()  # the last listing that was found complete

    def find(self) -> str | None:
        """Give the latest folder's path, which ends in a slash. A date well in the future is passed over."""
        return next((path for path, is_future in self._newest_first() if not is_future), None)

    def in_the_future(self) -> list[str]:
        """List the folders that `find` passes over."""
        return [path for path, _ in itertools.takewhile(lambda each: each[1], self._newest_first())]

    def _newest_first(self) -> Iterator[tuple[str, bool]]:
        """Each folder, with whether it lies in the future. Only those on the way to it are listed."""
        horizon, found = list((utc_now() + _FUTURE).timetuple()[:6]), False
        folders = functools.cache(self.lake.folders)
        # Each candidate ranks as the greatest date that it could hold, so the first whole one is the answer.
        queue: list[tuple[list[int], str, Levels, list[tuple[str, int]]]] = [
            ([], self.parent, levels, []) for levels in self._layouts
        ]
        while queue:
            rank, path, levels, known = heapq.heappop(queue)
            if not levels:
                found = True
                yield path, [-number for number in rank] > horizon
                continue
            for name in folders(path):
                if (parts := _read(levels[0], name, dict(known))) is not None:
                    filled = (_GREATEST if levels[1:] else _LEAST) | parts
                    rank = [-number for number in filled.values()]
                    heapq.heappush(queue, (rank, f"{path}{name}/", levels[1:], list(parts.items())))
        unread = [name for name in folders(self.parent) if len(re.findall(r"\d", name)) >= 6]
        if unread and not found:
            raise ValueFreeError(
                f"No folder under {self.parent!r} has a name that can be read as a date without guessing. "
                f"Set folder_format to the way that {unread[-1]!r} is spelt, such as %d-%m-%Y or %m-%d-%Y"
            )

    def folder_of(self, path: str) -> str | None:
        """Give the dated folder, the latest or not, that holds this path."""
        if path.startswith(self.parent):
            return next(self._dated(path.removeprefix(self.parent).split("/")[:-1]), None)
        return None

    def _dated(self, names: list[str]) -> Iterator[str]:
        for levels in self._layouts:
            parts: Parts | None = {} if len(names) >= len(levels) else None
            for level, name in zip(levels, names, strict=False):
                parts = None if parts is None else _read(level, name, parts)
            if parts:
                yield self.parent + "/".join(names[: len(levels)]) + "/"

    def lacks_marker(self, folder: str) -> bool:
        """Tell whether the source names a marker file that the folder does not have yet."""
        return self.source.marker is not None and self.lake.stat(folder + self.source.marker) is None

    def complete(self, check: Callable[[], None] = lambda: None) -> list[LakeFile]:
        """List the latest folder's files, once its upload has ended. An older folder never stands in."""
        quiet = self.source.quiet_for.total_seconds()
        deadline = time.monotonic() + self.source.wait_for.total_seconds()
        pause = min(_FIRST_PAUSE, quiet) if self.source.marker is None else _FIRST_PAUSE
        seen: set[LakeFile] = set()
        seen_since = 0.0
        while (folder := self.find()) is not None:
            if self.source.marker is not None:
                # The marker before the listing, which could otherwise pass a name just before it came.
                if not self.lacks_marker(folder):
                    return list(self.lake.files(folder))
            elif (files := set(self.lake.files(folder))) != seen and files != self._quiet:
                # However old they look, look twice: a copy may keep its files' dates.
                seen, seen_since = files, time.monotonic()
            elif files:
                age = (utc_now() - max(file.modified for file in files)).total_seconds()
                if files == self._quiet or max(age, time.monotonic() - seen_since) >= quiet:
                    self._quiet = files
                    return list(files)
            if (left := deadline - time.monotonic()) <= 0:
                raise ValueFreeError(self._not_ready(folder))
            time.sleep(min(pause, left))
            pause = min(pause * 1.5 + 0.01, _LONGEST_PAUSE)
            check()
        return []

    def _not_ready(self, folder: str) -> str:
        fault = f"has no {self.source.marker}" if self.source.marker else "is empty or still changing"
        return (
            f"The latest folder, {folder}, {fault} after {self.source.wait_for} (wait_for), so nothing was "
            "loaded. Raise wait_for, set on_arrival: true, or take it as it is with `lakeload run`"
        )


def future_folders(workspace: Workspace, name: str) -> list[Problem]:
    """List the folders that a pipeline's `latest_folder` passes over because of their dates."""
    source = latest_folder_source(workspace, name)
    paths = LatestFolder(workspace.lake(source.connection), source).in_the_future() if source else []
    reason = f"its date is more than {_FUTURE.days} days ahead, so it is not taken; rename or remove it"
    return [Problem(path, reason) for path in paths]


def latest_folder_source(workspace: Workspace, name: str) -> FileSource | None:
    """Give a pipeline's source if it has a `latest_folder`."""
    source = getattr(workspace.config.pipelines.get(name), "source", None)
    return source if isinstance(source, FileSource) and source.latest_folder is not None else None


def _regex(format: str) -> str:
    def part(directive: re.Match[str]) -> str:
        letter = directive[1]
        names = {"b": calendar.month_abbr, "B": calendar.month_name}.get(letter)
        digits = {"Y": r"\d{4}", "y": r"\d\d"}.get(letter, r"\d\d" if is_padded(directive) else r"\d\d?")
        return f"(?P<{letter}{directive.start()}>{'|'.join(names[1:]) if names else digits})"

    return DIRECTIVE.sub(part, re.escape(format))


def _read(level: str, name: str, known: Parts) -> Parts | None:
    """The parts of a date with those in this name; None unless they can be one date's."""
    if not (found := re.fullmatch(level, name, re.IGNORECASE | re.ASCII)):
        return None
    parts = dict(known)
    for group, text in found.groupdict().items():
        if text is not None:
            letter = {"y": "Y", "b": "m", "B": "m"}.get(group[0], group[0])
            number = month_number(text) if letter == "m" else int(text) + 2000 * (group[0] == "y")
            if parts.setdefault(letter, number) != number:
                return None
    year, month, day, hour, minute, second = (_LEAST | parts).values()
    try:
        datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None
    return parts
