"""What a sink table looks like, and what it must look like to take new data. No I/O."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from shared.common.columns import INTEGER, Column, ColumnType, Kind, fold_name
from shared.common.errors import BadData, BadRow, ConfigError
from shared.config.table_sink import TableSink
from shared.databases.dialect import Dialect
from shared.databases.tables import Table, TableName
from shared.sinks.table.own_tables import FILE_COLUMN
from shared.sinks.table.periods import DATE_KINDS
from shared.values.convert import Target
from shared.values.profiles import widen

type Widener = Callable[[str, ColumnType], ColumnType]


@dataclass(frozen=True)
class TableSchema:
    """Describes a sink table, and which of its columns' types lakeload chose."""

    table: Table | None = None
    created: bool = False  # by lakeload
    ours: frozenset[str] = frozenset()  # the columns whose types lakeload chose, and may widen
    unsettled: frozenset[str] = frozenset()  # of those, the ones that no committed value has fixed yet
    settling: frozenset[str] = frozenset()  # the ones that the coming commit fixes
    partitioned_by: str | None = None  # the column that lakeload created it with; its type cannot change

    @property
    def has_file_column(self) -> bool:
        """Tell whether each row holds the id of its file's load."""
        return self.table is not None and self.table.column(FILE_COLUMN) is not None

    def widens(self, earlier: TableSchema) -> bool:
        """Tell whether a column that holds committed values has another type here."""
        if earlier.table is None or self.table is None:
            return False
        pairs = zip(earlier.table.columns, self.table.columns, strict=False)
        return any(old != new and old.name not in earlier.unsettled for old, new in pairs)


@dataclass(frozen=True)
class SchemaEvolution:
    """Matches one pipeline's columns to its table's, and works out how the table must change."""

    dialect: Dialect
    name: TableName
    sink: TableSink
    declared: Mapping[str, ColumnType] = field(default_factory=dict)  # by the user, or by a typed source
    source_key: tuple[str, ...] = ()
    from_files: bool = False

    def column(self, table: Table | None, header: str) -> Column | None:
        """Find the table's column for a header."""
        return (table.column(header) or table.column(self.dialect.column_name(header))) if table else None

    def key(self, schema: TableSchema) -> tuple[str, ...]:
        """Name the columns that an upsert matches on, as the table spells them."""
        key = self.sink.key or (schema.table and schema.table.key) or self.source_key
        if not key:
            raise ConfigError(f"sink.key: {self.name} has no primary key, so name the columns to upsert on")
        return self._spelled(schema, key, "key")

    def order_by(self, schema: TableSchema) -> tuple[str, ...]:
        """Name the columns that say which row is the newest, as the table spells them."""
        return self._spelled(schema, self.sink.order_by, "order_by")

    def _spelled(self, schema: TableSchema, names: Iterable[str], option: str) -> tuple[str, ...]:
        columns = {name: self.column(schema.table, name) for name in names}
        for name, column in columns.items():
            if column is None:
                raise BadData(BadRow(f"sink.{option} names it, but the data has no such column", column=name))
        return tuple(column.name for column in columns.values() if column)

    def has_room(self, schema: TableSchema, headers: Iterable[str]) -> bool:
        """Tell whether each header has its column, or needs none."""
        return schema.table is not None and all(
            self.column(schema.table, header) or not self._adds(header, schema.created) for header in headers
        )

    def fit(
        self, schema: TableSchema, types: Mapping[str, ColumnType], widened: Widener | None = None
    ) -> TableSchema:
        """Give the schema that holds data of these types. It equals `schema` when nothing need change."""
        created = schema.created or schema.table is None
        table = schema.table or Table(self.name, (), self._new_key(types))
        partitioned_by = schema.partitioned_by if schema.table else self._new_partition_column(types)
        if partitioned_by and not schema.table:
            table = replace(table, key=self._partitioned_key(table.key, partitioned_by))
        key = {fold_name(name) for name in table.key}
        columns = {column.name: column for column in table.columns}
        ours, unsettled, settling = set(schema.ours), set(schema.unsettled), set(schema.settling)
        for header, seen in types.items():
            column = self.column(table, header)
            if column is None and (
                header == FILE_COLUMN or (schema.table and not self._adds(header, created))
            ):
                continue
            name = column.name if column else self.dialect.column_name(header)
            in_key = fold_name(name) in key
            wanted = self._declared(header) or seen
            if name == partitioned_by and (column is None or name in unsettled):
                wanted = self._partition_type(header, wanted)
            fixed = in_key or name == partitioned_by
            if column is None or (name in unsettled and wanted.kind is not Kind.UNKNOWN):
                self._refuse_ordering_by_guess(header, name, wanted)
                type = self.dialect.storable(wanted, key=in_key)
                if column is None or column.type != type:
                    columns[name] = Column(name, type, nullable=not in_key)
                ours.add(name)
                unsettled.discard(name)
                (unsettled if wanted.kind is Kind.UNKNOWN else settling).add(name)
            elif name in ours and not fixed and (wider := self._wider(column, header, seen, widened)):
                if wider.kind is not column.type.kind:
                    self._refuse_ordering_by_guess(header, name, wider)
                columns[name] = Column(name, wider, column.nullable)
        if self.from_files and created and FILE_COLUMN not in columns:
            columns[FILE_COLUMN] = Column(FILE_COLUMN, self.dialect.storable(INTEGER))
        table = replace(table, columns=tuple(columns.values()))
        return TableSchema(
            table, created, frozenset(ours), frozenset(unsettled), frozenset(settling), partitioned_by
        )

    def _refuse_ordering_by_guess(self, header: str, name: str, type: ColumnType) -> None:
        """Versions and codes stay text, in which an older row could win."""
        orders = {fold_name(header), fold_name(name)} & set(map(fold_name, self.sink.order_by))
        if orders and self.from_files and type.kind is Kind.TEXT and not self._declared(header):
            fix = "give its type in `columns` or `extra_columns`: a number, a time, or text if that is meant"
            reason = f"sink.order_by would compare it as text, in which 9 comes after 10; {fix}"
            raise BadData(BadRow(reason, column=header))

    def _new_key(self, types: Mapping[str, ColumnType]) -> tuple[str, ...]:
        if not (self.sink.traits.merges or self.sink.key or self.source_key):
            return ()
        return self.key(self._draft(types))

    def _draft(self, types: Mapping[str, ColumnType]) -> TableSchema:
        columns = tuple(Column(self.dialect.column_name(name), type) for name, type in types.items())
        return TableSchema(Table(self.name, columns))

    def _new_partition_column(self, types: Mapping[str, ColumnType]) -> str | None:
        wanted = self.sink.partition_by
        return self._spelled(self._draft(types), [wanted.column], "partition_by")[0] if wanted else None

    def _partitioned_key(self, key: tuple[str, ...], column: str) -> tuple[str, ...]:
        """A database keeps a key unique only within a partition."""
        if not key or column in key:
            return key
        if not self.sink.traits.merges and not self.sink.key:
            return ()  # the source's, which nothing needs; with the date in it, it would refuse nulls
        raise ConfigError(
            f"sink.partition_by: a partitioned table's key must include {column!r}, and ({', '.join(key)}) "
            "does not. If a row's date never changes, add it to sink.key. Otherwise create the table "
            "yourself, without partitions; `retain` then deletes its old rows"
        )

    def _partition_type(self, header: str, wanted: ColumnType) -> ColumnType:
        if wanted.kind is Kind.UNKNOWN:
            return ColumnType(Kind.TIMESTAMP)  # it cannot wait for a value, and this takes dates too
        if (stored := self.dialect.storable(wanted)).kind not in DATE_KINDS:
            fix = "give it the type date, timestamp or timestamptz, in `columns` or in the query"
            raise BadData(
                BadRow(f"sink.partition_by needs dates, but it would be {stored}; {fix}", column=header)
            )
        return wanted

    def _declared(self, header: str) -> ColumnType | None:
        folded = fold_name(header)
        return next((type for name, type in self.declared.items() if fold_name(name) == folded), None)

    def _adds(self, header: str, created: bool) -> bool:
        if header == FILE_COLUMN:
            return False
        rule = self.sink.new_columns or ("add" if created else "fail")
        if rule == "fail":
            fix = "add it to the table, or set sink.new_columns to add or ignore"
            raise BadData(BadRow(f"table {self.name} has no such column; {fix}", column=header))
        return rule == "add"

    def _wider(
        self, column: Column, header: str, seen: ColumnType, widened: Widener | None
    ) -> ColumnType | None:
        declared = self._declared(header)
        if declared and declared.kind is Kind.TEXT and column.type.kind is not Kind.TEXT:
            wanted = ColumnType(Kind.TEXT)
        elif widened and not declared:
            wanted = widened(header, column.type)
        else:
            wanted = widen(column.type, declared or seen)
        stored = self.dialect.storable(wanted)
        # A type that this database can only keep as text would take away a settled number or date.
        return stored if wanted != column.type != stored and stored.kind is wanted.kind else None

    def targets(self, schema: TableSchema, headers: Iterable[str]) -> list[Target]:
        """Say where each header's values go. Raises BadData if the table cannot take just these."""
        assert schema.table is not None
        upsert = self.sink.traits.merges
        required = self.key(schema) if upsert else ()
        sources: dict[str, str] = {}
        for header in headers:
            column = self.column(schema.table, header)
            if column and not column.generated and sources.setdefault(column.name, header) != header:
                raise BadData(f"columns {sources[column.name]!r} and {header!r} both match {column.name!r}")
        if not sources.keys() - {FILE_COLUMN}:
            raise BadData(f"none of the columns is in table {self.name}; check `header` and `columns`")
        needed = {*required, *self.order_by(schema)}
        targets = []
        for column in schema.table.columns:
            if column.name not in sources:
                if column.name in needed or not (column.nullable or column.has_default or column.generated):
                    raise BadData(
                        BadRow(f"it is missing, and table {self.name} needs it", column=column.name)
                    )
                # The newest row wins whole, or the result would depend on the order of loading.
                if not (upsert and column.name in schema.ours):
                    continue
            source = sources.get(column.name, column.name)
            inferred = column.name in schema.ours and self._declared(source) is None
            nullable = column.nullable and column.name not in required
            targets.append(Target(replace(column, nullable=nullable), source, inferred))
        if self.from_files and upsert and not schema.has_file_column:
            targets.append(Target(Column(FILE_COLUMN, INTEGER), FILE_COLUMN, False))
        return targets
