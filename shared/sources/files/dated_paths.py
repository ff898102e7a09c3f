"""Finds the recent folders of a source path with a {date}, and says when to list the old ones again."""

import calendar
import re
from datetime import datetime, time, timedelta, tzinfo

from shared.config.date_formats import DAY, DIRECTIVE, FIELD
from shared.control.clock import utc_now
from shared.control.store import Store, Value
from shared.engine.units import RunContext
from shared.storage.patterns import DIGIT, Pattern

RECENT = timedelta(days=2)  # before the last listing
_AHEAD = timedelta(days=1)  # the writer's day may begin before ours
_PARTITION = "listings"
_WILDCARDS = {"Y": DIGIT * 4, "y": DIGIT * 2, "b": "???", "B": "???*"}


def is_padded(directive: re.Match[str]) -> bool:
    """Tell whether a number touches another, as in %Y%m%d, and so cannot drop its leading zero."""
    before, after = directive.string[: directive.start()], directive.string[directive.end() :]
    return before[-2:-1] == "%" or after.startswith("%")


def any_date(files: str) -> str:
    """Give the wildcard that selects the files of every date."""

    def wildcard(directive: re.Match[str]) -> str:
        number = DIGIT * 2 if is_padded(directive) else f"{{{DIGIT},{DIGIT * 2}}}"
        return _WILDCARDS.get(directive[1], number)

    return FIELD.sub(lambda field: DIRECTIVE.sub(wildcard, field[2] or DAY), files)


def folders_between(files: str, since: datetime, until: datetime, zone: tzinfo) -> tuple[str, ...]:
    """List the folders that hold the files of these days. None lies within another."""
    first, last = (instant.astimezone(zone).date() for instant in (since - RECENT, until + _AHEAD))
    days = (datetime.combine(first, time()) + timedelta(n) for n in range((last - first).days + 1))
    found = {Pattern(_on(day, files, padded)).prefix for day in days for padded in (True, False)}
    return tuple(sorted(one for one in found if not any(one.startswith(other) for other in found - {one})))


def _on(day: datetime, files: str, padded: bool) -> str:
    def spelt(directive: re.Match[str]) -> str:
        if directive[1] in "HMS":
            return "*"
        text = day.strftime(directive[0])
        return text if padded or directive[1] not in "md" or is_padded(directive) else text.lstrip("0")

    return FIELD.sub(lambda field: DIRECTIVE.sub(spelt, field[2] or DAY), files)


def month_number(text: str) -> int:
    """Read a month from its number or its name."""
    names = [name.lower() for name in calendar.month_abbr]
    return int(text) if text.isdigit() else names.index(text[:3].lower())


class Listings:
    """Records when a pipeline last listed its folders. A listing counts once its files have loaded."""

    def __init__(self, store: Store, key: str, every: timedelta) -> None:
        self._store, self._key, self._every = store, key, every

    def begin(self, run: RunContext, *, full: bool) -> datetime | None:
        """Note a new listing, and give the time of the last; None if this one must be of every folder."""
        stored = self._store.get(_PARTITION, self._key)
        known = stored.value if stored and not full else {}
        now = min(run.until, utc_now())
        if known.get("full") and now - datetime.fromisoformat(known["full"]) >= self._every:
            known = {}
        if not run.dry_run:
            begun = {"run": run.run_id, "at": now.isoformat()}
            self._store.put(_PARTITION, self._key, {**known, "begun": begun})
        return datetime.fromisoformat(known["last"]) if "last" in known else None

    def finish(self, run: RunContext) -> None:
        """Count the listing that this run began."""

        def finished(known: Value | None) -> Value | None:
            if known is None or known.get("begun", {}).get("run") != run.run_id:
                return None
            return {"full": known.get("full", known["begun"]["at"]), "last": known["begun"]["at"]}

        self._store.update(_PARTITION, self._key, finished)
