"""Makes files in a lake and records in the control store change together, through any crash or race.

1. The files are written as drafts, which no reader sees.
2. One compare-and-swap stores the intent, and marks each record that it will change. Of two rivals, one wins.
3. The drafts are published.
4. One more gives the records their new values, counts the commit, and deletes the intent.

Whoever meets a marked record does 3 and 4 first.
"""

import logging
import secrets
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import timedelta

from shared.common.errors import LostRace
from shared.common.identifiers import timestamp
from shared.control.clock import utc_now
from shared.control.runs import new_run_id
from shared.control.store import ABSENT, MAX_WRITES, Document, Store, Value, Write
from shared.engine.units import Totals
from shared.storage.writer import LakeWriter, Sealed

log = logging.getLogger("lakeload")

MAX_RECORDS = MAX_WRITES - 2  # in one commit, beside its intent and its totals
_INTENT, _COMMIT = "intent.", "commit."
_COMMITS_KEPT = timedelta(days=30)  # they serve only until their run has ended


@dataclass(frozen=True)
class Record:
    """Holds a record as it was read. A commit fails if it has changed since."""

    key: str
    value: Value | None = None
    version: str = ABSENT


class Outbox:
    """Commits a stream's files together with its records."""

    def __init__(self, store: Store, lake_writer: LakeWriter, stream: str) -> None:
        self.store, self.lake_writer, self.partition = store, lake_writer, f"lake-{stream}"

    def peek(self, key: str) -> Value | None:
        """Read the committed value. Nothing is written."""
        found = self.store.get(self.partition, key)
        return found.value["value"] if found else None

    def peek_all(self, prefix: str) -> Iterator[tuple[str, Value]]:
        """Yield the committed values whose keys have this prefix."""
        for found in self.store.scan(self.partition, prefix):
            if found.value["value"] is not None:
                yield found.key, found.value["value"]

    def read(self, key: str, run_id: str) -> Record:
        """Read a record, once any intent on it is settled."""
        while (found := self.store.get(self.partition, key)) and "intent" in found.value:
            if intent := self.store.get(self.partition, found.value["intent"]):
                self._settle(intent, run_id)
        return Record(key, found.value["value"], found.version) if found else Record(key)

    def put(self, key: str, value: Value | None) -> None:
        """Write over a record that no commit changes."""
        self.store.put(self.partition, key, {"value": value})

    def change(self, changes: Sequence[tuple[Record, Value | None]]) -> None:
        """Store new values that no file goes with. Raises LostRace."""
        writes = [Write(record.key, {"value": value}, record.version) for record, value in changes]
        self.store.commit(self.partition, writes)

    def commit(
        self,
        run_id: str,
        files: Sequence[Sealed],
        changes: Sequence[tuple[Record, Value | None]],
        totals: Totals,
    ) -> Totals:
        """Publish files with their records, or raise LostRace if a record changed or a draft is lost."""
        if not files:
            if changes:
                self.change(changes)
            return Totals()
        with ThreadPoolExecutor(8, "lakeload-publish") as threads:
            if not all(threads.map(self.lake_writer.is_intact, files)):
                raise LostRace(f"A draft beside {files[0].path} was taken away while it was written")
        key = _INTENT + secrets.token_hex(12)
        intent = {
            "files": [asdict(file) for file in files],
            "before": {record.key: record.value for record, _ in changes},
            "after": {record.key: value for record, value in changes},
            "totals": asdict(totals),
        }
        marks = [Write(old.key, {"value": old.value, "intent": key}, old.version) for old, _ in changes]
        try:
            version = self.store.commit(self.partition, [Write(key, intent, ABSENT), *marks])
        except LostRace:  # after any other fault the intent may stand, and need its drafts
            for file in files:
                self.lake_writer.forget(file)
            raise
        if not self._settle(Document(key, intent, version), run_id):
            raise LostRace(f"The commit of {files[0].path} was given up, or ended by another worker")
        return totals

    def recover(self, run_id: str) -> None:
        """Settle every pending intent."""
        for intent in list(self.store.scan(self.partition, _INTENT)):
            self._settle(intent, run_id)

    def totals(self, run_id: str | None) -> Totals:
        """Add up a run's commits, or all that are still kept.

        A commit counts for the run that ended it, since the one that began it may be logged already.
        """
        commits = self.store.scan(self.partition, f"{_COMMIT}{run_id}." if run_id else _COMMIT)
        return sum((Totals(**each.value["totals"]) for each in commits), Totals())

    def tidy(self, run_id: str) -> None:
        """Settle pending intents, and remove dead drafts and old counts."""
        self.recover(run_id)
        self.lake_writer.sweep()
        limit = utc_now() - _COMMITS_KEPT
        for old in list(self.store.scan(self.partition, _COMMIT, _COMMIT + new_run_id(limit), limit=500)):
            if old.value["at"] < timestamp(limit):
                self.store.delete(self.partition, old.key)

    def _settle(self, intent: Document, run_id: str) -> bool:
        """Whether this call committed it."""
        files = [Sealed(**file) for file in intent.value["files"]]
        with suppress(LostRace):  # another worker settled it
            if not intent.value.get("given_up"):
                with ThreadPoolExecutor(8, "lakeload-publish") as threads:
                    published = list(threads.map(self.lake_writer.publish, files))
                if all(published):
                    counted = {"totals": intent.value["totals"], "at": timestamp()}
                    count = Write(f"{_COMMIT}{run_id}.{intent.key}", counted)
                    self._close(intent, files, intent.value["after"], count)
                    return True
                # Stored before anything is withdrawn, so that no other worker can still count it as done.
                given_up = {**intent.value, "given_up": True}
                intent = self.store.replace(self.partition, intent.key, given_up, intent.version)
                log.warning(
                    "The draft of %s is lost, and is written again", files[published.index(False)].path
                )
            for file in files:
                if file.replaces is None:
                    self.lake_writer.withdraw(file)
            self._close(intent, files, intent.value["before"])
        return False

    def _close(
        self, intent: Document, files: Sequence[Sealed], values: Mapping[str, Value | None], *more: Write
    ) -> None:
        writes = [Write(key, {"value": value}) for key, value in values.items()]
        self.store.commit(self.partition, [*writes, *more, Write(intent.key, None, intent.version)])
        for file in files:
            self.lake_writer.forget(file)
