"""When each pipeline last looked at its whole source and succeeded. A load by event does not count."""

from dataclasses import dataclass
from datetime import datetime

from shared.control.runs import Run
from shared.control.store import EXPENDABLE, Store, Value

_PARTITION = f"{EXPENDABLE}successes"


@dataclass(frozen=True)
class Success:
    started: datetime
    window_end: datetime


class Successes:
    def __init__(self, store: Store) -> None:
        self._store = store

    def record(self, run: Run) -> None:
        new = {"started": run.started.isoformat(), "window_end": (run.window_end or run.started).isoformat()}
        self._store.update(
            _PARTITION, run.name, lambda old: None if old and _parsed(old).started >= run.started else new
        )

    def last(self, name: str) -> Success | None:
        found = self._store.get(_PARTITION, name)
        return _parsed(found.value) if found else None

    def by_name(self) -> dict[str, Success]:
        return {found.key: _parsed(found.value) for found in self._store.scan(_PARTITION)}


def _parsed(value: Value) -> Success:
    return Success(datetime.fromisoformat(value["started"]), datetime.fromisoformat(value["window_end"]))
