"""Advances a sequence's run by one time slice: each flagged dataset, job by job, until it is drained."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from shared.common.errors import Cancelled, LakeloadError, TimedOut, TransientError, ValueFreeError
from shared.common.presentation import spoken
from shared.common.redaction import describe_error
from shared.config.file_source import FileSource
from shared.config.pipelines import Pipeline
from shared.config.sequences import PipelineStep, Step
from shared.control.clock import utc_now
from shared.control.pauses import Pauses
from shared.control.runs import SUMMARY, Run, RunStatus, new_run_id
from shared.control.store import Value
from shared.engine.drivers import with_retries
from shared.engine.lifecycle import begin_run, end_run, extend_run
from shared.engine.units import IDEMPOTENCY_KEY, IdempotencyKey
from shared.engine.workspace import Workspace
from shared.triggers.orchestration.conditions import holds, says_yes
from shared.triggers.orchestration.flags import Flag, Flags, new_idempotency_key
from shared.triggers.orchestration.staleness import is_incremental
from shared.triggers.orchestration.steps import LOAD, TimeSlice, advance_pipeline
from shared.triggers.start import NO_WAIT, SCHEDULE, WAIT

_WAIT_FOR_OTHER_RUN = timedelta(seconds=5)


class SequenceRunner:
    """Works through a sequence's flagged datasets for one time slice."""

    def __init__(
        self, workspace: Workspace, run: Run, time_slice: TimeSlice, check: Callable[[], None]
    ) -> None:
        self._workspace, self._run, self._time_slice, self._check_run = workspace, run, time_slice, check
        self._sequence, self._flags = workspace.sequence(run.name), Flags(workspace, run.name)
        self._steps = {step.name: step for step in self._sequence.pipelines}
        self._has_raised = False  # a flag, since those that are due were listed

    def advance(self) -> timedelta | None:
        """Work until the time is up, and return the wait before the next slice; None if nothing is left."""
        run, flags = self._run, self._flags
        try:
            with_retries(self._workspace, lambda: flags.prepare(run.id, scheduled=run.trigger == SCHEDULE))
        except TransientError as error:  # it has had its retries
            raise ValueFreeError(f"The datasets could not be listed: {error}") from None
        while not any(map(self._stops_at, found := flags.all())):
            if not (due := list(filter(self._is_due, found))):
                flags.end_round(run.id)
                break
            self._has_raised = False
            for listed in sorted(due, key=lambda flag: flag.child is None):
                flag = flags.get(listed.dataset)
                while flag and self._is_due(flag):
                    self._check()
                    flag, pause = self._work_on(flag)
                    if pause is not None:
                        return pause
                    if self._time_slice.is_up:
                        return timedelta()
                if self._has_raised or (flag and self._stops_at(flag)):
                    break
        return None

    def _is_due(self, flag: Flag) -> bool:
        return flag.child is not None or (flag.raised and flag.tried_by != self._run.id)

    def _stops_at(self, flag: Flag) -> bool:
        return self._sequence.on_error == "stop" and (flag.result, flag.tried_by) == ("failed", self._run.id)

    def _check(self) -> None:
        self._check_run()
        timeout, since = self._sequence.timeout, datetime.fromisoformat(self._run.details["driven_since"])
        if timeout is not None and self._time_slice.now >= since + timeout:
            raise TimedOut(f"{self._run.name} did not finish in {spoken(timeout)}")

    def _work_on(self, flag: Flag) -> tuple[Flag, timedelta | None]:
        """The flag afterwards, with a pause if the dataset's run goes on in a later time slice."""
        workspace = self._workspace
        if flag.child is None:
            if not self._may_run(flag):
                return self._settle(flag, "skipped", raised=not self._is_paused(flag)), None
            if self._has_nothing_new(flag):
                return self._settle(flag, "succeeded", raised=False), None
            # Promised before it is begun, so that a repeated time slice finds the same run.
            child_id = new_run_id(utc_now())
            if (flag := self._flags.move_on(flag, child=child_id)).child is None:
                return flag, None
        child = self._child(flag)
        if child.status is RunStatus.SKIPPED:  # the pipeline is running by itself
            return self._flags.move_on(flag, child=None), _WAIT_FOR_OTHER_RUN
        if child.status is RunStatus.WAITING and not flag.raised:
            end_run(workspace, child, Cancelled("Its flag was cleared"))
            return self._settle(flag, "cleared", raised=False), None
        if child.finished is None:
            child, pause = advance_pipeline(
                workspace, child, self._time_slice, self._check, lambda: self._is_enough(flag)
            )
            if child.finished is None:
                return flag, pause
        if child.status is not RunStatus.SUCCEEDED:
            self._check()  # it may have stopped for the sequence's sake
        return self._after(flag, child), None

    def _may_run(self, flag: Flag) -> bool:
        step: Step | None = self._steps.get(flag.step)
        if step is None or self._is_paused(flag):  # a deployment may have taken the step out
            return False
        if not (step.after_all or step.after_any):
            return True
        failed = {each.step for each in self._flags.all() if each.result not in ("succeeded", "cleared")}
        return not failed & set(step.after_all) and (not step.after_any or bool(set(step.after_any) - failed))

    def _has_nothing_new(self, flag: Flag) -> bool:
        """A dataset that is only being brought up to date tests its `until` once, and does not wait."""
        workspace, run = self._workspace, self._run
        until = workspace.runnable(flag.dataset).until
        if (
            not (until and flag.is_refresh and is_incremental(workspace, flag.dataset))
            or NO_WAIT in run.details
        ):
            return False
        try:
            return not holds(workspace, flag.dataset, until, run.window_end or run.started)
        except LakeloadError:
            return False  # its own run retries the test, or reports the fault

    def _is_paused(self, flag: Flag) -> bool:
        return self._run.trigger != "command" and Pauses(self._workspace.store).is_paused(flag.dataset)

    def _child(self, flag: Flag) -> Run:
        workspace, parent, time_slice = self._workspace, self._run, self._time_slice
        assert flag.child is not None
        if begun := workspace.runs.get(flag.child):
            try:
                return extend_run(workspace, begun, time_slice.lease)
            except Cancelled as reason:
                return end_run(workspace, begun, reason)
        pipeline = workspace.runnable(flag.dataset)
        # Files may be an earlier step's output. All else shares the sequence's time, for dated folders.
        takes_files = isinstance(pipeline, Pipeline) and isinstance(pipeline.source, FileSource)
        return begin_run(
            workspace,
            flag.dataset,
            parent.trigger,
            until=None if takes_files or flag.runs else parent.window_end,
            run_id=flag.child,
            lease=time_slice.lease,
            local=time_slice.local,
            log_skip=False,
            is_repeat=False,
            parent=parent.id,
            details={IDEMPOTENCY_KEY: list(IdempotencyKey(parent.name, flag.duty))},
            step=flag.label(WAIT if pipeline.until and NO_WAIT not in parent.details else LOAD),
        )

    def _is_enough(self, flag: Flag) -> bool:
        """Asked between two jobs."""
        current = self._flags.get(flag.dataset)
        return not (current and current.raised) or self._is_finished(flag) is True

    def _is_finished(self, flag: Flag) -> bool | None:
        """None where no query decides it."""
        step, workspace = self._steps.get(flag.step), self._workspace
        if not (question := isinstance(step, PipelineStep) and step.finished_when):
            return None
        try:
            return with_retries(workspace, lambda: says_yes(workspace, question.connection, question.query))
        except LakeloadError as error:
            raise ValueFreeError(f"finished_when: {error}") from None

    def _after(self, flag: Flag, child: Run) -> Flag:
        # First, so that a crash cannot leave them lowered.
        self._has_raised |= self._flags.raise_dependents(flag, child)
        if not flag.is_served_by(child):
            return self._flags.move_on(flag, child=None)
        if child.status is not RunStatus.SUCCEEDED:
            return self._settle(flag, "failed", raised=True)
        try:
            if self._is_finished(flag) is False:
                self._require_progress(flag, child)
                return self._flags.move_on(flag, child=None, runs=flag.runs + 1, duty=new_idempotency_key())
        except LakeloadError as error:
            failed: Value = {"status": RunStatus.FAILED, "step": flag.label("finished_when")}
            text = describe_error(error)
            failed |= {"error": str(text), "details": child.details | {SUMMARY: text.summary}}
            self._workspace.runs.update(child.id, lambda it: replace(it, **failed))
            return self._settle(flag, "failed", raised=True)
        return self._settle(flag, "succeeded", raised=False)

    def _require_progress(self, flag: Flag, child: Run) -> None:
        step = self._steps[flag.step]
        assert isinstance(step, PipelineStep)
        loads = isinstance(self._workspace.runnable(flag.dataset), Pipeline)
        # The first run may have resumed one that had committed already.
        if loads and flag.runs and not (child.rows or child.files):
            raise ValueFreeError("It made no progress: nothing is left to load, yet finished_when says no")
        if flag.runs + 1 >= step.max_runs:
            raise ValueFreeError(f"finished_when still says no after {step.max_runs:,} runs (max_runs)")

    def _settle(self, flag: Flag, result: str, *, raised: bool) -> Flag:
        settled: Value = {"result": result, "tried_by": self._run.id, "child": None, "runs": 0}
        return self._flags.move_on(flag, lowered=not raised, **settled)
