"""Changes files at random, and knows which rows they should give."""

import gzip
import itertools
import json
import logging
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from shared.triggers.messages import FilesWaiting, encode

log = logging.getLogger("campaign")

_HEADER = "id,serial\n"
_SHARED_KEYS = range(1, 9)


@dataclass
class _File:
    path: str
    shares_keys: bool
    # The versions that the sink may hold. Before the first there was no file, and the last is the present.
    versions: list = field(default_factory=lambda: [[]])
    changed: datetime | None = None  # None once a run has surely seen it as it is
    written: int = 0
    # What has happened since a run last saw it. Both together would leave no trace of where it came from.
    moved: bool = False
    replaced: bool = False
    gone: bool = False

    @property
    def rows(self):
        return self.versions[-1]


class FileModel:
    """A row is (id, serial), and no serial is ever used twice."""

    def __init__(self, project, scenario, chance, clock, send_event):
        self._project, self._chance, self._clock, self._send_event = project, chance, clock, send_event
        self._mode, self._twist = scenario.mode, scenario.twist
        self._files, self._numbers = [], itertools.count(100)
        self.removed = set()  # paths
        # A blob's time is in whole seconds, which cannot order these writes.
        self._by_serial = project.container is not None

    def pipeline(self):
        source = {"connection": "lake", "files": "in/**/*.csv*"}
        if self._mode != "replace":
            source["on_overwrite"] = (
                self._chance.choice([None, "append"]) if self._twist == "logs" else "replace"
            )
            source["max_files"] = self._chance.choice([1, 3, 100])
        order = {"order_by": ["serial"]} if self._mode == "upsert" and self._by_serial else {}
        return source, order, {"on_arrival": True}

    def change(self):
        present = [file for file in self._files if not file.gone]
        steady = [file for file in present if not file.moved]
        seen = [file for file in present if file.changed is None]
        # A row of a deleted file cannot come back when a later file gives up its key.
        spare = [file for file in steady if not file.shares_keys] if len(present) > 1 else []
        movable = [file for file in present if not file.replaced]
        if self._project.container:
            movable = [file for file in steady if not file.replaced]
        choices = [
            (self._add, [None], 4),
            (self._overwrite, [] if self._twist == "logs" else steady, 2),
            (self._grow, present, 2),
            (self._upload_again, seen, 1),
            (self._move, movable, 6 if self._twist == "logs" else 1.5),
            (self._rotate_blob, seen if self._project.container else [], 2),
            (self._delete, spare, 1),
        ]
        choices = choices[:1] if self._twist == "new" else [each for each in choices if each[1]]
        ((change, files, _),) = self._chance.choices(choices, [weight for *_, weight in choices])
        # Most often one that a worker may have in hand.
        latest = sorted(files, key=lambda file: file.written if file else 0)[-2:]
        file = self._chance.choice(latest if self._chance.random() < 0.6 else files)
        self._changed(change(file) or file, change.__name__)

    def _changed(self, file, how):
        file.changed = self._clock.now()
        log.info("%s %s %s", how, file.path, file.rows)
        for _ in range(self._chance.choice([0, 1, 1, 2])):
            self._announce(file.path)

    def confirm(self, window_end):
        """A run whose window ended then has succeeded."""
        for file in self._files:
            if file.changed and file.changed < window_end and not file.gone:
                file.versions, file.changed = [file.rows], None
                file.moved = file.replaced = False

    def finish(self):
        pass

    def expected(self, found):
        """Of a deleted file, any one whole version that a run could have met is right."""
        files = sorted(self._files, key=lambda file: file.written)
        rows = []
        for file in files:
            if not file.gone:
                rows += file.rows
            elif self._mode != "replace":
                serials = {row for version in file.versions for row in version}
                held = serials.intersection(found)
                rows += min(file.versions, key=lambda version: len(held.symmetric_difference(version)))
        if self._mode == "upsert":
            rows = dict(sorted(rows) if self._by_serial else rows).items()
        return Counter(list(rows))

    def _new_rows(self, file):
        serials = list(itertools.islice(self._numbers, self._chance.randint(1, 6)))
        shared = file.shares_keys
        return [(self._chance.choice([*_SHARED_KEYS, n]) if shared else n, n) for n in serials]

    def _new_path(self):
        return f"in/{self._chance.choice(['', 'eu/', 'a b/'])}{next(self._numbers)}.csv"

    def _add(self, path):
        file = _File(path or self._new_path(), self._mode == "upsert" and self._chance.random() < 0.6)
        self._files.append(file)
        self._write(file, self._new_rows(file))
        return file

    def _overwrite(self, file):
        kept = [row for row in file.rows if self._chance.random() < 0.5]
        self._write(file, self._new_rows(file) + kept)
        file.replaced = True

    def _grow(self, file):
        tail = self._new_rows(file)
        if self._project.container:
            return self._write(file, file.rows + tail)
        with (self._project.inbox / file.path).open("a") as stream:
            stream.write(_lines(tail))
        return self._note(file, file.rows + tail)

    def _upload_again(self, file):
        self._put(file.path, file.rows)
        file.replaced = True

    def _move(self, file):
        old, file.moved = file.path, True
        self.removed.add(old)
        if self._project.container:  # a blob is moved by a copy, which a worker may meet before the delete
            file.path = f"{old.partition('.')[0]}_{next(self._numbers)}.csv{self._chance.choice(['', '.gz'])}"
            self._put(file.path, file.rows)
            self._announce(file.path)
            self._project.delete(old)
        else:
            file.path = self._new_path()
            self._project.rename(old, file.path)
        if self._chance.random() < (0.8 if self._twist == "logs" else 0.3):  # as a log is rotated
            self._changed(self._add(old), "a successor")

    def _rotate_blob(self, file):
        """The successor comes first here, as though its event had overtaken the copy's."""
        successor = self._add(file.path)
        successor.moved = file.moved = True  # so that neither goes before a run has seen both
        self._changed(successor, "a successor")
        file.path = f"{file.path.partition('.')[0]}_{next(self._numbers)}.csv"
        self._write(file, file.rows)

    def _delete(self, file):
        self._project.delete(file.path)
        self.removed.add(file.path)
        file.gone = True

    def _write(self, file, rows):
        self._put(file.path, rows)
        self._note(file, rows)

    def _note(self, file, rows):
        file.versions.append(rows)
        file.written = next(self._numbers)

    def _put(self, path, rows):
        if self._project.container:
            data = (_HEADER + _lines(rows)).encode()
            return self._project.write(path, gzip.compress(data) if path.endswith(".gz") else data)
        self._project.write("upload.tmp", _HEADER + _lines(rows))
        return self._project.rename("upload.tmp", path)

    def _announce(self, path):
        if container := self._project.container:
            event = {"eventType": "Microsoft.Storage.BlobCreated", "data": {"url": f"{container.url}/{path}"}}
            self._send_event(json.dumps(event))
        else:
            self._send_event(encode(FilesWaiting("orders", (path,))))


def _lines(rows):
    return "".join(f"{id},{serial}\n" for id, serial in rows)
