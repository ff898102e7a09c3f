"""Works out the values of `extra_columns`, and adds them to batches."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any

import pyarrow as pa

from shared.common.columns import Column, ColumnType, Kind, fold_name, parse_type
from shared.common.errors import BadData, BadRow
from shared.config.extra_columns import ExtraColumn
from shared.config.reading import ReadOptions
from shared.formats.records import LITERAL, Records, lines_from
from shared.storage.base import LakeFile
from shared.values.convert import Target, convert

type Constants = Sequence[tuple[pa.Field | str, pa.Scalar]]  # columns that have one value in every row

# 2026-01-31, 2026/1/31, year=2026/month=01/day=31, 20260131 and 20260131235959: always the year first.
_DATES = re.compile(
    r"(?<!\d)((?:19|2\d)\d\d)(?:[-_/.](?:\w+=)?(\d\d?)[-_/.](?:\w+=)?(\d\d?)|(\d\d)(\d\d)(?:\d{4}|\d{6})?)(?!\d)"
)


def date_in(path: str) -> date:
    """Find the one date in a path, or raise ValueError."""
    dates = set()
    for year, *rest in _DATES.findall(path):
        try:
            dates.add(date(int(year), *(int(part) for part in rest if part)))
        except ValueError:
            continue  # a serial number that merely looks like a date
    if len(dates) != 1:
        found = "several dates" if dates else "no date such as 2026-01-31"
        raise ValueError(f"the path holds {found}; pick the value with `match` in extra_columns")
    return dates.pop()


class Extras:
    """Works out a pipeline's `extra_columns`."""

    def __init__(self, columns: Mapping[str, ExtraColumn]) -> None:
        self.columns = columns
        self.path_column = next((name for name, column in columns.items() if column.value == "{path}"), None)
        self.declared = {name: parse_type(column.type) for name, column in columns.items() if column.type}
        self._needs_date = {name for name, column in columns.items() if "date" in column.fields}

    def values(
        self, file: LakeFile, run_id: str, types: Mapping[str, ColumnType]
    ) -> list[tuple[pa.Field, pa.Scalar]]:
        """Give each column's value for a file. `types` are those of the columns that the sink has already."""
        if not self.columns:
            return []
        folder, name = posixpath.split(file.path)
        facts: dict[str, Any] = {
            "path": file.path,
            "folder": folder,
            "name": name,
            "stem": name.partition(".")[0],
            "part": file.path.split("/"),
            # Whole seconds, which a column of any usual date and time type holds exactly.
            "modified": file.modified.replace(microsecond=0),
            "load_time": datetime.now(UTC).replace(microsecond=0),
            "run_id": run_id,
        }
        values = []
        for column in self.columns:
            try:
                value = self._value(column, facts)
            except IndexError:
                raise BadData(BadRow("the path has too few parts for extra_columns", column=column)) from None
            except ValueError as error:
                raise BadData(BadRow(str(error), column=column)) from None
            type = types.get(column) or self.declared.get(column)
            if isinstance(value, datetime) and type and type.kind is Kind.TIMESTAMP:
                value = value.replace(tzinfo=None)
            scalar = pa.scalar(value)
            values.append((pa.field(column, scalar.type, metadata=LITERAL), scalar))
        return values

    def _value(self, name: str, facts: dict[str, Any]) -> Any:
        column = self.columns[name]
        if column.match is not None:
            found = re.search(column.match, facts["path"])
            if not found or found[1] is None:
                raise ValueError(f"the path does not match {column.match!r}, which extra_columns asks for")
            return found[1]
        assert column.value is not None
        if name in self._needs_date:
            facts["date"] = date_in(facts["path"])
        # A lone field keeps its type.
        alone = column.value in ("{date}", "{modified}", "{load_time}")
        return facts[column.value[1:-1]] if alone else column.value.format_map(facts)


def constants_of(extras: Extras, file: LakeFile, run_id: str) -> list[tuple[str, pa.Scalar]]:
    """Give the values of `extra_columns`, in their declared types."""
    constants = []
    for field, value in extras.values(file, run_id, {}):
        if type := extras.declared.get(field.name):
            one = Records(pa.record_batch([pa.repeat(value, 1)], pa.schema([field])), lines_from([1]))
            typed = convert(one, [Target(Column(field.name, type), field.name, False)], None, ReadOptions())
            if typed.bad:
                raise BadData(BadRow(typed.bad[0].reason, column=field.name))
            value = typed.batch.column(0)[0]
        constants.append((field.name, value))
    return constants


def with_constants(batch: pa.RecordBatch, constants: Constants) -> pa.RecordBatch:
    """Add the columns to a batch."""
    for field, value in constants:
        batch = batch.append_column(field, pa.repeat(value, batch.num_rows))
    return batch


def refuse_taken_names(
    names: Iterable[str], taken: Iterable[str], fold: Callable[[str], str] = fold_name
) -> None:
    """Raise BadData for the first of the names that is taken, where one side is `extra_columns`."""
    folded = set(map(fold, taken))
    for name in names:
        if fold(name) in folded:
            raise BadData(BadRow("extra_columns has this name too; rename one of them", column=name))
