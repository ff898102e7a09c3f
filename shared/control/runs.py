"""The run log.

A run is stored under several keys, one for each way of finding it, and counted in its day's totals. One
commit changes them all, so they always agree, and every question reads a short range of keys.
"""

import hashlib
import random
import re
import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from itertools import batched
from typing import Any, Literal

from shared.common.errors import LakeloadError, LostRace
from shared.common.redaction import redact
from shared.control.clock import Clock, utc_now
from shared.control.store import ABSENT, EXPENDABLE, MAX_WRITES, Document, Store, Value, Write, until_won

MAX_ERROR = 4000  # characters
WORKER_STOPPED = "The run did not finish: its worker stopped"
SUMMARY = "error_summary"  # in the details of a run that has an error

_PARTITION = f"{EXPENDABLE}runs"
_DIGITS = "0123456789abcdefghjkmnpqrstvwxyz"
_TIME_DIGITS, _RANDOM_DIGITS = 11, 7
_TIMES = ("started", "finished", "window_start", "window_end", "expires")
_TALLIES = 8  # for one day and pipeline, so that busy workers need not wait for the same one


class RunStatus(StrEnum):
    """Says where a run stands, or how it ended."""

    QUEUED = "queued"
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    PARTIAL = "partial"  # some file was set aside
    FAILED = "failed"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"
    TIMED_OUT = "timed_out"

    @property
    def is_final(self) -> bool:
        """Tell whether a run with this status has ended."""
        return self not in (RunStatus.QUEUED, RunStatus.WAITING, RunStatus.RUNNING)


@dataclass(frozen=True)
class Run:
    """Records one run of a pipeline or a sequence."""

    id: str
    name: str
    kind: Literal["pipeline", "sequence"]
    trigger: str
    status: RunStatus
    started: datetime
    finished: datetime | None = None
    window_start: datetime | None = None
    window_end: datetime | None = None
    files: int = 0
    rows: int = 0
    set_aside: int = 0
    bad_rows: int = 0
    error: str | None = None
    parent: str | None = None  # the id of the sequence's run
    step: str | None = None  # where it is, or where it ended: "wait", or "2: load" in a sequence
    cancel_requested: bool = False
    expires: datetime | None = None  # when an unfinished run counts as abandoned
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def duration(self) -> timedelta | None:
        """Return how long it took, or None until it has ended."""
        return self.finished - self.started if self.finished else None

    @property
    def error_summary(self) -> str | None:
        """Give the error without any row's values, for webhooks and logs."""
        if self.error in (None, WORKER_STOPPED):
            return self.error
        return self.details.get(SUMMARY, LakeloadError.meaning)

    @property
    def is_orchestrated(self) -> bool:
        """Tell whether it runs in time slices: a sequence, or a pipeline that waits."""
        return self.parent is None and (self.kind == "sequence" or self.step is not None)

    def as_json(self) -> dict[str, Any]:
        """Return its fields and its duration as JSON values."""
        seconds = None if self.duration is None else round(self.duration.total_seconds(), 3)
        return _fields(self) | {"duration_seconds": seconds}


@dataclass(frozen=True)
class DailyTotal:
    """Counts one pipeline's finished runs of one day."""

    day: date  # on which the runs started, in UTC
    name: str
    runs: int
    rows: int
    failures: int


def new_run_id(now: datetime) -> str:
    """Make a run id that sorts before all older ones."""
    return _countdown(now) + "".join(secrets.choice(_DIGITS) for _ in range(_RANDOM_DIGITS))


class RunLog:
    """Stores and finds runs. It shows an unfinished run past its `expires` as failed."""

    def __init__(self, store: Store, clock: Clock = utc_now) -> None:
        self._store = store
        self._clock = clock

    def add(self, run: Run) -> Run:
        """Log a run. If its id is there already, that run stands and is returned."""
        with suppress(LostRace):
            return self._write(None, run, ABSENT, tally=0)
        return until_won(
            lambda: self.get(run.id) or self._write(None, run, ABSENT, random.randrange(_TALLIES))
        )

    def get(self, id: str) -> Run | None:
        """Return the run with this id, if there is one."""
        found = self._store.get(_PARTITION, f"id.{id}") if len(id) <= 200 else None
        return self._seen(_parsed(found.value)) if found else None

    def update(self, id: str, change: Callable[[Run], Run]) -> Run:
        """Apply `change`, perhaps more than once, to the run as stored, so a slow worker can finish."""
        tally = 0

        def attempt(found: Document | None) -> tuple[Run | None, bool]:
            nonlocal tally
            if found is None:
                return None, False
            before = _parsed(found.value)
            after = change(replace(before, details=dict(before.details)))
            if after == before:
                return self._seen(before), False
            mine, tally = tally, random.randrange(_TALLIES)
            return self._write(before, after, found.version, mine), True

        if (run := self._store.revise(_PARTITION, f"id.{id}", attempt)) is None:
            raise LakeloadError(f"There is no run {id}; `lakeload runs` lists them")
        return run

    def recent(self, name: str | None = None, limit: int = 20, before: str | None = None) -> list[Run]:
        """List runs, newest first. `before` is the id of the last run of the page before."""
        prefix = "id." if name is None else f"name.{_label(name)}"
        return list(self._scan(prefix, start=f"{prefix}{before}-" if before else "", limit=limit))

    def last(self, name: str, statuses: Collection[RunStatus] = tuple(RunStatus)) -> Run | None:
        """Return the name's newest run that has one of these statuses."""
        newest = self.recent(name, limit=5)
        found = [run for run in newest if run.status in statuses]
        if not found and len(newest) == 5:
            found = [run for run in self.unfinished(name, abandoned=True) if run.status in statuses]
            for status in filter(lambda status: status.is_final, map(RunStatus, statuses)):
                found += self._scan(f"{status}.{_label(name)}", limit=1)
        return min(found, key=lambda run: run.id, default=None)

    def unfinished(self, name: str | None = None, *, abandoned: bool = False) -> list[Run]:
        """List the runs under way, newest first; with `abandoned`, also those whose worker stopped."""
        runs = self._scan("open." if name is None else f"open.{_label(name)}")
        return sorted((run for run in runs if abandoned or not run.status.is_final), key=lambda run: run.id)

    def children(self, parent_id: str) -> list[Run]:
        """List the runs of a sequence's steps, oldest first."""
        return list(self._scan(f"parent.{_label(parent_id)}"))[::-1]

    def daily_totals(self, days: int) -> list[DailyTotal]:
        """Count the pipelines' finished runs in the last `days` days, today included, by day and name."""
        first = (self._clock().astimezone(UTC) - timedelta(days=days - 1)).date().isoformat()
        tallies = [found.value for found in self._store.scan(_PARTITION, "day.", start=f"day.{first}")]
        tallies += filter(None, map(_tally, self.unfinished(abandoned=True)))
        totals: dict[tuple[str, str], Value] = {}
        for tally in tallies:
            if tally["day"] >= first:
                group = tally["day"], tally["name"]
                totals[group] = _sum(totals.get(group), tally)
        return [
            DailyTotal(**{**totals[group], "day": date.fromisoformat(group[0])}) for group in sorted(totals)
        ]

    def prune(self, older_than: datetime | timedelta) -> int:
        """Delete the runs begun before this time, or this long ago, unless under way, and count them."""
        cutoff = self._clock() - older_than if isinstance(older_than, timedelta) else older_than
        old = self._store.scan(_PARTITION, "id.", start=f"id.{_countdown(cutoff - timedelta.resolution)}")
        pruned = 0
        for page in batched(old, MAX_WRITES // 4):
            runs = [(_parsed(found.value), found.version) for found in page]
            runs = [(run, version) for run, version in runs if self._seen(run).status.is_final]
            with suppress(LostRace):  # another worker is pruning too
                if writes := [write for run, version in runs for write in _writes(run, None, version)]:
                    self._store.commit(_PARTITION, writes)
                pruned += len(runs)
        for tally in self._store.scan(_PARTITION, "day."):
            if tally.value["day"] >= cutoff.astimezone(UTC).date().isoformat():
                break
            self._store.delete(_PARTITION, tally.key)
        return pruned

    def _write(self, before: Run | None, after: Run, version: str, tally: int) -> Run:
        if after.error:
            error = redact(after.error)
            after = replace(after, error=error if len(error) <= MAX_ERROR else f"{error[: MAX_ERROR - 1]}…")
        writes = _writes(before, after, version)
        was, now = _tally(before), _tally(after)
        changes: dict[str, Value] = {}
        for counts, sign in ((was, -1), (now, 1)) if was != now else ():
            if counts:
                key = f"day.{counts['day']}.{_label(counts['name'])}{tally}"
                changes[key] = _sum(changes.get(key), counts, sign)
        for key, counts in changes.items():
            found = self._store.get(_PARTITION, key)
            writes.append(
                Write(key, _sum(found.value, counts), found.version) if found else Write(key, counts, ABSENT)
            )
        self._store.commit(_PARTITION, writes)
        return self._seen(after)

    def _scan(self, prefix: str, start: str = "", limit: int | None = None) -> Iterator[Run]:
        return (
            self._seen(_parsed(found.value)) for found in self._store.scan(_PARTITION, prefix, start, limit)
        )

    def _seen(self, run: Run) -> Run:
        if run.status.is_final or run.expires is None or self._clock() < run.expires:
            return run
        return replace(run, status=RunStatus.FAILED, finished=run.expires, error=WORKER_STOPPED)


def _countdown(moment: datetime) -> str:
    left = 32**_TIME_DIGITS - 1 - (moment - datetime.fromtimestamp(0, UTC)) // timedelta.resolution
    left = min(max(left, 0), 32**_TIME_DIGITS - 1)
    return "".join(_DIGITS[left >> 5 * place & 31] for place in reversed(range(_TIME_DIGITS)))


def _label(name: str) -> str:
    """A name as part of a key: no label is the start of another, and a long one leaves room for the id."""
    if re.fullmatch(r"[A-Za-z0-9._-]{1,100}", name):
        return f"{name}/"
    return f"+{hashlib.sha256(name.encode(errors='surrogatepass')).hexdigest()[:32]}/"


def _keys(run: Run) -> list[str]:
    state = run.status if run.status.is_final else "open"
    groups = ["id.", f"name.{_label(run.name)}", f"{state}.{_label(run.name)}"]
    if run.parent:
        groups.append(f"parent.{_label(run.parent)}")
    return [group + run.id for group in groups]


def _writes(before: Run | None, after: Run | None, version: str) -> list[Write]:
    """The first, under the run's id, decides the race for them all."""
    values: dict[str, Value | None] = dict.fromkeys(_keys(before) if before else [])
    if after:
        stored = {name: value for name, value in _fields(after).items() if value is not None}
        values |= dict.fromkeys(_keys(after), stored)
    return [
        Write(key, value, None if place else version) for place, (key, value) in enumerate(values.items())
    ]


def _fields(run: Run) -> Value:
    times = {name: moment.astimezone(UTC).isoformat() for name in _TIMES if (moment := getattr(run, name))}
    return vars(run) | times | {"status": run.status.value}


def _parsed(value: Value) -> Run:
    times: Value = {name: datetime.fromisoformat(value[name]) for name in _TIMES if name in value}
    return Run(**{**value, **times, "status": RunStatus(value["status"])})


def _tally(run: Run | None) -> Value | None:
    if run is None or run.kind != "pipeline" or not run.status.is_final:
        return None
    failed = run.status in (RunStatus.FAILED, RunStatus.TIMED_OUT)
    day = run.started.astimezone(UTC).date().isoformat()
    return {"day": day, "name": run.name, "runs": 1, "rows": run.rows, "failures": int(failed)}


def _sum(total: Value | None, more: Value, sign: int = 1) -> Value:
    counts = ("runs", "rows", "failures")
    return more | {name: (total[name] if total else 0) + sign * more[name] for name in counts}
