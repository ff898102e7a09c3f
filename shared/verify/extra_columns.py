"""Tells which `extra_columns` can be worked out again."""

from collections.abc import Collection, Mapping

import pyarrow as pa

from shared.common.columns import Column
from shared.engine.audit import Audit
from shared.storage.base import LakeFile
from shared.transform.extra_columns import Extras, constants_of
from shared.values.native import native_type

_OF_THE_LOAD = {"modified", "run_id", "load_time"}


def stamps(extras: Extras, audit: Audit) -> set[str]:
    """Name the columns that say when a row was loaded, which no source can confirm."""
    names = [name for name, column in extras.columns.items() if _OF_THE_LOAD.intersection(column.fields)]
    note = f"no source has a value for {', '.join(names)}, so any is accepted"
    if names and audit.deep and note not in audit.notes:
        audit.notes.append(note)
    return set(names)


def from_path(extras: Extras) -> set[str]:
    """Name the columns whose value depends on a file's path."""
    return {name for name, column in extras.columns.items() if column.match or column.fields}


def constants(extras: Extras, file: LakeFile, left_out: Collection[str]) -> dict[Column, pa.Scalar]:
    """Give the extra columns of a file in a lake, with their values."""
    return {
        Column(name, extras.declared.get(name) or native_type(pa.repeat(value, 1))): value
        for name, value in constants_of(extras, file, "")
        if name not in left_out
    }


def with_constants(batch: pa.RecordBatch, added: Mapping[Column, pa.Scalar]) -> pa.RecordBatch:
    """Add the extra columns. A file that was written before one was configured is given it too."""
    for column, value in added.items():
        if column.name in batch.schema.names and batch[column.name].null_count == batch.num_rows:
            batch = batch.drop_columns([column.name])
        if column.name not in batch.schema.names:
            batch = batch.append_column(column.name, pa.repeat(value, batch.num_rows))
    return batch
