"""A run's tasks, stored so that workers on any instance can share them: its plan, each unit, its finish.

A task is held through its worker's `max_parallel` slot, so it is free again when that slot expires.
"""

import base64
import copy
import json
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import batched

from shared.common.errors import LostRace
from shared.common.identifiers import new_id
from shared.common.redaction import ErrorText
from shared.control.leases import Lease
from shared.control.store import ABSENT, MAX_WRITES, Document, Value, Write, until_won
from shared.engine.units import Totals, Unit
from shared.engine.workspace import Workspace

PLAN = -1  # a task is a number: this, a unit's index, or the count of units for the finish
MOST_DEATHS = 5
DIED_TOO_OFTEN = (
    f"Its worker stopped {MOST_DEATHS} times at the same step, perhaps for lack of memory or time; "
    "use a larger instance, or raise functionTimeout in host.json"
)

_TASKS, _UNITS = "boards", "units"


@dataclass
class Tasks:
    """Records which of a run's tasks are taken, and what they have committed."""

    plan: str | None = None  # names the stored units, since two workers may both have planned
    count: int = 0
    only: Value | None = None  # the unit of a plan that has one, kept here to save requests
    parallel: int = 1
    next: int = PLAN  # the first that has never been taken
    # Those taken and not done: the slot and its holder, or None for one that was given back.
    taken: dict[str, list[str] | None] = field(default_factory=dict)
    deaths: dict[str, int] = field(default_factory=dict)
    counted: list[int] = field(default_factory=lambda: [0, 0, 0])
    failure: str | None = None
    failure_summary: str | None = None

    @property
    def totals(self) -> Totals:
        """Return what the released tasks have committed."""
        return Totals(*self.counted)

    @property
    def units_left(self) -> int:
        """Count the units that are not done."""
        return len(self.taken) + max(self.count - self.next, 0)


class TaskStore:
    """Reads and changes a run's tasks for one worker. It remembers its last write, to save reads."""

    def __init__(self, workspace: Workspace, run_id: str) -> None:
        self._store, self._leases, self._run_id = workspace.store, workspace.leases, run_id
        self._written: Document | None = None
        self._planned: Tasks | None = None  # if the write that saved the plan also took its only unit

    def read(self) -> Tasks:
        """Return the tasks as stored now."""
        return _tasks(self._store.get(_TASKS, self._run_id))

    def at_work(self, tasks: Tasks) -> set[int]:
        """Return the tasks whose workers live."""
        return {int(task) for task, by in tasks.taken.items() if by and self._leases.holder(by[0]) == by[1]}

    def take(self, slot: Lease) -> tuple[int | None, Tasks]:
        """Take the earliest task that can be done now, if any."""
        if planned := self._planned:
            self._planned = None
            return 0, planned
        chosen: int | None = None

        def take(tasks: Tasks) -> None:
            nonlocal chosen
            chosen, live = None, self.at_work(tasks)
            free = set(map(int, tasks.taken)) - live
            if tasks.failure or len(live) >= tasks.parallel:
                return
            if free:
                task = min(free)
            elif tasks.next < tasks.count or (tasks.next == tasks.count and not live):
                task, tasks.next = tasks.next, tasks.next + 1
            else:
                return
            if tasks.taken.get(key := str(task)):
                tasks.deaths[key] = tasks.deaths.get(key, 0) + 1
                if tasks.deaths[key] == MOST_DEATHS:
                    tasks.failure = tasks.failure_summary = DIED_TOO_OFTEN
                    return
            chosen, tasks.taken[key] = task, [slot.name, slot.holder]

        tasks = self._change(take, create=True)
        return chosen, tasks

    def save_plan(self, units: Sequence[Unit], parallel: int, staying: Lease | None = None) -> Tasks:
        """Store the units. The first plan stands. `staying` is the slot of a planner that will go on."""
        plan, only = str(new_id()), _packed(units[0]) if len(units) == 1 else None
        if not only:
            self._store.put_many(_UNITS, {self._key(plan, n): _packed(unit) for n, unit in enumerate(units)})

        mine = {"0": [staying.name, staying.holder]} if only and staying else None

        def save_plan(tasks: Tasks) -> None:
            if tasks.plan is None:
                tasks.plan, tasks.count, tasks.parallel, tasks.taken = plan, len(units), parallel, {}
                tasks.only = only
                if mine:
                    tasks.next, tasks.taken = 1, {**mine}

        tasks = self._change(save_plan)
        self._planned = tasks if tasks.taken == mine and not tasks.failure else None
        return tasks

    def unit(self, tasks: Tasks, index: int) -> Unit | None:
        """Return a unit of the plan, or None once the run has ended."""
        if tasks.only:
            return _unpacked(tasks.only)
        found = self._store.get(_UNITS, self._key(tasks.plan, index))
        return _unpacked(found.value) if found else None

    def release(
        self, task: int, slot: Lease, totals: Totals, *, done: bool, failure: ErrorText | None = None
    ) -> None:
        """Add a task's totals and failure, and mark it done or give it back."""

        def release(tasks: Tasks) -> None:
            tasks.counted = list(asdict(tasks.totals + totals).values())
            if failure and not tasks.failure:
                tasks.failure, tasks.failure_summary = str(failure), failure.summary
            if done:
                tasks.taken.pop(str(task), None)
            elif tasks.taken.get(str(task)) == [slot.name, slot.holder]:
                tasks.taken[str(task)] = None

        if not (task == PLAN and done):  # saving the plan has released it
            self._change(release)

    def clear(self) -> None:
        """Delete the run's tasks and units."""
        tasks, self._written = _tasks(self._written), None
        # A planner that died may have stored units of its own.
        stored = tasks.plan is None or tasks.count > 1 or tasks.deaths
        keys = (found.key for found in (self._store.scan(_UNITS, f"{self._run_id}.") if stored else ()))
        with suppress(LostRace):  # another worker is clearing it
            for page in batched(keys, MAX_WRITES):
                self._store.commit(_UNITS, [Write(key, None) for key in page])
            self._store.delete(_TASKS, self._run_id)

    def _change(self, change: Callable[[Tasks], None], *, create: bool = False) -> Tasks:
        def attempt(found: Document | None) -> tuple[Tasks, bool]:
            tasks = _tasks(found)
            if found or create:
                change(tasks)
            if changed := tasks != _tasks(found):
                version = found.version if found else ABSENT
                self._written = self._store.replace(_TASKS, self._run_id, asdict(tasks), version)
            return tasks, changed

        # A guess at what is stored counts only if a write proves it right.
        if _tasks(self._written).count <= 1:
            with suppress(LostRace):
                tasks, changed = attempt(self._written)
                if changed:
                    return tasks
        return until_won(lambda: attempt(self._store.get(_TASKS, self._run_id)))[0]

    def _key(self, plan: str | None, index: int) -> str:
        return f"{self._run_id}.{plan}.{index}"


def clear_ended_tasks(workspace: Workspace) -> None:
    """Delete the tasks of ended runs, which a crash left behind."""
    runs = [found.key for found in workspace.store.scan(_TASKS)]
    for run_id in set(runs) - {run.id for run in workspace.runs.unfinished(abandoned=True)}:
        TaskStore(workspace, run_id).clear()


def _tasks(found: Document | None) -> Tasks:
    return Tasks(**copy.deepcopy(found.value)) if found else Tasks()


def _unpacked(packed: Value) -> Unit:
    return Unit(**json.loads(zlib.decompress(base64.b64decode(packed["unit"]))))


def _packed(unit: Unit) -> Value:
    text = json.dumps(asdict(unit), separators=(",", ":"))
    return {"unit": base64.b64encode(zlib.compress(text.encode())).decode()}
