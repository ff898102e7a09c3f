"""From a file's headers to the sink's column names, as `columns` selects and renames them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from shared.common.columns import fold_name
from shared.common.errors import BadData
from shared.config.reading import ColumnOptions, ReadOptions
from shared.formats.limits import check_columns

_BREAK = re.compile(r"\s*[\x00-\x1f\x85\u2028\u2029][\s\x00-\x1f]*")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f"))
_POSITIONAL = re.compile(r"column_\d+")


class Chosen(NamedTuple):
    """Maps a column of the file that is to load to its name in the sink."""

    position: int  # in the file
    name: str  # in the sink
    nameless: bool  # under a blank header, so that it is a column only where it holds a value


def clean_name(header: str) -> str:
    """Remove a header's invisible characters and outer spaces, and turn its line breaks into spaces."""
    return _BREAK.sub(" ", header.translate(_INVISIBLE)).strip()


def choose_columns(headers: Sequence[str], options: ReadOptions) -> tuple[Chosen, ...]:
    """Select and rename a file's columns as `columns` says. Raises BadData if two share a name."""
    check_columns(len(headers))
    return _choose(tuple(headers), tuple(options.columns.items()), options.select == "listed")


def lacking_skipped(headers: Sequence[str], options: ReadOptions) -> tuple[str, ...]:
    """List the skipped columns that are not among the headers, where an unlisted column would load."""
    skipped = [name for name, column in options.columns.items() if column.skip and options.select == "all"]
    if not skipped:
        return ()
    found = {fold_name(clean_name(header) or _positional(place)) for place, header in enumerate(headers)}
    return tuple(name for name in skipped if fold_name(name) not in found)


def given_names(options: ReadOptions, table: Sequence[str]) -> Sequence[str]:
    """List the columns of a file with no header, as the configuration or else the table names them."""
    if not options.columns:
        return table
    return () if all(_POSITIONAL.fullmatch(name) for name in options.columns) else list(options.columns)


def headerless_names(width: int, options: ReadOptions, table: Sequence[str]) -> Sequence[str]:
    """Name each field of a file with no header: as given, or else column_1, column_2 and so on."""
    names = given_names(options, table)
    if names and len(names) != width:
        raise BadData(
            f"the rows have {width} fields, but {'`columns` names' if options.columns else 'the table has'} "
            f"{len(names)}; with `header: false`, list every field of the file in `columns`, in order"
        )
    return names or [_positional(position) for position in range(width)]


def _positional(position: int) -> str:
    return f"column_{position + 1}"


@lru_cache(maxsize=64)
def _choose(
    headers: tuple[str, ...], columns: tuple[tuple[str, ColumnOptions], ...], only_listed: bool
) -> tuple[Chosen, ...]:
    listed = {fold_name(name): (column.name or name, column.skip) for name, column in columns}
    chosen: dict[str, Chosen] = {}
    for position, header in enumerate(map(clean_name, headers)):
        source = header or _positional(position)
        name, skip = listed.get(fold_name(source), (source, only_listed))
        if skip:
            continue
        if other := chosen.get(fold_name(name)):
            hides = only_listed or any(column.skip for _, column in columns)
            named = "have one name" if hides else f"are both named {name!r}"
            raise BadData(
                f"columns {other.position + 1} and {position + 1} {named}; rename one in the "
                "file, or name them all by position with `header: false`, `skip_rows` and `columns`"
            )
        chosen[fold_name(name)] = Chosen(position, name, not header and fold_name(source) not in listed)
    if headers and not chosen:
        # They are not named, since the header may be a row of data.
        raise BadData("`columns` selects none of the file's columns; `lakeload preview FILE` shows them")
    return tuple(chosen.values())
