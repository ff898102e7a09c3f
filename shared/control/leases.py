"""Expiring claims on a name: one run of a pipeline at a time, and its `max_parallel` slots."""

import contextvars
import logging
import random
import threading
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Self

from shared.common.errors import LakeloadError, LostRace
from shared.common.redaction import describe_error
from shared.control.clock import Clock, utc_now
from shared.control.store import EXPENDABLE, Document, Store, Value, until_won

log = logging.getLogger("lakeload")

_PARTITION = f"{EXPENDABLE}leases"


class Leases:
    """Grants, renews and releases leases in the control store."""

    def __init__(self, store: Store, clock: Clock = utc_now) -> None:
        self._store = store
        self.clock = clock

    def acquire(self, name: str, holder: str, duration: timedelta, *, local: bool = True) -> Lease | None:
        """Take a lease, or return None while another has it. A `local` one may end with this process."""
        claim = self._claim(holder, duration, local)
        with suppress(LostRace):  # most often it is free, and this is the only request
            return Lease(self, self._store.create(_PARTITION, name, claim), duration)

        def attempt() -> Lease | None:
            current = self._store.get(_PARTITION, name)
            if current and self._live_holder(current) not in (None, holder):
                return None
            return self._take(name, current, self._claim(holder, duration, local), duration)

        return until_won(attempt)

    def acquire_slot(
        self,
        name: str,
        count: int,
        holder: str,
        duration: timedelta = timedelta(minutes=1),
        *,
        local: bool = True,
    ) -> Lease | None:
        """Take one of `count` slots, or return None while all are taken. A holder gets its own again."""
        slots = [f"{name}#slot{number}" for number in random.sample(range(count), count)]

        def attempt() -> Lease | None:
            taken = {slot.key: slot for slot in self._store.scan(_PARTITION, f"{name}#slot")}
            holders = {slot: who for slot in taken if (who := self._live_holder(taken[slot])) is not None}
            choices = [slot for slot in holders if holders[slot] == holder]
            if len(holders) < count:  # after `count` is lowered, slots beyond it are still at work
                choices += [slot for slot in slots if slot not in holders]
            if not choices:
                return None
            return self._take(
                choices[0], taken.get(choices[0]), self._claim(holder, duration, local), duration
            )

        return until_won(attempt)

    def holder(self, name: str) -> str | None:
        """Return who holds the lease now, if anyone does."""
        current = self._store.get(_PARTITION, name)
        return self._live_holder(current) if current else None

    def renew(self, name: str, holder: str, duration: timedelta) -> bool:
        """Extend a lease, even an expired one. Return False if it was released or has passed to another."""

        def extend(claim: Value | None) -> Value | None:
            if claim is None or claim["holder"] != holder:
                return None
            return self._claim(holder, duration, local=claim["process"] is not None)

        claim = self._store.update(_PARTITION, name, extend)
        return claim is not None and claim["holder"] == holder

    def release(self, name: str, holder: str) -> None:
        """Free the lease, if `holder` has it."""

        def attempt(current: Document | None) -> tuple[None, bool]:
            if not current or current.value["holder"] != holder:
                return None, False
            self._store.delete(_PARTITION, name, current.version)
            return None, True

        self._store.revise(_PARTITION, name, attempt)

    def _claim(self, holder: str, duration: timedelta, local: bool) -> Value:
        process = self._store.this_process() if local else None
        return {"holder": holder, "expires": (self.clock() + duration).isoformat(), "process": process}

    def _take(self, name: str, current: Document | None, claim: Value, duration: timedelta) -> Lease:
        if current is None:
            return Lease(self, self._store.create(_PARTITION, name, claim), duration)
        return Lease(self, self._store.replace(_PARTITION, name, claim, current.version), duration)

    def _live_holder(self, claim: Document) -> str | None:
        process = claim.value["process"]
        if _expiry(claim) <= self.clock() or (process and self._store.has_died(process)):
            return None
        return claim.value["holder"]


class Lease:
    """Holds a lease: as a context manager, it renews it in the background and releases it at the end."""

    def __init__(self, leases: Leases, claim: Document, duration: timedelta) -> None:
        self.name = claim.key
        self.holder: str = claim.value["holder"]
        self._leases = leases
        self._duration = duration
        self._expires = _expiry(claim)
        self._taken_away = False
        self._ending = threading.Event()

    @property
    def lost(self) -> bool:
        """Tell whether another worker has it or may have it, because it could not be renewed in time."""
        return self._taken_away or self._leases.clock() >= self._expires

    def __enter__(self) -> Self:
        context = contextvars.copy_context()
        threading.Thread(
            target=context.run, args=[self._keep], name=f"lease {self.name}", daemon=True
        ).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        try:
            self._leases.release(self.name, self.holder)
        except LakeloadError as error:  # the work is done, and must not look failed
            log.warning("The lease on %s is left to expire: %s", self.name, describe_error(error))

    def _keep(self) -> None:
        while not self._ending.wait(self._duration.total_seconds() / 4):
            asked = self._leases.clock()
            try:
                renewed = self._leases.renew(self.name, self.holder, self._duration)
            except LakeloadError as error:
                log.warning("The lease on %s was not renewed: %s", self.name, describe_error(error))
                continue
            if not renewed:
                self._taken_away = not self._ending.is_set()
                return
            self._expires = asked + self._duration


def _expiry(claim: Document) -> datetime:
    return datetime.fromisoformat(claim.value["expires"])
