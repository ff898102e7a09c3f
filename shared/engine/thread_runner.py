"""Loads a run's units in this process, side by side, within the pipeline's `max_parallel`."""

import contextvars
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from shared.common.errors import Cancelled
from shared.engine.drivers import driver_for, driver_for_run, with_retries
from shared.engine.jobs import run_jobs, take_slot
from shared.engine.units import RunContext, Totals, Unit
from shared.engine.workspace import Workspace

type Progress = Callable[[int, int, Totals], None]  # units done, units in all, and what they committed

_SLOT_POLL_SECONDS = 0.25


class ThreadRunner:
    """Loads a run's units on threads. It asks `should_stop` after each job that leaves work."""

    def __init__(
        self,
        workspace: Workspace,
        name: str,
        run: RunContext,
        progress: Progress | None = None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        self.workspace, self.name, self.run, self.progress = workspace, name, run, progress
        self.totals = Totals()
        self.has_stopped = False
        self._should_stop = should_stop
        self._units: Sequence[Unit] = ()
        self._taken = 0
        self._busy: set[int] = set()
        self._failure: BaseException | None = None
        self._changed = threading.Condition()

    def load(self, units: Sequence[Unit], most_at_once: int | None = None) -> None:
        """Load the units. The first failure stops the rest, and is raised once those under way end."""
        self._units = units
        count = min(len(units), most_at_once or driver_for(self.workspace, self.name).parallel)
        self._report()
        with ThreadPoolExecutor(max(count, 1), "lakeload-unit") as threads:
            try:
                for working in [
                    threads.submit(contextvars.copy_context().run, self._work) for _ in range(count)
                ]:
                    working.result()
            except KeyboardInterrupt as interrupt:
                self._failure = interrupt
        if self._failure:
            raise self._failure

    def _work(self) -> None:
        try:
            while self._taken < len(self._units) and not self.has_stopped:
                self._check()
                if slot := with_retries(self.workspace, partial(take_slot, self.workspace, self.name)):
                    # The slot before the unit: a unit that others wait for must never wait for a slot.
                    with slot:
                        while not slot.lost and (index := self._take()) is not None:
                            self._load(index)
                else:
                    with self._changed:
                        self._changed.wait(_SLOT_POLL_SECONDS)
        except BaseException as error:
            with self._changed:
                self._failure = self._failure or error
                self._changed.notify_all()

    def _take(self) -> int | None:
        with self._changed:
            if self._taken == len(self._units) or self.has_stopped:
                return None
            self._busy.add(self._taken)
            self._taken += 1
            return self._taken - 1

    def _load(self, index: int) -> None:
        driver = with_retries(self.workspace, partial(driver_for_run, self.workspace, self.name, self.run))
        unit = self._units[index]
        run = replace(
            self.run, check=self._check, earlier_units_ended=partial(self._earlier_units_ended, index)
        )
        for outcome in run_jobs(self.workspace, driver, unit, run):
            with self._changed:
                self.totals += outcome.totals
            if (outcome.more or self._taken < len(self._units)) and self._stop_if_asked():
                break
            if outcome.more:
                self._report()
        with self._changed:
            self._busy.remove(index)
            self._changed.notify_all()
        self._report()

    def _stop_if_asked(self) -> bool:
        if self._should_stop():
            self.has_stopped = True
        return self.has_stopped

    def _check(self) -> None:
        if self._failure:
            raise Cancelled("Another part of the run failed")
        self.run.check()

    def _earlier_units_ended(self, index: int) -> bool:
        with self._changed:
            if min(self._busy) == index:
                return True
            self._changed.wait(1)
        self._check()
        return False

    def _report(self) -> None:
        if self.progress:
            self.progress(self._taken - len(self._busy), len(self._units), self.totals)
