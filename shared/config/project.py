"""The whole of pipelines.yaml."""

from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import Discriminator, Tag, model_validator

from shared.common.errors import ConfigError
from shared.config.base import Duration, Model, Name
from shared.config.connections import Connection
from shared.config.pipelines import Pipeline
from shared.config.runnable import Runnable, Webhook
from shared.config.sequences import PipelineStep, Sequence
from shared.config.settings import Setting
from shared.config.sql_pipeline import SqlPipeline


def _pipeline_kind(pipeline: Any) -> str:
    is_sql = "sql" in pipeline if isinstance(pipeline, dict) else isinstance(pipeline, SqlPipeline)
    return "of sql" if is_sql else "of data"


AnyPipeline = Annotated[
    Annotated[Pipeline, Tag("of data")] | Annotated[SqlPipeline, Tag("of sql")], Discriminator(_pipeline_kind)
]


class Config(Model):
    """Holds the connections, pipelines and sequences of one app."""

    connections: dict[str, Connection]
    pipelines: dict[Name, AnyPipeline] = {}
    sequences: dict[Name, Sequence] = {}
    on_failure: Webhook | None = None
    """A webhook that is told of each failure once."""
    state: Setting | None = None
    """The storage account for the run log and leases; by default, the app's own, or else a local file."""
    retry_for: Duration = timedelta(minutes=3)
    """How long a load retries a passing fault. A paused serverless database needs about a minute."""
    keep_runs: Duration = timedelta(days=90)
    """How long a run stays in the run log."""
    _stopped: dict[str, str] = {}

    @property
    def stopped(self) -> dict[str, str]:
        """Give, by name, why a setting keeps a pipeline or a sequence's sets of tables from running."""
        return self._stopped

    def require_settings(self, name: str) -> None:
        """Raise ConfigError if a name in this pipeline, or in this sequence's sets, is not filled in."""
        if reason := self._stopped.get(name.partition(":")[0]):
            raise ConfigError(reason)

    @property
    def startable(self) -> dict[str, Runnable]:
        """Give every pipeline and sequence, by name."""
        return {**self.pipelines, **self.sequences}

    @property
    def outermost(self) -> list[str]:
        """List the pipelines that are in no sequence, and then the sequences."""
        steps = (step for each in self.sequences.values() for step in each.pipelines)
        inner = {step.pipeline for step in steps if isinstance(step, PipelineStep)}
        return [name for name in self.startable if name not in inner]

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not {"pipelines", "sequences"} & self.model_fields_set:
            raise ValueError("pipelines: is required; add it")
        return self

    @property
    def loads(self) -> dict[str, Pipeline]:
        """Give the pipelines that have a source and a sink, by name."""
        return {name: each for name, each in self.pipelines.items() if isinstance(each, Pipeline)}
