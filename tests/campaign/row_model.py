"""Changes a source table in transactions that commit out of order, and knows its committed rows."""

import itertools
import logging
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import date, timedelta

log = logging.getLogger("campaign")

_STAMPS = {"postgresql": ("timestamptz", "clock_timestamp()"), "mysql": ("timestamp(6) NULL", "NOW(6)")}


class _RollBack(Exception):
    pass


@dataclass
class _Transaction:
    stack: ExitStack
    session: object
    rows: dict = field(default_factory=dict)  # the serial by id, or None for a row that is deleted


class RowModel:
    removed = ()

    def __init__(self, database, mode, chance):
        self._database, self._mode, self._chance = database, mode, chance
        self._rows, self._open, self._numbers = {}, [], itertools.count(1)
        stamp, self._now = _STAMPS[database.dialect]
        with database.transaction() as session:
            session.execute(f"CREATE TABLE src (id int PRIMARY KEY, serial int, at {stamp}, day date)")
        self._begin()
        self._end(commit=True)

    def pipeline(self):
        source = {"connection": "crm", "table": "src"}
        if self._mode != "replace":
            cursor = "at" if self._mode == "upsert" else self._chance.choice(["id", "at"])
            # Transactions stay open for longer than this, so the lookback alone cannot find their rows.
            source |= {"cursor": cursor, "lookback": "2s", "max_rows": self._chance.choice([4, 1000])}
        return source, {}, {}

    def change(self):
        if len(self._open) < self._chance.randint(1, 4):
            self._begin()
        else:
            self._end(commit=self._chance.random() < 0.9)

    def confirm(self, window_end):
        pass

    def finish(self):
        while self._open:
            self._end(commit=True)

    def expected(self, found):
        return Counter((id, serial) for id, serial in self._rows.items() if serial)

    def _begin(self):
        stack = ExitStack()
        work = _Transaction(stack, stack.enter_context(self._database.transaction()))
        locked = {id for other in self._open for id in other.rows}
        self._open.append(work)
        for id in itertools.islice(self._numbers, self._chance.randint(1, 4)):
            day = date.today() - timedelta(days=id // 4 % 300)  # ever earlier, so partitions keep being added
            work.session.execute(f"INSERT INTO src VALUES ({id}, {id}, {self._now}, '{day}')")
            work.rows[id] = id
        free = [id for id, serial in self._rows.items() if serial and id not in locked]
        for id in self._chance.sample(free, min(len(free), 0 if self._mode == "append" else 2)):
            if self._mode == "replace" and self._chance.random() < 0.5:
                work.session.execute(f"DELETE FROM src WHERE id = {id}")
                work.rows[id] = None
            else:
                work.rows[id] = serial = next(self._numbers)
                work.session.execute(f"UPDATE src SET serial = {serial}, at = {self._now} WHERE id = {id}")
        log.info("began %s", work.rows)

    def _end(self, commit):
        work = self._open.pop(self._chance.randrange(len(self._open)))
        with suppress(_RollBack), work.stack:
            if not commit:
                raise _RollBack
            self._rows |= work.rows
        log.info("%s %s", "committed" if commit else "rolled back", work.rows)
