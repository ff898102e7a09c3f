"""Finds pipelines that would destroy each other's rows."""

from collections.abc import Iterator, Mapping

from shared.config.database_source import DatabaseSource
from shared.config.lake_sink import LakeSink
from shared.config.pipelines import Pipeline
from shared.config.project import Config

_USUAL_SCHEMAS = ("dbo.", "public.", "main.")
_QUOTES = str.maketrans("", "", '[]"`')


def plain_name(table: str) -> str:
    """Spell a table's name without quotes, letter case or a usual default schema."""
    name = table.translate(_QUOTES).casefold().strip()
    return name.partition(".")[2] if name.startswith(_USUAL_SCHEMAS) else name


def _place(config: Config, pipeline: Pipeline) -> tuple[object, ...]:
    sink = pipeline.sink
    to = config.connections[sink.connection]
    within = sink.path.strip("/") if isinstance(sink, LakeSink) else plain_name(sink.place)
    return to.database, to.storage, to.container, to.folder, within


def _conflict(first: str, one: Pipeline, second: str, other: Pipeline) -> str | None:
    if one.sink.traits.replaces or other.sink.traits.replaces:
        return (
            replace_conflict(first, second) if one.sink.traits.replaces else replace_conflict(second, first)
        )
    ours, theirs = one.source, other.source
    # Namesakes from two schemas, which `{table}` has sent to one place. Their keys mean different things.
    if (
        ":" in first + second
        and (one.sink.traits.merges or other.sink.traits.merges)
        and isinstance(ours, DatabaseSource)
        and isinstance(theirs, DatabaseSource)
        and ours.connection == theirs.connection
        and ours.table
        and theirs.table
        and plain_name(ours.table) != plain_name(theirs.table)
    ):
        return (
            f"{first} and {second} would overwrite each other's rows in one table; give them a set of tables "
            'each, with sinks that differ, as in "stg.hr_{table}"'
        )
    return None


def replace_conflict(replacing: str, other: str) -> str:
    """Write the message that refuses a replace into a sink that another pipeline loads."""
    return (
        f"{replacing} has mode: replace, so it would remove the rows that {other} loads into the same sink; "
        "give each a sink of its own, or make them one pipeline"
    )


def conflicts(config: Config, pipelines: Mapping[str, Pipeline]) -> Iterator[tuple[str, str, str]]:
    """Yield the names of each two pipelines that would destroy each other's rows, and the message."""
    by_place: dict[tuple[object, ...], list[str]] = {}
    for name, pipeline in pipelines.items():
        earlier = by_place.setdefault(_place(config, pipeline), [])
        for other in earlier:
            if message := _conflict(other, pipelines[other], name, pipeline):
                yield other, name, message
        earlier.append(name)
