"""Upsert: of all the rows with one key, the newest stays, in whatever order they arrive."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from enum import IntFlag
from typing import override

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import INTEGER, Column, Kind
from shared.common.errors import RowsRefused
from shared.common.identifiers import text_hash
from shared.common.prefetch import prefetched
from shared.databases.base import Session
from shared.databases.tables import Table, TableName
from shared.sinks.table.deletes import delete_rows
from shared.sinks.table.modes.base import Mode
from shared.sinks.table.own_tables import FILE_COLUMN, HISTORY
from shared.sinks.table.schema import SchemaEvolution, TableSchema
from shared.sinks.table.sink_table import SinkTable
from shared.sinks.table.sorted_chunks import SortedChunk, sorted_chunks

_NUMBER, _PLACE = "_lakeload_number", "_lakeload_place"


class _Fact(IntFlag):
    """What the database says of a row, in the low bits of its number: one column is the quickest to fetch."""

    WINS = 1
    IN_TABLE = 2
    IN_KEYS = 4
    DEMOTES = 8


def _numbers(verdicts: pa.Array, having: int, lacking: int = 0) -> pa.Array:
    fitting = pc.equal(pc.bit_wise_and(verdicts, int(having | lacking)), int(having))
    return pc.shift_right(verdicts.filter(fitting), len(_Fact))


class Merge(Mode):
    """Keeps the newest row of each key.

    Rows from files carry the id of their file's load, whose history row gives its precedence.

    Our tables keep that id beside each row. For a table of the user's, a table of its keys does.
    Rows from a database have no precedence: on a tie, the one that was read later wins.

    Only keys go to the database to be judged. Then new rows take the bulk path, and losers are never sent.
    """

    def __init__(self, sink: SinkTable, evolution: SchemaEvolution, schema: TableSchema) -> None:
        super().__init__(sink, evolution, schema)
        self.database = sink.database
        self._superseded: Sequence[int] = ()  # loads whose rows give way to any row with their key
        self.key, self.order_by = evolution.key(schema), evolution.order_by(schema)
        if is_primary := {*self.key} == {*self.table.key}:
            self.key = self.table.key  # in the order of its index
        self.from_files = evolution.from_files
        self.columns = {column.name: column for column in self.table.columns}
        self.keys_table = self._keys_table() if self.from_files and not schema.has_file_column else None
        self._demoted = False  # whether a corrected row has become older than the one that it replaces
        # A user's key may be set to ignore a repeat, or to replace the row.
        refuses_repeats = schema.created and is_primary and not self.keys_table
        self._may_try = refuses_repeats and self.database.has_cheap_savepoints
        leads_index = is_primary or len(self.key) == 1
        self._has_ranges = leads_index and self.columns[self.key[0]].type.kind is Kind.INTEGER
        self._targets = {_Fact.IN_TABLE: self.table}
        if self.keys_table:
            self._targets[_Fact.IN_KEYS] = self.keys_table
        self._stages: dict[tuple[str, ...], TableName] = {}

    def _keys_table(self) -> Table:
        key = [self.columns[name] for name in self.key]
        indexable = all(
            self.database.storable(column.type, key=True).length == column.type.length for column in key
        )
        columns = [Column(column.name, column.type, False, native=column.native) for column in key]
        table_key, namespace = self.sink.stream.keys_home
        name = f"lakeload_keys_{text_hash(table_key, *sorted(self.key))[:16]}"
        file_id = Column(FILE_COLUMN, self.database.storable(INTEGER))
        return Table(TableName(name, namespace), (*columns, file_id), self.key if indexable else ())

    @override
    def prepare(self) -> None:
        if self.keys_table is None:
            return
        with self.database.transaction() as session:
            if session.describe(self.keys_table.name) is None:
                self.sink.lock(session)
                if session.describe(self.keys_table.name) is None:
                    for statement in self.database.create_table_sql(self.keys_table):
                        session.execute(statement)

    @override
    def supersede(self, session: Session, loads: Sequence[int]) -> None:
        self._superseded = loads

    @override
    def write(self, session: Session, batches: Iterable[pa.RecordBatch]) -> int:
        count, all_new = 0, False
        self._stages = {}  # a savepoint may have undone those of an earlier call
        with closing(prefetched(sorted_chunks(batches, self.key))) as coming:
            for chunk in coming:
                count += chunk.rows.num_rows
                if all_new and self._may_try and self._inserted(session, chunk):
                    continue
                verdicts = self._verdicts(session, chunk)
                all_new = len(verdicts) == 0
                self._demoted |= len(_numbers(verdicts, _Fact.DEMOTES)) > 0
                for present, table in self._targets.items():
                    self._apply(session, table, chunk, verdicts, present)
        return count

    def _inserted(self, session: Session, chunk: SortedChunk) -> bool:
        """After a chunk of only new keys, the next is likely another. If not, the primary key objects."""
        try:
            with session.savepoint():
                session.insert(self.table, chunk.take(chunk.rows.schema.names, chunk.numbers))
        except RowsRefused:
            return False
        return True

    def _verdicts(self, session: Session, chunk: SortedChunk) -> pa.Array:
        """There is none for a winner whose key is new."""
        span = chunk.span if self._has_ranges else None
        if span and not any(self._meets(session, table, *span) for table in self._targets.values()):
            return pa.array([], pa.int64())
        names = list(dict.fromkeys([*self.key, *self.order_by, *[FILE_COLUMN] * self.from_files]))
        keys = chunk.rows.select(names).take(chunk.numbers).append_column(_NUMBER, chunk.numbers)
        staged = self._stage(session, keys.schema.names, [keys])
        select = self._verdicts_sql(staged, distinct=span is not None)
        return pa.array([verdict for (verdict,) in session.query(select)], pa.int64())

    def _meets(self, session: Session, table: Table, least: int, greatest: int) -> bool:
        key, name = self.database.quote(self.key[0]), self.database.quote(table.name)
        # MIN goes by the index, where a LIMIT may scan the table in the hope of an early match.
        select = f"SELECT MIN({key}) FROM {name} WHERE {key} BETWEEN {least:d} AND {greatest:d}"
        return session.query(select) != [(None,)]

    def _stage(self, session: Session, names: Sequence[str], batches: Iterable[pa.RecordBatch]) -> TableName:
        columns = [self.columns.get(name) or Column(name, self.database.storable(INTEGER)) for name in names]
        staged = self._stages[tuple(names)] = session.stage(columns, batches, self._stages.get(tuple(names)))
        return staged

    def _apply(
        self, session: Session, table: Table, chunk: SortedChunk, verdicts: pa.Array, present: _Fact
    ) -> None:
        columns = {column.name: column for column in table.columns}
        names = [name for name in chunk.rows.schema.names if name in columns]
        changing = [name for name in names if name not in self.key and not columns[name].identity]
        numbers = chunk.numbers
        if changing and len(replacing := _numbers(verdicts, _Fact.WINS | present)):
            rows = chunk.take(names, numbers.filter(pc.is_in(numbers, replacing)))
            session.update_from(table, self._stage(session, names, rows), self.key, changing)
        not_new = pa.concat_arrays([_numbers(verdicts, present), _numbers(verdicts, 0, lacking=_Fact.WINS)])
        if len(new := numbers.filter(pc.invert(pc.is_in(numbers, not_new)))):
            session.insert(table, chunk.take(names, new))

    @override
    def remove_superseded(self, session: Session) -> bool:
        # A key that a correction gives up may stand in another file, whose row is then the newest.
        return bool(self._superseded and (self._delete_superseded(session) or self._demoted))

    def _delete_superseded(self, session: Session) -> int:
        """Delete the rows that those loads still own: those that the corrected files no longer hold."""
        quote, owned = self.database.quote, f"{FILE_COLUMN} IN ({', '.join(map(str, self._superseded))})"
        table = quote(self.table.name)
        if self.keys_table is None:
            return delete_rows(session, self.table, owned)
        keys = quote(self.keys_table.name)
        same_key = self.database.same_key(self.key, "k", table)
        delete_rows(session, self.table, f"EXISTS (SELECT 1 FROM {keys} k WHERE {owned} AND {same_key})")
        return session.execute(f"DELETE FROM {keys} WHERE {owned}")

    @property
    def _memory(self) -> str:
        return "k" if self.keys_table else "t"

    def _sortable(self, alias: str, name: str) -> str:
        return self.database.sort_expression(f"{alias}.{self.database.quote(name)}", self.columns[name].type)

    def _verdicts_sql(self, staged: TableName, *, distinct: bool) -> str:
        """Each staged row (s) is beside the row that is there now (t), and its entry among the keys (k)."""
        quote, aliases = self.database.quote, {_Fact.IN_TABLE: "t", _Fact.IN_KEYS: "k"}
        joined = f"(SELECT r.*, {'1' if distinct else self._place()} AS {_PLACE} FROM {quote(staged)} r) s"
        facts = {}
        for present, table in self._targets.items():
            alias = aliases[present]
            same_key = self.database.finds(table, self.key, alias, "s")
            joined += f" LEFT JOIN {quote(table.name)} {alias} ON {same_key}"
            facts[present] = f"{alias}.{quote(self.key[0])} IS NOT NULL"
        known = " OR ".join([f"s.{_PLACE} > 1", *facts.values()])
        if self.from_files:
            history = self.sink.own.name(HISTORY)
            joined += f" LEFT JOIN {history} hs ON hs.load_id = s.{FILE_COLUMN}"
            joined += f" LEFT JOIN {history} ht ON ht.load_id = {self._memory}.{FILE_COLUMN}"
        newer = self._is_newer()
        if self._superseded:
            outdated = f"{self._memory}.{FILE_COLUMN} IN ({', '.join(map(str, self._superseded))})"
            facts[_Fact.DEMOTES] = (
                f"s.{_PLACE} = 1 AND {outdated} AND CASE WHEN {newer} THEN 0 ELSE 1 END = 1"
            )
            newer = f"{outdated} OR {newer}"
        facts[_Fact.WINS] = f"s.{_PLACE} = 1 AND (NOT ({facts[_Fact.IN_TABLE]}) OR {newer})"
        bits = " + ".join(f"CASE WHEN {test} THEN {fact:d} ELSE 0 END" for fact, test in facts.items())
        return f"SELECT s.{_NUMBER} * {2 ** len(_Fact)} + {bits} FROM {joined} WHERE {known}"

    def _place(self) -> str:
        """1 for the newest staged row of each key."""
        quote = self.database.quote
        # Databases disagree on where nulls sort; here they are the oldest.
        order = [
            f"CASE WHEN r.{quote(name)} IS NULL THEN 0 ELSE 1 END DESC, {self._sortable('r', name)} DESC"
            for name in self.order_by
        ]
        key = ", ".join(f"r.{quote(name)}" for name in self.key)
        return f"ROW_NUMBER() OVER (PARTITION BY {key} ORDER BY {', '.join([*order, f'r.{_NUMBER} DESC'])})"

    def _is_newer(self) -> str:
        condition = (
            "(ht.precedence IS NULL OR hs.precedence >= ht.precedence)" if self.from_files else "1 = 1"
        )
        for name in reversed(self.order_by):
            new, old = self._sortable("s", name), self._sortable("t", name)
            greater = f"{new} > {old} OR ({new} IS NOT NULL AND {old} IS NULL)"
            equal = f"{new} = {old} OR ({new} IS NULL AND {old} IS NULL)"
            condition = f"({greater} OR (({equal}) AND {condition}))"
        return condition
