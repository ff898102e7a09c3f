"""A table sink's ledger: a row of lakeload_files for each path, and one of lakeload_history per change."""

import copy
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import datetime
from itertools import batched
from operator import itemgetter
from typing import Any, override

from shared.common.errors import LostRace
from shared.common.identifiers import new_id, number_hash, text_hash, timestamp
from shared.databases.base import Session
from shared.sinks.table.files.ledger_rows import content_of, entry_of, file_row, history_row, precedence
from shared.sinks.table.own_tables import (
    COMMITS,
    FILE_COLUMN,
    FILES,
    HISTORY,
    REJECTS,
    STREAMS,
    Definition,
    chunks,
    marks,
)
from shared.sinks.table.streams import Stream
from shared.sources.files.discovery import Discovery
from shared.sources.files.entries import (
    BY_HAND,
    LOADS,
    PROBLEMS,
    Change,
    Content,
    Entry,
    Event,
    Original,
    Status,
)
from shared.sources.files.ledger import FileLedger
from shared.sources.files.unread_files import name_key
from shared.storage.base import LakeFile

_PAGE = 50_000
_CLAIM_TRIES = 20

_SHOWN = 20  # lines of history


class TableLedger(FileLedger):
    """Keeps the ledger in the sink's database, where it commits together with the rows."""

    def __init__(self, stream: Stream, discovery: Discovery) -> None:
        self.stream, self.discovery, self._state = stream.id, discovery, stream
        self.own, self.database = stream.own, stream.database
        self._header_key = text_hash(self.stream, "file ledger")
        self._session: Session | None = None

    def _reading(self) -> AbstractContextManager[Session]:
        return nullcontext(self._session) if self._session else self.database.transaction(read_only=True)

    def _where_in(
        self, column: str, values: Collection[Any], table: Definition = FILES, select: str = ""
    ) -> list[Any]:
        """Whole rows as mappings, or else tuples of what is selected."""
        if not values or not self.own.exist():
            return []
        rows: list[Any] = []
        with self._reading() as session:
            for chunk in chunks(list(values)):
                where, parameters = f"stream = ? AND {column} IN ({marks(chunk)})", [self.stream, *chunk]
                if select:
                    rows += session.query(
                        f"SELECT {select} FROM {self.own.name(table)} WHERE {where}", parameters
                    )
                else:
                    rows += self.own.select(session, table, where, parameters)
        return rows

    def _header(self) -> dict[str, Any] | None:
        if not self.own.exist():
            return None
        with self._reading() as session:
            if header := self.own.read_record(session, self._header_key):
                return header
        return None if self._state.read() is None else {}

    @override
    def begin(self, header: dict[str, Any], skips: Iterable[Change], run_id: str) -> None:
        self.own.ensure()
        with self.database.transaction() as session:
            self._state.swap(session, None, {})
            self.own.write_record(session, self._header_key, "a ledger of files", header)
            for some in batched(skips, 5000):
                # A load that was under way during a reset has left its own entries.
                known = self.within(session).entries([change.after.path for change in some])
                self.write(session, [change for change in some if change.after.path not in known], run_id)

    @override
    def save_header(self, header: dict[str, Any], run_id: str) -> None:
        with self.database.transaction() as session:
            self.own.write_record(session, self._header_key, "a ledger of files", header)

    @override
    def reindex(self, entries: Sequence[Entry], run_id: str) -> None:
        with self.database.transaction() as session:
            for some in chunks([(text_hash(it.path), it, it.content) for it in entries if it.content], 200):
                ids, openings = (
                    " ".join(f"WHEN '{key}' THEN {getattr(content, name):d}" for key, _, content in some)
                    for name in ("content_id", "opening_id")
                )
                session.execute(
                    f"UPDATE {self.own.name(FILES)} SET object_id = CASE path_hash {ids} END, opening_id = "
                    f"CASE path_hash {openings} END, name_id = NULL WHERE stream = ? AND path_hash IN "
                    f"({marks(some)}) AND generation IN ({marks(some)})",
                    [self.stream, *(key for key, _, _ in some), *(it.generation for _, it, _ in some)],
                )

    @override
    def reindex_displaced(self, reindexed: Callable[[Content], Content]) -> None:
        with self.database.transaction() as session:
            for row in self.own.select(
                session, HISTORY, "stream = ? AND displaced IS NOT NULL", [self.stream]
            ):
                if "object_id" in (stored := json.loads(row["displaced"])):
                    content = reindexed(content_of(stored))
                    values = {
                        "displaced": json.dumps(vars(content)),
                        "displaced_opening_id": content.opening_id,
                    }
                    values["displaced_object_id"] = content.content_id
                    self.own.update(session, HISTORY, values, load_id=row["load_id"])

    @override
    def is_empty(self) -> bool:
        select = f"SELECT path_hash FROM {self.own.name(FILES)} WHERE stream = ? ORDER BY path_hash"
        with self._reading() as session:
            return not session.query(self.database.first_rows(select, 1), [self.stream])

    @override
    def settled_versions(self, paths: Sequence[str] | None = None) -> set[int]:
        if paths is None:
            return {version for page in self._pages("path_hash", "version_id") for _, version in page}
        return {
            row[0] for row in self._where_in("path_hash", list(map(text_hash, paths)), select="version_id")
        }

    @override
    def all_entries(self) -> Iterator[Entry]:
        names = ["path_hash", *(name for name in FILES.columns if name != "path_hash")]
        return (entry_of(dict(zip(names, row, strict=True))) for page in self._pages(*names) for row in page)

    def _pages(self, *columns: str) -> Iterator[list[tuple[Any, ...]]]:
        """The first column is path_hash."""
        select = f"SELECT {', '.join(columns)} FROM {self.own.name(FILES)} WHERE stream = ? AND path_hash > ?"
        page_sql, after = self.database.first_rows(f"{select} ORDER BY path_hash", _PAGE), ""
        while self.own.exist():
            with self._reading() as session:
                page = session.query(page_sql, [self.stream, after])
            yield page
            if len(page) < _PAGE:
                return
            after = page[-1][0]

    @override
    def entries(self, paths: Sequence[str]) -> dict[str, Entry]:
        by_hash = {text_hash(path): path for path in paths}
        found = ((by_hash[row["path_hash"]], row) for row in self._where_in("path_hash", by_hash))
        return {path: entry_of({**row, "path": path}) for path, row in found}

    def with_status(self, *statuses: Status) -> list[Entry]:
        """Read the entries that have one of these statuses."""
        return [entry_of(row) for row in self._where_in("status", [str(each) for each in statuses])]

    @override
    def problems(self) -> list[Entry]:
        return self.with_status(*PROBLEMS)

    @override
    def precedences(self, load_ids: Collection[int]) -> dict[int, bytes]:
        """Read the place of each load among the others, by which an upsert breaks a tie."""
        rows = self._where_in("load_id", load_ids, HISTORY, "load_id, precedence")
        return {load_id: bytes(place) for load_id, place in rows}

    @override
    def claimed(self, keys: Collection[int]) -> set[int]:
        return {key for (key,) in self._where_in("load_id", keys, HISTORY, "load_id")}

    @override
    def sizes(self, opening_ids: Collection[int]) -> dict[int, set[int]]:
        found = defaultdict(set)
        for opening, size in self._where_in(
            "opening_id", opening_ids, select="DISTINCT opening_id, content_size"
        ):
            found[opening].add(size)
        # After the entries: a version that loses its entry in between is then seen here.
        for (displaced,) in self._where_in("displaced_opening_id", opening_ids, HISTORY, "displaced"):
            content = content_of(json.loads(displaced))
            found[content.opening_id].add(content.content_size)
        return found

    @override
    def originals(self, content_ids: Collection[int]) -> dict[int, list[Original]]:
        found: dict[tuple[int, int | None], Original] = {}
        for row in _latest_first(self._where_in("object_id", content_ids)):
            if (entry := entry_of(row)).content and entry.content.counts:
                key = entry.content.content_id, entry.content.rows_id
                found.setdefault(key, Original(entry.path, entry.content, entry))
        rows = _latest_first(self._where_in("displaced_object_id", content_ids, HISTORY))
        displaced = [(row, content_of(json.loads(row["displaced"]))) for row in rows]
        rows_ids = {content.rows_id for _, content in displaced if content.rows_id}
        removed = {id for (id,) in self._where_in("replaced_id", rows_ids, HISTORY, "replaced_id")}
        for row, content in displaced:
            if content.rows_id not in removed:
                has_grown = content.rows_id is not None and content.rows_id == row["rows_id"]
                original = Original(row["path"], content, None, has_grown, row["load_id"])
                found.setdefault((content.content_id, content.rows_id), original)
        by_content = defaultdict(list)
        for (content_id, _), original in found.items():
            by_content[content_id].append(original)
        for row in self._where_in("opening_id", content_ids):
            if (entry := entry_of(row)).content and name_key(entry):
                by_content[row["opening_id"]].append(Original(entry.path, entry.content, entry))
        return by_content

    @override
    def copies(self, content_ids: Collection[int]) -> list[str]:
        return [path for (path,) in self._where_in("name_id", content_ids, select="path")]

    def could_change(self, original: Content, file: LakeFile) -> bool:
        """Tell whether another file lies between the two, and has taken any of the original's keys."""
        place = self.precedences([original.rows_id or 0]).get(original.rows_id or 0)
        if not self._state.sink.traits.merges or place is None:
            return True
        between = (
            f"SELECT 1 FROM {self.own.name(HISTORY)} WHERE stream = ? AND action IN ({marks(LOADS)}) "
            "AND row_count > 0 AND precedence > ? AND precedence < ?"
        )
        with self._reading() as session:
            values = [self.stream, *map(str, LOADS), *sorted([place, precedence(file)])]
            if not session.query(self.database.first_rows(between, 1), values):
                return False
            if not (table := session.describe(self._state.table)) or not table.column(FILE_COLUMN):
                return True
            count = f"SELECT COUNT(*) FROM {self.database.quote(table.name)} WHERE {FILE_COLUMN} = ?"
            return bool(session.query(count, [original.rows_id])[0][0] < original.row_count)

    @override
    def record(self, changes: Sequence[Change], run_id: str = BY_HAND) -> None:
        if changes:
            with self.database.transaction() as session:
                self.write(session, changes, run_id)

    def write(self, session: Session, changes: Sequence[Change], run_id: str) -> None:
        """Insert each entry or swap its generation. Only the first to do so loads the file."""
        common = {"stream": self.stream, "run_id": run_id, "recorded_at": timestamp()}
        fresh = []
        # In one order everywhere, so that two loads with files in common wait rather than deadlock.
        hashed = ((text_hash(each.after.path), each) for each in changes)
        for path_hash, change in sorted(hashed, key=itemgetter(0)):
            values = {**file_row(change.after), **common, "generation": new_id()}
            if change.before is None:
                fresh.append({**values, "path_hash": path_hash})
                continue
            seen = {"stream": self.stream, "path_hash": path_hash, "generation": change.before.generation}
            if not self.own.update(session, FILES, values, **seen):
                raise LostRace(f"another load took {change.after.path} first")
        self.own.insert(session, FILES, fresh)
        self.own.insert(session, HISTORY, [{**history_row(change), **common} for change in changes])

    def take_claims(
        self, session: Session, changes: Sequence[Change], confirm: Callable[[FileLedger], None], run_id: str
    ) -> None:
        """Take each claim's next number, once `confirm` has seen the loads that took the numbers before.

        A first claim is its load's own id. Later ones come at the end of the transaction, so that files which
        merely begin alike load side by side.
        """
        keys = {each.claim for each in changes if each.claim and not each.is_first_claim and each.row_count}
        ledger, common = self.within(session), {"stream": self.stream, "run_id": run_id, "action": "claim"}
        for _ in range(_CLAIM_TRIES):
            taken = Counter(ledger.claimed(keys))
            taken.update(
                it
                for (it,) in ledger._where_in("displaced_opening_id", keys, HISTORY, "displaced_opening_id")
            )
            confirm(ledger)
            rows = [
                {"load_id": number_hash(key, taken[key]), "displaced_opening_id": key}
                if taken[key]
                else {"load_id": key}
                for key in sorted(keys)
            ]
            with suppress(LostRace), session.savepoint() if rows else nullcontext():
                self.own.insert(
                    session, HISTORY, [{**it, **common, "recorded_at": timestamp()} for it in rows]
                )
                return
        raise LostRace("other loads of files that begin alike came first")

    def within(self, session: Session) -> TableLedger:
        """Give a view that reads in this transaction."""
        ledger = copy.copy(self)
        ledger._session = session
        return ledger

    def complete(self, session: Session, change: Change) -> None:
        """Store what a streamed load has learnt since it was written: its counts and its hashes."""
        path_hash = text_hash(change.after.path)
        self.own.update(session, FILES, file_row(change.after), stream=self.stream, path_hash=path_hash)
        learnt = {name: history_row(change)[name] for name in ("content_hash", "row_count", "bad_rows")}
        self.own.update(session, HISTORY, learnt, load_id=change.load_id)

    def mark_all_again(self, session: Session) -> None:
        """Have every loaded file merged again."""
        again = {"status": str(Status.AGAIN), "version_id": 0, "generation": new_id()}
        self.own.update(session, FILES, again, stream=self.stream, status=str(Status.LOADED))

    @override
    def history(self, path: str) -> list[Event]:
        with self.database.transaction(read_only=True) as session:
            rows = session.query(
                f"SELECT recorded_at, run_id, action, row_count, bad_rows, reason, stream "
                f"FROM {self.own.name(HISTORY)} WHERE path_hash = ?",
                [text_hash(path)],
            )
        events = [
            Event(datetime.fromisoformat(at), *rest) for at, *rest, stream in rows if stream == self.stream
        ]
        events.sort(key=lambda event: event.at, reverse=True)
        load = next((event for event in events if event.action in LOADS), None)
        return [event for place, event in enumerate(events) if place < _SHOWN or event is load]

    @override
    def mark(self) -> object:
        if not self.own.exist():
            return 0
        with self._reading() as session:
            count = f"SELECT COUNT(*) FROM {self.own.name(HISTORY)} WHERE stream = ?"
            return session.query(count, [self.stream])[0][0]

    @override
    def reset(self, mark: object) -> None:
        if not self.own.exist():
            return
        with self.database.transaction() as session:
            # Every load adds to the history, which goes last, so its count shows one that lost any part.
            *_, history = [
                session.execute(f"DELETE FROM {self.own.name(table)} WHERE stream = ?", [self.stream])
                for table in (STREAMS, FILES, COMMITS, REJECTS, HISTORY)
            ]
            if history != mark:
                raise LostRace("another load wrote to the ledger first")
            self.own.write_record(session, self._header_key, "a ledger of files", {})


def _latest_first(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(rows, key=itemgetter("recorded_at"), reverse=True)
