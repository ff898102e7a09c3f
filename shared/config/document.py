"""Reads YAML into plain data, remembering each key's line.

YAML 1.1 guesses types, and so turns NO into false, 12:30 into 750 and 1.10 into 1.1. Here a value stays
text unless the model wants something else in its place.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from types import NoneType
from typing import Any

import yaml

from shared.common.errors import ConfigError
from shared.config.expected_types import ExpectedTypes

type KeyPath = tuple[str | int, ...]

# Top-level keys that lakeload ignores, so that they can hold anchors.
EXTENSION_PREFIX = "x-"

_MAX_BYTES = 5_000_000
_MAX_VALUES = 200_000
_MAX_DEPTH = 30
_BACKSLASH = "in double quotes a backslash starts an escape; use single quotes or forward slashes"
_SYNTAX_FIXES = {
    "unknown escape": _BACKSLASH,
    "hexdecimal": _BACKSLASH,
    "alias": 'put quotes round a value that starts with *, such as "*.csv"; an anchor comes before its use',
    "quoted scalar": "close the quotes",
    "single document": "remove the --- line",
    "flow": 'close each { and [, and put quotes round a value with a bracket or a comma, such as "${NAME}"',
}


@dataclass(frozen=True)
class Fault:
    """Says what is wrong at one key of the configuration file."""

    at: KeyPath
    problem: str
    line: int | None = None


class Document:
    """Reads a YAML file into plain `data`, with each key's line and the faults that it finds."""

    def __init__(self, path: Path, expected: ExpectedTypes) -> None:
        self.path = path
        self.lines: dict[KeyPath, int] = {(): 1}
        self.faults: list[Fault] = []
        self._visits = 0
        root = _compose(path)
        if not isinstance(root, yaml.MappingNode):
            raise ConfigError(
                f"{path}, line 1: expected the keys connections and pipelines; see: lakeload init"
            )
        self.data: dict[str, Any] = self._value(root, expected, ())

    def _value(self, node: yaml.Node, expected: ExpectedTypes, at: KeyPath) -> Any:
        self._visit(node, len(at))
        if node.tag and node.tag.startswith("!"):
            self.faults.append(
                Fault(at, 'YAML tags are not supported; put quotes round a value that starts with "!"')
            )
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, expected)
        if isinstance(node, yaml.SequenceNode):
            self.lines |= {(*at, index): _line(item) for index, item in enumerate(node.value)}
            return [
                self._value(item, expected.inside(index), (*at, index))
                for index, item in enumerate(node.value)
            ]
        mapping = {}
        for key, (key_node, value) in self._entries(node, at).items():
            self.lines[*at, key] = _line(key_node)
            # A key whose value was commented out takes its default.
            left_out = key in expected.fields and value.value == "" and not value.style  # type: ignore[attr-defined]
            if not left_out and (at or not key.startswith(EXTENSION_PREFIX)):
                mapping[key] = self._value(value, expected.inside(key), (*at, key))
        return mapping

    def _entries(
        self, node: yaml.Node, at: KeyPath, depth: int = 0
    ) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's own entries, over those that it merges in with <<."""
        self._visit(node, depth)
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            self._visit(key, depth)
            if not isinstance(key, yaml.ScalarNode):
                self.faults.append(Fault(at, "put quotes round a value that starts with { or [", _line(key)))
            elif key.value in own:
                problem = f"already given on line {_line(own[key.value][0])}; remove or rename one of the two"
                self.faults.append(Fault((*at, key.value), problem, _line(key)))
            else:
                own[key.value] = (key, value)
        if "<<" not in own:
            return own
        key, merged = own.pop("<<")
        for source in merged.value if isinstance(merged, yaml.SequenceNode) else [merged]:
            if isinstance(source, yaml.MappingNode):
                own = self._entries(source, at, depth + 1) | own
            else:
                self.faults.append(Fault(at, "<< takes a mapping's anchor, as in <<: *defaults", _line(key)))
        return own

    def _scalar(self, node: yaml.ScalarNode, expected: ExpectedTypes) -> Any:
        text, kinds = node.value, expected.kinds
        if node.style:
            return text
        if text == "" or (text in ("null", "~") and kinds & {NoneType, Any}):
            return None
        if text.lower() in ("true", "false") and kinds & {bool, Any}:
            return text.lower() == "true"
        if re.fullmatch(r"0|-?[1-9][0-9]{0,37}", text) and kinds & {int, Any}:
            return int(text)
        return text

    def _visit(self, node: yaml.Node, depth: int) -> None:
        self._visits += 1
        if depth > _MAX_DEPTH or self._visits > _MAX_VALUES:
            raise ConfigError(
                f"{self.path}, line {_line(node)}: more than {_MAX_VALUES:,} keys and values, or "
                f"{_MAX_DEPTH} levels; look for an anchor that refers to itself"
            )


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def _compose(path: Path) -> yaml.Node | None:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except FileNotFoundError:
        raise ConfigError(
            f"{path} does not exist; name another with --config, or run: lakeload init"
        ) from None
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}") from None
    if len(content) > _MAX_BYTES:
        raise ConfigError(f"{path} is larger than {_MAX_BYTES:,} bytes; is it the configuration file?")
    try:
        return yaml.compose(content, yaml.CBaseLoader)
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise ConfigError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        raise ConfigError(f"{path}, {_syntax_fault(error, content)}") from None


def _syntax_fault(error: yaml.MarkedYAMLError, content: bytes) -> str:
    """Never quotes the line, which may hold a secret."""
    said = " ".join(filter(None, [error.context, error.problem]))
    opened_earlier = "flow" in said or "quoted scalar" in said or "simple key" in said
    mark = (error.context_mark if opened_earlier else None) or error.problem_mark
    index = mark.line if mark else 0
    if any(re.match(rb"[ -]*\t", line) for line in content.splitlines()[index : index + 1]):
        return f"line {index + 1}: YAML does not allow a tab here; indent with spaces"
    general = "check the indentation, and put quotes round a value that holds ': ' or starts with a symbol"
    fix = next((fix for sign, fix in _SYNTAX_FIXES.items() if sign in said), general)
    return f"line {index + 1}: not valid YAML ({error.problem}); {fix}"
