"""Which paths a source's `files` and `exclude` select."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from shared.common.errors import ConfigError

MAX_LENGTH = 1024
MAX_ALTERNATIVES = 256
DIGIT = "\ue000"  # in a wildcard, any one digit; a private character, so that no name needs escaping

_FLAGS = re.IGNORECASE | re.DOTALL
_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_STARS_IN_A_NAME = re.compile(r"(?<=[^/])\*\*|\*\*(?=[^/])")

# What tools leave beside data. Each rule is searched for in "/" + path.
_NOT_DATA = {
    r"/(?:_SUCCESS|_(?:committed|started)_[^/.]*|_(?:common_)?metadata)\Z": "a marker that a job leaves",
    r"/(?:_temporary|_\$azuretmpfolder\$)/": "in a folder of unfinished output",
    r"/(?:_delta_log|_spark_metadata)/": "in a table's log",
    r"/~\$[^/]*\Z": "the lock file of an open Office document",
    r"\.(?:tmp|part|partial|filepart|crdownload|_COPYING_)\Z": "a temporary file or an unfinished upload",
    r"\.crc\Z": "a checksum",
    r"/\.[^/]*\Z": "a hidden file",
    r"/(?:\.[^/]*|__MACOSX)/": "in a hidden folder",
    r"/(?:Thumbs\.db|desktop\.ini)\Z|_\$folder\$\Z": "a file that describes its folder",
}
# Each choice begins with a plain character, which lets the search skip along a path.
_ANY_NOT_DATA = re.compile("|".join(_NOT_DATA), _FLAGS)


@dataclass(frozen=True)
class _Alternative:
    """One way to read a wildcard's braces."""

    regex: re.Pattern[str]
    not_data: tuple[str, ...]  # the rules that it does not overrule by spelling out such a name

    def refusal(self, rest: str) -> str | None:
        return next((_NOT_DATA[rule] for rule in self.not_data if re.search(rule, rest, _FLAGS)), None)


class Pattern:
    """Selects paths by a source's `files` wildcard and its exclusions.

    `*` and `?` stay within a name, `**` crosses folders, and `{a,b}` is either; brackets are literal.

    The literal leading folders, `prefix`, match exactly, and letter case is ignored after them. An exclusion
    of one name (`*.bak`, `archive/`, `archive/**`) holds at any depth below `prefix`; a longer one starts at
    the root or at `prefix`, and one with a leading `/` only at the root. A folder goes with all in it.
    """

    def __init__(self, files: str, exclude: Sequence[str] = ()) -> None:
        self._files = files
        wildcard = _tidy(files)
        if wildcard.endswith("/") or not wildcard:
            wildcard += "**"
        literal = re.split(r"[*?\ue000]|\{(?=.*,.*\})", wildcard, maxsplit=1)[0]
        self.prefix = literal[: literal.rfind("/") + 1]
        self._alternatives = [
            _Alternative(
                re.compile(_regex(each), _FLAGS),
                tuple(rule for rule in _NOT_DATA if not re.search(rule, f"/{each}", _FLAGS)),
            )
            for each in _expand(wildcard.removeprefix(self.prefix))
        ]
        self._any = re.compile("|".join(each.regex.pattern for each in self._alternatives), _FLAGS)
        self._exclusions = {text: _exclusion(text, self.prefix) for text in exclude}

    def matches(self, path: str) -> bool:
        """Tell whether a path fits the wildcard, is not excluded, and is not a tool's own file."""
        return self._fits(path) and self._refusal(path) is None

    def why_not(self, path: str) -> str | None:
        """Say why `path` is not selected, as a clause that starts with "it"; None if it is."""
        if self._fits(path):
            return self._refusal(path)
        start = path[: len(self.prefix)]
        if start != self.prefix and start.casefold() == self.prefix.casefold():
            return f"it is in {start!r}, which differs in letter case from {self.prefix!r}"
        return f"it does not match {self._files!r}"

    def _fits(self, path: str) -> bool:
        return path.startswith(self.prefix) and self._any.match(path, len(self.prefix)) is not None

    def _refusal(self, path: str) -> str | None:
        rest = path[len(self.prefix) :]
        if _ANY_NOT_DATA.search(f"/{rest}"):
            reasons = [each.refusal(f"/{rest}") for each in self._alternatives if each.regex.match(rest)]
            if all(reasons):
                return f"it is {reasons[0]}, not data; to load it, spell out its name in `files`"
        for text, regex in self._exclusions.items():
            if regex.match(path):
                return f"it is excluded by {text!r}"
        return None


def _tidy(text: str) -> str:
    if not text.strip() or len(text) > MAX_LENGTH:
        raise ConfigError(f"A wildcard has 1 to {MAX_LENGTH:,} characters, as in orders/**/*.csv")
    names = [name for name in text.replace("\\", "/").split("/") if name != "."]
    if ".." in names:
        raise ConfigError(
            f"The wildcard {text!r} leaves its connection with '..'; move the connection instead"
        )
    return re.sub(r"\*{3,}", "**", "/".join(names).lstrip("/"))


def _expand(wildcard: str) -> list[str]:
    """The wildcards that this one stands for, without braces, and with `**` only as a whole name."""
    done: list[str] = []
    waiting = [wildcard]
    while waiting:
        each = waiting.pop()
        if found := _CHOICE.search(each):
            choices = found[1].split(",")
        elif found := _STARS_IN_A_NAME.search(each := re.sub(r"\*{3,}", "**", each)):
            choices = ["*", "*/**/*"]
        else:
            done.append(each)
            continue
        waiting += [each[: found.start()] + choice + each[found.end() :] for choice in choices]
        if len(done) + len(waiting) > MAX_ALTERNATIVES:
            raise ConfigError(f"{wildcard!r} has more than {MAX_ALTERNATIVES} alternatives; use * for some")
    return done


def _regex(wildcard: str) -> str:
    """Whatever stands between two stars takes its first fit for good, so matching never backtracks far."""
    names = wildcard.split("/")
    if names[-1] == "**":
        names.append("*")
    runs = [""]
    for number, name in enumerate(names, start=1):
        if name == "**":
            runs.append("")
        else:
            runs[-1] += _name_regex(name) + (r"\Z" if number == len(names) else "/")
    return runs[0] + "".join(f"(?>(?:[^/]*+/)*?{run})" for run in runs[1:])


def _name_regex(name: str) -> str:
    parts = (re.escape(part) for part in name.split("*"))
    first, *others = (part.replace(r"\?", "[^/]").replace(DIGIT, "[0-9]") for part in parts)
    if not others:
        return first
    return first + "".join(f"(?>[^/]*?{part})" for part in others[:-1]) + f"(?>[^/]*{others[-1]}(?![^/]))"


def _exclusion(text: str, prefix: str) -> re.Pattern[str]:
    regexes: list[str] = []
    for each in _expand(_tidy(text)):
        stem = each.removesuffix("/**").removesuffix("/")
        forms = [f"{stem}/**"] if stem != each else [stem, f"{stem}/**"]
        rooted = text.startswith(("/", "./"))
        if rooted or "/" in each:
            regexes += map(_regex, forms)
        if not rooted:
            depth = "" if "/" in stem else "**/"
            regexes += [re.escape(prefix) + _regex(depth + form) for form in forms]
    return re.compile("|".join(regexes), _FLAGS)
