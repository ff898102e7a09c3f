"""Keeps the values of the columns that the user leaves out from getting in another way."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from shared.common.columns import fold_name
from shared.common.errors import BadData, BadRow
from shared.config.reading import ReadOptions
from shared.formats.records import Records

_NAMES_SHOWN = 10


def without_row_text(bad: Iterable[BadRow]) -> tuple[BadRow, ...]:
    """Drop the text of each bad row whose fault is not in one column, since it may hold any field."""
    return tuple(row if row.column else replace(row, raw=None) for row in bad)


def refusal(message: str, options: ReadOptions) -> str:
    """Word a database's refusal of a row, without its message if that may quote a value that is left out."""
    hidden = "its message is not kept, since it may quote a column that is left out"
    return f"the database refused it: {hidden if options.leaves_out_columns else message}"


def without_left_out_values(parts: Iterable[Records], options: ReadOptions) -> Iterator[Records]:
    """Drop the text of malformed rows, if `columns` leaves any column out."""
    for part in parts:
        hides = part.malformed and options.leaves_out_columns
        yield replace(part, malformed=without_row_text(part.malformed)) if hides else part


class SkippedColumns:
    """Notices that a skipped column may have come back under another name."""

    def __init__(self, options: ReadOptions) -> None:
        self._listed = {fold_name(column.name or name) for name, column in options.columns.items()}
        # For each member of a zip, or the one file: the skipped columns that it lacks, and those that it has.
        self._members: dict[str | None, tuple[set[str], dict[str, None]]] = {}

    def note(self, part: Records) -> None:
        """Take in the columns of one stretch. In JSON, a key of any object is a column of the file."""
        if part.batch.num_rows:
            lacking, names = self._members.setdefault(part.dialect.get("member"), (set(part.lacks), {}))
            lacking.intersection_update(part.lacks)
            names |= dict.fromkeys(part.batch.schema.names if lacking else ())

    def refuse_renamed(self, is_known: Callable[[str], object], added: Sequence[str] = ()) -> None:
        """Raise BadData if a skipped column has gone, and one has come that the sink does not know.

        `added` are the columns that lakeload gave the rows itself.
        """
        for lacking, found in self._members.values():
            names = [name for name in found if name not in added]
            new = [name for name in names if fold_name(name) not in self._listed and not is_known(name)]
            if lacking and new:
                raise BadData(_advice(min(lacking), new if len(new) < len(names) else []))


def _advice(gone: str, new: Sequence[str]) -> str:
    """Where no column is known, none is named: the header may be a row of data."""
    if not new:
        return (
            f"the skipped column {gone!r} is not in the file, and may be there under another name. "
            "Correct or remove its entry in `columns`, or list there the columns to load"
        )
    return (
        f"the skipped column {gone!r} has gone and {', '.join(map(repr, new[:_NAMES_SHOWN]))} has come, "
        f"which may be the same under a new name. Under `columns`, add `{new[0]!r}: {{skip: true}}` to leave "
        f"a new column out, or `{new[0]!r}: {{skip: false}}` to load it"
    )
