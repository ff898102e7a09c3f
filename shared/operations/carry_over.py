"""Answers the question that stops a first load: whose rows does the sink already hold?"""

from collections.abc import Callable
from functools import partial

from shared.common.errors import ConfigError
from shared.engine.driver import Proposal
from shared.engine.proposals import listing, proposal_between_runs
from shared.engine.workspace import Workspace
from shared.operations.arguments import pipeline_names
from shared.sinks.provenance.origin import Origin, origin_of
from shared.sinks.provenance.questions import question


def _stopped(workspace: Workspace, name: str) -> dict[str, Origin]:
    """A sequence stands for those of its datasets that are stopped."""
    names = [each for each in pipeline_names(workspace, [name]) if hasattr(workspace.runnable(each), "sink")]
    origins = {each: origin_of(workspace, each) for each in names}
    stopped = {each: it for each, it in origins.items() if it.is_new() and question(it.first_load())}
    if not stopped:
        raise ConfigError(f"{name} is not stopped by rows in its sink; `lakeload run {name}` loads it")
    return stopped


def carry_over(workspace: Workspace, name: str, code: str | None = None) -> Proposal:
    """Propose that an edited pipeline goes on from its earlier ledger or watermark."""
    effects, changes = [], list[Callable[[], None]]()
    stopped = _stopped(workspace, name)
    for each, origin in stopped.items():
        first = origin.first_load()
        usable = [
            it for it in first.candidates if first.can_continue(it) and code in (None, first.code_of(it))
        ]
        if len(usable) != 1:
            raise ConfigError(f"There is no one earlier state for {each} to take. {question(first)}")
        effects.append(f"  {each}: {usable[0].description}")
        changes.append(partial(origin.carry_over, usable[0], shared=first.is_owned(usable[0])))
    effects.insert(0, "Go on from the earlier ledger or watermark, so that what it has loaded stays loaded:")
    return proposal_between_runs(workspace, list(stopped), effects, *changes)


def declare_unrelated(workspace: Workspace, name: str) -> Proposal:
    """Propose that a pipeline loads its whole source beside the rows that are in its sink."""
    stopped = _stopped(workspace, name)
    effects = ["Load these from the start. Any of their rows that the sink has are then there twice:"]
    changes = (partial(it.declare_unrelated, it.first_load()) for it in stopped.values())
    return proposal_between_runs(workspace, list(stopped), effects + listing(list(stopped)), *changes)
