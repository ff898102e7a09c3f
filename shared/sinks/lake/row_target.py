"""A database's rows into a lake. The source's state is the checkpoint that commits with the files."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from typing import override

import pyarrow as pa

from shared.common.errors import ConfigError, LakeloadError
from shared.common.prefetch import prefetched
from shared.databases.text_rows import pieces
from shared.drivers.sink import RowTarget
from shared.engine.audit import Audit
from shared.engine.units import Outcome, RunContext, Totals
from shared.engine.workspace import Workspace
from shared.formats.writing import ROW_GROUP_BYTES, count_rows
from shared.sinks.lake.cursor_memory import CHECKPOINT, LakeMemory
from shared.sinks.lake.destination import Destination
from shared.sinks.lake.encoding import Encoder, encoding
from shared.sources.database.relation import Relation
from shared.sources.database.source import Bound, Part, RowSource, State
from shared.storage.base import LakeFile
from shared.storage.writer import Sealed
from shared.transform.extra_columns import Extras, constants_of
from shared.values.arrow_types import arrow_type
lazy from shared.sinks.lake.verify.rows import check_rows_in_lake
lazy from shared.sinks.lake.verify.sink import LakeSide
lazy from shared.verify.database_source import DatabaseSide

MAX_FILES = 1000  # of one commit, whose intent names them all


class LakeRowTarget(RowTarget):
    """Commits a job's files with the checkpoint."""

    memory: LakeMemory

    def __init__(self, workspace: Workspace, name: str, destination: Destination) -> None:
        self.workspace, self.name, self.destination = workspace, name, destination
        self.outbox, self.memory = destination.outbox, LakeMemory(destination.outbox)

    @override
    def set_state(self, state: State | None) -> None:
        checkpoint = self.outbox.read(CHECKPOINT, "state")
        self.memory.write(checkpoint, (checkpoint.value or {}).get("state"), state, {})
        self.outbox.change([(checkpoint, {**(checkpoint.value or {}), "state": state})])
        self.memory.tidy("state")

    @override
    def load(self, source: RowSource, bound: Bound, run: RunContext) -> Outcome:
        checkpoint = self.outbox.read(CHECKPOINT, run.run_id)
        known = {"state": None, "files": 0, **(checkpoint.value or {})}
        state, more = known["state"], True
        with ExitStack() as drafts:
            job = _Job(self.destination, source.relation, run, known["files"], drafts)
            while more and job.has_room:
                run.check()
                with source.read(state, bound) as part:
                    if not job.add(part, state):
                        break
                self.memory.write(checkpoint, state, part.state, part.chunks)
                state, more = part.state, part.more
            replaces = self.destination.sink.traits.replaces and state != known["state"]
            counted = self._guard(run, known, job.rows) if replaces else {}
            files = job.sealed()
            run.check()
        after = known | counted | {"state": state, "files": known["files"] + len(files)}
        changes = [(checkpoint, after)] if after != known else []
        return Outcome(self.outbox.commit(run.run_id, files, changes, Totals(len(files), job.rows)), more)

    def _guard(self, run: RunContext, known: State, rows: int) -> State:
        """Gives what the checkpoint must hold, so that the next run need not count the file's rows."""
        destination = self.destination
        path = destination.path(run_time=run.until, window_start=run.until, window_end=run.until)
        if file := destination.lake.stat(path):
            if (before := known.get("rows", {}).get(path)) is None:
                with destination.lake.open(file) as stream:
                    before = count_rows(stream, destination.sink.format)
            destination.guard.check(run, before, rows)
        return {"rows": {path: rows}}

    @override
    def verify(self, source: DatabaseSide, audit: Audit) -> None:
        check_rows_in_lake(LakeSide(self.workspace, self.name), source, audit)

    @override
    def rows_that_stay(self) -> str:
        return "The files that it wrote stay, so the lake then has their rows twice"

    @override
    def describe_backfill(self) -> str:
        raise ConfigError(
            f"{self.name} writes to a lake, where a range of rows cannot be taken out of its files. Delete "
            f"the files from some point on, and go back to it with `lakeload state {self.name} --set VALUE`"
        )


class _Job:
    """The files of one commit: one part, or several small ones that belong in one file."""

    def __init__(
        self, destination: Destination, relation: Relation, run: RunContext, earlier: int, drafts: ExitStack
    ) -> None:
        self.rows = 0
        self._destination, self._sink, self._options = destination, destination.sink, relation.source
        self._run, self._earlier, self._drafts = run, earlier, drafts
        self._constants = constants_of(
            Extras(relation.pipeline.extra_columns), LakeFile("", 0, run.until, ""), run.run_id
        )
        self._slice = min(self._sink.file_size // 4, ROW_GROUP_BYTES)
        self._files: list[Sealed] = []
        self._open: Encoder | None = None
        self._place: tuple[str, pa.Schema] | None = None

    @property
    def has_room(self) -> bool:
        if not self.rows:
            return True
        if cap := self._options.max_rows:
            return self._options.window is not None and self.rows < cap and self._is_small
        return self._is_small

    @property
    def _is_small(self) -> bool:
        return not self._files and self._open is not None and self._open.writer.size < self._sink.file_size

    def add(self, part: Part, state: State | None) -> bool:
        """Write a part's rows, or give False if it is left for the next job."""
        path = self._destination.path(run_time=self._run.until, window_start=part.start, window_end=part.end)
        place = path, pa.schema([(column.name, arrow_type(column.type)) for column in part.columns])
        joins = self.rows > 0
        with closing(prefetched(batch for batch in part.batches if batch.num_rows)) as read:
            batches: Iterable[pa.RecordBatch] | None = self._run.watching(read)
            if joins and place != self._place:
                return next(read, None) is None
            if joins and self._options.max_rows:
                batches = _within(read, self._options.max_rows - self.rows)
            if batches is None:
                return False
            self._place = place
            # A file of several windows rather ends with one of them than leave a scrap for the next.
            self._write(batches, self._sink.file_size * (2 if joins else 1))
        if self._sink.traits.replaces and not self.rows and part.state != state:
            self._empty_file(part)
        return True

    def _write(self, batches: Iterable[pa.RecordBatch], limit: int) -> None:
        for batch in batches:
            for piece in pieces(batch, self._slice):
                if self._open and self._sink.traits.adds and self._open.writer.size >= limit:
                    self.sealed()
                    limit = self._sink.file_size
                self._open = self._open or self._begin()
                self._open.write(piece)
                self.rows += piece.num_rows

    def _empty_file(self, part: Part) -> None:
        if not part.columns:
            raise LakeloadError("The source gave no columns, so the file in the lake was left as it is")
        self._open = self._begin()

    def _begin(self) -> Encoder:
        assert self._place is not None
        (path, schema), replaces = self._place, None
        if len(self._files) == MAX_FILES:
            raise LakeloadError(
                f"One job would write more than {MAX_FILES:,} files; raise sink.file_size, or set max_rows"
            )
        if self._sink.traits.replaces:
            present = self._destination.lake.stat(path)
            replaces = present.etag if present else None
        else:
            # The number gives the order; the rest keeps a rival's blocks away from ours.
            number = self._earlier + len(self._files) + 1
            path += f"part-{number:08}-{secrets.token_hex(6)}.{self._sink.format}"
        draft = self._destination.lake_writer.draft(path, replaces)
        return self._drafts.enter_context(
            encoding(draft, self._sink.format, schema, self._constants, self._slice)
        )

    def sealed(self) -> list[Sealed]:
        if self._open:
            self._files.append(self._open.seal())
            self._open = None
        return self._files


def _within(batches: Iterator[pa.RecordBatch], room: int) -> list[pa.RecordBatch] | None:
    """All of a small part, if it has no more rows than this."""
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        room, size = room - batch.num_rows, size + batch.nbytes
        if room < 0 or size > ROW_GROUP_BYTES:
            return None
    return held
