"""A sink that keeps rows in a list: the least that a new kind of sink must do."""

import threading
from collections import defaultdict
from dataclasses import dataclass, field, replace

from shared.common.errors import LostRace
from shared.config.sink import SinkOptions
from shared.drivers.sink import FileTarget, RowTarget, Sink
from shared.engine.audit import Fault
from shared.engine.units import Outcome, Totals
from shared.formats.reader import read_records
from shared.sources.database.chunks import SinkMemory
from shared.sources.files.change_detector import ChangeDetector
from shared.sources.files.discovery import discover
from shared.sources.files.entries import PROBLEMS, Original
from shared.sources.files.ledger import FileLedger
from shared.sources.files.load import FileLoad
from shared.verify.comparer import Role


@dataclass
class Store:
    """What a real sink keeps in its destination. The lock stands for a transaction."""

    rows: list = field(default_factory=list)
    state: dict | None = None
    entries: dict = field(default_factory=dict)
    totals: dict = field(default_factory=lambda: defaultdict(Totals))
    lock: threading.Lock = field(default_factory=threading.Lock)


STORES = defaultdict(Store)


class ListOptions(SinkOptions):
    list: str

    @property
    def place(self):
        return self.list


class ListSink(Sink):
    @property
    def store(self):
        return STORES[self.workspace.pipeline(self.name).sink.place]

    def file_target(self):
        return Files(self.store, discover(self.workspace, self.name), self.name)

    def row_target(self):
        return Rows(self.store)

    def totals(self, run_id):
        return self.store.totals[run_id]


def compare(store, expected, audit):
    audit.checked.append("the rows")
    if sorted(map(str, expected)) != sorted(map(str, store.rows)):
        audit.found(Fault.ROWS_DIFFER, None, "the list differs from the source")


class Rows(RowTarget, SinkMemory):
    def __init__(self, store):
        self.store, self.memory = store, self

    def state(self):
        return self.store.state

    def set_state(self, state):
        self.store.state = state

    def load(self, source, bound, run):
        with source.read(seen := self.store.state, bound) as part:
            rows = [row for batch in part.batches for row in batch.to_pylist()]
        with self.store.lock:
            if self.store.state != seen:
                raise LostRace("another load came first")
            self.store.rows += rows
            self.store.state = part.state
            self.store.totals[run.run_id] += Totals(rows=len(rows))
        return Outcome(Totals(rows=len(rows)), part.more)

    def verify(self, source, audit):
        parts = (each.batch for each in source.rows() if each.role is Role.EXPECTED)
        compare(self.store, [row for batch in parts for row in batch.to_pylist()], audit)


class Ledger(FileLedger):
    def __init__(self, store, discovery, stream):
        self.store, self.discovery, self.stream = store, discovery, stream

    def _header(self):
        return self.store.state

    def begin(self, header, skips, run_id):
        self.record(list(skips))
        self.store.state = header

    def all_entries(self):
        return iter(list(self.store.entries.values()))

    def originals(self, content_ids):
        loaded = (it for it in self.all_entries() if it.content and it.content.content_id in content_ids)
        return {it.content.content_id: [Original(it.path, it.content, it)] for it in loaded}

    def problems(self):
        return [entry for entry in self.all_entries() if entry.status in PROBLEMS]

    def record(self, changes, run_id=None, rows=()):
        with self.store.lock:
            if any(self.store.entries.get(it.after.path) != it.before for it in changes):
                raise LostRace("another load came first")
            self.store.entries |= {it.after.path: it.after for it in changes}
            self.store.rows += rows

    def mark(self):
        return len(self.store.rows)

    def reset(self, mark):
        self.store.entries, self.store.state = {}, None


def rows_of(content, options):
    with content.open() as stream:
        return [
            row for part in read_records(stream, content.file.path, options) for row in part.batch.to_pylist()
        ]


class Files(FileTarget):
    def __init__(self, store, discovery, name):
        self.store, self.ledger = store, Ledger(store, discovery, name)
        self.detector = ChangeDetector(name, name, discovery.source, "", can_extend=False)

    def context(self):
        return self.detector.context

    def attempt(self, run, header):
        return Load(self, run, header)

    def verify(self, source, audit):
        contents = source.contents(list(source.intact))
        compare(self.store, [row for each in contents for row in rows_of(each, self.detector.source)], audit)


class Load(FileLoad):
    def __init__(self, target, run, header):
        super().__init__(run, header)
        self.target, self.ledger = target, target.ledger

    def begin_pass(self):
        return self.target.detector

    def context(self):
        return self.target.context()

    def commit_moves(self, moves):
        self.ledger.record([change for pair in moves for change in pair])

    def write(self, loads):
        self.ledger.record(self.notes)
        for change, content in loads:
            rows = rows_of(content, self.detector.source)
            change.after = replace(change.after, content=replace(change.after.content, row_count=len(rows)))
            self.detector.complete(change, content)
            self.ledger.record([change], rows=rows)
            self.target.store.totals[self.run.run_id] += Totals(1, len(rows))
