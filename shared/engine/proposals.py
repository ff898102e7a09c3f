"""Makes a proposed change between two runs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from shared.common.errors import LakeloadError, LostRace
from shared.control.clock import utc_now
from shared.control.runs import new_run_id
from shared.engine.driver import Proposal
from shared.engine.lifecycle import LEASE, lease_name
from shared.engine.workspace import Workspace

_NAMED = 10


def listing(paths: Sequence[str]) -> list[str]:
    """Indent the first few paths, and count the rest."""
    more = [f"  and {len(paths) - _NAMED:,} more"] if len(paths) > _NAMED else []
    return [*(f"  {path}" for path in paths[:_NAMED]), *more]


def under_way(name: str, run_id: str | None) -> LakeloadError:
    """Make the error for a change that must wait for a run."""
    return LakeloadError(
        f"Nothing was changed, since run {run_id} of {name} is under way; wait for it, "
        f"or stop it with `lakeload cancel {run_id}`"
    )


@contextmanager
def between_runs(workspace: Workspace, name: str) -> Iterator[None]:
    """Keep any run of the pipeline from starting, or raise if one is under way.

    Loads by event go on, so each change must be one that loses the race to a load that it has not seen.
    """
    lease, holder = lease_name(name), new_run_id(utc_now())
    if not workspace.leases.acquire(lease, holder, 10 * LEASE, local=True):
        raise under_way(name, workspace.leases.holder(lease))
    try:
        yield
    except LostRace as error:
        raise LakeloadError(
            f"The change was given up, since {error}. Run the command again; if files keep arriving, "
            f"`lakeload pause {name}` beforehand"
        ) from None
    finally:
        workspace.leases.release(lease, holder)


def proposal_between_runs(
    workspace: Workspace, names: Sequence[str], effects: list[str], *changes: Callable[[], None]
) -> Proposal:
    """Propose changes that are made while none of these pipelines runs."""

    def apply() -> None:
        with ExitStack() as leases:
            for name in names:
                leases.enter_context(between_runs(workspace, name))
            for change in changes:
                change()

    return Proposal(effects, apply)
