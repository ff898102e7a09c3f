"""Identifiers: parsing them, making them fit, and finding them."""

import hashlib
import re
from collections.abc import Callable, Iterable

from shared.common.errors import ConfigError
from shared.databases.tables import TableName

_PART = r'\[(?:[^\]]|\]\])+\]|"(?:[^"]|"")+"|`(?:[^`]|``)+`|[^.\["`\s][^.]*?'
_TABLE_NAME = re.compile(rf"\s*(?:({_PART})\s*\.\s*)?({_PART})\s*")
_CLOSERS = {"[": "]", '"': '"', "`": "`"}


def parse_table_name(text: str) -> TableName:
    """Parse a table's name, with its schema and quotes if it has them."""
    match = _TABLE_NAME.fullmatch(text)
    if not match:
        raise ConfigError(
            f"{text!r} is not a table's name; write orders, dbo.orders or [my schema].[order lines]"
        )
    return TableName(_unquote(match[2]), _unquote(match[1]) if match[1] else None)


def _unquote(part: str) -> str:
    closer = _CLOSERS.get(part[0])
    return part[1:-1].replace(closer * 2, closer) if closer else part


def digest(text: str, length: int = 8) -> str:
    """Hash text to so many hexadecimal digits."""
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def with_digest(stem: str, whole: str, fits: Callable[[str], bool]) -> str:
    """Keep as much of `stem` as fits before a suffix that tells `whole` from other names."""
    suffix, stem = f"_{digest(whole)}", stem[:256]
    while not fits(stem + suffix):
        stem = stem[:-1]
    return stem + suffix


def closest(wanted: TableName, found: Iterable[TableName]) -> TableName | None:
    """Pick the table that is spelt as `wanted` is, or else the only one that differs in letter case alone."""

    def matching(spell: Callable[[str], str]) -> list[TableName]:
        return [
            name
            for name in names
            if spell(name.name) == spell(wanted.name)
            and (wanted.schema is None or spell(name.schema or "") == spell(wanted.schema))
        ]

    names = list(found)
    if exact := matching(str):
        return exact[0]
    similar = matching(str.casefold)
    if len({name.name for name in similar}) > 1:
        raise ConfigError(
            f"{wanted} could be {' or '.join(map(str, similar))}; spell it as the database does"
        )
    return similar[0] if similar else None
