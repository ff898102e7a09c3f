"""The runs queue. Each message starts one worker on a run; a large plan sends messages for more."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from shared.common.errors import Cancelled, LakeloadError
from shared.common.redaction import describe_error
from shared.control.leases import Lease
from shared.control.runs import Run, RunStatus
from shared.engine.drivers import driver_for, driver_for_run, with_retries
from shared.engine.jobs import run_jobs, take_slot
from shared.engine.lifecycle import Heartbeat, end_run, extend_run
from shared.engine.runner import finish, plan
from shared.engine.units import RunContext, Totals
from shared.engine.workspace import Workspace
from shared.triggers.messages import Ping, Prune, UnreadableMessage, WorkOnRun, own_message, read_json
from shared.triggers.pings import answer
from shared.triggers.poison import HOST_GAVE_UP, record_poison
from shared.triggers.queues import HANDLER_SECONDS, RUNS, back_off
from shared.triggers.start import QUEUED_LEASE, enqueue_run, is_fresh
from shared.triggers.task_store import PLAN, Tasks, TaskStore, clear_ended_tasks

_LONGEST_WAIT_FOR_SLOT = 4  # seconds
_ORDER_POLL_SECONDS = 0.2
_BRIEF_SECONDS = 0.25  # a run that ends sooner goes from queued to its result, which saves a write


class _EarlierUnitIdle(Exception):
    """The unit waits for an earlier one that nobody is loading."""


def handle_run_message(workspace: Workspace, text: str) -> None:
    """Do what a message of the runs queue asks, or store it as poison if it cannot be read."""
    try:
        match own_message(read_json(text)):
            case WorkOnRun(run_id, waits):
                if run := workspace.runs.get(run_id):
                    _Worker(workspace, run).work(waits)
            case Ping() as ping:
                answer(workspace, ping)
            case Prune():
                workspace.runs.prune(workspace.config.keep_runs)
                clear_ended_tasks(workspace)
            case _:
                raise UnreadableMessage("It is no message for the runs queue")
    except UnreadableMessage as error:
        record_poison(workspace, RUNS, text, str(error), "an unreadable message")


def record_failed_run_message(workspace: Workspace, text: str) -> None:
    """Store as poison a message that the host has given up on."""
    run = None
    with suppress(UnreadableMessage):
        if isinstance(message := own_message(read_json(text)), WorkOnRun):
            run = workspace.runs.get(message.run)
    subject, name = (f"run {run.id}", run.name) if run else ("a message", None)
    record_poison(workspace, RUNS, text, HOST_GAVE_UP, subject, name)


class _Worker:
    """Does a run's tasks, and leaves when none is free: if the others die, the timer finds the run silent."""

    def __init__(self, workspace: Workspace, run: Run) -> None:
        self.workspace, self.run, self.task_store = workspace, run, TaskStore(workspace, run.id)
        self.deadline = time.monotonic() + HANDLER_SECONDS
        self.loaded = Totals()  # of the task in hand

    def work(self, waits: int) -> None:
        """Take a slot and do tasks until none is free or the time is up; with no slot, try again later."""
        workspace = self.workspace
        try:
            if not is_fresh(self.run):
                self.run = extend_run(workspace, self.run, QUEUED_LEASE)
            workspace.runnable(self.run.name)
        except Cancelled as reason:
            return self._stop(reason)
        except LakeloadError as error:
            if self.run.name in workspace.config.pipelines:
                raise
            return self._stop(error)
        if self.run.finished:
            return self._stop(None)
        if slot := take_slot(workspace, self.run.name):
            try:
                with slot, Heartbeat(workspace, self.run, QUEUED_LEASE) as context, self._shown_running():
                    out_of_time = self._do_tasks(slot, context)
            except Cancelled as reason:
                return self._stop(reason)
            if self.run.finished:
                return None
            tasks = self.task_store.read()
            if tasks.failure:
                self._stop(LakeloadError(tasks.failure, summary=tasks.failure_summary))
            elif out_of_time:
                self._enqueue_workers(tasks, len(self.task_store.at_work(tasks)), at_least=1)
        elif not self.task_store.at_work(self.task_store.read()):
            enqueue_run(workspace, self.run, back_off(waits, _LONGEST_WAIT_FOR_SLOT), waits + 1)
        return None

    @contextmanager
    def _shown_running(self) -> Iterator[None]:
        def running(run: Run) -> Run:
            return replace(run, status=RunStatus.RUNNING) if run.status is RunStatus.QUEUED else run

        def show() -> None:
            with suppress(LakeloadError):  # nothing depends on it
                self.workspace.runs.update(self.run.id, running)

        timer = threading.Timer(_BRIEF_SECONDS, show)
        if self.run.status is RunStatus.QUEUED:
            timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _do_tasks(self, slot: Lease, context: RunContext) -> bool:
        """Whether it left work that it could have done."""
        while True:
            task, tasks = self.task_store.take(slot)
            if task is None:
                return False
            self.loaded, done, failure = Totals(), False, None
            try:
                if task == tasks.count:
                    return self._finish(context, tasks)
                done = self._plan(slot, context) if task == PLAN else self._load(task, tasks, context)
            except _EarlierUnitIdle:
                pass
            except Cancelled:
                raise
            except Exception as error:
                failure = describe_error(error)
            finally:
                if not self.run.finished:
                    self.task_store.release(task, slot, self.loaded, done=done, failure=failure)
            if self._is_over(slot):
                return True

    def _is_over(self, slot: Lease) -> bool:
        return slot.lost or time.monotonic() > self.deadline

    def _plan(self, slot: Lease, context: RunContext) -> bool:
        workspace, name = self.workspace, self.run.name
        begun = with_retries(workspace, lambda: workspace.runs.get(self.run.id))
        if begun is None or begun.finished:  # and its tasks were cleared, since this worker began
            raise Cancelled("It has ended")
        units = plan(workspace, name, context)
        staying = None if self._is_over(slot) else slot
        tasks = with_retries(
            workspace, lambda: self.task_store.save_plan(units, driver_for(workspace, name).parallel, staying)
        )
        with suppress(LakeloadError):  # this worker can do it all
            self._enqueue_workers(tasks, at_work=1)
        return True

    def _load(self, index: int, tasks: Tasks, context: RunContext) -> bool:
        """Whether the unit is drained."""
        if (unit := with_retries(self.workspace, lambda: self.task_store.unit(tasks, index))) is None:
            raise Cancelled("It has ended")
        context = replace(context, earlier_units_ended=partial(self._earlier_units_ended, index, context))
        driver = with_retries(self.workspace, lambda: driver_for_run(self.workspace, self.run.name, context))
        for outcome in run_jobs(self.workspace, driver, unit, context):
            self.loaded += outcome.totals
            if outcome.more and time.monotonic() > self.deadline:
                return False
        return True

    def _earlier_units_ended(self, index: int, context: RunContext) -> bool:
        tasks = self.task_store.read()
        earlier = {task for task in map(int, tasks.taken) if task < index}
        if not earlier:
            return True
        if earlier - self.task_store.at_work(tasks):
            raise _EarlierUnitIdle
        context.check()
        time.sleep(_ORDER_POLL_SECONDS)
        return False

    def _finish(self, context: RunContext, tasks: Tasks) -> bool:
        problems = finish(self.workspace, self.run.name, context)
        self.run = with_retries(
            self.workspace, lambda: end_run(self.workspace, self.run, None, problems, tasks.totals)
        )
        self.task_store.clear()
        return False

    def _enqueue_workers(self, tasks: Tasks, at_work: int, at_least: int = 0) -> None:
        for _ in range(max(min(tasks.units_left, tasks.parallel) - at_work, at_least)):
            enqueue_run(self.workspace, self.run)

    def _stop(self, reason: Exception | None) -> None:
        """The last worker to leave ends the run, so that its totals take in every commit."""
        tasks = self.task_store.read()
        if not self.task_store.at_work(tasks):
            end_run(self.workspace, self.run, reason, counted=tasks.totals)
            self.task_store.clear()
