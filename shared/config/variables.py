"""Fills in ${NAME} and ${NAME:-default} in the values of pipelines.yaml that are not secrets."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from shared.common.errors import ConfigError
from shared.common.redaction import holds_secret
from shared.config.document import Fault, KeyPath
from shared.config.settings import SETTING_NAME, read_setting, resolve_settings

_VARIABLE = re.compile(rf"\$\$\{{|\$\{{(?:(?P<name>{SETTING_NAME})(?::-(?P<default>[^{{}}]*))?\}})?")
_ESCAPE = "$${"
_WORDS = re.compile(r"\w[\w-]*(?: [\w-]+)*|-[\w-]*")
_SECRET_NAME = re.compile(r"(?i)passw(?:or)?d|secret|(?:^|[_.-])(?:pwd|pass|token|sas|(?:api)?key)$")
_EMPTY_PART = re.compile(r"(?:^|[./\\\[\"`])\0+(?:$|[./\\\]\"`])")
# Where a whole value may be a secret, whatever it looks like.
_SECRET_KEYS = {"storage", "database", "state", "url", "headers"}
_NAME_KEYS = {"table", "procedure", "files", "exclude", "latest_folder", "path"}


def fill_variables(text: str, value_of: Callable[[str, str | None], str]) -> str:
    """Replace each variable with what `value_of` gives for its name and default, and $${ with ${."""

    def fill(found: re.Match[str]) -> str:
        if found[0] == _ESCAPE:
            return "${"
        if not found["name"]:
            raise ConfigError("write a setting as ${NAME} or ${NAME:-default}, and a literal ${ as $${")
        return value_of(found["name"], found["default"])

    return _VARIABLE.sub(fill, text)


def check_name(text: str) -> None:
    """Raise ConfigError if a variable is misspelt, or its default would add or empty a part of the name."""

    def check(name: str, default: str | None) -> str:
        if default and not _WORDS.fullmatch(default):
            raise ConfigError(f"the default of {name} may hold only letters, digits, _, - and inner spaces")
        return "\0" if default == "" else name

    if _EMPTY_PART.search(fill_variables(text, check)):
        raise ConfigError("an empty default would leave a part of the name empty; give it a value")


def fill_name(text: str, environ: Mapping[str, str]) -> str:
    """Fill in the name of a table or a path. A setting can neither add parts to it nor be a secret."""

    def value_of(name: str, default: str | None) -> str:
        if default is not None and not environ.get(name):
            return default
        value = read_setting(name, environ)
        if _SECRET_NAME.search(name) or holds_secret(value, name):
            raise ConfigError(f"the setting {name} is a secret, and names are shown; use another setting")
        if not _WORDS.fullmatch(value):
            raise ConfigError(
                f"the setting {name} is part of a name, so it may hold only letters, digits, _, - and inner "
                "spaces; write any dot, slash or wildcard in the configuration"
            )
        return value

    return fill_variables(text, value_of)


def fill_document(data: dict[str, Any], environ: Mapping[str, str]) -> tuple[list[Fault], dict[str, str]]:
    """Fill in the names of every source and sink, in place.

    Gives the faults of the file, and why each pipeline or sequence that a setting stops cannot run.
    """
    texts = list(_texts(data, ()))
    for at, holder in texts:
        if _SECRET_KEYS.intersection(at[-2:]):
            with suppress(ConfigError):  # resolving marks the secrets, which then stay out of every message
                resolve_settings(holder[at[-1]], environ, is_secret="headers" in at[-2:])
    faults, stopped = [], dict[str, str]()
    for at, holder in texts:
        if not _is_name(at) or "${" not in (text := holder[at[-1]]):
            continue
        try:
            check_name(text)
        except ConfigError as error:
            faults.append(Fault(at, str(error)))
            holder[at[-1]] = text.replace("${", "$").replace("}", "")
            continue
        try:
            holder[at[-1]] = fill_name(text, environ)
        except ConfigError as error:
            stopped.setdefault(str(at[1]), f"{'.'.join(map(str, at))}: {error}")
            holder[at[-1]] = fill_variables(text, lambda name, _: "$" + name.replace(".", "_"))
    return faults, stopped


def _texts(value: Any, at: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    """Each text's path, with the mapping or list that holds it."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(inner, str):
            yield (*at, key), value
        elif isinstance(inner, dict | list):
            yield from _texts(inner, (*at, key))


def _is_name(at: KeyPath) -> bool:
    match at:
        case ("pipelines", _, "source" | "sink", key, *_):
            return key in _NAME_KEYS
        case ("sequences", _, "pipelines", _, "source" | "sink", key, *_):
            return key in _NAME_KEYS
        case ("sequences", _, "pipelines", _, "tables" | "exclude", *_):
            return True
    return False
