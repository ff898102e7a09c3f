"""The pipelines that a sequence's set of tables stands for. Each is called SEQUENCE:TABLE."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from urllib.parse import quote

from shared.common.errors import LakeloadError, ValueFreeError
from shared.config.conflicts import conflicts, plain_name
from shared.config.lake_sink import LakeSink
from shared.config.pipelines import Pipeline
from shared.config.project import Config
from shared.config.sequences import TABLE, Sequence, TableSet
from shared.databases.base import Database
from shared.databases.names import parse_table_name
from shared.databases.tables import TableName


def dataset_pipeline(config: Config, name: str) -> Pipeline | None:
    """Build the pipeline called SEQUENCE:TABLE, or None if no set names the table. Contacts nothing."""
    owner, _, spelt = name.partition(":")
    if not spelt or (sequence := config.sequences.get(owner)) is None:
        return None
    table = parse_table_name(spelt)
    if (tables := _set_of(sequence, table)) is None:
        return None
    if isinstance(tables.sink, LakeSink):
        place = {"path": tables.sink.path.replace(TABLE, quote(table.name, safe=" "))}
    else:
        place = {"table": _spelt(_sink_table(tables, table))}
    return Pipeline.model_construct(
        source=tables.source.model_copy(update={"table": spelt}),
        sink=tables.sink.model_copy(update=place),
        extra_columns=tables.extra_columns,
        timezone=sequence.timezone,
    )


def step_datasets(
    config: Config, name: str, database: Callable[[str], Database] | None
) -> Iterator[tuple[str, str]]:
    """Yield the name of the step and of the pipeline, for each of a sequence's pipelines in order.

    `database` opens a connection; without it, the sets of tables are left out.
    """
    sequence = config.sequences[name]
    for step in sequence.pipelines:
        if not isinstance(step, TableSet):
            yield step.name, step.name
        elif database:
            tables = dataset_names(config, name, step, database)
            yield from ((step.name, table) for table in tables)


def table_sets(config: Config) -> Iterator[tuple[str, TableSet]]:
    """Yield the name of the sequence and the set, for each set of tables."""
    for name, sequence in config.sequences.items():
        yield from ((name, step) for step in sequence.pipelines if isinstance(step, TableSet))


def dataset_names(
    config: Config, name: str, tables: TableSet, database: Callable[[str], Database]
) -> list[str]:
    """List a set's pipelines, and refuse any that would destroy the rows of another."""
    config.require_settings(name)
    ours = _listed(name, config.sequences[name], tables, database(tables.source.connection))
    names = list(ours)
    for owner, other in table_sets(config):
        if other is not tables and _template(other) == _template(tables) and owner not in config.stopped:
            with suppress(LakeloadError):  # that set's own run tells of it
                names += _listed(owner, config.sequences[owner], other, database(other.source.connection))
    datasets = {each: pipeline for each in names if (pipeline := dataset_pipeline(config, each))}
    for first, second, message in conflicts(config, config.loads | datasets):
        if first in ours or second in ours:
            raise ValueFreeError(message)
    return ours


def _template(tables: TableSet) -> str:
    return tables.sink.path if isinstance(tables.sink, LakeSink) else plain_name(tables.sink.table)


def _listed(name: str, sequence: Sequence, tables: TableSet, source: Database) -> list[str]:
    """In the order of the set's entries. A pattern gives the tables that the database has now."""
    present = _present(source) if any(map(_is_pattern, tables.tables)) else []
    found: list[TableName] = []
    for entry in tables.tables:
        matching = [each for each in present if _matches(each, [entry])]
        if _is_pattern(entry) and not matching:
            raise ValueFreeError(f"no table in {source.identity} matches {entry!r}")
        found += matching if _is_pattern(entry) else [parse_table_name(entry)]
    # What an earlier set names is loaded by that set alone.
    found = [each for each in dict.fromkeys(found) if _set_of(sequence, each) is tables]
    if not isinstance(tables.sink, LakeSink) and tables.sink.connection == tables.source.connection:
        copies = {_sink_table(tables, each) for each in found}
        found = [each for each in found if each not in copies]
    by_sink: dict[str, TableName] = {}
    for each in found:
        if (other := by_sink.setdefault(each.name.casefold(), each)) != each:
            raise ValueFreeError(
                f"{other} and {each} would share a sink; give each a set of tables with a sink of its own"
            )
    return [f"{name}:{_spelt(each)}" for each in found]


def _present(source: Database) -> list[TableName]:
    """A table of the default schema comes both with its schema and without."""
    with source.transaction(read_only=True) as session:
        usual = session.default_schema()
    theirs = [each for each in source.table_names() if not each.name.lower().startswith("lakeload_")]
    schemaless = [TableName(each.name) for each in theirs if each.schema in (None, usual)]
    return sorted({*schemaless, *(TableName(each.name, each.schema or usual) for each in theirs)}, key=str)


def _set_of(sequence: Sequence, table: TableName) -> TableSet | None:
    sets = (step for step in sequence.pipelines if isinstance(step, TableSet))
    return next((it for it in sets if _matches(table, it.tables) and not _is_excluded(table, it)), None)


def _is_excluded(table: TableName, tables: TableSet) -> bool:
    return _matches(table, tables.exclude) or _matches(TableName(table.name), tables.exclude)


def _is_pattern(entry: str) -> bool:
    return "*" in entry or "?" in entry


def _matches(table: TableName, entries: Iterable[str]) -> bool:
    def fits(part: str | None, pattern: str | None) -> bool:
        if part is None or pattern is None:
            return part is pattern
        return fnmatchcase(part.casefold(), pattern.casefold().replace("[", "[[]"))

    wanted = map(parse_table_name, entries)
    return any(fits(table.name, each.name) and fits(table.schema, each.schema) for each in wanted)


def _sink_table(tables: TableSet, table: TableName) -> TableName:
    assert not isinstance(tables.sink, LakeSink)
    template = parse_table_name(tables.sink.table)
    schema = template.schema and template.schema.replace(TABLE, table.name)
    return TableName(template.name.replace(TABLE, table.name), schema)


def _spelt(table: TableName) -> str:
    parts = filter(None, (table.schema, table.name))
    return ".".join(part if re.fullmatch(r"\w+", part) else f"[{part.replace(']', ']]')}]" for part in parts)
