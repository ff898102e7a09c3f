"""Flags that stop the triggers of a pipeline or sequence, with no deployment."""

from datetime import datetime

from shared.control.clock import utc_now
from shared.control.store import Store

_PARTITION = "pauses"


class Pauses:
    """Stores which pipelines and sequences are paused."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def pause(self, name: str) -> None:
        """Stop the name's triggers. A second pause keeps the time of the first."""
        self._store.update(_PARTITION, name, lambda flag: None if flag else {"since": utc_now().isoformat()})

    def resume(self, name: str) -> None:
        """End the name's pause, if it has one."""
        self._store.delete(_PARTITION, name)

    def is_paused(self, name: str) -> bool:
        """Tell whether the name is paused."""
        return self._store.get(_PARTITION, name) is not None

    def paused(self) -> dict[str, datetime]:
        """Return each paused name, and since when."""
        flags = self._store.scan(_PARTITION)
        return {flag.key: datetime.fromisoformat(flag.value["since"]) for flag in flags}
