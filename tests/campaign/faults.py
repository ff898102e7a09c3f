"""The faults. Each is a trap that a request springs, so it always meets a process that is at work."""

import logging
import threading
from collections import Counter
from dataclasses import dataclass, replace

from tests.campaign.network import Cut

log = logging.getLogger("campaign")

KILLED = "process killed"
PAUSED = "process paused until its lease expired"
DATABASE_DROPPED = "database connection dropped"
COMMIT_UNANSWERED = "answer to a database commit lost"
STORAGE_DROPPED = "storage connection dropped"
WRITE_UNANSWERED = "answer to a storage write lost"

_STORAGE = ("blob", "queue", "table")
# By the fast clock.
_PAUSE_SECONDS = 150  # outlasts a slot, and the silence after which the timer calls another worker
_TRAP_SECONDS = 240


@dataclass
class _Trap:
    kind: str
    service: str
    at_commit: bool
    lets_pass: int  # requests
    after_answer: bool
    expires_all: bool  # whether a pause also outlasts the run's own lease
    set_at: float
    most_paused: int = 2  # instances; at least one goes on working, to take over what the others hold


class Faults:
    def __init__(self, chance, clock, instances):
        self._chance, self._clock, self._instances = chance, clock, instances
        self._traps, self._lock = [], threading.Lock()
        self.counts = Counter()

    def set_traps(self, services, **fixed):
        """A trap that nothing springs in time is taken away, and is not counted."""
        with self._lock:
            oldest = self._clock.seconds() - _TRAP_SECONDS
            self._traps = [trap for trap in self._traps if trap.set_at > oldest]
            while len(self._traps) < 3:
                self._traps.append(replace(self._new_trap(services), **fixed))

    def pass_time(self, seconds):
        with self._lock:
            self._clock.skip(seconds)

    def stop(self):
        with self._lock:
            self._traps = []

    def _new_trap(self, services):
        chance = self._chance
        places = {
            KILLED: services,
            PAUSED: services,
            DATABASE_DROPPED: [each for each in services if each in ("sink", "source")],
            COMMIT_UNANSWERED: [each for each in services if each == "sink"],
            STORAGE_DROPPED: [each for each in services if each in _STORAGE],
            WRITE_UNANSWERED: [each for each in services if each in _STORAGE],
        }
        kinds = [kind for kind in places if places[kind] and all(trap.kind != kind for trap in self._traps)]
        kind = min(kinds, key=lambda kind: self.counts[kind] + 1.5 * chance.random())
        weights = [
            6 if each in ("sink", "sqlite") else 0.5 if each == "queue" else 2 for each in places[kind]
        ]
        (service,) = chance.choices(places[kind], weights)
        unanswered = kind in (COMMIT_UNANSWERED, WRITE_UNANSWERED)
        at_commit = unanswered or (service != "source" and chance.random() < 0.4)
        most_passing = {"table": 12, "sink": 0, "sqlite": 0} if at_commit else {"blob": 6, "queue": 3}
        return _Trap(
            kind,
            service,
            at_commit,
            chance.randint(0, most_passing.get(service, 3 if at_commit else 40)),
            after_answer=unanswered or (service != "sqlite" and chance.random() < 0.5),
            expires_all=chance.random() < 0.2,
            set_at=self._clock.seconds(),
        )

    def on_request(self, link):
        with self._lock:
            fits = (t for t in self._traps if t.service == link.service and (link.commits or not t.at_commit))
            if (trap := next(fits, None)) is None or link.before_answer:
                return
            trap.lets_pass -= 1
            if trap.lets_pass >= 0:
                return
            self._traps.remove(trap)
        if trap.after_answer:
            link.before_answer = lambda: self._spring(trap, link)
        else:
            self._spring(trap, link)

    def _spring(self, trap, link):
        with self._lock:
            instances = list(self._instances)
            victim = next((each for each in instances if each.at_work and link.belongs_to(each.pid)), None)
            paused = sum(each.paused_until is not None for each in instances)
            if victim is None or (
                trap.kind == PAUSED and paused >= min(trap.most_paused, len(instances) - 1)
            ):
                return
            self.counts[trap.kind] += 1
            moment = ("after " if trap.after_answer else "before ") + (
                "a write" if trap.at_commit else "a request"
            )
            log.info("%d: %s, %s to the %s", victim.pid, trap.kind, moment, link.service)
            if trap.kind == PAUSED:
                if trap.expires_all:
                    self._clock.skip(20 * 60)
                victim.pause(until=self._clock.seconds() + _PAUSE_SECONDS)
            elif trap.kind == KILLED:
                victim.kill()
        if trap.kind != PAUSED:
            raise Cut
        # The request has left the process, and must still arrive as late as if it had not.
        victim.await_resumption()
