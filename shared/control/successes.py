"""When each pipeline last looked at its whole source and succeeded. A load by event does not count."""

from dataclasses import dataclass
from datetime import datetime

from shared.control.runs import Run
from shared.control.store import EXPENDABLE, Store, Value

_PARTITION = f"{EXPENDABLE}successes"


@dataclass(frozen=True)
class Success:
    """Records when a successful run started, and where its window ended."""

    started: datetime
    window_end: datetime


class Successes:
    """Stores each pipeline's latest success."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def record(self, run: Run) -> None:
        """Store this run as the latest success, unless a later one is stored."""
        new = {"started": run.started.isoformat(), "window_end": (run.window_end or run.started).isoformat()}
        self._store.update(
            _PARTITION, run.name, lambda old: None if old and _parsed(old).started >= run.started else new
        )

    def last(self, name: str) -> Success | None:
        """Return the name's latest success, if it has had one."""
        found = self._store.get(_PARTITION, name)
        return _parsed(found.value) if found else None

    def by_name(self) -> dict[str, Success]:
        """Return the latest success of every name."""
        return {found.key: _parsed(found.value) for found in self._store.scan(_PARTITION)}


def _parsed(value: Value) -> Success:
    return Success(datetime.fromisoformat(value["started"]), datetime.fromisoformat(value["window_end"]))
