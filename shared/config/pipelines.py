"""A pipeline: one source, one sink, and when it runs."""

from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Discriminator, PositiveInt, Tag, model_validator
from pydantic.json_schema import SkipJsonSchema

from shared.config.base import Duration
from shared.config.database_source import DatabaseSource
from shared.config.extra_columns import ExtraColumns
from shared.config.file_source import FileSource
from shared.config.lake_sink import LakeSink
from shared.config.runnable import Runnable
from shared.config.sink import ADDED_SINKS, SinkOptions
from shared.config.table_sink import TableSink
from shared.config.until import Until


def _source_kind(source: Any) -> str:
    keys = set(source) if isinstance(source, dict) else getattr(source, "model_fields_set", set())
    only_rows = DatabaseSource.model_fields.keys() - FileSource.model_fields.keys()
    return "of rows" if keys & only_rows and not keys & {"files", "latest_folder"} else "of files"


Source = Annotated[
    Annotated[FileSource, Tag("of files")] | Annotated[DatabaseSource, Tag("of rows")],
    Discriminator(_source_kind),
]


def _sink_kind(sink: Any) -> str:
    keys = set(sink) if isinstance(sink, dict) else getattr(sink, "model_fields_set", set())
    if keys & ADDED_SINKS.keys():
        return "to an added sink"
    return "to a lake" if keys & {"path", "format", "file_size"} and "table" not in keys else "to a table"


def _added_sink(sink: Any) -> SinkOptions:
    return next(options for key, options in ADDED_SINKS.items() if key in sink).model_validate(sink)


_ToTable = Annotated[TableSink, Tag("to a table")]
_ToLake = Annotated[LakeSink, Tag("to a lake")]
_ToAdded = Annotated[SkipJsonSchema[SinkOptions], BeforeValidator(_added_sink), Tag("to an added sink")]
Sink = Annotated[_ToTable | _ToLake, Discriminator(_sink_kind)]
AnySink = Annotated[_ToTable | _ToLake | _ToAdded, Discriminator(_sink_kind)]


class Pipeline(Runnable):
    """Loads one source into one sink."""

    id: str | None = None
    """Sets apart two pipelines that load the same source into the same sink, each with its own ledger."""
    source: Source
    sink: AnySink
    extra_columns: ExtraColumns = {}
    """Columns to add, each a template such as "{path}"."""
    on_arrival: bool = False
    """Load each file as soon as its event arrives."""
    sweep: Duration = timedelta(hours=1)
    """With on_arrival, the longest time between two looks for files whose events never came."""
    max_parallel: PositiveInt = 4
    """The most loads at a time, over all instances."""
    until: Until | None = None
    """What to wait for before each load."""

    @property
    def home(self) -> str:
        """Name the connection that a condition means when it names none."""
        return self.source.connection

    @model_validator(mode="after")
    def _triggers_suit_the_source(self) -> Self:
        source = self.source
        self.check_parts(source, self.sink, self.extra_columns)
        if self.on_arrival and isinstance(source, DatabaseSource):
            raise ValueError("on_arrival is for files; to wait for rows, use until: {new_rows: true}")
        if self.on_arrival and self.until:
            raise ValueError("on_arrival loads each file at once, and `until` waits first; keep one of them")
        for condition in self.until.leaves() if self.until else ():
            if condition.new_files and isinstance(source, DatabaseSource):
                raise ValueError("until: the source is a database; wait for new_rows")
            if condition.new_rows and isinstance(source, FileSource):
                raise ValueError("until: the source is files; wait for new_files")
            if (
                condition.new_rows
                and isinstance(source, DatabaseSource)
                and not (source.cursor or source.is_dated)
            ):
                raise ValueError("until: new_rows needs a `cursor`, to tell which rows are new")
        return self

    @staticmethod
    def check_parts(source: FileSource | DatabaseSource, sink: SinkOptions, extras: ExtraColumns) -> None:
        """Refuse a source, a sink and extra columns that do not go together."""
        if isinstance(sink, LakeSink):
            sink.check_source(source, bool(extras))
        if sink.traits.replaces:
            partial = ("cursor", "max_rows", "window", "max_files", "start_from")
            if option := next((name for name in partial if getattr(source, name, None) is not None), None):
                raise ValueError(
                    f"mode: replace reloads the whole source in one commit, and `{option}` would leave only "
                    f"a part of it in the table; remove `{option}`, or use append or upsert"
                )
        if not isinstance(source, DatabaseSource):
            return
        if isinstance(sink, TableSink) and not source.cursor and "mode" not in sink.model_fields_set:
            raise ValueError(
                "with no `cursor`, each run copies all that the source gives; add a cursor, "
                "or set the sink's mode to replace, upsert or append"
            )
        whole = not (source.cursor or source.is_dated)
        if isinstance(sink, LakeSink) and whole and "mode" not in sink.model_fields_set:
            raise ValueError(
                "with no `cursor`, each run copies all that the source gives; add a cursor, "
                "or set the sink's mode to replace or append"
            )
        for name, column in extras.items():
            if column.match is not None or set(column.fields) - {"run_id", "load_time"}:
                raise ValueError(
                    f"extra_columns.{name}: rows from a database have no file; "
                    "use text, {run_id} or {load_time}"
                )
