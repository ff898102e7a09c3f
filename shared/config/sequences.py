"""Datasets that load one after another."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, PositiveInt, Tag, model_validator

from shared.config.base import Duration, Model, Name, OneOrMore, Sql
from shared.config.database_source import DatabaseSource
from shared.config.extra_columns import ExtraColumns
from shared.config.pipelines import Pipeline, Sink
from shared.config.runnable import Runnable

TABLE = "\ue000"  # stands for {table}, which a sink would refuse as an unknown field


class Question(Model):
    """Asks a database whether a dataset is finished."""

    connection: str
    query: Sql
    """A SELECT whose first value is true, or a number other than 0, once the dataset is finished."""


class Step(Model):
    """Makes a sequence's step depend on the results of earlier ones."""

    after_all: OneOrMore = ()
    """Run only if all of these earlier steps succeeded."""
    after_any: OneOrMore = ()
    """Run only if at least one of these earlier steps succeeded."""


class PipelineStep(Step):
    """Runs a pipeline as one step of a sequence."""

    pipeline: str
    finished_when: Question | None = None
    """Asked after each job. The pipeline is run again until it says so, and no further."""
    max_runs: PositiveInt = 1000
    """With finished_when, how often the pipeline may be run before the step fails."""

    @property
    def name(self) -> str:
        """Give what later steps call this one, which is its pipeline's name."""
        return self.pipeline


class TableSet(Step):
    """Loads many tables, each as a pipeline of its own would."""

    name: Name = "tables"
    """What later steps call this one."""
    tables: Annotated[OneOrMore, Field(min_length=1)]
    """Names, or patterns with * and ?, such as sales.Dim*."""
    exclude: OneOrMore = ()
    source: DatabaseSource
    sink: Sink
    """Its table or path holds {table}."""
    extra_columns: ExtraColumns = {}

    @model_validator(mode="before")
    @classmethod
    def _hold_the_tables_place(cls, data: Any) -> Any:
        source, sink = data.get("source"), data.get("sink")
        if not (isinstance(source, dict) and isinstance(sink, dict)):
            return data
        if source.keys() & {"table", "query", "procedure"}:
            raise ValueError("`tables` names what is read; remove the source's table, query or procedure")
        places = {key: str(sink[key]).replace("{table}", TABLE) for key in sink.keys() & {"table", "path"}}
        return data | {"source": source | {"table": TABLE}, "sink": sink | places}

    @model_validator(mode="after")
    def _makes_pipelines(self) -> Self:
        if TABLE not in self.sink.place:
            raise ValueError('each table needs a sink of its own; put {table} in it, as in "staging.{table}"')
        Pipeline.check_parts(self.source, self.sink, self.extra_columns)
        return self


def _step_kind(step: Any) -> str:
    is_set = step.keys() & {"tables", "source"} if isinstance(step, dict) else isinstance(step, TableSet)
    return "of tables" if is_set else "of a pipeline"


def _named(step: Any) -> Any:
    return {"pipeline": step} if isinstance(step, str) else step


AnyStep = Annotated[
    Annotated[PipelineStep, Tag("of a pipeline")] | Annotated[TableSet, Tag("of tables")],
    Discriminator(_step_kind),
    BeforeValidator(_named, json_schema_input_type=str | PipelineStep | TableSet),
]


class Sequence(Runnable):
    """Runs pipelines and sets of tables one after another."""

    pipelines: Annotated[tuple[AnyStep, ...], Field(min_length=1)]
    """The steps, in order. Each is a pipeline's name, a pipeline with options, or a set of tables."""
    on_error: Literal["stop", "continue"] = "stop"
    """With continue, the other datasets finish after one has failed."""
    timeout: Duration | None = None
    """After this long, the run stops before its next commit, and ends as timed out."""

    @model_validator(mode="after")
    def _steps_are_in_order(self) -> Self:
        earlier: set[str] = set()
        for step in self.pipelines:
            if step.name in earlier:
                raise ValueError(f"two steps are called {step.name}; remove one, or give a set a `name`")
            if unknown := {*step.after_all, *step.after_any} - earlier:
                raise ValueError(f"{step.name} comes after {min(unknown)!r}, which is no earlier step")
            if step.after_any and self.on_error == "stop":
                raise ValueError("after_any needs on_error: continue, or the first failure ends the sequence")
            earlier.add(step.name)
        return self
