"""The job loop, which every trigger uses to load a unit, and the slots that limit how many run at once."""

from collections.abc import Callable, Iterator
from datetime import timedelta

from shared.common.errors import LakeloadError
from shared.common.identifiers import new_id
from shared.control.leases import Lease
from shared.engine.driver import Driver
from shared.engine.drivers import with_retries
from shared.engine.units import Outcome, RunContext, Unit
from shared.engine.workspace import Workspace

SLOT_LEASE = timedelta(minutes=1)  # how long a dead worker keeps its slot


def take_slot(workspace: Workspace, name: str) -> Lease | None:
    """Take one of the pipeline's `max_parallel` slots, over all instances; None while all are taken."""
    return workspace.leases.acquire_slot(
        name, workspace.runnable(name).max_parallel, str(new_id()), SLOT_LEASE
    )


def run_jobs(
    workspace: Workspace, driver: Driver, unit: Unit, run: RunContext, patience: float | None = None
) -> Iterator[Outcome]:
    """Load a unit job by job, and yield what each job committed. The caller may stop between two jobs.

    Each job is checked for a cancel first, and retried for `patience` seconds (by default, `retry_for`).
    """

    def job() -> Outcome:
        run.check()
        return driver.load(unit, run)

    read_state: Callable[[], object] = getattr(driver, "state", object)
    last_state = object()
    while True:
        yield (outcome := with_retries(workspace, job, patience))
        if not outcome.more:
            return
        # Jobs that leave work and yet do not move the source's state would never end.
        if (state := with_retries(workspace, read_state, patience)) == last_state:
            raise LakeloadError("A job made no progress: the watermark is where the job before it left it")
        last_state = state
