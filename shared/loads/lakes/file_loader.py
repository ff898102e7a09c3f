"""Files into a lake: plans what the control store has no record of, and copies or converts it."""

import itertools
from collections.abc import Iterable, Sequence
from contextlib import suppress

from shared.config.file_source import FileSource
from shared.control.store import MAX_WRITES, Document, Value
from shared.errors import BadData, LostRace
from shared.lake.base import LakeFile
from shared.loads.files.discovery import discover, files_of, oldest_first, packed, unit_of
from shared.loads.files.extras import Extras
from shared.loads.identifiers import text_hash, timestamp
from shared.loads.lakes.conversion import TYPES
from shared.loads.lakes.destination import Destination, OwnOutput
from shared.loads.lakes.file_job import FileJob, files_per_job
from shared.loads.lakes.file_records import CONTENT, FILE, LINEAGE, OPENING
from shared.loads.lakes.outbox import Record
from shared.loads.units import Outcome, Problem, RunContext, Totals, Unit
from shared.redaction import describe_error
from shared.version import VERSION
from shared.workspace import Workspace

_BEGUN = "begun"  # it has a value once start_from has been applied
_ASIDE = "aside."  # by the source's path; written outside any commit, as it only saves trying again


def _mark(files: Iterable[Document]) -> str:
    return text_hash(*(each.version for each in files))


class LakeFileLoader:
    def __init__(self, workspace: Workspace, name: str) -> None:
        pipeline = workspace.pipeline(name)
        assert isinstance(pipeline.source, FileSource)
        self.name, self.options, self.extras = name, pipeline.source, Extras(pipeline.extra_columns)
        lake = workspace.lake(self.options.connection)
        self.destination = Destination(workspace, name)
        self.outbox, self._store = self.destination.outbox, workspace.store
        self.discovery = discover(workspace, name, OwnOutput(self.destination, lake, self.options))
        # Converted files take turns, so that the oldest settles the types.
        self.parallel = pipeline.max_parallel if self.destination.sink.format == "copy" else 1
        self._context = text_hash(VERSION, pipeline.model_dump_json(include={"source", "extra_columns"}))

    def plan(self, run: RunContext) -> list[Unit]:
        start = None
        if not run.dry_run:
            self._begin(run)
            self.outbox.recover(run.run_id)
        elif not self.has_begun():
            start = self.discovery.start_from
        # Hashes, since a million paths would take several times the memory.
        settled = {hash((key.removeprefix(FILE), each["etag"])) for key, each in self.outbox.peek_all(FILE)}
        aside, first = self._aside(), not settled
        stale, wanted = set(aside), []
        for file in self.discovery.listing(run, first=first, also=list(aside)):
            if hash((file.path, file.etag)) in settled or (start and file.modified < start):
                continue
            stale.discard(file.path)
            tried = aside.get(file.path, {})
            if (tried.get("etag"), tried.get("context")) != (file.etag, self._context):
                wanted.append(file)
        if not run.dry_run:
            self.clear_set_aside(filter(self.discovery.matches, stale))
        return self._units(file for file in wanted if self.discovery.is_due(file, run))

    def plan_paths(self, paths: Sequence[str]) -> list[Unit]:
        """Units for the files that events name, as they are now. A path outside the source gives none."""
        return self._units(self.discovery.named(paths))

    def load(self, unit: Unit, run: RunContext) -> Outcome:
        self._begin(run)
        totals, waiting = Totals(), [[file.path for file in files_of(unit)]]
        while waiting:
            job, paths = FileJob(self, run), waiting.pop()
            totals += job.load(paths)
            waiting += ([path] for path in self._revise_set_aside(job, paths, run))
        return Outcome(totals)

    def _revise_set_aside(self, job: FileJob, paths: Sequence[str], run: RunContext) -> list[str]:
        """Gives the files that the job has freed, which no plan or event would bring back."""
        aside, taken = self._aside(), set(paths) - {file.path for file in job.refused}
        self.clear_set_aside(aside.keys() & taken)
        for file, error in job.refused.items():
            # Without a context, the next run tries it again.
            context = self._context if isinstance(error, BadData) else None
            aside[file.path] = {
                "status": "set_aside",
                "etag": file.etag,
                "reason": describe_error(error),
                "context": context,
                "awaits": job.renames.awaited.get(file.path),
                "run": run.run_id,
                "at": timestamp(),
            }
            self.outbox.put(_ASIDE + file.path, aside[file.path])
        vacated = job.renames.vacated
        freed = [
            path for path in aside.keys() - taken if path in vacated or aside[path].get("awaits") in taken
        ]
        self.clear_set_aside(freed)
        return freed

    def finish(self, run: RunContext) -> list[Problem]:
        self.outbox.tidy(run.run_id)
        self.discovery.finish(run)
        return self.set_aside()

    def totals(self, run_id: str) -> Totals:
        return self.outbox.totals(run_id)

    def set_aside(self) -> list[Problem]:
        aside = self._aside()
        return [Problem(path, aside[path]["reason"]) for path in sorted(self.discovery.current(aside))]

    def record(self, path: str) -> Value | None:
        """Its `status` (loaded, skipped or set_aside), `etag`, `run` and `at`, with `reason` or `output`."""
        return self.outbox.peek(_ASIDE + path) or self.outbox.peek(FILE + path)

    def retry(self, paths: Iterable[str]) -> None:
        """The next run tries these set-aside files again. They are shown as set aside until they load."""
        for path in paths:
            self._store.update(
                self.outbox.partition,
                _ASIDE + path,
                lambda it: it and {"value": it["value"] | {"context": None}},
            )

    def has_begun(self) -> bool:
        return self.outbox.peek(_BEGUN) is not None

    def mark(self) -> str:
        """It changes with every load."""
        return _mark(self._store.scan(self.outbox.partition, FILE))

    def reset(self, mark: object) -> None:
        """Every file counts as new. What was written stays, and a file of the same name is written over."""
        partition = self.outbox.partition
        prefixes = (CONTENT, LINEAGE, OPENING, TYPES, _ASIDE, FILE)
        # The files are read last, so that the mark shows any load whose other records were read.
        *others, files = (list(self._store.scan(partition, each)) for each in prefixes)
        if _mark(files) != mark:
            raise LostRace("another load wrote a file first")
        if any("intent" in each.value for each in files):
            self.outbox.recover("state")
            raise LostRace("another load had a file in hand")
        # What start_from left out must not pass for new, even if this process dies among the deletes.
        self.outbox.put(_BEGUN, None)
        for found in itertools.chain(files, *others):
            with suppress(LostRace):  # a load has written it since, and keeps it
                self._store.delete(partition, found.key, found.version)
        self.outbox.put(_BEGUN, None)  # a load that began meanwhile relied on records that have gone since

    def _units(self, files: Iterable[LakeFile]) -> list[Unit]:
        most = files_per_job(self.discovery.lake)
        most = min(self.options.max_files or most, most)
        return [unit_of(pack) for pack in packed(oldest_first(files), most)]

    def _aside(self) -> dict[str, Value]:
        return {key.removeprefix(_ASIDE): entry for key, entry in self.outbox.peek_all(_ASIDE)}

    def clear_set_aside(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._store.delete(self.outbox.partition, _ASIDE + path)

    def _begin(self, run: RunContext) -> None:
        """Record what `start_from` leaves out, so that it applies just once."""
        if (begun := self.outbox.read(_BEGUN, run.run_id)).value:
            return
        if start := self.discovery.start_from:
            reason = f"it is older than start_from, {start.isoformat()}"
            skip = {"status": "skipped", "reason": reason, "run": run.run_id, "at": timestamp()}
            known = {found.key for found in self._store.scan(self.outbox.partition, FILE)}
            skips = (
                (Record(FILE + file.path), {**skip, "etag": file.etag})
                for file in self.discovery.files()
                if file.modified < start and FILE + file.path not in known
            )
            for changes in itertools.batched(skips, MAX_WRITES):
                self.outbox.change(changes)
        self.outbox.change([(begun, {"at": timestamp()})])
