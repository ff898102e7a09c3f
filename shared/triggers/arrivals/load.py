"""One load of files that have arrived. It needs only a slot, so a scheduled run can go on beside it."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import compress

from shared.common.errors import LakeloadError, TransientError
from shared.common.run_logging import logging_for
from shared.control.clock import utc_now
from shared.control.runs import Run, RunStatus, new_run_id
from shared.engine.driver import Driver
from shared.engine.drivers import driver_for_run, with_retries
from shared.engine.jobs import run_jobs
from shared.engine.lifecycle import concluded, log_ending
from shared.engine.units import Problem, RunContext, Totals, Unit
from shared.engine.webhooks import notify
from shared.engine.workspace import Workspace
from shared.sources.files.discovery import files_of

ARRIVAL = "arrival"  # the trigger of its run
_PATIENCE = 1.0  # seconds; a longer fault is waited out on the queue, where waiting costs nothing
_LOOK_UPS_AT_ONCE = 8


class ArrivalLoad:
    """Loads arrived files. `pass_on` queues paths for another worker; `give_up` stores them as poison."""

    def __init__(
        self,
        workspace: Workspace,
        name: str,
        paths: Sequence[str],
        pass_on: Callable[[Sequence[str]], None],
        give_up: Callable[[Sequence[str], Exception], None],
    ) -> None:
        self._workspace, self._name, self._paths = workspace, name, paths
        self._pass_on, self._give_up = pass_on, give_up
        now = utc_now()
        self._run = Run(new_run_id(now), name, "pipeline", ARRIVAL, RunStatus.RUNNING, now)
        self._context = RunContext(self._run.id, now)
        self._totals = Totals()

    def run(self, deadline: float) -> None:
        """Load the files. Log a run only if it did anything, and afterwards, so as not to delay a commit."""
        with logging_for(self._run.id, self._name):
            try:
                problems = self._load(deadline)
            except Exception as error:
                self._log([], error)
                raise
            if problems or self._totals != Totals():
                self._log(problems, None)

    def _load(self, deadline: float) -> list[Problem]:
        driver = self._with_retries(lambda: driver_for_run(self._workspace, self._name, self._context))
        # Any path in a latest folder stands for all of it, so such a plan cannot be shared out.
        divisible = getattr(self._workspace.pipeline(self._name).source, "latest_folder", None) is None
        units = self._plan_past_faults(driver) if divisible else self._plan(driver, self._paths)
        if not units:
            return []
        if divisible and len(units) > 2 and driver.parallel > 1:
            units = self._keep(units, len(units) // 2)
        for index, unit in enumerate(units):
            if divisible and index and time.monotonic() > deadline:
                self._keep(units, index)
                break
            for outcome in run_jobs(self._workspace, driver, unit, self._context, _PATIENCE):
                self._totals += outcome.totals
        problems = self._with_retries(lambda: driver.finish(self._context))
        with suppress(LakeloadError):  # it also counts a commit whose answer was lost
            self._totals = driver.totals(self._run.id)
        return [problem for problem in problems if problem.path in self._paths]

    def _plan(self, driver: Driver, paths: Sequence[str]) -> list[Unit]:
        return self._with_retries(lambda: driver.plan_paths(paths))

    def _plan_past_faults(self, driver: Driver) -> list[Unit]:
        """A file that cannot be looked up, as in a folder that an ACL forbids, takes no other with it."""

        def is_refused(path: str) -> bool:
            try:
                self._plan(driver, [path])
            except TransientError:
                raise
            except LakeloadError:
                return True
            return False

        try:
            return self._plan(driver, self._paths)
        except TransientError:
            raise
        except LakeloadError as error:
            with ThreadPoolExecutor(_LOOK_UPS_AT_ONCE) as threads:
                refused = list(compress(self._paths, threads.map(is_refused, self._paths)))
            if not (others := [path for path in self._paths if path not in refused]):
                raise
            self._give_up(refused, error)
        return self._plan(driver, others)

    def _keep(self, units: list[Unit], count: int) -> list[Unit]:
        self._pass_on([file.path for unit in units[count:] for file in files_of(unit)])
        return units[:count]

    def _with_retries[T](self, action: Callable[[], T]) -> T:
        return with_retries(self._workspace, action, _PATIENCE)

    def _log(self, problems: Sequence[Problem], error: Exception | None) -> None:
        ended = concluded(self._run, self._totals, problems, error)
        log_ending(ended)
        self._with_retries(lambda: self._workspace.runs.add(ended))
        if problems:
            notify(self._workspace, ended, whole=False)
