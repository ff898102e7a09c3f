"""Works out whose rows a sink holds before a pipeline first loads it."""

import string
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Protocol

from shared.common.errors import ConfigError
from shared.common.identifiers import number_hash
from shared.config.date_formats import FIELD
from shared.config.file_source import FileSource
from shared.config.lake_sink import LakeSink
from shared.engine.table_sets import dataset_pipeline, table_sets
from shared.sinks.provenance.registry import Registry, StreamRecord, Use
lazy from shared.sources.files.discovery import discover


def _letters(count: int, *parts: object) -> str:
    """Letters only, which YAML cannot take for a number."""
    number = number_hash(*parts)
    return "".join(string.ascii_lowercase[number // 26**place % 26] for place in range(count))


class _Origin(Protocol):
    """Tells of another pipeline's stream."""

    registry: Registry

    def record(self) -> StreamRecord | None: ...

    def is_new(self) -> bool: ...


class FirstLoad:
    """One look at the sink. Nothing is written."""

    def __init__(self, registry: Registry, origin_of: Callable[[str], _Origin]) -> None:
        self.registry, self._origin_of = registry, origin_of
        self.workspace, self.name, self.own = registry.workspace, registry.name, registry.own
        self.source, self.sink = registry.pipeline.source, registry.pipeline.sink
        self.reads_files = isinstance(self.source, FileSource)

    @cached_property
    def code(self) -> str:
        """What an answer in pipelines.yaml must quote, so that it cannot answer for a later edit too."""
        workspace, (sequence, _, table) = self.workspace, self.name.partition(":")
        # An edit that is undone must not find its first answer still valid.
        if (found := self.registry.get(self.own.identity)) and found.use is Use.VACANT:
            return _letters(8, found.stream, self.registry.location)
        if not table:
            return _letters(8, self.own.identity, self.registry.location)
        # One code serves a whole set of tables.
        sets = [each for owner, each in table_sets(workspace.config) if owner == sequence]
        sinks = [each.sink.place for each in sets]
        return _letters(
            8, workspace.database(self.source.connection).identity, self.registry.location, *sinks
        )

    def code_of(self, record: StreamRecord) -> str:
        """Give the code that picks one of several earlier streams."""
        return f"{self.code}-{_letters(4, record.stream)}"

    @cached_property
    def _records(self) -> list[StreamRecord]:
        """One for each other stream of this sink or this source."""
        records = (each for each in self.registry.records() if each.use is not Use.VACANT)
        own = self.own
        records = (each for each in records if each.identity != own.identity)
        return list(
            {it.stream: it for it in records if it.place == own.place or it.source == own.source}.values()
        )

    @cached_property
    def _owners(self) -> dict[str, list[str]]:
        """The other configured pipelines, by their stream."""
        owners: dict[str, list[str]] = {}
        for name in self._neighbours() if self._records or isinstance(self.sink, LakeSink) else ():
            with suppress(ConfigError):  # a setting of its own is missing
                origin = self._origin_of(name)
                if origin.registry.location == self.registry.location and (found := origin.record()):
                    owners.setdefault(found.stream, []).append(name)
        return owners

    def _neighbours(self) -> Iterator[str]:
        """Those that could keep their records beside ours. A set's tables are found without listing them."""
        workspace, config = self.workspace, self.workspace.config
        names = list(config.loads)
        for sequence, tables in table_sets(config):
            with suppress(ConfigError):
                prefix = workspace.database(tables.source.connection).identity + " "
                read = (
                    it.source.removeprefix(prefix) for it in self._records if it.source.startswith(prefix)
                )
                for table in read:
                    spellings = (table, *(f"{schema}.{table}" for schema in ("dbo", "public", "main")))
                    with suppress(ConfigError):  # it is a query
                        names += [
                            it for each in spellings if dataset_pipeline(config, it := f"{sequence}:{each}")
                        ]
        for name in dict.fromkeys(names):
            with suppress(ConfigError):
                if name != self.name and self._is_beside(name):
                    yield name

    def _is_beside(self, name: str) -> bool:
        theirs, database = self.workspace.pipeline(name).sink, self.workspace.database
        if type(theirs) is not type(self.sink) or isinstance(theirs, LakeSink):
            return type(theirs) is type(self.sink)
        return database(theirs.connection).identity == database(self.sink.connection).identity

    def is_owned(self, record: StreamRecord) -> bool:
        """Tell whether another configured pipeline has this stream."""
        return not record.ledger_schema and record.stream in self._owners

    @cached_property
    def rivals(self) -> list[str]:
        """List the other configured pipelines that have loaded this sink."""
        names = (name for owners in self._owners.values() for name in owners)
        return [name for name in names if self._origin_of(name).registry.own.place == self.own.place]

    def _has_our_files(self, record: StreamRecord) -> bool:
        """Whether a stream that others have kept holds files that only this pipeline selects now."""
        if not self.reads_files or self.registry.progress(record).state is not None:
            return False
        ours = discover(self.workspace, self.name)
        theirs = [discover(self.workspace, name) for name in self._owners[record.stream]]
        paths = filter(ours.matches, self.registry.loaded_paths(record))
        return any(not any(other.matches(path) for other in theirs) for path in paths)

    @cached_property
    def has_other_rows(self) -> bool:
        """Tell whether the sink holds rows that no configured or answered stream has loaded."""
        here = (each for each in self._records if each.place == self.own.place)
        known = {it.stream: it for it in here if self.is_owned(it) or it.use is Use.ANSWERED}
        for name in self.rivals:
            if found := self._origin_of(name).record():
                known[found.stream] = found
        return self.registry.has_other_rows(list(known.values()))

    @cached_property
    def candidates(self) -> list[StreamRecord]:
        """The earlier streams that this pipeline may be an edit of."""
        if not self.is_at_risk or not self.registry.has_rows():
            return []
        here = [it for it in self._records if it.place == self.own.place and it.use is Use.ACTIVE]
        found = [it for it in here if (self._has_our_files if self.is_owned(it) else self._has_begun)(it)]
        if found:
            return found
        renamed = [it for it in self._records if it.source == self.own.source and not self.is_owned(it)]
        elsewhere = [it for it in self.registry.records_elsewhere() if it.use is Use.ACTIVE]
        if not self.has_other_rows:  # counts cannot show our rows once a neighbour has been carried over
            former = self.registry.former_places()
            renamed = [each for each in renamed if each.place in former]
            elsewhere = [each for each in elsewhere if each.source == self.own.source]
        return [each for each in elsewhere or renamed if self._has_begun(each)]

    @property
    def orphans(self) -> list[StreamRecord]:
        """The candidates of this sink and this ledger that no configured pipeline has."""
        here = (each for each in self.candidates if each.place == self.own.place and not each.ledger_schema)
        return [each for each in here if not self.is_owned(each)]

    @property
    def supersedes(self) -> bool:
        """Tell whether the pipeline writes over the rows of earlier streams, without a question."""
        return self.sink.traits.replaces or (self.sink.traits.merges and not self.is_at_risk)

    @property
    def replaced(self) -> list[StreamRecord]:
        """The streams of this ledger whose rows the pipeline is about to write over."""
        here = (it for it in self._records if it.place == self.own.place and it.use is not Use.VACANT)
        here = (it for it in here if self.sink.traits.replaces or it.use is Use.ACTIVE)
        return [each for each in here if self.supersedes and not self.is_owned(each)]

    def _has_begun(self, record: StreamRecord) -> bool:
        progress = self.registry.progress(record)
        return bool(progress.rows or progress.state)

    @property
    def is_at_risk(self) -> bool:
        """Tell whether loading the source again could change what the sink holds."""
        source, sink = self.source, self.sink
        if not isinstance(source, FileSource):
            return sink.traits.adds and bool(source.cursor or source.is_dated)
        if isinstance(sink, LakeSink):
            return source.latest_folder is None
        # Files that were copied have new dates, by which an old row could win.
        return sink.traits.adds or (sink.traits.merges and not getattr(sink, "order_by", ()))

    @property
    def minds_other_rows(self) -> bool:
        """Tell whether rows that came by other means could be doubled."""
        # An upsert merges with them, and a file that would take another's name in a lake is set aside.
        if isinstance(self.sink, LakeSink) and self.reads_files:
            return FIELD.search(self.sink.path) is not None
        return self.sink.traits.adds

    def can_continue(self, record: StreamRecord) -> bool:
        """Tell whether an earlier stream's state is of this source's kind, and of this sink's format."""
        is_of_files = self.registry.progress(record).state is None
        return is_of_files == self.reads_files and not self.registry.has_other_format(record)

    def inherited(self) -> StreamRecord | None:
        """Find the stream that this pipeline goes on with, by `carry_over` or for lack of any doubt."""
        for record in filter(self.can_continue, self.candidates if self.sink.carry_over else ()):
            alone = self.code in self.sink.carry_over and len(self.candidates) == 1
            if alone or self.code_of(record) in self.sink.carry_over:
                return record
        return self._of_the_same_files

    @cached_property
    def _of_the_same_files(self) -> StreamRecord | None:
        """An edit of `members` or `sheet` reloads nothing, but a second pipeline needs its own ledger."""
        alike = (it for it in self._records if it.whole == self.own.whole and it.use is Use.ACTIVE)
        ours = (it for it in alike if (self._has_our_files if self.is_owned(it) else self._comes_first)(it))
        return next(ours, None) if self.reads_files else None

    def _comes_first(self, record: StreamRecord) -> bool:
        """Of the new pipelines that could take the stream, the first that selects any of its files does."""
        paths = list(self.registry.loaded_paths(record))
        for name in self.workspace.config.loads:
            with suppress(ConfigError):
                if not self._is_beside(name):
                    continue
                origin = self._origin_of(name)
                is_rival = origin.registry.own.whole == self.own.whole and origin.is_new()
                if is_rival and any(map(discover(self.workspace, name).matches, paths)):
                    return origin.registry.own.identity == self.own.identity
        return True

    @property
    def says_unrelated(self) -> bool:
        """Tell whether `unrelated_rows` answers for this edit."""
        return self.code in self.sink.unrelated_rows
