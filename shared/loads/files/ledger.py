"""The ledger: one current row for each file of a stream, and its history."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from operator import itemgetter
from typing import Any

from shared.databases.base import Session
from shared.errors import LostRace
from shared.lake.base import LakeFile
from shared.loads.identifiers import new_id, number_hash, text_hash, timestamp
from shared.loads.tables.own_tables import FILES, HISTORY, Definition, chunks, marks
from shared.loads.tables.streams import Stream
from shared.redaction import redact

UNREAD = "unread"  # stands for the hash of a file that was loaded by whatever ran before `start_from`
_PAGE = 50_000


class Status(StrEnum):
    LOADED = "loaded"
    SET_ASIDE = "set_aside"  # it cannot be loaded faithfully
    HELD = "held"  # it could be, but only the user can say whether it should
    SKIPPED = "skipped"
    AGAIN = "again"  # to be loaded once more, in place of its rows
    GONE = "gone"  # moved or deleted


class Action(StrEnum):
    """What a history row records, besides the statuses that are no load."""

    LOADED = "loaded"
    REPLACED = "replaced"
    EXTENDED = "extended"
    UNCHANGED = "unchanged"
    MOVED = "moved"


@dataclass(frozen=True)
class Content:
    """The version of a file whose rows are in the table."""

    content_hash: str
    content_size: int
    object_id: int  # finds it again after a rename
    name_id: int | None = None  # finds it again after a copy to another folder
    opening_id: int | None = None  # finds it again after a copy to any name, grown or not
    records: int = 0
    malformed: int = 0
    row_count: int = 0
    rows_id: int | None = None  # what its rows carry in our file column
    rows_path: str | None = None  # what they carry in the user's {path} column


@dataclass(frozen=True)
class Entry:
    path: str
    status: Status
    etag: str  # of the version last seen, which need not be the one loaded
    version_id: int  # a listed file with this id needs no work; 0 matches none
    content: Content | None = None
    reason: str | None = None
    generation: int = 0
    run_id: str | None = None
    recorded_at: str | None = None

    @property
    def is_displaced(self) -> bool:
        """Whether it was read from the history, since another file has its path's row."""
        return not self.generation


@dataclass
class Change:
    """A swap of one entry, with its line of history. A load fills in its counts as it learns them."""

    file: LakeFile
    before: Entry | None
    after: Entry
    action: Action | Status
    load_id: int
    replaced: Content | None = None  # whose rows go
    row_count: int = 0
    bad_rows: int = 0

    @property
    def displaced(self) -> Content | None:
        """The file that loses its entry to another while its rows stay, as with on_overwrite: append."""
        old, new = self.before.content if self.before else None, self.after.content
        if not old or not new or self.replaced or old.object_id == new.object_id:
            return None
        return old if old.rows_id is None or old.rows_id != new.rows_id else None


def version_id(file: LakeFile, *context: str) -> int:
    """A file that is set aside also names what it was tried against, so that any change tries it again."""
    return number_hash(file.path, file.etag, *context)


def _precedence(file: LakeFile) -> bytes:
    """Sorts, as bytes, by modified time and then by path."""
    microseconds = (file.modified - datetime(1, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
    return microseconds.to_bytes(8) + file.path.encode("utf-8", "surrogateescape")


class Ledger:
    def __init__(self, stream: Stream) -> None:
        self.stream, self.own, self.database = stream, stream.own, stream.database

    def is_empty(self) -> bool:
        select = f"SELECT path_hash FROM {self.own.name(FILES)} WHERE stream = ? ORDER BY path_hash"
        with self.database.transaction(read_only=True) as session:
            return not session.query(self.database.first_rows(select, 1), [self.stream.id])

    def settled_versions(self, paths: Sequence[str] | None = None) -> set[int]:
        """Of these paths, or of all."""
        if paths is None:
            return {version for page in self._pages("path_hash", "version_id") for _, version in page}
        select = f"SELECT version_id FROM {self.own.name(FILES)} WHERE stream = ? AND path_hash IN"
        with self.database.transaction(read_only=True) as session:
            return {
                version
                for hashes in chunks([text_hash(path) for path in paths])
                for (version,) in session.query(f"{select} ({marks(hashes)})", [self.stream.id, *hashes])
            }

    def all_entries(self) -> Iterator[Entry]:
        names = ["path_hash", *(name for name in FILES.columns if name != "path_hash")]
        return (_entry(dict(zip(names, row, strict=True))) for page in self._pages(*names) for row in page)

    def _pages(self, *columns: str) -> Iterator[list[tuple[Any, ...]]]:
        """The first column is path_hash."""
        select = f"SELECT {', '.join(columns)} FROM {self.own.name(FILES)} WHERE stream = ? AND path_hash > ?"
        page_sql, after = self.database.first_rows(f"{select} ORDER BY path_hash", _PAGE), ""
        while True:
            with self.database.transaction(read_only=True) as session:
                page = session.query(page_sql, [self.stream.id, after])
            yield page
            if len(page) < _PAGE:
                return
            after = page[-1][0]

    def entries(self, session: Session, paths: Iterable[str]) -> dict[str, Entry]:
        by_hash = {text_hash(path): path for path in paths}
        rows = self._where_in(session, "path_hash", list(by_hash))
        return {by_hash[row["path_hash"]]: _entry({**row, "path": by_hash[row["path_hash"]]}) for row in rows}

    def with_status(self, session: Session, *statuses: Status) -> list[Entry]:
        return [_entry(row) for row in self._where_in(session, "status", [str(each) for each in statuses])]

    def with_content(self, session: Session, column: str, ids: Sequence[int]) -> list[Entry]:
        """The entries whose `object_id` or `name_id` is one of these."""
        return [_entry(row) for row in self._where_in(session, column, ids)]

    def latest_with_opening(self, session: Session, ids: Sequence[int], most: int) -> dict[int, list[Entry]]:
        """By `opening_id`, so many of the entries that have rows."""
        files, condition = self.own.name(FILES), "stream = ? AND row_count > 0 AND opening_id"
        present = (
            opening
            for some in chunks(ids)
            for (opening,) in session.query(
                f"SELECT DISTINCT opening_id FROM {files} WHERE {condition} IN ({marks(some)})",
                [self.stream.id, *some],
            )
        )
        select = (
            f"SELECT {', '.join(FILES.columns)} FROM {files} WHERE {condition} = ? ORDER BY generation DESC"
        )
        latest = self.database.first_rows(select, most)
        return {
            opening: [
                _entry(dict(zip(FILES.columns, row, strict=True)))
                for row in session.query(latest, [self.stream.id, opening])
            ]
            for opening in present
        }

    def _where_in(
        self, session: Session, column: str, values: Sequence[Any], table: Definition = FILES
    ) -> Iterable[dict[str, Any]]:
        for chunk in chunks(values):
            condition = f"stream = ? AND {column} IN ({marks(chunk)})"
            yield from self.own.select(session, table, condition, [self.stream.id, *chunk])

    def past_loads(self, session: Session, load_ids: Sequence[int]) -> dict[int, dict[str, Any]]:
        pages = (
            self.own.select(session, HISTORY, f"load_id IN ({marks(ids)})", ids) for ids in chunks(load_ids)
        )
        return {row["load_id"]: row for page in pages for row in page}

    def displaced(self, session: Session, column: str, ids: Sequence[int]) -> dict[int, list[Entry]]:
        """As entries that are gone, by `object_id` or `opening_id`, and latest first."""
        column, found = f"displaced_{column}", defaultdict(list)
        rows = self._where_in(session, column, ids, HISTORY)
        for row in sorted(rows, key=itemgetter("recorded_at"), reverse=True):
            content = Content(**json.loads(row["displaced"]))
            found[row[column]].append(Entry(row["path"], Status.GONE, "", 0, content))
        return found

    def has_rows_of(self, content: Content) -> bool:
        """Whether they have been neither replaced nor forgotten."""
        with self.database.transaction(read_only=True) as session:
            return not any(self._where_in(session, "replaced_id", [content.rows_id or 0], HISTORY))

    def claim(self, session: Session, changes: Sequence[Change], run_id: str) -> None:
        """Insert each entry or swap its generation. Only the first to do so loads the file."""
        common = {"stream": self.stream.id, "run_id": run_id, "recorded_at": timestamp()}
        fresh = []
        # In one order everywhere, so that two loads with files in common wait rather than deadlock.
        hashed = ((text_hash(each.after.path), each) for each in changes)
        for path_hash, change in sorted(hashed, key=itemgetter(0)):
            values = {**_values(change.after), **common, "generation": new_id()}
            if change.before is None:
                fresh.append({**values, "path_hash": path_hash})
            elif not self.own.update(
                session,
                FILES,
                values,
                stream=self.stream.id,
                path_hash=path_hash,
                generation=change.before.generation,
            ):
                raise LostRace(f"another load took {change.after.path} first")
        self.own.insert(session, FILES, fresh)
        self.own.insert(session, HISTORY, [{**_history(change), **common} for change in changes])

    def claim_unknown(self, session: Session, changes: Sequence[Change], run_id: str) -> None:
        """Those with no entry yet. A load that was under way during a reset has left its own."""
        known = self.entries(session, [change.after.path for change in changes])
        self.claim(session, [change for change in changes if change.after.path not in known], run_id)

    def complete(self, session: Session, change: Change) -> None:
        """Store what a claimed load has learnt since: its counts and its hash."""
        path_hash = text_hash(change.after.path)
        self.own.update(session, FILES, _values(change.after), stream=self.stream.id, path_hash=path_hash)
        learnt = {name: _history(change)[name] for name in ("content_hash", "row_count", "bad_rows")}
        self.own.update(session, HISTORY, learnt, load_id=change.load_id)

    def mark_all_again(self, session: Session) -> None:
        again = {"status": str(Status.AGAIN), "version_id": 0, "generation": new_id()}
        self.own.update(session, FILES, again, stream=self.stream.id, status=str(Status.LOADED))


def _entry(row: dict[str, Any]) -> Entry:
    loaded = row["content_hash"] is not None
    content = Content(**{name: row[name] for name in Content.__dataclass_fields__}) if loaded else None
    fields = {name: row[name] for name in Entry.__dataclass_fields__ if name not in ("content", "status")}
    return Entry(**fields, status=Status(row["status"]), content=content)


def _values(entry: Entry) -> dict[str, Any]:
    content = vars(entry.content) if entry.content else dict.fromkeys(Content.__dataclass_fields__)
    seen = {"path": entry.path, "etag": entry.etag, "version_id": entry.version_id}
    return {**seen, "status": str(entry.status), "reason": entry.reason and redact(entry.reason), **content}


def _history(change: Change) -> dict[str, Any]:
    content = change.after.content if isinstance(change.action, Action) else None
    displaced = change.displaced
    return {
        "load_id": change.load_id,
        "path_hash": text_hash(change.after.path),
        "path": change.after.path,
        "action": str(change.action),
        "reason": change.after.reason and redact(change.after.reason),
        "etag": change.after.etag,
        "content_hash": content and content.content_hash,
        "row_count": change.row_count,
        "bad_rows": change.bad_rows,
        "rows_id": content and content.rows_id,
        "replaced_id": change.replaced and change.replaced.rows_id,
        "displaced": displaced and json.dumps(vars(displaced)),
        "displaced_object_id": displaced and displaced.object_id,
        "displaced_opening_id": displaced.opening_id if displaced and displaced.row_count else None,
        "precedence": _precedence(change.file),
    }
