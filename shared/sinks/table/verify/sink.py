"""A sink table's side of a comparison: its rows, and what its ledger knows of them."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from shared.common.columns import Column, Kind
from shared.common.errors import LakeloadError, TransientError
from shared.engine.audit import Audit
from shared.engine.workspace import Workspace
from shared.sinks.provenance.other_writers import expects_other_rows, has_other_streams, note_other_rows
from shared.sinks.table.own_tables import COMMITS, FILE_COLUMN, STREAMS
from shared.sinks.table.partitions import removed_by_retain
from shared.sinks.table.sink_table import SinkTable
from shared.sources.database.cursors import Cursor, microseconds
from shared.transform.extra_columns import Extras
from shared.verify.comparer import Role, Rows
from shared.verify.extra_columns import stamps
from shared.verify.hashing import Collation

# Types that travel as text, and that the database stores in a spelling of its own.
_RESPELT = re.compile(
    r"(interval|inet|cidr|macaddr|xml|\w*range|tsvector|hstore|geo|point|set\b)|.*\[\]", re.I
)


class TableSide:
    """Answers for a table that exists."""

    def __init__(self, workspace: Workspace, sink: SinkTable) -> None:
        self._workspace, self.stream, self.database = workspace, sink.stream, sink.database
        self.shape, self.options = sink.shape(), sink.stream.sink
        assert self.shape.table is not None
        self.table, self.label = self.shape.table, f"table {self.stream.table}"
        self.cause = " (post_sql may have changed them)" if self.options.post_sql else ""
        with self.database.transaction(read_only=True) as session:
            self.removed = removed_by_retain(self.stream, session)
            streams = self.stream.own.select(session, STREAMS, "table_key = ?", [self.stream.table_key])
        self.is_shared = not self.options.traits.replaces and (
            len(streams) > 1 or has_other_streams(workspace, self.stream.pipeline)
        )

    @property
    def is_all_ours(self) -> bool:
        """Tell whether each row is known to come from this stream."""
        is_alone = not (self.is_shared or self.options.unrelated_rows)
        return self.options.traits.replaces or (self.shape.created and is_alone)

    @property
    def has_other_writers(self) -> bool:
        """Tell whether the ledger or the configuration says that some rows come from elsewhere."""
        pipeline = self._workspace.pipeline(self.stream.pipeline)
        return not self.is_all_ours and (self.is_shared or expects_other_rows(pipeline))

    def note_other_rows(self, what: str, audit: Audit) -> None:
        """Report rows that are not this pipeline's, in a table that need not be all its own."""
        note_other_rows(self._workspace, what, audit, are_declared=self.has_other_writers)

    @property
    def key(self) -> tuple[str, ...]:
        """Name the columns that identify a row of an append or a replace, if any do."""
        named = [self.table.column(name) for name in self.options.key]
        return tuple(column.name for column in named if column) if named and all(named) else self.table.key

    def committed(self) -> int:
        """Count the rows that the stream's commits wrote."""
        select = f"SELECT SUM(row_count) FROM {self.stream.own.name(COMMITS)} WHERE stream = ?"
        with self.database.transaction(read_only=True) as session:
            return int(session.query(select, [self.stream.id])[0][0] or 0)

    def last_commit(self) -> int:
        """Count the rows that the latest commit wrote."""
        select = f"SELECT row_count FROM {self.stream.own.name(COMMITS)} WHERE stream = ?"
        latest = self.database.first_rows(f"{select} ORDER BY recorded_at DESC, commit_id DESC", 1)
        with self.database.transaction(read_only=True) as session:
            return sum(rows for (rows,) in session.query(latest, [self.stream.id]))

    def respelt(self, audit: Audit, source: Sequence[Column] = ()) -> set[str]:
        """Name the columns whose text the database respells, unless a `source` of that type has already."""
        names, alike = set(), {(each.name.casefold(), each.native) for each in source}
        for column in self.table.columns if audit.deep else ():
            is_respelt = column.type.kind is Kind.TEXT and _RESPELT.match(column.native or "")
            if is_respelt and (column.name.casefold(), column.native) not in alike:
                names.add(column.name)
                audit.not_checked(f"column {column.name}: the database respells each {column.native}")
        return names

    def unconfirmed(self, extras: Extras, audit: Audit) -> set[str]:
        """Name the extra columns whose values cannot be worked out again, as the table spells them."""
        names, of_the_load = set(), stamps(extras, audit)
        for name in extras.columns:
            if column := self.table.column(name) or self.table.column(self.database.column_name(name)):
                if name in of_the_load:
                    names.add(column.name)
                elif audit.deep and self._has_row(column.name, "IS NULL"):
                    names.add(column.name)
                    audit.not_checked(f"column {column.name}: rows from before it was added have no value")
        return names

    def no_longer_filled(self, filled: Collection[str], audit: Audit) -> set[str]:
        """Name the columns with values that are not `filled` now, and that an upsert would set to null."""
        unfilled = self.shape.ours - {*filled, FILE_COLUMN} if self.options.traits.merges else frozenset()
        names = [each.name for each in self.table.columns if each.name in unfilled and audit.deep]
        names = [name for name in names if self._has_row(name, "IS NOT NULL")]
        for name in names:
            audit.not_checked(f"column {name}: neither the source nor extra_columns gives it now")
        return set(names)

    def _has_row(self, name: str, condition: str) -> bool:
        with self.database.transaction(read_only=True) as session:
            return session.holds(self.table.name, f"{self.database.quote(name)} {condition}")

    def count(self) -> int:
        """Count the table's rows."""
        with self.database.transaction(read_only=True) as session:
            return session.query(f"SELECT COUNT(*) FROM {self.database.quote(self.table.name)}")[0][0]

    def collations(self, key: Sequence[str], order: Sequence[str]) -> dict[str, Collation]:
        """Ask the database how it matches an upsert's text keys, and sorts its text order."""
        found = {}
        for name in (each.name for each in self.table.columns if each.type.kind is Kind.TEXT):
            if name in key:
                found[name] = Collation(*(self._holds(name, "=", other) for other in ("A", "á", "a ")))
            elif name in order:
                found[name] = Collation(case=self._holds(name, "<", "B"))
        return found

    def _holds(self, name: str, operator: str, other: str) -> bool:
        """Whether `a` compares so with the other text. In a union, it takes the column's collation."""
        column, table = self.database.quote(name), self.database.quote(self.table.name)
        typed = f"SELECT {column} AS c FROM {table} WHERE 1 = 0 UNION ALL SELECT 'a'"
        try:
            with self.database.transaction(read_only=True) as session:
                return bool(session.query(f"SELECT 1 FROM ({typed}) q WHERE c {operator} '{other}'"))
        except TransientError:
            raise
        except LakeloadError:  # a type, such as an enum, that has no such value
            return False

    def batches(
        self, names: Iterable[str], also: Sequence[str] = (), join: str = ""
    ) -> Iterator[pa.RecordBatch]:
        """Stream these columns of the table, which a `join` knows as `t`."""
        quote = self.database.quote
        wanted = [f"t.{quote(name)}" for name in names] or ["1 AS one"]
        select = f"SELECT {', '.join([*wanted, *also])} FROM {quote(self.table.name)} t {join}"
        with self.database.read(select) as result:
            yield from result.batches

    def retained(self, rows: Rows) -> Iterator[Rows]:
        """Make optional the expected rows that are old enough to have left through `retain`."""
        column = self.removed and self.table.column(self.removed.column)
        if not (self.removed and column and column.name in rows.batch.schema.names):
            yield rows
            return
        dates = Cursor(column.name, column.type).positions(rows.batch.column(column.name))
        old = pc.less(dates, microseconds(self.removed.before)).fill_null(False)
        yield rows.where(pc.invert(old))
        yield rows.where(old, Role.OPTIONAL if rows.role is Role.EXPECTED else rows.role)
