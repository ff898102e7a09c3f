"""A sequence's state: a process flag for each dataset, which is raised while the dataset has work."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import batched, dropwhile
from typing import Any, Literal

from shared.common.errors import Cancelled, ConfigError
from shared.config.suggestions import suggest
from shared.control.runs import Run, RunStatus
from shared.control.store import ABSENT, MAX_WRITES, Value, Write, until_won
from shared.engine.table_sets import step_datasets
from shared.engine.units import IDEMPOTENCY_KEY
from shared.engine.workspace import Workspace
from shared.triggers.orchestration.staleness import builds_on, changed_data, is_incremental

# A sequence's latest run, and its stage: "raising" or "resuming" while it writes the flags, then "begun",
# and "ended" once every dataset has been tried. Its `start` says how it came by its flags.
_ROUNDS = "rounds"
_BY_HAND = "hand"  # a flag's `tried_by`, from when someone sets it until it is tried

type Start = Literal["fresh", "resumed", "by hand"]


class UnknownDataset(ConfigError):
    """Reports a name that is none of the sequence's datasets."""


def new_idempotency_key() -> str:
    """Make the key that a sink records with a commit, so that a resumed step commits nothing twice."""
    return secrets.token_hex(12)


@dataclass(frozen=True)
class Flag:
    """Records whether a dataset has work, and how its last try ended."""

    dataset: str  # a pipeline's name
    step: str  # the name of the entry that stands for it
    position: int
    raised: bool = False
    result: Literal["succeeded", "failed", "skipped", "cleared"] | None = None
    tried_by: str | None = None  # the sequence's run that has done with it
    child: str | None = None  # its own run, while that is under way
    runs: int = 0  # in this run of the sequence
    duty: str = ""  # the idempotency key, under its stored name; new at each raising

    def label(self, stage: str) -> str:
        """Return the `step` of its run at this stage."""
        return f"{self.position}: {stage}"

    def raised_anew(self) -> Flag:
        """Return it raised, with no result and a new idempotency key."""
        return replace(self, raised=True, result=None, tried_by=None, runs=0, duty=new_idempotency_key())

    @property
    def is_refresh(self) -> bool:
        """Tell whether it had succeeded, and was raised again only to be brought up to date."""
        return self.raised and self.result == "succeeded"

    def refreshed(self) -> Flag:
        """Return it raised again, but with its last result."""
        return replace(self.raised_anew(), result=self.result)

    def is_served_by(self, child: Run) -> bool:
        """Tell whether this run did its work: not if it was raised again while the run was under way."""
        return self.duty in child.details[IDEMPOTENCY_KEY]


class Flags:
    """Reads and changes one sequence's flags."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self._workspace, self._store, self._name = workspace, workspace.store, name
        self._partition = f"flags {name}"

    def all(self) -> list[Flag]:
        """List the flags in the sequence's order, as of its last start."""
        found = (Flag(**each.value) for each in self._store.scan(self._partition))
        return sorted(found, key=lambda flag: flag.position)

    def get(self, dataset: str) -> Flag | None:
        """Return a dataset's flag, if it has one."""
        found = self._store.get(self._partition, dataset)
        return Flag(**found.value) if found else None

    def move_on(self, flag: Flag, *, lowered: bool = False, **fields: Any) -> Flag:
        """Change a flag, unless another driver or a user came first, and return it as it then stands."""

        def moved(it: Flag) -> Flag:
            is_same = (it.duty, it.child, it.tried_by) == (flag.duty, flag.child, flag.tried_by)
            return replace(it, raised=it.raised and not lowered, **fields) if is_same else it

        return self._change(flag, moved)

    def _change(self, flag: Flag, change: Callable[[Flag], Flag]) -> Flag:
        def changed(stored: Value | None) -> Value:
            return asdict(change(Flag(**stored) if stored else flag))

        return Flag(**(self._store.update(self._partition, flag.dataset, changed) or {}))

    def prepare(self, run_id: str, *, scheduled: bool) -> None:
        """Raise every flag for a fresh start, or keep them to resume. It acts once for each run."""
        until_won(partial(self._prepare, run_id, scheduled))

    def _prepare(self, run_id: str, scheduled: bool) -> None:
        store, (last, version) = self._store, self._round()
        if last["run"] == run_id and last["stage"] in ("begun", "ended"):
            return
        found = list(store.scan(self._partition))
        # After the reads: what a later run writes then makes each write below lose its race.
        if (run := self._workspace.runs.get(run_id)) is None or run.finished:
            raise Cancelled("It has ended")
        stored = {each.key: Flag(**each.value) for each in found}
        wanted, start = self._at_start(stored, last, scheduled=scheduled)
        preparing = {"run": run_id, "stage": "raising" if start == "fresh" else "resuming", "start": start}
        version = store.replace(_ROUNDS, self._name, preparing, version).version
        versions = {each.key: each.version for each in found}
        # The last first: a flag's `child` must stay until those that build on its rows are raised.
        writes = [Write(it.dataset, asdict(it), versions.pop(it.dataset, ABSENT)) for it in reversed(wanted)]
        self._commit([*writes, *(Write(dataset, None, old) for dataset, old in versions.items())])
        store.replace(_ROUNDS, self._name, preparing | {"stage": "begun"}, version)

    def _commit(self, writes: list[Write]) -> None:
        for page in batched(writes, MAX_WRITES):
            self._store.commit(self._partition, page)

    def next_datasets(self) -> list[str]:
        """List the datasets that a start by hand would work on. Nothing is written."""
        wanted, _ = self._at_start(self._stored(), self._round()[0], scheduled=False)
        return [flag.dataset for flag in wanted if flag.raised]

    def _at_start(self, stored: dict[str, Flag], last: Value, *, scheduled: bool) -> tuple[list[Flag], Start]:
        """The flags that a run begins with, and how it came by them."""
        children = {it.dataset: self._workspace.runs.get(it.child) for it in stored.values() if it.child}
        caught_up = {name: self._caught_up(flag, children.get(name)) for name, flag in stored.items()}
        wanted = self._wanted(caught_up, raised=True)
        # What was only skipped, or has since left the sequence, is no reason to leave the others out.
        unfinished = [
            stored[it.dataset]
            for it in wanted
            if it.raised and it.dataset in stored and it.result != "skipped"
        ]
        if scheduled or not unfinished or last["stage"] == "raising":
            return [flag.raised_anew() for flag in wanted], "fresh"
        # After a round's end, only a user can have raised a flag that has no result.
        is_set = (
            it.tried_by == _BY_HAND or (last["stage"], it.result) == ("ended", None) for it in unfinished
        )
        if any(is_set) or (last["stage"], last.get("start")) == ("resuming", "by hand"):
            return wanted, "by hand"
        stale = {it.dataset for it in wanted if it.result == "succeeded" and self._is_incremental(it)}
        for flag in wanted:
            if child := children.get(flag.dataset):
                stale |= {it.dataset for it in self._stale(stored[flag.dataset], child, wanted)}
        return [flag.refreshed() if flag.dataset in stale else flag for flag in wanted], "resumed"

    def _is_incremental(self, flag: Flag) -> bool:
        return is_incremental(self._workspace, flag.dataset)

    def _caught_up(self, flag: Flag, child: Run | None) -> Flag:
        """A sequence may have stopped between its step's end and the note of it."""
        if not (child and flag.raised and flag.is_served_by(child)):
            return flag
        steps = self._workspace.sequence(self._name).pipelines
        is_asked = any(step.name == flag.step and getattr(step, "finished_when", None) for step in steps)
        if child.status is RunStatus.SUCCEEDED and not is_asked:
            return replace(flag, raised=False, result="succeeded")
        return replace(flag, result="failed")

    def raise_dependents(self, flag: Flag, child: Run) -> bool:
        """Raise the flags of the steps that built on what this run has changed, and tell whether any did."""
        if (start := self._round()[0].get("start", "fresh")) == "fresh":
            return False
        stale = [it for it in self._stale(flag, child, self.all()) if it.raised or start == "resumed"]
        for each in stale:
            self._change(each, lambda it: it if it.result == "cleared" else it.refreshed())
        return bool(stale)

    def _stale(self, flag: Flag, child: Run, flags: list[Flag]) -> list[Flag]:
        """The later steps that may have committed before this run of an earlier one changed their input."""
        workspace = self._workspace
        steps = {step.name: step for step in workspace.sequence(self._name).pipelines}
        stale = [
            it
            for it in dropwhile(lambda it: it.step != flag.step, flags)
            if it.step != flag.step
            and it.result in ("succeeded", "failed", "skipped")
            and not it.is_refresh
            and {it.step, flag.step} <= steps.keys()  # a deployment may have taken one out
            and not self._is_incremental(it)  # those are raised at the start
            and builds_on(workspace, it.dataset, steps[it.step], flag.dataset, flag.step)
        ]
        return stale if stale and changed_data(workspace, child, ran_before=flag.result is not None) else []

    def end_round(self, run_id: str) -> None:
        """Record that this run has tried every dataset."""
        ended = {"run": run_id, "stage": "ended"}
        self._store.update(
            _ROUNDS, self._name, lambda last: ended if last and last["run"] == run_id else None
        )

    def set(self, dataset: str | None, *, raised: bool) -> list[Flag]:
        """Raise or clear by hand the flag of one dataset, or of all."""
        known = until_won(self._fill_in)
        names = [name for name in known if dataset in (None, name, name.removeprefix(f"{self._name}:"))]
        if not names and dataset is not None:
            raise UnknownDataset(f"{self._name} has no dataset {dataset!r:.100}; {suggest(dataset, known)}")

        def by_hand(flag: Flag) -> Flag:
            if not raised:
                return replace(flag, raised=False, result="cleared", tried_by=None, runs=0)
            # One that is raised keeps its idempotency key, since its step may have committed.
            kept = flag.raised and flag.result not in ("skipped", "succeeded")
            return replace(
                flag if kept or (flag.raised and flag.child) else flag.raised_anew(), tried_by=_BY_HAND
            )

        for name in [dataset] if dataset in known else names:
            self._change(known[name], by_hand)
        return self.all()

    def _fill_in(self) -> dict[str, Flag]:
        """Every dataset's flag, once a cleared one is stored for each that had none."""
        stored = self._stored()
        known = {flag.dataset: flag for flag in self._wanted(stored, raised=False)}
        self._commit([Write(key, asdict(known[key]), ABSENT) for key in known.keys() - stored.keys()])
        return known

    def _stored(self) -> dict[str, Flag]:
        return {flag.dataset: flag for flag in self.all()}

    def _round(self) -> tuple[Value, str]:
        found = self._store.get(_ROUNDS, self._name)
        return (found.value, found.version) if found else ({"run": None, "stage": "ended"}, ABSENT)

    def _wanted(self, kept: Mapping[str, Flag], *, raised: bool) -> list[Flag]:
        """For the datasets as they are now. A new one is `raised`, or not."""
        self._workspace.sequence(self._name)  # raises if a deployment has removed it
        flags: list[Flag] = []
        for step, name in step_datasets(self._workspace.config, self._name, self._workspace.database):
            new = Flag(name, step, 0, result="cleared")
            old = kept.get(name) or (new.raised_anew() if raised else new)
            flags.append(Flag(name, step, len(flags) + 1, old.raised, old.result, duty=old.duty))
        return flags
